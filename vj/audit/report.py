"""An audit as a table and a page, in the pixels of the user's own pictures."""

from pathlib import Path
from typing import Any

from vj.audit.second_opinion import Found
from vj.audit.suspects import Label, Problem, Suspect
from vj.evaluation.mistakes import THUMBNAIL, Mistake, thumbnails
from vj.evaluation.rendering import picture_address, render
from vj.formats.annotations.records import Annotation, Picture
from vj.formats.dataset_folder import Background, Dataset
from vj.formats.outputs.folders import OutputFolder
from vj.formats.tables import as_text

FILES = ("suspects.csv", "index.html")
_LABEL_COLUMNS = ("x", "y", "width", "height", "label")
_COLUMNS = ("image", "problem", "suspicion", *_LABEL_COLUMNS, *(f"suggested_{name}" for name in _LABEL_COLUMNS))
_SHOWN = 100
"""Of each problem."""


def write_audit(found: list[Found], dataset: Dataset, folder: OutputFolder) -> None:
    """index.html comes last, so that it can be a Makefile's target."""
    suspects = [(dataset.index.backgrounds[number], suspect) for number, suspect in found]
    galleries = {}
    for problem in Problem:
        of_problem = [pair for pair in suspects if pair[1].problem is problem]
        galleries[problem.name] = {"count": len(of_problem), "shown": _gallery(of_problem[:_SHOWN])}

    folder.start()
    folder.write_table("suspects.csv", _COLUMNS, (_row(entry, suspect) for entry, suspect in suspects))
    folder.write("index.html", render(Path(__file__).with_name("page.html"), thumbnail_width=THUMBNAIL, **galleries))
    folder.finish()


def _row(entry: Background, suspect: Suspect) -> list[object]:
    row: list[object] = [as_text(entry.source), suspect.problem.value, round(float(suspect.suspicion), 3)]
    for label in (suspect.given, suspect.suggested):
        row += [*_box(entry, label), as_text(label.name)] if label else [""] * 5
    return row


def _box(entry: Background, label: Label) -> list[int]:
    return [round(number * entry.shrunk_by) for number in label.box.tolist()]


def _gallery(suspects: list[tuple[Background, Suspect]]) -> list[dict[str, Any]]:
    mistakes = [Mistake(_as_labelled(entry), _box(entry, suspect.suggested), 0, "") for entry, suspect in suspects]
    return [
        {
            "address": picture_address(pixels),
            "path": entry.source,
            "suspicion": suspect.suspicion,
            "given": suspect.given.name if suspect.given else "",
            "suggested": suspect.suggested.name,
            "corner": _box(entry, suspect.given or suspect.suggested)[:2],
        }
        for (entry, suspect), pixels in zip(suspects, thumbnails(mistakes, are_misses=False), strict=True)
    ]


def _as_labelled(entry: Background) -> Picture:
    scale = entry.shrunk_by
    picture = Picture(Path(entry.source), entry.source)
    for x, y, width, height in (item.box for item in entry.truth):
        picture.annotations.append(Annotation(entry.source, (x * scale, y * scale, width * scale, height * scale)))
    return picture
