"""The verifier's kernels against plain NumPy, and its gradients against finite differences."""

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from vj.detection.cropping import Views, cut, stack_pictures, warps_of
from vj.detection.network import Inference, offsets
from vj.errors import VjError
from vj.kernels.activations import VARIANCE_FLOOR
from vj.kernels.products import multiply, multiply_fused
from vj.model.verifier import Network, Verifier, validate_verifier
from vj.training.verifier.backpropagation import Architecture, Backpropagation, transposed_weights
from vj.training.verifier.optimiser import orthogonalised

CROP = (12, 20)
LAYERS = ((16, 2), (32, 1), (48, 2), (16, 0), (16, 0))
BATCH = 7


def colours_of(crops, crop):
    return crops.view(np.uint8).reshape(len(crops), crop[1], crop[0], 4)[..., :3].astype(float)


def plain_inputs(crops):
    colours = colours_of(crops, CROP)
    means = colours.mean(axis=(1, 2), keepdims=True)
    deviations = (colours - means).std(axis=(1, 2, 3), keepdims=True)
    return (colours - means) / (deviations + 6) + (means - 128) / 96


def plain_layer(values, weights, stride):
    if not stride:
        return (values.reshape(len(values), -1) @ weights)[:, None, None]
    padded = np.pad(values, ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
    return np.einsum("nyxcij,ijco->nyxo", patches, weights.reshape(3, 3, values.shape[3], -1))


def plain_forward(crops, weights, affines):
    values = plain_inputs(crops)
    for (_, stride), layer_weights, (gain, bias) in zip(LAYERS[:-1], weights, affines, strict=False):
        sums = plain_layer(values, layer_weights, stride)
        normalised = (sums - sums.mean(axis=(0, 1, 2))) / np.sqrt(sums.var(axis=(0, 1, 2)) + VARIANCE_FLOOR)
        values = np.maximum(gain * normalised + bias, 0)
    return plain_layer(values, weights[-1], 0)[:, 0, 0] + affines[-1][1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def crops(rng):
    return rng.integers(1 << 24, size=(BATCH, CROP[0] * CROP[1]), dtype=np.int32)


@pytest.fixture
def architecture():
    return Architecture(CROP, LAYERS)


@pytest.fixture
def parameters(architecture, rng):
    parameters = architecture.initial_parameters(rng)
    parameters.flat[:] += 0.1 * rng.standard_normal(architecture.size)
    return parameters


@pytest.fixture
def verifier(architecture, parameters, crops):
    moments = architecture.moments()
    Backpropagation(architecture, BATCH).forward(parameters, crops, moments)
    network = Network(CROP, 0.5, architecture.folded(parameters, moments))
    return Verifier(network, network, thresholds=(0.5, 0.5), shortlist=8)


@pytest.mark.parametrize(("rows", "terms", "columns"), [(1, 1, 16), (7, 27, 48), (13, 300, 32)])
def test_products_are_summed_in_order(rng, rows, terms, columns):
    left = rng.standard_normal((rows, terms), np.float32)
    right = rng.standard_normal((terms, columns), np.float32)
    expected = np.zeros((rows, columns), np.float32)
    for term in range(terms):
        expected += left[:, term, None] * right[term]
    out = np.empty_like(expected)
    arguments = out.ravel(), offsets((rows, columns)), left.ravel(), offsets((rows, terms)), offsets((terms, 1)), right
    multiply(*arguments)
    assert np.array_equal(out, expected)
    multiply_fused(*arguments, True)
    assert np.allclose(out, 2 * expected, atol=1e-3)


def test_the_forward_pass_matches_numpy(architecture, parameters, crops):
    outputs = Backpropagation(architecture, BATCH).forward(parameters, crops, architecture.moments())
    assert np.allclose(outputs, plain_forward(crops, parameters.weights, parameters.affines), atol=1e-3)


def test_gradients_match_finite_differences(architecture, parameters, crops, rng):
    passes = Backpropagation(architecture, BATCH)
    moments = architecture.moments()
    output_gradient = rng.standard_normal(passes.forward(parameters, crops, moments).shape, np.float32)
    transposed = [
        transposed_weights(part, stride) for part, (_, stride) in zip(parameters.weights, LAYERS, strict=True)
    ]
    gradients = architecture.tensors()
    passes.backward(parameters, transposed, moments, output_gradient, gradients)

    weights = [part.astype(float) for part in parameters.weights]
    affines = [part.astype(float) for part in parameters.affines]
    for values, gradient in zip(weights + affines, gradients.weights + gradients.affines, strict=True):
        for _ in range(3):
            direction = 1e-8 * rng.standard_normal(values.shape)
            before = plain_forward(crops, weights, affines)
            values += direction
            change = ((plain_forward(crops, weights, affines) - before) * output_gradient).sum()
            assert (gradient * direction).sum() == pytest.approx(change, abs=1e-11 * float(np.linalg.norm(gradient)))


def test_a_folded_network_gives_the_same_outputs_for_any_batch(verifier, parameters, crops):
    network = Inference(msgspec.json.decode(msgspec.json.encode(verifier), type=Verifier).judge)
    outputs = network.outputs(crops)
    assert np.allclose(outputs, plain_forward(crops, parameters.weights, parameters.affines), atol=0.02)
    assert np.array_equal(network.outputs(np.tile(crops, (5, 1)))[-BATCH:], outputs)


def test_orthogonalising_evens_out_singular_values(rng):
    singular_values = np.linalg.svd(orthogonalised(rng.standard_normal((144, 32), np.float32)), compute_uv=False)
    assert singular_values.min() > 0.6
    assert singular_values.max() < 1.3


@pytest.mark.parametrize("shape", [(1, 1), (1, 9, 3), (37, 22, 3)])
def test_octaves_are_rounded_means(rng, shape):
    picture = rng.integers(256, size=shape, dtype=np.uint8)
    octaves = stack_pictures([picture])
    expected = np.broadcast_to(np.atleast_3d(picture), (*shape[:2], 3)).astype(int)
    for start, width, height in octaves.places[0]:
        assert np.array_equal(
            colours_of(octaves.pixels[None, start : start + width * height], (width, height))[0], expected
        )
        even = np.pad(expected, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        expected = (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2) // 4


def test_crops_are_bilinear_and_grey_outside(rng):
    picture = rng.integers(256, size=(17, 23, 3), dtype=np.uint8)
    octaves = stack_pictures([picture])
    centre = np.array([17.25, 5.5])
    steps = np.array([[-0.875, 0.25], [0.125, 1.0625]])
    views = Views(np.zeros(1, np.intp), centre[None], steps[None], np.array([[0.0, 0, 23, 17]]))
    crop = colours_of(cut(octaves, warps_of(octaves, views, CROP), CROP), CROP)[0]
    for row, column in np.ndindex(crop.shape[:2]):
        x, y = centre + steps @ (column - (CROP[0] - 1) / 2, row - (CROP[1] - 1) / 2)
        across = (1 - np.abs(np.arange(23) - np.clip(x - 0.5, 0, 22))).clip(min=0)
        down = (1 - np.abs(np.arange(17) - np.clip(y - 0.5, 0, 16))).clip(min=0)
        expected = np.einsum("y,x,yxc->c", down, across, picture) if 0 <= x < 23 and 0 <= y < 17 else 128
        assert np.abs(crop[row, column] - expected).max() <= 1


@pytest.mark.parametrize("change", [{"judge_looks": 0}, {"thresholds": (0.5,)}, {"shortlist": 0}])
def test_a_damaged_verifier_is_refused(verifier, change):
    validate_verifier(verifier, 2)
    with pytest.raises(VjError):
        validate_verifier(replace(verifier, **change), 2)


@pytest.mark.parametrize("change", [{"crop": (12, 24)}, {"crop": (0, 20)}, {"context": float("nan")}, {"layers": ()}])
def test_a_damaged_network_is_refused(verifier, change):
    with pytest.raises(VjError):
        validate_verifier(replace(verifier, screen=replace(verifier.screen, **change)), 2)


@pytest.mark.parametrize("change", [{"channels": 24}, {"stride": 3}, {"weights": b"\0"}, {"biases": b"\xff" * 32}])
def test_a_damaged_layer_is_refused(verifier, change):
    first, *others = verifier.judge.layers
    judge = replace(verifier.judge, layers=(replace(first, **change), *others))
    with pytest.raises(VjError):
        validate_verifier(replace(verifier, judge=judge), 2)
