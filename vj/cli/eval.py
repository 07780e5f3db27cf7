"""vj-eval"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vj.cli.common import Command, labelled, modelled, running, scanning, sweeping
from vj.cli.console import console, show
from vj.errors import raise_together

if TYPE_CHECKING:
    from vj.detection.sweep import Finder
    from vj.evaluation.assessment import Assessment

_FOR_SCORING = ("label", "labels_format", "images", "protocol", "overlap", "tall", "jobs")
_FOR_SWEEPING = ("mirror", "angles", "votes")


def _suggestions(model: str, finder: "Finder", result: "Assessment", scan: dict[str, Any]) -> dict[str, str]:
    """Commands, by what they are for. A threshold that suits just one of a model's classes is not offered for all."""
    from vj.detection.sweep import as_sweep
    from vj.model.classes import class_key

    classes = as_sweep(finder).detectors[0].classes
    curves = {class_key(label): curve for label, curve in result.curves.items()}
    best = {name: curves[class_key(name)].best_threshold for name in classes if class_key(name) in curves}
    by_class = [f"{name}={threshold}" for name, threshold in best.items() if threshold is not None]
    commands = {}
    if result.curve.best_threshold is not None and not len(best) == 1 < len(classes):
        commands["To store the suggested threshold"] = _storing(model, [str(result.curve.best_threshold)], scan)
    if by_class and len(classes) > 1:
        commands["To store each class's suggested threshold"] = _storing(model, by_class, scan)
    return commands


def _storing(model: str, thresholds: list[str], scan: dict[str, Any]) -> str:
    """The command that stores thresholds, with the scan settings at which they were found."""
    words = ["vj", "set", f"./{model}" if model.startswith("-") else model]
    for name, value in scan.items():
        words += [] if value is None or name == "threshold" else [f"--{name.replace('_', '-')}", str(value)]
    for threshold in thresholds:
        words += ["--threshold", threshold]
    if not Path(model).is_file() or Path(model).suffix.lower() != ".json":
        words += ["--output", f"./{Path(model).stem}-tuned.json"]
    return shlex.join(words)


def _finders(models: tuple[str, ...], scan: dict[str, Any], sweep: dict[str, Any], jobs: int | None) -> dict[str, Any]:
    """Models stand side by side, unless they are to vote."""
    if not models:
        given = [name for name, value in (scan | sweep).items() if value is not None and value is not False]
        if wrong := next((name for name in given if name != "preset"), None):
            raise click.UsageError(f"--{wrong.replace('_', '-')} is for --model; it does nothing to --detections")
        return {}
    from vj.detection.detector import Detector
    from vj.detection.sweep import combined

    teams = {model: (model,) for model in models}
    if sweep["votes"] is not None:
        teams = {f"{sweep['votes']} of {len(models)} models": models}  # type: ignore[dict-item]
    return {
        name: combined([Detector(model, jobs=jobs, **scan) for model in team], **sweep) for name, team in teams.items()
    }


@click.command("eval", cls=Command)
@click.option("--truth", required=True, metavar="SRC", help="The test pictures' labels, as a file or a folder.")
@modelled
@click.option(
    "--detections", multiple=True, metavar="FILE", help="Score this file of detections. Repeat it for several."
)
@labelled
@click.option(
    "--protocol",
    metavar="NAME",
    help="The rule for what counts as a hit: overlap, voc, coco, mit-cmu, rotated, fddb or uiuc.  "
    "[default: the one that suits the labels]",
)
@click.option(
    "--overlap",
    type=float,
    metavar="SHARE",
    help="The overlap (intersection over union) that a box needs to count as a hit.  [default: 0.5]",
)
@click.option("--tall", is_flag=True, help="Make the boxes 1.3 times as tall, to match FDDB's labels of whole heads.")
@click.option(
    "--paper-roc",
    is_flag=True,
    help="Draw the curve as Viola and Jones did, by moving the last threshold and then removing stages.",
)
@click.option(
    "--report", metavar="DIR", help="Write a report to this folder. Its index.html shows the curves and the mistakes."
)
@click.option(
    "--save-false",
    metavar="DIR",
    help="Add the false positives to this folder, to use as backgrounds in the next training.",
)
@click.option(
    "--require",
    multiple=True,
    metavar="FIGURE=X",
    help="Exit with code 1 unless this figure is reached, such as ap=0.8 or recall@10=92. Repeat it for several.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@scanning
@sweeping
@running
def evaluate(
    *,
    truth: str,
    models: tuple[str, ...],
    detections: tuple[str, ...],
    paper_roc: bool,
    report: str | None,
    save_false: str | None,
    require: tuple[str, ...],
    as_json: bool,
    quiet: bool,
    force: bool,
    **scan: Any,
) -> None:
    """Measure how good a model is, on labelled test pictures.

    It prints the average precision, and the share of the objects that are found at several numbers of false positives.
    If you give several models or files of detections, their figures are shown side by side.
    """
    import vj
    from vj.evaluation import report as reports
    from vj.evaluation.requirements import Requirement
    from vj.formats.model_files import DEFAULT_MODEL
    from vj.formats.outputs.folders import FolderKind
    from vj.formats.outputs.policy import Outputs

    progress = console(quiet)
    scoring = {name: scan.pop(name) for name in _FOR_SCORING}
    scoring["progress"] = progress
    sweep = {name: scan.pop(name) for name in _FOR_SWEEPING}
    requirements = list(map(Requirement.parse, require))
    if paper_roc and any(
        wanted.figure in ("recall", "false_positives") and wanted.at is None for wanted in requirements
    ):
        raise click.UsageError("the paper's ROC has no threshold to measure at; require recall@N instead")
    models = models or (() if detections else (DEFAULT_MODEL,))
    finders = _finders(models, scan, sweep, scoring["jobs"])
    outputs = Outputs([truth, *models, *detections, scan["config"]], force=force)
    report_folder = None if report is None else outputs.claim_folder(report, FolderKind.REPORT, reports.REPORT_FILES)
    false_folder = None if save_false is None else outputs.claim_folder(save_false, FolderKind.FALSE_POSITIVES, ())

    results = {
        name: vj.evaluate(truth, detector=finder, paper_roc=paper_roc, **scoring) for name, finder in finders.items()
    }
    for name in detections:
        results[name] = vj.evaluate(truth, detections=name, paper_roc=paper_roc and not models, **scoring)
    commands = {}
    for name, result in results.items():
        outputs.protect(result.files)
        if name in models and result.has_scores:
            commands[name] = _suggestions(name, finders[name], result, scan)

    if false_folder:
        from vj.evaluation.mistakes import save_backgrounds

        count = sum(save_backgrounds(result, false_folder) for result in results.values())
        progress.say(f"Saved {count} false positives in {save_false}. Delete any that are real objects.")
    if report_folder:
        reports.write_report(results, report_folder, commands)
    show(reports.as_json(results) if as_json else reports.as_text_tables(results))
    for of_model in () if as_json else commands.values():
        for purpose, command in of_model.items():
            progress.say(f"{purpose}: {command}")
    shortfalls = [(name, wanted.shortfall(result)) for name, result in results.items() for wanted in requirements]
    raise_together([f"{name}: {shortfall}" for name, shortfall in shortfalls if shortfall])
