"""Run one cascade over batches of a scan plan. Detection, evaluation and mining all come through here.

This module makes the choices and owns the memory; `kernels/scan.py` does the work. `kernels/program.py` explains the
words band, tile, group and run.
"""

import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.levels import TILE_ROWS, Batch
from vj.detection.scaling import rounded, scaled_features, scaled_window
from vj.errors import VjError
from vj.formats.images import Pixels
from vj.kernels.integral import tilted_scratch_size
from vj.kernels.lanes import LANES
from vj.kernels.packing import packed_size
from vj.kernels.program import (
    COLOUR_KIND,
    COLOUR_PLANES,
    COUNTS,
    GRADIENT_KIND,
    GRADIENT_PLANES,
    HIT,
    SPAN,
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
_LONG_STEP = 16
"""Beyond this step a tile has fewer windows, as each takes so many pixels."""
_MAX_TILE_ITEMS = 1 << 28
_MAX_AREA_OF_32_BIT_SQUARES = 2**32 // 255**2
_MAX_PACKED_AREA = 4096
_PACKED_AFTER = 1 / 14
"""Windows are first packed after this many learners for each of their pixels."""
_PACKING_COST = 1 / 16
"""Packing a window takes as long as this many learners, for each of its pixels in each plane."""
_REPACKED_AFTER = 5
"""They are packed again after this many times the learners at the last packing."""
_FIRST_HITS = 4096
_CACHE_LINE = 64


class Survivors(NamedTuple):
    """The windows of one batch that passed."""

    hits: NDArray[np.void]
    """HIT records: x and y on the level, total, band and stages_left."""
    count_passed: int
    windows: int
    learners_evaluated: int


class _Workspace(threading.local):
    """Buffers that each thread reuses, so that a tile's integrals stay in the processor's cache."""

    def __init__(self) -> None:
        groups_per_block = BLOCK_ROWS * _TILE_COLUMNS // LANES
        # A whole block may join a list that is nearly full, and packing writes one group past the end.
        waiting = MOST_WAITING + (groups_per_block + 1) * LANES
        self.groups = new_groups(groups_per_block)
        self.buffers = Buffers(
            pixels=np.empty(0, np.uint8),
            gradients=np.empty(0, np.uint8),
            spans=np.zeros(_TILE_COLUMNS, SPAN),
            scratch=np.empty(0, np.int32),
            integrals=np.empty(0, np.int32),
            alive_at_start=np.zeros(groups_per_block, np.int64),
            on_grid=np.zeros(_TILE_COLUMNS, np.int64),
            next_hidden=np.zeros(TILE_ROWS, np.int64),
            packed=np.empty(0, np.int32),
            waiting_starts=aligned(waiting, np.int32),
            waiting_inverse_deviations=aligned(waiting, np.float32),
            waiting_totals=aligned(waiting, np.float64),
            hits=np.empty(_FIRST_HITS, HIT),
            counts=np.zeros(1, COUNTS),
        )

    def reserve(self, **sizes: int) -> None:
        """Replace those of the named buffers that are too short."""
        for name, size in sizes.items():
            buffer = getattr(self.buffers, name)
            if len(buffer) < size:
                self.buffers = self.buffers._replace(**{name: aligned(size, buffer.dtype)})


def new_groups(count: int) -> Groups:
    """Room for the state of `count` groups of windows."""
    return Groups(
        origins=aligned(count, np.uint32),
        alive=aligned(count, np.int64),
        inverse_deviations=aligned(count * LANES, np.float32),
        totals=aligned(count * LANES, np.float64),
        active=aligned(count, np.uint32),
        front_totals=aligned(count * LANES, np.float32),
    )


def aligned(count: int, dtype: type) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype)


_workspace = _Workspace()


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def tile_layout(window: tuple[int, int], step: float, tilted: bool, kinds: int) -> Layout:
    """How a tile's integrals are stored for such windows, with tilted sums or not, and those `kinds` of channel."""
    width, height = window
    period = int(step) if step == int(step) else 1
    columns = _TILE_COLUMNS if period <= _LONG_STEP else 2 * LANES
    rows = TILE_ROWS if step <= _LONG_STEP else BLOCK_ROWS
    phase_length = _round_up(columns + width // period + 1, LANES)
    pitch = period * phase_length
    tile_height = place(rows, step) + height + 1
    plane = (tile_height + 1) * pitch

    size = 2 * plane  # Sums and squares.
    high_squares_start = gradients_start = colours_start = tilted_start = 0
    if width * height > _MAX_AREA_OF_32_BIT_SQUARES:
        high_squares_start = size
        size += plane
    if kinds & GRADIENT_KIND:
        gradients_start = size
        size += GRADIENT_PLANES * plane
    if kinds & COLOUR_KIND:
        colours_start = size
        size += COLOUR_PLANES * plane
    if tilted:
        tilted_start = size
        size += plane + tilted_scratch_size(pitch, tile_height)
    if size > _MAX_TILE_ITEMS:
        raise VjError(f"a window of {width}x{height} at a step of {step:g} is too large; lower the max size or step")

    return Layout(
        window_width=width,
        window_height=height,
        period=period,
        columns=columns,
        rows=rows,
        phase_length=phase_length,
        squares=plane,
        high_squares=high_squares_start,
        gradients=gradients_start,
        colours=colours_start,
        tilted=tilted_start,
        size=size,
    )


def _tile_corners(features: NDArray[np.void], layout: Layout) -> NDArray[np.integer]:
    """(features, CORNERS) offsets into a tile's integrals, which are [plane][y][x % period][x // period]."""
    xs, ys = corner_points(features)
    starts = plane_starts(features, layout.squares, layout.gradients, layout.colours, layout.tilted)
    return starts[:, None] + (ys * layout.period + xs % layout.period) * layout.phase_length + xs // layout.period


def _packed_corners(features: NDArray[np.void], layout: Layout) -> NDArray[np.integer]:
    """(features, CORNERS) offsets into a packed group's integrals, which are [plane][y][x][lane]."""
    xs, ys = corner_points(features)
    planes = plane_starts(features, plane=1, gradients=1, colours=1 + GRADIENT_PLANES, tilted=0)
    rows = planes[:, None] * (layout.window_height + 1) + ys
    return (rows * (layout.window_width + 1) + xs) * LANES


class Scanner:
    """A cascade, ready to scan. Safe to share between threads."""

    def __init__(self, cascade: Cascade) -> None:
        self.window = cascade.window
        self.stages = cascade.stages
        self._flat = flatten(cascade)
        deviation = cascade.min_deviation
        self._flat_limit = 0.0 if deviation is None else 1 / max(deviation, 1e-9)
        self._is_tilted = bool((self._flat.features["shape"] == TILTED).any())
        self._kinds = int(self._flat.runs["opens"].sum())
        self._opening_runs = np.flatnonzero(self._flat.runs["opens"]).tolist()
        self._first_opening = min(self._opening_runs, default=math.inf)
        self.needs_colour = bool(self._kinds & COLOUR_KIND)
        self._bound: dict[tuple[float, float], tuple[Layout, Program]] = {}
        self._rules: dict[tuple[float, float, bool, int], Rules] = {}

    def scan(self, pictures: Pixels, batch: Batch, drop_stages: int = 0, max_hits: float = math.inf) -> Survivors:
        """The windows of a batch that pass the cascade.

        `pictures` come from `stack_octaves`, and must have colour if the cascade needs it. With `drop_stages`, the
        windows alive at the end of each of so many stages before the last are hits too. Past `max_hits`, only some
        hits are returned.
        """
        layout, program = self._bind(batch.step, batch.feature_scale)
        rules = self._rules_for(batch, drop_stages)

        work = _workspace
        slack = SLACK * (layout.period + 1)
        band_pixels = batch.most_pixels + batch.widest * layout.window_height + slack
        packs_windows = rules.packed_from < len(rules.pauses) - 1
        work.reserve(
            pixels=3 * band_pixels if layout.colours else band_pixels,
            gradients=GRADIENT_PLANES * (layout.squares + slack) if layout.gradients else 0,
            scratch=batch.scratch_size,
            integrals=layout.size,
            packed=packed_size((layout.window_width, layout.window_height)) if packs_windows else 0,
        )
        runs_in_tile = rules.pauses[rules.packed_from]
        more_planes = True if layout.tilted or self._first_opening < runs_in_tile else None

        # Kernels cannot allocate, so a batch whose hits do not fit is scanned again.
        while True:
            scan_bands(pictures, batch.bands, rules, layout, program, work.groups, work.buffers, more_planes)
            found, windows, evaluated, _ = work.buffers.counts.item()
            if found <= len(work.buffers.hits) or found > max_hits:
                return Survivors(work.buffers.hits[:found].copy(), found, windows, evaluated)
            work.buffers = work.buffers._replace(hits=np.empty(2 * found, HIT))

    def _packings(self, scale: float) -> list[int]:
        """The runs before which windows are packed, which costs by their area and pays once they thin out."""
        area = math.prod(scaled_window(self.window, scale))
        runs = self._flat.runs
        planes = 1 + GRADIENT_PLANES * bool(self._kinds & GRADIENT_KIND) + COLOUR_PLANES * self.needs_colour
        is_short = runs["learners"].sum() < area * (_PACKED_AFTER + planes * _PACKING_COST)
        if area > _MAX_PACKED_AREA or self._is_tilted or is_short:
            return []
        ends = self._flat.stage_ends[:-1]
        learners_so_far = np.cumsum(runs["learners"])[ends - 1]
        packings: list[int] = []
        due = area * _PACKED_AFTER
        for end, learners in zip(ends.tolist(), learners_so_far.tolist(), strict=True):
            if learners >= due or (packings and runs["opens"][end]):
                packings.append(end)
                due = learners * _REPACKED_AFTER
        return packings

    def _bind(self, step: float, scale: float) -> tuple[Layout, Program]:
        """The layout for that step and scale of the detector, and the cascade with its corners as offsets into it."""
        if (step, scale) not in self._bound:
            features = self._flat.features if scale == 1 else scaled_features(self._flat.features, self.window, scale)
            layout = tile_layout(scaled_window(self.window, scale), step, self._is_tilted, self._kinds)
            packings = self._packings(scale)
            first_packed = self._flat.runs["first"][packings[0]] if packings else len(features)
            in_tile = _tile_corners(features[:first_packed], layout)
            packed = _packed_corners(features[first_packed:], layout)
            self._bound[step, scale] = layout, self._flat.program(features, np.concatenate([in_tile, packed]))
        return self._bound[step, scale]

    def _rules_for(self, batch: Batch, drop_stages: int) -> Rules:
        key = (batch.step, batch.feature_scale, batch.skips, drop_stages)
        if key not in self._rules:
            ends = self._flat.stage_ends
            skip_after = int(ends[0]) if batch.skips else 0
            reported = ends[-1 - drop_stages :]
            packings = self._packings(batch.feature_scale)
            pauses = np.unique([0, skip_after, *reported, *packings, *self._opening_runs])
            runs_in_tile = packings[0] if packings else ends[-1]
            self._rules[key] = Rules(
                step=batch.step,
                border=rounded(batch.feature_scale),
                flat_limit=self._flat_limit,
                skip_after=skip_after,
                reported=reported,
                pauses=pauses,
                packed_from=int(np.searchsorted(pauses, runs_in_tile)),
            )
        return self._rules[key]
