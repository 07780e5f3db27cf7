"""vj set"""

from typing import Any

import click

from vj.cli.common import Command, forcing, scanning


@click.command("set", cls=Command)
@click.argument("path", metavar="MODEL")
@click.option("--output", "-o", metavar="FILE", help="The .json to write.  [default: the model itself]")
@scanning
@forcing
def store(*, path: str, output: str | None, preset: str, force: bool, **scan: Any) -> None:
    """Store a threshold, or other scan settings, in one of a model's presets."""
    if all(value is None for value in scan.values()):
        raise click.UsageError("give a setting to store, such as --threshold")
    import os

    from msgspec.structs import replace

    import vj
    from vj.export import is_code, is_for_opencv
    from vj.formats.model_files import is_own_format
    from vj.formats.outputs.kinds import MODEL
    from vj.formats.outputs.policy import Outputs

    detector = vj.Detector(path, preset, **scan)
    target = path if output is None else output
    is_in_place = os.path.realpath(target) == os.path.realpath(path)
    if is_for_opencv(target) or is_code(target) or (is_in_place and not is_own_format(path)):
        raise click.UsageError("bundled models and XML files cannot take settings; add --output NAME.json")
    if not is_in_place:
        Outputs([path, scan["config"]], force=force).claim_file(target, MODEL)
    presets: dict[Any, Any] = {**detector.model.presets, preset: detector.settings}
    vj.save_model(replace(detector.model, presets=presets), target)
