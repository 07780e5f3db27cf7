"""The report as one HTML page, which holds its own pictures and runs no script."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vj.evaluation import tables
from vj.evaluation.assessment import Assessment
from vj.evaluation.mistakes import THUMBNAIL, Mistake, thumbnails, worst_false_positives, worst_misses
from vj.evaluation.rendering import data_address, picture_address, render

_SHOWN = 24


def _gallery(mistakes: list[Mistake], are_misses: bool) -> list[dict[str, Any]]:
    return [
        {
            "address": picture_address(pixels),
            "score": f"score {mistake.score:.4g}" if math.isfinite(mistake.score) else "not found",
            "width": round(mistake.box[2]),
            "label": mistake.label,
            "path": mistake.picture.path,
        }
        for mistake, pixels in zip(mistakes, thumbnails(mistakes, are_misses), strict=True)
    ]


def page(
    assessments: Mapping[str, Assessment],
    title: str,
    plots: Mapping[str, bytes],
    commands: Mapping[str, Mapping[str, str]],
) -> bytes:
    """`commands` store each model's suggested thresholds, and are listed by their purposes."""
    summaries = {name: assessment.summary() for name, assessment in assessments.items()}
    sections = [
        {
            "name": name,
            "warning": assessment.trained_on and assessment.trained_on.warning(assessment.picture_count),
            "threshold": assessment.working_threshold if math.isfinite(assessment.working_threshold) else None,
            "has_class_thresholds": bool(assessment.class_thresholds),
            "suggested": summaries[name].get("suggested"),
            "commands": commands.get(name, {}),
            "tables": [
                *tables.class_tables(summaries[name]),
                tables.size_table(summaries[name]),
                tables.worst_pictures_table(assessment.picture_errors),
            ],
            "false_positives": _gallery(
                worst_false_positives(assessment, _SHOWN, only_reported=True), are_misses=False
            ),
            "misses": _gallery(worst_misses(assessment, _SHOWN), are_misses=True),
        }
        for name, assessment in assessments.items()
    ]
    return render(
        Path(__file__).with_name("page.html"),
        title=title,
        overview=tables.side_by_side(summaries),
        plots={name: data_address(data, "png") for name, data in plots.items()},
        sections=sections,
        thumbnail_width=THUMBNAIL,
    )
