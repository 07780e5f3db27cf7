"""The kinds of file that vj writes, and how each is known again by its first bytes.

The patterns are as narrow as the writers: a file that a spreadsheet or another tool has saved since is not vj's.
"""

import re
from typing import NamedTuple

from vj.formats.files import PathLike, read_start

FIGURE_STAMP = "vj figure"
"""In the metadata of plots and contact sheets."""
VIDEO_STAMP = "vj video"
VEC_STAMP = b"vj\0\0"
"""In the four bytes of a .vec file's header that OpenCV skips."""


class FileKind(NamedTuple):
    """One kind of output file."""

    noun: str
    start: bytes
    """A regular expression for the file's first bytes."""
    is_picture: bool = False

    def matches(self, start: bytes) -> bool:
        """Whether a file that begins so is of this kind."""
        return re.match(self.start, start) is not None

    def made(self, path: PathLike) -> bool:
        """Whether vj wrote that file as this kind of output."""
        return self.matches(read_start(path))


def _document(name: bytes) -> bytes:
    return rb'\{"format":"' + name + rb'","version":'


_NUMBER = rb"-?\d+\.\d+(e[-+]\d+)?"
_CSV_HEADER = rb"image,x,y,width,height,score(,frame)?(,angle)?(,model)?(,time)?(,track)?(,label)?\n"
_CSV = _CSV_HEADER + rb"(\Z|(?s:.+?),\d+,\d+,\d+,\d+," + _NUMBER + b")"
_JSON_LINES = rb'\{"image": ".*", "x": \d+, "y": \d+, "width": \d+, "height": \d+, "score": '
_FDDB = rb"(.+\n0\n)*(.+\n0\n.*\n?\Z|.+\n[1-9]\d*\n\d+ \d+ \d+ \d+ " + _NUMBER + rb"\n)"
_NEW_XML = rb'<cascade type_id="opencv-cascade-classifier">\n(  <.*\n){4}  <stageParams><maxWeakCount>\d+<'
_OLD_XML = rb'<cascade type_id="opencv-haar-classifier">\n(.*\n){5} +<_><feature><rects><_>'
_POINT_COLUMNS = rb"image(,\w+_x,\w+_y){16}"

COCO_DETECTIONS = FileKind("detections", rb'\{"categories": \[.*\],\n"annotations": \[(\n\{"id": 1, |\],\n)')
_COCO_RESULTS = rb'\[\n(\]\n\Z|\{"image_id": .*, "category_id": .*, "bbox": \[\d+, \d+, \d+, \d+\], "score": )'
DETECTIONS = FileKind("detections", b"|".join([_CSV, _JSON_LINES, _COCO_RESULTS, COCO_DETECTIONS.start, _FDDB]))
JOURNAL = FileKind("a batch's journal", rb"SQLite format 3\0(?s:.*)CREATE TABLE done \(path BLOB")
MODEL = FileKind(
    "a model",
    _document(b"vj-model") + rb'|<\?xml version="1.0"\?>\n<opencv_storage>\n(' + _NEW_XML + b"|" + _OLD_XML + b")",
)
CODE = FileKind("a detector's code", rb"/[*/] An object detector made by vj,")
CHECKPOINT = FileKind("a checkpoint", rb'PK(?s:.{28})record\.npy(?s:.*)\{"format":"vj-checkpoint"')
DATASET_INDEX = FileKind("a data set", _document(b"vj-dataset"))
SAMPLES = FileKind("samples", rb"(?s:.{8})" + re.escape(VEC_STAMP))
SCENE_LIST = FileKind("a list of made scenes", rb"(\d+(_\d+){4}(-\d+)?\.jpg 1( \d+){4}\n)+.*\Z")
FIGURE = FileKind("a figure", rb"(\x89PNG|\xff\xd8)(?s:.{0,200})" + FIGURE_STAMP.encode(), is_picture=True)
VIDEO = FileKind("a drawn video", rb"(?s:.*)" + VIDEO_STAMP.encode(), is_picture=True)
POINTS = FileKind("found points", _POINT_COLUMNS + rb"\n(\Z|.*(,(-?\d+\.\d\d?)?){32}\n)")
MOVEMENTS = FileKind("tracked movements", _POINT_COLUMNS + rb",frame,status,.*,units_from(,\w+_furrows)*\n")
POINT_MODEL = FileKind("a point model", _document(b"vj-points"))
UNIT_MODEL = FileKind("a unit model", _document(b"vj-units"))
