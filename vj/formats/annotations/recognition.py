"""Tell a label file's format by its content. A new format is one module, listed in `FORMATS`."""

from pathlib import Path

from vj.errors import SettingError, VjError, suggest
from vj.formats.annotations import (
    coco,
    createml,
    csv_table,
    cvat,
    dlib,
    fddb,
    info_list,
    keras_yolo,
    label_studio,
    labelme,
    mit_cmu,
    named_rows,
    uiuc,
    via,
    voc,
    vott,
    wider,
    yolo,
)
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import read_lenient
from vj.formats.annotations.yolo_rows import Rows
from vj.formats.files import read_text
from vj.formats.search import suffix_of

FORMATS = (
    labelme.LABELME,
    vott.VOTT,
    label_studio.LABEL_STUDIO,
    createml.CREATEML,
    coco.COCO,
    via.VIA,
    cvat.CVAT,
    voc.VOC,
    dlib.DLIB,
    yolo.DESCRIPTION,
    keras_yolo.KERAS_YOLO,
    csv_table.CSV,
    mit_cmu.MIT_CMU,
    uiuc.UIUC,
    fddb.FDDB,
    wider.WIDER,
    named_rows.KITTI,
    named_rows.OPEN_IMAGES,
    info_list.INFO_LIST,
    yolo.LABEL_FILE,
)
"""In the order in which they are tried."""
_YOLO_NAMES = [rows.value for rows in Rows if rows.value]
FORMAT_NAMES = sorted({*(label_format.name for label_format in FORMATS), *_YOLO_NAMES})
_OTHER_NAMES = {
    **dict.fromkeys(("yolo-seg", "yolo-segment", "yolo-obb"), "yolo-polygons"),
    **{"pascal-voc": "voc", "ultralytics": "yolo", "darknet": "yolo", "keras": "keras-yolo", "info": "opencv"},
}


def format_name(typed: str) -> str:
    """The name in `FORMAT_NAMES` that the user means."""
    names = {name: name for name in FORMAT_NAMES} | _OTHER_NAMES
    by_letters = {"".join(filter(str.isalnum, spelling)): name for spelling, name in names.items()}
    if (name := by_letters.get("".join(filter(str.isalnum, typed.lower())))) is None:
        raise SettingError(f"no labels format '{typed}'; {suggest(typed, FORMAT_NAMES)}")
    return name


def formats_called(name: str | None) -> list[LabelFormat]:
    """All, without a name. Some tools have more than one kind of file."""
    if name in _YOLO_NAMES:
        return [yolo.DESCRIPTION, info_list.INFO_LIST, yolo.LABEL_FILE]
    if name == named_rows.OPEN_IMAGES.name:
        return [csv_table.CSV, named_rows.OPEN_IMAGES]
    return [label_format for label_format in FORMATS if name in (None, label_format.name)]


def recognise(text: str, name: str | None) -> LabelFormat | None:
    """Among the formats of that name."""
    return next((label_format for label_format in formats_called(name) if label_format.recognises(text)), None)


def read_file(path: Path, collector: Collector) -> None:
    """Read a label file of any format."""
    text = read_lenient(path) if suffix_of(path) == ".xml" else read_text(path)  # XML states its own encoding.
    if not text.strip():
        raise VjError(f"{path}:1: the file is empty")
    name = collector.wishes.format
    label_format = recognise(text, name) or (formats_called(name)[0] if name else None)
    if (
        label_format in (None, info_list.INFO_LIST)
        and csv_table.lacks_columns(text)
        and "count" not in text[:200].lower()
    ):
        raise VjError(f"{path}:1: a column is missing; a CSV needs image with x,y,width,height or xmin,ymin,xmax,ymax")
    if label_format in (None, info_list.INFO_LIST) and csv_table.lacks_header(text):
        raise VjError(
            f"{path}:1: add a header that names the columns in their order, such as label,x,y,width,height,image; "
            "vj reads image with x,y,width,height or xmin,ymin,xmax,ymax"
        )
    if label_format is None:
        raise VjError(
            f"{path}:1: not an annotation format that vj reads; a CSV needs the header image,x,y,width,height"
        )
    collector.labels.protocol = label_format.protocol
    collector.labels.files.append(path)
    label_format.read(text, path, collector)
