"""Assessments of one test set, side by side: as text for the terminal, and as a folder of files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vj.evaluation import tables
from vj.evaluation.assessment import Assessment
from vj.evaluation.picture_errors import PictureErrors
from vj.formats.files import printable
from vj.formats.outputs.folders import OutputFolder
from vj.formats.tables import as_text, text_table

Named = Mapping[str, Assessment]
REPORT_FILES = ("roc.png", "precision-recall.png", "roc.csv", "pictures.csv", "summary.json", "index.html")
_CURVE_COLUMNS = ("threshold", "false_positives", "hits", "recall", "precision", "source")
_PICTURE_COLUMNS = ("image", *PictureErrors._fields[1:], "source")


def _title(assessments: Named) -> str:
    first = next(iter(assessments.values()))
    protocol = first.protocol
    classes = f" of {len(first.curves)} classes" if len(first.curves) > 1 else ""
    return (
        f"{first.picture_count} images, {first.curve.objects} objects{classes}; {protocol.name}: {protocol.description}"
    )


def as_text_tables(assessments: Named) -> str:
    """For the terminal."""
    summaries = {name: assessment.summary() for name, assessment in assessments.items()}
    overview = tables.side_by_side(summaries)
    parts = [_title(assessments), text_table(overview.header, overview.rows)]
    for name, summary in summaries.items():
        for title, header, rows in tables.class_tables(summary):
            parts.append(f"{title}, for {printable(name)}:\n{text_table(header, rows)}")
    return "\n\n".join(parts)


def as_json(assessments: Named) -> str:
    """One summary, or several by name."""
    summaries = {name: assessment.summary() for name, assessment in assessments.items()}
    return json.dumps(summaries if len(summaries) > 1 else next(iter(summaries.values())), indent=2)


def write_report(assessments: Named, folder: OutputFolder, commands: Mapping[str, Mapping[str, str]]) -> None:
    """index.html comes last, so that it can be a Makefile's target."""
    from vj.evaluation.page import page

    plots = _plots(assessments)
    folder.start()
    for name, data in plots.items():
        folder.write(name, data)
    folder.write_table("roc.csv", _CURVE_COLUMNS, _curve_rows(assessments))
    folder.write_table("pictures.csv", _PICTURE_COLUMNS, _picture_rows(assessments))
    folder.write("summary.json", f"{as_json(assessments)}\n".encode())
    folder.write("index.html", page(assessments, _title(assessments), plots, commands))
    folder.finish()


def _curve_rows(assessments: Named) -> Iterator[Sequence[Any]]:
    for name, assessment in assessments.items():
        curve = assessment.curve
        columns = curve.thresholds, curve.false_positives, curve.hits, curve.recall.round(6), curve.precision.round(6)
        for row in zip(*(column.tolist() for column in columns), strict=True):
            yield *row, as_text(name)


def _picture_rows(assessments: Named) -> Iterator[Sequence[Any]]:
    for name, assessment in assessments.items():
        for path, *counts in assessment.picture_errors:
            yield as_text(str(path)), *counts, as_text(name)


def _plots(assessments: Named) -> dict[str, bytes]:
    """A lone source's precision is drawn class by class."""
    from vj.evaluation.plots import precision_recall_png, roc_png

    first, *others = assessments.values()
    if others or len(first.curves) == 1:
        lines = {f"{name} (AP {result.average_precision:.3f})": result.curve for name, result in assessments.items()}
    else:
        lines = {f"{label} (AP {first.average_precisions[label]:.3f})": curve for label, curve in first.curves.items()}
    return {
        "roc.png": roc_png({name: assessment.curve for name, assessment in assessments.items()}, "ROC"),
        "precision-recall.png": precision_recall_png(lines, "Precision and recall"),
    }
