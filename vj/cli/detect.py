"""vj-detect"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import click

from vj.cli.common import Command, modelled, running, scanning, skipping, sweeping
from vj.cli.console import console, text_output
from vj.errors import VjError

_FORMATS = ["csv", "jsonl", "coco", "yolo", "fddb"]


def _shard(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text or "0/1")
    if not match or not int(match[1]) <= int(match[2]) > 0:
        raise click.BadParameter(f"expected I/N, with I from 0 to N-1 or from 1 to N; not '{text}'")
    return int(match[1]), int(match[2])


def _standard_input() -> Iterator[str]:
    if sys.stdin is None:
        raise VjError("standard input is closed")
    for line in sys.stdin.buffer:
        name = os.fsdecode(line).removeprefix("\ufeff").rstrip("\r\n")
        if name.strip():
            yield name


@click.command(cls=Command)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@modelled
@click.option("--output", "-o", metavar="FILE", help="Where to write the detections.  [default: standard output]")
@click.option(
    "--format",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="yolo writes a folder.  [default: coco for .json, jsonl for .jsonl, else csv]",
)
@click.option("--counts", metavar="FILE", help="Write a table there: a row for each picture, a column for each class.")
@click.option("--draw", metavar="DIR", help="Write copies there, with their boxes.")
@click.option("--blur", metavar="DIR", help="Write copies there, with the objects blurred.")
@click.option("--crop", metavar="DIR", help="Write each object there.")
@scanning
@sweeping
@skipping
@click.option("--resume", is_flag=True, help="Skip the files that a broken run to the same --output had done.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Take only every Nth file, for job arrays.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on that Dask cluster.")
@running
def detect(
    *,
    paths: tuple[str, ...],
    models: tuple[str, ...],
    output: str | None,
    mirror: bool,
    angles: str | None,
    votes: int | None,
    shard: tuple[int, int],
    quiet: bool,
    force: bool,
    **flags: Any,
) -> None:
    """Find objects in images, videos, folders of images and quoted patterns. - reads a list from standard input."""
    from vj.batch.delivery import Delivery, Request
    from vj.batch.listing import Listing
    from vj.detection.detector import Detector
    from vj.detection.sweep import combined
    from vj.formats.model_files import DEFAULT_MODEL, find_model
    from vj.formats.outputs.policy import Outputs

    progress = console(quiet)
    wanted = {name: flags.pop(name) for name in flags.keys() & Request.__dataclass_fields__}
    if wanted["counts"] == "-":
        raise click.UsageError("--counts needs a file; standard output is for the detections")
    request = Request(models or (DEFAULT_MODEL,), angles is not None, None if output == "-" else output, **wanted)
    detectors = [Detector(model, jobs=request.jobs, **flags) for model in request.models]
    finder = combined(detectors, mirror, angles, votes)
    inputs = Listing((path for path in paths if path != "-"), _standard_input() if "-" in paths else (), shard)

    outputs = Outputs([*map(find_model, request.models), flags["config"]], force=force)
    if "-" in paths:
        with contextlib.suppress(OSError):  # Not every stream is a file.
            outputs.protect([sys.stdin.fileno()])
    delivery = Delivery(finder, inputs, request, outputs, progress)
    for note in inputs.notes():
        progress.warn(f"Note: {note}.")
    if request.is_to_stream:
        with text_output(request.output) as file:
            delivery.to_stream(file)
    else:
        delivery.to_output()
