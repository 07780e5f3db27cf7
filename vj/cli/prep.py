"""vj-prep"""

import os
from typing import Any

import click

from vj.cli.common import SourcingCommand, configured, running, sourcing, training_config
from vj.cli.console import console


@click.command(cls=SourcingCommand)
@sourcing
@click.option("--output", "-o", required=True, metavar="DIR", help="The folder to write the data set to.")
@configured
@running
def prep(
    *, output: str, config: str | None, grey: bool, verifier: bool | None, quiet: bool, force: bool, **sources: Any
) -> None:
    """Check pictures and labels, and pack them into a data set.

    vj-train reads the data set. Some of its pictures are held out, so that training can measure its progress on them.
    """
    from vj.dataset.preparation import prepare
    from vj.formats.dataset_folder import SHEET
    from vj.formats.outputs.policy import Outputs

    progress = console(quiet)
    settings = training_config(config, grey, verifier)
    outputs = Outputs([config], force=force)
    prepare(output=output, config=settings, progress=progress, outputs=outputs, **sources)
    progress.say(f"{os.path.join(output, SHEET)} shows the mean window, then what will be learned.")
