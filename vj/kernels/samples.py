"""Training windows as integral images, stored corner by corner in blocks of BLOCK windows.

A corner of LANES windows is then one load, just as in a scan, and the scanner's own code evaluates them. Kernels work
on the blocks from `first` to `stop`, so that threads can share a set. Beside `Integrals` and `Weights` they take:

    inverse_deviations   (blocks x BLOCK,)
    corners              (features x CORNERS,): offsets into a block
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.evaluate import evaluate
from vj.kernels.gradients import gradient_terms
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, gather, load, splat, store, to_float32, to_float64, unsigned_to_float64
from vj.kernels.program import COLOUR_PLANES, CORNERS, GRADIENT_PLANES, Groups, Program
from vj.kernels.values import haar_value, inverse_deviation_of, lbp_code, normaliser

BLOCK = 256
Integrals = NDArray[np.int32]
"""(blocks, planes x (height + 1) x (width + 1) x BLOCK)."""
Weights = NDArray[np.float32]
"""(features, 4): the weights of a feature's three rectangles, and 1 if it reads colour."""


@inlined
def _add_pixel(integrals: Integrals, at: int, pitch: int, x: int, y: int, value: Lanes) -> None:
    """I[y + 1, x + 1] = I[y, x + 1] + I[y + 1, x] - I[y, x] + value, in the plane that starts at `at`."""
    corner = at + y * pitch + x * BLOCK
    row_sum = load(integrals, corner + pitch) - load(integrals, corner) + value
    store(integrals, corner + pitch + BLOCK, load(integrals, corner + BLOCK) + row_sum)


@kernel
def integrate_windows(
    windows: NDArray[np.uint8],
    starts: NDArray[np.int32],
    planes: tuple[int, int, int],
    first: int,
    stop: int,
    greys: NDArray[np.int32],
    integrals: Integrals,
    inverse_deviations: NDArray[np.float32],
) -> None:
    """Fill some blocks of `integrals`, whose first rows and columns are already 0, and of `inverse_deviations`.

    windows   (count, height, width, depth)
    starts    (blocks x BLOCK,): where each sample's pixels begin in `windows`
    planes    the numbers of the first gradient, the first colour and the tilted plane, or 0 for none
    greys     (height x width x BLOCK,), scratch
    """
    _, height, width, depth = windows.shape
    gradients, colours, tilted = planes
    pitch = (width + 1) * BLOCK
    plane = (height + 1) * pitch
    inner_area = float((width - 2) * (height - 2))
    for block in range(first, stop):
        at = block * integrals.shape[1]

        # Gather the pixels, once, into the order of the integrals. The deviation leaves out the rim, as a scan's does.
        for lane in range(0, BLOCK, LANES):
            chosen = load(starts, block * BLOCK + lane)
            total = splat(0)
            squares = splat(0)
            for y in range(height):
                for x in range(width):
                    grey = gather(windows, (y * width + x) * depth, chosen)
                    store(greys, (y * width + x) * BLOCK + lane, grey)
                    if 0 < x < width - 1 and 0 < y < height - 1:
                        total += grey
                        squares += grey * grey
                    for number in range(COLOUR_PLANES if colours else 0):
                        colour = gather(windows, (y * width + x) * depth + 1 + number, chosen)
                        _add_pixel(integrals, at + (colours + number) * plane + lane, pitch, x, y, colour)
            inverse_deviation = inverse_deviation_of(to_float64(total), unsigned_to_float64(squares), inner_area)
            store(inverse_deviations, block * BLOCK + lane, inverse_deviation)

        # With lanes as the inner loop, grey and its gradients are written in the order of memory.
        for y in range(height):
            for x in range(width):
                for lane in range(0, BLOCK, LANES):
                    pixel = (y * width + x) * BLOCK + lane
                    _add_pixel(integrals, at + lane, pitch, x, y, load(greys, pixel))
                    if gradients and 0 < x < width - 1 and 0 < y < height - 1:
                        left, right = load(greys, pixel - BLOCK), load(greys, pixel + BLOCK)
                        above, below = load(greys, pixel - width * BLOCK), load(greys, pixel + width * BLOCK)
                        terms = gradient_terms(left, right, above, below)
                        for number in range(GRADIENT_PLANES):
                            _add_pixel(integrals, at + (gradients + number) * plane + lane, pitch, x, y, terms[number])

        if tilted:
            for lane in range(0, BLOCK, LANES):
                _integrate_tilted(integrals, at + lane, at + tilted * plane + lane, width, height)


@inlined
def _integrate_tilted(integrals: Integrals, upright: int, tilted: int, width: int, height: int) -> None:
    """A triangle is the sum of its rows, and each row is a rectangle of the upright integral."""
    pitch = (width + 1) * BLOCK
    for y in range(height + 1):
        for x in range(width + 1):
            total = splat(0)
            for row in range(y):
                left = max(x - y + row, 0) * BLOCK
                right = min(x + y - row - 1, width) * BLOCK
                if right > left:
                    upper = upright + row * pitch
                    total += load(integrals, upper + pitch + right) - load(integrals, upper + pitch + left)
                    total -= load(integrals, upper + right) - load(integrals, upper + left)
            store(integrals, tilted + y * pitch + x * BLOCK, total)


@inlined
def sample_values(
    integrals: Integrals,
    inverse_deviations: NDArray[np.float32],
    block: int,
    lane: int,
    corners: NDArray[np.uint32],
    feature: int,
    weights: tuple[float, float, float, float],
) -> Lanes:
    """A Haar feature's values for LANES samples of a block, from `lane` on."""
    origin = block * integrals.shape[1] + lane
    weight_a, weight_b, weight_c, is_colour = weights
    factor = normaliser(load(inverse_deviations, block * BLOCK + lane), is_colour != 0)
    return haar_value(integrals, origin, corners, feature * CORNERS, weight_a, weight_b, weight_c, factor)


@inlined
def weights_of(weights: Weights, feature: int) -> tuple[float, float, float, float]:
    """A feature's row as a tuple, which can stay in registers."""
    return weights[feature, 0], weights[feature, 1], weights[feature, 2], weights[feature, 3]


@kernel
def feature_values(
    integrals: Integrals,
    inverse_deviations: NDArray[np.float32],
    corners: NDArray[np.uint32],
    weights: Weights,
    lbp: bool,
    first: int,
    stop: int,
    out: NDArray[np.float32],
) -> None:
    """Fill out[feature, sample] for the samples of some blocks. LBP codes are written as floats."""
    for block in range(first, stop):
        for feature in range(len(weights)):
            feature_weights = weights_of(weights, feature)
            for lane in range(0, BLOCK, LANES):
                if lbp:
                    origin = block * integrals.shape[1] + lane
                    value = to_float32(lbp_code(integrals, origin, corners, feature * CORNERS))
                else:
                    value = sample_values(integrals, inverse_deviations, block, lane, corners, feature, feature_weights)
                sample = block * BLOCK + lane
                store(out, feature * out.shape[1] + sample, value)


@kernel
def score_samples(
    program: Program,
    integrals: Integrals,
    inverse_deviations: NDArray[np.float32],
    groups: Groups,
    first: int,
    stop: int,
    out: NDArray[np.float64],
) -> None:
    """Fill out[sample] with the last stage's sum, or minus infinity if a stage rejects the sample."""
    for block in range(first, stop):
        for group in range(BLOCK // LANES):
            groups.origins[group] = group * LANES
            groups.alive[group] = (1 << LANES) - 1
            groups.active[group] = group
            store(groups.inverse_deviations, group * LANES, load(inverse_deviations, block * BLOCK + group * LANES))
            store(groups.totals, group * LANES, splat(0.0))
        evaluate(program, np.intp(0), len(program.runs), integrals[block], groups, np.intp(BLOCK // LANES))
        for sample in range(BLOCK):
            is_alive = groups.alive[sample // LANES] >> (sample % LANES) & 1
            out[block * BLOCK + sample] = groups.totals[sample] if is_alive else -np.inf
