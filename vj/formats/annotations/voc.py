"""Pascal VOC: one XML file a picture. A box runs from (xmin, ymin) to (xmax, ymax), as labelling tools write it."""

import math
import os
from pathlib import Path
from xml.etree.ElementTree import Element

from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import decode_xml, is_xml_of
from vj.formats.annotations.lines import numbered_lines
from vj.formats.annotations.records import Annotation, Box, is_set
from vj.formats.annotations.splits import Split, choose_split, split_named
from vj.formats.files import read_bytes, read_text, relative_path
from vj.formats.images import is_image
from vj.formats.tables import number

_MAX_BYTES = 16 << 20


def _read(_text: str, path: Path, collector: Collector) -> None:
    root = decode_xml(read_bytes(path, _MAX_BYTES), path)
    name, folder, full_path = (root.findtext(tag, "").strip() for tag in ("filename", "folder", "path"))
    picture = collector.picture_beside(path, name, f"{folder}/{name}" if folder and name else "", full_path)
    picture.counts_from_one = True
    picture.is_drawn_as_stored = "-PascalVOC-export/Annotations/" in full_path  # VoTT's.
    width, height = (number(root.findtext(f"size/{side}", "").strip() or 0, str(path)) for side in ("width", "height"))
    picture.state_size(width, height)
    for count, element in enumerate(root.findall("object"), 1):
        where = f"{path}: object {count}"
        annotation = Annotation(
            where,
            _box(element, where),
            ignored=is_set(element.findtext("difficult"), where, "difficult"),
            label=element.findtext("name", "").strip(),
        )
        picture.annotations.append(annotation)


def _box(element: Element, where: str) -> Box:
    def values(parent: str, *tags: str) -> list[float]:
        return [number(element.findtext(f"{parent}/{tag}", "").strip(), where, tag) for tag in tags]

    if element.find("robndbox") is not None:  # roLabelImg's.
        x, y, width, height, radians = values("robndbox", "cx", "cy", "w", "h", "angle")
        return shapes.turned(shapes.around_centre(x, y, width, height), math.degrees(radians), where)
    rotation = element.findtext("attributes/attribute[name='rotation']/value") or 0  # CVAT's.
    box = shapes.between(*values("bndbox", "xmin", "ymin", "xmax", "ymax"))
    return shapes.turned(box, number(rotation, where, "rotation"), where)


def image_set_in(folder: Path, for_training: bool) -> Path | None:
    """Of a VOC folder whose lists split it, the list that is meant. VoTT writes only a class's, such as dog_val.txt."""
    lists = sorted(folder.glob("ImageSets/Main/*.txt"), key=lambda path: len(path.name), reverse=True)
    by_split: dict[Split | None, Path] = {split_named(path.stem): path for path in lists if path.stat().st_size}
    chosen = choose_split(by_split, for_training)
    return by_split[chosen] if chosen else None


def files_of_image_set(path: Path) -> list[Path]:
    """The XML files that a list such as ImageSets/Main/train.txt names; none, if it is no such list."""
    above = [parent for parent in Path(os.path.abspath(path)).parents[:2] if parent.name == "ImageSets"]
    if not above:
        return []
    folder = Path(relative_path(above[0].parent / "Annotations", os.curdir))
    files = []
    for _, line in numbered_lines(read_text(path), path):
        # A class's list ends each line with whether the picture shows it.
        start, _, last = line.rpartition(" ")
        name = start.strip() if start and last in ("-1", "0", "1") else line
        is_with_suffix = is_image(name) and not os.path.exists(folder / f"{name}.xml")
        files.append(folder / f"{os.path.splitext(name)[0] if is_with_suffix else name}.xml")
    return files


VOC = LabelFormat("voc", lambda text: is_xml_of(text, "annotation"), _read, is_per_picture=True)
