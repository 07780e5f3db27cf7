"""Read OpenCV's cascade XML, in the new layout and the old.

The new layout, from opencv_traincascade, lists all features once, and each tree as a row of numbers. The old one, from
opencv_haartraining, has an element for each node, with its feature inside.
"""

import math
from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np
from msgspec.structs import replace

from vj.errors import VjError, about
from vj.formats.xml import parse_xml
from vj.model.cascade import Cascade, Feature, Haar, Lbp, Node, Stage, Tree
from vj.model.validation import MAX_NODES, MAX_NUMBER

MIN_DEVIATION = 10.0
"""OpenCV rejects every flatter window of a Haar cascade."""
THRESHOLD_SLACK = np.float32(1e-5)
"""OpenCV lowers every stage's threshold by this."""

_NODE_SIZES = {"HAAR": 4, "LBP": 11}
"""The numbers of one node: left child, right child and feature, then a threshold or eight subset words."""


def decode_cascade(data: bytes) -> Cascade:
    """The cascade in a file's bytes, in either layout. It has still to be validated."""
    root = parse_xml(data)
    model = root[0] if root.tag == "opencv_storage" and len(root) else root
    if model.find("stageType") is not None and model.find("stages") is not None:
        return _new_layout(model)
    if model.find("size") is not None and model.find("stages") is not None:
        return _old_layout(model)
    raise VjError("not an OpenCV cascade; of a training folder's files, only cascade.xml is one")


def _child(parent: Element, tag: str) -> Element:
    if (child := parent.find(tag)) is None:
        raise VjError(f"<{tag}> is missing")
    return child


def _word(parent: Element, tag: str) -> str:
    return (_child(parent, tag).text or "").strip().strip('"').upper()


def _numbers(element: Element, count: int | None = None) -> list[float]:
    try:
        values = [float(word) for word in (element.text or "").split()]
    except ValueError:
        values = [math.nan]
    if not all(abs(value) <= MAX_NUMBER for value in values) or count not in (None, len(values)):
        raise VjError(
            f"<{element.tag}> should hold {count or 'only'} numbers, not '{(element.text or '').strip()[:40]}'"
        )
    return values


def _whole(value: float) -> int:
    if value != int(value):
        raise VjError(f"{value} should be a whole number")
    return int(value)


def _as_float32(value: float) -> float:
    return float(np.float32(value))


def _number(parent: Element, tag: str) -> float:
    return _numbers(_child(parent, tag), 1)[0]


def _stage(trees: list[Tree], threshold: float) -> Stage:
    return Stage(tuple(trees), float(np.float32(threshold) - THRESHOLD_SLACK))


def _haar(element: Element) -> Haar:
    rectangles = []
    for item in _child(element, "rects"):
        x, y, width, height, weight = _numbers(item, 5)
        rectangles.append((_whole(x), _whole(y), _whole(width), _whole(height), _as_float32(weight)))
    tilted = element.find("tilted") is not None and _number(element, "tilted") != 0
    return Haar(tuple(rectangles), tilted=tilted)


def _lbp(element: Element) -> Lbp:
    x, y, width, height = map(_whole, _numbers(_child(element, "rect"), 4))
    return Lbp((x, y, width, height))


def _in_order(nodes: list[Node], leaves: list[float]) -> Tree:
    """Renumber a tree so that parents come first, which the scanner relies on."""
    if not nodes or len(leaves) != len(nodes) + 1:
        raise VjError("a tree needs one more leaf than it has nodes")
    order = [0]  # The old numbers. The loop appends to it, breadth first.
    seen = {0}
    new_nodes = []
    new_leaves: list[float] = []
    for number in order:
        node = nodes[number]
        children = []
        for child in (node.left, node.right):
            if not -len(nodes) <= child < len(nodes):
                raise VjError("a tree names a node or leaf that it does not have")
            if child > 0 and child in seen:
                raise VjError("a tree loops back to one of its nodes")
            if child > 0:
                children.append(len(order))
                order.append(child)
                seen.add(child)
            else:
                children.append(-len(new_leaves))
                new_leaves.append(_as_float32(leaves[-child]))
        left, right = children
        new_nodes.append(replace(node, left=left, right=right))
    return Tree(tuple(new_nodes), tuple(new_leaves))


def _new_layout(model: Element) -> Cascade:
    kind = _word(model, "featureType")
    if _word(model, "stageType") != "BOOST":
        raise VjError("<stageType> should be BOOST")
    if kind not in ("HAAR", "LBP"):
        raise VjError(f"{kind[:20]} cascades are not supported, nor are they by OpenCV 4; only boosted HAAR and LBP")
    features = dict(enumerate(_haar(item) if kind == "HAAR" else _lbp(item) for item in _child(model, "features")))
    elements = _child(model, "stages")
    lengths = [len((nodes.text or "").split()) for nodes in elements.iter("internalNodes")]
    if sum(lengths) > _NODE_SIZES[kind] * MAX_NODES:
        raise VjError(f"the cascade has over {MAX_NODES:,} nodes")
    only_stumps = set(lengths) == {_NODE_SIZES[kind]}
    stages = []
    for number, element in enumerate(elements):
        with about(f"stage {number}"):
            stages.append(decode_stage(element, kind, features, only_stumps))
    window = _whole(_number(model, "width")), _whole(_number(model, "height"))
    return Cascade(window, tuple(stages), MIN_DEVIATION if kind == "HAAR" else None)


def decode_stage(element: Element, kind: str, features: Mapping[int, Feature], only_stumps: bool = False) -> Stage:
    """One stage of the new layout. `kind` is HAAR or LBP."""
    trees = []
    for tree in _child(element, "weakClassifiers"):
        nodes = _nodes(_numbers(_child(tree, "internalNodes")), _NODE_SIZES[kind], features, only_stumps)
        trees.append(_in_order(nodes, _numbers(_child(tree, "leafValues"))))
    return _stage(trees, _number(element, "stageThreshold"))


def features_named_in(stage: Element, kind: str) -> set[int]:
    """The numbers of the features that a stage reads."""
    return {_whole(index) for nodes in stage.iter("internalNodes") for index in _numbers(nodes)[2 :: _NODE_SIZES[kind]]}


def _nodes(numbers: list[float], size: int, features: Mapping[int, Feature], only_stumps: bool) -> list[Node]:
    if len(numbers) % size:
        raise VjError(f"<internalNodes> should hold {size} numbers a node")
    nodes = []
    for start in range(0, len(numbers), size):
        left, right, index = map(_whole, numbers[start : start + 3])
        if index not in features:
            raise VjError(f"a node names feature {index}, which there is not")
        if only_stumps and -1 <= min(left, right) <= max(left, right) <= 0:
            left, right = 0, -1  # OpenCV's shortcut for stumps ignores their order.
        rest = numbers[start + 3 : start + size]
        if size == _NODE_SIZES["HAAR"]:
            nodes.append(Node(features[index], threshold=_as_float32(rest[0]), left=left, right=right))
        else:
            nodes.append(Node(features[index], threshold=0.0, subset=tuple(map(_whole, rest)), left=left, right=right))
    return nodes


def _old_layout(model: Element) -> Cascade:
    """`parent` and `next` are ignored, as in OpenCV 4: a branching cascade becomes one chain."""
    stages = []
    for number, stage in enumerate(_child(model, "stages")):
        with about(f"stage {number}"):
            trees = [_old_tree(tree) for tree in _child(stage, "trees")]
            stages.append(_stage(trees, _number(stage, "stage_threshold")))
    width, height = map(_whole, _numbers(_child(model, "size"), 2))
    return Cascade((width, height), tuple(stages), MIN_DEVIATION)


def _old_tree(tree: Element) -> Tree:
    nodes = []
    leaves: list[float] = []
    for node in tree:
        children = []
        for side in ("left", "right"):
            if node.find(f"{side}_val") is not None:
                children.append(-len(leaves))
                leaves.append(_number(node, f"{side}_val"))
            elif (child := _whole(_number(node, f"{side}_node"))) > 0:
                children.append(child)
            else:
                raise VjError("a tree loops back to one of its nodes")
        left, right = children
        feature = _haar(_child(node, "feature"))
        threshold = _as_float32(_number(node, "threshold"))
        nodes.append(Node(feature, threshold=threshold, left=left, right=right))
    return _in_order(nodes, leaves)
