"""Train, run and evaluate Viola-Jones boosted cascades."""

import importlib
from typing import TYPE_CHECKING, Any

from vj.errors import VjError

if TYPE_CHECKING:
    from vj.dataset.preparation import prepare
    from vj.detection.detector import Detector
    from vj.detection.sweep import Sweep
    from vj.evaluation.scoring import evaluate
    from vj.export import save_model
    from vj.formats.model_files import load_model
    from vj.model.detections import Detections
    from vj.training.trainer import train

__version__ = "0.3.0"
__all__ = ["Detections", "Detector", "Sweep", "VjError", "evaluate", "load_model", "prepare", "save_model", "train"]

# Imported on first use, so that `--help` does not wait for numba.
_HOMES = {
    "Detections": "model.detections",
    "Detector": "detection.detector",
    "Sweep": "detection.sweep",
    "evaluate": "evaluation.scoring",
    "load_model": "formats.model_files",
    "prepare": "dataset.preparation",
    "save_model": "export",
    "train": "training.trainer",
}


def __getattr__(name: str) -> Any:
    if name == "opencv":
        return importlib.import_module("vj.opencv")
    if name not in _HOMES:
        raise AttributeError(f"module 'vj' has no attribute '{name}'")
    return getattr(importlib.import_module(f"vj.{_HOMES[name]}"), name)
