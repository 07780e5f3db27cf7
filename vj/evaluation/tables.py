"""The tables of a report, which the terminal and the page both show."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from vj.evaluation.picture_errors import PictureErrors
from vj.formats.files import printable

Summary = dict[str, Any]
_MOST_CONFUSED_CLASSES = 20
"""More do not fit side by side; the commonest confusions are then listed."""
_WORST_PICTURES = 20


class Table(NamedTuple):
    """The first column holds the rows' names."""

    title: str
    header: list[str]
    rows: list[list[str]]


def _point(figures: Summary) -> str:
    return f"{figures['recall']:.1f}% with {figures['false_positives']} false"


def _interval(figures: Summary) -> str:
    ends = figures.get("average_precision_interval")
    return "{:.3f} to {:.3f}".format(*ends) if ends else ""


def _threshold(threshold: float | None) -> str:
    return "none" if threshold is None else f"{threshold:g}"


def _column(summary: Summary) -> dict[str, str]:
    """A cell is empty where a source has no such figure."""

    def number(key: str, form: str) -> str:
        return format(summary[key], form) if key in summary else ""

    def at(key: str) -> str:
        if key not in summary:
            return ""
        threshold = summary[key]["threshold"]
        return f"{'by class' if threshold is None else _threshold(threshold)}: {_point(summary[key])}"

    recalls = summary["recall_at_false_positives"]
    has_several = len(summary.get("classes", ())) > 1
    return {
        **{f"Recall at {count} false positives": f"{recall:.1f}%" for count, recall in recalls.items()},
        "Recall at equal error": f"{summary['recall_at_equal_error']:.1f}%",
        "Average precision": "" if has_several else number("average_precision", ".3f"),
        "Mean average precision": number("average_precision", ".3f") if has_several else "",
        "Its 95% interval": _interval(summary),
        "COCO's mean, overlaps 0.5 to 0.95": number("coco_average_precision", ".3f"),
        "Every detection": _point(summary["all"]),
        "At its own threshold": at("at_threshold"),
        "At the suggested threshold": at("suggested"),
        "Error in a picture's counts": number("count_error", ".2f"),
        "Pictures that it was trained on": number("images_trained_on", ",") if summary.get("images_trained_on") else "",
        "Windows scanned": number("windows", ","),
        "Features per window": number("features_per_window", ".1f"),
    }


def side_by_side(summaries: Mapping[str, Summary]) -> Table:
    """A column for each source."""
    columns = list(map(_column, summaries.values()))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return Table("", ["", *map(printable, summaries)], [row for row in rows if any(row[1:])])


def class_tables(summary: Summary) -> list[Table]:
    """Each class's figures, and the confusion table; none for one class."""
    if "confusion" not in summary:
        return []
    rows = [
        [
            printable(label),
            f"{figures['objects']:,}",
            f"{figures['average_precision']:.3f}",
            _interval(figures),
            f"{figures['coco_average_precision']:.3f}" if "coco_average_precision" in figures else "",
            f"{figures['recall']:.1f}%",
            f"{figures['false_positives']:,}",
            f"{figures['count_error']:.2f}",
        ]
        for label, figures in summary["classes"].items()
    ]
    header = ["Class", "Objects", "Average precision", "95% interval", "COCO's", "Found", "False", "Error in counts"]
    return [Table("By class", header, rows), _threshold_table(summary), _confusion_table(**summary["confusion"])]


def _threshold_table(summary: Summary) -> Table:
    rows = []
    for label, figures in summary["classes"].items():
        best = figures.get("suggested")
        suggested = [_threshold(best["threshold"]), _point(best)] if best else ["", ""]
        rows.append([printable(label), _threshold(figures["threshold"]), _point(figures), *suggested])
    return Table("Thresholds", ["Class", "Threshold", "Finds", "Suggested", "Would find"], rows)


def _confusion_table(classes: list[str], counts: list[list[int]]) -> Table:
    names = list(map(printable, classes))
    if len(names) > _MOST_CONFUSED_CLASSES:
        numbers = range(len(names))
        cells = [
            (counts[true][found], names[true], names[found]) for true in numbers for found in numbers if true != found
        ]
        worst = sorted(cells, reverse=True)[:_MOST_CONFUSED_CLASSES]
        rows = [[true, found, str(count)] for count, true, found in worst if count]
        return Table("Commonest confusions", ["True class", "Found as", "Objects"], rows)
    # Columns go by the rows' numbers, as names would make the table too wide.
    numbers_shown = [str(number) for number in range(1, len(names) + 1)]
    row_names = [*(f"{number} {name}" for number, name in zip(numbers_shown, names, strict=True)), "no object"]
    rows = [[name, *(str(count or ".") for count in row)] for name, row in zip(row_names, counts, strict=True)]
    return Table("Confusion", ["True class, found as", *numbers_shown, "missed"], rows)


def size_table(summary: Summary) -> Table:
    """Recall for each band of widths."""
    bands = summary.get("recall_by_width", [])
    rows = [[f"{band['from']} to {band['to']}", str(band["objects"]), f"{band['recall']:.1f}%"] for band in bands]
    return Table("Recall by size", ["Width in pixels", "Objects", "Recall"], rows)


def worst_pictures_table(pictures: Sequence[PictureErrors]) -> Table:
    """The first few that have any error."""
    worst = [picture for picture in pictures[:_WORST_PICTURES] if picture.errors]
    rows = [[printable(picture.path), *map(str, picture[1:])] for picture in worst]
    header = ["Picture", "Objects", "Found", "Missed", "False alarms", "Wrong class"]
    return Table("Pictures with the most errors", header, rows)
