"""Write a model for vj, or for something else. The output's name tells which."""

from vj.errors import SettingError
from vj.formats.files import PathLike
from vj.formats.model_json import encode_model
from vj.formats.outputs.atomic import atomic_write
from vj.formats.search import suffix_of
from vj.model.model import Model


def is_for_opencv(path: PathLike) -> bool:
    """Whether a model of that name is written as OpenCV's XML."""
    return suffix_of(path) == ".xml"


def save_model(model: Model, path: PathLike, old_layout: bool = False) -> list[str]:
    """Write OpenCV's XML if the name ends in .xml, and otherwise JSON. Returns what the file could not keep."""
    if is_for_opencv(path):
        from vj.export.opencv import for_opencv

        text, differences = for_opencv(model, old_layout)
    elif old_layout:
        raise SettingError("the old layout is for .xml files")
    else:
        text, differences = encode_model(model), []
    with atomic_write(path) as file:
        file.write(text)
    return differences
