"""YOLO's layouts: a text file for each picture, beside it or in a twin folder. No file means no objects."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vj.errors import VjError
from vj.formats.annotations import yolo_classes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import below_title, numbered_lines, read_lenient
from vj.formats.annotations.records import Annotation
from vj.formats.annotations.splits import choose_split, split_below
from vj.formats.annotations.yolo_rows import Rows, has_rows, read_row, words_of
from vj.formats.files import read_text
from vj.formats.images import find_images, image_size

_MAX_BYTES = 16 << 20
_FOR_TESTING = ("test", "val", "valid", "validation", "train")


class _Pair(NamedTuple):
    image: Path
    labels: Path | None


def _swapped(path: Path, old: str, new: str) -> Path:
    """With the last folder called `old` renamed."""
    parts = Path(os.path.abspath(path)).parts
    places = [index for index, part in enumerate(parts) if part.lower() == old]
    return Path(*parts[: places[-1]], new, *parts[places[-1] + 1 :]) if places else path


def _paired(images: Iterable[Path], collector: Collector) -> list[_Pair]:
    """Each picture's label file is in the folder that mirrors its own, beside it, or in the set's labels."""

    @functools.cache
    def label_folders(folder: Path) -> list[Path]:
        return list(
            filter(os.path.isdir, (_swapped(folder, "images", "labels"), folder, collector.locator.root / "labels"))
        )

    def label_file(image: Path) -> Path | None:
        name = f"{image.stem}.txt"
        folders = label_folders(image.parent)
        return next((folder / name for folder in folders if os.path.isfile(os.path.join(folder, name))), None)

    return [_Pair(image, label_file(image)) for image in images]


def _any_has_rows(pairs: list[_Pair]) -> bool:
    return any(labels and has_rows(read_lenient(labels)) for _, labels in pairs)


def read_folder(folder: Path, label_files: list[Path], collector: Collector) -> None:
    """A folder of pictures, of labels, or of both. Does nothing unless there are YOLO labels.

    `label_files` are those below the folder.
    """
    twin = _swapped(folder, "labels", "images")
    places = [folder, *([twin] if twin.is_dir() else []), *([collector.locator.root] if label_files else [])]
    root, images = next(((place, found) for place in places if (found := list(find_images(place)))), (folder, []))
    pairs = _with_strays(_paired(map(Path, images), collector), label_files, collector)
    if not _any_has_rows(pairs):
        return
    splits = [split_below(image.parent, root) for image, _ in pairs]
    labelled_splits = [split for split, pair in zip(splits, pairs, strict=True) if pair.labels]
    # Pictures of a split without labels are not empty, only unlabelled.
    if chosen := choose_split(labelled_splits, collector.wishes.for_training) or next(
        filter(None, labelled_splits), None
    ):
        is_mixed = len(set(splits) - {None}) > 1
        pairs = [pair for split, pair in zip(splits, pairs, strict=True) if split is chosen or not is_mixed]
    label_folder = next(labels.parent for _, labels in pairs if labels)
    names = yolo_classes.class_names_near(folder, folder / "labels", label_folder)
    _label(pairs, names, collector)


def _with_strays(pairs: list[_Pair], label_files: list[Path], collector: Collector) -> list[_Pair]:
    """Label files that lie elsewhere, differ in letter case or have lost their picture must not go unnoticed."""
    taken = {os.path.abspath(labels) for _, labels in pairs if labels}
    folders = sorted({labels.parent for _, labels in pairs if labels})
    beside = [path for folder in folders for path in sorted(folder.glob("*.txt"))]
    by_picture = {os.path.abspath(pair.image): pair for pair in pairs}
    for path in beside or label_files:
        if os.path.abspath(path) not in taken and path.is_file() and has_rows(read_lenient(path)):
            image = collector.locator.locate(path.stem, path)
            by_picture[os.path.abspath(image)] = _Pair(image, path)
    return list(by_picture.values())


def label_listed(listing: Path, collector: Collector) -> None:
    """A bare list of pictures is Darknet's, if they have label files."""
    pairs = _paired((picture.path for picture in collector.pictures), collector)
    if _any_has_rows(pairs):
        _label(pairs, yolo_classes.class_names_near(listing.parent), collector)


def _read_description(text: str, path: Path, collector: Collector) -> None:
    description = yolo_classes.decode_description(text, path)
    keys = ("train",) if collector.wishes.for_training else _FOR_TESTING
    pairs: list[_Pair] = []
    missing = None
    for key in filter(description.__contains__, keys):
        try:
            pairs = _paired(_pictures_of(description, key, path, collector), collector)
        except VjError as error:
            if key != "test":  # Templates name a test set that few people have.
                raise
            missing = error
            continue
        if key != "test" or _any_has_rows(pairs):
            break
    if not pairs:
        raise missing or VjError(f"{path}: '{keys[0]}' should name a folder, or a list, of pictures")
    _label(pairs, yolo_classes.class_names_in(description), collector, has_key_points="kpt_shape" in description)


def _pictures_of(description: dict[Any, Any], key: str, path: Path, collector: Collector) -> Iterator[Path]:
    entries = description[key] if isinstance(description[key], list) else [description[key]]
    if not all(isinstance(entry, str) for entry in entries):
        raise VjError(f"{path}: '{key}' should name a folder, or a list, of pictures")
    root = str(description.get("path", "")).replace("\\", "/")
    bases = (path.parent / root, Path(root), Path("datasets", root), path.parent) if root else (path.parent, Path())
    for entry in (entry.replace("\\", "/") for entry in entries):
        # Roboflow writes ../train/images for a folder that lies beside the file.
        places = [base / spelling for spelling in (entry, entry.removeprefix("../")) for base in bases]
        # A path from another machine still ends as it does here.
        places += [path.parent.joinpath(*Path(entry).parts[start:]) for start in range(1, len(Path(entry).parts))]
        if (place := next(filter(os.path.exists, places), None)) is None:
            raise VjError(f"{path}: no such folder or list as {entry}")
        if place.is_dir():
            yield from map(Path, find_images(place))
        else:
            yield from (collector.locator.locate(line, place) for _, line in below_title(read_text(place), place))


def _label(pairs: list[_Pair], names: dict[str, str], collector: Collector, has_key_points: bool = False) -> None:
    lines_by_picture = {}
    for image, labels in pairs:
        with collector.record():
            collector.picture_at(image, str(labels or image)).is_labelled = True
            lines_by_picture[image] = list(numbered_lines(read_text(labels, _MAX_BYTES), labels)) if labels else []
    collector.labels.files += [labels for _, labels in pairs if labels]

    rows = next((rows for rows in Rows if rows.value == collector.wishes.format), Rows.UNKNOWN)
    lengths = {len(words_of(line)) for lines in lines_by_picture.values() for _, line in lines}
    if has_key_points:
        rows = Rows.BOXES
    elif rows is not Rows.BOXES and len([length for length in lengths if length > 7]) > 1:
        rows = Rows.POLYGONS  # Key points are as many in every row.

    for image, lines in lines_by_picture.items():
        with collector.record():
            picture = collector.picture_at(image, str(image))
            size = image_size(image) if lines else (0, 0)
            for where, line in lines:
                kind, box = read_row(line, where, size, rows)
                picture.annotations.append(Annotation(where, box, label=names.get(kind, kind)))


def _read_label_file(_text: str, path: Path, collector: Collector) -> None:
    _label([_Pair(collector.picture_beside(path).path, path)], yolo_classes.class_names_near(path.parent), collector)


DESCRIPTION = LabelFormat("yolo", yolo_classes.is_description, _read_description, is_sought=False)
LABEL_FILE = LabelFormat("yolo", has_rows, _read_label_file, is_per_picture=True)
