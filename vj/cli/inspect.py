"""vj inspect"""

from pathlib import Path

import click

from vj.cli.common import Command, forcing
from vj.cli.console import console, show


@click.command(cls=Command)
@click.argument("path", metavar="FILE")
@click.option(
    "--output",
    "-o",
    "--draw",
    metavar="PICTURE",
    help="Also draw a model's first features, or a sheet of the samples, in this .png or .jpg file.",
)
@forcing
def inspect(path: str, output: str | None, force: bool) -> None:
    """Describe a model (vj's or OpenCV's), a data set or a .vec file."""
    from vj import inspection
    from vj.formats.images import write_figure
    from vj.formats.outputs.atomic import is_stream
    from vj.formats.outputs.kinds import FIGURE
    from vj.formats.outputs.policy import Outputs
    from vj.formats.search import suffix_of

    if output and not is_stream(output):
        if Path(output).is_dir() or not suffix_of(output):
            output = str(Path(output, f"{Path(path).stem}.png"))
        if suffix_of(output) not in (".png", ".jpg", ".jpeg"):
            raise click.UsageError(f"{output}: the picture's name must end in .png or .jpg")
    if output is not None:
        Outputs([path], force=force).claim_file(output, FIGURE)

    words, picture = inspection.inspect(path)
    show(words)
    if output:
        write_figure(output, picture)
    else:
        console().say("Add --output picture.png to see it.")
