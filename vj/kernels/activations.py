"""What lies between two convolutions: batch normalisation (Ioffe and Szegedy 2015) and ReLU, and their gradients.

    sums       (pixels, channels): a convolution's results
    rows       (pixels,): where each pixel lies in the next layer's flat, padded input

Channels are a multiple of LANES, and each has its own lane, so no result depends on LANES.
"""

import numpy as np

from vj.kernels.jit import kernel
from vj.kernels.lanes import LANES, load, select, splat, square_root, store
from vj.kernels.products import Floats, Offsets

VARIANCE_FLOOR = 1e-5

# Rows of a layer's (2, channels) moments, and of its affine parameters.
MEAN, VARIANCE = range(2)
GAIN, BIAS = range(2)


@kernel
def normalise_and_rectify(sums: Floats, affine: Floats, moments: Floats, out: Floats, rows: Offsets) -> None:
    """out = max(gain x z + bias, 0), where z = (sums - mean) / deviation. Fills `moments`; leaves z in `sums`."""
    pixels, channels = sums.shape
    zero = splat(np.float32(0))
    for channel in range(0, channels, LANES):
        total = squares = zero
        for pixel in range(pixels):
            value = load(sums, pixel * channels + channel)
            total += value
            squares += value * value
        mean = total / pixels
        variance = squares / pixels - mean * mean
        variance = select(variance > zero, variance, zero)
        store(moments, MEAN * channels + channel, mean)
        store(moments, VARIANCE * channels + channel, variance)

        inverse_deviation = splat(np.float32(1)) / square_root(variance + VARIANCE_FLOOR)
        gain = load(affine, GAIN * channels + channel)
        bias = load(affine, BIAS * channels + channel)
        for pixel in range(pixels):
            normalised = (load(sums, pixel * channels + channel) - mean) * inverse_deviation
            store(sums, pixel * channels + channel, normalised)
            value = normalised * gain + bias
            store(out, rows[pixel] + channel, select(value > zero, value, zero))


@kernel
def normalisation_gradients(
    sums: Floats, affine: Floats, moments: Floats, out_gradient: Floats, rows: Offsets, affine_gradient: Floats
) -> None:
    """The backward pass of `normalise_and_rectify`. Fills `affine_gradient`, and turns z in `sums` into its gradient.

    With g the gradient where ReLU is open, that of the sums is gain / deviation x (g - mean(g) - z mean(g z)).
    """
    pixels, channels = sums.shape
    zero = splat(np.float32(0))
    for channel in range(0, channels, LANES):
        gain = load(affine, GAIN * channels + channel)
        bias = load(affine, BIAS * channels + channel)
        bias_gradient = gain_gradient = zero
        for pixel in range(pixels):
            normalised = load(sums, pixel * channels + channel)
            gradient = select(normalised * gain + bias > zero, load(out_gradient, rows[pixel] + channel), zero)
            bias_gradient += gradient
            gain_gradient += gradient * normalised
        store(affine_gradient, GAIN * channels + channel, gain_gradient)
        store(affine_gradient, BIAS * channels + channel, bias_gradient)

        scale = gain / square_root(load(moments, VARIANCE * channels + channel) + VARIANCE_FLOOR)
        mean_gradient = bias_gradient / pixels
        mean_product = gain_gradient / pixels
        for pixel in range(pixels):
            normalised = load(sums, pixel * channels + channel)
            gradient = select(normalised * gain + bias > zero, load(out_gradient, rows[pixel] + channel), zero)
            store(sums, pixel * channels + channel, (gradient - mean_gradient - normalised * mean_product) * scale)
