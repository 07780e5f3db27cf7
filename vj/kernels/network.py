"""Run a network on a batch of crops, in integers: one loop over a table of steps.

Every kind of operation is the same sum over a patch. Convolutions and dense layers mix the patch's channels, while
depthwise convolutions and sums keep them apart. Patches are found through a table of offsets, and are never copied
(Dukhan 2019, "The indirect convolution algorithm").
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.dots import TILE_PIXELS, add_dots, add_products, store_tile, tile_of
from vj.kernels.jit import inlined, kernel
from vj.kernels.steps import CHANNEL_MULTIPLE, DOT_TERMS, Runnable

Bytes = NDArray[np.uint8]

BATCH = TILE_PIXELS
"""So many crops run together, so that even a dense layer, which has one pixel a crop, fills its tiles."""


@inlined
def fill(memory: Bytes, start: int, size: int, byte: int) -> None:
    """memory[start : start + size] = byte."""
    stretch = memory[start:]
    for item in range(size):
        stretch[item] = byte


@inlined
def _run_step(network: Runnable, step: np.void, first: int, pixels: int, memory: Bytes) -> None:
    """`first` is where the step's pixels begin in the tables of offsets."""
    channels, constants = step["channels"], step["constants"]
    patch_rows, patch_pitch, row_length = step["patch_rows"], step["patch_pitch"], step["row_length"]
    mixes_channels, is_wide = step["mixes_channels"], step["is_wide"]
    at = first_weight = np.intp(step["weights"])
    for channel in range(0, channels, CHANNEL_MULTIPLE):
        for pixel in range(first, first + pixels, TILE_PIXELS):
            tile = tile_of(network.constants, constants + channel)
            at = first_weight
            for row in range(patch_rows):
                offset = row * patch_pitch
                row_end = offset + row_length
                # These are `while` loops since LLVM would unroll a counted one, and then run out of registers.
                if mixes_channels:
                    while offset < row_end:
                        tile = add_dots(tile, memory, network.patches, pixel, offset, network.weights, at)
                        offset += DOT_TERMS
                        at += DOT_TERMS * CHANNEL_MULTIPLE
                else:
                    while offset < row_end:
                        tile = add_products(tile, memory, network.patches, pixel, offset + channel, network.weights, at)
                        offset += channels
                        at += CHANNEL_MULTIPLE
            if is_wide:
                store_tile(tile, memory, network.targets, pixel, 4 * channel, None, None)
            else:
                multipliers = tile_of(network.constants, constants + channels + channel)
                limits = tile_of(network.constants, constants + 2 * channels + channel)
                store_tile(tile, memory, network.targets, pixel, channel, multipliers, limits)
        first_weight = at


@kernel
def run_steps(network: Runnable, count: int, memory: Bytes) -> None:
    """Take the crops in the first `count` of BATCH slabs through all steps. The other slabs get rubbish."""
    first = 0
    for number in range(len(network.steps)):
        step = network.steps[number]
        for crop in range(count):
            fill(memory, crop * network.slab + step["border_start"], step["border_size"], step["zero"])
        area = step["height"] * step["width"]
        _run_step(network, step, first, count * area, memory)
        first += BATCH * area
