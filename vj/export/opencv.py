"""A model as a cascade that OpenCV runs, and what that changes."""

from vj.errors import VjError
from vj.export.classic import classic, for_counting
from vj.export.opencv_xml import encode_cascade
from vj.formats.opencv_xml import MIN_DEVIATION
from vj.model.model import Model


def for_opencv(model: Model, old_layout: bool) -> tuple[str, list[str]]:
    """The XML, and a sentence for each way in which it differs from the model."""
    if model.verifier:
        raise VjError("OpenCV cannot run a verifier; train a plain cascade, with --grey and one --label")
    original = model.cascade
    raised = for_counting(model)
    exported = classic(raised)
    differences = []
    if len(exported.stages) != len(original.stages):
        differences.append(
            f"The running sum is tested at {len(exported.stages)} points instead of {len(original.stages)}, and starts "
            "afresh at each, so the scan is slower and a few more windows pass."
        )
    if raised != original:
        change = raised.stages[-1].threshold - original.stages[-1].threshold
        differences.append(
            f"The last threshold is {change:.2f} higher, since OpenCV counts windows and does not weigh them."
        )
    if original.min_deviation not in (None, MIN_DEVIATION):
        differences.append(
            f"OpenCV drops windows whose deviation is {MIN_DEVIATION:g} or less; "
            f"the model's limit is {original.min_deviation:g}."
        )
    if model.box != (1, 1):
        width, height = model.box
        differences.append(f"OpenCV reports whole windows; the object fills {width:.0%} by {height:.0%} of each.")
    if model.settings("balanced").plan != "opencv":
        differences.append(
            "The presets are left out: OpenCV scans and groups in its own way, and misses objects cut by the edge."
        )
    return encode_cascade(exported, old_layout), differences
