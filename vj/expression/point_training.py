"""Train a point model from faces whose 16 points are labelled.

Each face gives many views, with other expressions, light and placement. For each point, GentleBoost then learns to tell
the Gabor responses around it from those around other places nearby. Last, a regression learns to correct them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError, raise_together
from vj.expression import refinement
from vj.expression.gabor import LEVELS, PLANES, SIDE, response_planes
from vj.expression.geometry import COLUMNS, MOUTH, FaceFrame, Points, anchors_of, as_pairs, as_points
from vj.expression.point_finder import laid_out
from vj.expression.point_model import (
    MAX_REACH,
    PATCH_REACH,
    TABLE_UNITS,
    LandmarkDetector,
    Learner,
    PointModel,
    ShapeModel,
)
from vj.expression.refinement_training import train_refinement
from vj.expression.views import LabelledFace, Placement, random_view
from vj.formats.annotations.locator import Locator
from vj.formats.files import PathLike, read_text
from vj.formats.images import Pixels, read_image
from vj.formats.tables import IMAGE_ALIASES, read_rows
from vj.kernels.histograms import coded_costs
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.boosting.boosted_sum import BoostedSum
from vj.training.boosting.rules import Gentle, Histogram
from vj.training.boosting.weights import Cells
from vj.training.by_class import Array, ByClass

_POSITIVES_PER_VIEW = 2
_NEGATIVES_PER_VIEW = 10
_FEATURES = 1200
_FEATURES_TRIED = 150
_SHRINKAGE = 0.5
_WORKING_SIDE = 192
_FRAMED_BY_BOX = Placement(SIDE, shift=0.08, log_scale=0.1, angle=0.17)
_FRAMED_BY_IRISES = Placement(SIDE, shift=0.02, log_scale=0.03, angle=0.03)
_FRAMED_BY_POINTS = Placement(refinement.SIDE, shift=0.02, log_scale=0.04, angle=0.03)

# The random streams. Their numbers decide what a seed gives.
_VIEW_STREAM = 0
_MOUTH_STREAM = 1
_PLANE_STREAM = 2
_OFFSET_STREAM = 3
_SAMPLE_STREAM = 4
_BOOSTING_STREAM = 5
_REFINEMENT_STREAM = 6


class PointsRow(NamedTuple):
    """One row of a table of points."""

    where: str
    """Its file and line, for messages."""
    picture: Path
    points: Points


def read_points(path: PathLike) -> list[PointsRow]:
    """The rows of a table such as `vj express points` writes, less those without points."""
    columns = [column.lower() for column in COLUMNS]
    locator = Locator(Path(path), None)
    rows = []
    for row in read_rows(read_text(path), path, [["image", *columns]], IMAGE_ALIASES):
        if any(row.cells[column] for column in columns):
            picture = locator.locate(row.cells["image"])
            pairs = np.reshape([row.number(column) for column in columns], (-1, 2))
            rows.append(PointsRow(row.where, picture, as_points(pairs)))
    return rows


def read_faces(paths: Sequence[PathLike]) -> list[LabelledFace]:
    """The faces of some tables of points. One error names all the rows that cannot be used."""
    faces = []
    problems = []
    for path in paths:
        for row in read_points(path):
            try:
                faces.append(_cut_face(row))
            except VjError as error:
                problems.append(f"{row.where}: {error}")
    if not faces and not problems:
        problems.append(f"{paths[0]}: holds no faces")
    raise_together(problems)
    return faces


def _cut_face(row: PointsRow) -> LabelledFace:
    image = read_image(row.picture)
    frame = FaceFrame.on_points(row.points, _WORKING_SIDE)
    if abs(frame.unit) < 0.1 or np.abs(as_pairs(frame.inside(row.points)) / _WORKING_SIDE - 0.5).max() > 0.45:
        raise VjError("the points are no face; L and R are as seen in the picture, in pixels")
    pairs = as_pairs(row.points)
    if pairs.min() < 0 or (pairs > image.shape[::-1]).any():
        raise VjError(f"a point lies outside {row.picture}")
    return LabelledFace(frame.cut(image), frame.inside(row.points))


def train_points(
    faces: list[LabelledFace],
    views: int,
    learners: int,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = SILENT,
) -> PointModel:
    """A model with so many `learners` for each point, from so many `views` of all faces together."""
    with Workers(jobs) as workers:

        def train_shape(for_anchors: bool) -> ShapeModel:
            return _ShapeTrainer(for_anchors, seed, workers, progress).train(faces, views, learners)

        def refinement_view(number: int) -> LabelledFace:
            rng = np.random.default_rng([seed, _REFINEMENT_STREAM, _VIEW_STREAM, number])
            return random_view(faces[number % len(faces)], _FRAMED_BY_POINTS, rng)

        refinement_views = list(workers.map(refinement_view, range(2 * views)))
        rng = np.random.default_rng([seed, _REFINEMENT_STREAM, _SAMPLE_STREAM])
        return PointModel(
            anchors=train_shape(for_anchors=True),
            points=train_shape(for_anchors=False),
            faces=len(faces),
            refinement=train_refinement(refinement_views, rng, workers, progress),
        )


class _Features(NamedTuple):
    """All (_FEATURES,). A feature is the level of one plane, at an offset from the point."""

    planes: NDArray[np.int64]
    xs: NDArray[np.int64]
    ys: NDArray[np.int64]

    def levels(self, face: Pixels, places: Points) -> Pixels:
        """Their values at each of the places, along a new last axis."""
        pixels = np.rint(as_pairs(places)).astype(int).clip(PATCH_REACH, SIDE - PATCH_REACH - 1)
        x, y = np.moveaxis(pixels, -1, 0)
        offsets = (self.planes * SIDE + self.ys) * SIDE + self.xs
        return response_planes(face).take((y * SIDE + x)[..., None] + offsets)


@dataclass
class _ShapeTrainer:
    """Trains one step of a point model: the irises and the mouth, which are its anchors, or the 16 points."""

    for_anchors: bool
    seed: int
    workers: Workers
    progress: Progress

    def train(self, faces: list[LabelledFace], view_count: int, learner_count: int) -> ShapeModel:
        def view(number: int) -> LabelledFace:
            placement = _FRAMED_BY_BOX if self.for_anchors else _FRAMED_BY_IRISES
            pixels, points = random_view(faces[number % len(faces)], placement, self._rng(_VIEW_STREAM, number))
            return LabelledFace(pixels, anchors_of(points) if self.for_anchors else points)

        views = list(self.workers.map(view, range(view_count)))
        shapes = np.array([view.points for view in views])
        places = shapes.mean(axis=0)
        errors = as_pairs(shapes - self._layouts(shapes, places))  # (views, points, 2)
        reach = np.ceil(3.5 * errors.std(axis=0) + 2).astype(int).clip(max=MAX_REACH)
        features = self._draw_features()
        levels = self._sample_levels(views, as_points(reach.astype(float)), features)

        def train_detector(point: int) -> LandmarkDetector:
            by_feature = levels[point].reshape(-1, _FEATURES).T.copy()
            rng = self._rng(_BOOSTING_STREAM, point)
            return LandmarkDetector(
                place=tuple(as_pairs(places)[point].round(2).tolist()),
                reach=tuple(reach[point].tolist()),
                learners=_boost(features, by_feature, _POSITIVES_PER_VIEW * view_count, learner_count, rng),
            )

        trained = self.workers.map(train_detector, range(len(places)))
        detectors = tuple(self.progress.track(f"Boosting {self._subject}", trained, len(places)))
        return ShapeModel(detectors, _covariance(errors))

    @property
    def _subject(self) -> str:
        return "irises and mouth" if self.for_anchors else "points"

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.for_anchors, *purpose])

    def _layouts(self, shapes: Points, places: Points) -> Points:
        """Where the finder would expect each view's points, given a mouth that it has found a little off."""
        if self.for_anchors:
            return places
        mouth_errors = as_points(self._rng(_MOUTH_STREAM).normal(0, 2, (len(shapes), 2)))
        mouths = shapes[:, MOUTH].mean(axis=1) + mouth_errors
        return np.array([laid_out(places, mouth) for mouth in mouths])

    def _draw_features(self) -> _Features:
        # The negative draws give a tenth of the features to the grey plane.
        planes = self._rng(_PLANE_STREAM).integers(-PLANES // 10, PLANES, _FEATURES).clip(min=0)
        offsets = self._rng(_OFFSET_STREAM).normal(0, 4, (2, _FEATURES))
        xs, ys = np.rint(offsets).astype(int).clip(-PATCH_REACH, PATCH_REACH)
        return _Features(planes, xs, ys)

    def _sample_levels(self, views: list[LabelledFace], reach: Points, features: _Features) -> Pixels:
        """(points, samples of a view, views, features), so that a point's positives all precede its negatives."""

        def levels_in(number: int) -> Pixels:
            view = views[number]
            return features.levels(view.pixels, _sample_places(view.points, reach, self._rng(_SAMPLE_STREAM, number)))

        levels = np.empty((len(reach), _POSITIVES_PER_VIEW + _NEGATIVES_PER_VIEW, len(views), _FEATURES), np.uint8)
        by_view = self.workers.map(levels_in, range(len(views)))
        tracked = self.progress.track(f"Filtering for {self._subject}", by_view, len(views))
        for number, view_levels in enumerate(tracked):
            levels[:, :, number] = view_levels
        return levels


def _sample_places(truth: Points, reach: Points, rng: np.random.Generator) -> Points:
    """(points, samples): positives on each point, then negatives, half close by and half anywhere in its region."""
    shape = (len(truth), _NEGATIVES_PER_VIEW // 2)
    anywhere = rng.uniform(-1, 1, shape) * reach.real[:, None] + 1j * rng.uniform(-1, 1, shape) * reach.imag[:, None]
    near = rng.uniform(2.5, 6, shape) * np.exp(2j * np.pi * rng.random(shape))
    on_point = as_points(rng.uniform(-0.7, 0.7, (len(truth), _POSITIVES_PER_VIEW, 2)))
    far = np.where(np.abs(anywhere) < 3, 2 * near, anywhere)
    return truth[:, None] + np.hstack([on_point, near, far])


def _covariance(errors: Array) -> tuple[tuple[float, ...], ...]:
    """Of (views, points, 2) errors. A little more on the diagonal lets each point move on its own."""
    coordinates = errors.reshape(len(errors), -1).T
    covariance = np.cov(coordinates) + 0.2 * np.eye(len(coordinates))
    symmetric = (covariance + covariance.T) / 2
    return tuple(tuple(row) for row in symmetric.round(2).tolist())


class _DampedGentle(Gentle):
    """GentleBoost for labels that are a pixel or two off, which makes some negatives look just like positives.

        w = min(exp(-margin), exp(3))
        f = (W+ - W-) / (W+ + W- + 0.002)

    So no sample takes over, and a level that few samples reach stays near 0.
    """

    def log_weights(self, margins: Array) -> Array:
        return super().log_weights(margins).clip(max=3)

    def outputs(self, histogram: Histogram) -> Array:
        return (histogram.positive - histogram.negative) / (histogram.curvature + 0.002)


def _boost(
    features: _Features, levels: Pixels, positives: int, count: int, rng: np.random.Generator
) -> tuple[Learner, ...]:
    """`count` learners for one point. `levels` is (features, samples), with the `positives` first."""
    rule = _DampedGentle()
    negatives = levels.shape[1] - positives
    boosted = BoostedSum(rule, ByClass(np.zeros(positives), np.zeros(negatives)))
    costs = np.empty(_FEATURES_TRIED)
    scratch = np.empty((2, LEVELS))
    learners = []
    for _ in range(count):
        weights = np.concatenate(boosted.reweigh())
        tried = rng.choice(len(levels), _FEATURES_TRIED, replace=False)
        coded_costs(levels, tried, positives, weights, rule.impurity, scratch, costs)
        best = tried[costs.argmin()]
        bins: Cells = ByClass(levels[best, :positives], levels[best, positives:])
        outputs = boosted.add_table(bins, LEVELS, _SHRINKAGE, TABLE_UNITS)
        learners.append(
            Learner(
                plane=int(features.planes[best]),
                x=int(features.xs[best]),
                y=int(features.ys[best]),
                table=tuple(round(TABLE_UNITS * output) for output in outputs.tolist()),
            )
        )
    return tuple(learners)
