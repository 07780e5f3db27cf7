"""Curves as pictures."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from vj.evaluation.curve import Curve
from vj.formats.files import printable
from vj.formats.outputs.kinds import FIGURE_STAMP

_LONGEST_NAME = 50
_LONGEST_IN_A_COLUMN = 34
_MOST_IN_A_LEGEND = 20
_LINES = ("-", "--", ":")
"""There are ten colours."""


def _axes(title: str, across: str, up: str) -> Axes:
    axes = Figure(figsize=(6.4, 5), dpi=110, layout="constrained").subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    return axes


def _finished(axes: Axes, names: list[str]) -> bytes:
    names = list(map(printable, names))
    names = [name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}" for name in names]
    legend = axes.figure.legend(
        axes.get_lines()[:_MOST_IN_A_LEGEND],
        names[:_MOST_IN_A_LEGEND],
        loc="outside lower center",
        ncols=1 if len(names) < 4 or max(map(len, names)) > _LONGEST_IN_A_COLUMN else 3,
        fontsize="medium" if len(names) < 4 else "x-small",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        axes.figure.savefig(buffer, format="png", metadata={"Software": FIGURE_STAMP})
    return buffer.getvalue()


def roc_png(
    curves: Mapping[str, Curve],
    title: str,
    points: Mapping[str, tuple[Sequence[int], Sequence[float]]] | None = None,
    most: int = 0,
) -> bytes:
    """`points` are other people's false positives and recalls; `most` cuts the plot off at so many false positives."""
    axes = _axes(title, "False positives", "Recall (%)")
    most = most or max(10, *(int(curve.false_positives.max(initial=0)) for curve in curves.values()))
    for curve in curves.values():
        recall = 100 * np.concatenate([[0], curve.recall])
        axes.step(
            [0, *curve.false_positives, max(most, curve.false_positives.max(initial=0))],
            [*recall, recall[-1]],
            where="post",
        )
    for published, marker in zip((points or {}).values(), "o^sv", strict=False):
        axes.plot(*published, marker, color="black", fillstyle="none")
    lowest = min(100 * curve.recall_at(1) for curve in curves.values())
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.set(xlim=(0, most), ylim=(max(10 * (lowest // 10) - 10, 0), 100.5))
    return _finished(axes, [*curves, *(points or ())])


def precision_recall_png(curves: Mapping[str, Curve], title: str) -> bytes:
    """One line for each curve."""
    axes = _axes(title, "Recall (%)", "Precision (%)")
    for number, curve in enumerate(curves.values()):
        precision = np.concatenate([curve.precision[:1], curve.precision]) if len(curve.hits) else np.zeros(1)
        axes.step(
            100 * np.concatenate([[0], curve.recall]),
            100 * precision,
            where="pre",
            linestyle=_LINES[number // 10 % len(_LINES)],
        )
    axes.set(xlim=(0, 100), ylim=(0, 101))
    return _finished(axes, list(curves))
