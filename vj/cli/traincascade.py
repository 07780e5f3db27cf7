"""vj traincascade"""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from vj.cli.common import forcing
from vj.cli.console import console
from vj.cli.old_flags import OldToolCommand, choice, flag

_RULES = {"DAB": "discrete", "RAB": "real", "LB": "logit", "GAB": "gentle"}
_FIXED = ("-featureType", "-mode", "-bt", "-minHitRate", "-maxFalseAlarmRate", "-maxDepth", "-maxWeakCount", "-w", "-h")
"""A run that goes on from another may not change these."""
_COUNT = click.IntRange(1, 1_000_000)
_RATE = click.FloatRange(0, 1, min_open=True)


def _with_margin(rate: float, negatives: int) -> float:
    """A stage does better on its own negatives than on new ones, so it keeps two standard errors in hand."""
    return max(rate - 2 * math.sqrt(rate * (1 - rate) / negatives), 0.9 * rate)


@click.command(cls=OldToolCommand)
@flag("-data", None, "Write cascade.xml to this folder, which is made if need be.", required=True)
@flag("-vec", None, "The .vec file with the samples of the object.", required=True)
@flag("-bg", None, "A list or a folder of pictures without the object.", required=True)
@flag("-numPos", 2000, "Train each stage on this many positives, or on as many as are left.", _COUNT)
@flag("-numNeg", 1000, "Train each stage on this many background windows.", _COUNT)
@flag("-numStages", 20, "Train at most this many stages.", click.IntRange(1, 1000))
@flag("-w", 24, "The samples' width.")
@flag("-h", 24, "The samples' height.")
@flag("-featureType", "HAAR", "The kind of feature.", choice("HAAR", "LBP"))
@flag(
    "-mode",
    "BASIC",
    "The set of Haar features. CORE has more shapes, and ALL adds tilted ones.",
    choice("BASIC", "CORE", "ALL"),
)
@flag("-bt", "GAB", "The kind of boosting: discrete, real, logit or gentle.", choice(*_RULES))
@flag("-minHitRate", 0.995, "Each stage must keep at least this share of the positives.", _RATE)
@flag("-maxFalseAlarmRate", 0.5, "Each stage may pass at most this share of the negatives.", _RATE)
@flag("-maxDepth", 1, "The greatest depth of a tree. At 1, the trees are stumps.", click.IntRange(1, 8))
@flag("-maxWeakCount", 100, "Put at most this many trees in a stage.", click.IntRange(1, 10_000))
@flag(
    "-acceptanceRatioBreakValue",
    -1.0,
    "Stop once at most this share of background windows passes the cascade.",
    click.FloatRange(max=1),
)
@flag("-baseFormatSave", False, "Write the old XML layout.")
@flag("-numThreads", None, "Use this many threads.  [default: all usable cores]", int)
@flag("-stageType", "BOOST", "The kind of stage. BOOST is the only one.", choice("BOOST"))
@flag("-weightTrimRate", 0.95, "This has no effect, since vj picks samples at random by their weights.")
@flag("-precalcValBufSize", 1024, "This has no effect, since vj needs no such cache.")
@flag("-precalcIdxBufSize", 1024, "This has no effect, since vj needs no such cache.")
@forcing
def traincascade(**given: Any) -> None:
    """Train a classic cascade, with the flags and files of opencv_traincascade."""
    flags = SimpleNamespace(**given)
    if flags.base_format_save and flags.feature_type == "LBP":
        raise click.UsageError("-baseFormatSave cannot hold LBP features")
    from vj.dataset.old_tools import Backgrounds, vec_dataset
    from vj.formats.opencv_xml import MIN_DEVIATION
    from vj.formats.outputs.policy import Outputs
    from vj.model import config as settings
    from vj.training.traincascade import train_in_folder

    config = settings.Config(
        jitter=settings.STILL,
        boosting=settings.BoostingSettings(
            features="lbp" if flags.feature_type == "LBP" else flags.mode.lower(),
            rule=_RULES[flags.bt],  # type: ignore[arg-type]
            learner="tree",
            depth=flags.max_depth,
            shrinkage=1,
            weight_cap=0,
            candidates=12_000,
            search_samples=2048,
        ),
        cascade=settings.CascadeSettings(
            schedule="staged",
            max_learners=50_000,
            min_deviation=MIN_DEVIATION,
            positives=flags.num_pos,
            negatives=flags.num_neg,
        ),
        stages=settings.StageSettings(
            count=flags.num_stages,
            max_size=flags.max_weak_count,
            hit_rate=flags.min_hit_rate,
            false_rate=_with_margin(flags.max_false_alarm_rate, flags.num_neg),
            target_false_rate=max(
                flags.max_false_alarm_rate**flags.num_stages / flags.max_depth, flags.acceptance_ratio_break_value
            ),
            validate=False,
        ),
        mining=settings.MiningSettings(turn_backgrounds=False, object_parts=0, scenes=64),
    )
    progress = console(quiet=False)
    outputs = Outputs([flags.vec], force=flags.force)
    window = settings.parse_window(f"{flags.w}x{flags.h}")
    dataset = vec_dataset(flags.vec, Backgrounds(flags.bg, outputs, progress), window)
    if len(dataset.patches) < flags.num_pos:
        progress.say(
            f"{flags.vec} holds {len(dataset.patches)} samples, fewer than -numPos; every stage takes all that pass."
        )
    jobs = flags.num_threads if (flags.num_threads or 0) > 0 else None
    fixed = {option.opts[0]: given[option.name or ""] for option in traincascade.params if option.opts[0] in _FIXED}
    train_in_folder(
        dataset,
        config,
        fixed,
        Path(flags.data),
        outputs,
        old_layout=flags.base_format_save,
        jobs=jobs,
        progress=progress,
    )
