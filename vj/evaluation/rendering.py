"""Pages that need no other file."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from vj.formats.files import printable
from vj.formats.images import Pixels, encode_image


def data_address(data: bytes, kind: str) -> str:
    """A picture of that kind, such as png, for an `img` element."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def picture_address(pixels: Pixels, kind: str = "jpeg") -> str:
    """The same for BGR pixels."""
    return data_address(encode_image(pixels, f"picture.{kind}"), kind)


def render(template: Path, **values: Any) -> bytes:
    """All values are escaped."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return printable(environment.get_template(template.name).render(values)).encode()
