"""The classes in a set of labels, and the user's choice among them."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vj.errors import SettingError, VjError, suggest
from vj.formats.annotations.records import Annotation, Picture
from vj.model.classes import MAX_CLASSES, class_key

_MOST_NAMED = 20


def count_classes(pictures: Iterable[Picture]) -> collections.Counter[str]:
    """Objects for each class, under the first of its spellings in sorted order."""
    counts = collections.Counter(item.label.strip() for picture in pictures for item in picture.annotations)
    spellings = {class_key(name): name for name in sorted(counts, reverse=True) if name}
    merged = collections.Counter[str]()
    for name, count in counts.items():
        if name:
            merged[spellings[class_key(name)]] += count
    return merged


def describe_classes(counts: collections.Counter[str]) -> str:
    """For a message."""
    return ", ".join(f"'{name}' ({count})" for name, count in counts.most_common(_MOST_NAMED))


def keep_classes(pictures: list[Picture], wanted: Sequence[str]) -> list[str]:
    """Drop the objects of other classes, spell each class one way, and return the names, sorted. None wanted means all.

    Objects without a class are of the only one. Among several they are ignored.
    """
    counts = count_classes(pictures)
    names = {class_key(name): name for name in counts}
    for label in wanted:
        if class_key(label) not in names:
            raise SettingError(
                f"no object is labelled '{label}'; {suggest(label, counts) if counts else 'none has a class'}"
            )
    if wanted:
        names = {class_key(label): names[class_key(label)] for label in wanted}
    if len(names) > MAX_CLASSES:
        raise VjError(
            f"the labels hold {len(names):,} classes, and the limit is {MAX_CLASSES:,}; choose some with --label"
        )

    def renamed(annotation: Annotation) -> Annotation:
        if annotation.label.strip():
            return replace(annotation, label=names[class_key(annotation.label)])
        if len(names) > 1:
            return replace(annotation, label="", ignored=True)
        return replace(annotation, label=next(iter(names.values()), ""))

    for picture in pictures:
        kept = (item for item in picture.annotations if class_key(item.label) in names or not item.label.strip())
        picture.annotations = [item if item.label in names.values() else renamed(item) for item in kept]
    return sorted(names.values())


def wanted_classes(label: str | Sequence[str] | None) -> tuple[str, ...]:
    """The library takes one name, several, or None for all."""
    return (label,) if isinstance(label, str) else tuple(label or ())
