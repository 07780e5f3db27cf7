"""What happened to one picture at each step of a detector, and where a given object was lost."""

import numpy as np
from numpy.typing import NDArray

from vj.detection.detector import Detector
from vj.detection.pipelines import VerifiedPipeline
from vj.detection.pyramid import Pyramid
from vj.detection.verification import Looks
from vj.explain.survey import Survey
from vj.explain.window import Window
from vj.formats.images import Pixels
from vj.kernels.verdicts import NEAR
from vj.model.boxes import overlaps, resized, shares_inside
from vj.model.detections import Detections
from vj.parallel import Workers

Box = NDArray[np.float64]

_SAME_OBJECT = 0.4
_LOOSEST = 0.15
_NESTED = 0.8
_NEAR = 0.3
"""A verifier corrects a window that overlaps an object so little."""
_SIZE_SLACK = 1.25


class Story:
    """`everything` is what `found` would be with no threshold."""

    def __init__(self, detector: Detector, picture: Pixels) -> None:
        self.detector = detector
        self.picture = picture
        pipeline = detector.pipeline
        pyramid = Pyramid.of(picture, detector.needs_colour)
        workers = Workers(1)
        self.everything = pipeline.run(pyramid, workers)
        self.found = detector.reported(self.everything)
        cascades = (detector.cascade, *detector.model.more_cascades)
        self.surveys = [
            Survey(cascade, pyramid, pipeline.work(pyramid.shape, cascade.window), detector.model.box)
            for cascade in cascades
        ]
        self.looks: Looks | None = None
        """Those of the verifier, if there is one."""
        if isinstance(pipeline, VerifiedPipeline):
            self.unmerged = pipeline.proposer.propose(pyramid, workers).boxes
            self.looks = pipeline.looks(pyramid, self.unmerged)
        else:
            self.unmerged = resized(pipeline.candidates(pyramid, workers).boxes, detector.model.box)

    @property
    def merged_boxes(self) -> NDArray[np.int32]:
        """Each once, though `everything` lists a box for each of its likely classes."""
        return np.unique(self.everything.boxes, axis=0)

    @property
    def reported_count(self) -> int:
        """How many of those are reported."""
        return len(np.unique(self.found.boxes, axis=0))

    def best_window(self, box: Box) -> Window | None:
        """Of all cascades' windows on that box, the one that got through the greatest share of its stages."""
        least = _NEAR if self.detector.model.verifier else _SAME_OBJECT
        windows = filter(None, (survey.best_window(box, least) for survey in self.surveys))
        return max(windows, key=_share_passed, default=None)

    def why(self, box: Box) -> str:
        """One or two sentences on what became of the object in that box."""
        if found := _on(self.found, box):
            x, y, width, height = found.boxes[0].tolist()
            name = f" as {found.labels[0]}" if found.labels[0] else ""
            return f"It was found{name}, at {x},{y},{width},{height} with a score of {found.scores[0]:g}."
        return self._by_size(box) or self._by_threshold(box) or self._by_cascade(box) or self._after_the_cascade(box)

    def _by_size(self, box: Box) -> str:
        settings = self.detector.settings
        share, _ = self.detector.model.box
        widths = [share * scale.width for survey in self.surveys for scale in survey.scales]
        if not widths:
            return "Excluded by size: the picture is smaller than the smallest window. Try a lower --min-size."
        if box[2] < (settings.min_size or min(widths) / _SIZE_SLACK):
            least = settings.min_size or min(widths)
            return (
                f"Excluded by size: it is {box[2]:g} pixels wide, and the scan starts at {least:.0f}. "
                f"Try --min-size {0.8 * box[2]:.0f}."
            )
        if box[2] > (settings.max_size or _SIZE_SLACK * max(widths)):
            most = settings.max_size or max(widths)
            cure = "Raise --max-size." if settings.max_size else "No larger window fits in the picture."
            return f"Excluded by size: it is {box[2]:g} pixels wide, and the scan ends at {most:.0f}. {cure}"
        return ""

    def _by_threshold(self, box: Box) -> str:
        if not (weak := _on(self.everything, box)):
            return ""
        threshold = self.detector.class_thresholds.get(weak.labels[0], self.detector.threshold)
        if threshold is not None and weak.scores[0] < threshold:
            return (
                f"Excluded by the threshold: it scores {weak.scores[0]:g}, and {threshold:g} is needed. "
                f"--threshold {weak.scores[0]:g} would report it."
            )
        return self._too_few(int(weak.neighbours[0]))

    def _too_few(self, windows: int) -> str:
        needed = self.detector.settings.min_neighbors
        return f"Excluded by --min-neighbors {needed}: only {windows} window(s) on it passed, and more are needed."

    def _by_cascade(self, box: Box) -> str:
        window = self.best_window(box)
        if window is None:
            return "No window was tried on it: it is too flat, or its shape is too far from the window's."
        stage = window.lost_at()
        stages = window.cascade.stages
        if stage is None or stage >= len(stages) - (self.detector.settings.drop_stages or 0):
            return ""
        return (
            f"Lost at stage {stage + 1} of {len(stages)}: the window on it that got furthest has a sum of "
            f"{window.sums()[stage]:.3f} there, and {stages[stage].threshold:.3f} is needed."
        )

    def _after_the_cascade(self, box: Box) -> str:
        fits = overlaps(self.unmerged, box[None])[:, 0]
        if self.looks is None:
            count = int((fits >= _SAME_OBJECT).sum())
            if 0 < count <= (self.detector.settings.min_neighbors or 0):
                return self._too_few(count)
            return "Lost in merging: windows on it passed the cascade, but went into a better box that overlaps it."
        if fits.max(initial=0) < _NEAR:
            return (
                "Lost among the proposals: a window on it passed the cascade, but by less than the preset asks, or "
                "beside a better one. Try --preset thorough."
            )
        near = self.looks.screened[fits >= _NEAR, NEAR].max()
        return (
            f"Lost by the verifier: it was proposed, the screen put the chance of an object there at {near:.1%}, "
            "and no box that the later networks kept lies on it."
        )


def _on(found: Detections, box: Box) -> Detections:
    """A user's box may be much tighter than the model's."""
    fits = overlaps(found.boxes, box[None])[:, 0]
    nested = shares_inside(box[None], found.boxes)[0]
    return found[(fits >= _SAME_OBJECT) | ((fits >= _LOOSEST) & (nested >= _NESTED))].best_first()


def _share_passed(window: Window) -> float:
    stage = window.lost_at()
    return 1 if stage is None else stage / len(window.cascade.stages)
