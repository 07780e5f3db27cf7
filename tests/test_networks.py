"""The integer engine against `vj/reference_verifier.py`, and against the floats that it is made from."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
import scenes
from msgspec.structs import replace
from networks import EVERY_KIND, float_outputs, random_floats, random_network, with_network

import vj
from vj import reference_verifier as reference
from vj.detection.cropping import stack_pictures
from vj.detection.network import Inference
from vj.detection.pyramid import Pyramid
from vj.detection.verification import Effort, Verification
from vj.formats.images import as_planes
from vj.kernels.merging import CLASS, SCORE
from vj.kernels.verdicts import FIRST_CLASS
from vj.model.network import Layer, Network
from vj.model.network_plan import crop_tensor, plan
from vj.model.verifier import validate_verifier

MODEL = vj.load_model(Path(__file__).with_name("fixtures") / "model-2.json")


def assert_looks_agree(network, picture, boxes, mirrored=False):
    verdicts = np.empty((len(boxes), FIRST_CLASS + 3))
    Inference(network).look(stack_pictures([picture]), boxes, verdicts, 0, mirrored)
    for box, verdict in zip(boxes, verdicts, strict=True):
        expected = reference.look_at(box, picture, network, 3, 0, -1 if mirrored else 1)
        assert verdict == pytest.approx([*expected.box, expected.near, expected.fit, 0, *expected.classes], rel=1e-12)


@pytest.mark.parametrize("count", [1, 4, 11])
@pytest.mark.parametrize("standardises", [True, False])
def test_every_kind_of_operation_is_exact(rng, count, standardises):
    picture = rng.integers(256, size=(61, 83, 3), dtype=np.uint8)
    boxes = rng.uniform((-9, -9, 1, 1), (80, 60, 90, 90), (count, 4))
    assert_looks_agree(random_network(rng, standardises), picture, boxes, mirrored=count > 1)


def test_sums_are_exact_at_the_brightest_with_the_largest_weights(rng):
    network = random_network(rng, standardises=False, signs=1)
    assert_looks_agree(network, np.full((40, 40, 3), 255, np.uint8), np.array([[12.0, 12, 14, 14]]))


def test_integers_follow_their_floats(rng):
    floats = random_floats(np.random.default_rng(1))
    network = random_network(np.random.default_rng(1), standardises=False)
    crops = rng.integers(256, size=(20, network.crop[1], network.crop[0], 3))
    expected = np.array([float_outputs(floats, crop) for crop in crops])
    errors = np.array([reference.run(network, crop) for crop in crops]) - expected
    assert errors.std() < 0.1 * expected.std(axis=0).mean()


@pytest.mark.parametrize("reuses_memory", [True, False])
def test_no_tensor_is_overwritten_while_it_is_needed(reuses_memory):
    planned = plan([crop_tensor((12, 20))], EVERY_KIND, kept=() if reuses_memory else range(10))
    places = [set(range(tensor.start, tensor.start + tensor.size)) for tensor in planned.tensors]
    for number, layer in enumerate(EVERY_KIND, 1):
        for source in layer.sources if layer.kind != "join" else ():
            assert not any(places[source] & places[later] for later in range(source + 1, number + 1))
    assert (planned.slab < sum(tensor.size for tensor in planned.tensors[:-3])) == reuses_memory


@pytest.mark.parametrize(("looks", "combinations"), [(1, ()), (2, ((0, 2), (0, 1, 2))), (3, ())])
def test_the_verifier_is_its_reference(rng, looks, combinations):
    verifier = replace(MODEL.verifier, combinations=combinations)
    picture, objects = scenes.street(rng, 4)
    near = np.repeat([box for box, _ in objects], 8, axis=0) * rng.uniform(0.8, 1.2, (8 * len(objects), 4))
    proposals = np.vstack([near, rng.uniform((0, 0, 10, 10), (300, 200, 150, 150), (30, 4))])
    found = Verification(verifier).verify(Pyramid.of(picture, True), proposals, Effort(0.02, looks))
    expected = [
        [*box, score, label] for box, score, label in reference.verify(verifier, picture, proposals, 0.02, looks)
    ]
    assert len(expected) > len(objects)
    assert found[:, [0, 1, 2, 3, SCORE, CLASS]] == pytest.approx(np.array(expected), rel=1e-9)


def test_colours_are_split_as_opencv_splits_them(rng):
    picture = rng.integers(256, size=(67, 131, 3), dtype=np.uint8)
    picture[:8] = rng.choice([0, 255], (8, 131, 3))
    planes = Pyramid.of(picture, True).pixels([(0, 131, 67)], colour=True).reshape(3, -1)[:, : 67 * 131]
    assert np.array_equal(planes.T, as_planes(picture, colour=True).reshape(-1, 3))


def with_operation(network, number, **changes):
    operations = list(network.operations)
    layer = changes.pop("layer", {})
    operations[number] = replace(operations[number], layer=replace(operations[number].layer, **layer), **changes)
    return replace(network, operations=tuple(operations))


@pytest.mark.parametrize(
    "damage",
    [
        lambda network: replace(network, crop=(12, 28)),
        lambda network: replace(network, operations=network.operations[:-1]),
        lambda network: replace(network, outputs=replace(network.outputs, offsets=13)),
        lambda network: replace(network, outputs=replace(network.outputs, near=-1)),
        lambda network: with_operation(network, 1, layer={"sources": (2,)}),
        lambda network: with_operation(network, 1, layer={"sources": (0, 1)}),
        lambda network: with_operation(network, 1, layer={"channels": 32}),
        lambda network: with_operation(network, 0, layer={"result": "wide"}),
        lambda network: with_operation(network, 0, weights=b"\0"),
        lambda network: with_operation(network, 0, weights=b"\x7f" * len(network.operations[0].weights)),
        lambda network: with_operation(network, 0, multipliers=bytes(64)),
        lambda network: with_operation(network, 0, biases=b"\0\0\0\x80" * 16),
    ],
)
def test_a_damaged_network_is_refused(rng, damage):
    network = random_network(rng)
    validate_verifier(with_network(MODEL, network).verifier, 3)
    with pytest.raises(vj.VjError):
        validate_verifier(with_network(MODEL, damage(network)).verifier, 3)


@pytest.mark.parametrize("change", [{"thresholds": (0.5,)}, {"combinations": ((0, 3),)}, {"combinations": ((0,),) * 8}])
def test_a_damaged_verifier_is_refused(change):
    with pytest.raises(vj.VjError):
        validate_verifier(replace(MODEL.verifier, **change), 3)


def test_a_network_too_large_for_memory_is_refused():
    with pytest.raises(vj.VjError, match="too large"):
        plan([crop_tensor((128, 128))], [Layer("convolution", (0,), 1024)])


def test_a_network_is_stored_whole(rng):
    network = random_network(rng)
    assert msgspec.json.decode(msgspec.json.encode(network), type=Network) == network
