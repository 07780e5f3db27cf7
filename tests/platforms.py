"""What the tests need and Windows lacks."""

import os

import pytest

IS_WINDOWS = os.name == "nt"
ODD_STEM = "caf\xe9" if IS_WINDOWS else os.fsdecode(b"caf\xe9")
"""A file's name that is not UTF-8; or on Windows, where names are text, one that is not ASCII."""


def as_markup(tag):
    """Text for a file's name that HTML must escape. Windows forbids < and > there, so it gets an entity."""
    return f"&{tag};" if IS_WINDOWS else f"<{tag}>"


def not_on_windows(lacking):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {lacking}")
