"""Many views of one labelled face, to train the point finder on."""

from typing import NamedTuple

import numpy as np

from vj.expression import synthesis
from vj.expression.geometry import FaceFrame, Points, anchors_of, mirrored
from vj.formats.images import Pixels


class LabelledFace(NamedTuple):
    """A face cut out, and its points in those pixels."""

    pixels: Pixels
    points: Points


class Placement(NamedTuple):
    """The side of a face's frame in pixels, and the standard deviations of the error in placing it."""

    side: int
    shift: float
    """In eye distances."""
    log_scale: float
    angle: float


_CHANGED_SHARE = 0.8
_RELIT_SHARE = 0.75


def random_view(face: LabelledFace, placement: Placement, rng: np.random.Generator) -> LabelledFace:
    """The face with another expression and light, framed as badly as the finder's step before does it."""
    pixels, points = face
    if rng.random() < 0.5:
        pixels = np.ascontiguousarray(pixels[:, ::-1])
        points = mirrored(points, pixels.shape[1])
    if rng.random() < _CHANGED_SHARE:
        pixels, points = synthesis.with_random_expression(pixels, points, rng)

    left, right, _ = anchors_of(points)
    across = (right - left) * np.exp(complex(rng.normal(0, placement.log_scale), rng.normal(0, placement.angle)))
    middle = (left + right) / 2 + across * complex(*rng.normal(0, placement.shift, 2))
    frame = FaceFrame.on_eyes(middle + across * np.array([-0.5, 0.5]), placement.side)

    pixels = frame.cut(pixels)
    points = frame.inside(points)
    return LabelledFace(synthesis.relit(pixels, points, rng) if rng.random() < _RELIT_SHARE else pixels, points)
