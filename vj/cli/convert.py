"""vj convert"""

from pathlib import Path

import click

from vj.cli.common import Command, forcing
from vj.cli.console import console, tell_differences


@click.command(cls=Command)
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--old-layout", is_flag=True, help="Write the XML of OpenCV 1 and 2, which some ports still need.")
@click.option(
    "--preset",
    metavar="fast|balanced|thorough",
    help="The scan settings that a .c or .mjs file will use.  [default: balanced]",
)
@forcing
def convert(source: str, target: str, old_layout: bool, preset: str | None, force: bool) -> None:
    """Write a model in another format.

    IN is a model file, or a bundled model's name. The ending of OUT chooses the format: .json for vj, .xml for OpenCV,
    .c for one C file, or .mjs for one JavaScript module.
    """
    if Path(target).suffix.lower() not in (".json", ".xml", ".c", ".mjs"):
        raise click.UsageError(f"{target}: the name must end in .json, .xml, .c or .mjs")
    from vj.export import is_code, save_model
    from vj.formats.model_files import find_model, load_model
    from vj.formats.outputs.kinds import CODE, MODEL
    from vj.formats.outputs.policy import Outputs
    from vj.model.scan_settings import DEFAULT_PRESET

    if preset and not is_code(target):
        raise click.UsageError("--preset is for .c and .mjs files")
    Outputs([find_model(source)], force=force).claim_file(target, CODE if is_code(target) else MODEL)
    differences = save_model(load_model(source), target, old_layout, preset or DEFAULT_PRESET)
    tell_differences(f"{target} is not exactly {source}:", differences, console())
