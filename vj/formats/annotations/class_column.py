"""Which of a table's other columns names the objects' classes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from vj.formats.annotations.collector import Collector
from vj.model.classes import class_key

_USUAL = ("label", "class", "class_name", "classname", "label_name", "labelname", "category", "category_name", "name")
_TELLING_WORDS = {"class", "classes", "cls", "label", "labels", "category", "type", "kind", "species", "tag", "tags"}


def usual_class_column(names: Iterable[str]) -> str:
    """The column that is named as classes usually are, or else one with a word like that; or nothing."""
    names = list(names)
    telling = [name for name in names if _TELLING_WORDS.intersection(name.split("_"))]
    return next((name for name in (*_USUAL, *telling) if name in names), "")


def choose_class_column(rows: Sequence[Mapping[str, str]], names: list[str], path: Path, collector: Collector) -> str:
    """Of the columns `names`. No column that could tell objects apart is passed over without a note."""
    values = {name: {row[name] for row in rows if row.get(name)} for name in names}
    chosen = usual_class_column(name for name in names if values[name])
    if chosen in _USUAL:
        return chosen
    wanted = set(map(class_key, collector.wishes.classes))
    asked_for = (name for name in names if wanted and wanted <= set(map(class_key, values[name])))
    chosen = next(asked_for, chosen)
    if chosen:
        collector.note(f"{path}: classes are taken from the column '{chosen}'")
        return chosen
    for name in names:
        are_fractions = any("." in value and value.replace(".", "").isdecimal() for value in values[name])
        are_serial = len(values[name]) > 20 and 2 * len(values[name]) > len(rows)
        if len(values[name]) > 1 and not are_fractions and not are_serial:
            collector.note(f"{path}: the column '{name}' is not read; if it names classes, call it 'label'")
    return ""
