"""Viola and Jones's ROC: move the last stage's threshold, then drop that stage and move the one before."""

from collections.abc import Callable
from typing import cast

import numpy as np

from vj.detection.candidates import Candidates
from vj.detection.detector import Detector
from vj.detection.pipelines import PlainPipeline
from vj.detection.pyramid import Pyramid
from vj.detection.sweep import Finder
from vj.errors import SettingError
from vj.evaluation.curve import Curve
from vj.formats.annotations.records import Picture
from vj.model.detections import Detections
from vj.parallel import Workers

_THRESHOLDS_A_STAGE = 20
_DROPPED = 10


def paper_curve(
    finder: Finder, pictures: list[Picture], score: Callable[[list[Detections]], Curve], jobs: int | None
) -> Curve:
    """Windows are merged afresh at each point, and every box counts, whatever its score.

    A point's "threshold" is the number of stages kept, plus the share of the last one's windows that are cut.
    """
    if not isinstance(finder, Detector) or not isinstance(finder.pipeline, PlainPipeline):
        raise SettingError("the paper's ROC is for one plain cascade, without sweeps")
    stages = len(finder.cascade.stages)
    dropped = min(max(finder.settings.drop_stages or 0, _DROPPED), stages // 2)
    detector = finder.with_settings(threshold="none", drop_stages=dropped)
    pipeline = cast(PlainPipeline, detector.pipeline)

    def scan(picture: Picture) -> tuple[Candidates, tuple[int, ...]]:
        pyramid = Pyramid.of(picture.path, detector.needs_colour)
        return pipeline.candidates(pyramid, Workers(1)), pyramid.shape

    with Workers(jobs) as workers:
        scans = list(workers.map(scan, pictures))

    points = []
    objects = 0
    for left in range(dropped + 1):
        of_stage = [(candidates.pick(candidates.stages_left == left), shape) for candidates, shape in scans]
        sums = np.concatenate([candidates.sums for candidates, _ in of_stage])
        for cut in np.arange(_THRESHOLDS_A_STAGE) / _THRESHOLDS_A_STAGE:
            least = float(np.quantile(sums, cut)) if len(sums) else 0.0
            merged = (pipeline.suppress(passed.pick(passed.sums >= least), shape) for passed, shape in of_stage)
            curve = score(list(map(detector.reported, merged)))
            points.append((curve.false_positives.max(initial=0), -curve.hits.max(initial=0), stages - left + cut))
            objects = curve.objects

    false_positives, negated_hits, places = np.array(sorted(points)).T
    hits = -negated_hits.astype(int)
    is_better = np.diff(np.maximum.accumulate(hits), prepend=0) > 0
    return Curve(places[is_better], hits[is_better], false_positives[is_better].astype(int), objects)
