"""Training windows as integral images, stored corner by corner in blocks of BLOCK windows.

A corner of LANES windows is then one load, just as in a scan, and the scanner's own code evaluates them.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.channels import gradient_terms
from vj.kernels.evaluate import evaluate
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, gather, load, splat, store, to_float32, to_float64, unsigned_to_float64
from vj.kernels.program import COLOUR_PLANES, CORNERS, GRADIENT_PLANES, Groups, Program
from vj.kernels.values import haar_value, inverse_deviation, lbp_code, normaliser

BLOCK = 256
Integrals = NDArray[np.int32]
"""(blocks, planes x (height + 1) x (width + 1) x BLOCK)."""
Weights = NDArray[np.float32]
"""For each feature, its three rectangles' weights, and 1 if it reads colour."""


@inlined
def _add_pixel(integrals: Integrals, at: int, pitch: int, x: int, y: int, value: Lanes) -> None:
    corner = at + y * pitch + x * BLOCK
    row = load(integrals, corner + pitch) - load(integrals, corner) + value
    store(integrals, corner + pitch + BLOCK, load(integrals, corner + BLOCK) + row)


@kernel
def integrate_windows(
    windows: NDArray[np.uint8], starts: NDArray[np.int32], planes: tuple[int, int, int], first: int, stop: int,
    greys: NDArray[np.int32], integrals: Integrals, inverse_deviations: NDArray[np.float32],
) -> None:  # fmt: skip
    """Fill some blocks, whose first rows and columns are 0, from the windows whose pixels begin at `starts`.

    `planes` are the numbers of the first gradient, the first colour and the tilted plane, or 0 for none.
    """
    _, height, width, depth = windows.shape
    pitch, (gradients, colours, tilted) = (width + 1) * BLOCK, planes
    plane, area = (height + 1) * pitch, float((width - 2) * (height - 2))
    for block in range(first, stop):
        at = block * integrals.shape[1]
        for lane in range(0, BLOCK, LANES):
            chosen, total, squares = load(starts, block * BLOCK + lane), splat(0), splat(0)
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
            inverse = inverse_deviation(to_float64(total), unsigned_to_float64(squares), area)
            store(inverse_deviations, block * BLOCK + lane, inverse)
        for y in range(height):
            for x in range(width):
                for lane in range(0, BLOCK, LANES):
                    pixel = (y * width + x) * BLOCK + lane
                    _add_pixel(integrals, at + lane, pitch, x, y, load(greys, pixel))
                    if gradients and 0 < x < width - 1 and 0 < y < height - 1:
                        across = load(greys, pixel + BLOCK) - load(greys, pixel - BLOCK)
                        terms = gradient_terms(
                            across, load(greys, pixel + width * BLOCK) - load(greys, pixel - width * BLOCK)
                        )
                        for number in range(GRADIENT_PLANES):
                            _add_pixel(integrals, at + (gradients + number) * plane + lane, pitch, x, y, terms[number])
        for lane in range(0, BLOCK if tilted else 0, LANES):
            _tilt(integrals, at + lane, at + tilted * plane + lane, width, height)


@inlined
def _tilt(integrals: Integrals, at: int, to: int, width: int, height: int) -> None:
    """A triangle is the sum of its rows, and each row is a difference of the upright integral."""
    pitch = (width + 1) * BLOCK
    for y in range(height + 1):
        for x in range(width + 1):
            total = splat(0)
            for row in range(y):
                left, right = max(x - y + row, 0) * BLOCK, min(x + y - row - 1, width) * BLOCK
                if right > left:
                    upper = at + row * pitch
                    total += load(integrals, upper + pitch + right) - load(integrals, upper + pitch + left)
                    total -= load(integrals, upper + right) - load(integrals, upper + left)
            store(integrals, to + y * pitch + x * BLOCK, total)


@inlined
def sample_values(
    integrals: Integrals, inverse_deviations: NDArray[np.float32], block: int, lane: int, corners: NDArray[np.uint32],
    feature: int, weights: tuple[float, float, float, float],
) -> Lanes:  # fmt: skip
    origin, inverse = block * integrals.shape[1] + lane, load(inverse_deviations, block * BLOCK + lane)
    a, b, c, is_colour = weights
    return haar_value(integrals, origin, corners, feature * CORNERS, a, b, c, normaliser(inverse, is_colour != 0))


@inlined
def weights_of(weights: Weights, feature: int) -> tuple[float, float, float, float]:
    return weights[feature, 0], weights[feature, 1], weights[feature, 2], weights[feature, 3]


@kernel
def feature_values(
    integrals: Integrals, inverse_deviations: NDArray[np.float32], corners: NDArray[np.uint32], weights: Weights,
    lbp: bool, first: int, stop: int, out: NDArray[np.float32],
) -> None:  # fmt: skip
    """out[feature, sample] for the samples of some blocks. LBP codes are written as floats."""
    for block in range(first, stop):
        for feature in range(len(weights)):
            own = weights_of(weights, feature)
            for lane in range(0, BLOCK, LANES):
                origin, sample = block * integrals.shape[1] + lane, block * BLOCK + lane
                if lbp:
                    value = to_float32(lbp_code(integrals, origin, corners, feature * CORNERS))
                else:
                    value = sample_values(integrals, inverse_deviations, block, lane, corners, feature, own)
                store(out, feature * out.shape[1] + sample, value)


@kernel
def score_samples(
    program: Program, integrals: Integrals, inverse_deviations: NDArray[np.float32], groups: Groups, first: int, stop: int,
    out: NDArray[np.float64],
) -> None:  # fmt: skip
    """Each sample's last sum, or minus infinity if a stage rejects it."""
    for block in range(first, stop):
        for group in range(BLOCK // LANES):
            groups.origins[group], groups.alive[group], groups.active[group] = group * LANES, (1 << LANES) - 1, group
            store(groups.inverse_deviations, group * LANES, load(inverse_deviations, block * BLOCK + group * LANES))
            store(groups.totals, group * LANES, splat(0.0))
        evaluate(program, np.intp(0), len(program.runs), integrals[block], groups, np.intp(BLOCK // LANES))
        for sample in range(BLOCK):
            is_alive = groups.alive[sample // LANES] >> (sample % LANES) & 1
            out[block * BLOCK + sample] = groups.totals[sample] if is_alive else -np.inf
