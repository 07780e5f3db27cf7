"""What finds the points: for each, a boosted sum of tables over Gabor responses near it, and their usual shape."""

import functools
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, field
from numpy.typing import NDArray

from vj.errors import VjError
from vj.expression.gabor import LEVELS, PLANES, SIDE
from vj.expression.geometry import NAMES
from vj.formats.files import PathLike
from vj.formats.versioned import StoredFormat, only_adds_fields
from vj.model.cascade import Part

PATCH_REACH = 10
"""How far from a point its features may lie, in pixels of the face's frame."""
MAX_REACH = 28
TABLE_UNITS = 100
CELLS = 4
ORIENTATIONS = 8
_COORDINATES = 2 * len(NAMES)
DESCRIPTION = (len(NAMES) + 4) * CELLS**2 * ORIENTATIONS + _COORDINATES
"""How many numbers describe a shape: gradients around the points and four more places, and the points themselves."""
_ANCHOR_COUNT = 3
_BUNDLED = Path(__file__).with_name("points.json")

_Offset = Annotated[int, Meta(ge=-PATCH_REACH, le=PATCH_REACH)]
_Reach = Annotated[int, Meta(ge=1, le=MAX_REACH)]
_Place = Annotated[float, Meta(ge=0, le=SIDE)]
_Table = Annotated[tuple[Annotated[int, Meta(ge=-1000, le=1000)], ...], Meta(min_length=LEVELS, max_length=LEVELS)]


class Learner(NamedTuple):
    """A table over the level of one response near the point."""

    plane: Annotated[int, Meta(ge=0, lt=PLANES)]
    x: _Offset
    y: _Offset
    table: _Table
    """For each level, a score in units of 1 / TABLE_UNITS."""


class LandmarkDetector(Part, frozen=True):
    """Scores the places around one point's usual `place` in the face's frame."""

    place: tuple[_Place, _Place]
    reach: tuple[_Reach, _Reach]
    """Half of its search region's width and height."""
    learners: Annotated[tuple[Learner, ...], Meta(min_length=1, max_length=5000)]


class ShapeModel(Part, frozen=True):
    """A set of points: how to detect each, and how they vary together."""

    detectors: tuple[LandmarkDetector, ...] = field(name="spotters")
    covariance: tuple[tuple[Annotated[float, Meta(ge=-1e5, le=1e5)], ...], ...]
    """(2 x points, 2 x points): of each point's x and y about its place."""


class RefinementStep(Part, frozen=True, dict=True):
    """A linear map from a shape's description to its correction, in pixels."""

    cell: Annotated[float, Meta(ge=1, le=20)]
    weights: bytes
    """Little-endian float16, as [description][coordinate]."""
    biases: tuple[Annotated[float, Meta(ge=-1e3, le=1e3)], ...]

    def __post_init__(self) -> None:
        if len(self.biases) != _COORDINATES or len(self.weights) != 2 * DESCRIPTION * _COORDINATES:
            raise ValueError(f"a step needs {_COORDINATES} biases and {DESCRIPTION} weights for each")
        if not np.isfinite(self.matrix).all():
            raise ValueError("a step's weights must be finite")

    @functools.cached_property
    def matrix(self) -> NDArray[np.float32]:
        """(DESCRIPTION, coordinates): the weights."""
        return np.frombuffer(self.weights, "<f2").astype(np.float32).reshape(DESCRIPTION, _COORDINATES)


class PointModel(Part, frozen=True):
    """The steps from a face's box to its points."""

    anchors: ShapeModel
    """The irises and the mouth."""
    points: ShapeModel
    faces: int
    """How many it was trained on."""
    refinement: Annotated[tuple[RefinementStep, ...], Meta(max_length=16)] = ()


_FORMAT = StoredFormat("vj-points", PointModel, migrations=(only_adds_fields,))


def load_point_model(path: PathLike | None = None) -> PointModel:
    """The model in a file, or else the bundled one."""
    model = _FORMAT.load(path or _BUNDLED)
    for shape, count in ((model.anchors, _ANCHOR_COUNT), (model.points, len(NAMES))):
        if len(shape.detectors) != count or not _is_covariance(shape.covariance, 2 * count):
            raise VjError(f"{path}: the shape of its {count} points is damaged")
    return model


def _is_covariance(rows: tuple[tuple[float, ...], ...], size: int) -> bool:
    """Whether it is square, symmetric and, apart from the rounding of its entries, positive semi-definite."""
    if [len(row) for row in rows] != [size] * size:
        return False
    matrix = np.array(rows)
    return np.array_equal(matrix, matrix.T) and bool(np.linalg.eigvalsh(matrix).min() >= -0.1)


def save_point_model(model: PointModel, path: PathLike) -> None:
    """Write it as JSON."""
    _FORMAT.save(model, path)
