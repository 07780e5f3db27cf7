"""A model, a data set or a .vec file, in words and in a picture."""

import collections
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from tabulate import tabulate

from vj.dataset.contact_sheet import contact_sheet, enlarged, tiled
from vj.dataset.patches import some_windows
from vj.formats.dataset_folder import open_dataset
from vj.formats.files import PathLike
from vj.formats.images import Pixels
from vj.formats.model_files import load_model
from vj.formats.search import suffix_of
from vj.formats.tables import text_table
from vj.formats.vec import read_vec
from vj.model.cascade import Feature, Lbp, Learner, Table
from vj.model.feature_pictures import drawn_feature
from vj.model.model import Model
from vj.model.network import Network
from vj.model.scan_settings import PRESETS
from vj.training.state import Round

_FEATURES_DRAWN = 23
_CELL_SIDE = 144


def inspect(path: PathLike) -> tuple[str, Pixels]:
    """The words and the picture."""
    if Path(path).is_dir():
        dataset = open_dataset(path)
        facts = {name.replace("_", " "): str(value) for name, value in dataset.summary().items()}
        if dataset.index.classes:
            facts["classes"] = ", ".join(dataset.index.classes)
        return _aligned(facts), contact_sheet(some_windows(dataset))
    if suffix_of(path) == ".vec":
        samples = read_vec(path)
        return f"{len(samples)} samples of {samples.shape[2]}x{samples.shape[1]}", contact_sheet(samples)
    model = load_model(path)
    return f"{_aligned(_overview(model))}\n\n{_stage_table(model)}", _features_picture(model)


def _aligned(facts: dict[str, str]) -> str:
    return tabulate(facts.items(), tablefmt="plain", disable_numparse=True)


def _kind(learner: Learner) -> str:
    if isinstance(learner, Table):
        return "tables"
    return "stumps" if len(learner.nodes) == 1 else "trees"


def _shape(feature: Feature) -> str:
    if isinstance(feature, Lbp):
        return "LBP"
    return "tilted Haar" if feature.tilted else f"Haar on {feature.channel}"


def _counted(words: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in collections.Counter(words).most_common())


def _in_words(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    return ", ".join(
        f"{key} ({_in_words(item)})" if isinstance(item, dict) else f"{key} {item}" for key, item in value.items()
    )


def _network_in_words(network: Network) -> str:
    weights = sum(len(operation.weights) for operation in network.operations)
    return "{}x{} crops, {} layers, {:,} weights".format(*network.crop, len(network.layers), weights)


def _overview(model: Model) -> dict[str, str]:
    cascade = model.cascade
    facts = {"classes": ", ".join(model.classes)} if model.classes else {}
    facts |= {
        "window": "{}x{}".format(*cascade.window),
        "stages": f"{len(cascade.stages)}, {'soft' if any(stage.carries for stage in cascade.stages) else 'classic'}",
        "learners": _counted(map(_kind, cascade.learners)),
        "features": _counted(map(_shape, dict.fromkeys(cascade.features))),
    }
    if model.more_cascades:
        facts["more windows"] = ", ".join("{}x{}".format(*cascade.window) for cascade in model.more_cascades)
    if model.verifier:
        facts |= {name: _network_in_words(network) for name, network in model.verifier.networks.items()}
        facts |= {"notice": model.verifier.expert.notice} if model.verifier.expert else {}
        facts["thresholds"] = _in_words(dict(zip(model.classes or ["all"], model.verifier.thresholds, strict=True)))
    facts |= {preset: _in_words(msgspec.to_builtins(model.settings(preset))) for preset in PRESETS}
    return facts | {
        name: _in_words(model.training[name])
        for name in ("data", "seed", "stopped", "held_out")
        if name in model.training
    }


def _stage_table(model: Model) -> str:
    """Rates are of the cascade up to each stage, where training measured them."""
    try:
        rounds = {entry.learners: entry for entry in msgspec.convert(model.training.get("rounds", []), list[Round])}
    except msgspec.ValidationError:
        rounds = {}
    header = ["stage", "learners", "in all", "threshold", *(["objects kept", "background kept"] if rounds else [])]
    rows = []
    total = 0
    for number, stage in enumerate(model.cascade.stages):
        total += len(stage.learners)
        row = [str(number), str(len(stage.learners)), str(total), f"{stage.threshold:.3f}"]
        if rounds:
            row += [f"{rounds[total].hit_rate:.2%}", f"{rounds[total].pass_rate:.2g}"] if total in rounds else ["", ""]
        rows.append(row)
    return text_table(header, rows)


def _features_picture(model: Model) -> Pixels:
    """The mean positive, then the first features over it."""
    width, height = model.cascade.window
    try:
        mean = (
            np.frombuffer(bytes.fromhex(model.training["mean_positive"]), np.uint8).reshape(height, width).astype(float)
        )
        mean = (mean - mean.min()) * 255 / max(np.ptp(mean), 1)
    except (KeyError, TypeError, ValueError):
        mean = np.full((height, width), 170.0)
    zoom = max(_CELL_SIDE // max(width, height), 1)
    base = np.dstack([enlarged(mean.astype(np.uint8), zoom)] * 3)
    features = list(dict.fromkeys(model.cascade.features))[:_FEATURES_DRAWN]
    return tiled([base, *(drawn_feature(base, feature, zoom) for feature in features)])
