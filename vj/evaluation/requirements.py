"""Figures that an assessment must reach, such as ap=0.8, recall@10=92 or ap:dog=0.9."""

import re
from typing import TYPE_CHECKING, NamedTuple

from vj.errors import SettingError, suggest
from vj.model.classes import class_key

if TYPE_CHECKING:
    from vj.evaluation.assessment import Assessment

_FORM = re.compile(
    r"(?P<figure>[\w\s-]+?)\s*(?:@\s*(?P<at>\d{1,9})\s*)?(?::(?P<label>.+?))?"
    r"(?P<sign>>=|<=|=|:)\s*(?P<limit>\d+\.?\d*|\.\d+)\s*(?P<percent>%?)"
)
_SHARES = ("ap", "coco_ap")
_PERCENTAGES = ("recall", "equal_error")
_UPPER_LIMITS = ("false_positives", "count_error")
_OTHER_NAMES = {
    **dict.fromkeys(("average_precision", "mean_average_precision", "map"), "ap"),
    **dict.fromkeys(("coco", "coco_average_precision"), "coco_ap"),
    "recall_at_equal_error": "equal_error",
    "fp": "false_positives",
}
_EXAMPLES = (
    "ap=0.8, ap:CLASS=0.9, coco_ap=0.5, recall@10=92, recall=90, equal_error=97, false_positives=20 or count_error=1"
)


class Requirement(NamedTuple):
    """One --require."""

    figure: str
    at: int | None
    """The number of false positives, for a recall."""
    label: str | None
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Raises SettingError for what cannot be meant."""
        match = _FORM.fullmatch(text.strip())
        words = re.sub(r"[\s-]+", "_", match["figure"].lower()) if match else ""
        figure = _OTHER_NAMES.get(words, words)
        wrong_sign = ">=" if figure in _UPPER_LIMITS else "<="
        is_known = figure in (*_SHARES, *_PERCENTAGES, *_UPPER_LIMITS)
        if not match or not is_known or match["sign"] == wrong_sign or (match["at"] and figure != "recall"):
            raise SettingError(f"cannot require '{text}'; write {_EXAMPLES}")
        limit = float(match["limit"]) / (100 if figure in _SHARES and match["percent"] else 1)
        if figure in _SHARES and limit > 1:
            raise SettingError(f"cannot require '{text}': average precision runs from 0 to 1")
        if figure in _PERCENTAGES and 0 < limit <= 1 and not match["percent"]:
            raise SettingError(f"cannot require '{text}': recall is in percent; write {100 * limit:g} or {limit:g}%")
        return cls(figure, int(match["at"]) if match["at"] else None, match["label"], limit)

    def shortfall(self, assessment: "Assessment") -> str:
        """Empty if it is met."""
        value = self._value(assessment)
        is_met = value <= self.limit if self.figure in _UPPER_LIMITS else value >= self.limit - 1e-9
        name = self.figure + ("" if self.at is None else f"@{self.at}") + (f" of {self.label}" if self.label else "")
        return "" if is_met else f"{name} is {value:.4g}, where {self.limit:g} is required"

    def _value(self, assessment: "Assessment") -> float:
        """Plain recall and false positives are at the model's threshold, or else of all detections."""
        label = self._class_in(assessment)
        if self.figure == "ap":
            return assessment.average_precision if label is None else assessment.average_precisions[label]
        if key := {"coco_ap": "coco_average_precision", "count_error": "count_error"}.get(self.figure):
            summary = assessment.summary()
            figures = summary if label is None else summary.get("classes", {}).get(label, {})
            if key not in figures:
                raise SettingError(f"cannot require {self.figure}: it is not measured under this protocol")
            return figures[key]
        curve = assessment.curve if label is None else assessment.curves[label]
        recall, false_positives = assessment.at_own_threshold(label)
        return {
            "recall": 100 * (recall if self.at is None else curve.recall_at(self.at)),
            "equal_error": 100 * curve.recall_at_equal_error,
            "false_positives": false_positives,
        }[self.figure]

    def _class_in(self, assessment: "Assessment") -> str | None:
        if self.label is None:
            return None
        names = {class_key(name): name for name in assessment.curves}
        if class_key(self.label) not in names:
            raise SettingError(f"cannot require a figure of '{self.label}'; {suggest(self.label, assessment.curves)}")
        return names[class_key(self.label)]
