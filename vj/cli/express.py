"""vj express"""

import contextlib
import json
from typing import TYPE_CHECKING

import click

from vj.cli.common import Command, options, running, seeded, skipping
from vj.cli.console import console, show, table_output
from vj.errors import raise_together

if TYPE_CHECKING:
    from vj.expression.naming import Naming
    from vj.expression.unit_model import UnitModel

_point_model = click.option("--point-model", metavar="FILE", help="From train-points.  [default: the bundled one]")
_kernel = click.option("--kernel", type=click.Choice(["linear", "rbf"], case_sensitive=False), default="linear")
_unit_model = options(
    click.option("--model", "-m", metavar="FILE", help="SVMs for the units, from vj express train, or 'bundled'."),
    click.option("--thresholds", is_flag=True, help="Judge the units by fixed thresholds, and not by SVMs."),
    click.option("--rules", is_flag=True, help="Name expressions by the units, as --thresholds and --model FILE do."),
)
_reading = options(
    click.option("--output", "-o", metavar="FILE", help="The CSV to write.  [default: standard output]"),
    click.option("--face", type=click.IntRange(1), default=1, metavar="N", help="The Nth largest.  [default: 1]"),
    _point_model,
)


def _chosen_models(model: str | None, thresholds: bool, rules: bool) -> "tuple[UnitModel, Naming | None]":
    from vj.expression.naming import load_naming
    from vj.expression.unit_model import UnitModel, load_unit_model

    if model and thresholds:
        raise click.UsageError("give --model or --thresholds, not both")
    if thresholds:
        return UnitModel(), None
    path = None if model == "bundled" else model
    return load_unit_model(path), None if path or rules else load_naming()


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def express() -> None:
    """Find facial points, follow them, and name their movements."""


@express.command(cls=Command)
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@_reading
@click.option("--draw", metavar="DIR", help="Write copies there, with their points.")
@skipping
@running
def points(
    *,
    images: tuple[str, ...],
    output: str | None,
    face: int,
    point_model: str | None,
    draw: str | None,
    skip_bad: bool,
    jobs: int | None,
    quiet: bool,
    force: bool,
) -> None:
    """Find 16 points of one face in each picture."""
    from vj.batch.listing import Listing
    from vj.expression.point_finder import PointFinder
    from vj.expression.recording import points_job, write_points
    from vj.formats.outputs.kinds import POINTS
    from vj.formats.outputs.policy import Outputs

    progress = console(quiet)
    inputs = Listing(images)
    outputs = Outputs([point_model, *inputs], force=force)
    table = table_output(output, POINTS, outputs)
    job = points_job(inputs, PointFinder(point_model), face, draw, outputs)
    for note in inputs.notes():
        progress.warn(f"Note: {note}.")
    with table as file:
        errors = write_points(file, job, inputs, jobs, progress)
        raise_together([] if skip_bad else errors, " (--skip-bad leaves them out)")
    for error in errors:
        progress.warn(f"Skipped {error}")


@express.command(cls=Command)
@click.argument("sources", nargs=-1, required=True, metavar="VIDEO|FOLDER|FRAME...")
@_reading
@_unit_model
@click.option("--draw", metavar="VIDEO|DIR", help="Write the frames with their points and units.")
@click.option("--plot", metavar="FILE.png", help="Plot the movements over time.")
@running
def run(
    *,
    sources: tuple[str, ...],
    output: str | None,
    face: int,
    point_model: str | None,
    model: str | None,
    thresholds: bool,
    rules: bool,
    draw: str | None,
    plot: str | None,
    jobs: int | None,
    quiet: bool,
    force: bool,
) -> None:
    """Track a face from a neutral first frame: points, parameters, action units and the expression."""
    if plot and not plot.lower().endswith(".png"):
        raise click.UsageError(f"{plot}: the plot's name must end in .png")
    from vj.expression.analysis import analyse_files, frame_files
    from vj.expression.display import plot_png
    from vj.expression.point_finder import PointFinder
    from vj.expression.recording import claim_drawing, write_frames
    from vj.formats.outputs.atomic import atomic_write
    from vj.formats.outputs.kinds import FIGURE, MOVEMENTS
    from vj.formats.outputs.policy import Outputs

    progress = console(quiet)
    files = frame_files(sources)
    units, naming = _chosen_models(model, thresholds, rules)
    outputs = Outputs([*files, model, point_model], force=force)
    table = table_output(output, MOVEMENTS, outputs)
    if plot is not None:
        outputs.claim_file(plot, FIGURE)
    drawing = contextlib.nullcontext() if draw is None else claim_drawing(draw, files, outputs)

    readings = analyse_files(files, PointFinder(point_model), units, naming, face, colour=bool(draw))
    with table as file, drawing as draw_frame:
        movements = progress.track("Tracking", write_frames(file, readings, units.origin, draw_frame), None)
        kept = [movement for movement in movements if plot or not movement]
    if plot:
        with atomic_write(plot, "wb") as file:
            file.write(plot_png(kept, units.origin))
    lost = sum(movement is None for movement in kept)
    progress.say(f"Action units are from: {units.origin}." + (f" {lost} frames show no face." if lost else ""))


@express.command(cls=Command)
@click.argument("source", metavar="COHN_KANADE_DIR|CSV")
@click.option("--output", "-o", required=True, metavar="FILE", help="The JSON model to write.")
@_kernel
@_point_model
@running
def train(
    *, source: str, output: str, kernel: str, point_model: str | None, jobs: int | None, quiet: bool, force: bool
) -> None:
    """Train an SVM for each action unit. A CSV has the columns sequence (or neutral and peak), person and units."""
    from vj.expression.point_finder import PointFinder
    from vj.expression.sequences import read_sequences
    from vj.expression.study import measure, train_units
    from vj.expression.unit_model import save_unit_model
    from vj.formats.outputs.kinds import UNIT_MODEL
    from vj.formats.outputs.policy import Outputs
    from vj.training.boosting.stump_svm import require_solver

    require_solver()
    progress = console(quiet)
    sequences = read_sequences(source)
    frames = [name for sequence in sequences for name in sequence.files]
    Outputs([source, point_model, *frames], force=force).claim_file(output, UNIT_MODEL)
    model = train_units(measure(sequences, PointFinder(point_model), jobs, progress), kernel)
    save_unit_model(model, output)
    progress.say(f"Wrote {output}: {model.origin}.")


@express.command("eval", cls=Command)
@click.argument("source", metavar="COHN_KANADE_DIR|CSV")
@_unit_model
@click.option("--folds", type=click.IntRange(2, 1000), default=10, show_default=True, metavar="N")
@_kernel
@_point_model
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@running
def evaluate(
    *,
    source: str,
    model: str | None,
    thresholds: bool,
    rules: bool,
    folds: int,
    kernel: str,
    point_model: str | None,
    as_json: bool,
    jobs: int | None,
    quiet: bool,
    force: bool,
) -> None:
    """Rates for each unit, and the confusion table. Without --model or --thresholds, cross-validate by person."""
    from vj.expression import study
    from vj.expression.point_finder import PointFinder
    from vj.expression.sequences import read_sequences

    given, naming = _chosen_models(model, thresholds, rules) if model or thresholds else (None, None)
    measured = study.measure(read_sequences(source), PointFinder(point_model), jobs, console(quiet))
    models = [given] * len(measured) if given else study.models_by_fold(measured, folds, kernel)
    results = study.figures(measured, models, naming)
    show(json.dumps(results, indent=2) if as_json else study.table(results))


@express.command("train-points", cls=Command)
@click.argument("tables", nargs=-1, required=True, metavar="CSV...")
@click.option("--output", "-o", required=True, metavar="FILE", help="The JSON model to write.")
@click.option(
    "--views", type=click.IntRange(50, 20_000), default=3000, show_default=True, help="Of all faces together."
)
@click.option("--learners", type=click.IntRange(1, 5000), default=150, show_default=True, help="For each point.")
@seeded
@running
def train_points(
    *,
    tables: tuple[str, ...],
    output: str,
    views: int,
    learners: int,
    seed: int,
    jobs: int | None,
    quiet: bool,
    force: bool,
) -> None:
    """Train a point model from tables like those that `vj express points` writes."""
    from vj.expression import point_training
    from vj.expression.point_model import save_point_model
    from vj.formats.outputs.kinds import POINT_MODEL
    from vj.formats.outputs.policy import Outputs

    Outputs(tables, force=force).claim_file(output, POINT_MODEL)
    faces = point_training.read_faces(tables)
    save_point_model(point_training.train_points(faces, views, learners, seed, jobs, console(quiet)), output)
