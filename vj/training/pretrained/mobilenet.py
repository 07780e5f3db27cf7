"""The trunk: MobileNetV4's small convolutional model (Qin and others 2024), up to its classifier.

Its weights are named as in Wightman's timm. The first block of each group halves the size.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.model.network import Layer, Result
from vj.model.quantising import FloatLayer

Weights = Mapping[str, NDArray[np.floating]]

# ImageNet's, for red, green and blue from 0 to 1.
_MEANS = np.array([0.485, 0.456, 0.406])
_DEVIATIONS = np.array([0.229, 0.224, 0.225])
_VARIANCE_FLOOR = 1e-5
_PLAIN_BLOCKS = ("0.0", "0.1", "1.0", "1.1")
_BOTTLENECK_GROUPS = (2, 3)
_BLOCKS_A_GROUP = 6
_STRIDE = 32
_POOLED_RANGE = 0.35
"""A mean varies less than its terms."""
_DEVIATIONS_IN_RANGE = {"rectified": 10.0, "signed": 6.0}


class Trunk(NamedTuple):
    """It takes a crop's bytes as they are."""

    layers: list[FloatLayer]
    features: tuple[int, ...]
    """The tensors that end its last three groups. The first two tell where things are, and the last what they are."""


class _Builder:
    """Each normalisation tells its layer's means and variances, so no picture is needed for ranges (Nagel 2019)."""

    def __init__(self, weights: Weights) -> None:
        self.layers: list[FloatLayer] = []
        self._weights = weights
        self._moments: dict[int, NDArray[np.floating]] = {}

    def convolve(self, convolution: str, normalisation: str, stride: int = 1, result: Result = "rectified") -> None:
        """On the latest tensor."""
        filters = self._weights[f"{convolution}.weight"].astype(np.float64)
        names = ("weight", "bias", "running_mean", "running_var")
        gains, biases, means, variances = (
            self._weights[f"{normalisation}.{name}"].astype(np.float64) for name in names
        )
        if not self.layers:  # (byte / 255 - mean) / deviation, for bytes about 128, with blue first.
            means = means - np.einsum("ocyx,c->o", filters, (128 / 255 - _MEANS) / _DEVIATIONS)
            filters = (filters / (255 * _DEVIATIONS[:, None, None]))[:, ::-1]
        channels, sources, size, _ = filters.shape
        scales = gains / np.sqrt(variances + _VARIANCE_FLOOR)
        layer = Layer(
            "depthwise" if sources == 1 else "convolution", (len(self.layers),), channels, size, stride, result
        )
        weights = filters.transpose(2, 3, 1, 0).reshape(-1, channels) * scales
        self._add(layer, weights, biases - means * scales, np.stack([biases, gains**2]))

    def bottleneck(self, name: str, stride: int) -> None:
        """A universal inverted bottleneck. Either of its depthwise convolutions may be missing."""
        source = len(self.layers)
        parts: tuple[tuple[str, int, Result], ...] = (
            ("dw_start", 1, "signed"),
            ("pw_exp", 1, "rectified"),
            ("dw_mid", stride, "rectified"),
            ("pw_proj", 1, "signed"),
        )
        for part, part_stride, result in parts:
            if f"{name}.{part}.conv.weight" in self._weights:
                self.convolve(f"{name}.{part}.conv", f"{name}.{part}.bn", part_stride, result)
        if stride == 1:
            channels = self.layers[-1].layer.channels
            layer = Layer("sum", (source, len(self.layers)), channels, result="signed")
            moments = self._moments[source] + self._moments[len(self.layers)]
            self._add(layer, np.ones((2, channels)), np.zeros(channels), moments)

    def _add(
        self, layer: Layer, weights: NDArray[np.floating], biases: NDArray[np.floating], moments: NDArray[np.floating]
    ) -> None:
        means, variances = moments
        centres = np.abs(means) if layer.result == "signed" else means
        ranges = centres + _DEVIATIONS_IN_RANGE[layer.result] * np.sqrt(variances)
        self.layers.append(FloatLayer(layer, weights, biases, ranges))
        self._moments[len(self.layers)] = moments


def trunk_of(weights: Weights) -> Trunk:
    """With each normalisation multiplied into its convolution."""
    builder = _Builder(weights)
    builder.convolve("conv_stem", "bn1", stride=2)
    for block in _PLAIN_BLOCKS:
        builder.convolve(f"blocks.{block}.conv", f"blocks.{block}.bn1", stride=2 if block.endswith(".0") else 1)
    features = []
    for group in _BOTTLENECK_GROUPS:
        for number in range(_BLOCKS_A_GROUP):
            builder.bottleneck(f"blocks.{group}.{number}", stride=1 if number else 2)
        features.append(len(builder.layers))
    builder.convolve("blocks.4.0.conv", "blocks.4.0.bn1")
    return Trunk(builder.layers, (*features, len(builder.layers)))


def with_pooling(trunk: Trunk, side: int) -> Trunk:
    """For square crops of that side, with its last feature averaged over the crop."""
    cells = -(-side // _STRIDE)
    last = trunk.layers[-1]
    size = 2 * cells - 1  # A filter that is centred on the first cell reaches the last.
    layer = Layer("depthwise", (len(trunk.layers),), last.layer.channels, size, cells, "signed")
    weights = np.full((size * size, layer.channels), 1 / cells**2)
    pooling = FloatLayer(layer, weights, np.zeros(layer.channels), _POOLED_RANGE * last.ranges)
    return Trunk([*trunk.layers, pooling], (*trunk.features[:-1], len(trunk.layers) + 1))
