"""Hard-negative mining: scan the backgrounds, turned and at random scales, for windows that pass the cascade."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.levels import boxes_of, stack_octaves, windows_of
from vj.detection.pyramid import pyramid_plan
from vj.detection.scanner import Scanner
from vj.formats.dataset_folder import Dataset
from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Haar, Stage, Table
from vj.model.config import MiningSettings
from vj.parallel import Workers
from vj.training.scenery import Scenery, Visit

_STEP = 2.0
_SCALE_FACTOR = 1.5
_WINDOWS_PER_PIXEL = 0.5
_FEWEST_PIXELS, _MOST_PIXELS = 20e6, 600e6
_VISITS_FOR_VARIETY = 500
_MAX_SIDE = 2048
_ACCEPTS_ALL = Stage((Table(Haar(((0, 0, 1, 1, 1.0), (1, 0, 1, 1, -1.0))), 0.0, 1.0, (0.0, 0.0)),), 0.0)


class Order(NamedTuple):
    """What one round of mining is to bring."""

    wanted: int
    expected_rate: float = 1.0
    """A guess at the share of windows that pass."""
    least_windows: float = 0
    """Scan this many even if fewer would do, and keep the hardest."""
    hardness: float = 0.0
    """A window's chance is in proportion to exp(hardness x its sum)."""
    bar: float = math.inf
    """Count the windows whose sum is higher."""


@dataclass
class Harvest:
    windows: list[Pixels] = field(default_factory=list)
    keys: list[NDArray[np.float64]] = field(default_factory=list)
    scanned: int = 0
    passed: float = 0.0
    above_bar: float = 0.0

    @property
    def count(self) -> int:
        return sum(map(len, self.keys))

    @property
    def pass_rate(self) -> float:
        return self.passed / max(self.scanned, 1)

    def keep_best(self, count: int) -> None:
        keys = np.concatenate(self.keys)
        best = np.argsort(-keys, kind="stable")[:count]
        self.windows, self.keys = [np.concatenate(self.windows)[best]], [keys[best]]


class Miner:
    def __init__(self, dataset: Dataset, settings: MiningSettings, workers: Workers, held_out: bool = False) -> None:
        self._window, self._workers = dataset.window, workers
        self._scenery = Scenery(dataset, settings, held_out)
        pixels = min(max(self._scenery.pixels, _FEWEST_PIXELS), _MOST_PIXELS)
        self.windows_per_image = self._scenery.pixels / self._scenery.count * _WINDOWS_PER_PIXEL
        self._most_windows = settings.passes * pixels * _WINDOWS_PER_PIXEL

    def mine(self, cascade: Cascade, order: Order, rng: np.random.Generator) -> Harvest:
        """One array of up to `wanted` windows; fewer if the passes over the backgrounds run out first."""
        scanner = Scanner(
            cascade if cascade.stages else Cascade(cascade.window, (_ACCEPTS_ALL,), cascade.min_deviation or 0.0)
        )
        most = max(order.wanted // _VISITS_FOR_VARIETY, 4 if order.expected_rate > 1e-3 else 32)
        # While most windows pass, a small part of each picture yields all that may be taken from it.
        side = math.sqrt(4 * most / _WINDOWS_PER_PIXEL / max(order.expected_rate, 1e-9)) + 3 * max(self._window)
        total, count, floor = Harvest(), 0, -math.inf

        def visit(place: Visit) -> Harvest:
            # `floor` may be stale, but it only spares cutting out windows that would be dropped anyway.
            return self._visit(place, scanner, order, most, int(min(side, _MAX_SIDE)), floor)

        # Threads draw visits ahead of need, so those come from a stream that nothing else uses.
        for harvest in self._workers.map(visit, self._scenery.visits(rng.spawn(1)[0])):
            total.windows += harvest.windows
            total.keys += harvest.keys
            total.scanned, total.passed = total.scanned + harvest.scanned, total.passed + harvest.passed
            total.above_bar += harvest.above_bar
            count += harvest.count
            if count > 2 * order.wanted:
                total.keep_best(order.wanted)
                count, floor = order.wanted, total.keys[0][-1]
            if total.scanned >= (
                min(order.least_windows, self._most_windows) if count >= order.wanted else self._most_windows
            ):
                break
        total.keep_best(order.wanted)
        return total

    def _visit(self, visit: Visit, scanner: Scanner, order: Order, most: int, side: int, floor: float) -> Harvest:
        rng, window = np.random.default_rng(visit.seed), self._window
        scene = self._scenery.scene(visit, side, rng)
        smallest = window[0] * visit.finest_scale * _SCALE_FACTOR ** rng.random()
        plan = pyramid_plan(scene.pixels.shape[:2], window, _SCALE_FACTOR, _STEP, smallest, math.inf)
        pictures = stack_octaves(scene.pixels, plan.octaves)
        harvest = Harvest([np.empty((0, *window[::-1], *scene.pixels.shape[2:]), np.uint8)], [np.empty(0)], scanned=100)
        for batch in plan.batches:
            hits, _, windows, _ = scanner.scan(pictures, batch)
            share = 1.0
            if len(scene.objects) and len(hits):
                if len(hits) > 32 * most:
                    hits, share = hits[rng.permutation(len(hits))[: 32 * most]], len(hits) / (32 * most)
                hits = hits[scene.are_background(boxes_of(batch, hits, window))]
            if visit.backgrounds:
                harvest.scanned, harvest.passed = harvest.scanned + windows, harvest.passed + share * len(hits)
                harvest.above_bar += share * int(np.count_nonzero(hits["total"] > order.bar))
            if len(hits):
                # The highest sums plus Gumbel noise are a draw in proportion to their exponentials.
                keys = order.hardness * hits["total"] + rng.gumbel(size=len(hits))
                best = np.argsort(-keys)[: min(most, np.count_nonzero(keys > floor))]
                harvest.windows.append(windows_of(pictures, batch, hits[best], window, scene.pixels.ndim == 3))
                harvest.keys.append(keys[best])
        if harvest.count > most:
            harvest.keep_best(most)
        return harvest
