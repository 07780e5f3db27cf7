"""What the trainer's tests share."""

import msgspec

from vj.formats.config_yaml import load_config
from vj.model.config import Config
from vj.progress import Progress

_TINY = {
    "boosting": {"gradients": False, "candidates": 200, "search_samples": 1024},
    "cascade": {"max_learners": 12, "positives": 600, "negatives": 600},
    "mining": {"passes": 0.1},
    "scan": {"scale_factor": 1.25, "step": 2},
}


def tiny_config(name=None, **changes):
    """The default config, or a named one, cut down to train in about a second; then `changes`, by section."""
    settings = msgspec.to_builtins(load_config(name))
    for section, values in (*_TINY.items(), *changes.items()):
        settings[section] |= values
    return msgspec.convert(settings, Config)


class Log(Progress):
    """Keeps what a training says."""

    def __init__(self):
        self.text = ""

    def say(self, message):
        self.text += message + "\n"
