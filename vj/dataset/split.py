"""Hold out part of the data, keeping each picture's objects, and near-duplicates, on one side."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

MAX_HELD_OUT = 2500
_SIDE = 12
_ALIKE = 0.85
_BUCKET = 1024
_SHUFFLES = 8
_THUMBNAIL = 48
_GROUND_TOLERANCE = 12
_PLAIN_RIM = 0.8
_FEW_SILHOUETTES = 3

Numbers = NDArray[np.intp]


def likeness_of(picture: Pixels) -> Pixels:
    """A small grey picture to tell copies by. A lone object on a plain ground goes by its inside.

    Its outline would outweigh all else, and is alike for any two things of one kind.
    """
    small = cv2.resize(picture, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    ground = np.median(rim)
    if (np.abs(rim - ground) <= _GROUND_TOLERANCE).mean() >= _PLAIN_RIM:
        is_object = (np.abs(small - ground) > _GROUND_TOLERANCE).view(np.uint8)
        inside = cv2.erode(is_object, np.ones((3, 3), np.uint8))
        if inside.any() and cv2.connectedComponents(is_object)[0] - 1 <= _FEW_SILHOUETTES:
            x, y, width, height = cv2.boundingRect(inside)
            small = np.where(inside, small, np.uint8(small[inside > 0].mean()))[y : y + height, x : x + width]
    return np.asarray(cv2.resize(small, (2 * _SIDE, 2 * _SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def _descriptors(windows: Pixels) -> NDArray[np.float32]:
    """Unit vectors of middling detail: lighting is shared by strangers, and the finest detail is lost to jitter."""
    details = np.empty((len(windows), _SIDE, _SIDE), np.float32)
    for detail, window in zip(details, windows, strict=True):
        small = cv2.resize(window.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        detail[:] = cv2.GaussianBlur(small, (0, 0), 0.6) - cv2.GaussianBlur(small, (0, 0), 1.5)
    details = _unit(details)
    if len(details) >= 20:
        mean = details.mean(axis=0)
        details = _unit(details - (mean + mean[:, ::-1]) / 2)
    return details


def _unit(details: NDArray[np.float32]) -> NDArray[np.float32]:
    return details / np.maximum(np.linalg.norm(details, axis=(1, 2), keepdims=True), 1e-6)


def _buckets(points: NDArray[np.float32], members: Numbers, rng: np.random.Generator) -> Iterator[Numbers]:
    """Halve along random lines. Close points seldom part, and only those in one bucket are compared."""
    if len(members) <= _BUCKET:
        yield members
        return
    first, second = points[rng.choice(members, 2, replace=False)]
    ordered = members[np.argsort(points[members] @ (first - second), kind="stable")]
    for half in np.array_split(ordered, 2):
        yield from _buckets(points, half, rng)


def near_duplicates(windows: Pixels) -> Numbers:
    """Pairs of windows that look like copies, mirrors or jitters of one picture; enough to link each family."""
    details = _descriptors(windows)
    plain = details.reshape(len(details), -1)
    mirrored = details[:, :, ::-1].reshape(len(details), -1)
    rng = np.random.default_rng(0)
    pairs = []
    for _ in range(_SHUFFLES if len(windows) > _BUCKET else 1):
        for members in _buckets(plain + mirrored, np.arange(len(windows)), rng):
            alike = np.maximum(plain[members] @ plain[members].T, plain[members] @ mirrored[members].T) > _ALIKE
            found = np.argwhere(np.triu(alike, 1))
            if len(found) > 8 * len(members):
                found = np.column_stack([np.arange(len(members)), families(len(members), found)])
            pairs.append(members[found])
    return np.concatenate(pairs)


def families(count: int, pairs: Numbers) -> Numbers:
    """For each of `count` things, the lowest number that the pairs connect it to."""
    roots = np.arange(count)
    while True:
        first, second = roots[pairs].T
        if (first == second).all():
            return roots
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while (roots[roots] != roots).any():
            roots = roots[roots]


def hold_out(family: Numbers, share: float) -> NDArray[np.bool_]:
    """Whole families, up to about that share of all. Nothing is held out of a single family."""
    sizes = np.bincount(family)
    wanted = min(max(round(share * len(family)), 1), MAX_HELD_OUT)
    chosen = np.zeros(len(sizes), bool)
    taken = 0
    for number in np.random.default_rng(0).permutation(np.flatnonzero(sizes)).tolist():
        if taken < wanted and taken + sizes[number] <= min(1.5 * wanted, len(family) / 2):
            chosen[number] = True
            taken += int(sizes[number])
    if not taken and np.count_nonzero(sizes) > 1:
        chosen[np.where(sizes > 0, sizes, len(family)).argmin()] = True
    return chosen[family]


def hold_out_of_each_class(family: Numbers, classes: Numbers, share: float) -> NDArray[np.bool_]:
    """Whole families, so that about that share of each class is held out, and never more than half of any.

    The rarest class chooses first, as in the stratification of Sechidis, Tsoumakas and Vlahavas (2011).
    """
    if not classes.any():
        return hold_out(family, share)
    counts = np.zeros((family.max() + 1, classes.max() + 1), np.intp)
    np.add.at(counts, (family, classes), 1)
    totals = counts.sum(axis=0)
    wanted = np.maximum(np.rint(totals * min(share, MAX_HELD_OUT / len(family))), 1)
    order = np.random.default_rng(0).permutation(len(counts))
    chosen = np.zeros(len(counts), bool)
    taken = np.zeros_like(totals)
    for label in np.argsort(totals, kind="stable").tolist():
        for number in order[counts[order, label] > 0].tolist():
            if taken[label] >= wanted[label]:
                break
            after = taken + counts[number]
            if not chosen[number] and (after <= np.minimum(totals / 2, 2 * wanted + 5)).all():
                chosen[number] = True
                taken = after
    return chosen[family]


def split_positives(
    windows: Pixels, pictures: Numbers, likenesses: Pixels, share: float, classes: Numbers
) -> tuple[NDArray[np.bool_], Numbers]:
    """Which objects are held out, and the pairs of pictures that are near-duplicates. `likenesses` has one a picture.

    Pictures whose objects look alike stay together if enough can then be held out; else near-duplicates do.
    """
    by_objects = families(len(likenesses), pictures[near_duplicates(windows)])
    twins = near_duplicates(likenesses)
    twins = twins[(twins[:, 0] != twins[:, 1]) & (by_objects[twins[:, 0]] == by_objects[twins[:, 1]])]
    by_picture = hold_out_of_each_class(pictures, classes, share)
    for family in (by_objects, families(len(likenesses), twins)):
        held = hold_out_of_each_class(family[pictures], classes, share)
        if 3 * held.sum() >= by_picture.sum() and set(classes[held]) >= set(classes[by_picture]):
            return held, twins
    return by_picture, twins
