"""The names of YOLO's class numbers, from a list or from Ultralytics' description of a data set."""

import os
import re
from pathlib import Path
from typing import Any

from vj.errors import VjError
from vj.formats.annotations.lines import read_lenient
from vj.formats.files import read_text

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_classes.txt", "_darknet.labels")
_MAX_BYTES = 16 << 20
_LEVELS_ABOVE = 3
_NULL = ("", "~", "null", "Null", "NULL", "None")


def is_description(text: str) -> bool:
    """Whether this YAML describes a data set."""
    start = text[:65536]
    has_classes = re.search(r"^(names|nc)\s*:", start, re.MULTILINE)
    return bool(has_classes and re.search(r"^(train|val|valid|validation|test)\s*:", start, re.MULTILINE))


def descriptions_in(folder: Path) -> list[Path]:
    """Whatever their names. data.yaml goes before all others."""
    files = sorted(path for pattern in ("*.yaml", "*.yml") for path in folder.glob(pattern) if path.is_file())
    descriptions = [path for path in files if is_description(read_lenient(path))]
    return [path for path in descriptions if path.stem == "data"] or descriptions


def decode_description(text: str, path: Path) -> dict[Any, Any]:
    """Its keys that have values. All stay text, so that a class called `no` or `1.0` keeps its name."""
    import yaml

    try:
        description = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise VjError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    items = description.items() if isinstance(description, dict) else ()
    return {key: value for key, value in items if value and value not in _NULL}


def class_names_in(description: dict[Any, Any]) -> dict[str, str]:
    """Names by number."""
    names = description.get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else ())
    return {str(key): name for key, name in pairs if isinstance(name, str) and name}


def class_names_near(*folders: Path) -> dict[str, str]:
    """From the first file of names in these folders, or a little above the first."""
    for folder in (*folders, *Path(os.path.abspath(folders[0])).parents[:_LEVELS_ABOVE]):
        for path in filter(os.path.isfile, (folder / name for name in NAME_FILES)):
            lines = read_text(path, _MAX_BYTES).splitlines()
            return class_names_in({"names": [line.strip() for line in lines if line.strip()]})
        for path in [*descriptions_in(folder), *filter(os.path.isfile, [folder / "data.yaml"])]:
            return class_names_in(decode_description(read_text(path, _MAX_BYTES), path))
    return {}
