"""Choose each preset's scan settings and score threshold, by running the real detector on the held-out data."""

import math
from typing import NamedTuple, get_args

import msgspec
import numpy as np
from msgspec.structs import replace

from vj.detection.detector import Detector
from vj.detection.pyramid import Pyramid
from vj.evaluation.matching import match_by_overlap, scores_of_objects
from vj.formats.dataset_folder import ZOOM, Dataset
from vj.model.config import Config
from vj.model.model import Model, Preset
from vj.model.scan_settings import ScanSettings
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.by_class import Array
from vj.training.held_out import HeldOut
from vj.training.samples.scenes import background_scene, patch_sheet


class _Choice(NamedTuple):
    """A preset takes the sparsest of its scans whose errors exceed the least by no more than the tolerance."""

    scans: tuple[ScanSettings, ...]
    """From the densest to the sparsest."""
    tolerance: float


def _scans(*factors_and_steps: tuple[float, int]) -> tuple[ScanSettings, ...]:
    return tuple(ScanSettings(scale_factor=factor, step=step) for factor, step in factors_and_steps)


_CHOICES = {
    "thorough": _Choice(_scans((1.1, 1), (1.15, 1)), tolerance=0.002),
    "balanced": _Choice(_scans((1.1, 2), (1.15, 2), (1.2, 2), (1.25, 2)), tolerance=0.01),
    "fast": _Choice(_scans((1.25, 2), (1.25, 3), (1.35, 3)), tolerance=0.05),
}
_OBJECTS_TO_COMPARE = 200
"""Fewer held-out objects cannot show a loss of 1%, so each preset then takes its densest scan."""
_VIEWS_PER_OBJECT = 6
_FEWEST_VIEWS = 400
_MOST_VIEWS = 2000
_VIEWS_PER_SHEET = 49
_MAX_PIXELS = 80e6
_OBJECTS_PER_MEGAPIXEL = 10
_LEAST_OBJECTS = 50
_BELOW_THE_SMALLEST = 0.6


class OperatingPoint(NamedTuple):
    """How one scan does at its best threshold."""

    threshold: float
    recall: float
    false_alarms: int
    errors: float
    """Misses and false alarms, for each object."""


class Figures(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a preset was measured to do, as the model records it."""

    recall: float
    false_alarms: int
    images: int
    megapixels: float
    measured_on: str | None = None
    """Says so if some of the data was not held out, such as "held-out objects and training backgrounds"."""


class Calibrated(NamedTuple):
    """Each preset's settings, and what they achieve."""

    settings: dict[Preset, ScanSettings]
    figures: dict[Preset, Figures]


def operating_point(object_scores: Array, false_scores: Array, objects_worth: float) -> OperatingPoint:
    """The threshold with the fewest errors, if the backgrounds held `objects_worth` objects; missed ones score -inf.

    Among thresholds that are almost as good it takes the middle, which is the least likely to be an accident.
    """
    thresholds = np.linspace(0, max(np.median(object_scores), 1e-3), 400)
    miss_rates = np.searchsorted(np.sort(object_scores), thresholds) / len(object_scores)
    false_alarms = len(false_scores) - np.searchsorted(np.sort(false_scores), thresholds)
    errors = miss_rates + false_alarms / objects_worth
    good = np.flatnonzero(errors <= errors.min() + 0.002)
    best = good[len(good) // 2]
    return OperatingPoint(
        threshold=round(float(thresholds[best]), 3),
        recall=1 - float(miss_rates[best]),
        false_alarms=int(false_alarms[best]),
        errors=float(errors.min()),
    )


def calibrate(model: Model, dataset: Dataset, config: Config, workers: Workers, progress: Progress) -> Calibrated:
    """Fill in the scan settings that the config leaves open, for every preset."""
    trials = _Trials(model, dataset, workers)
    held_out = HeldOut.of(dataset)
    heading = "Held out" if held_out.is_complete else f"On {held_out.description}"
    can_compare = len(dataset.positive_numbers(held_out=True)) >= _OBJECTS_TO_COMPARE
    smallest = smallest_size(dataset)
    calibrated = Calibrated(settings={}, figures={})

    presets = get_args(Preset)
    for preset in progress.track("Choosing scan settings", presets, len(presets)):
        given = config.scan_settings(preset)
        if given.drop_stages:  # A short cascade lets so much through without them that all boxes merge.
            given = replace(given, drop_stages=min(given.drop_stages, len(model.cascade.stages) // 10))
        scans, tolerance = _CHOICES[preset]
        options = [given.over(scan) for scan in (scans if can_compare else scans[:1])]
        points = {option: trials.measure(preset, option) for option in options}
        most_errors = min(point.errors for point in points.values()) + tolerance
        chosen = next(option for option in reversed(options) if points[option].errors <= most_errors)
        point = points[chosen]

        calibrated.settings[preset] = chosen.over(ScanSettings(threshold=point.threshold, smallest=smallest))
        calibrated.figures[preset] = Figures(
            recall=round(point.recall, 4),
            false_alarms=point.false_alarms,
            images=len(trials.backgrounds),
            megapixels=round(trials.megapixels, 2),
            measured_on=None if held_out.is_complete else held_out.description,
        )
        progress.say(
            f"{heading}, {preset} (scale factor {chosen.scale_factor:g}, step {chosen.step:g}): {point.recall:.1%} "
            f"found, with {point.false_alarms} false alarms in {len(trials.backgrounds)} images"
        )
    return calibrated


def smallest_size(dataset: Dataset) -> tuple[float, float] | None:
    """The least width worth scanning for, in pixels and as a share of the picture's side.

    Boxes in whole pictures show how small the objects come. Far below that, a scan finds only false alarms.
    """
    positives = dataset.index.positives
    if not all(entry.picture_side for entry in positives):
        return None
    box_width, _ = dataset.index.box
    widths = np.array([(entry.width, entry.width / entry.picture_side) for entry in positives])
    pixels, share = _BELOW_THE_SMALLEST * box_width * np.quantile(widths, 0.02, axis=0)
    return max(round(float(pixels), 1), 1), min(round(float(share), 4), 1)


class _Trials:
    """Measures scan settings on sheets of the held-out objects, and on the held-out backgrounds."""

    def __init__(self, model: Model, dataset: Dataset, workers: Workers) -> None:
        self._model = replace(model, box=(1.0, 1.0))  # A sheet's true boxes are whole windows.
        self._dataset = dataset
        self._workers = workers
        self._known: dict[tuple[str, ScanSettings], OperatingPoint] = {}

        objects = np.random.default_rng(0).permutation(dataset.positive_numbers(held_out=True))
        views = min(max(_VIEWS_PER_OBJECT * len(objects), _FEWEST_VIEWS), _MOST_VIEWS)
        self._sheets = np.array_split(np.resize(objects, views), views // _VIEWS_PER_SHEET + 1)

        numbers = np.random.default_rng(0).permutation(dataset.background_numbers(held_out=True))
        areas = np.array([math.prod(dataset.background(number).shape[:2]) for number in numbers])
        count = np.searchsorted(np.cumsum(areas), _MAX_PIXELS) + 1
        self.backgrounds = numbers[:count].tolist()
        self.megapixels = float(areas[:count].sum() / 1e6)

    def measure(self, preset: str, settings: ScanSettings) -> OperatingPoint:
        # Presets that are not pruned run the same cascade, and so can share results.
        key = (preset if preset in self._model.pruned else "", settings)
        if key not in self._known:
            detector = Detector(self._model, preset, jobs=1, config=Config(scan=replace(settings, threshold="none")))
            objects = self._workers.map(lambda number: self._object_scores(detector, number), range(len(self._sheets)))
            false = self._workers.map(lambda number: self._false_scores(detector, number), self.backgrounds)
            worth = _OBJECTS_PER_MEGAPIXEL * self.megapixels + _LEAST_OBJECTS
            self._known[key] = operating_point(np.concatenate(list(objects)), np.concatenate(list(false)), worth)
        return self._known[key]

    def _object_scores(self, detector: Detector, number: int) -> Array:
        """The best score on each object of one sheet, or minus infinity for a miss."""
        sheet = patch_sheet(self._dataset.patches[self._sheets[number]], self._dataset.window)
        window_width, _ = self._dataset.window
        object_width = ZOOM * window_width
        # Each sheet is scanned from another first scale, so objects fall anywhere between two levels.
        phase = number / len(self._sheets) - 0.5
        min_size = object_width / 1.5 * (detector.settings.scale_factor or 1.25) ** phase
        max_size = 1.5 * object_width
        min_size = min(max(min_size, window_width), max_size)  # Only a very coarse scale factor gets this far.
        found = detector.with_settings(min_size=min_size, max_size=max_size).detect_in(Pyramid(sheet.pixels))
        return scores_of_objects(match_by_overlap(found.boxes, sheet.boxes), found.scores, len(sheet.boxes))

    def _false_scores(self, detector: Detector, number: int) -> Array:
        scene = background_scene(self._dataset, number)
        found = detector.detect_in(Pyramid(scene.pixels))
        return found.scores[scene.are_background(found.boxes)]
