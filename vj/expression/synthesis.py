"""Give a labelled, neutral face other expressions and other light, with its points still known."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.expression import geometry
from vj.expression.geometry import LIP_BOTTOM, LIP_TOP, MOUTH_CORNERS, Points, as_pairs, as_points, eye_line, sampled
from vj.formats.images import Pixels

_SKIN_REACH = 0.25
"""How far a point's movement carries through the skin, in eye distances."""
_LID_REACH = 0.11
"""Lids and lips move against each other, and with a longer reach would bend all that is around them."""
_THICKEST_LIPS = 0.36
"""A higher mouth is open already."""


def _grid(shape: tuple[int, ...]) -> NDArray[np.complex64]:
    """Every pixel's place."""
    height, width = shape[:2]
    return (np.arange(width) + 1j * np.arange(height)[:, None]).astype(np.complex64)


def moved(image: Pixels, points: Points, moves: Points, reach: float = _SKIN_REACH) -> tuple[Pixels, Points]:
    """The face and its points after `moves`, which are in eye distances along the face's axes.

    The skin between the points follows by interpolation with Gaussian radial basis functions.
    """
    targets = points + moves * eye_line(points)
    softness = reach * abs(eye_line(points))

    def gaussian(distances: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.exp(-(distances**2) / (2 * softness**2))

    # A warp says where each new pixel comes from, so the field leads from the targets back to the points.
    influence = gaussian(np.abs(targets - targets[:, None])) + 1e-3 * np.eye(len(points))
    coefficients = np.linalg.solve(influence, points - targets)

    # A Gaussian is the product of one down and one along, which makes the whole field one matrix product.
    height, width = image.shape[:2]
    down = gaussian(np.arange(height)[:, None] - targets.imag)
    along = gaussian(np.arange(width) - targets.real[:, None])
    return sampled(image, _grid(image.shape) + (down * coefficients) @ along), targets


def expression_moves(smile: float = 0, brows: float = 0, frown: float = 0, jaw: float = 0) -> Points:
    """How far each point moves, for `moved`. Each strength is about 1 for a full movement, and may be negative."""
    moves = np.zeros(len(geometry.NAMES), complex)
    moves[MOUTH_CORNERS] = smile * (np.array([-0.15, 0.15]) - 0.12j) + 0.05j * jaw
    moves[LIP_TOP] = -0.03j * smile
    moves[LIP_BOTTOM] = -0.02j * smile + 0.2j * jaw
    moves[geometry.OUTER_BROWS] = -0.1j * brows + 0.02j * frown
    moves[geometry.INNER_BROWS] = -0.12j * brows + frown * (np.array([0.05, -0.05]) + 0.07j)
    return moves


def _parted(
    face: Pixels, points: Points, gap: float, upper_share: float, rng: np.random.Generator
) -> tuple[Pixels, Points]:
    """In a level face: the lips part by `gap` pixels, over teeth, a tongue and darkness."""
    left, right = points[MOUTH_CORNERS]
    grid = _grid(face.shape)
    along = (grid.real - (left + right).real / 2) / max((right - left).real / 2, 1)  # -1 and 1 at the corners.
    bulge = (1 - along**2).clip(0)

    # The lips meet on a parabola through the corners. The upper one rises by its share of the gap.
    between_corners = left.imag + (right - left).imag * (along + 1) / 2
    sag = (0.62 * points[LIP_TOP] + 0.38 * points[LIP_BOTTOM]).imag - (left + right).imag / 2
    seam = between_corners + bulge * sag
    opening = gap * bulge ** rng.uniform(0.5, 0.8)
    rise = upper_share * opening
    depth = grid.imag - seam + rise  # Below the upper lip's new edge.
    downwards = depth.clip(0, opening) - rise * np.exp(-((depth / (12 + gap * upper_share)) ** 2))
    stretched = sampled(face, grid - 1j * downwards)

    teeth_length = rng.uniform(0.4 - upper_share, 1.2) * opening.clip(max=9)
    height = opening - depth  # Above the lower lip.
    lower_teeth = (_sometimes(0.4, 0, 6, rng) * bulge - height).clip(0, 1)
    teeth = np.maximum((teeth_length - depth).clip(0, 1), lower_teeth) * (bulge * 2.2 - 0.3).clip(0, 1)
    teeth *= 1 - 0.35 * np.cos(along * rng.uniform(10, 14)) ** 8  # The lines between them.
    tongue = (1 - height / (rng.uniform(0.3, 0.8) * gap)).clip(0, 0.5) * _sometimes(0.7, 0, 1.1, rng) * bulge
    inside = _skin(face) * (0.12 + np.maximum(teeth * _sometimes(0.85, 0.5, 1.3, rng), tongue))
    opacity = np.minimum(depth + 0.5, opening - depth + 0.5).clip(0, 1) * opening.clip(0, 1)

    points = points.copy()
    points[[LIP_TOP, LIP_BOTTOM]] += gap * np.array([-upper_share, 1 - upper_share]) * 1j
    return (stretched + (inside - stretched) * opacity).clip(0, 255).astype(np.uint8), points


def _sometimes(chance: float, low: float, high: float, rng: np.random.Generator) -> float:
    """With this chance a value between `low` and `high`, and otherwise 0."""
    value = rng.uniform(low, high)
    return value if rng.random() < chance else 0.0


def _with_painted_eyes(face: Pixels, points: Points, rng: np.random.Generator) -> Pixels:
    """In a level face: new eyeballs between the lids. A warp stretches the iris, where real lids slide over it."""
    eye_distance = abs(eye_line(points))
    grid = _grid(face.shape)
    radius = eye_distance * rng.uniform(0.085, 0.11)
    gaze = eye_distance * complex(rng.normal(0, 0.02), rng.normal(-0.025, 0.012))
    skin = _skin(face)
    white = skin * rng.uniform(0.75, 1.3)
    iris = skin * rng.uniform(0.1, 0.6)
    pupil_radius = radius * rng.uniform(0.25, 0.6)
    glints = radius * as_points(rng.normal(0, 0.3, (rng.integers(4), 2)))
    lid_shadow = rng.uniform(0.2, 0.8)
    painted = face.astype(np.float32)
    for left, right, top, bottom in (points[geometry.LEFT_EYE], points[geometry.RIGHT_EYE]):
        middle = (left + right) / 2
        along = (grid.real - middle.real) / max((right - left).real / 2, 1)
        bulge = (1 - along**2).clip(0) ** 0.8
        between_corners = middle.imag + (right - left).imag * along / 2
        below_top = grid.imag - between_corners - bulge * (top - middle).imag
        above_bottom = between_corners + bulge * (bottom - middle).imag - grid.imag

        from_pupil = grid - middle - gaze
        distance = np.abs(from_pupil)
        ball = white * (0.6 + 0.4 * bulge)
        ball += (iris - ball) * (radius - distance + 0.5).clip(0, 1)
        ball *= 1 - 0.7 * (pupil_radius - distance + 0.5).clip(0, 1)
        ball *= 1 - lid_shadow * np.exp(-below_top.clip(0) / 1.5)
        for glint in glints:
            ball += 200 * (1.2 - np.abs(from_pupil - glint)).clip(0, 1)
        painted += (ball - painted) * np.minimum(below_top, above_bottom).clip(0, 1)
    return painted.clip(0, 255).astype(np.uint8)


def _skin(face: Pixels) -> float:
    middle_third = slice(len(face) // 3, -len(face) // 3)
    return float(np.median(face[middle_third, middle_third]))


def _wrinkled(face: Pixels, points: Points, rng: np.random.Generator) -> Pixels:
    """In a level face: dark lines where expressions crease the skin, which a warp alone never shows."""
    eye_distance = abs(eye_line(points))
    between_brows = points[geometry.INNER_BROWS].mean()
    left_corner, right_corner = points[MOUTH_CORNERS]
    # Each kind's centre and half of its length, and how far its lines scatter.
    kinds = (
        (between_brows - 0.05j * eye_distance, 0.13j, 0.07),
        (between_brows - 0.35j * eye_distance, 0.5, 0.07),
        (geometry.eye_centres(points).mean(), 0.1, 0.06),
        (left_corner - (0.05 + 0.2j) * eye_distance, 0.1 - 0.22j, 0.03),
        (right_corner + (0.05 - 0.2j) * eye_distance, 0.1 + 0.22j, 0.03),
        (points[LIP_BOTTOM] + 0.13j * eye_distance, 0.2, 0.03),
    )
    shade = np.zeros(face.shape, np.float32)
    for centre, reach, scatter in kinds:
        for _ in range(rng.integers(1, 4) * (rng.random() < 0.3)):
            middle = centre + eye_distance * complex(*rng.normal(0, scatter, 2))
            half = eye_distance * reach * np.exp(complex(*rng.normal(0, (0.3, 0.15))))
            start, end = np.rint(as_pairs(np.array([middle - half, middle + half]))).astype(int).tolist()
            cv2.line(shade, start, end, rng.uniform(0.1, 0.5), thickness=2)
    return (face * (1 - cv2.GaussianBlur(shade, (0, 0), rng.uniform(0.8, 2)))).astype(np.uint8)


def _random_moves(smile: float, rng: np.random.Generator) -> Points:
    moves = expression_moves(smile=smile, brows=_sometimes(0.35, 0, 1.5, rng), frown=_sometimes(0.4, 0, 1.6, rng))
    moves[geometry.INNER_BROWS] -= 1j * _sometimes(0.2, 0, 0.14, rng)
    moves[MOUTH_CORNERS] += _sometimes(0.4, -0.1, 0.1, rng) * np.array([-1, 1])
    moves[MOUTH_CORNERS] += 1j * _sometimes(0.3, 0, 0.1, rng)
    moves[geometry.MOUTH] -= 1j * _sometimes(0.25, 0, 0.15, rng)
    return moves


def with_random_expression(face: Pixels, points: Points, rng: np.random.Generator) -> tuple[Pixels, Points]:
    """A level face and its points, with some mix of a smile, moved brows and lids, thinner lips and an open mouth."""
    eye_distance = abs(eye_line(points))
    lip_height = ((points[LIP_BOTTOM] - points[LIP_TOP]) / eye_line(points)).imag
    is_shut = lip_height < _THICKEST_LIPS
    jaw = _sometimes(0.3 * is_shut, 0.1, 0.55, rng)
    smile = rng.uniform(-0.6, 0.2) if jaw else _sometimes(0.5 * is_shut, -0.5, 1.3, rng)
    moves = _random_moves(smile, rng)
    moves[geometry.MOUTH] += 0.35j * jaw
    face, points = moved(face, points, moves)

    moves = np.zeros_like(moves)
    thinning = _sometimes(0.6, 0, 0.65, rng) * lip_height
    moves[[LIP_TOP, LIP_BOTTOM]] += thinning * np.array([0.45j, -0.55j])

    opening = (points[geometry.LID_BOTTOMS] - points[geometry.LID_TOPS]).imag.mean() / eye_distance
    has_new_eyes = rng.random() < 0.5
    widening = rng.uniform(0.05, 0.28) - opening if has_new_eyes else rng.uniform(-0.6, 0.2) * opening
    upper_share = rng.uniform(0.6, 1) if widening > 0 else rng.uniform(0.3, 0.8)
    moves[geometry.LID_TOPS] -= 1j * widening * upper_share
    moves[geometry.LID_BOTTOMS] += 1j * widening * (1 - upper_share)
    face, points = moved(face, points, moves, _LID_REACH)

    face = _wrinkled(_with_painted_eyes(face, points, rng) if has_new_eyes else face, points, rng)
    if jaw:
        return _parted(face, points, jaw * eye_distance, 0.4, rng)
    gap = _sometimes(is_shut * (0.6 if smile > 0.4 else 0.2), 0.03, 0.28, rng) * eye_distance
    return _parted(face, points, gap, 0.15, rng) if gap else (face, points)


def relit(image: Pixels, points: Points, rng: np.random.Generator) -> Pixels:
    """The face with light from one side, blotches, another camera's response, blur and noise."""
    frame = geometry.FaceFrame.on_points(points, side=32)
    from_centre = (frame.inside(_grid(image.shape).astype(complex)) - (16 + 16j)) / frame.eye_distance
    towards_light = (from_centre * np.exp(1j * rng.normal(0, 0.4))).real
    side_light = np.tanh(towards_light * rng.uniform(0.5, 4) + rng.normal(0, 0.5))
    coarse_noise = rng.normal(0, rng.uniform(0, 0.25), (9, 9))
    blotches = cv2.resize(coarse_noise, image.shape[::-1], interpolation=cv2.INTER_CUBIC)

    gamma = np.exp(rng.uniform(-0.4, 0.7))
    light = np.exp(side_light * rng.normal(0, 0.4) + blotches)
    exposure = rng.uniform(130, 260)
    blur = rng.uniform(0.05, 0.2) * abs(frame.unit)
    grey = cv2.GaussianBlur((image / 255) ** gamma * light * exposure, (0, 0), blur)
    noise = rng.normal(0, rng.uniform(0, 4), grey.shape)
    return (grey + noise).clip(0, 255).astype(np.uint8)
