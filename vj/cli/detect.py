"""vj-detect"""

import contextlib
import itertools
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vj.cli.common import Command, modelled, running, scanning, skipping, sweeping
from vj.cli.console import console, text_output
from vj.errors import VjError

if TYPE_CHECKING:
    from vj.detection.detector import Detector

_FORMATS = ["csv", "jsonl", "coco", "coco-results", "fddb", "voc", "labelme", "yolo"]


def _shard(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text or "0/1")
    if not match or not int(match[1]) <= int(match[2]) > 0:
        raise click.BadParameter(f"expected I/N, with I from 0 to N-1 or from 1 to N; not '{text}'")
    return int(match[1]), int(match[2])


def _margin(_context: click.Context, _parameter: click.Parameter, share: float) -> float:
    if not 0 <= share <= 5:
        raise click.BadParameter(f"expected a share of the box from 0 to 5, such as 0.25; not {share:g}")
    return share


def _size(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([1-9]\d{0,3})(?:[xX]([1-9]\d{0,3}))?", text)
    if not match:
        raise click.BadParameter(f"expected WxH, each from 1 to 9999; not '{text}'")
    return int(match[1]), int(match[2] or match[1])


def _coordinates(text: str) -> list[float]:
    """Empty unless all are numbers of pixels."""
    parts = re.split(r"[\s,;]+", text.strip())
    return list(map(float, parts)) if all(re.fullmatch(r"-?\d{1,6}(\.\d*)?", part) for part in parts) else []


def _lines(_context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]) -> tuple[Any, ...]:
    lines = tuple(tuple(_coordinates(text)) for text in texts)
    for line, text in zip(lines, texts, strict=True):
        if len(line) != 4 or math.dist(line[:2], line[2:]) < 2:
            raise click.BadParameter(f"expected two ends in pixels, such as 320,0,320,480; not '{text}'")
    return lines


def _zones(_context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]) -> tuple[Any, ...]:
    zones = []
    for text in texts:
        numbers = _coordinates(text)
        xs, ys = numbers[::2], numbers[1::2]
        sides = [(x - xs[0], y - ys[0]) for x, y in zip(xs, ys, strict=False)]
        has_area = any(abs(x1 * y2 - x2 * y1) >= 2 for (x1, y1), (x2, y2) in itertools.pairwise(sides))
        if len(numbers) % 2 or not has_area:
            raise click.BadParameter(
                f"expected three corners or more around an area, such as 0,0,300,0,0,200; not '{text}'"
            )
        zones.append(tuple(zip(xs, ys, strict=True)))
    return tuple(zones)


def _standard_input() -> Iterator[str]:
    if sys.stdin is None:
        raise VjError("standard input is closed")
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            name = os.fsdecode(line).removeprefix("\ufeff").rstrip("\r\n")
        except UnicodeDecodeError:  # Only on Windows, where not any bytes are a name.
            raise VjError(f"standard input, line {number}: the name is not in UTF-8") from None
        if name.strip():
            yield name


def _of_classes(detectors: list[tuple[str, "Detector"]], labels: tuple[str, ...]) -> list[tuple[str, "Detector"]]:
    """The models that find any of them. What a model without class names finds is called by that model's name."""
    from vj.detection.named_classes import class_called
    from vj.model.classes import class_key

    classes = [detector.classes or (Path(model).stem,) for model, detector in detectors]
    known = [name for names in classes for name in names]
    wanted = {class_key(class_called(label, known)) for label in labels}
    return [
        (model, detector.with_label(chosen) if detector.classes else detector)
        for (model, detector), names in zip(detectors, classes, strict=True)
        if (chosen := [name for name in names if class_key(name) in wanted])
    ]


@click.command(cls=Command)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@modelled
@click.option("--boxes", metavar="FILE", help="Run no model, and take the objects from this table or these labels.")
@click.option("--label", multiple=True, metavar="CLASS", help="Report only this class. Repeat it for several.")
@click.option("--output", "-o", metavar="FILE", help="Write the detections here.  [default: standard output]")
@click.option(
    "--format",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="The output's format. voc, labelme and yolo write a folder of label files.  "
    "[default: coco if the output ends in .json, jsonl if it ends in .jsonl, and otherwise csv]",
)
@click.option(
    "--counts",
    metavar="FILE",
    help="Write a CSV of counts, with a row for each picture or frame and a column for each class.",
)
@click.option("--draw", metavar="DIR", help="Write copies to this folder, with the boxes drawn on.")
@click.option("--blur", metavar="DIR", help="Write copies to this folder, with the objects blurred.")
@click.option("--crop", metavar="DIR", help="Cut out each object, and save it in this folder.")
@click.option(
    "--crop-margin",
    callback=_margin,
    default=0.0,
    metavar="SHARE",
    help="Add this share of the box's size to each side of a crop, such as 0.25.",
)
@click.option("--crop-size", callback=_size, metavar="WxH", help="Make every crop this size, without stretching.")
@click.option(
    "--track",
    is_flag=True,
    help="Follow each object through a video: give it a number, smooth its box, and count it once.",
)
@click.option(
    "--line",
    multiple=True,
    callback=_lines,
    metavar="X1,Y1,X2,Y2",
    help="Count the objects that cross this line, in each direction. This turns on --track. Repeat it for several.",
)
@click.option(
    "--zone",
    multiple=True,
    callback=_zones,
    metavar="X,Y,X,Y,X,Y...",
    help="Keep only the objects whose centres are inside this polygon. Repeat it for several.",
)
@click.option(
    "--coco-ids",
    metavar="TRUTH.json",
    help="With --format coco-results, use the picture and class ids of this COCO file.",
)
@scanning
@sweeping
@skipping
@click.option(
    "--resume",
    is_flag=True,
    help="Go on with an interrupted run to the same --output, and skip the files that it finished.",
)
@click.option(
    "--shard",
    callback=_shard,
    metavar="I/N",
    help="Split the files into N shares, and do only share I. Give each share its own output.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler has this address.")
@running
def detect(
    *,
    paths: tuple[str, ...],
    models: tuple[str, ...],
    label: tuple[str, ...],
    output: str | None,
    mirror: bool,
    angles: str | None,
    votes: int | None,
    shard: tuple[int, int],
    quiet: bool,
    force: bool,
    **flags: Any,
) -> None:
    """Find objects in pictures and videos.

    A PATH is a picture, a video, a folder of pictures, or a pattern in quotes such as "clips/*.mp4". Give - to read a
    list of paths from standard input.

    A PATH can also be a live source: camera:0, a named pipe, or an rtsp://, http:// or https:// address. Give pipe: to
    read a video from standard input.
    """
    from vj.batch.delivery import Delivery
    from vj.batch.listing import Listing
    from vj.batch.request import Request
    from vj.detection.detector import Detector
    from vj.detection.sweep import combined
    from vj.formats.model_files import DEFAULT_MODEL, find_model
    from vj.formats.outputs.policy import Outputs

    progress = console(quiet)
    wanted = {name: flags.pop(name) for name in flags.keys() & Request.__dataclass_fields__}
    wanted["track"] |= bool(wanted["line"])
    if wanted["counts"] == "-":
        raise click.UsageError("--counts needs a file; standard output is for the detections")
    if "-" in paths and "pipe:" in paths:
        raise click.UsageError("standard input cannot be both a list and a video")
    finder: Any
    if boxes := wanted["boxes"]:
        if models or mirror or angles or votes or any(flags[name] is not None for name in flags.keys() - {"preset"}):
            raise click.UsageError("--boxes takes the place of a model, so --model and the scan's flags do nothing")
        names: tuple[str, ...] = (boxes,)
    else:
        models = models or (DEFAULT_MODEL,)
        detectors = [(model, Detector(model, jobs=wanted["jobs"], **flags)) for model in models]
        names, chosen = zip(*(_of_classes(detectors, label) if label else detectors), strict=True)
        finder = combined(chosen, mirror, angles, votes)
    request = Request(names, angles is not None, None if output == "-" else output, **wanted)
    inputs = Listing((path for path in paths if path != "-"), _standard_input() if "-" in paths else (), shard)
    if boxes:
        from vj.batch.given_boxes import GivenBoxes

        finder = GivenBoxes(boxes, inputs, label)
    if request.track and inputs.has_stills:
        inputs.put_frames_in_order()

    outputs = Outputs([*map(find_model, models), flags["config"], request.coco_ids, boxes], force=force)
    if "-" in paths or "pipe:" in paths:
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
