"""Hard-negative mining: scan the backgrounds, turned and at random scales, for windows that pass the cascade.

More windows may pass than are wanted. Each gets a key, hardness x its sum plus Gumbel noise, and the highest keys are
kept. That draws them in proportion to exp(hardness x sum), without ever holding them all.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vj.detection.levels import boxes_of, stack_octaves, windows_of
from vj.detection.plans import Sizes
from vj.detection.plans.pyramid import pyramid_work
from vj.detection.scanner import Scanner
from vj.formats.dataset_folder import Dataset
from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Haar, Stage, Table
from vj.model.config import MiningSettings
from vj.parallel import Workers
from vj.training.by_class import Array
from vj.training.samples.backgrounds import BackgroundSample, BackgroundSampler

_STEP = 2.0
_SCALE_FACTOR = 1.5
_WINDOWS_PER_PIXEL = 0.5
_FEWEST_PIXELS = 20e6
_MOST_PIXELS = 600e6
"""One pass over the backgrounds counts as no fewer and no more pixels than these."""
_MAX_SIDE = 2048
_LEAST_WINDOWS_PER_SCENE = 100
"""Every scene counts for so many, so that mining ends even if no window fits in any."""
_ACCEPTS_ALL = Stage((Table(Haar(((0, 0, 1, 1, 1.0), (1, 0, 1, 1, -1.0))), 0.0, 1.0, (0.0, 0.0)),), 0.0)


class MiningRequest(NamedTuple):
    """What one round of mining is to bring."""

    wanted: int
    expected_rate: float = 1.0
    """A guess at the share of windows that pass."""
    least_windows: float = 0
    """Scan this many even if fewer would do, and keep the hardest."""
    hardness: float = 0.0
    """With 0, all windows that pass are equally likely to be kept. With 1, their chance is their boosting weight."""
    score_threshold: float = math.inf
    """Windows with a higher sum are counted as false positives."""


@dataclass
class ScanCounts:
    """How many background windows were scanned, passed the cascade, and passed the request's score threshold too."""

    scanned: int = 0
    passed: float = 0.0
    false_positives: float = 0.0

    @property
    def pass_rate(self) -> float:
        """The share of windows that pass the cascade."""
        return self.passed / max(self.scanned, 1)

    @property
    def false_positive_rate(self) -> float:
        """The share of windows above the score threshold."""
        return self.false_positives / self.scanned

    def add(self, other: "ScanCounts") -> None:
        """Count another scan's windows too."""
        self.scanned += other.scanned
        self.passed += other.passed
        self.false_positives += other.false_positives


class MinedNegatives(NamedTuple):
    """The windows that were kept, and the counts of all that were met."""

    windows: Pixels
    counts: ScanCounts


class _Reservoir:
    """Windows with their keys. It is cheap to add to, and sorted only when it is cut down."""

    def __init__(self, window_shape: tuple[int, ...]) -> None:
        self.windows: list[Pixels] = [np.empty((0, *window_shape), np.uint8)]
        self.keys: list[Array] = [np.empty(0)]
        self.size = 0

    def add(self, windows: Pixels, keys: Array) -> None:
        self.windows.append(windows)
        self.keys.append(keys)
        self.size += len(keys)

    def merge(self, other: "_Reservoir") -> None:
        self.windows += other.windows
        self.keys += other.keys
        self.size += other.size

    def keep_best(self, count: int) -> tuple[Pixels, Array]:
        """Drop all but the highest keys, and return what is left, highest first."""
        keys = np.concatenate(self.keys)
        best = np.argsort(-keys, kind="stable")[:count]
        windows = np.concatenate(self.windows)[best]
        self.windows = [windows]
        self.keys = [keys[best]]
        self.size = len(best)
        return windows, keys[best]


class Miner:
    """Finds a cascade's false positives in the training backgrounds, or in the held-out ones."""

    def __init__(self, dataset: Dataset, settings: MiningSettings, workers: Workers, held_out: bool = False) -> None:
        width, height = dataset.window
        self._window = dataset.window
        self._has_colour = dataset.index.has_colour
        self._window_shape = (height, width, 3) if self._has_colour else (height, width)
        self._workers = workers
        self._least_scenes = settings.scenes
        self._sampler = BackgroundSampler(dataset, settings, held_out)
        pixels_per_pass = min(max(self._sampler.pixel_count, _FEWEST_PIXELS), _MOST_PIXELS)
        self._most_windows = settings.passes * pixels_per_pass * _WINDOWS_PER_PIXEL
        self.windows_per_image = self._sampler.pixel_count / self._sampler.picture_count * _WINDOWS_PER_PIXEL

    def mine(self, cascade: Cascade, request: MiningRequest, rng: np.random.Generator) -> MinedNegatives:
        """The wanted number of windows, or fewer if the passes over the backgrounds run out first."""
        if not cascade.stages:
            cascade = Cascade(cascade.window, (_ACCEPTS_ALL,), cascade.min_deviation or 0.0)
        scanner = Scanner(cascade)
        reservoir = _Reservoir(self._window_shape)
        counts = ScanCounts()
        lowest_key = -math.inf

        def scan(sample: BackgroundSample) -> tuple[_Reservoir, ScanCounts]:
            # `lowest_key` may be stale, but it only spares cutting out windows that would be dropped anyway.
            return self._scan(sample, scanner, request, lowest_key)

        # Threads draw samples ahead of need, so those come from a stream that nothing else uses.
        [sample_rng] = rng.spawn(1)
        for found, scene_counts in self._workers.map(scan, self._sampler.samples(sample_rng)):
            reservoir.merge(found)
            counts.add(scene_counts)
            if reservoir.size > 2 * request.wanted:
                _, keys = reservoir.keep_best(request.wanted)
                lowest_key = keys[-1]
            has_enough = reservoir.size >= request.wanted and counts.scanned >= request.least_windows
            if has_enough or counts.scanned >= self._most_windows:
                break
        windows, _ = reservoir.keep_best(request.wanted)
        return MinedNegatives(windows, counts)

    def _most_per_scene(self, request: MiningRequest) -> int:
        """A limit that spreads the negatives over many scenes. It is looser once they are rare."""
        return max(request.wanted // self._least_scenes, 4 if request.expected_rate > 1e-3 else 32)

    def _crop_side(self, request: MiningRequest) -> int:
        """While most windows pass, a small part of each picture yields all that may be taken from it."""
        area = 4 * self._most_per_scene(request) / _WINDOWS_PER_PIXEL / max(request.expected_rate, 1e-9)
        return int(min(math.sqrt(area) + 3 * max(self._window), _MAX_SIDE))

    def _scan(
        self, sample: BackgroundSample, scanner: Scanner, request: MiningRequest, lowest_key: float
    ) -> tuple[_Reservoir, ScanCounts]:
        """The best negatives of one scene."""
        rng = np.random.default_rng(sample.seed)
        scene = self._sampler.scene(sample, self._crop_side(request), rng)
        window_width, _ = self._window
        smallest = window_width * sample.finest_scale * _SCALE_FACTOR ** rng.random()
        work = pyramid_work(scene.pixels.shape[:2], self._window, _SCALE_FACTOR, _STEP, Sizes(smallest, math.inf))
        pictures = stack_octaves(scene.pixels, work.octaves)

        most_kept = self._most_per_scene(request)
        most_checked = 32 * most_kept
        found = _Reservoir(self._window_shape)
        counts = ScanCounts(scanned=_LEAST_WINDOWS_PER_SCENE)
        for batch in work.batches:
            survivors = scanner.scan(pictures, batch)
            hits = survivors.hits
            stands_for = 1.0
            if len(scene.boxes) and len(hits):
                if len(hits) > most_checked:  # Comparing boxes is slow, so some hits stand for all.
                    stands_for = len(hits) / most_checked
                    hits = hits[rng.permutation(len(hits))[:most_checked]]
                hits = hits[scene.are_background(boxes_of(batch, hits, self._window))]
            sums = hits["total"]
            if sample.backgrounds:  # Parts of objects would distort the rates.
                above_threshold = int(np.count_nonzero(sums > request.score_threshold))
                counts.add(ScanCounts(survivors.windows, stands_for * len(hits), stands_for * above_threshold))
            if len(hits):
                keys = request.hardness * sums + rng.gumbel(size=len(hits))
                best = np.argsort(-keys)[: min(most_kept, np.count_nonzero(keys > lowest_key))]
                found.add(windows_of(pictures, batch, hits[best], self._window, self._has_colour), keys[best])
        if found.size > most_kept:
            found.keep_best(most_kept)
        return found, counts
