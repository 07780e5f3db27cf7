"""How live sources are named: camera:N, pipe:, a named pipe, or a network address, which may hold a password."""

import os
import re
import stat

from vj.formats.files import absolute_path

CAMERA = re.compile(r"camera:(\d{1,4})")
STANDARD_INPUT = "pipe:"
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://(?:.*@)?([^?#]*).*", re.IGNORECASE | re.DOTALL)


def scheme_of(source: str) -> str:
    """Such as rtsp; empty if it is no network address."""
    match = _ADDRESS.fullmatch(source)
    return match[1].lower() if match else ""


def is_live(source: str) -> bool:
    """Whether its frames can be read only once, as they come."""
    if source == STANDARD_INPUT or CAMERA.fullmatch(source) or scheme_of(source):
        return not os.path.isfile(source)
    try:
        return stat.S_ISFIFO(os.stat(source).st_mode)
    except (OSError, ValueError):
        return False


def without_secrets(source: str) -> str:
    """What outputs and messages call it. Cameras take passwords before the host, in the query and in the path."""
    match = _ADDRESS.fullmatch(source)
    return f"{match[1]}://{re.sub(r'=[^&/]*', '=', match[2])}" if match else source


def name_below(source: str, base: str) -> str:
    """A file's path below a folder. A live source is named as a video in it."""
    if is_live(source):
        words = re.findall(r"\w+", os.path.basename(source) if os.path.exists(source) else source)
        return "-".join(words)[:200].removesuffix("-mp4") + ".mp4"
    return os.path.relpath(absolute_path(source), base)
