"""How an image is scanned, and what is reported."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from vj.errors import SettingError
from vj.model.cascade import Part

PRESETS = ("fast", "balanced", "thorough")
DEFAULT_PRESET = "balanced"
MIN_SCALE_FACTOR = 1.001
MOST_LOOKS = 8

Size = Annotated[float, Meta(ge=1, le=1e6)]
Threshold = Annotated[float, Meta(ge=-1e30, le=1e30)] | Literal["none"]
Thresholds = Threshold | dict[str, Threshold]
"""One for all classes, or each class's by its name."""


class ScanSettings(Part, frozen=True):
    """One layer of settings. What it leaves as None comes from the layer below."""

    plan: Literal["pyramid", "opencv", "scaled"] | None = None
    scale_factor: Annotated[float, Meta(ge=MIN_SCALE_FACTOR, le=8)] | None = None
    step: Annotated[float, Meta(ge=0.1, le=32)] | None = None
    min_size: Size | None = None
    max_size: Size | None = None
    threshold: Thresholds | None = None
    min_neighbors: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None
    merge_overlap: Annotated[float, Meta(ge=0, lt=1)] | None = None
    smallest: tuple[Size, Annotated[float, Meta(ge=0, le=1)]] | None = None
    """Without a min_size: this many pixels, or this share of the picture's longer side if that is less."""
    drop_stages: Annotated[int, Meta(ge=0, le=1000)] | None = None
    scored_stages: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """A window's margins over so many of the last thresholds add up to its score."""
    least_margin: Annotated[float, Meta(ge=0, le=1e30)] | None = None
    """With a verifier: a window is proposed if it clears its cascade's last threshold by this much."""
    least_promise: Annotated[float, Meta(ge=0, le=1)] | None = None
    """A box goes to the judge if the look before gave it this chance."""
    looks: Annotated[int, Meta(ge=1, le=MOST_LOOKS)] | None = None
    """How often the judge scores and corrects it."""
    shadow_overlap: Annotated[float, Meta(ge=0, lt=1)] | None = None
    """In the scaled plan: a box that overlaps one twice as strong by more than this share is dropped."""

    def over(self, below: "ScanSettings") -> "ScanSettings":
        """These settings, with their gaps filled from `below`."""
        given = {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}
        return msgspec.structs.replace(below, **given)


DEFAULT_SETTINGS = {
    "pyramid": {
        "fast": ScanSettings("pyramid", scale_factor=1.25, step=3, threshold="none"),
        "balanced": ScanSettings("pyramid", scale_factor=1.25, step=2, threshold="none"),
        "thorough": ScanSettings("pyramid", scale_factor=1.25, step=1, threshold="none"),
    },
    # This plan's score counts windows, so a threshold of 4 is OpenCV's default of three neighbours.
    "opencv": {
        "fast": ScanSettings("opencv", scale_factor=1.25, threshold=4),
        "balanced": ScanSettings("opencv", scale_factor=1.1, threshold=4),
        "thorough": ScanSettings("opencv", scale_factor=1.05, threshold=4),
    },
    "scaled": {
        "fast": ScanSettings("scaled", scale_factor=1.25, step=1.5, threshold="none", merge_overlap=0.3),
        "balanced": ScanSettings("scaled", scale_factor=1.25, step=1.0, threshold="none", merge_overlap=0.3),
        "thorough": ScanSettings("scaled", scale_factor=1.25, step=1.0, threshold="none", merge_overlap=0.3),
    },
}
"""The lowest layer, for each plan and preset."""
VERIFIER_SETTINGS = {
    "fast": ScanSettings(least_margin=0, least_promise=0.15, looks=1),
    "balanced": ScanSettings(least_margin=0, least_promise=0.1, looks=2),
    "thorough": ScanSettings(least_margin=0, least_promise=0.05, looks=3),
}
"""What a model with a verifier has in that layer too."""
PROMISE_FACTORS = {"fast": 1.5, "balanced": 1.0, "thorough": 0.5}
"""How the presets scale the `least_promise` that suits a model."""


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.item() if hasattr(value, "item") else value


def checked_settings(**given: Any) -> ScanSettings:
    """Settings from a caller's arguments, with their ranges checked."""
    for name, value in given.items():
        given[name] = _plain(value)
        try:
            msgspec.convert({name: given[name]}, ScanSettings)
        except msgspec.ValidationError as error:
            raise SettingError(f"{name.replace('_', ' ')} {value!r}: {str(error).partition(' - at')[0]}") from None
    return msgspec.convert(given, ScanSettings)
