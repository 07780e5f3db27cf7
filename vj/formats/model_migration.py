"""From version 2 of our model format, whose networks were in floats and whose lists ended at fixed counts."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from vj.errors import VjError
from vj.model.network import Layer, Network, Outputs, Side, Standardising
from vj.model.network_plan import crop_tensor, plan
from vj.model.quantising import FloatLayer, quantised
from vj.model.scan_settings import PROMISE_FACTORS
from vj.model.verifier import Merging, Verifier

# What version 2 left to the program.
_STANDARDISING = Standardising(steps=32, deviation_floor=6, mean_unit=96)
_OUTPUTS = Outputs(near=0, fit=1, offsets=2, classes=6, offset_unit=0.2, most_offset=1)
_MERGING = Merging(
    same_proposal=0.5,
    same_box=0.7,
    same_object=0.45,
    least_near=0.08,
    least_score=0.002,
    least_agreement=0.05,
    free_votes=0.1,
    nested=0.75,
    nested_doubt=0.5,
    second_class=0.499,
)
_RANGE = 10.0
"""Each layer was trained to give about a standard normal distribution, so one range suits all."""
_PROMISE_A_PLACE = 0.0015
_MOST_PROMISE = 0.2
"""A long shortlist tells of crowded pictures, where a low threshold would give the judge far more work than before."""
_COUNTS = ("proposals", "shortlist", "usual_area")
"""The scan settings that ended its lists."""


class _Layer(msgspec.Struct, forbid_unknown_fields=True):
    channels: Annotated[int, msgspec.Meta(ge=16, le=1024, multiple_of=16)]
    stride: Literal[0, 1, 2]
    weights: bytes
    biases: bytes


class _Network(msgspec.Struct, forbid_unknown_fields=True):
    crop: tuple[Side, Side]
    context: float
    layers: Annotated[list[_Layer], msgspec.Meta(min_length=2, max_length=32)]


class _Verifier(msgspec.Struct, forbid_unknown_fields=True):
    screen: _Network
    judge: _Network
    thresholds: tuple[float, ...]
    shortlist: int
    mirrors: bool = False
    screen_looks: Literal[1] = 1
    judge_looks: int = 2
    in_colour: bool = True


def to_integer_networks(model: dict[str, Any]) -> dict[str, Any]:
    """Version 2's content as version 3's."""
    presets = msgspec.convert(model.get("presets", {}), dict[str, dict[str, Any]])
    presets = {name: {key: preset[key] for key in preset if key not in _COUNTS} for name, preset in presets.items()}
    if model.get("verifier") is None:
        return model | {"presets": presets}
    old = msgspec.convert(model["verifier"], _Verifier)
    verifier = Verifier(
        _network(old.screen), _network(old.judge), _MERGING, old.thresholds, (), old.mirrors, old.in_colour
    )
    least_promise = min(max(_PROMISE_A_PLACE * old.shortlist, 0), _MOST_PROMISE)
    for name, preset in presets.items():
        preset.setdefault("looks", old.judge_looks)
        preset["least_promise"] = round(least_promise * PROMISE_FACTORS.get(name, 1), 3)
    return model | {"presets": presets, "verifier": msgspec.to_builtins(verifier)}


def layer_of(number: int, channels: int, stride: int) -> Layer:
    """Version 2 had a chain of 3x3 convolutions, and wrote a dense layer as a stride of 0."""
    return Layer("convolution", (number,), channels, 3, stride) if stride else Layer("dense", (number,), channels)


def _network(old: _Network) -> Network:
    layers = [layer_of(number, layer.channels, layer.stride) for number, layer in enumerate(old.layers)]
    layers[-1] = msgspec.structs.replace(layers[-1], result="wide")
    inputs = [crop_tensor(old.crop)]
    floats = []
    for step, layer in zip(plan(inputs, layers).steps, old.layers, strict=True):
        if (len(layer.weights), len(layer.biases)) != (2 * step.terms * layer.channels, 2 * layer.channels):
            raise VjError("a layer of the verifier has the wrong number of weights or biases")
        weights, biases = np.frombuffer(layer.weights, "<f2"), np.frombuffer(layer.biases, "<f2")
        if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
            raise VjError("a layer of the verifier has weights that are not finite")
        ranges = np.full(layer.channels, _RANGE)
        floats.append(FloatLayer(step.layer, weights.reshape(step.terms, -1), biases, ranges))
    operations = quantised(inputs, [np.full(3, 1 / _STANDARDISING.steps)], floats)
    return Network(old.crop, old.context, tuple(operations), _OUTPUTS, _STANDARDISING)
