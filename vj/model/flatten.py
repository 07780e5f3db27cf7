"""Turn a cascade into the flat arrays that kernels read."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels import program
from vj.kernels.lanes import SMALL_TABLE
from vj.model.cascade import CHANNELS, TABLE_UNIT, Cascade, Feature, Haar, Lbp, Learner, Rectangle, Table, Tree
from vj.model.validation import validate

# With entries of 256 at most, in units of 1/1024, this many tables sum exactly in float32.
_TABLES_PER_RUN = 64
_NO_RECTANGLE = (0, 0, 0, 0, 0.0)

_KINDS = np.repeat([0, program.GRADIENT_KIND, program.COLOUR_KIND], [1, program.GRADIENT_PLANES, program.COLOUR_PLANES])
"""The kind of each of CHANNELS."""

# What a row of a feature array describes.
UPRIGHT, TILTED, LBP = range(3)

FEATURE = np.dtype(
    [("shape", np.int8), ("channel", np.int8), ("rectangles", np.int32, (3, 4)), ("weights", np.float32, (3,))]
)
"""Features in bulk. An unused rectangle has weight 0, and an LBP cell stands in the first."""


class _Run(NamedTuple):
    """The fields of `program.RUN`, in its order."""

    kind: int
    first: int
    stop: int
    learners: int
    carries: bool
    opens: int
    threshold: float


class _Node(NamedTuple):
    """The fields of `program.NODE`, in its order. `FlatCascade.program` sets the weights and `is_colour`."""

    weight_a: float = 0.0
    weight_b: float = 0.0
    weight_c: float = 0.0
    threshold: float = 0.0
    scale: float = 0.0
    last_bin: int = 0
    entries: int = 0
    number: int = 0
    left: int = program.LEAF
    right: int = program.LEAF
    left_value: float = 0.0
    right_value: float = 0.0
    is_last: bool = True
    repeats_feature: bool = False
    is_colour: bool = False


def feature_array(features: Sequence[Feature]) -> NDArray[np.void]:
    """Features as an array of FEATURE records."""
    rectangles = itertools.chain.from_iterable(map(_three_rectangles, features))
    numbers = np.fromiter(itertools.chain.from_iterable(rectangles), np.float64).reshape(-1, 3, 5)
    array = np.zeros(len(features), FEATURE)
    array["shape"] = [_shape(feature) for feature in features]
    array["channel"] = [0 if isinstance(feature, Lbp) else CHANNELS.index(feature.channel) for feature in features]
    array["rectangles"] = numbers[..., :4]
    array["weights"] = numbers[..., 4]
    return array


def _three_rectangles(feature: Feature) -> tuple[Rectangle, ...]:
    if isinstance(feature, Lbp):
        return (*feature.cell, 0.0), _NO_RECTANGLE, _NO_RECTANGLE
    return (*feature.rectangles, _NO_RECTANGLE, _NO_RECTANGLE)[:3]


def _shape(feature: Feature) -> int:
    if isinstance(feature, Lbp):
        return LBP
    return TILTED if feature.tilted else UPRIGHT


def feature_at(row: np.void) -> Feature:
    """The feature that one row of a feature array describes."""
    if row["shape"] == LBP:
        return Lbp(tuple(row["rectangles"][0].tolist()))
    weighted = zip(row["rectangles"].tolist(), row["weights"].tolist(), strict=True)
    rectangles = tuple((*box, weight) for box, weight in weighted if weight)
    return Haar(rectangles, bool(row["shape"] == TILTED), CHANNELS[row["channel"]])


def channel_kinds(features: NDArray[np.void]) -> NDArray[np.int64]:
    """For each feature: 0 for grey, GRADIENT_KIND or COLOUR_KIND."""
    return _KINDS[features["channel"]]


def plane_starts(
    features: NDArray[np.void], plane: int, gradients: int, colours: int, tilted: int
) -> NDArray[np.int64]:
    """Where each feature's integral image starts, given a plane's size and the starts of the kinds of plane."""
    steps = plane * np.arange(program.GRADIENT_PLANES)
    starts = np.concatenate([[0], gradients + steps, colours + steps[: program.COLOUR_PLANES]])
    return np.where(features["shape"] == TILTED, tilted, starts[features["channel"]])


def corner_points(features: NDArray[np.void]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """x and y of each feature's corners, (N, CORNERS). A rectangle's sum is its corners times 1, -1, -1 and 1."""
    x, y, width, height = np.moveaxis(features["rectangles"], 2, 0)
    xs, ys = np.zeros((2, len(features), 4, 4), np.int32)

    # A tilted rectangle hangs from its top corner: its width runs down to the right, and its height down to the left.
    is_tilted = (features["shape"] == TILTED)[:, None]
    leftward = np.where(is_tilted, height, 0)
    downward = np.where(is_tilted, width, 0)
    xs[:, :3] = np.stack([x, x + width, x - leftward, x + width - leftward], axis=2)
    ys[:, :3] = np.stack([y, y + downward, y + height, y + height + downward], axis=2)

    # An LBP feature's corners are the 4x4 grid around its cells, row by row.
    is_lbp = features["shape"] == LBP
    steps = np.arange(4)
    xs[is_lbp] = x[is_lbp, :1, None] + width[is_lbp, :1, None] * steps
    ys[is_lbp] = y[is_lbp, :1, None] + height[is_lbp, :1, None] * steps[:, None]
    return xs.reshape(-1, program.CORNERS), ys.reshape(-1, program.CORNERS)


@dataclass(frozen=True)
class FlatCascade:
    """A validated cascade, still free of any layout of the integrals."""

    runs: NDArray[np.void]
    nodes: NDArray[np.void]
    features: NDArray[np.void]
    tables: NDArray[np.float32]
    subsets: NDArray[np.int32]
    stage_ends: NDArray[np.int64]
    """For each stage, the run after its last."""
    front_runs: int

    def program(self, features: NDArray[np.void], corners: NDArray[np.integer]) -> program.Program:
        """Bind the nodes to these features' weights and to the offsets of their corners."""
        nodes = self.nodes.copy()
        nodes["weight_a"], nodes["weight_b"], nodes["weight_c"] = features["weights"].T
        nodes["is_colour"] = channel_kinds(features) == program.COLOUR_KIND
        offsets = corners.astype(np.uint32).ravel()
        return program.Program(self.runs, nodes, offsets, self.tables, self.subsets, self.front_runs)


def flatten(cascade: Cascade) -> FlatCascade:
    """Validate a cascade, and cut its stages into runs of nodes."""
    validate(cascade)
    features = feature_array(cascade.features)
    kinds = channel_kinds(features).tolist()
    runs: list[_Run] = []
    nodes: list[_Node] = []
    stage_ends: list[int] = []
    entries: list[float] = []
    subsets: list[int] = []
    opened = 0
    for stage in cascade.stages:
        stretches = _stretches(stage.learners)
        for number, (kind, learners) in enumerate(stretches):
            first = len(nodes)
            for learner in learners:
                if isinstance(learner, Table):
                    nodes.append(_table_node(learner, entries))
                else:
                    nodes += _tree_nodes(learner, subsets)
            kinds_read = sum(set(kinds[first : len(nodes)]))
            run = _Run(
                kind=kind,
                first=first,
                stop=len(nodes),
                learners=len(learners),
                carries=stage.carries or number > 0,
                opens=kinds_read & ~opened,
                threshold=stage.threshold if number == len(stretches) - 1 else -math.inf,
            )
            runs.append(run)
            opened |= kinds_read
        stage_ends.append(len(runs))

    run_array = np.array(runs, program.RUN)
    node_array = np.array(nodes, program.NODE)
    # A small table is loaded as whole vectors, which may reach past the last entry.
    tables = np.array(entries + [0.0] * SMALL_TABLE, np.float32)
    return FlatCascade(
        runs=run_array,
        nodes=node_array,
        features=features,
        tables=tables,
        subsets=np.array(subsets, np.int32),
        stage_ends=np.array(stage_ends, np.int64),
        front_runs=_front_runs(run_array, node_array, tables),
    )


def _front_runs(runs: NDArray[np.void], nodes: NDArray[np.void], tables: NDArray[np.float32]) -> int:
    """How many runs at the start are small tables with one sum, which cannot outgrow float32's 24 bits."""
    goes_on = (runs["kind"] == program.SMALL_TABLES) & ((runs["carries"] != 0) | (runs["first"] == 0))
    front = runs[np.logical_and.accumulate(goes_on)]
    if not len(front):
        return 0
    table_starts = nodes["entries"][: front["stop"][-1]]
    largest_entries = np.maximum.reduceat(np.abs(tables), table_starts)
    largest_sums = np.cumsum(largest_entries, dtype=np.float64)[front["stop"] - 1]
    return int(np.sum(largest_sums < 2**24 * TABLE_UNIT))


def _kind(learner: Learner) -> int:
    if isinstance(learner, Table):
        return program.SMALL_TABLES if len(learner.values) <= SMALL_TABLE else program.TABLES
    if isinstance(learner.nodes[0].feature, Lbp):
        return program.LBP_TREES
    return program.STUMPS if len(learner.nodes) == 1 else program.TREES


def _stretches(learners: Sequence[Learner]) -> list[tuple[int, list[Learner]]]:
    """A stage's learners, cut into runs, each with its kind."""
    stretches = []
    for kind, alike in itertools.groupby(learners, _kind):
        members = list(alike)
        length = _TABLES_PER_RUN if isinstance(members[0], Table) else len(members)
        stretches += [(kind, members[start : start + length]) for start in range(0, len(members), length)]
    return stretches


def _table_node(table: Table, entries: list[float]) -> _Node:
    """Also appends the table's values to `entries`."""
    node = _Node(threshold=table.low, scale=table.scale, last_bin=len(table.values) - 1, entries=len(entries))
    entries += table.values
    return node


def _tree_nodes(tree: Tree, subsets: list[int]) -> list[_Node]:
    """Also appends the words of LBP nodes to `subsets`."""
    nodes = []
    for number, node in enumerate(tree.nodes):
        flat_node = _Node(
            threshold=node.threshold,
            entries=len(subsets),
            number=number,
            left=node.left if node.left > 0 else program.LEAF,
            right=node.right if node.right > 0 else program.LEAF,
            left_value=0.0 if node.left > 0 else tree.leaves[-node.left],
            right_value=0.0 if node.right > 0 else tree.leaves[-node.right],
            is_last=number == len(tree.nodes) - 1,
            repeats_feature=number > 0 and node.feature == tree.nodes[number - 1].feature,
        )
        nodes.append(flat_node)
        if isinstance(node.feature, Lbp):
            subsets += node.subset
    return nodes
