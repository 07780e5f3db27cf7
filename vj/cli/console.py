"""The standard streams: data on output, and progress on error, as bars on a terminal and otherwise as lines."""

import contextlib
import io
import sys
import time
import warnings
from typing import IO, Any

from vj.errors import GreyPictureWarning, WriteError
from vj.formats.outputs.atomic import atomic_write
from vj.formats.outputs.kinds import FileKind
from vj.formats.outputs.policy import Outputs
from vj.progress import Progress

_SECONDS_BETWEEN_LINES = 20
_SECONDS_BEFORE_A_BAR = 0.5


def duration(seconds: float) -> str:
    """In seconds or minutes."""
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


def text_output(path: str | None = None) -> contextlib.AbstractContextManager[IO[str]]:
    """A whole file, or else standard output, set up to give the same bytes."""
    if path is not None and path != "-":
        return atomic_write(path)
    if sys.stdout is None:
        raise WriteError("standard output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    return contextlib.nullcontext(sys.stdout)


def table_output(path: str | None, kind: FileKind, outputs: Outputs) -> contextlib.AbstractContextManager[IO[str]]:
    """The same for a table, which this claims at once."""
    return text_output() if path is None or path == "-" else outputs.claim_table(path, kind).writing()


def show(text: str) -> None:
    """Print a command's result."""
    with text_output() as file:
        print(text, file=file, flush=True)


def tell_differences(heading: str, differences: list[str], progress: Progress) -> None:
    """What an exported model could not keep."""
    if differences:
        progress.warn("\n- ".join([heading, *differences]))


def console(quiet: bool = False) -> Progress:
    """A quiet one shows only warnings."""
    warnings.simplefilter("ignore", GreyPictureWarning)  # A command speaks of that once, if all pictures are grey.
    if quiet:
        return _Warnings()
    return _Bars() if sys.stderr.isatty() else _Lines()


def _tell(message: str) -> None:
    """A closed terminal, or a reader that has left, is no reason to lose the work."""
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr, flush=True)


class _Warnings(Progress):
    def warn(self, message: str) -> None:
        _tell(message)


class _Lines(Progress):
    def __init__(self) -> None:
        self._started: dict[str, float] = {}
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        self._last_line = time.monotonic()
        _tell(message)

    def advance(self, activity: str, done: float, total: float | None) -> None:
        now = time.monotonic()
        started = self._started.setdefault(activity, now)
        if now - max(self._last_line, started) > _SECONDS_BETWEEN_LINES and done:
            left = f" of {total:,.0f}, about {duration((now - started) * (total - done) / done)} left" if total else ""
            self.say(f"{activity}: {done:,.0f}{left}")


class _Bars(Progress):
    def __init__(self) -> None:
        self._bar: Any = None

    def say(self, message: str) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode(sys.stderr):
            _tell(message)

    def advance(self, activity: str, done: float, total: float | None) -> None:
        from tqdm import tqdm

        if self._bar is not None and (self._bar.desc != activity or done == total):
            self._bar.close()
            self._bar = None
        if done != total:
            if self._bar is None:
                self._bar = tqdm(
                    desc=activity, total=total, leave=False, unit="", delay=_SECONDS_BEFORE_A_BAR, smoothing=0.02
                )
            self._bar.update(done - self._bar.n)
