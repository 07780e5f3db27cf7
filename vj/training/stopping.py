"""Why a training stopped."""

import enum
import re
from dataclasses import dataclass


class Reason(enum.Enum):
    """Each value is the reason's sentence. Checkpoints store these, so a new wording needs a new format version."""

    NEGATIVES_EXHAUSTED = "the backgrounds are used up: only {figure:.0f} of their windows still pass"
    CONVERGED = "hardly any background window scores as high as the {side} objects, so more learners cannot help"
    STALLED = "more learners no longer lower the false alarms at the same {side} recall"
    NO_POSITIVES = "no positives pass any more"
    LEARNER_LIMIT = "it reached the limit of {figure:.0f} learners (cascade: max_learners)"
    TIME_LIMIT = "the time is up; max_learners: {figure:.0f} under cascade gives this model again"

    # Only a staged cascade ends in these ways.
    STAGE_NEGATIVES_EXHAUSTED = (
        "the backgrounds are used up: only {figure:.0f} windows still pass. The cascade is ready to use"
    )
    TARGET_MET = "the target is met: {figure:.2g} of background windows pass. The cascade is ready to use"
    STAGE_LIMIT = "all {figure:.0f} stages are trained"


@dataclass(frozen=True)
class Stop:
    """The end of a training. Code looks at the reason; the sentence is for people."""

    reason: Reason
    figure: float = 0
    """The count or rate that the reason's sentence names, if it names one."""
    remark: str = ""
    """What was done after boosting, such as fitting an SVM."""

    def sentence(self, side: str = "held-out") -> str:
        """`side` says which objects the training was checked on: "held-out" or "training"."""
        sentence = self.reason.value.format(figure=self.figure, side=side)
        return f"{sentence}; {self.remark}" if self.remark else sentence

    @classmethod
    def from_sentence(cls, sentence: str) -> "Stop":
        """The inverse of `sentence`, for what a checkpoint stores."""
        first_number = re.search(r"\d+(\.\d+)?(e-\d+)?", sentence)
        for reason in Reason:
            figure = float(first_number.group()) if first_number and "{figure" in reason.value else 0
            start = cls(reason, figure).sentence()
            if sentence.startswith(start):
                return cls(reason, figure, remark=sentence.removeprefix(start).removeprefix("; "))
        raise ValueError("its reason for stopping is unknown")
