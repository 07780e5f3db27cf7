"""Decode sources on many threads, and store what is made of them in one file of raw pixels."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from vj.dataset.sources import Findings, Source
from vj.errors import VjError
from vj.formats.images import Pixels
from vj.parallel import Workers
from vj.progress import Progress

Entry = TypeVar("Entry")


@dataclass
class PixelWriter:
    """Its digest covers all that it has written."""

    folder: Path
    colour: bool
    findings: Findings
    workers: Workers
    progress: Progress
    digest: Any = field(default_factory=hashlib.sha256)

    def write(
        self, name: str, sources: list[Source], work: Callable[[Source, Pixels], list[tuple[Entry, Pixels]]]
    ) -> Iterator[tuple[Entry, Pixels]]:
        """Store, and pass on, what `work` makes of each picture that decodes."""

        def attempt(source: Source) -> list[tuple[Entry, Pixels]] | str:
            try:
                return work(source, source.read(self.colour))
            except VjError as error:
                return source.citing(error)

        known_problems = set(self.findings.problems)  # A labelled picture is read twice.
        results = self.workers.map(attempt, sources, ahead=2)
        with open(self.folder / name, "wb") as file:
            for result in self.progress.track(f"Reading {Path(name).stem}", results, len(sources)):
                if isinstance(result, str):
                    self.findings.problems += [] if result in known_problems else [result]
                    continue
                for entry, pixels in result:
                    file.write(pixels.data)
                    self.digest.update(pixels.data)
                    yield entry, pixels
