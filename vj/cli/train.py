"""vj-train"""

import time
from typing import Any

import click

from vj.cli.common import SourcingCommand, configured, running, seeded, sourcing, training_config, with_trunk
from vj.cli.console import console, duration, tell_differences


@click.command(cls=SourcingCommand)
@click.argument("dataset", required=False, metavar="[DATASET_DIR]")
@sourcing
@click.option(
    "--output",
    "-o",
    required=True,
    metavar="FILE",
    help="Write the model to this .json file, or to an .xml file for OpenCV.",
)
@with_trunk
@configured
@seeded
@click.option(
    "--minutes", type=click.FloatRange(0, 1e6, min_open=True), metavar="M", help="Finish in about this many minutes."
)
@click.option(
    "--memory",
    type=click.FloatRange(0, 1e4, min_open=True),
    metavar="GB",
    help="Keep at most this many gigabytes of samples and pictures in memory.  [default: 2.5]",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Fail if the checkpoint is damaged. Without this flag, a damaged one makes the training start again.",
)
@running
def train(
    *,
    dataset: str | None,
    output: str,
    config: str | None,
    grey: bool,
    verifier: bool | None,
    pretrained: bool | None,
    trunk: str | None,
    seed: int,
    minutes: float | None,
    memory: float | None,
    resume: bool,
    jobs: int | None,
    quiet: bool,
    force: bool,
    **sources: Any,
) -> None:
    """Train a model, from a prepared data set or straight from pictures.

    Give either the folder that vj-prep has made, or --positives. The work so far is saved in a checkpoint, which has
    the output's name with .partial added. If the training is interrupted, run the same command again to go on.
    """
    if any(sources.values()) if dataset else not sources["positives"]:
        raise click.UsageError("give either a data set from vj-prep, or --positives and the flags that go with it")
    started = time.monotonic()
    from msgspec.structs import replace

    from vj.formats.outputs.policy import Outputs
    from vj.training.to_file import train_to_file

    progress = console(quiet)
    settings = training_config(config, grey, verifier)
    if memory:
        settings = replace(settings, cascade=replace(settings.cascade, memory=memory))
    differences = train_to_file(
        dataset or sources,
        output,
        Outputs([*sources["positives"], *sources["backgrounds"], config, trunk], force=force),
        config=settings,
        seed=seed,
        minutes=minutes,
        resume=resume,
        pretrained=pretrained,
        trunk=trunk,
        jobs=jobs,
        progress=progress,
    )
    tell_differences(f"{output} is not exactly the model that was measured:", differences, progress)
    progress.say(f"Wrote {output} in {duration(time.monotonic() - started)}.")
