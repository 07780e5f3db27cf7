"""Stored formats: JSON that names its format and version, and the migrations that bring old versions up to date."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from vj.errors import VjError, about
from vj.formats.files import PathLike, at_line, read_text
from vj.formats.outputs.atomic import atomic_write

Content = TypeVar("Content")
Migration = Callable[[dict[str, Any]], dict[str, Any]]
"""Turns one version's content, as plain dicts and lists, into the next version's."""

MAX_MODEL_BYTES = 64 << 20


def only_adds_fields(content: dict[str, Any]) -> dict[str, Any]:
    """The migration to a version whose new fields have defaults that mean what the old version meant."""
    return content


@dataclass(frozen=True)
class StoredFormat(Generic[Content]):
    """One format. Its version is 1, plus one for each migration."""

    name: str
    content: type[Content]
    migrations: tuple[Migration, ...] = ()
    key: str | None = "model"
    """Where the content stands; with None, its fields stand beside `format` and `version`."""

    @property
    def version(self) -> int:
        """The one that is written."""
        return 1 + len(self.migrations)

    def decode(self, text: str) -> Content:
        """The content of a document of this or any earlier version."""
        words = self.name.replace("-", " ")
        try:
            document = msgspec.json.decode(text, type=dict[str, Any])
            self._require_readable(document.pop("format", None), version := document.pop("version", None))
            content = msgspec.convert(document.get(self.key) if self.key else document, dict[str, Any])
            for migrate in self.migrations[version - 1 :]:
                content = migrate(content)
            return msgspec.convert(content, self.content, str_keys=True)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise VjError(f"not a whole {words} file: {at_line(error, text)}") from None

    def _require_readable(self, name: object, version: object) -> None:
        words = self.name.replace("-", " ")
        if name != self.name:
            other = f", but a {name[:30]}" if isinstance(name, str) and name.startswith("vj-") else ""
            raise VjError(f"not a {words} file{other}")
        if not isinstance(version, int) or version < 1:
            raise VjError(f"not a whole {words} file: it states no version")
        if version > self.version:
            raise VjError(f"{words} format {version} needs a newer vj; this one reads up to format {self.version}")

    def encode(self, content: Content) -> str:
        """A document of the present version."""
        fields = {self.key: content} if self.key else msgspec.to_builtins(content)
        return msgspec.json.encode({"format": self.name, "version": self.version, **fields}).decode() + "\n"

    def load(self, path: PathLike, limit: int = MAX_MODEL_BYTES) -> Content:
        """Read a file."""
        with about(path):
            return self.decode(read_text(path, limit))

    def save(self, content: Content, path: PathLike) -> None:
        """Write a file."""
        with atomic_write(path) as file:
            file.write(self.encode(content))
