"""Sets of training windows, on which features and cascades give exactly the scanner's values.

Each window is kept as its integral images, in which a rectangle's sum takes four look-ups. The windows are interleaved
in blocks of BLOCK, so that one corner of many windows lies side by side in memory, and is read at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.scanner import aligned, new_groups
from vj.formats.images import Pixels
from vj.kernels.lanes import LANES
from vj.kernels.program import COLOUR_KIND, COLOUR_PLANES, GRADIENT_KIND, GRADIENT_PLANES
from vj.kernels.samples import BLOCK, feature_values, integrate_windows, score_samples
from vj.model.cascade import Cascade, Learner, Stage
from vj.model.flatten import LBP, channel_kinds, corner_points, flatten, plane_starts
from vj.parallel import Workers
from vj.training.by_class import Array

NEVER_REJECTS = -1e30
"""A stage threshold below every sum."""
_MAX_GATHER_BYTES = 2**31 - 1
_VALUES_WORTH_THREADS = 50_000


class ReadyFeatures(NamedTuple):
    """Features, made ready to be computed on samples."""

    features: NDArray[np.void]
    corners: NDArray[np.uint32]
    """For each feature, the offsets of its rectangles' corners in a block of samples."""
    weights: NDArray[np.float32]
    """(features, 4): the weights of three rectangles, and 1 if the value is not divided by the window's deviation."""

    @property
    def are_lbp(self) -> bool:
        """No pool mixes LBP with Haar features, so the first one tells."""
        return bool(self.features["shape"][0] == LBP)

    def pick(self, chosen: NDArray[np.intp] | slice) -> "ReadyFeatures":
        """Some of these."""
        return ReadyFeatures(self.features[chosen], self.corners[chosen], self.weights[chosen])

    def join(self, other: "ReadyFeatures") -> "ReadyFeatures":
        """These, followed by the others."""
        return ReadyFeatures._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


@dataclass(frozen=True)
class SampleSpace:
    """What all of one training's sample sets share: the window, and which integral images it has besides grey."""

    window: tuple[int, int]
    workers: Workers
    tilted: bool = False
    gradients: bool = False
    colours: bool = False

    @property
    def plane_count(self) -> int:
        """Integral images for each window. Their order is grey, gradients, colours, tilted."""
        count = 1
        if self.gradients:
            count += GRADIENT_PLANES
        if self.colours:
            count += COLOUR_PLANES
        if self.tilted:
            count += 1
        return count

    @property
    def first_planes(self) -> tuple[int, int, int]:
        """For the kernels: the numbers of the first gradient, the first colour and the tilted plane, or 0 for none."""
        after_gradients = 1 + GRADIENT_PLANES if self.gradients else 1
        gradients = 1 if self.gradients else 0
        colours = after_gradients if self.colours else 0
        tilted = self.plane_count - 1 if self.tilted else 0
        return gradients, colours, tilted

    @property
    def corner_count(self) -> int:
        """Entries in all of one window's integral images."""
        width, height = self.window
        return (width + 1) * (height + 1) * self.plane_count

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one window's pixels."""
        width, height = self.window
        return (height, width, 3) if self.colours else (height, width)

    def candidates(self, features: NDArray[np.void]) -> ReadyFeatures:
        """Work out where the features' corners lie in these samples."""
        kinds = channel_kinds(features)
        available = (GRADIENT_KIND if self.gradients else 0) | (COLOUR_KIND if self.colours else 0)
        if (kinds & ~available).any():
            raise ValueError("these samples lack a channel that the features read")
        width, height = self.window
        xs, ys = corner_points(features)
        planes = plane_starts(features, 1, *self.first_planes)
        rows = planes[:, None] * (height + 1) + ys
        corners = (rows * (width + 1) + xs) * BLOCK
        weights = np.column_stack([features["weights"], kinds == COLOUR_KIND])
        return ReadyFeatures(features, corners.astype(np.uint32), weights)

    def samples(self, windows: Pixels) -> "Samples":
        """A new set that holds just these windows."""
        return Samples(self, len(windows)).fill(windows)


class Samples:
    """Integral images of up to `capacity` windows. Refilling one spares the cost of fresh memory."""

    def __init__(self, space: SampleSpace, capacity: int) -> None:
        blocks = math.ceil(capacity / BLOCK)
        self.space = space
        self.windows: Pixels = np.empty((0, *space.shape), np.uint8)
        self.integrals = aligned(blocks * space.corner_count * BLOCK, np.int32).reshape(blocks, -1)
        self.inverse_deviations = aligned(blocks * BLOCK, np.float32)
        """1 / (area x standard deviation) of each window, or 0 if it is flat. It frees features of the contrast."""

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def blocks(self) -> int:
        """How many blocks are in use."""
        return math.ceil(len(self) / BLOCK)

    def fill(self, windows: Pixels) -> "Samples":
        """Replace the set's windows, and return the set."""
        if windows.shape[1:] != self.space.shape or not 0 < len(windows) <= len(self.inverse_deviations):
            raise ValueError(f"windows of shape {windows.shape} do not fit this set")
        if windows.size > _MAX_GATHER_BYTES:
            raise MemoryError("over 2 GB of windows in one set")
        self.windows = np.ascontiguousarray(windows)
        numbers = np.arange(self.blocks * BLOCK) % len(self)  # Repeats fill the last block.
        starts = (numbers * math.prod(self.space.shape)).astype(np.int32)
        pixels = self.windows.reshape(*windows.shape[:3], -1)
        planes = self.space.first_planes

        def integrate(part: slice) -> None:
            greys = aligned(BLOCK * math.prod(self.space.window), np.int32)
            integrate_windows(
                pixels, starts, planes, part.start, part.stop, greys, self.integrals, self.inverse_deviations
            )

        self.space.workers.split(integrate, self.blocks)
        return self

    def values(self, candidates: ReadyFeatures) -> NDArray[np.float32]:
        """(features, samples): each feature's value on each window."""
        values = np.empty((len(candidates.features), self.blocks * BLOCK), np.float32)
        corners = candidates.corners.ravel()
        weights = candidates.weights
        are_lbp = candidates.are_lbp

        def compute(part: slice) -> None:
            feature_values(
                self.integrals, self.inverse_deviations, corners, weights, are_lbp, part.start, part.stop, values
            )

        if values.size < _VALUES_WORTH_THREADS:
            compute(slice(0, self.blocks))
        else:
            self.space.workers.split(compute, self.blocks)
        return values[:, : len(self)]

    def scores(self, cascade: Cascade, keep_flat: bool = False) -> Array:
        """(samples,): the last stage's sum, or minus infinity for windows that the cascade rejects."""
        sums = np.zeros(self.blocks * BLOCK)
        if cascade.stages:
            flat = flatten(cascade)
            program = flat.program(flat.features, self.space.candidates(flat.features).corners)

            def score(part: slice) -> None:
                groups = new_groups(BLOCK // LANES)
                score_samples(program, self.integrals, self.inverse_deviations, groups, part.start, part.stop, sums)

            self.space.workers.split(score, self.blocks)
        sums = sums[: len(self)]
        if cascade.min_deviation is not None and not keep_flat:
            sums[self._are_flat(cascade.min_deviation)] = -np.inf
        return sums

    def sums(self, learners: Sequence[Learner]) -> Array:
        """(samples,): the sum of these learners' outputs, with no window rejected."""
        stage = Stage(tuple(learners), NEVER_REJECTS)
        return self.scores(Cascade(self.space.window, (stage,), 0.0), keep_flat=True)

    def _are_flat(self, min_deviation: float) -> NDArray[np.bool_]:
        width, height = self.space.window
        area = (width - 2) * (height - 2)  # The deviation leaves out the border, as OpenCV's does.
        inverses = self.inverse_deviations[: len(self)].astype(np.float64)
        return (inverses == 0) | (inverses * area >= 1 / max(min_deviation, 1e-9))
