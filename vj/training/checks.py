"""Refuse a config that cannot work, before any time is spent on boosting."""

from vj.detection.detector import Detector
from vj.errors import SettingError
from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade, Haar, Lbp, Node, Stage, Tree
from vj.model.config import Config, parse_window
from vj.model.model import Model
from vj.model.scan_settings import PRESETS
from vj.training.schedules import SCHEDULES


def check_config(dataset: Dataset, config: Config) -> None:
    """Raise a VjError if this config cannot give a usable model. The memory cap is checked with the channels."""
    if config.dataset.window and parse_window(config.dataset.window) != dataset.window:
        raise SettingError(
            f"the config wants a {config.dataset.window} window, but the data set was prepared for "
            f"{dataset.summary()['window']}; give vj-prep the same --config"
        )
    SCHEDULES[config.cascade.schedule].check(config)
    _check_scan_settings(dataset, config)


def _check_scan_settings(dataset: Dataset, config: Config) -> None:
    """The detector judges them itself, on a stand-in for the model to come."""
    cascade = _stand_in(dataset.window, config)
    as_calibrated = Model(cascade)
    as_saved = Model(cascade, box=config.dataset.box or dataset.index.box)
    for preset in PRESETS:
        for model in (as_saved, as_calibrated):
            try:
                Detector(model, preset, jobs=1, config=config)
            except SettingError as error:
                raise SettingError(f"the {preset} preset cannot scan: {error}") from None


def _stand_in(window: tuple[int, int], config: Config) -> Cascade:
    """One stump, on the most demanding kind of feature that boosting may choose."""
    if config.boosting.features == "lbp":
        node = Node(Lbp(cell=(0, 0, 1, 1)), subset=(0,) * 8)
        min_deviation = None
    else:
        node = Node(Haar(rectangles=((1, 0, 1, 1, 1.0), (2, 0, 1, 1, -1.0)), tilted=config.boosting.features == "all"))
        min_deviation = config.cascade.min_deviation
    stump = Tree((node,), leaves=(0.0, 0.0))
    return Cascade(window, (Stage((stump,), threshold=0.0),), min_deviation)
