"""Write detections to one file as they come. A new format is one class, listed in `WRITERS`."""

import abc
import json
import os
import re
import shutil
import tempfile
from typing import IO, Any

from vj.formats.detections.records import Contents, FrameResult
from vj.formats.files import absolute_path
from vj.formats.tables import TableWriter, as_text, label_as_text
from vj.model.detections import Detections

NAMED_CLASS = "object"
"""The COCO supercategory of a real class. A category without one is only the name of a model."""
_FDDB_NAME = re.compile(r"(?<![^/])\d{4}/\d\d/\d\d/big/img_\d+$")


class Writer(abc.ABC):
    """Takes every frame's result, and is then finished."""

    @abc.abstractmethod
    def write(self, result: FrameResult[Detections]) -> None:
        """Write one frame's detections."""

    def finish(self) -> None:  # noqa: B027 - many writers have nothing to add
        """Write what comes after the last."""


class FileWriter(Writer):
    """Each frame's rows reach the file at once, so that a reader at the end of a pipe does not wait."""

    def __init__(self, file: IO[str], contents: Contents) -> None:
        self._file = file
        self._contents = contents

    def write(self, result: FrameResult[Detections]) -> None:
        self._write(result)
        self._file.flush()

    @abc.abstractmethod
    def _write(self, result: FrameResult[Detections]) -> None: ...

    def finish(self) -> None:
        self._file.flush()


class CsvWriter(FileWriter):
    """A row for each detection."""

    def __init__(self, file: IO[str], contents: Contents) -> None:
        super().__init__(file, contents)
        self._table = TableWriter(file, contents.columns)

    def _write(self, result: FrameResult[Detections]) -> None:
        for row in self._contents.rows(result):
            for column, escape in (("image", as_text), ("model", as_text), ("label", label_as_text)):
                if column in row:
                    row[column] = escape(row[column])
            self._table.write(list(row.values()))


class JsonLinesWriter(FileWriter):
    """An object for each detection."""

    def _write(self, result: FrameResult[Detections]) -> None:
        self._file.writelines(json.dumps(row) + "\n" for row in self._contents.rows(result))


class FddbWriter(FileWriter):
    """FDDB's scorer wants its own names, such as 2002/08/11/big/img_591. Other pictures only lose their extension."""

    def _write(self, result: FrameResult[Detections]) -> None:
        if result.number is not None:
            name = f"{result.path}#{result.number}"
        elif match := _FDDB_NAME.search(os.path.splitext(absolute_path(result.path))[0].replace(os.sep, "/")):
            name = match[0]
        else:
            name = os.path.splitext(result.path)[0]
        found = result.found
        self._file.write(f"{' '.join(name.splitlines())}\n{len(found)}\n")
        for (x, y, width, height), score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True):
            self._file.write(f"{x} {y} {width} {height} {score}\n")


class CocoWriter(FileWriter):
    """A whole data set, which labelling tools import. Its "annotations" are also a valid list of results."""

    def __init__(self, file: IO[str], contents: Contents) -> None:
        super().__init__(file, contents)
        categories = [
            {"id": number + 1, "name": name}
            | ({"supercategory": NAMED_CLASS} if name in contents.named_classes else {})
            for name, number in contents.class_numbers.items()
        ]
        file.write(f'{{"categories": {json.dumps(categories)},\n"annotations": [')
        self._images = tempfile.SpooledTemporaryFile(1 << 20, "w+")  # noqa: SIM115 - finish() closes it
        self._image_count = 0
        self._box_count = 0

    def _write(self, result: FrameResult[Detections]) -> None:
        self._image_count += 1
        width, height = result.size
        image = {"id": self._image_count, "file_name": result.path, "width": width, "height": height}
        _append(self._images, image if result.number is None else image | {"frame": result.number})
        found = result.found
        classes = self._contents.classes_of(found)
        tracks = found.tracks.tolist()
        for box, score, name, track in zip(found.boxes.tolist(), found.scores.tolist(), classes, tracks, strict=True):
            self._box_count += 1
            annotation = {
                "id": self._box_count,
                "image_id": self._image_count,
                "category_id": self._contents.class_numbers[name] + 1,
                "bbox": box,
                "area": box[2] * box[3],
                "segmentation": [],  # CVAT refuses a box without it.
                "iscrowd": 0,
                "score": score,
            }
            _append(self._file, annotation | {"track_id": track} if track else annotation)

    def finish(self) -> None:
        self._file.write('],\n"images": [')
        with self._images as images:
            images.seek(0)
            shutil.copyfileobj(images, self._file)
        self._file.write("]}\n")
        super().finish()


class CocoResultsWriter(FileWriter):
    """The list that pycocotools' loadRes takes."""

    def __init__(self, file: IO[str], contents: Contents) -> None:
        super().__init__(file, contents)
        file.write("[")
        self._separator = "\n"

    def _write(self, result: FrameResult[Detections]) -> None:
        ids = self._contents.coco_ids
        assert ids
        found = result.found
        classes = self._contents.classes_of(found)
        for box, score, name in zip(found.boxes.tolist(), found.scores.tolist(), classes, strict=True):
            entry = {"image_id": ids.images[result.path], "category_id": ids.classes[name], "bbox": box, "score": score}
            self._file.write(self._separator + json.dumps(entry))
            self._separator = ",\n"

    def finish(self) -> None:
        self._file.write("\n]\n")
        super().finish()


def _append(file: IO[str], item: dict[str, Any]) -> None:
    file.write(("\n" if item["id"] == 1 else ",\n") + json.dumps(item))


WRITERS: dict[str, type[FileWriter]] = {
    "csv": CsvWriter,
    "jsonl": JsonLinesWriter,
    "coco": CocoWriter,
    "coco-results": CocoResultsWriter,
    "fddb": FddbWriter,
}
BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "coco"}
