"""How an image is scanned, and what is reported."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from vj.errors import SettingError
from vj.model.cascade import Part

PRESETS = ("fast", "balanced", "thorough")
DEFAULT_PRESET = "balanced"
MIN_SCALE_FACTOR = 1.001

Size = Annotated[float, Meta(ge=1, le=1e6)]
Threshold = Annotated[float, Meta(ge=-1e30, le=1e30)] | Literal["none"]


class ScanSettings(Part, frozen=True):
    """One layer of settings. What it leaves as None comes from the layer below."""

    plan: Literal["pyramid", "opencv", "scaled"] | None = None
    scale_factor: Annotated[float, Meta(ge=MIN_SCALE_FACTOR, le=8)] | None = None
    step: Annotated[float, Meta(ge=0.1, le=32)] | None = None
    min_size: Size | None = None
    max_size: Size | None = None
    threshold: Threshold | None = None
    min_neighbors: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None
    merge_overlap: Annotated[float, Meta(ge=0, lt=1)] | None = None
    smallest: tuple[Size, Annotated[float, Meta(ge=0, le=1)]] | None = None
    """Without a min_size: this many pixels, or this share of the picture's longer side if that is less."""
    drop_stages: Annotated[int, Meta(ge=0, le=1000)] | None = None
    scored_stages: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """A window's margins over so many of the last thresholds add up to its score."""
    proposals: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    """With a verifier: how many boxes of a picture the cascades hand to it."""
    shortlist: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    """How many of those its larger network sees."""
    usual_area: Annotated[float, Meta(ge=1, le=1e12)] | None = None
    """A picture with more pixels gets more proposals."""
    looks: Annotated[int, Meta(ge=1, le=8)] | None = None
    """How often that scores and corrects them."""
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


def checked_settings(**given: Any) -> ScanSettings:
    """Settings from a caller's arguments, with their ranges checked."""
    for name, value in given.items():
        given[name] = value.item() if hasattr(value, "item") else value
        try:
            msgspec.convert({name: given[name]}, ScanSettings)
        except msgspec.ValidationError as error:
            raise SettingError(f"{name.replace('_', ' ')} {value!r}: {str(error).partition(' - at')[0]}") from None
    return msgspec.convert(given, ScanSettings)
