"""Every setting that a config file can hold, with its default. docs/configs.md explains each."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from vj.errors import SettingError, VjError
from vj.model.model import BoxShare
from vj.model.scan_settings import ScanSettings
from vj.model.validation import validate_window

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]
Survivors = Annotated[int, Meta(ge=10, le=100_000)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """Immutable, and strict about the keys that it is read from."""


class DatasetSettings(Section, frozen=True):
    window: str | None = None
    held_out: Annotated[float, Meta(gt=0, le=0.5)] = 0.15
    eyes: tuple[Annotated[float, Meta(gt=0, lt=0.5)], Share] = (0.3, 0.3)
    context: Annotated[float, Meta(ge=0, le=1)] = 0.1
    settle: bool = True
    box: BoxShare | None = None


class Jitter(Section, frozen=True):
    shift: Annotated[float, Meta(ge=0, le=8)] = 1.0
    scale: Annotated[float, Meta(ge=1, le=1.5)] = 1.12
    stretch: Annotated[float, Meta(ge=1, le=1.5)] = 1.05
    angle: Annotated[float, Meta(ge=0, le=180)] = 4.0
    blur: Share = 0.8
    gamma: Annotated[float, Meta(ge=1, le=4)] = 1.6
    shading: Share = 0.3
    noise: Share = 0.15
    defocus: Share = 0.0
    occlusion: Share = 0.0
    harshness: Share = 0.0
    mirror: bool | None = None


STILL = Jitter(shift=0, scale=1, stretch=1, angle=0, blur=0, gamma=1, shading=0, noise=0, mirror=False)


class BoostingSettings(Section, frozen=True):
    features: Literal["pairs", "basic", "core", "all", "fasel", "lbp"] = "pairs"
    gradients: bool | None = None
    colour: bool | None = None
    gradients_after: Annotated[int, Meta(ge=0, le=50_000)] = 12
    rule: Literal["discrete", "real", "logit", "gentle"] = "real"
    learner: Literal["table", "tree"] = "table"
    bins: Annotated[int, Meta(ge=2, le=256)] = 16
    depth: Annotated[int, Meta(ge=1, le=8)] = 1
    shrinkage: Annotated[float, Meta(gt=0, le=1)] = 0.7
    weight_cap: Annotated[float, Meta(ge=0, le=1e30)] = 100.0
    search: Literal["screened", "exact"] = "screened"
    candidates: Count = 4000
    search_samples: Annotated[int, Meta(ge=512, le=1_000_000)] = 8192

    def __post_init__(self) -> None:
        if self.learner == "table" and (self.features == "lbp" or self.search == "exact" or self.depth > 1):
            raise ValueError("LBP features, exact search and depth need 'learner: tree'")
        if (self.gradients or self.colour) and self.features != "pairs":
            raise ValueError("gradient and colour channels need 'features: pairs'")
        if self.search == "exact" and self.features == "pairs":
            raise ValueError("there are too many pairs for exact search; choose other features")


class CascadeSettings(Section, frozen=True):
    schedule: Literal["soft", "staged", "infinite"] = "soft"
    max_learners: Annotated[int, Meta(ge=1, le=50_000)] = 2000
    miss_rate: Annotated[float, Meta(ge=0, le=0.5)] = 0.02
    reject_every: Annotated[int, Meta(ge=1, le=1000)] | None = None
    min_deviation: Annotated[float, Meta(ge=0, le=100)] = 2.0
    positives: Count | None = None
    negatives: Count | None = None
    memory: Annotated[float, Meta(gt=0, le=1e4)] = 2.5


class StageSettings(Section, frozen=True):
    count: Annotated[int, Meta(ge=1, le=1000)] = 20
    sizes: tuple[Annotated[int, Meta(ge=1, le=10_000)], ...] = ()
    max_size: Annotated[int, Meta(ge=1, le=10_000)] = 200
    hit_rate: Annotated[float, Meta(gt=0, le=1)] = 0.995
    first_hit_rates: tuple[Annotated[float, Meta(gt=0, le=1)], ...] = ()
    false_rate: Annotated[float, Meta(gt=0, le=1)] = 0.5
    target_false_rate: Share = 1e-6
    validate: bool = True
    from_half_vote: bool = False


class SvmSettings(Section, frozen=True):
    front: Count = 100
    samples: Annotated[int, Meta(ge=64, le=20_000)] = 8000
    penalties: Annotated[tuple[Annotated[float, Meta(gt=0, le=1e6)], ...], Meta(min_length=1)] = (0.3, 1, 3, 10)


class MiningSettings(Section, frozen=True):
    turn_backgrounds: bool = True
    relight: Share = 0.0
    object_parts: Share = 0.1
    passes: Annotated[float, Meta(gt=0, le=1000)] = 4.0
    scenes: Count = 500


class VerifierSettings(Section, frozen=True):
    use: bool | None = None
    pretrained: bool | None = None
    steps: Count | None = None
    survivors: Survivors | None = None
    turns: bool | None = None
    crowd_balance: Share = 0.0
    hardness: Annotated[float, Meta(ge=0, le=4)] = 0.6
    parts: Annotated[float, Meta(ge=0, le=0.2)] = 0.0
    least_width: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    large: bool = False
    grey: Share = 0.0
    dim: Share = 0.0
    defocus: Share = 0.0
    mined: Share = 0.0
    growth: Annotated[float, Meta(ge=0.5, le=2)] = 1.0


class Prune(Section, frozen=True):
    give_up: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    learners: Count | None = None
    survivors: Survivors | None = None


class Pruning(Section, frozen=True):
    fast: Prune = Prune(0.04)
    balanced: Prune = Prune(0.005)
    thorough: Prune = Prune()


class Presets(Section, frozen=True):
    fast: ScanSettings = ScanSettings()
    balanced: ScanSettings = ScanSettings()
    thorough: ScanSettings = ScanSettings()


class Config(Section, frozen=True):
    dataset: DatasetSettings = DatasetSettings()
    jitter: Jitter = Jitter()
    boosting: BoostingSettings = BoostingSettings()
    cascade: CascadeSettings = CascadeSettings()
    stages: StageSettings = StageSettings()
    svm: SvmSettings = SvmSettings()
    mining: MiningSettings = MiningSettings()
    verifier: VerifierSettings = VerifierSettings()
    pruning: Pruning = Pruning()
    scan: ScanSettings = ScanSettings()
    presets: Presets = Presets()
    stated_defaults: tuple[str, ...] = ()
    """Keys, as "section.key", that a file sets to their defaults. They count where vj would otherwise choose."""

    def stated(self, section: str) -> dict[str, Any]:
        """The settings of a section that the user chose."""
        defaults = asdict(getattr(Config(), section))
        settings = asdict(getattr(self, section)).items()
        return {
            key: value
            for key, value in settings
            if value != defaults[key] or f"{section}.{key}" in self.stated_defaults
        }

    @property
    def in_grey(self) -> "Config":
        """Without the channels that OpenCV lacks, and without a verifier unless it is asked for."""
        verifier = replace(self.verifier, use=bool(self.verifier.use), grey=0.0)
        return replace(self, verifier=verifier, boosting=replace(self.boosting, gradients=False, colour=False))

    def with_verifier(self, use: bool) -> "Config":
        """With that choice made."""
        return replace(self, verifier=replace(self.verifier, use=use))

    @property
    def asks_for_plain(self) -> bool:
        """For one class. A config that shapes a cascade or its scan is taken to want that cascade as it is."""
        if self.verifier.use is not None:
            return not self.verifier.use
        if self.verifier.pretrained or self.stated("verifier").keys() - {"pretrained"}:
            return False
        shaping = {key for section in ("boosting", "cascade", "stages", "pruning") for key in self.stated(section)}
        return bool(shaping - {"memory"} or self.scan.plan or self.dataset.box)

    def scan_settings(self, preset: str) -> ScanSettings:
        """What the config says of a preset."""
        of_preset: ScanSettings = getattr(self.presets, preset, ScanSettings())
        return of_preset.over(self.scan)


def parse_window(text: str) -> tuple[int, int]:
    """WIDTHxHEIGHT, or one number for a square."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[x,\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*)?", text.lower())
    if not match:
        raise SettingError(f"a window is given as WIDTHxHEIGHT, such as 24x24, not '{text}'")
    window = int(match[1]), int(match[2] or match[1])
    try:
        validate_window(window)
    except VjError as error:
        raise SettingError(str(error)) from None
    return window
