"""Write a classic cascade of trees as XML that OpenCV loads."""

from collections.abc import Iterable

import numpy as np

from vj.errors import VjError
from vj.formats.opencv_xml import THRESHOLD_SLACK
from vj.model.cascade import Cascade, Feature, Haar, Lbp, Node, Stage, Tree


def encode_cascade(cascade: Cascade, old_layout: bool = False) -> str:
    """The XML text of a cascade that `classic` has rewritten. Raises VjError for what OpenCV cannot hold."""
    kinds = {type(feature) for feature in cascade.features}
    if len(kinds) > 1:
        raise VjError("OpenCV cannot mix Haar and LBP features in one cascade")
    if cascade.channels != {"grey"}:
        raise VjError("OpenCV lacks this model's colour or gradient channels; export face, or train with --grey")
    if old_layout and Lbp in kinds:
        raise VjError("OpenCV's old layout cannot hold LBP features")
    body = _old_layout(cascade) if old_layout else _new_layout(cascade, is_lbp=Lbp in kinds)
    return "\n".join(['<?xml version="1.0"?>', "<opencv_storage>", *body, "</opencv_storage>", ""])


def _real(value: float) -> str:
    """The fewest digits that give the same float32."""
    return str(np.float32(value))


def _stage_threshold(stage: Stage) -> str:
    """The number that comes nearest to the stage's threshold once OpenCV has taken off its slack."""
    guess = np.float32(stage.threshold) + THRESHOLD_SLACK
    options = (guess, np.nextafter(guess, np.float32(-np.inf)), np.nextafter(guess, np.float32(np.inf)))
    nearest = min(options, key=lambda option: abs(float(option - THRESHOLD_SLACK) - stage.threshold))
    return _real(float(nearest))


def _trees(stage: Stage) -> list[Tree]:
    trees = [learner for learner in stage.learners if isinstance(learner, Tree)]
    assert len(trees) == len(stage.learners) and not stage.carries, "make the cascade classic first"
    return trees


def _feature(feature: Feature) -> str:
    if isinstance(feature, Lbp):
        return "<rect>{} {} {} {}</rect>".format(*feature.cell)
    rectangles = "".join(f"<_>{x} {y} {w} {h} {_real(weight)}</_>" for x, y, w, h, weight in feature.rectangles)
    return f"<rects>{rectangles}</rects><tilted>{int(feature.tilted)}</tilted>"


def _new_node(node: Node, feature_number: int) -> str:
    test = " ".join(map(str, node.subset)) if isinstance(node.feature, Lbp) else _real(node.threshold)
    return f"{node.left} {node.right} {feature_number} {test}"


def _new_layout(cascade: Cascade, is_lbp: bool) -> Iterable[str]:
    numbers = {feature: number for number, feature in enumerate(dict.fromkeys(cascade.features))}
    yield '<cascade type_id="opencv-cascade-classifier">'
    yield f"  <stageType>BOOST</stageType>\n  <featureType>{'LBP' if is_lbp else 'HAAR'}</featureType>"
    width, height = cascade.window
    yield f"  <height>{height}</height>\n  <width>{width}</width>"
    longest = max(len(stage.learners) for stage in cascade.stages)
    yield f"  <stageParams><maxWeakCount>{longest}</maxWeakCount></stageParams>"
    yield f"  <featureParams><maxCatCount>{256 if is_lbp else 0}</maxCatCount><featSize>1</featSize></featureParams>"
    yield f"  <stageNum>{len(cascade.stages)}</stageNum>\n  <stages>"
    for stage in cascade.stages:
        yield f"    <_>\n      <maxWeakCount>{len(stage.learners)}</maxWeakCount>"
        yield f"      <stageThreshold>{_stage_threshold(stage)}</stageThreshold>\n      <weakClassifiers>"
        for tree in _trees(stage):
            nodes = " ".join(_new_node(node, numbers[node.feature]) for node in tree.nodes)
            yield f"        <_><internalNodes>{nodes}</internalNodes>"
            yield f"          <leafValues>{' '.join(map(_real, tree.leaves))}</leafValues></_>"
        yield "      </weakClassifiers>\n    </_>"
    yield "  </stages>\n  <features>"
    yield from (f"    <_>{_feature(feature)}</_>" for feature in numbers)
    yield "  </features>\n</cascade>"


def _old_child(tree: Tree, side: str, child: int) -> str:
    if child > 0:
        return f"<{side}_node>{child}</{side}_node>"
    return f"<{side}_val>{_real(tree.leaves[-child])}</{side}_val>"


def _old_layout(cascade: Cascade) -> Iterable[str]:
    yield '<cascade type_id="opencv-haar-classifier">'
    yield "  <size>{} {}</size>\n  <stages>".format(*cascade.window)
    for number, stage in enumerate(cascade.stages):
        yield "    <_>\n      <trees>"
        for tree in _trees(stage):
            yield "        <_>"
            for node in tree.nodes:
                assert isinstance(node.feature, Haar)
                children = _old_child(tree, "left", node.left) + _old_child(tree, "right", node.right)
                yield f"          <_><feature>{_feature(node.feature)}</feature>"
                yield f"            <threshold>{_real(node.threshold)}</threshold>{children}</_>"
            yield "        </_>"
        yield f"      </trees>\n      <stage_threshold>{_stage_threshold(stage)}</stage_threshold>"
        yield f"      <parent>{number - 1}</parent>\n      <next>-1</next>\n    </_>"
    yield "  </stages>\n</cascade>"
