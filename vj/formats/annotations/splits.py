"""Which part of a set is for training and which for testing, by the names of its folders and files."""

import enum
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from vj.formats.files import relative_path

Item = TypeVar("Item")


class Split(enum.Enum):
    """The words that name each part."""

    TRAIN = ("train", "training")
    VALIDATION = ("val", "valid", "validation", "validate", "dev", "eval")
    TEST = ("test", "testing")
    TRAIN_AND_VALIDATION = ("trainval",)


_BY_WORD = {word: split for split in Split for word in split.value}
_FOR_TRAINING = (Split.TRAIN, Split.TRAIN_AND_VALIDATION)
_FOR_TESTING = (Split.TEST, Split.VALIDATION, *_FOR_TRAINING)


def split_named(name: str) -> Split | None:
    """As in train2017, WIDER_val or instances_test.json. A name of two parts, such as train_test_data, is of none."""
    splits = {_BY_WORD[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _BY_WORD}
    return splits.pop() if len(splits) == 1 else None


def split_below(path: Path, folder: Path) -> Split | None:
    """By the first name on the way from a folder down to `path` that tells."""
    parts = Path(relative_path(path, folder)).parts
    return next(filter(None, map(split_named, parts)), None)


def choose_split(splits: Iterable[Split | None], for_training: bool) -> Split | None:
    """The part that is meant, if there are several."""
    present = set(splits) - {None}
    if len(present) < 2:
        return None
    return next((split for split in (_FOR_TRAINING if for_training else _FOR_TESTING) if split in present), None)


def of_chosen_split(items: list[Item], split_of: Callable[[Item], Split | None], for_training: bool) -> list[Item]:
    """Items of no part at all go with the training one, so that no test holds what was trained on."""
    splits = [split_of(item) for item in items]
    chosen = choose_split(splits, for_training)
    if chosen is None:
        return items
    wanted = (chosen, None) if for_training else (chosen,)
    return [item for item, split in zip(items, splits, strict=True) if split in wanted]
