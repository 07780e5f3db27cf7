"""Random networks with every kind of operation."""

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from vj.model.network import Layer, Network
from vj.model.network_plan import crop_tensor, plan
from vj.model.quantising import FloatLayer, quantised
from vj.training.verifier.recipe import OUTPUTS, STANDARDISING

CROP = (12, 20)
UNIT = 1 / 64
EVERY_KIND = (
    Layer("convolution", (0,), 16, size=5, stride=2, result="signed"),
    Layer("depthwise", (1,), 16, size=3),
    Layer("convolution", (2,), 16, result="signed"),
    Layer("sum", (3, 1), 16, result="signed"),
    Layer("depthwise", (4,), 16, size=5, stride=2, result="signed"),
    Layer("convolution", (5,), 48, size=2),
    Layer("dense", (4,), 32),
    Layer("join", (6, 7), 3 * 5 * 48 + 32),
    Layer("dense", (8,), 16, result="wide"),
)


def random_floats(rng, signs=None):
    steps = iter(plan([crop_tensor(CROP)], EVERY_KIND).steps)
    floats = []
    for layer in EVERY_KIND:
        terms = 0 if layer.kind == "join" else next(steps).terms
        weights = rng.standard_normal((terms, layer.channels)) / np.sqrt(max(terms, 1))
        if signs or layer.kind == "sum":
            weights = np.ones_like(weights) / (terms if signs else 1)
        biases = 0.2 * rng.standard_normal(layer.channels)
        floats.append(FloatLayer(layer, weights, biases, rng.uniform(4, 6, layer.channels)))
    return floats


def random_network(rng, standardises=True, signs=None):
    operations = quantised([crop_tensor(CROP)], [np.full(3, UNIT)], random_floats(rng, signs))
    return Network(CROP, 0.5, tuple(operations), OUTPUTS, STANDARDISING if standardises else None)


def with_network(model, network):
    return replace(model, verifier=replace(model.verifier, judge=network))


def weighted_sums(layer, sources, weights):
    """For (..., height, width, channels) sources."""
    first = sources[0]
    if layer.kind == "dense":
        return first.reshape(*first.shape[:-3], 1, 1, -1) @ weights
    if layer.kind == "sum":
        return first + sources[1]
    padding = (layer.size // 2, (layer.size - 1) // 2)
    padded = np.pad(first, [(0, 0)] * (first.ndim - 3) + [padding, padding, (0, 0)])
    patches = sliding_window_view(padded, (layer.size,) * 2, (-3, -2))[..., :: layer.stride, :: layer.stride, :, :, :]
    if layer.kind == "depthwise":
        return np.einsum("...cij,ijc->...c", patches, weights.reshape(layer.size, layer.size, -1))
    return np.einsum("...cij,ijco->...o", patches, weights.reshape(layer.size, layer.size, -1, layer.channels))


def joined(sources):
    return np.concatenate([source.reshape(*source.shape[:-3], 1, 1, -1) for source in sources], axis=-1)


def float_outputs(floats, crop):
    tensors = [(crop - 128) * UNIT]
    for layer, weights, biases, _ in floats:
        sources = [tensors[number] for number in layer.sources]
        values = joined(sources) if layer.kind == "join" else weighted_sums(layer, sources, weights) + biases
        tensors.append(values.clip(min=0) if layer.result == "rectified" else values)
    return tensors[-1].ravel()
