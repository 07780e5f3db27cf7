"""A scan that notes how far each window got, and not only which ones passed."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.detection.levels import Batch, Work, boxes_of, windows_of
from vj.detection.pyramid import Pyramid
from vj.detection.scaling import scaled_window
from vj.detection.scanner import Scanner
from vj.explain.window import OPEN, Window
from vj.model.boxes import overlaps, resized
from vj.model.cascade import Cascade, Stage

_MAP_SIDE = 110


class Scale(NamedTuple):
    """The windows of one size."""

    width: float
    """In the picture's pixels."""
    windows: int


class _Tried(NamedTuple):
    batch: Batch
    hits: NDArray[np.void]
    boxes: NDArray[np.float64]
    stages_passed: NDArray[np.intp]


class Survey:
    """Of one cascade. `share` is the part of a window that its object fills."""

    def __init__(self, cascade: Cascade, pyramid: Pyramid, work: Work, share: tuple[float, float]) -> None:
        self.cascade = cascade
        self._share = share
        self._batches = work.batches
        self._scanner = Scanner(cascade)
        self._pixels = pyramid.pixels(work.octaves, self._scanner.needs_colour)
        self._open = Scanner(replace(cascade, stages=(Stage(tuple(cascade.learners[:1]), OPEN),)))

        self.cell = max(max(pyramid.shape) / _MAP_SIDE, 2)
        """The side, in pixels, of one item of the map."""
        self.map = np.zeros([int(side / self.cell) + 1 for side in pyramid.shape], np.intp)
        """The most stages that a window with its centre there passed."""
        self.survivors = np.zeros(len(cascade.stages) + 1, np.intp)
        """How many windows that are not flat passed no stage or more, one or more, and so on."""
        sizes: dict[float, int] = {}
        for tried in map(self._tried, self._batches):
            centres = ((tried.boxes[:, :2] + tried.boxes[:, 2:] / 2) / self.cell).astype(int)
            columns, rows = centres.clip(0, np.array(self.map.shape[::-1]) - 1).T
            np.maximum.at(self.map, (rows, columns), tried.stages_passed)
            self.survivors += np.bincount(tried.stages_passed, minlength=len(self.survivors))[::-1].cumsum()[::-1]
            window_width = scaled_window(cascade.window, tried.batch.feature_scale)[0]
            counts = np.bincount(tried.hits["band"], minlength=len(tried.batch.bands))
            for scale, count in zip(tried.batch.bands["scale"].tolist(), counts.tolist(), strict=True):
                sizes[scale * window_width] = sizes.get(scale * window_width, 0) + count
        self.scales = [Scale(*pair) for pair in sorted(sizes.items())]

    def best_window(self, box: NDArray[np.float64], least_overlap: float) -> Window | None:
        """Of the windows whose object's box overlaps that one enough, the one that got furthest, and fits best."""
        best = None
        for tried in map(self._tried, self._batches):
            fits = overlaps(resized(tried.boxes, self._share), box[None])[:, 0]
            merits = np.where(fits >= least_overlap, tried.stages_passed + fits, 0)
            if merits.max(initial=0) > (best[0] if best else 0):
                best = merits.max(), self._window(tried, int(merits.argmax()))
        return best[1] if best else None

    def rejected_window(self) -> Window | None:
        """One that is lost as near to half way as any."""
        reached = np.flatnonzero(self.survivors[:-1] > self.survivors[1:])
        if not len(reached):
            return None
        wanted = reached[np.abs(reached - len(self.cascade.stages) // 2).argmin()]
        for tried in map(self._tried, self._batches[::-1]):
            if len(numbers := np.flatnonzero(tried.stages_passed == wanted)):
                return self._window(tried, numbers[len(numbers) // 2])
        return None

    def _tried(self, batch: Batch) -> _Tried:
        """Only one batch's windows are held at a time, so that a large picture takes little memory."""
        stage_count = len(self.cascade.stages)
        hits = self._open.scan(self._pixels, batch._replace(skips=False)).hits
        hits = hits[np.argsort(_keys(hits))]
        passed = self._scanner.scan(self._pixels, batch, drop_stages=stage_count - 1).hits
        stages_passed = np.bincount(np.searchsorted(_keys(hits), _keys(passed)), minlength=len(hits))
        boxes = boxes_of(batch, hits, scaled_window(self.cascade.window, batch.feature_scale))
        return _Tried(batch, hits, boxes, stages_passed)

    def _window(self, tried: _Tried, number: int) -> Window:
        scale = tried.batch.feature_scale
        size = scaled_window(self.cascade.window, scale)
        [pixels] = windows_of(self._pixels, tried.batch, tried.hits[[number]], size, self._scanner.needs_colour)
        return Window(self.cascade, pixels, tried.boxes[number], scale)


def _keys(hits: NDArray[np.void]) -> NDArray[np.int64]:
    """A number for each place; a window may begin a little outside its level."""
    return (hits["band"] << 48) + (hits["y"] << 24) + hits["x"]
