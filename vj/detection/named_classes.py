"""A model's classes as a user names them: to report only some, or to give each a threshold."""

from collections.abc import Mapping, Sequence

from vj.errors import SettingError, suggest
from vj.model.classes import class_key
from vj.model.scan_settings import Threshold, Thresholds


def class_called(name: str, classes: Sequence[str]) -> str:
    """The model's own spelling of it."""
    if not classes:
        raise SettingError(f"no class '{name}', for the model names no classes")
    if name in classes:
        return name
    for known in classes:
        if class_key(known) == class_key(name):
            return known
    raise SettingError(f"no class '{name}'; {suggest(name, classes)}")


def thresholds_over(changes: Mapping[str, Threshold], below: Thresholds | None, classes: Sequence[str]) -> Thresholds:
    """Classes that are not named keep what they have below. It is one threshold if all then have the same."""
    thresholds = {
        name: below.get(name, "none") if isinstance(below, dict) else "none" if below is None else below
        for name in classes or [""]
    }
    thresholds |= {class_called(name, classes): threshold for name, threshold in changes.items()}
    first, *others = set(thresholds.values())
    return thresholds if others else first
