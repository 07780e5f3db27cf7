"""Run one cascade over batches of a scan plan. Detection, evaluation and mining all come through here."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.levels import TILE_ROWS, Batch
from vj.detection.scaled_plan import rounded, scaled_features, scaled_window
from vj.errors import VjError
from vj.formats.images import Pixels
from vj.kernels.integral import tilted_scratch_size
from vj.kernels.lanes import LANES
from vj.kernels.packing import packed_size
from vj.kernels.program import (
    COLOUR_PLANES,
    COLOURS,
    GRADIENT_PLANES,
    GRADIENTS,
    HIT,
    Buffers,
    Groups,
    Layout,
    Program,
    place,
)
from vj.kernels.resample import SLACK
from vj.kernels.scan import BLOCK_ROWS, MOST_WAITING, Rules, scan_bands
from vj.model.cascade import Cascade
from vj.model.flatten import TILTED, corner_points, flatten, plane_starts

_TILE_COLUMNS = 128
_MAX_PACKED_AREA = 4096
_PACKED_AFTER = 1 / 14
"""Learners for each pixel of the window."""
_REPACKED_AFTER = 5
"""Times the learners at the last packing."""
_MAX_TILE_ITEMS = 1 << 28
_MAX_AREA_OF_32_BIT_SQUARES = 2**32 // 255**2


class Survivors(NamedTuple):
    """The windows of one batch that passed."""

    hits: NDArray[np.void]
    """Rows of x and y on the level, the stage's sum, the band's number, and the stages that are left."""
    count_passed: int
    windows: int
    learners_evaluated: int


class _Workspace(threading.local):
    """Buffers that each thread reuses, so that a tile's integrals stay in the processor's cache."""

    def __init__(self) -> None:
        count = BLOCK_ROWS * _TILE_COLUMNS // LANES
        self.groups = new_groups(count)
        opened, wanted, carries, counts = (np.zeros(size, np.int64) for size in (count, _TILE_COLUMNS, TILE_ROWS, 4))
        spans, hits = np.zeros((_TILE_COLUMNS, 2), np.int64), np.empty(4096, HIT)
        pixels, numbers = np.empty(0, np.uint8), np.empty(0, np.int32)
        waiting = (aligned(MOST_WAITING + (count + 1) * LANES, own) for own in (np.int32, np.float32, np.float64))
        self.buffers = Buffers._make(
            (pixels, pixels, spans, numbers, numbers, opened, wanted, carries, numbers, *waiting, hits, counts)
        )

    def reserve(self, **sizes: int) -> None:
        for name, size in sizes.items():
            if len(buffer := getattr(self.buffers, name)) < size:
                self.buffers = self.buffers._replace(**{name: aligned(size, buffer.dtype)})


def new_groups(count: int) -> Groups:
    inverse_deviations, totals, front_totals = (
        aligned(count * LANES, own) for own in (np.float32, np.float64, np.float32)
    )
    origins, alive, active = (aligned(count, own) for own in (np.uint32, np.int64, np.uint32))
    return Groups(origins, alive, inverse_deviations, totals, active, front_totals)


def aligned(count: int, dtype: type) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    raw = np.zeros(count * np.dtype(dtype).itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: len(raw) - 64].view(dtype)


_workspace = _Workspace()


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def tile_layout(window: tuple[int, int], step: float, tilted: bool, kinds: int) -> Layout:
    period = int(step) if step == int(step) else 1
    columns = _TILE_COLUMNS if period <= 16 else 2 * LANES
    rows = TILE_ROWS if step <= 16 else BLOCK_ROWS
    phase_length = _round_up(columns + window[0] // period + 1, LANES)
    height = place(rows, step) + window[1] + 1
    plane = (height + 1) * period * phase_length
    wide = window[0] * window[1] > _MAX_AREA_OF_32_BIT_SQUARES
    counts = [wide, GRADIENT_PLANES * bool(kinds & GRADIENTS), COLOUR_PLANES * bool(kinds & COLOURS), tilted]
    starts = [(2 + sum(counts[:number])) * plane if count else 0 for number, count in enumerate(counts)]
    size = (2 + sum(counts)) * plane + tilted * tilted_scratch_size(period * phase_length, height)
    if size > _MAX_TILE_ITEMS:
        raise VjError(
            f"a window of {window[0]}x{window[1]} at a step of {step:g} is too large; lower the max size or step"
        )
    return Layout._make((*window, period, columns, rows, phase_length, plane, *starts, size))


class Scanner:
    """Safe to share between threads."""

    def __init__(self, cascade: Cascade) -> None:
        self.window = cascade.window
        self._flat = flatten(cascade)
        deviation = cascade.min_deviation
        self._flat_limit = 0.0 if deviation is None else 1 / max(deviation, 1e-9)
        self.stages = cascade.stages
        self._kinds = int(self._flat.runs["opens"].sum())
        self.needs_colour = bool(self._kinds & COLOURS)
        self._bound: dict[tuple[float, float], tuple[Layout, Program]] = {}
        self._rules: dict[tuple[float, float, bool, int], Rules] = {}

    def _packings(self, scale: float) -> list[int]:
        """The runs before which windows are packed, which costs by their area and pays once they thin out."""
        area, runs, ends = math.prod(scaled_window(self.window, scale)), self._flat.runs, self._flat.stage_ends[:-1]
        if area > _MAX_PACKED_AREA or (self._flat.features["shape"] == TILTED).any():
            return []
        packings, due = list[int](), area * _PACKED_AFTER
        for end, learners in zip(ends.tolist(), np.cumsum(runs["learners"])[ends - 1].tolist(), strict=True):
            if learners >= due or (packings and runs["opens"][end]):
                packings.append(end)
                due = learners * _REPACKED_AFTER
        return packings

    def _bind(self, step: float, scale: float) -> tuple[Layout, Program]:
        if (step, scale) not in self._bound:
            features = self._flat.features if scale == 1 else scaled_features(self._flat.features, self.window, scale)
            is_tilted = bool((features["shape"] == TILTED).any())
            layout = tile_layout(scaled_window(self.window, scale), step, is_tilted, self._kinds)
            xs, ys = corner_points(features)
            corners = (ys * layout.period + xs % layout.period) * layout.phase_length + xs // layout.period
            starts = plane_starts(features, layout.squares, layout.gradients, layout.colours, layout.tilted)
            corners += starts[:, None]
            if packings := self._packings(scale):
                late, (width, height) = slice(self._flat.runs["first"][packings[0]], None), layout[:2]
                planes = plane_starts(features[late], 1, 1, 1 + GRADIENT_PLANES, 0)
                corners[late] = ((planes[:, None] * (height + 1) + ys[late]) * (width + 1) + xs[late]) * LANES
            self._bound[step, scale] = layout, self._flat.program(features, corners)
        return self._bound[step, scale]

    def _rules_for(self, batch: Batch, drop_stages: int) -> Rules:
        if (key := (batch.step, batch.feature_scale, batch.skips, drop_stages)) not in self._rules:
            ends = self._flat.stage_ends
            skip_after, reported = int(ends[0]) if batch.skips else 0, ends[-1 - drop_stages :]
            packings = self._packings(batch.feature_scale)
            pauses = np.unique([0, skip_after, *reported, *packings, *np.flatnonzero(self._flat.runs["opens"])])
            packed_from = int(np.searchsorted(pauses, [*packings, ends[-1]][0]))
            border = rounded(batch.feature_scale)
            self._rules[key] = Rules(batch.step, border, self._flat_limit, skip_after, reported, pauses, packed_from)
        return self._rules[key]

    def scan(self, pictures: Pixels, batch: Batch, drop_stages: int = 0, max_hits: float = math.inf) -> Survivors:
        """`pictures` must have colour if the cascade needs it. Past `max_hits`, only some hits are returned."""
        (layout, program), rules = self._bind(batch.step, batch.feature_scale), self._rules_for(batch, drop_stages)
        slack, work = SLACK * (layout.period + 1), _workspace
        work.reserve(
            pixels=(batch.most_pixels + batch.widest * layout.window_height + slack) * (3 if layout.colours else 1),
            gradients=GRADIENT_PLANES * (layout.squares + slack) if layout.gradients else 0,
            scratch=batch.scratch_size,
            integrals=layout.size,
            packed=packed_size(layout[:2]) if rules.packed_from < len(rules.pauses) - 1 else 0,
        )
        more_planes = bool(layout.tilted or program.runs["opens"][: rules.pauses[rules.packed_from]].any()) or None
        while True:
            scan_bands(pictures, batch.bands, rules, layout, program, work.groups, work.buffers, more_planes)
            found, windows, evaluated, _ = work.buffers.counts.tolist()
            if found <= len(work.buffers.hits) or found > max_hits:
                return Survivors(work.buffers.hits[:found].copy(), found, windows, evaluated)
            work.buffers = work.buffers._replace(hits=np.empty(2 * found, HIT))
