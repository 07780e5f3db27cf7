"""When two names mean the same class."""

import unicodedata

MAX_CLASSES = 1000


def class_key(name: str) -> str:
    """Letter case and outer spaces do not matter, except in a name of one letter: K and k are two chess pieces."""
    name = unicodedata.normalize("NFC", name.strip())
    return name if len(name) == 1 else name.casefold()
