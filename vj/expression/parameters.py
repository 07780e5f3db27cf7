"""What has moved in a face since its neutral frame, in eye distances and whatever the head's place, size and tilt."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.expression import geometry
from vj.expression.geometry import LIP_BOTTOM, LIP_TOP, Points


class Measures(NamedTuple):
    """Distances in a face, or their changes. Heights and lifts count upwards."""

    inner_brow_height: float
    outer_brow_height: float
    brow_gap: float
    eye_opening: float
    upper_lid_lift: float
    lower_lid_lift: float
    lip_height: float
    lip_width: float
    left_corner_lift: float
    right_corner_lift: float
    upper_lip_lift: float
    lower_lip_lift: float


PARAMETERS = Measures._fields
UPPER_FACE = slice(PARAMETERS.index("lip_height"))
LOWER_FACE = slice(PARAMETERS.index("lip_height"), None)

Parameters = NDArray[np.float64]
"""(12,): changes of the `Measures`, in their order."""


def parameters_of(points: Points, neutral: Points) -> Parameters:
    """How the face with these points differs from the same face at rest."""
    return np.subtract(_measures(points), _measures(neutral))


def _measures(points: Points) -> Measures:
    level = (points - geometry.eye_centres(points).mean()) / geometry.eye_line(points)
    up = -level.imag
    left_brow, right_brow = level[geometry.INNER_BROWS]
    left_corner, right_corner = level[geometry.MOUTH_CORNERS]
    upper_lids = up[geometry.LID_TOPS].mean()
    lower_lids = up[geometry.LID_BOTTOMS].mean()
    return Measures(
        inner_brow_height=up[geometry.INNER_BROWS].mean(),
        outer_brow_height=up[geometry.OUTER_BROWS].mean(),
        brow_gap=right_brow.real - left_brow.real,
        eye_opening=upper_lids - lower_lids,
        upper_lid_lift=upper_lids,
        lower_lid_lift=lower_lids,
        lip_height=up[LIP_TOP] - up[LIP_BOTTOM],
        lip_width=right_corner.real - left_corner.real,
        left_corner_lift=-left_corner.imag,
        right_corner_lift=-right_corner.imag,
        upper_lip_lift=up[LIP_TOP],
        lower_lip_lift=up[LIP_BOTTOM],
    )
