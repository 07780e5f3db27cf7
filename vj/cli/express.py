"""vj express"""

import json
import os

import click

from vj.cli.common import Command, options, running, seeded, skipping
from vj.cli.console import console, text_output
from vj.errors import raise_together

_point_model = click.option("--point-model", metavar="FILE", help="From train-points.  [default: the bundled one]")
_kernel = click.option("--kernel", type=click.Choice(["linear", "rbf"], case_sensitive=False), default="linear")
_unit_model = click.option("--model", "-m", metavar="FILE", help="SVMs for the units, from vj express train.")
_reading = options(
    click.option("--output", "-o", metavar="FILE", help="The CSV to write.  [default: standard output]"),
    click.option("--face", type=click.IntRange(1), default=1, metavar="N", help="The Nth largest.  [default: 1]"),
    _point_model,
)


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
    images: tuple[str, ...], output: str | None, face: int, point_model: str | None, draw: str | None,
    skip_bad: bool, jobs: int | None, quiet: bool,
) -> None:  # fmt: skip
    """Find 16 points of one face in each picture."""
    from vj.detection.listing import Listing
    from vj.expression.point_finder import PointFinder
    from vj.expression.recording import write_points

    inputs, finder = Listing(images), PointFinder(point_model)
    with text_output(output, inputs=(point_model, *inputs)) as file:
        errors = write_points(file, inputs, finder, face, draw, jobs, console(quiet))
        raise_together([] if skip_bad else errors, " (--skip-bad leaves them out)")
    for error in errors:
        click.echo(f"Skipped {error}", err=True)


@express.command(cls=Command)
@click.argument("sources", nargs=-1, required=True, metavar="VIDEO|FOLDER|FRAME...")
@_reading
@_unit_model
@click.option("--draw", metavar="VIDEO|DIR", help="Write the frames with their points and units.")
@click.option("--plot", metavar="FILE.png", help="Plot the movements over time.")
@running
def run(
    sources: tuple[str, ...], output: str | None, face: int, point_model: str | None, model: str | None,
    draw: str | None, plot: str | None, jobs: int | None, quiet: bool,
) -> None:  # fmt: skip
    """Track a face from a neutral first frame: points, parameters, action units and their name."""
    if plot and not plot.lower().endswith(".png"):
        raise click.UsageError(f"{plot}: the plot's name must end in .png")
    if plot and os.path.dirname(os.path.realpath(plot)) in map(os.path.realpath, sources):
        raise click.UsageError(f"{plot}: would be taken for a frame by the next run; put the plot in another folder")
    from vj.expression.analysis import analyse, frame_files, frames_of
    from vj.expression.display import plot_png
    from vj.expression.point_finder import PointFinder
    from vj.expression.recording import write_frames
    from vj.expression.unit_model import load_unit_model
    from vj.formats.files import check_writable, whole_file
    from vj.formats.video import is_video

    files, units, progress = frame_files(sources), load_unit_model(model), console(quiet)
    inputs = (*files, model, point_model)
    for path in filter(None, (plot, draw if draw and is_video(draw) else None)):
        check_writable(path, inputs, is_picture=True)
    readings = analyse(frames_of(files, colour=bool(draw)), PointFinder(point_model), units, face)
    with text_output(output, inputs) as file:
        movements = progress.track("Tracking", write_frames(file, readings, files, units.origin, draw), None)
        kept = [own for own in movements if plot or not own]
    if plot:
        with whole_file(plot, "wb") as file:
            file.write(plot_png(kept, units.origin))
    lost = sum(not own for own in kept)
    progress.say(f"Action units are from: {units.origin}." + f" {lost} frames show no face." * bool(lost))


@express.command(cls=Command)
@click.argument("source", metavar="COHN_KANADE_DIR|CSV")
@click.option("--output", "-o", required=True, metavar="FILE", help="The JSON model to write.")
@_kernel
@_point_model
@running
def train(source: str, output: str, kernel: str, point_model: str | None, jobs: int | None, quiet: bool) -> None:
    """Train an SVM for each action unit. A CSV has the columns sequence (or neutral and peak), person and units."""
    from vj.expression.point_finder import PointFinder
    from vj.expression.sequences import read_sequences
    from vj.expression.study import measure, train_units
    from vj.expression.unit_model import save_unit_model
    from vj.formats.files import check_writable
    from vj.training.boosting.stump_svm import require_solver

    require_solver()
    sequences, progress = read_sequences(source), console(quiet)
    check_writable(output, inputs=(source, point_model))
    model = train_units(measure(sequences, PointFinder(point_model), jobs, progress), kernel)
    save_unit_model(model, output)
    progress.say(f"Wrote {output}: {model.origin}.")


@express.command("eval", cls=Command)
@click.argument("source", metavar="COHN_KANADE_DIR|CSV")
@_unit_model
@click.option("--thresholds", is_flag=True, help="Measure the built-in thresholds.")
@click.option("--folds", type=click.IntRange(2, 1000), default=10, show_default=True, metavar="N")
@_kernel
@_point_model
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@running
def evaluate(
    source: str, model: str | None, thresholds: bool, folds: int, kernel: str, point_model: str | None, as_json: bool,
    jobs: int | None, quiet: bool,
) -> None:  # fmt: skip
    """Rates for each unit, and the confusion table. Without --model or --thresholds, cross-validate by person."""
    if model and thresholds:
        raise click.UsageError("give --model or --thresholds, not both")
    from vj.expression import study
    from vj.expression.point_finder import PointFinder
    from vj.expression.sequences import read_sequences
    from vj.expression.unit_model import load_unit_model

    given = load_unit_model(model) if model or thresholds else None
    measured = study.measure(read_sequences(source), PointFinder(point_model), jobs, console(quiet))
    results = study.figures(
        measured, [given] * len(measured) if given else study.models_by_fold(measured, folds, kernel)
    )
    click.echo(json.dumps(results, indent=2) if as_json else study.table(results))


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
    tables: tuple[str, ...], output: str, views: int, learners: int, seed: int, jobs: int | None, quiet: bool
) -> None:
    """Train a point model from tables like those that `vj express points` writes."""
    from vj.expression import point_training
    from vj.expression.point_model import save_point_model
    from vj.formats.files import check_writable

    faces = point_training.read_faces(tables)
    check_writable(output, inputs=tables)
    save_point_model(point_training.train_points(faces, views, learners, seed, jobs, console(quiet)), output)
