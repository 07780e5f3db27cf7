"""A model as one C file: the runtime in runtime.c, with the model's numbers written into it as constants."""

import io
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vj.detection import proposals, verification
from vj.detection.detector import Detector
from vj.detection.plans import PLANS
from vj.formats.tables import TableWriter, label_as_text
from vj.kernels.program import LEAF
from vj.model.cascade import CHANNELS, Cascade, Feature, Lbp, Table, Tree
from vj.model.model import Model
from vj.model.verifier import MOST_LOOKS, Network

_RUNTIME = Path(__file__).with_name("runtime.c")
_TILTED_PLANE = len(CHANNELS)
_CONSTANTS = {
    "LEAST_AGREEMENT": verification.LEAST_AGREEMENT,
    "LIKELY": verification.LIKELY,
    "MOST_GROWTH": proposals.MOST_GROWTH,
    "MOST_LOOKS": MOST_LOOKS,
    "MOST_RIVALS": verification.MOST_RIVALS,
    "NESTED": verification.NESTED,
    "NESTED_DOUBT": verification.NESTED_DOUBT,
    "LEAST_NEAR": verification.LEAST_NEAR,
    "LEAST_SCORE": verification.LEAST_SCORE,
    "SAME_BOX": verification.SAME_BOX,
    "SAME_OBJECT": verification.SAME_OBJECT,
    "SAME_PROPOSAL": proposals.SAME_PROPOSAL,
    "PROPOSAL_SHARE": proposals.BOX_SHARE,
    "WINDOWS_PER_PROPOSAL": proposals.WINDOWS_PER_PROPOSAL,
}


def prefix_for(name: str) -> str:
    """What the functions of a file with that stem begin with."""
    prefix = re.sub(r"\W", "_", name, flags=re.ASCII)
    return prefix if re.match(r"[A-Za-z]", prefix) else f"model_{prefix}"


def encode_c(model: Model, preset: str, prefix: str) -> str:
    """The source, which scans as that preset does."""
    detector = Detector(model, preset, jobs=1)
    cascades = (detector.cascade, *model.more_cascades)
    parts = [f"#define {name} {value}" for name, value in _CONSTANTS.items()]
    initialisers = [_cascade(cascade, f"CASCADE_{number}", parts) for number, cascade in enumerate(cascades)]
    parts.append(_array("Cascade", "CASCADES", initialisers))
    labels = model.classes or ("",)
    parts.append(_array("char *const", "LABELS", map(_string, labels)))
    parts.append(_array("char *const", "CSV_LABELS", (_string(label and _csv_cell(label)) for label in labels)))
    fields = {
        "cascade_count": len(cascades),
        "class_count": len(labels),
        "has_labels": int(bool(model.classes)),
        "needs_colour": int(detector.needs_colour),
        "cascades": "CASCADES",
        "labels": "LABELS",
        "csv_labels": "CSV_LABELS",
        "box_width": model.box[0],
        "box_height": model.box[1],
        **_scan_fields(detector),
        **_verifier_fields(detector, parts),
    }
    lines = "".join(f"    {value}, /* {name} */\n" for name, value in fields.items())
    parts.append(f"static const Model MODEL = {{\n{lines}}};")
    return _RUNTIME.read_text().replace("PREFIX_", f"{prefix}_").replace("/* MODEL DATA */", "\n".join(parts))


def _scan_fields(detector: Detector) -> dict[str, object]:
    settings = detector.settings
    smallest_pixels, smallest_share = settings.smallest or (0, 0)
    return {
        "plan": list(PLANS).index(settings.plan),
        "min_neighbors": -1 if settings.min_neighbors is None else settings.min_neighbors,
        "drop_stages": settings.drop_stages or 0,
        "late_stages": 1
        if detector.model.verifier
        else max(1 + (settings.drop_stages or 0), settings.scored_stages or 1),
        "scale_factor": settings.scale_factor,
        "step": settings.step or 0,
        "min_size": settings.min_size or 0,
        "max_size": settings.max_size or 0,
        "smallest_pixels": smallest_pixels,
        "smallest_share": smallest_share,
        "threshold": -1e300 if detector.threshold is None else float(detector.threshold),
        "merge_overlap": settings.merge_overlap or 0,
        "shadow_overlap": 2 if settings.shadow_overlap is None else settings.shadow_overlap,
        "usual_area": settings.usual_area or 1e300,
    }


def _verifier_fields(detector: Detector, parts: list[str]) -> dict[str, object]:
    """Also appends the networks' arrays to `parts`."""
    verifier = detector.model.verifier
    if verifier is None:
        counts = ("proposals", "shortlist", "screen_looks", "judge_looks", "mirrors", "in_colour")
        return dict.fromkeys(("screen", "judge", "thresholds"), "NULL") | dict.fromkeys(counts, 0)
    settings = detector.settings
    parts += [*_network(verifier.screen, "SCREEN"), *_network(verifier.judge, "JUDGE")]
    parts.append(_array("double", "THRESHOLDS", verifier.thresholds))
    return {
        "screen": "&SCREEN",
        "judge": "&JUDGE",
        "thresholds": "THRESHOLDS",
        "proposals": settings.proposals or proposals.SCAN.proposals,
        "shortlist": settings.shortlist or verifier.shortlist,
        "screen_looks": verifier.screen_looks,
        "judge_looks": settings.looks or verifier.judge_looks,
        "mirrors": int(verifier.mirrors),
        "in_colour": int(verifier.in_colour),
    }


def _network(network: Network, name: str) -> list[str]:
    parts = []
    layers = []
    for number, layer in enumerate(network.layers):
        weights = f"{name}_WEIGHTS_{number}"
        biases = f"{name}_BIASES_{number}"
        parts.append(_array("uint16_t", weights, np.frombuffer(layer.weights, "<u2").tolist()))
        parts.append(_array("uint16_t", biases, np.frombuffer(layer.biases, "<u2").tolist()))
        layers.append(_braced(layer.channels, layer.stride, weights, biases))
    fields = _braced(*network.crop, network.context, len(layers), f"{name}_LAYERS")
    return [*parts, _array("Layer", f"{name}_LAYERS", layers), f"static const Network {name} = {fields};"]


def _cascade(cascade: Cascade, name: str, parts: list[str]) -> str:
    """Its initialiser. Also appends its arrays to `parts`."""
    nodes: list[str] = []
    stages = []
    tables: list[float] = []
    subsets: list[int] = []
    for stage in cascade.stages:
        for learner in stage.learners:
            nodes += [_table(learner, tables)] if isinstance(learner, Table) else _tree(learner, subsets)
        stages.append(_braced(len(nodes), int(stage.carries), float(stage.threshold)))
    parts += [
        _array("Stage", f"{name}_STAGES", stages),
        _array("Node", f"{name}_NODES", nodes),
        _array("float", f"{name}_TABLES", map(_float, tables or [0])),
        _array("uint32_t", f"{name}_SUBSETS", (f"{word % 2**32}u" for word in subsets or [0])),
    ]
    flat_limit = 0 if cascade.min_deviation is None else 1 / max(cascade.min_deviation, 1e-9)
    planes = sum(1 << plane for plane in set(map(_plane, cascade.features)))
    arrays = (f"{name}_{array}" for array in ("STAGES", "NODES", "TABLES", "SUBSETS"))
    return _braced(*cascade.window, flat_limit, planes, len(stages), *arrays)


def _table(table: Table, entries: list[float]) -> str:
    """Also appends its values to `entries`."""
    bins = _float(table.low), _float(table.scale), len(table.values) - 1, len(entries)
    entries += table.values
    return _braced(_rectangles(table.feature), *bins, 0, 0, 0, 0, 0, "TABLE", _plane(table.feature))


def _tree(tree: Tree, subsets: list[int]) -> list[str]:
    """Also appends the words of LBP nodes to `subsets`."""
    nodes = []
    for number, node in enumerate(tree.nodes):
        is_lbp = isinstance(node.feature, Lbp)
        test = _float(0 if is_lbp else node.threshold), 0, 0, len(subsets)
        children = [child if child > 0 else LEAF for child in (node.left, node.right)]
        values = [_float(0 if child > 0 else tree.leaves[-child]) for child in (node.left, node.right)]
        kind = "LBP_NODE" if is_lbp else "HAAR_NODE"
        nodes.append(_braced(_rectangles(node.feature), *test, number, *children, *values, kind, _plane(node.feature)))
        subsets += node.subset if is_lbp else ()
    return nodes


def _plane(feature: Feature) -> int:
    if isinstance(feature, Lbp):
        return 0
    return _TILTED_PLANE if feature.tilted else CHANNELS.index(feature.channel)


def _rectangles(feature: Feature) -> str:
    rectangles = [(*feature.cell, 0.0)] if isinstance(feature, Lbp) else list(feature.rectangles)
    rectangles += [(0, 0, 0, 0, 0.0)] * (3 - len(rectangles))
    return _braced(*(_braced(x, y, width, height, _float(weight)) for x, y, width, height, weight in rectangles))


def _braced(*fields: object) -> str:
    return "{" + ",".join(map(str, fields)) + "}"


def _array(kind: str, name: str, items: Iterable[object]) -> str:
    words = " ".join(f"{item}," for item in items)
    lines = textwrap.fill(words, 120, break_long_words=False, break_on_hyphens=False)
    return f"static const {kind} {name}[] = {{\n{lines}\n}};"


def _float(value: float) -> str:
    return f"{np.float32(value)!s}f"


def _string(text: str) -> str:
    """All but letters and digits is escaped, so no name can end the string, or form a trigraph."""
    return '"' + "".join(chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in text.encode()) + '"'


def _csv_cell(label: str) -> str:
    row = io.StringIO()
    TableWriter(row, [label_as_text(label)])
    return row.getvalue().removesuffix("\n")
