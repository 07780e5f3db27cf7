"""Train a point model by GentleBoost, from faces whose 16 points are labelled."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError, raise_together
from vj.expression import synthesis
from vj.expression.gabor import LEVELS, PLANES, SIDE, response_planes
from vj.expression.geometry import COLUMNS, MIRRORED, FaceFrame, Points, anchors_of, as_pairs, as_points
from vj.expression.point_finder import laid_out
from vj.expression.point_model import MAX_REACH, PATCH_REACH, TABLE_UNITS, Learner, PointModel, ShapeModel, Spotter
from vj.formats.annotations.csv_marks import ALIASES
from vj.formats.annotations.locator import Locator
from vj.formats.files import PathLike, read_text
from vj.formats.images import Pixels, read_image
from vj.formats.tables import read_rows
from vj.kernels.histograms import coded_costs
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.boosting.rules import RULES, Histogram

_POSITIVES, _NEGATIVES = 2, 10
_FEATURES, _TRIED = 1200, 150
_SHRINKAGE = 0.5
_WORKING_SIDE = 192


class LabelledFace(NamedTuple):
    pixels: Pixels
    points: Points


def read_points(path: PathLike) -> list[tuple[str, Path, Points]]:
    """Each row's line, picture and points."""
    columns, locator = [column.lower() for column in COLUMNS], Locator(Path(path), None)
    return [
        (row.where, locator.locate(row.cells["image"]), as_points(np.reshape(list(map(row.number, columns)), (-1, 2))))
        for row in read_rows(read_text(path), path, [["image", *columns]], ALIASES)
        if any(row.cells[column] for column in columns)
    ]


def read_faces(paths: Sequence[PathLike]) -> list[LabelledFace]:
    faces, problems = [], []
    for where, picture, points in (row for path in paths for row in read_points(path)):
        try:
            image, frame = read_image(picture), FaceFrame.on_points(points, _WORKING_SIDE)
            if abs(frame.unit) < 0.1 or np.abs(as_pairs(frame.inside(points)) / _WORKING_SIDE - 0.5).max() > 0.45:
                raise VjError("the points are no face; L and R are as seen in the picture, in pixels")
            if as_pairs(points).min() < 0 or (as_pairs(points) > image.shape[::-1]).any():
                raise VjError(f"a point lies outside {picture}")
            faces.append(LabelledFace(frame.cut(image), frame.inside(points)))
        except VjError as error:
            problems.append(f"{where}: {error}")
    raise_together(problems or ([] if faces else [f"{paths[0]}: holds no faces"]))
    return faces


def _view(face: LabelledFace, is_rough: bool, rng: np.random.Generator) -> LabelledFace:
    """Framed as badly as the face detector does it, or as the irises do."""
    pixels, points = face
    if rng.random() < 0.5:
        pixels, points = np.ascontiguousarray(pixels[:, ::-1]), _WORKING_SIDE - 1 - points[MIRRORED].conj()
    pixels, points = synthesis.with_random_expression(pixels, points, rng)
    left, right, _ = anchors_of(points)
    shift, growth, turn = (0.08, 0.1, 0.17) if is_rough else (0.02, 0.03, 0.03)
    across = (right - left) * np.exp(complex(rng.normal(0, growth), rng.normal(0, turn)))
    middle = (left + right) / 2 + across * complex(*rng.normal(0, shift, 2))
    frame = FaceFrame.on_eyes(middle + across * np.array([-0.5, 0.5]), SIDE)
    pixels, points = synthesis.relit(frame.cut(pixels), frame.inside(points), rng), frame.inside(points)
    return LabelledFace(pixels, anchors_of(points) if is_rough else points)


def _sample_places(truth: Points, reach: Points, rng: np.random.Generator) -> Points:
    """For each point: positives on it, then negatives, half close by and half anywhere in its region."""
    shape = len(truth), _NEGATIVES // 2
    anywhere = rng.uniform(-1, 1, shape) * reach.real[:, None] + 1j * rng.uniform(-1, 1, shape) * reach.imag[:, None]
    near = rng.uniform(2.5, 6, shape) * np.exp(2j * np.pi * rng.random(shape))
    on = as_points(rng.uniform(-0.7, 0.7, (len(truth), _POSITIVES, 2)))
    return truth[:, None] + np.hstack([on, near, np.where(np.abs(anywhere) < 3, 2 * near, anywhere)])


def boost(codes: Pixels, positives: int, rounds: int, rng: np.random.Generator) -> list[tuple[int, list[int]]]:
    """`codes` is (features, samples), positives first. Each learner is a feature's number and its table."""
    rule, learners = RULES["gentle"], []
    labels = np.where(np.arange(codes.shape[1]) < positives, 1, -1)
    sums, priors = np.zeros(len(labels)), np.where(labels > 0, 1 / positives, 1 / (len(labels) - positives))
    for _ in range(rounds):
        weights = priors * np.exp(rule.log_weights(labels * sums).clip(max=3))
        weights /= weights.sum()
        tried, costs = rng.choice(len(codes), _TRIED, replace=False), np.empty(_TRIED)
        coded_costs(codes, tried, positives, weights, rule.impurity, np.empty((2, LEVELS)), costs)
        best = int(tried[costs.argmin()])
        positive, negative = (np.bincount(codes[best], weights * (labels == own), LEVELS) for own in (1, -1))
        tally = Histogram(positive.astype(float), negative.astype(float), positive + negative + 0.002)
        table = np.rint(_SHRINKAGE * TABLE_UNITS * rule.outputs(tally)).astype(int)
        sums += table[codes[best]] / TABLE_UNITS
        learners.append((best, table.tolist()))
    return learners


def _train_shape(
    faces: list[LabelledFace], is_rough: bool, count: int, rounds: int, seed: int, workers: Workers, progress: Progress
) -> ShapeModel:
    def rng(*purpose: int) -> np.random.Generator:
        return np.random.default_rng([seed, is_rough, *purpose])

    views = list(workers.map(lambda number: _view(faces[number % len(faces)], is_rough, rng(0, number)), range(count)))
    shapes, what = np.array([view.points for view in views]), "irises and mouth" if is_rough else "points"
    places, slips = shapes.mean(axis=0), as_points(rng(1).normal(0, 2, (count, 2)))
    layouts = [
        places if is_rough else laid_out(places, anchors_of(own)[2] + slip)
        for own, slip in zip(shapes, slips, strict=True)
    ]
    errors = as_pairs(shapes - layouts)
    reach = np.ceil(3 * errors.std(axis=0) + 2).astype(int).clip(max=MAX_REACH)
    planes = rng(2).integers(-PLANES // 10, PLANES, _FEATURES).clip(min=0)
    xs, ys = np.rint(rng(3).normal(0, 4, (2, _FEATURES))).astype(int).clip(-PATCH_REACH, PATCH_REACH)

    def features_of(number: int) -> Pixels:
        spots = as_pairs(_sample_places(shapes[number], as_points(reach.astype(float)), rng(4, number)))
        x, y = np.moveaxis(np.rint(spots).astype(int).clip(PATCH_REACH, SIDE - PATCH_REACH - 1), 2, 0)
        return response_planes(views[number].pixels).take((y * SIDE + x)[..., None] + (planes * SIDE + ys) * SIDE + xs)

    codes = np.empty((len(places), _POSITIVES + _NEGATIVES, count, _FEATURES), np.uint8)
    for number, own in enumerate(
        progress.track(f"Filtering for {what}", workers.map(features_of, range(count)), count)
    ):
        codes[:, :, number] = own

    def spotter(point: int) -> Spotter:
        chosen = boost(codes[point].reshape(-1, _FEATURES).T.copy(), _POSITIVES * count, rounds, rng(5, point))
        learners: list[Learner] = [
            (int(planes[own]), int(xs[own]), int(ys[own]), tuple(table)) for own, table in chosen
        ]
        return Spotter(tuple(as_pairs(places)[point].round(2).tolist()), tuple(reach[point].tolist()), tuple(learners))

    spotters = tuple(progress.track(f"Boosting {what}", workers.map(spotter, range(len(places))), len(places)))
    covariance: NDArray[np.float64] = np.cov(errors.reshape(count, -1).T) + 0.2 * np.eye(2 * len(places))
    return ShapeModel(spotters, tuple(map(tuple, ((covariance + covariance.T) / 2).round(2).tolist())))


def train_points(
    faces: list[LabelledFace], views: int, learners: int, seed: int = 0, jobs: int | None = None,
    progress: Progress = SILENT,
) -> PointModel:  # fmt: skip
    with Workers(jobs) as workers:
        anchors, points = (_train_shape(faces, own, views, learners, seed, workers, progress) for own in (True, False))
    return PointModel(anchors, points, len(faces))
