"""The verifier in plain NumPy: from a picture and its proposals to its objects.

It is slow, and vj does not run it. The tests hold the kernels to it, and the C export to the kernels. To try it:

    objects = verify(model.verifier, picture, proposals, least_promise=0.1, looks=2)

A picture is (height, width, 3) bytes of blue, green and red. A box is x, y, width and height.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vj.model.boxes import overlaps, shares_inside
from vj.model.network import HIGHEST, ZEROS, Network, Operation, Standardising
from vj.model.verifier import Expert, Merging, Verifier

Array = NDArray[Any]
Thing = tuple[Array, float, Array]
"""A box, its certainty and its classes' probabilities."""


def halved(picture: Array) -> Array:
    """Rounded means of 2x2 pixels. An odd last row or column counts twice."""
    even = np.pad(picture, ((0, len(picture) % 2), (0, picture.shape[1] % 2), (0, 0)), "edge").astype(int)
    return (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2) // 4


def cut_crop(picture: Array, box: Array, network: Network, direction: int) -> Array:
    """The box and its context, sampled bilinearly in fixed point. A `direction` of -1 mirrors it."""
    steps = (box[2:] + network.context * np.sqrt(box[2] * box[3])) / network.crop * (direction, 1)
    source, unit = picture.astype(int), 4096
    while abs(steps.prod()) > (1.5 * 4096 / unit) ** 2 and unit > 8:
        source, unit = halved(source), unit // 2
    are_inside = []
    for axis, centre, step, count in zip((1, 0), box[:2] + box[2:] / 2, steps, network.crop, strict=True):
        places = round((centre - step * ((count - 1) / 2)) * unit) + round(step * unit) * np.arange(count)
        are_inside.append((places >= 0) & (places < picture.shape[axis] * unit))
        first, fraction = np.divmod((places - 2048).clip(0, (source.shape[axis] - 1) * 4096), 4096)
        weights = np.expand_dims(fraction // 16, (1 - axis, 2))
        before, after = source.take(first, axis), source.take(first + 1, axis, mode="clip")
        source = (before * (256 - weights) + after * weights + 128) // 256
    return np.where(np.outer(are_inside[1], are_inside[0])[..., None], source, 128)


def standardised(crop: Array, settings: Standardising) -> Array:
    """The formula of `Standardising`, with its gain and shifts rounded to 4096ths."""
    means = crop.mean(axis=(0, 1))
    gain = np.rint(4096 * settings.steps / ((crop - means).std() + settings.deviation_floor))
    shifts = np.rint(4096 * (128.5 + settings.steps * (means - 128) / settings.mean_unit) - means * gain)
    return ((crop * gain + shifts) // 4096).clip(0, 255).astype(int)


def operate(operation: Operation, sources: list[Array], zero: int) -> Array:
    """One operation on (height, width, channels) tensors. `zero` is the byte that pads its source."""
    layer = operation.layer
    if layer.kind == "join":
        return np.concatenate([source.ravel() for source in sources])[None, None]
    weights, biases, multipliers = (array.astype(np.int64) for array in operation.arrays())
    if layer.kind == "dense":
        sums = sources[0].reshape(1, 1, -1) @ weights
    elif layer.kind == "sum":
        sums = sources[0] * weights[0] + sources[1] * weights[1]
    else:
        padding = (layer.size // 2, (layer.size - 1) // 2)
        padded = np.pad(sources[0], (padding, padding, (0, 0)), constant_values=zero)
        patches = sliding_window_view(padded, (layer.size, layer.size), (0, 1))[:: layer.stride, :: layer.stride]
        if layer.kind == "depthwise":
            sums = np.einsum("yxcij,ijc->yxc", patches, weights.reshape(layer.size, layer.size, -1))
        else:
            sums = np.einsum("yxcij,ijco->yxo", patches, weights.reshape(layer.size, layer.size, -1, layer.channels))
    if layer.result == "wide":
        return (sums + biases) * multipliers / 2**24
    sums = (sums + biases).clip(0, (2**31 - 1) // multipliers)
    return np.minimum(sums * multipliers // 2**24, HIGHEST[layer.result])


def run(network: Network, crop: Array) -> Array:
    """The channels of the last operation."""
    tensors = [standardised(crop, network.standardising) if network.standardising else crop]
    zeros = [ZEROS["crop"], *(ZEROS[layer.result] for layer in network.layers)]
    for operation in network.operations:
        sources = operation.layer.sources
        tensors.append(operate(operation, [tensors[number] for number in sources], zeros[sources[0]]))
    return tensors[-1].ravel()


class Verdict(NamedTuple):
    """What one look at a box tells."""

    box: Array
    """Corrected."""
    near: float
    fit: float
    classes: Array
    look: int


def inside(box: Array, picture: Array) -> Array:
    """The box, cut to the picture, and at least a pixel wide and high."""
    size = np.array(picture.shape[1::-1])
    corner = box[:2].clip(0, size - 1)
    return np.concatenate([corner, (box[:2] + box[2:]).clip(corner + 1, size) - corner])


def look_at(box: Array, picture: Array, network: Network, class_count: int, look: int, direction: int) -> Verdict:
    """Score, classify and correct one box."""
    box = inside(box, picture)
    outputs, places = run(network, cut_crop(picture, box, network, direction)), network.outputs
    offsets = (places.offset_unit * outputs[places.offsets :][:4]).clip(-places.most_offset, places.most_offset)
    centre = box[:2] + box[2:] / 2 + (direction, 1) * offsets[:2] * box[2:]
    size = box[2:] * np.exp(offsets[2:])
    near, fit = 1 / (1 + np.exp(-outputs[[places.near, places.fit]]))
    powers = np.exp(outputs[places.classes :][:class_count])
    return Verdict(inside(np.concatenate([centre - size / 2, size]), picture), near, fit, powers / powers.sum(), look)


def grouped(verdicts: list[Verdict], same: float) -> list[list[Verdict]]:
    """Non-maximum suppression: each joins the first leader that it overlaps by more than `same`, or leads a group."""
    groups: list[list[Verdict]] = []
    for verdict in verdicts:
        near_ones = (group for group in groups if overlaps(group[0].box[None], verdict.box[None]) > same)
        if group := next(near_ones, None):
            group.append(verdict)
        else:
            groups.append([verdict])
    return groups


def merged(group: list[Verdict], rules: Merging, looks: int) -> Thing:
    """What a group of verdicts stands for. The screen's verdicts, of look 0, only vote."""
    members = [verdict for verdict in group if verdict.look]
    votes = sum(verdict.near for verdict in group if not verdict.look)
    fits = np.array([verdict.near * verdict.fit for verdict in members])
    numbers = np.array([verdict.look for verdict in members])
    fit = np.average(fits, weights=fits**4)
    worst = max(min(fits[numbers == look].max(initial=0) for look in range(1, looks + 1)), rules.least_agreement * fit)
    certainty = np.cbrt(fit**2 * worst * (votes + rules.free_votes) / (votes + 1))
    box = np.average([verdict.box for verdict in members], axis=0, weights=fits**4)
    return box, certainty, np.average([verdict.classes for verdict in members], axis=0, weights=fits**4)


def consulted(things: list[Thing], picture: Array, verifier: Verifier, expert: Expert) -> list[Thing]:
    """The expert has its say in each thing that is in doubt. One that then lies on a better one scores 0."""
    rules, say = expert.consulting, expert.consulting.say
    joined: list[Verdict] = []
    for box, certainty, classes in things:
        if certainty >= rules.least_score and certainty * classes.max() < rules.sure:
            first = last = look_at(box, picture, expert.network, len(classes), 0, 1)
            if first.near >= rules.least_near:
                last = look_at(first.box, picture, expert.network, len(classes), 0, -1 if verifier.mirrors else 1)
            box = (1 - say) * box + say * last.box
            certainty = certainty ** (1 - say) * (first.near * last.near * last.fit) ** (say / 2)
            classes = classes ** (1 - say) * ((first.classes + last.classes) / 2) ** say
        joined.append(Verdict(box, certainty, 1, classes / classes.sum(), len(joined)))
    groups = grouped(sorted(joined, key=lambda verdict: -verdict.near), verifier.merging.same_object)
    leaders = {leader.look for leader, *_ in groups}
    return [(verdict.box, verdict.near * (verdict.look in leaders), verdict.classes) for verdict in joined]


def verify(
    verifier: Verifier, picture: Array, proposals: Array, least_promise: float, looks: int
) -> list[tuple[Array, float, int]]:
    """Each object's box, score and class. One whose class is in doubt is listed for each likely class."""
    rules = verifier.merging
    screened = latest = [look_at(box, picture, verifier.screen, 1, 0, 1) for box in proposals]
    judged = []
    for look in range(1, looks + 1):
        ranked = sorted(latest, key=lambda verdict: -verdict.near * (1 + verdict.fit))
        promising = [verdict for verdict in ranked if verdict.near * (1 + verdict.fit) / 2 >= least_promise]
        direction = -1 if verifier.mirrors and look % 2 else 1
        boxes = [leader.box for leader, *_ in grouped(promising, rules.same_box)]
        latest = [look_at(box, picture, verifier.judge, verifier.class_outputs, look, direction) for box in boxes]
        judged += [verdict for verdict in latest if verdict.near * verdict.fit >= rules.least_score]

    judged.sort(key=lambda verdict: -verdict.near * verdict.fit)
    voters = [verdict for verdict in screened if verdict.near >= rules.least_near]
    things = [merged(group, rules, looks) for group in grouped(judged + voters, rules.same_object) if group[0].look]
    if verifier.expert:
        things = consulted(things, picture, verifier, verifier.expert)
    sets = [(label,) for label in range(len(verifier.thresholds))] + list(verifier.combinations)
    objects = []
    for box, certainty, classes in things:
        rivals = [
            other_certainty
            for other, other_certainty, other_classes in things
            if other_certainty > certainty
            and other_classes.argmax() == classes.argmax()
            and max(shares_inside(box[None], other[None]), shares_inside(other[None], box[None])) > rules.nested
        ]
        for label, threshold in enumerate(verifier.thresholds):
            probability = sum(share for share, labels in zip(classes, sets, strict=True) if label in labels)
            score = certainty * (1 - rules.nested_doubt * max(rivals, default=0)) * probability
            scaled = score * (1 - threshold) / (score * (1 - threshold) + threshold * (1 - score))
            if score >= rules.least_score:
                objects.append((box, scaled * (1 if label in sets[classes.argmax()] else rules.second_class), label))
    return objects
