"""How live sources are named: camera:N, pipe:, a named pipe, or a network address, which may hold a password."""

import os
import re
import stat

from vj.formats import images
from vj.formats.files import absolute_path
from vj.formats.search import suffix_of
from vj.formats.video import SUFFIXES

CAMERA = re.compile(r"camera:(\d{1,4})")
STANDARD_INPUT = "pipe:"
HIDDEN = "..."
"""Stands for an address in which the password cannot be told from the rest."""
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_ADDRESS = re.compile(r"\W*([a-z][a-z0-9+.-]+):[/\\]+([^/?#]*)([^?#]*)(.*)", re.IGNORECASE | re.DOTALL)
"""Scheme, authority, path and the rest, also of an address that is quoted or has the wrong slashes."""
_LOGIN_WITHOUT_SCHEME = re.compile(r"[^:/\\]{2,}:.*@", re.DOTALL)
_SURELY_A_HOST = re.compile(r"(localhost|\d+(\.\d+){3}|\[[0-9a-f:.]+\])(:\d+)?", re.IGNORECASE)


def scheme_of(source: str) -> str:
    """Such as rtsp; empty if it is no network address."""
    match = _SCHEME.match(source)
    return match[1].lower() if match else ""


def is_live(source: str) -> bool:
    """Whether its frames can be read only once, as they come."""
    if source == STANDARD_INPUT or CAMERA.fullmatch(source) or scheme_of(source):
        return not os.path.isfile(source)
    try:
        return stat.S_ISFIFO(os.stat(source).st_mode)
    except (OSError, ValueError):
        return False


def names_a_file(address: str) -> bool:
    """Whether it looks like that of a recording or a picture on a web server, and so will end by itself."""
    suffix = suffix_of(without_secrets(address))
    return scheme_of(address).startswith("http") and suffix in (SUFFIXES | images.SUFFIXES) - {".mjpeg", ".mjpg"}


def without_secrets(source: str) -> str:
    """What outputs and messages call it. Cameras take passwords before the host, in the query and in the path."""
    if os.path.exists(source):
        return source
    match = _ADDRESS.fullmatch(source)
    if not match:
        return HIDDEN if _LOGIN_WITHOUT_SCHEME.match(source) else source
    scheme, authority, path, query = match.groups()
    host = authority.rpartition("@")[2]
    # In me:pa@ss/wo?rd@cam, the last @ ends a password; in me:pw@cam/1?token=a@b, it is part of a token.
    may_be_a_password = "@" in path or ("@" in query and re.search("[:@]", authority))
    if may_be_a_password and not _SURELY_A_HOST.fullmatch(host):
        return f"{scheme}://{HIDDEN}"
    name = re.sub(r"=.*", "=", host + path, flags=re.DOTALL)  # A value may hold any separator, so its end is unknown.
    return f"{scheme}://{host}/{HIDDEN}" if "@" in name else f"{scheme}://{name}"


def name_below(source: str, base: str) -> str:
    """A file's path below a folder, or with its drive if there is none. A live source is named as a video."""
    if is_live(source):
        words = re.findall(r"\w+", os.path.basename(source) if os.path.exists(source) else source)
        return "-".join(words)[:200].removesuffix("-mp4") + ".mp4"
    if not base:
        drive, path = os.path.splitdrive(absolute_path(source))
        return os.path.join("-".join(re.findall(r"\w+", drive)), path.lstrip(os.sep))
    return os.path.relpath(absolute_path(source), base)
