"""Label files in JSON and XML, with failures told by file."""

import json
import re
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element

import msgspec

from vj.errors import VjError, about
from vj.formats.files import PathLike
from vj.formats.xml import parse_xml

Content = TypeVar("Content")


def is_json_with(text: str, *keys: str) -> bool:
    """Whether this is JSON that has all those keys somewhere."""
    return re.match(r"\s*(\{|\[\s*[{\]])", text) is not None and all(f'"{key}"' in text for key in keys)


def decode_json(text: str, path: PathLike, content: type[Content], tool: str) -> Content:
    """Python's own parser takes the NaN and the odd file names that tools in Python write."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise VjError(f"{path}: not {tool} annotations: {error}") from None
    return convert_json(value, str(path), content, tool)


def convert_json(value: object, where: str, content: type[Content], tool: str) -> Content:
    """Check what has been parsed. Numbers may be written as text."""
    try:
        return msgspec.convert(value, content, strict=False)
    except msgspec.MsgspecError as error:
        raise VjError(f"{where}: not {tool} annotations: {error}") from None


def is_xml_of(text: str, root: str) -> bool:
    """Whether this is XML with that element near its start."""
    return re.search(rf"<{root}[\s>]", text[:4096]) is not None


def decode_xml(data: bytes, path: Path) -> Element:
    """The root element."""
    with about(path):
        return parse_xml(data)
