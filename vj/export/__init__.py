"""Write a model for vj, or for something else. The output's name tells which."""

from pathlib import Path

from vj.errors import SettingError
from vj.formats.files import PathLike
from vj.formats.model_json import encode_model
from vj.formats.outputs.atomic import atomic_write
from vj.formats.search import suffix_of
from vj.model.model import Model
from vj.model.scan_settings import DEFAULT_PRESET


def is_for_opencv(path: PathLike) -> bool:
    """Whether a model of that name is written as OpenCV's XML."""
    return suffix_of(path) == ".xml"


def is_code(path: PathLike) -> bool:
    """Whether a model of that name is written as a program, which vj cannot read back."""
    return suffix_of(path) in (".c", ".mjs")


def save_model(model: Model, path: PathLike, old_layout: bool = False, preset: str = DEFAULT_PRESET) -> list[str]:
    """Write OpenCV's XML, C or JavaScript if the name ends in .xml, .c or .mjs, and otherwise JSON.

    C and JavaScript scan as `preset` does. Returns what the file could not keep.
    """
    if old_layout and not is_for_opencv(path):
        raise SettingError("the old layout is for .xml files")
    differences: list[str] = []
    if is_for_opencv(path):
        from vj.export.opencv import for_opencv

        text, differences = for_opencv(model, old_layout)
    elif suffix_of(path) == ".c":
        from vj.export.c import encode_c, prefix_for

        text = encode_c(model, preset, prefix_for(Path(path).stem))
    elif suffix_of(path) == ".mjs":
        from vj.export.webassembly import encode_module

        text = encode_module(model, preset)
    else:
        text = encode_model(model)
    with atomic_write(path) as file:
        file.write(text)
    return differences
