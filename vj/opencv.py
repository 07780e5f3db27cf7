"""A stand-in for cv2.CascadeClassifier and cv2.groupRectangles, with the same arguments and the same results."""

import functools
import logging
import math
import operator
import os
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vj.detection.candidates import find_candidates
from vj.detection.detector import Detector
from vj.detection.plans import OpenCvPlan, Sizes
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.detection.suppression import group_like_opencv, ungrouped
from vj.errors import SettingError, VjError
from vj.export import save_model
from vj.export.classic import for_counting
from vj.formats.files import PathLike
from vj.formats.images import Pixels
from vj.formats.model_files import load_model
from vj.model.boxes import clipped
from vj.model.cascade import Lbp
from vj.model.detections import Detections
from vj.model.scan_settings import MIN_SCALE_FACTOR, ScanSettings
from vj.parallel import Workers

# OpenCV ignores `flags`, but old programs pass these.
CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

_HAAR = 0
_LBP = 1

Size = Sequence[int] | None
Result = NDArray[Any] | tuple[()]


class _Loaded(NamedTuple):
    scanner: Scanner
    feature_type: int
    verified: Detector | None
    """It scans in its own way, and heeds only the limits on size."""


def _or_empty(array: NDArray[Any], dtype: type) -> Result:
    return array.astype(dtype) if len(array) else ()


class CascadeClassifier:
    """Takes OpenCV's XML, our model files, and bundled ones by name. Threads may share one.

    It uses as many threads as cv2.getNumThreads() says, unless `jobs` is given.
    """

    def __init__(self, filename: PathLike | None = None, *, jobs: int | None = None) -> None:
        self._cascade: _Loaded | None = None
        self._jobs = jobs
        self._workers = Workers(1 if jobs is None else jobs)
        if filename is not None:
            self.load(filename)

    def load(self, filename: PathLike) -> bool:
        """Raises VjError where OpenCV would return False, and keeps what was loaded before."""
        model = load_model(filename)
        cascade = for_counting(model)
        feature_type = _LBP if isinstance(cascade.features[0], Lbp) else _HAAR
        self._cascade = _Loaded(
            Scanner(cascade), feature_type, Detector(model, jobs=self._jobs) if model.verifier else None
        )
        return True

    @staticmethod
    def convert(oldcascade: PathLike, newcascade: PathLike) -> bool:
        """Write a cascade in the new layout."""
        save_model(load_model(oldcascade), newcascade)
        return True

    def empty(self) -> bool:
        """Whether nothing is loaded."""
        return self._cascade is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """Width and height."""
        return self._loaded().scanner.window

    def getFeatureType(self) -> int:
        """0 for Haar features, and 1 for LBP."""
        return self._loaded().feature_type

    def isOldFormatCascade(self) -> bool:
        """Never: as in OpenCV 4, the old layout is converted as it is loaded."""
        self._loaded()
        return False

    def detectMultiScale(
        self,
        image: Pixels,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> Result:
        """Rows of x, y, width and height, or an empty tuple."""
        found = self._detect(image, scaleFactor, minNeighbors, _sizes(minSize, maxSize))
        return _or_empty(found.boxes, np.int32)

    def detectMultiScale2(
        self,
        image: Pixels,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> tuple[Result, Result]:
        """The boxes, and how many windows made each."""
        found = self._detect(image, scaleFactor, minNeighbors, _sizes(minSize, maxSize))
        return _or_empty(found.boxes, np.int32), _or_empty(found.neighbours, np.int32)

    def detectMultiScale3(
        self,
        image: Pixels,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Result, Result, Result]:
        """The boxes, the number of stages, and each box's highest last sum, whatever `outputRejectLevels` is."""
        found = self._detect(image, scaleFactor, minNeighbors, _sizes(minSize, maxSize))
        levels = np.full(len(found), len(self._loaded().scanner.stages))
        return _or_empty(found.boxes, np.int32), _or_empty(levels, np.int32), _or_empty(found.scores, np.float64)

    def _loaded(self) -> _Loaded:
        if (cascade := self._cascade) is None:
            raise VjError("the classifier is empty; call load() first")
        return cascade

    def _detect(
        self, image: Pixels | cv2.UMat, factor: float | None, neighbours: int | None, sizes: Sizes
    ) -> Detections:
        scanner, _, verified = self._loaded()
        plan = _plan(1.1 if factor is None else factor, 3 if neighbours is None else neighbours)
        jobs = self._jobs or max(cv2.getNumThreads(), 1)
        if self._workers.jobs != jobs:
            self._workers = Workers(jobs)
        image = np.asarray(image.get()) if isinstance(image, cv2.UMat) else image
        if verified:
            found = verified.detect(image)
            least = sizes.min_width, sizes.min_height
            most = sizes.max_width, sizes.max_height
            fits = (found.boxes[:, 2:] >= least) & (found.boxes[:, 2:] <= most)
            return found.pick(fits[:, 0] & fits[:, 1])

        pyramid = Pyramid.of(image, scanner.needs_colour)
        work = plan.work(pyramid.shape, scanner.window, sizes)
        candidates = plan.arrange(find_candidates(scanner, pyramid, work, self._workers))
        groups = plan.merge(candidates.boxes, candidates.sums)
        found = Detections.of(clipped(groups.boxes, pyramid.shape), groups.scores, neighbours=groups.counts)
        return found.pick(found.boxes[:, 2:].min(axis=1) > 0)


def _plan(factor: float, neighbours: int) -> OpenCvPlan:
    if not MIN_SCALE_FACTOR <= factor < 1e6:
        raise SettingError(f"scaleFactor must be at least {MIN_SCALE_FACTOR}, not {factor}")
    return OpenCvPlan(ScanSettings(scale_factor=factor, min_neighbors=max(operator.index(neighbours), 0)))


def _sizes(least: Size, most: Size) -> Sizes:
    min_width, min_height = _size(least)
    max_width, max_height = _size(most) if all(_size(most)) else (math.inf, math.inf)
    return Sizes(min_width, max_width, min_height, max_height)


def _size(size: Size) -> tuple[int, int]:
    if size is None or not len(size):
        return 0, 0
    if len(size) != 2:
        raise SettingError(f"a size is (width, height), not {size}")
    return int(size[0]), int(size[1])


def groupRectangles(rectList: ArrayLike, groupThreshold: int, eps: float = 0.2) -> tuple[Result, Result]:
    """Sets of more than `groupThreshold` similar boxes: their mean boxes, and their sizes."""
    boxes = np.array(rectList, np.float64, order="C")
    are_rows = boxes.ndim == 2 and boxes.shape[1] == 4
    if boxes.size and not (are_rows and (np.abs(boxes) < 2**30).all() and (boxes[:, 2:] >= 0).all()):
        raise SettingError("rectList must be rows of x, y, width and height")
    if not 0 <= eps <= 100:
        raise SettingError(f"eps must be from 0 to 100, not {eps}")
    boxes = np.rint(boxes).reshape(-1, 4)
    scores = np.zeros(len(boxes))
    if groupThreshold > 0:
        groups = group_like_opencv(boxes, scores, groupThreshold, float(eps))
    else:
        groups = ungrouped(boxes, scores)
    return _or_empty(groups.boxes, np.int32), _or_empty(groups.counts, np.int32)


class _Failure(VjError, cv2.error):
    """Old programs catch cv2.error."""


def _failing_as_cv2(function: Callable[..., Any]) -> Callable[..., Any]:
    """cv2 raises its own error for any argument that it cannot use."""

    @functools.wraps(function)
    def patched(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except (VjError, TypeError, ValueError) as error:
            raise _Failure(str(error)) from None

    return patched


class _PatchedClassifier(CascadeClassifier):
    """As in cv2, a file that cannot be loaded leaves it empty, since old programs then try another."""

    _problem = "the classifier is empty; call load() first"
    detectMultiScale = _failing_as_cv2(CascadeClassifier.detectMultiScale)
    detectMultiScale2 = _failing_as_cv2(CascadeClassifier.detectMultiScale2)
    detectMultiScale3 = _failing_as_cv2(CascadeClassifier.detectMultiScale3)

    @staticmethod
    def convert(oldcascade: PathLike, newcascade: PathLike) -> bool:
        try:
            return CascadeClassifier.convert(oldcascade, newcascade)
        except VjError as error:
            logging.getLogger("vj").error("%s", error)
            return False

    def load(self, filename: PathLike) -> bool:
        try:
            return super().load(filename)
        except VjError as error:
            logging.getLogger("vj").error("%s", error)
            self._cascade = None
            self._problem = str(error)
            return False

    def _detect(self, image: Any, factor: float | None, neighbours: int | None, sizes: Sizes) -> Detections:
        """cv2 finds nothing in the None that imread gives for a missing file."""
        return super()._detect(np.empty((0, 0), np.uint8) if image is None else image, factor, neighbours, sizes)

    def _loaded(self) -> _Loaded:
        if self._cascade is None:
            raise _Failure(self._problem)
        return self._cascade


def patch() -> None:
    """Put this module's names into cv2, for programs and libraries that cannot be changed.

    If cv2 has no stock cascades, `cv2.data.haarcascades` becomes a folder of the system's that has.
    """
    flags = {name: value for name, value in globals().items() if name.startswith("CASCADE_")}
    vars(cv2).update(flags, CascadeClassifier=_PatchedClassifier, groupRectangles=_failing_as_cv2(groupRectangles))
    vars(cv2).update(CascadeClassifier_convert=_PatchedClassifier.convert)
    data = vars(cv2).setdefault("data", types.SimpleNamespace(haarcascades=f"{Path(cv2.__file__).parent}/data/"))
    systems = [Path(prefix, "share/opencv4/haarcascades") for prefix in (sys.prefix, "/usr/local", "/usr")]
    for folder in (Path(data.haarcascades), *systems):
        if any(folder.glob("haarcascade_*.xml")):
            data.haarcascades = os.path.join(folder, "")
            break
