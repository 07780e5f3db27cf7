"""Work out each preset's scan settings and operating threshold on the held-out data."""

import math
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.detection.detector import Detector
from vj.formats.dataset_folder import ZOOM, Dataset
from vj.model.boxes import overlaps
from vj.model.config import Config
from vj.model.model import Model
from vj.model.scan_settings import PRESETS, ScanSettings
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.samples.scenes import background_scene, patch_sheet

# From the densest scan to the sparsest. A preset takes the sparsest of its range that loses no more than it may.
_LADDER = ((1.1, 1), (1.15, 1), (1.1, 2), (1.15, 2), (1.2, 2), (1.25, 2), (1.25, 3), (1.35, 3))
_CHOICES = {"thorough": (range(2), 0.002), "balanced": (range(2, 6), 0.01), "fast": (range(5, 8), 0.05)}
_FEWEST_SIGHTINGS, _MOST_SIGHTINGS = 400, 2000
_OBJECTS_TO_TELL = 200
"""Fewer held-out objects cannot show a loss of 1%, so each preset then takes the densest scan of its range."""
_PER_SHEET = 49
_MAX_PIXELS = 80e6
_FOUND_OVERLAP = 0.5
_OBJECTS_PER_MEGAPIXEL = 10
_LEAST_OBJECTS = 50
_BELOW_THE_SMALLEST = 0.6


class Trial(NamedTuple):
    """How one scan setting does at its best threshold."""

    threshold: float
    recall: float
    false_alarms: int
    errors: float


def operating_point(found: NDArray[np.float64], false: NDArray[np.float64], objects_worth: float) -> Trial:
    """The threshold with the fewest errors, if the backgrounds held `objects_worth` objects; missed ones score -inf.

    Among thresholds that are almost as good it takes the middle, which is the least likely to be an accident.
    """
    found, false = np.sort(found), np.sort(false)
    thresholds = np.linspace(0, max(np.median(found), 1e-3), 400)
    misses, alarms = np.searchsorted(found, thresholds) / len(found), len(false) - np.searchsorted(false, thresholds)
    errors = misses + alarms / objects_worth
    good = np.flatnonzero(errors <= errors.min() + 0.002)
    best = good[len(good) // 2]
    return Trial(round(float(thresholds[best]), 3), 1 - float(misses[best]), int(alarms[best]), float(errors.min()))


class Calibration:
    def __init__(self, model: Model, dataset: Dataset, workers: Workers) -> None:
        self._model, self._dataset, self._workers = replace(model, box=(1.0, 1.0)), dataset, workers
        held_out = np.random.default_rng(0).permutation(dataset.positive_numbers(held_out=True))
        sightings = min(max(6 * len(held_out), _FEWEST_SIGHTINGS), _MOST_SIGHTINGS)
        self._sheets = np.array_split(np.resize(held_out, sightings), sightings // _PER_SHEET + 1)
        self._can_tell = len(held_out) >= _OBJECTS_TO_TELL
        numbers = np.random.default_rng(0).permutation(dataset.background_numbers(held_out=True))
        areas = np.array([math.prod(dataset.background(number).shape[:2]) for number in numbers])
        self._backgrounds = numbers[: np.searchsorted(np.cumsum(areas), _MAX_PIXELS) + 1].tolist()
        self._megapixels = float(areas[: len(self._backgrounds)].sum() / 1e6)
        self._trials: dict[tuple[str, ScanSettings], Trial] = {}

    def presets(self, config: Config, progress: Progress) -> tuple[dict[Any, ScanSettings], dict[str, Any]]:
        """Each preset's settings, and its held-out figures. What the config sets is kept."""
        settings, figures = {}, {}
        for preset in progress.track("Choosing scan settings", PRESETS, len(PRESETS)):
            given, (rungs, allowed) = config.scan_settings(preset), _CHOICES[preset]
            if given.drop_stages:  # A short cascade lets so much through without them that all boxes merge.
                given = replace(given, drop_stages=min(given.drop_stages, len(self._model.cascade.stages) // 10))
            options = [given.over(ScanSettings(scale_factor=_LADDER[rung][0], step=_LADDER[rung][1])) for rung in rungs]
            options = options if self._can_tell else options[:1]
            errors = [self._trial(preset, option).errors for option in options]
            chosen = [option for option, own in zip(options, errors, strict=True) if own <= min(errors) + allowed][-1]
            trial = self._trial(preset, chosen)
            settings[preset] = chosen.over(ScanSettings(threshold=trial.threshold, smallest=self._smallest()))
            progress.say(self._report(preset, chosen, trial))
            figures[preset] = {
                "recall": round(trial.recall, 4),
                "false_alarms": trial.false_alarms,
                "images": len(self._backgrounds),
                "megapixels": round(self._megapixels, 2),
            }
        return settings, figures

    def _smallest(self) -> tuple[float, float] | None:
        """Boxes in whole pictures show how small the objects come. Far below that, a scan finds only false alarms."""
        index = self._dataset.index
        if not all(entry.picture_side for entry in index.positives):
            return None
        widths = np.array([(entry.width, entry.width / entry.picture_side) for entry in index.positives])
        pixels, share = _BELOW_THE_SMALLEST * index.box[0] * np.quantile(widths, 0.02, axis=0)
        return max(round(float(pixels), 1), 1), min(round(float(share), 4), 1)

    def _report(self, preset: str, settings: ScanSettings, trial: Trial) -> str:
        return (
            f"Held out, {preset} (scale factor {settings.scale_factor:g}, step {settings.step:g}): {trial.recall:.1%} "
            f"found, with {trial.false_alarms} false alarms in {len(self._backgrounds)} images"
        )

    def _trial(self, preset: str, settings: ScanSettings) -> Trial:
        if (key := (preset if preset in self._model.pruned else "", settings)) not in self._trials:
            base = Detector(self._model, preset, jobs=1, config=Config(scan=replace(settings, threshold="none")))
            found = self._workers.map(lambda number: self._object_scores(base, number), range(len(self._sheets)))
            false = self._workers.map(lambda number: self._false_scores(base, number), self._backgrounds)
            worth = _OBJECTS_PER_MEGAPIXEL * self._megapixels + _LEAST_OBJECTS
            self._trials[key] = operating_point(np.concatenate(list(found)), np.concatenate(list(false)), worth)
        return self._trials[key]

    def _object_scores(self, base: Detector, number: int) -> NDArray[np.float64]:
        """Each sheet is scanned from another first scale, so objects fall anywhere between two levels."""
        sheet = patch_sheet(self._dataset.patches[self._sheets[number]], self._dataset.window)
        width, factor = ZOOM * self._dataset.window[0], base.settings.scale_factor or 1.25
        smallest = width / 1.5 * factor ** (number / len(self._sheets) - 0.5)
        found = base.with_settings(min_size=smallest, max_size=1.5 * width).detect_planes(sheet.pixels)
        is_hit = overlaps(sheet.objects[:, :4], found.boxes) > _FOUND_OVERLAP
        return np.where(is_hit, found.scores, -np.inf).max(axis=1, initial=-np.inf)

    def _false_scores(self, detector: Detector, number: int) -> NDArray[np.float64]:
        scene = background_scene(self._dataset, number)
        found = detector.detect_planes(scene.pixels)
        return found.scores[scene.are_background(found.boxes)]
