"""How the cascades in front of a verifier are shaped, configured and tuned. They treat all classes as one."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.detection.proposals import Proposals, Proposer
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.errors import SettingError
from vj.model.boxes import overlaps
from vj.model.cascade import TABLE_UNIT, Cascade
from vj.model.config import BoostingSettings, CascadeSettings, Config, Jitter, MiningSettings
from vj.model.scan_settings import ScanSettings
from vj.parallel import Workers
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.recipe import MERGING

Window = tuple[int, int]

SCAN = ScanSettings(scale_factor=1.4, step=2)
"""Coarser than a plain cascade's, since the verifier corrects the boxes."""
_COARSE_SCAN = ScanSettings(scale_factor=1.6, step=3)
COARSE_SURVIVORS = 270
BOX_SHARE = 0.8
"""A proposal's share of its window's width and height. The rest lets the cascade see the object's outline."""
NEAR_OVERLAP = 0.35
"""The verifier corrects a proposal that overlaps an object so little."""
RECALL_GIVEN_UP = 0.02
SURVIVORS = 1200
"""So many windows of an average picture pass each cascade while the verifier learns."""

_MOST_WINDOWS = 2
_FAR_SHAPE = math.log(2.5)
"""A box whose aspect is this many times off a window's overlaps it by 0.46 at best."""
_FAR_SHARE = 0.05
_LEAST_SIDE = 12
_MOST_SIDE = 16
_SHORTEST_SIDE = 8
_BELOW_THE_SMALLEST = 0.8
_ABOVE_THE_SMALLEST = 1.25
"""A proposal may be this much larger than its object."""
_COSTLY_SIZE = 20
"""A scan's time grows with the inverse square of its least size."""
_LEARNERS = 64
_SAMPLES = 6000
_EAGERNESS = 0.22
_PICTURES_TO_TUNE = 16
_NO_THRESHOLD = -1e6
_FEWEST_PROPOSALS = 64
_FEWER_SURVIVORS = (600, 300)
_OBJECTS_GIVEN_UP = 0.005
_OBJECTS_TO_TRUST = 25
"""With fewer held-out objects, only the first of those cuts is tried."""


def _log_aspects(boxes: Boxes) -> NDArray[np.float64]:
    return np.log(boxes[:, 2] / boxes[:, 3])


def _sizes(boxes: Boxes) -> NDArray[np.float64]:
    return np.sqrt(boxes[:, 2] * boxes[:, 3])


def choose_windows(boxes: Boxes) -> list[Window]:
    """As few shapes as leave hardly any box far from all. The verifier corrects the rest, and each shape is a scan."""
    aspects = _log_aspects(boxes)
    for count in range(1, _MOST_WINDOWS + 1):
        # Each window serves an equal part of the range of aspects.
        low, high = np.quantile(aspects, [0.05, 0.95])
        centres = low + (high - low) * (np.arange(count) + 0.5) / count
        if (np.abs(aspects[:, None] - centres).min(axis=1) > _FAR_SHAPE).mean() <= _FAR_SHARE:
            break
    side = np.clip(np.quantile(_sizes(boxes), 0.1) / BOX_SHARE, _LEAST_SIDE, _MOST_SIDE)
    stretches = np.exp(centres / 2).clip(1 / 4, 4)
    windows = [(max(round(side * by), _SHORTEST_SIDE), max(round(side / by), _SHORTEST_SIDE)) for by in stretches]
    return [windows[number] for number in np.unique(nearest_windows(boxes, windows))]


def nearest_windows(boxes: Boxes, windows: Sequence[Window]) -> NDArray[np.intp]:
    """For each box, the number of the window whose cascade learns it. The other cascades ignore it."""
    window_aspects = np.log([width / height for width, height in windows])
    return np.abs(_log_aspects(boxes)[:, None] - window_aspects).argmin(axis=1)


def reshaped(boxes: Boxes, window: Window) -> Boxes:
    """Boxes of the same centre and area in the window's shape, which is the closest that a proposal can come."""
    sizes = _sizes(boxes)[:, None] * np.array(window) / math.sqrt(math.prod(window))
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - sizes) / 2, sizes])


def smallest_object(pictures: Sequence[LabelledPicture]) -> tuple[float, float]:
    """How small an object the scan looks for: in pixels, and as a share of the picture's longer side."""
    pixels = np.concatenate([_sizes(picture.boxes) for picture in pictures])
    shares = np.concatenate([_sizes(picture.boxes) / max(picture.planes.shape[:2]) for picture in pictures])
    classes = np.concatenate([picture.classes for picture in pictures])
    least = min(_least_size(pixels[classes == label]) for label in np.unique(classes))
    least_share = least * float(np.quantile(shares, 0.02) / np.quantile(pixels, 0.02))
    return round(float(least), 1), round(least_share, 4)


def _least_size(sizes: NDArray[np.float64]) -> float:
    """A size that reaches a class's smallest object, with a margin where that is cheap.

    Only below _COSTLY_SIZE may the smallest twentieth of a class lie out of reach.
    """
    smallest, smaller, small = np.quantile(sizes, [0, 0.02, 0.05]).tolist()
    with_margin = min(_BELOW_THE_SMALLEST * smaller, _ABOVE_THE_SMALLEST * smallest)
    return max(with_margin, min(_ABOVE_THE_SMALLEST * small, _COSTLY_SIZE), BOX_SHARE * _SHORTEST_SIDE)


def is_costly(smallest: tuple[float, float]) -> bool:
    """Whether a scan for objects so small has very many windows."""
    return smallest[0] < _COSTLY_SIZE


def scan_for(smallest: tuple[float, float], is_coarse: bool) -> ScanSettings:
    """A coarse scan comes near to fewer objects, but the judge alone would hardly have found the others."""
    return replace(_COARSE_SCAN if is_coarse else SCAN, smallest=smallest)


def proposer_of(cascades: Sequence[Cascade], settings: ScanSettings) -> Proposer:
    """As the trained model will have it."""
    return Proposer(list(map(Scanner, cascades)), settings, (BOX_SHARE, BOX_SHARE), MERGING.same_proposal)


def proposal_config(given: Config, has_colour: bool) -> Config:
    """A short soft cascade that gives up no object, with all that the `given` config states."""
    ours = Config(
        jitter=Jitter(scale=1.18, stretch=1.12, angle=8, mirror=True),
        boosting=BoostingSettings(gradients=True, colour=True, gradients_after=6, candidates=500, search_samples=2048),
        cascade=CascadeSettings(max_learners=_LEARNERS, miss_rate=0.0, positives=_SAMPLES, negatives=_SAMPLES),
        mining=MiningSettings(passes=0.3),
    )
    if given.cascade.schedule != ours.cascade.schedule or given.boosting.features != ours.boosting.features:
        raise SettingError("a verifier needs the default schedule and features; add --no-verifier, and one --label")
    names = ("jitter", "boosting", "cascade", "mining")
    sections = {name: replace(getattr(ours, name), **given.stated(name)) for name in names}
    sections["boosting"] = replace(sections["boosting"], colour=has_colour and given.boosting.colour is not False)
    return replace(ours, **sections)


def with_window_budget(
    cascade: Cascade,
    pictures: Sequence[LabelledPicture],
    settings: ScanSettings,
    survivors: int,
    workers: Workers,
) -> Cascade:
    """The cascade with thresholds that let about `survivors` windows of an average picture through.

    Of N windows, N (survivors / N) ^ (share of the learners so far ^ 0.22) outlive each stage: most leave early,
    where that saves most. Counts of windows are known far better than the scores of a few held-out objects.
    """
    numbers = np.unique(np.linspace(0, len(pictures) - 1, _PICTURES_TO_TUNE).astype(int))
    pyramids = [Pyramid(pictures[number].planes) for number in numbers]
    tuned = replace(cascade, stages=())
    for stage in cascade.stages:
        open_ended = replace(tuned, stages=(*tuned.stages, replace(stage, threshold=_NO_THRESHOLD)))
        sums, windows = _window_sums(open_ended, pyramids, settings, workers)
        progress = (len(open_ended.learners) / len(cascade.learners)) ** _EAGERNESS
        kept = int(windows * min(survivors * len(pyramids) / max(windows, 1), 1) ** progress)
        threshold = sums.min(initial=0.0) if kept >= len(sums) else np.partition(sums, -kept)[-kept]
        tuned = replace(tuned, stages=(*tuned.stages, replace(stage, threshold=float(threshold) - TABLE_UNIT / 2)))
    return tuned


def _window_sums(
    cascade: Cascade, pyramids: Sequence[Pyramid], settings: ScanSettings, workers: Workers
) -> tuple[NDArray[np.float64], int]:
    """The sums of all windows that pass, and how many were scanned."""
    proposer = proposer_of([cascade], settings)
    sums = []
    windows = 0
    for [passed] in workers.map(proposer.candidates, pyramids):
        sums.append(passed.sums)
        windows += passed.windows
    return np.concatenate(sums), windows


def proposals_in(
    pictures: Sequence[LabelledPicture], cascades: Sequence[Cascade], settings: ScanSettings, workers: Workers
) -> list[Proposals]:
    """Each picture's."""
    proposer = proposer_of(cascades, settings)
    return list(workers.map(lambda picture: proposer.propose(Pyramid(picture.planes)), pictures))


def tightened(
    cascades: list[Cascade],
    proposals: list[Proposals],
    pictures: Sequence[LabelledPicture],
    settings: ScanSettings,
    workers: Workers,
) -> tuple[list[Cascade], list[Proposals]]:
    """The cascades with the highest thresholds at which hardly an object loses its proposals, and those proposals.

    A cascade flatters the pictures that it learned, and the held-out ones are few, so both must be served.
    """
    learned = [picture for picture in pictures if not picture.held_out]
    is_held_out = _are_held_out(pictures)
    was_reached = _best_margins(pictures, proposals) >= 0
    for survivors in _FEWER_SURVIVORS[: 1 if is_held_out.sum() < _OBJECTS_TO_TRUST else None]:
        tighter = [with_window_budget(cascade, learned, settings, survivors, workers) for cascade in cascades]
        fewer = proposals_in(pictures, tighter, settings, workers)
        losses = was_reached.astype(int) - (_best_margins(pictures, fewer) >= 0)
        if any(losses[part].sum() > _OBJECTS_GIVEN_UP * part.sum() for part in (is_held_out, ~is_held_out)):
            break
        cascades, proposals = tighter, fewer
    return cascades, proposals


def least_margin(pictures: Sequence[LabelledPicture], proposals: Sequence[Proposals]) -> float:
    """The one that lets through twice as many proposals as it takes to reach nearly all objects."""
    margins = np.sort(np.concatenate([found.margins for found in proposals]))
    best = _best_margins(pictures, proposals)
    is_held_out = _are_held_out(pictures)
    parts = [best[part & (best >= 0)] for part in (is_held_out, ~is_held_out)]
    needed = min((np.quantile(part, RECALL_GIVEN_UP) for part in parts if len(part)), default=0)
    wanted = max(2 * int((margins >= needed).sum()), _FEWEST_PROPOSALS * len(pictures))
    return round(float(margins[-wanted]), 3) if wanted < len(margins) else 0.0


def _are_held_out(pictures: Sequence[LabelledPicture]) -> NDArray[np.bool_]:
    return np.concatenate([np.full(len(picture.boxes), picture.held_out) for picture in pictures])


def _best_margins(pictures: Sequence[LabelledPicture], proposals: Sequence[Proposals]) -> NDArray[np.float64]:
    """For each object, that of the best proposal near it; or -1."""
    return np.concatenate(
        [
            np.where(overlaps(picture.boxes, found.boxes) >= NEAR_OVERLAP, found.margins, -1).max(axis=1, initial=-1)
            for picture, found in zip(pictures, proposals, strict=True)
        ]
    )
