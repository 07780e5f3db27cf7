"""Which label files a folder stands for."""

from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations import coco, csv_table, voc, yolo
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import read_lenient
from vj.formats.annotations.recognition import formats_called, recognise
from vj.formats.annotations.splits import choose_split, of_chosen_split, split_below
from vj.formats.annotations.yolo_classes import descriptions_in
from vj.formats.files import read_text
from vj.formats.outputs.kinds import DETECTIONS
from vj.formats.search import find_files, suffix_of

_PUBLISHED = ("truth*.txt", "list.html", "*ellipseList.txt", "trueLocations*.txt")
_SUFFIXES = {".csv", ".json", ".tsv", ".txt", ".xml"}


def label_files_in(folder: Path, collector: Collector) -> list[Path]:
    """Those of the split that is wanted. YOLO's go by their pictures, and are read here."""
    wishes = collector.wishes
    if yolo.DESCRIPTION in formats_called(wishes.format) and (descriptions := descriptions_in(folder)):
        return _only_one(descriptions, folder)
    for pattern in _PUBLISHED:
        if published := sorted(folder.glob(pattern)):
            return published
    if voc.VOC in formats_called(wishes.format) and (image_set := voc.image_set_in(folder, wishes.for_training)):
        return voc.files_of_image_set(image_set)

    by_format = _by_format(folder, wishes.format)
    yolo_files = by_format.pop(yolo.LABEL_FILE, [])
    for label_format in filter(by_format.__contains__, formats_called(wishes.format)):
        if label_format.is_per_picture:
            return _of_each_picture(by_format[label_format], folder, wishes.for_training)
    if yolo.LABEL_FILE in formats_called(wishes.format):
        yolo.read_folder(folder, yolo_files, collector)
        if collector.pictures or collector.labels.problems:
            return []

    files = sorted(path for paths in by_format.values() for path in paths)
    splits = [split_below(path, folder) for path in files]
    if chosen := choose_split(splits, wishes.for_training):
        files = [path for path, split in zip(files, splits, strict=True) if split is chosen]
    return _only_one([path for path in files if path.parent == folder] or files, folder)


def _of_each_picture(files: list[Path], folder: Path, for_training: bool) -> list[Path]:
    """Such a file is named after its picture, so only its folders tell its split; unless there is one a split."""
    are_named_by_split = len(files) <= 3 and all(split_below(path, folder) for path in files)
    return of_chosen_split(
        files, lambda path: split_below(path if are_named_by_split else path.parent, folder), for_training
    )


def _only_one(files: list[Path], folder: Path) -> list[Path]:
    if len(files) > 1:
        first, second = (path.relative_to(folder) for path in files[:2])
        raise VjError(f"{folder}: holds both {first} and {second}; name the file that you mean")
    return files


def _by_format(folder: Path, name: str | None) -> dict[LabelFormat, list[Path]]:
    found: dict[LabelFormat, list[Path]] = {}
    for path in map(Path, find_files(folder, _SUFFIXES)):
        text = read_lenient(path, whole=suffix_of(path) == ".json")
        label_format = recognise(text, name)
        if label_format and (label_format.is_sought or label_format.name == name) and not holds_detections(path, text):
            found.setdefault(label_format, []).append(path)
    return found


def holds_detections(path: Path, text: str) -> bool:
    """Whether a file that reads as labels is a detector's work, given its text or the start of it."""
    if coco.COCO.recognises(text) and '"score"' in text:
        return any(entry.score is not None for entry in coco.decode(read_text(path), path).annotations)
    return csv_table.holds_detections(text) or DETECTIONS.matches(text[:65536].encode())
