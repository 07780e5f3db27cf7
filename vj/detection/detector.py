"""Find objects in one image."""

import copy
import functools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.detection.named_classes import class_called, thresholds_over
from vj.detection.pipelines import Pipeline, pipeline_for
from vj.detection.plans import PLANS
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.detection.zones import Region
from vj.errors import NEEDS_COLOUR, GreyPictureWarning
from vj.formats.config_yaml import load_config
from vj.formats.files import PathLike
from vj.formats.images import AnyImage, Pixels, as_image
from vj.formats.model_files import DEFAULT_MODEL, load_model
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.model.detections import Detections
from vj.model.model import Model
from vj.model.scan_settings import DEFAULT_PRESET, ScanSettings, Thresholds, checked_settings
from vj.parallel import Workers

if TYPE_CHECKING:
    from vj.detection.many import ScannedFrame


def warning_if_grey(found: Detections) -> Detections:
    """Passes them on, and warns the caller of `detect` if their picture lacked the colour that the model needs."""
    if found.lacked_colour:
        warnings.warn(NEEDS_COLOUR, GreyPictureWarning, stacklevel=3)
    return found


class Detector:
    """A model with its scan settings. It never changes, and threads may share it.

    A setting comes from the argument, else the config, else the preset as the model stores it, else the defaults.
    `threshold` may be a dict, for some classes by name. `label` names the only classes to report.
    """

    def __init__(
        self,
        model: Model | PathLike = DEFAULT_MODEL,
        preset: str = DEFAULT_PRESET,
        jobs: int | None = None,
        *,
        config: Config | PathLike | None = None,
        scale_factor: float | None = None,
        step: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        threshold: Thresholds | None = None,
        min_neighbors: int | None = None,
        drop_stages: int | None = None,
        label: str | Sequence[str] | None = None,
    ) -> None:
        arguments = checked_settings(
            scale_factor=scale_factor,
            step=step,
            min_size=min_size,
            max_size=max_size,
            threshold=threshold,
            min_neighbors=min_neighbors,
            drop_stages=drop_stages,
        )
        self._model = model if isinstance(model, Model) else load_model(model)
        self._preset = preset
        self._choose(label)
        self._scanners = [Scanner(cascade) for cascade in (self.cascade, *self._model.more_cascades)]
        self._resolve(arguments.over(load_config(config).scan_settings(preset)))
        self._workers = Workers(jobs)

    def detect(self, image: AnyImage, *, rgb: bool = False) -> Detections:
        """Find the objects in one picture, best first.

        `image` is a path, a PIL image or a uint8 array. An array is grey or BGR; pass `rgb=True` if it is RGB.
        """
        return warning_if_grey(self.detect_near(as_image(image, self.needs_colour, rgb), None))

    def detect_all(self, images: Iterable[AnyImage], *, rgb: bool = False) -> Iterator[Detections]:
        """Find the objects in many pictures, on all of the detector's threads. Results keep the pictures' order."""
        from vj.detection.many import scan_all

        return scan_all(self, images, rgb, self.jobs)

    def detect_near(self, pixels: Pixels, region: Region | None) -> Detections:
        """In a grey or BGR array. What lies far from the `region` is not scanned."""
        pyramid = Pyramid.of(pixels, self.needs_colour)
        pyramid.region = region
        return self.detect_in(pyramid)

    def detect_in(self, pyramid: Pyramid) -> Detections:
        """The same for a picture that other detectors may scan too."""
        found = self.reported(self._pipeline.run(pyramid, self._workers))
        return found.replace(lacked_colour=True) if self._pipeline.fails_in_grey and pyramid.looks_grey else found

    def stream(self, source: PathLike, track: bool = False) -> Iterator["ScannedFrame"]:
        """Yield each frame of a video or a live source, with its objects. With `track`, they keep their numbers."""
        from vj.detection.many import scan_stream

        return scan_stream(self, str(source), track)

    def reported(self, found: Detections) -> Detections:
        """Those of the pipeline's objects that score enough, best first."""
        is_kept = np.minimum(found.boxes[:, 2], found.boxes[:, 3]) > 0
        is_kept &= found.neighbours > (self._settings.min_neighbors or 0)
        is_kept &= found.scores >= self.least_scores(found.labels)
        if self._classes != self._model.classes:
            is_kept &= np.isin(found.labels, self._classes)
        order = found.order()
        return found.pick(order[is_kept[order]], classes=self._model.classes)

    def least_scores(self, labels: NDArray[Any]) -> NDArray[np.float64] | float:
        """The thresholds for those classes."""
        if by_class := self.class_thresholds:
            return np.array([by_class[label] for label in labels])
        return -math.inf if self.threshold is None else self.threshold

    def with_settings(self, **settings: Any) -> "Detector":
        """A detector with some scan settings changed. It shares the prepared model, so it is cheap to make."""
        other = copy.copy(self)
        other._resolve(checked_settings(**settings).over(self._given))
        return other

    def with_preset(self, preset: str) -> "Detector":
        """A copy that uses another of the model's presets. The settings that were given still apply."""
        return Detector(self._model, preset, self._workers.jobs, config=Config(scan=self._given), label=self._classes)

    def with_label(self, label: str | Sequence[str] | None) -> "Detector":
        """The same detector, which reports only those of the model's classes, or all for None."""
        other = copy.copy(self)
        other._choose(label)
        return other

    def with_jobs(self, jobs: int | None) -> "Detector":
        """The same detector on another number of threads."""
        other = copy.copy(self)
        other._workers = Workers(jobs)
        return other

    @property
    def model(self) -> Model:
        """The model that it runs."""
        return self._model

    @property
    def jobs(self) -> int:
        """Its number of threads."""
        return self._workers.jobs

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that it reports, in the model's order."""
        return self._classes

    @property
    def preset(self) -> str:
        """The name of the preset that it uses."""
        return self._preset

    @property
    def cascade(self) -> Cascade:
        """The first, with the preset's rejection thresholds."""
        return self._model.cascade_for(self._preset)

    @property
    def given(self) -> ScanSettings:
        """The settings that came from arguments and the config."""
        return self._given

    @property
    def settings(self) -> ScanSettings:
        """The scan settings in force, once the arguments, config, preset and defaults are combined."""
        return self._settings

    @property
    def pipeline(self) -> Pipeline:
        """Its steps, for those who want to see between them."""
        return self._pipeline

    @property
    def threshold(self) -> float | None:
        """The least score that is reported, of any class."""
        threshold = self._settings.threshold
        if isinstance(threshold, dict):
            least = min(self.class_thresholds.values())
            return least if math.isfinite(least) else None
        return None if isinstance(threshold, str) else threshold

    @property
    def class_thresholds(self) -> dict[str, float]:
        """Each class's least score. Empty if one threshold serves all."""
        threshold = self._settings.threshold
        by_class = threshold if isinstance(threshold, dict) else {}
        return {name: -math.inf if isinstance(least, str) else least for name, least in by_class.items()}

    @property
    def needs_colour(self) -> bool:
        """Whether the model reads more than grey."""
        return self._pipeline.needs_colour

    def _choose(self, label: str | Sequence[str] | None) -> None:
        names = [label] if isinstance(label, str) else label or ()
        chosen = {class_called(name, self._model.classes) for name in names}
        self._classes = tuple(name for name in self._model.classes if name in chosen or not chosen)

    def _resolve(self, given: ScanSettings) -> None:
        """Lay the caller's settings over the model's, and choose the pipeline."""
        stored = self._model.settings(self._preset, given.plan)
        if PLANS[stored.plan].counts_neighbours and given.min_neighbors is not None:
            stored = replace(stored, threshold="none")
        self._given = given
        self._settings = given.over(stored)
        if isinstance(by_class := self._settings.threshold, dict):
            threshold = thresholds_over(by_class, stored.threshold, self._model.classes)
            self._settings = replace(self._settings, threshold=threshold)
        self._pipeline = pipeline_for(self._model, self._scanners, self._settings)

    def __copy__(self) -> "Detector":
        other = object.__new__(Detector)
        other.__dict__.update(self.__dict__)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        """For process pools and clusters: the other side prepares the model for its own processor."""
        rebuild = functools.partial(Detector, config=Config(scan=self._given), label=self._classes)
        return rebuild, (self._model, self._preset, self._workers.jobs)
