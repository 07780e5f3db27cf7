"""vj set"""

from typing import Any

import click

from vj.cli.common import Command, forcing, scanning


def _thresholds(_context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str | None, Any]:
    """By class, with None for all classes. A class's name may hold an =, and a number cannot."""
    thresholds: dict[str | None, Any] = {}
    for text in texts:
        name, sign, number = text.rpartition("=")
        try:
            thresholds[name if sign else None] = "none" if number.strip().lower() == "none" else float(number)
        except ValueError:
            raise click.BadParameter(f"expected a number, 'none' or CLASS=NUMBER; not '{text}'") from None
    return thresholds


_THRESHOLDS = click.Option(
    ["--threshold"],
    multiple=True,
    callback=_thresholds,
    metavar="[CLASS=]T|none",
    help="Store the lowest score to report, for all classes or for one, such as dog=0.7. Repeat it for several.",
)


@click.command("set", cls=Command)
@click.argument("path", metavar="MODEL")
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    help="Write the changed model to this .json file.  [default: change the model in place]",
)
@scanning
@forcing
def store(
    *, path: str, output: str | None, preset: str, threshold: dict[str | None, Any], force: bool, **scan: Any
) -> None:
    """Store a threshold, or other scan settings, in one of a model's presets."""
    if not threshold and all(value is None for value in scan.values()):
        raise click.UsageError("give a setting to store, such as --threshold")
    import os

    from msgspec.structs import replace

    import vj
    from vj.detection.named_classes import thresholds_over
    from vj.export import is_code, is_for_opencv
    from vj.formats.model_files import is_own_format
    from vj.formats.outputs.kinds import MODEL
    from vj.formats.outputs.policy import Outputs
    from vj.model.scan_settings import checked_settings

    detector = vj.Detector(path, preset, threshold=threshold.pop(None, None), **scan)
    model = detector.model
    by_class = {name: value for name, value in threshold.items() if name is not None}
    settings = detector.settings
    if by_class:
        checked_settings(threshold=by_class)
        settings = replace(settings, threshold=thresholds_over(by_class, settings.threshold, model.classes))
    target = path if output is None else output
    is_in_place = os.path.realpath(target) == os.path.realpath(path)
    if is_for_opencv(target) or is_code(target) or (is_in_place and not is_own_format(path)):
        raise click.UsageError("bundled models and XML files cannot take settings; add --output NAME.json")
    if not is_in_place:
        Outputs([path, scan["config"]], force=force).claim_file(target, MODEL)
    presets: dict[Any, Any] = {**model.presets, preset: settings}
    vj.save_model(replace(model, presets=presets), target)


# Of the scan flags, this one alone is wider here than in the other commands.
store.params = [_THRESHOLDS if parameter.name == "threshold" else parameter for parameter in store.params]
