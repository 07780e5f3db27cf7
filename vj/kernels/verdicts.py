"""A network's look at some boxes. Each box gets a verdict: a row with the columns below."""

import math

import numpy as np
from numpy.typing import NDArray

from vj.kernels.crops import aim, cut_upright
from vj.kernels.grouping import HEIGHT, WIDTH, Boxes, X, Y
from vj.kernels.intake import take_in
from vj.kernels.jit import inlined, kernel
from vj.kernels.network import BATCH, Bytes, run_steps
from vj.kernels.octaves import Packed
from vj.kernels.steps import MULTIPLIER_BITS, Intake, Readout, Runnable

Verdicts = NDArray[np.float64]

# After the corrected box come the chances that an object is near and that the box fitted it, the look's number, and
# the probability of each class, if there is an object.
NEAR, FIT, LOOK, FIRST_CLASS = range(4, 8)


@inlined
def _put_inside(x: float, y: float, width: float, height: float, frame: NDArray[np.int64], row: Boxes) -> None:
    """Write the box, cut to a picture that is frame[1] by frame[2], and at least a pixel wide and high."""
    row[X] = min(max(x, 0.0), frame[1] - 1.0)
    row[Y] = min(max(y, 0.0), frame[2] - 1.0)
    row[WIDTH] = min(max(x + width, row[X] + 1), frame[1] + 0.0) - row[X]
    row[HEIGHT] = min(max(y + height, row[Y] + 1), frame[2] + 0.0) - row[Y]


@inlined
def _view_of(box: Boxes, intake: Intake, direction: int, frame: NDArray[np.int64], view: np.void) -> None:
    context = intake.context * math.sqrt(box[WIDTH] * box[HEIGHT])
    view["x"], view["y"] = box[X] + box[WIDTH] / 2, box[Y] + box[HEIGHT] / 2
    view["xx"] = (box[WIDTH] + context) / intake.width * direction
    view["yy"] = (box[HEIGHT] + context) / intake.height
    view["picture"] = view["xy"] = view["yx"] = view["left"] = view["top"] = 0
    view["right"], view["bottom"], view["blur"] = frame[1], frame[2], 1


@inlined
def _output(sums: Packed, multipliers: Packed, channel: int) -> float:
    return float(sums[channel]) * multipliers[channel] / (1 << MULTIPLIER_BITS)


@inlined
def _offset(sums: Packed, multipliers: Packed, readout: Readout, number: int) -> float:
    offset = readout.offset_unit * _output(sums, multipliers, readout.offsets + number)
    return min(max(offset, -readout.most_offset), readout.most_offset)


@inlined
def _read(
    sums: Packed, multipliers: Packed, readout: Readout, direction: int, frame: NDArray[np.int64], verdict: Verdicts
) -> None:
    """Correct the verdict's box (Girshick, Donahue, Darrell and Malik 2014), and fill in its chances."""
    x = verdict[X] + verdict[WIDTH] / 2 + direction * _offset(sums, multipliers, readout, X) * verdict[WIDTH]
    y = verdict[Y] + verdict[HEIGHT] / 2 + _offset(sums, multipliers, readout, Y) * verdict[HEIGHT]
    width = verdict[WIDTH] * math.exp(_offset(sums, multipliers, readout, WIDTH))
    height = verdict[HEIGHT] * math.exp(_offset(sums, multipliers, readout, HEIGHT))
    _put_inside(x - width / 2, y - height / 2, width, height, frame, verdict)
    verdict[NEAR] = 1 / (1 + math.exp(-_output(sums, multipliers, readout.near)))
    verdict[FIT] = 1 / (1 + math.exp(-_output(sums, multipliers, readout.fit)))

    classes = verdict[FIRST_CLASS:]
    highest = -np.inf
    for number in range(len(classes)):
        classes[number] = _output(sums, multipliers, readout.classes + number)
        highest = max(highest, classes[number])
    total = 0.0
    for number in range(len(classes)):
        classes[number] = math.exp(classes[number] - highest)
        total += classes[number]
    for number in range(len(classes)):
        classes[number] /= total


@kernel
def look(
    pixels: Packed,
    places: NDArray[np.int64],
    boxes: Boxes,
    number: int,
    direction: int,
    network: tuple[Runnable, Intake, Readout],
    memory: tuple[Bytes, Packed, Packed, Packed, NDArray[np.void], NDArray[np.void]],
    verdicts: Verdicts,
) -> None:
    """Fill in a verdict for each box in one picture's octaves. A `direction` of -1 shows the network a mirror image.

    `memory` is a batch's slabs, as bytes and as int32; its crops, and one to spare; and scratch for cutting a crop.
    """
    runnable, intake, readout = network
    slabs, words, crops, lines, views, warps = memory
    frame = places[0, 0]
    multipliers = runnable.constants[readout.multipliers :]
    for first in range(0, len(boxes), BATCH):
        count = min(len(boxes) - first, BATCH)
        for crop in range(count):
            box, verdict = boxes[first + crop], verdicts[first + crop]
            _put_inside(box[X], box[Y], box[WIDTH], box[HEIGHT], frame, verdict)
            _view_of(verdict, intake, direction, frame, views[0])
            aim(views[0], places, intake.width, intake.height, warps[0])
            cut_upright(pixels, warps[0], intake.width, intake.height, lines, crops, crop * crops.shape[1])
            verdict[LOOK] = number
        take_in(crops[:count], intake, runnable.slab, words)
        run_steps(runnable, count, slabs)
        for crop in range(count):
            sums = words[crop * runnable.slab // 4 + readout.sums :]
            _read(sums, multipliers, readout, direction, frame, verdicts[first + crop])
