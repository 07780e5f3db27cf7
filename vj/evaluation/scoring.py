"""Score a detector, or a file of detections, against the truth."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vj.batch.runner import FileEnd, Job, Result, run
from vj.errors import NEEDS_COLOUR, SettingError, VjError, listed, raise_together
from vj.evaluation.assessment import Assessment, Matched, pooled_curve
from vj.evaluation.classes import agree_on_classes, classes_of_models, with_true_classes
from vj.evaluation.fingerprints import Memory
from vj.evaluation.protocols import MitCmu, Rotated, choose_protocol
from vj.evaluation.records import Found, Truth, picture_numbers
from vj.evaluation.trained_on import Fingerprinting, TrainedOn
from vj.formats.annotations import Labels, Wishes, read_labels
from vj.formats.annotations.classes import wanted_classes
from vj.formats.annotations.records import Picture
from vj.formats.detections.names import PictureNames
from vj.formats.detections.reader import Entry, read_detections
from vj.formats.files import PathLike
from vj.model.boxes import resized
from vj.model.detections import Detections
from vj.progress import SILENT, Progress

if TYPE_CHECKING:  # Scoring a file does not need numba.
    from vj.detection.sweep import Finder

TALL = 1.3


def evaluate(
    truth: PathLike,
    *,
    detector: "Finder | None" = None,
    detections: PathLike | None = None,
    images: PathLike | None = None,
    label: str | Sequence[str] | None = None,
    labels_format: str | None = None,
    protocol: str | None = None,
    overlap: float | None = None,
    tall: bool = False,
    paper_roc: bool = False,
    jobs: int | None = None,
    progress: Progress = SILENT,
) -> Assessment:
    """Give either a `detector`, whose threshold is set aside to draw the whole curve, or a file of `detections`.

    With `paper_roc` the curve comes from moving the last stage's threshold and dropping stages, not from scores.
    """
    if (detector is None) == (detections is None):
        raise SettingError("give either a model or a file of detections")
    if paper_roc and not detector:
        raise SettingError("the paper's ROC needs a model, not detections")
    named = choose_protocol(protocol, overlap) if protocol else None
    wishes = Wishes(
        images=None if images is None else Path(images),
        format=labels_format,
        classes=wanted_classes(label),
        rotated=isinstance(named, Rotated) if isinstance(named, MitCmu) else None,
        as_written=named is not None and named.takes_labels_as_written,
    )
    labels = read_labels(truth, wishes)
    if labels.notes:
        progress.warn(f"Worth a look:{listed(labels.notes)}")
    rule = named or choose_protocol(labels.protocol, overlap)
    pictures = sorted(labels.pictures, key=_coco_order)
    if all(annotation.ignored for picture in pictures for annotation in picture.annotations):
        raise VjError(f"{truth}: marks no objects to find")

    found = Found.joined([]) if detector else _read(str(detections), pictures, labels)
    found_classes = _classes_of(detector) if detector else set(found.detections.labels)
    true_classes = agree_on_classes(pictures, found_classes, wishes.classes, progress)
    trained_on = None
    if detector:
        found, trained_on = _run(detector, pictures, jobs, progress)
    if trained_on and trained_on.paths:
        progress.warn(trained_on.warning(len(pictures)))

    objects = Truth(pictures)
    files = [*labels.files, *(picture.path for picture in pictures)]

    def assess(found: Found) -> Assessment:
        found = with_true_classes(found, true_classes)
        if tall:
            boxes = resized(found.detections.boxes, (1, TALL))
            found = Found(found.detections.replace(boxes=boxes), found.picture_numbers)
        matched = Matched.of(objects, found, rule)
        return Assessment(rule, matched, pooled_curve(matched, rule), files=files, trained_on=trained_on)

    assessment = assess(found)
    if not assessment.curve.objects:
        raise VjError(f"{truth}: marks no objects of that class to find")
    if detector and paper_roc:
        from vj.evaluation.paper_roc import paper_curve

        curve = paper_curve(detector, pictures, lambda parts: assess(Found.joined(parts)).curve, jobs)
        return replace(assessment, curve=curve, has_scores=False)
    return _at_thresholds_of(detector, assessment, true_classes) if detector else assessment


def _at_thresholds_of(finder: "Finder", assessment: Assessment, true_classes: dict[str, str]) -> Assessment:
    by_class = {true_classes[name]: least for name, least in finder.class_thresholds.items() if name in true_classes}
    first, *others = set(by_class.values()) or [finder.threshold]
    if others or first == -math.inf:
        return replace(assessment, class_thresholds=by_class)
    return replace(assessment, threshold=first)


def _coco_order(picture: Picture) -> str:
    """pycocotools ranks equal scores by their pictures' ids."""
    key = picture.coco_id or ""
    return key.zfill(30) if key.isdecimal() else key


def _classes_of(finder: "Finder") -> set[str]:
    from vj.detection.sweep import as_sweep

    return {name for detector in as_sweep(finder).detectors for name in detector.classes or [""]}


def _run(
    finder: "Finder", pictures: list[Picture], jobs: int | None, progress: Progress
) -> tuple[Found, TrainedOn | None]:
    from vj.detection.sweep import as_sweep

    missing = [picture for picture in pictures if not picture.path.is_file()]
    raise_together(
        [f"{item.where}: no picture at {item.path}; --images names the folder to look in" for item in missing]
    )
    memories = [memory for detector in as_sweep(finder).detectors if (memory := Memory.of(detector.model.training))]
    examiner = Fingerprinting(finder.with_settings(threshold="none"), is_wanted=bool(memories))
    results = run(Job(examiner), [str(picture.path) for picture in pictures], jobs)
    findings = []
    problems = []

    def is_end(result: Result) -> bool:
        if isinstance(result, FileEnd):
            return True
        if result.number == 1:
            problems.append(f"{result.path}: has several frames, and labels are for one picture")
        findings.append(result.found)
        return False

    ends = progress.track("Detecting", filter(is_end, results), len(pictures))
    raise_together([end.error for end in ends if isinstance(end, FileEnd) and end.error] + problems)
    found, fingerprints = zip(*findings, strict=True)
    if all(objects.lacked_colour for objects in found):
        progress.warn(f"Note: all pictures are grey, but {NEEDS_COLOUR}.")
    paths = [picture.path for picture in pictures]
    return Found.joined(found), TrainedOn.among(paths, fingerprints, memories) if memories else None


def _read(path: PathLike, pictures: list[Picture], labels: Labels) -> Found:
    names = PictureNames(pictures)
    by_picture: list[list[Entry]] = [[] for _ in pictures]
    for name, of_name in read_detections(path, labels).items():
        by_picture[names.number_of(name, of_name[0].where)] += of_name
    entries = [entry for of_picture in by_picture for entry in of_picture]
    classes = classes_of_models({entry.model for entry in entries}, pictures)
    detections = Detections.of(
        [entry.box for entry in entries],
        [entry.score for entry in entries],
        labels=[entry.label or classes[entry.model] for entry in entries],
    )
    return Found(detections, picture_numbers(list(map(len, by_picture))))
