"""Sets of training windows, on which features and cascades give exactly the scanner's values."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.scanner import aligned, new_groups
from vj.formats.images import Pixels
from vj.kernels.lanes import LANES
from vj.kernels.program import COLOUR_PLANES, COLOURS, GRADIENT_PLANES, GRADIENTS
from vj.kernels.samples import BLOCK, feature_values, integrate_windows, score_samples
from vj.model.cascade import Cascade
from vj.model.flatten import LBP, channel_kinds, corner_points, flatten, plane_starts
from vj.parallel import Workers

_MAX_GATHER_BYTES = 2**31 - 1


class Candidates(NamedTuple):
    """Features together with the offsets of their corners in a block of samples."""

    features: NDArray[np.void]
    corners: NDArray[np.uint32]
    weights: NDArray[np.float32]

    def pick(self, chosen: NDArray[np.intp] | slice) -> "Candidates":
        return Candidates(self.features[chosen], self.corners[chosen], self.weights[chosen])

    def join(self, other: "Candidates") -> "Candidates":
        return Candidates._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


@dataclass(frozen=True)
class SampleSpace:
    """What all of one training's sample sets share."""

    window: tuple[int, int]
    workers: Workers
    tilted: bool = False
    gradients: bool = False
    colours: bool = False

    @property
    def planes(self) -> tuple[int, int, int, int]:
        """The numbers of the first gradient, the first colour and the tilted plane (0 for none), and the count."""
        gradients, colours = GRADIENT_PLANES * self.gradients, COLOUR_PLANES * self.colours
        count = 1 + gradients + colours + self.tilted
        return int(self.gradients), (1 + gradients) * self.colours, (count - 1) * self.tilted, count

    @property
    def corner_count(self) -> int:
        return (self.window[0] + 1) * (self.window[1] + 1) * self.planes[3]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one window's pixels."""
        return (*self.window[::-1], 3) if self.colours else self.window[::-1]

    def candidates(self, features: NDArray[np.void]) -> Candidates:
        (xs, ys), rows, kinds = corner_points(features), self.window[1] + 1, channel_kinds(features)
        if (kinds & ~(GRADIENTS * self.gradients | COLOURS * self.colours)).any():
            raise ValueError("these samples lack a channel that the features read")
        starts = plane_starts(features, 1, *self.planes[:3])
        corners = ((starts[:, None] * rows + ys) * (self.window[0] + 1) + xs) * BLOCK
        weights = np.column_stack([features["weights"], kinds == COLOURS])
        return Candidates(features, corners.astype(np.uint32), weights)


class Samples:
    """Integral images of up to `capacity` windows. Refilling one spares the cost of fresh memory."""

    def __init__(self, space: SampleSpace, capacity: int) -> None:
        blocks = -(-capacity // BLOCK)
        self.space = space
        self.windows: Pixels = np.empty((0, *space.shape), np.uint8)
        self.integrals = aligned(blocks * space.corner_count * BLOCK, np.int32).reshape(blocks, -1)
        self.inverses = aligned(blocks * BLOCK, np.float32)

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def blocks(self) -> int:
        return -(-len(self) // BLOCK)

    def fill(self, windows: Pixels) -> "Samples":
        if windows.shape[1:] != self.space.shape or not 0 < len(windows) <= len(self.inverses):
            raise ValueError(f"windows of shape {windows.shape} do not fit this set")
        if windows.size > _MAX_GATHER_BYTES:
            raise MemoryError("over 2 GB of windows in one set")
        self.windows = np.ascontiguousarray(windows)
        starts = (np.arange(self.blocks * BLOCK) % len(self) * windows[0].size).astype(np.int32)
        pixels, planes = self.windows.reshape(*windows.shape[:3], -1), self.space.planes[:3]

        def integrate(part: slice) -> None:
            greys = aligned(BLOCK * math.prod(self.space.window), np.int32)
            integrate_windows(pixels, starts, planes, part.start, part.stop, greys, self.integrals, self.inverses)

        self.space.workers.split(integrate, self.blocks)
        return self

    def values(self, candidates: Candidates) -> NDArray[np.float32]:
        """(features, samples)."""
        out = np.empty((len(candidates.features), self.blocks * BLOCK), np.float32)
        is_lbp, corners = bool(candidates.features["shape"][0] == LBP), candidates.corners.ravel()

        def compute(part: slice) -> None:
            feature_values(
                self.integrals, self.inverses, corners, candidates.weights, is_lbp, part.start, part.stop, out
            )

        if out.size < 50_000:
            compute(slice(0, self.blocks))
        else:
            self.space.workers.split(compute, self.blocks)
        return out[:, : len(self)]

    def scores(self, cascade: Cascade, keep_flat: bool = False) -> NDArray[np.float64]:
        """The last stage's sum, or minus infinity for windows that the cascade rejects."""
        out = np.zeros(self.blocks * BLOCK)
        if cascade.stages:
            flat = flatten(cascade)
            program = flat.program(flat.features, self.space.candidates(flat.features).corners)
            self.space.workers.split(
                lambda part: score_samples(
                    program, self.integrals, self.inverses, new_groups(BLOCK // LANES), part.start, part.stop, out
                ),
                self.blocks,
            )
        if cascade.min_deviation is not None and not keep_flat:
            area = np.prod(np.subtract(self.space.window, 2))
            inverses = self.inverses[: len(out)].astype(np.float64)
            out[(inverses == 0) | (inverses * area >= 1 / max(cascade.min_deviation, 1e-9))] = -np.inf
        return out[: len(self)]


Classes = tuple[Samples, Samples]
"""The positives and the negatives."""
Weights = tuple[NDArray[np.float64], NDArray[np.float64]]
