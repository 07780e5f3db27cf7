"""Failures that the user can mend, each told in one line."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

_MOST_LISTED = 50


class VjError(Exception):
    """An input is missing, unreadable or malformed, or a job cannot be done with it."""


class SettingError(VjError, ValueError):
    """The call itself is wrong: an unknown name, a value out of range, or an output that may not be replaced."""


class WriteError(VjError):
    """An output cannot be written. Unlike one bad input, that ends a batch."""


class GreyPictureWarning(UserWarning):
    """A model that learned from colour was given a picture without any."""


NEEDS_COLOUR = (
    "the model learned from colour pictures, and may miss its objects in grey ones; "
    "for those, train one with 'boosting: {colour: false}' in a config"
)


@contextlib.contextmanager
def about(place: object) -> Iterator[None]:
    """Put a file's name, or a place in one, before the message of any error inside the block."""
    try:
        yield
    except VjError as error:
        if str(error).startswith(f"{place}:"):
            raise
        raise type(error)(f"{place}: {error}") from None


def listed(lines: list[str]) -> str:
    """The lines, indented for the end of a message, and cut short if they are very many."""
    shown = lines[:_MOST_LISTED]
    if len(lines) > _MOST_LISTED:
        shown.append(f"and {len(lines) - _MOST_LISTED:,} more")
    return "".join(f"\n  {line}" for line in shown)


def raise_together(problems: list[str], advice: str = "") -> None:
    """Raise one error for all problems, if there are any."""
    if len(problems) == 1:
        raise VjError(problems[0])
    if problems:
        raise VjError(f"{len(problems):,} problems{advice}:{listed(problems)}")


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean '{by_lower_case[nearest[0]]}'?"
    return f"choose from {', '.join(by_lower_case.values())}"


def differences(old: object, new: object, name: str = "") -> Iterator[str]:
    """How the settings of two jobs differ, by name."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() & new.keys():  # A setting that a later release added was at its default.
            yield from differences(old[key], new[key], f"{name}.{key}".lstrip("."))
    elif old != new:
        yield f"{name} was {old} and is {new}"
