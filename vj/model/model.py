"""Cascades and perhaps a verifier, with what they find, how to scan with them and where they came from."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from vj.errors import SettingError, VjError, suggest
from vj.model.cascade import Cascade, Part
from vj.model.classes import MAX_CLASSES
from vj.model.scan_settings import DEFAULT_SETTINGS, PRESETS, VERIFIER_SETTINGS, ScanSettings
from vj.model.validation import validate
from vj.model.verifier import Verifier, validate_verifier

Preset = Literal["fast", "balanced", "thorough"]
_Share = Annotated[float, Meta(ge=0.05, le=4)]
BoxShare = tuple[_Share, _Share]
"""An object's box, as shares of the width and height of the window that it is centred in."""


class Model(Part, frozen=True):
    """What a model file holds."""

    cascade: Cascade
    presets: dict[Preset, ScanSettings] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    """The config, seed, data summary and validation figures. Nothing reads them to detect."""
    box: BoxShare = (1.0, 1.0)
    pruned: dict[Preset, tuple[float, ...]] = field(default_factory=dict)
    """A preset's own, tighter thresholds for the stages. It stops where they do."""
    classes: Annotated[tuple[str, ...], Meta(max_length=MAX_CLASSES)] = ()
    """The names of what it finds, if its labels had any."""
    more_cascades: Annotated[tuple[Cascade, ...], Meta(max_length=15)] = ()
    """For objects of other shapes. It takes a verifier to choose among them."""
    verifier: Verifier | None = None

    def __repr__(self) -> str:
        """Its weights would fill a notebook with megabytes."""
        learners = sum(len(cascade.learners) for cascade in self.cascades)
        verifier = ", with a verifier" if self.verifier else ""
        return f"<Model of {learners:,} learners{verifier}; classes {self.classes}>"

    @property
    def cascades(self) -> tuple[Cascade, ...]:
        """All of them."""
        return self.cascade, *self.more_cascades

    def cascade_for(self, preset: str) -> Cascade:
        """The cascade with a preset's rejection thresholds."""
        stages = self.cascade.stages
        thresholds = next((thresholds for name, thresholds in self.pruned.items() if name == preset), None)
        if thresholds is None:
            return self.cascade
        if not 0 < len(thresholds) <= len(stages):
            raise VjError(f"the {preset} preset has {len(thresholds)} thresholds for {len(stages)} stages")
        tightened = [replace(stage, threshold=threshold) for stage, threshold in zip(stages, thresholds, strict=False)]
        return replace(self.cascade, stages=tuple(tightened))

    def settings(self, preset: str, plan: str | None = None) -> ScanSettings:
        """A stored preset over the defaults. One that was made for another plan than the given one does not apply."""
        if preset not in PRESETS:
            raise SettingError(f"no preset '{preset}'; {suggest(preset, PRESETS)}")
        stored = next((settings for name, settings in self.presets.items() if name == preset), ScanSettings())
        stored_plan = stored.plan or "pyramid"
        if plan is not None and plan != stored_plan:
            return DEFAULT_SETTINGS[plan][preset]
        if self.verifier:
            stored = stored.over(VERIFIER_SETTINGS[preset])
        return stored.over(DEFAULT_SETTINGS[stored_plan][preset])

    def validate(self) -> None:
        """Raise VjError unless the model is safe to hand to the kernels."""
        for cascade in self.cascades:
            validate(cascade)
        for preset in self.pruned:
            self.cascade_for(preset)
        if not all(self.classes) or len(set(self.classes)) < len(self.classes):
            raise VjError("each class needs a name of its own")
        if self.verifier:
            validate_verifier(self.verifier, max(len(self.classes), 1))
        elif len(self.classes) > 1 or self.more_cascades:
            raise VjError("a model without a verifier has one cascade and one class")
