"""A model as one C file: the sections in runtime/, joined, with the model's numbers written in as constants."""

import io
import math
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import astuple

from vj.detection import candidates, proposals, suppression
from vj.detection.detector import Detector
from vj.detection.plans import PLANS
from vj.detection.plans.pyramid import EDGE
from vj.detection.verification import combination_pairs
from vj.formats.images.reading import MAX_PIXELS, MAX_SIDE
from vj.formats.tables import TableWriter, label_as_text
from vj.kernels import crops, grouping, intake, octaves, steps
from vj.kernels.program import LEAF
from vj.model.cascade import CHANNELS, Cascade, Feature, Lbp, Table, Tree
from vj.model.model import Model
from vj.model.network import Network
from vj.model.network_table import table_of
from vj.model.scan_settings import MOST_LOOKS, ScanSettings
from vj.model.verifier import Verifier

_RUNTIME = Path(__file__).with_name("runtime")
_SECTIONS = (
    *("compiler", "model", "arena", "boxes", "pyramid", "plans", "integrals", "cascade", "scan", "suppression"),
    *("crops", "dots", "network", "verdicts", "merging", "consultation", "verification", "detect", "program"),
)
_TILTED_PLANE = len(CHANNELS)
_NO_THRESHOLD = -1e300
_CONSTANTS = {
    "BEYOND_MAX_SIZE": proposals.BEYOND_MAX_SIZE,
    "CROP_OCTAVES": octaves.OCTAVES,
    "EDGE": EDGE,
    "FRACTION_BITS": crops.FRACTION_BITS,
    "GAIN_BITS": intake.GAIN_BITS,
    "LEAST_WEIGHT": grouping.LEAST_WEIGHT,
    "LONGEST_SIDE": MAX_SIDE,
    "MOST_HITS": candidates.MAX_HITS,
    "MOST_LOOKS": MOST_LOOKS,
    "MOST_PIXELS": MAX_PIXELS,
    "MULTIPLIER_BITS": steps.MULTIPLIER_BITS,
    "NESTED": suppression.NESTED,
    "OCTAVE_REACH": crops.OCTAVE_REACH,
    "OPENCV_EPS": suppression.OPENCV_EPS,
    "OUTSIDE": crops.OUTSIDE,
    "SAME_OBJECT": suppression.SAME_OBJECT,
    "VOTES": suppression.VOTES,
}


def prefix_for(name: str) -> str:
    """What the functions of a file with that stem begin with."""
    prefix = re.sub(r"\W", "_", name, flags=re.ASCII)
    return prefix if re.match(r"[A-Za-z]", prefix) else f"model_{prefix}"


def notice_of(model: Model) -> str:
    """The credit for others' weights, as a comment for C or JavaScript. No character in it can end the comment."""
    if not (model.verifier and model.verifier.expert):
        return ""
    words = re.sub(r"[^\w .,:;()/-]", " ", model.verifier.expert.notice, flags=re.ASCII)
    return "/* " + textwrap.fill(words, 117, subsequent_indent="   ", break_on_hyphens=False) + " */\n"


def encode_c(model: Model, preset: str, prefix: str) -> str:
    """The source, which scans as that preset does."""
    detector = Detector(model, preset, jobs=1)
    cascades = (detector.cascade, *model.more_cascades)
    parts = [f"#define VJ_{name} {value}" for name, value in _CONSTANTS.items()]
    initialisers = [_cascade(cascade, f"CASCADE_{number}", parts) for number, cascade in enumerate(cascades)]
    parts.append(_array("Cascade", "CASCADES", initialisers))
    labels = model.classes or ("",)
    parts.append(_array("char *const", "LABELS", map(_string, labels)))
    parts.append(_array("char *const", "CSV_LABELS", (_string(label and _csv_cell(label)) for label in labels)))
    least_scores = (max(detector.class_thresholds.get(label, _NO_THRESHOLD), _NO_THRESHOLD) for label in labels)
    parts.append(_array("double", "LEAST_SCORES", least_scores))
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
        "verifier": _verifier(model.verifier, detector.settings, parts) if model.verifier else "NULL",
    }
    lines = "".join(f"    {value}, /* {name} */\n" for name, value in fields.items())
    parts.append(f"static const Model MODEL = {{\n{lines}}};")
    interface, *sections = ((_RUNTIME / f"{name}.c").read_text() for name in ("interface", *_SECTIONS))
    source = "\n".join([interface, "#ifndef VJ_HEADER_ONLY", *sections, "#endif /* VJ_HEADER_ONLY */\n"])
    return notice_of(model) + source.replace("PREFIX_", f"{prefix}_").replace("/* MODEL DATA */", "\n".join(parts))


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
        "threshold": _own_threshold(detector),
        "merge_overlap": settings.merge_overlap or 0,
        "shadow_overlap": 2 if settings.shadow_overlap is None else settings.shadow_overlap,
    }


def _own_threshold(detector: Detector) -> float:
    """It also asks for each class's own. So it is then a hair under the lowest, where no caller's number falls."""
    least = _NO_THRESHOLD if detector.threshold is None else float(detector.threshold)
    return math.nextafter(least, -math.inf) if detector.class_thresholds else least


def _verifier(verifier: Verifier, settings: ScanSettings, parts: list[str]) -> str:
    """Its address. Also appends its definition to `parts`."""
    pairs = combination_pairs(verifier)
    parts.append(_array("double", "THRESHOLDS", verifier.thresholds))
    parts.append(_array("int32_t", "PAIRS", np.ravel(pairs).tolist() or [0]))
    networks = [_network(network, name.upper(), parts) for name, network in verifier.networks.items()]
    rules = (
        _braced(*astuple(verifier.merging)),
        _braced(*(astuple(verifier.expert.consulting) if verifier.expert else [0] * 4)),
    )
    counts = len(pairs), verifier.class_outputs, int(verifier.mirrors), int(verifier.in_colour), settings.looks
    limits = settings.least_margin, settings.least_promise
    fields = _braced(*[*networks, "NULL"][:3], *rules, "THRESHOLDS", "PAIRS", *counts, *limits, verifier.growth)
    parts.append(f"static const Verifier VERIFIER = {fields};")
    return "&VERIFIER"


def _network(network: Network, name: str, parts: list[str]) -> str:
    """Likewise."""
    table = table_of(network)
    parts += [
        _array("Step", f"{name}_STEPS", (_braced(*step) for step in table.steps.tolist())),
        _array("int8_t", f"{name}_WEIGHTS", table.weights.tolist()),
        _array("int32_t", f"{name}_CONSTANTS", table.constants.tolist()),
    ]
    arrays = (f"{name}_{array}" for array in ("STEPS", "WEIGHTS", "CONSTANTS"))
    fields = _braced(len(table.steps), table.plan.slab, *arrays, _braced(*table.intake), _braced(*table.readout))
    parts.append(f"static const Network {name} = {fields};")
    return f"&{name}"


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
    return _braced(_rectangles(table.feature), *bins, 0, 0, 0, 0, 0, "VJ_TABLE", _plane(table.feature))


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
    lines = "\n".join(re.findall(r"\S.{0,118},(?= |$)|\S+", " ".join(f"{item}," for item in items)))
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
