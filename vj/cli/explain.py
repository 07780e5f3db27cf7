"""vj explain"""

import math
from pathlib import Path
from typing import Any

import click

from vj.cli.common import Command, forcing, scanning
from vj.cli.console import console, show


def _box(_context: click.Context, _parameter: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.replace(",", " ").split())
    except ValueError:
        raise click.BadParameter(f"expected X,Y,W,H in pixels, not '{text}'") from None
    if not math.isfinite(x + y + width + height) or min(width, height) < 1:
        raise click.BadParameter(f"'{text}' is not a box of at least one pixel")
    return [x, y, width, height]


@click.command(cls=Command)
@click.argument("path", metavar="PICTURE")
@click.option(
    "--model", "-m", metavar="NAME|FILE", help="A model file, or a bundled model's name.  [default: face-multiview]"
)
@click.option("--output", "-o", required=True, metavar="DIR", help="Write index.html to this folder.")
@click.option("--box", callback=_box, metavar="X,Y,W,H", help="Say why the object in this box was or was not found.")
@scanning
@forcing
def explain(*, path: str, model: str | None, output: str, box: list[float] | None, force: bool, **scan: Any) -> None:
    """Write a page that shows, step by step, how a model scans one picture."""
    import numpy as np

    from vj.detection.detector import Detector
    from vj.explain.page import page
    from vj.explain.story import Story
    from vj.formats.images import read_image
    from vj.formats.model_files import DEFAULT_MODEL, find_model
    from vj.formats.outputs.folders import FolderKind
    from vj.formats.outputs.policy import Outputs
    from vj.model.boxes import shares_inside

    model = model or DEFAULT_MODEL
    detector = Detector(model, jobs=1, **scan)
    outputs = Outputs([path, find_model(model), scan["config"]], force=force)
    folder = outputs.claim_folder(output, FolderKind.EXPLANATION, ["index.html"])
    picture = read_image(path, colour=True)
    height, width = picture.shape[:2]
    asked = None if box is None else np.array(box)
    if asked is not None and not shares_inside(asked[None], np.array([[0, 0, width, height]])).any():
        raise click.UsageError(f"--box lies outside the picture, which is {width}x{height}")

    story = Story(detector, picture)
    html = page(story, f"How {Path(model).name} scans {Path(path).name}", asked)
    folder.start()
    folder.write("index.html", html)
    folder.finish()
    if asked is not None:
        show(story.why(asked))
    console().say(f"Open {Path(output, 'index.html')}.")
