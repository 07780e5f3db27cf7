"""Agree on the classes of the truth and the detections, so that one class's never count for another."""

from collections.abc import Sequence

import numpy as np

from vj.errors import SettingError
from vj.evaluation.records import Found
from vj.formats.annotations.classes import count_classes, describe_classes, keep_classes
from vj.formats.annotations.records import Picture
from vj.model.classes import class_key
from vj.progress import Progress


def classes_of_models(models: set[str], pictures: list[Picture]) -> dict[str, str]:
    """Models without class names are often called after their classes. If one here is, all are taken to be."""
    true_keys = set(map(class_key, count_classes(pictures)))
    are_classes = any(class_key(model) in true_keys for model in models)
    return {model: model if are_classes else "" for model in models}


def agree_on_classes(
    pictures: list[Picture], found_classes: set[str], wanted: Sequence[str], progress: Progress
) -> dict[str, str]:
    """Keep the wanted objects in `pictures`, and return the true class for each found one that is scored.

    An empty name among the `found_classes` stands for detections without a class.
    """
    counts = count_classes(pictures)
    named = {class_key(name): name for name in found_classes if name}
    # YOLO's labels without their list of names have only numbers.
    is_unnamed = len(counts) <= 1 and all(name.isdecimal() for name in counts)
    if is_unnamed and named and not any(name.isdecimal() for name in named):
        [true_class] = keep_classes(pictures, ()) or [""]
        chosen = [name for key, name in named.items() if not wanted or key in map(class_key, wanted)]
        if len(chosen) != 1:
            raise SettingError(
                f"the labels name no class; say which it is with --label: {', '.join(sorted(named.values()))}"
            )
        return dict.fromkeys([*chosen, ""], true_class)

    true_classes = {class_key(name): name for name in keep_classes(pictures, wanted)}
    if "" in found_classes and len(true_classes) > 1:
        raise SettingError(
            f"the labels hold {len(true_classes)} classes, and the detections name none; "
            f"choose one with --label: {describe_classes(counts)}"
        )
    if not true_classes and len(named) == 1:
        return dict.fromkeys(found_classes, "")
    others = sorted(name for key, name in named.items() if key not in true_classes)
    if others and not wanted:
        progress.warn(f"The labels have no {', '.join(map(repr, others[:20]))}, so those detections are not scored.")
    scored = {name: true_classes[class_key(name)] for name in found_classes if class_key(name) in true_classes}
    return scored | {"": next(iter(true_classes.values()), "")}


def with_true_classes(found: Found, true_classes: dict[str, str]) -> Found:
    """Those that are scored, under the truth's names."""
    labels = found.detections.labels
    is_scored = np.array([label in true_classes for label in labels], bool)
    return found.pick(is_scored, labels=np.array([true_classes[label] for label in labels[is_scored]], object))
