"""Checks that make a cascade safe to hand to kernels, which check nothing themselves."""

from vj.errors import VjError
from vj.model.cascade import GRADIENT_CHANNELS, TABLE_UNIT, Cascade, Feature, Lbp, Learner, Table, Tree

MIN_WINDOW_SIDE = 4
MAX_WINDOW_SIDE = 256
MAX_NODES = 500_000
MAX_BINS = 4096
MAX_TABLE_ENTRY = 256.0
MAX_NUMBER = 1e30


def validate(cascade: Cascade) -> None:
    """Raise VjError, naming the place, unless the cascade is whole and inside its window."""
    validate_window(cascade.window)
    if not cascade.stages:
        raise VjError("the cascade has no stages")
    features = cascade.features
    if len(features) > MAX_NODES:
        raise VjError(f"the cascade has {len(features):,} features; the limit is {MAX_NODES:,}")
    if cascade.min_deviation is None:
        _require(all(isinstance(feature, Lbp) for feature in features), "Haar features need a min_deviation")
    else:
        _require(0 <= cascade.min_deviation < 128, "min_deviation must be from 0 to 127")
    for number, stage in enumerate(cascade.stages):
        try:
            _require(bool(stage.learners), "it has no learners")
            _require_finite(stage.threshold)
            for learner in stage.learners:
                _validate_learner(learner, cascade.window)
        except VjError as error:
            raise VjError(f"stage {number}: {error}") from None


def validate_window(window: tuple[int, int]) -> None:
    """Raise VjError unless the kernels can take a window of that width and height."""
    if min(window) < MIN_WINDOW_SIDE or max(window) > MAX_WINDOW_SIDE:
        raise VjError(f"a window's sides must be {MIN_WINDOW_SIDE} to {MAX_WINDOW_SIDE}, not {window[0]}x{window[1]}")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise VjError(problem)


def _require_finite(*numbers: float) -> None:
    for number in numbers:
        if not abs(number) <= MAX_NUMBER:  # So written that NaN fails too.
            raise VjError(f"the number {number} is out of range")


def _validate_learner(learner: Learner, window: tuple[int, int]) -> None:
    if isinstance(learner, Table):
        _validate_feature(learner.feature, window)
        _require_finite(learner.low, learner.scale)
        _require(learner.scale > 0, "a table's scale must be above 0")
        _require(2 <= len(learner.values) <= MAX_BINS, f"a table needs 2 to {MAX_BINS} values")
        for value in learner.values:
            if not (abs(value) <= MAX_TABLE_ENTRY and value % TABLE_UNIT == 0):
                raise VjError(f"table value {value} is not a multiple of 1/1024 within {MAX_TABLE_ENTRY:g} of zero")
    else:
        _validate_tree(learner, window)


def _validate_tree(tree: Tree, window: tuple[int, int]) -> None:
    count = len(tree.nodes)
    _require(count > 0 and len(tree.leaves) == count + 1, "a tree needs one more leaf than it has nodes")
    _require_finite(*tree.leaves)
    children = []
    for number, node in enumerate(tree.nodes):
        _validate_feature(node.feature, window)
        _require_finite(node.threshold)
        _require(type(node.feature) is type(tree.nodes[0].feature), "a tree mixes Haar and LBP features")
        if isinstance(node.feature, Lbp):
            is_words = len(node.subset) == 8 and all(-(2**31) <= word < 2**31 for word in node.subset)
            _require(is_words, "an LBP node needs eight 32-bit subset words")
        for child in (node.left, node.right):
            _require(-count <= child < count, "a tree names a node or leaf that it does not have")
            _require(not 0 < child <= number, "a tree loops back to an earlier node")
            children.append(child)
    branches = [child for child in children if child > 0]
    _require(len(set(branches)) == len(branches), "a tree reaches one node by two paths")


def _validate_feature(feature: Feature, window: tuple[int, int]) -> None:
    window_width, window_height = window
    if isinstance(feature, Lbp):
        x, y, width, height = feature.cell
        boxes = [(x, y, 3 * width, 3 * height)]
        is_tilted = is_gradient = False
    else:
        _require(1 <= len(feature.rectangles) <= 3, "a Haar feature needs one to three rectangles")
        _require(feature.channel == "grey" or not feature.tilted, "only grey features can be tilted")
        _require_finite(*(weight for _, _, _, _, weight in feature.rectangles))
        boxes = [(x, y, width, height) for x, y, width, height, _ in feature.rectangles]
        is_tilted = feature.tilted
        is_gradient = feature.channel in GRADIENT_CHANNELS

    for x, top, width, height in boxes:
        left = x - height if is_tilted else x
        right = x + width
        bottom = top + width + height if is_tilted else top + height
        clearance = min(left, top, window_width - right, window_height - bottom)
        if is_gradient and clearance < 1:
            raise VjError("a gradient feature touches the window's rim")
        if clearance < 0 or width < 0 or height < 0:
            raise VjError(
                f"a feature reaches from ({left}, {top}) to ({right}, {bottom}), "
                f"outside the {window_width}x{window_height} window"
            )
