"""The kernels that train a network against plain NumPy, and its gradients against finite differences."""

import numpy as np
import pytest
from networks import joined, weighted_sums

from vj import reference_verifier
from vj.detection.cropping import stack_pictures
from vj.kernels.activations import VARIANCE_FLOOR
from vj.kernels.products import multiply
from vj.model.network import Layer, Network
from vj.model.network_plan import crop_tensor, offsets
from vj.model.quantising import quantised
from vj.training.verifier.backpropagation import Architecture, Backpropagation, transposed_weights
from vj.training.verifier.geometry import cut, views_of
from vj.training.verifier.optimiser import orthogonalised
from vj.training.verifier.recipe import OUTPUTS

CROP = (12, 20)
LAYERS = (
    Layer("convolution", (0,), 16, size=3, stride=2),
    Layer("convolution", (1,), 32, size=5),
    Layer("convolution", (2,), 48, stride=2),
    Layer("dense", (1,), 16),
    Layer("join", (3, 4), 3 * 5 * 48 + 16),
    Layer("dense", (5,), 16, result="wide"),
)
BATCH = 7
UNIT = 1 / 64


def colours_of(crops, crop):
    return crops.view(np.uint8).reshape(len(crops), crop[1], crop[0], 4)[..., :3].astype(float)


def plain_forward(crops, weights, affines):
    tensors = [(crops - 128) * UNIT]
    parameters = zip(weights, affines, strict=True)
    for layer in LAYERS:
        sources = [tensors[number] for number in layer.sources]
        if layer.kind == "join":
            tensors.append(joined(sources))
            continue
        layer_weights, (gain, bias) = next(parameters)
        sums = weighted_sums(layer, sources, layer_weights)
        normalised = (sums - sums.mean(axis=(0, 1, 2))) / np.sqrt(sums.var(axis=(0, 1, 2)) + VARIANCE_FLOOR)
        tensors.append(np.maximum(gain * normalised + bias, 0))
    return sums[:, 0, 0] + bias


def as_inputs(crops):
    return np.pad(crops, ((0, 0), (1, 1), (1, 1), (0, 1)), constant_values=128).astype(np.uint8).reshape(BATCH, -1)


@pytest.fixture
def crops(rng):
    return rng.integers(256, size=(BATCH, CROP[1], CROP[0], 3))


@pytest.fixture
def architecture():
    return Architecture([crop_tensor(CROP)], UNIT, LAYERS)


@pytest.fixture
def parameters(architecture, rng):
    parameters = architecture.initial_parameters(rng)
    parameters.flat[:] += 0.1 * rng.standard_normal(architecture.size)
    return parameters


@pytest.mark.parametrize(("rows", "terms", "columns"), [(1, 1, 16), (7, 27, 48), (13, 300, 32)])
def test_products(rng, rows, terms, columns):
    left = rng.standard_normal((rows, terms), np.float32)
    right = rng.standard_normal((terms, columns), np.float32)
    expected = np.zeros((rows, columns), np.float32)
    for term in range(terms):
        expected += left[:, term, None] * right[term]
    out = np.empty_like(expected)
    arguments = out.ravel(), offsets((rows, columns)), left.ravel(), offsets((rows, terms)), offsets((terms, 1)), right
    multiply(*arguments, False)
    assert np.allclose(out, expected, atol=1e-4)
    multiply(*arguments, True)
    assert np.allclose(out, 2 * expected, atol=1e-3)


def test_the_forward_pass_matches_numpy(architecture, parameters, crops):
    outputs = Backpropagation(architecture, BATCH).forward(parameters, as_inputs(crops), architecture.moments())
    assert np.allclose(outputs, plain_forward(crops, parameters.weights, parameters.affines), atol=1e-3)


def test_gradients_match_finite_differences(architecture, parameters, crops, rng):
    passes = Backpropagation(architecture, BATCH)
    moments = architecture.moments()
    output_gradient = rng.standard_normal(passes.forward(parameters, as_inputs(crops), moments).shape, np.float32)
    transposed = list(map(transposed_weights, parameters.weights, architecture.steps))
    gradients = architecture.parameters()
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


def test_a_folded_network_gives_the_same_outputs(architecture, parameters, crops):
    moments = architecture.moments()
    expected = Backpropagation(architecture, BATCH).forward(parameters, as_inputs(crops), moments)
    operations = quantised([crop_tensor(CROP)], [np.full(3, UNIT)], architecture.folded(parameters, moments))
    outputs = [reference_verifier.run(Network(CROP, 0.5, tuple(operations), OUTPUTS), crop) for crop in crops]
    assert (outputs - expected).std() < 0.1 * expected.std(axis=0).mean()


def test_orthogonalising_evens_out_singular_values(rng):
    singular_values = np.linalg.svd(orthogonalised(rng.standard_normal((144, 32), np.float32)), compute_uv=False)
    assert singular_values.min() > 0.6
    assert singular_values.max() < 1.3


@pytest.mark.parametrize("shape", [(1, 1), (1, 9, 3), (37, 22, 3), (19, 41)])
def test_octaves_are_rounded_means(rng, shape):
    picture = rng.integers(256, size=shape, dtype=np.uint8)
    octaves = stack_pictures([picture])
    expected = np.broadcast_to(np.atleast_3d(picture), (*shape[:2], 3)).astype(int)
    for start, width, height in octaves.places[0]:
        assert np.array_equal(
            colours_of(octaves.pixels[None, start : start + width * height], (width, height))[0], expected
        )
        expected = reference_verifier.halved(expected)


def test_crops_are_bilinear_and_grey_outside(rng):
    picture = rng.integers(256, size=(17, 23, 3), dtype=np.uint8)
    octaves = stack_pictures([picture])
    centre = np.array([17.25, 5.5])
    steps = np.array([[-0.875, 0.25], [0.125, 1.0625]])
    views = views_of(0, centre[None], steps[None], np.array([[0.0, 0, 23, 17]]))
    crop = colours_of(cut(octaves, views, CROP), CROP)[0]
    for row, column in np.ndindex(crop.shape[:2]):
        x, y = centre + steps @ (column - (CROP[0] - 1) / 2, row - (CROP[1] - 1) / 2)
        across = (1 - np.abs(np.arange(23) - np.clip(x - 0.5, 0, 22))).clip(min=0)
        down = (1 - np.abs(np.arange(17) - np.clip(y - 0.5, 0, 16))).clip(min=0)
        expected = np.einsum("y,x,yxc->c", down, across, picture) if 0 <= x < 23 and 0 <= y < 17 else 128
        assert np.abs(crop[row, column] - expected).max() <= 1
