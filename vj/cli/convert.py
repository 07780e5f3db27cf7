"""vj convert"""

from pathlib import Path

import click

from vj.cli.common import Command, forcing
from vj.cli.console import console, tell_differences


@click.command(cls=Command)
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--old-layout", is_flag=True, help="Write the XML of OpenCV 1 and 2, which some ports still need.")
@forcing
def convert(source: str, target: str, old_layout: bool, force: bool) -> None:
    """Convert a model between our JSON and OpenCV's XML, by the files' extensions."""
    if Path(target).suffix.lower() not in (".json", ".xml"):
        raise click.UsageError(f"{target}: the name must end in .json or .xml")
    from vj.export import save_model
    from vj.formats.model_files import find_model, load_model
    from vj.formats.outputs.kinds import MODEL
    from vj.formats.outputs.policy import Outputs

    Outputs([find_model(source)], force=force).claim_file(target, MODEL)
    differences = save_model(load_model(source), target, old_layout)
    tell_differences(f"{target} is not exactly {source}:", differences, console())
