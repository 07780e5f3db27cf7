"""Save a training's state after each round, and take it up again."""

import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import msgspec
import numpy as np

from vj.errors import VjError, about, differences
from vj.formats.dataset_folder import Dataset
from vj.formats.files import wrap_os_errors
from vj.formats.images import Pixels
from vj.formats.outputs.atomic import atomic_write
from vj.formats.versioned import StoredFormat
from vj.model.cascade import Cascade, Stage
from vj.model.validation import validate
from vj.training.state import Round, State
from vj.training.stopping import Stop

# All that NumPy, zipfile and msgspec raise on a damaged file.
_READING_ERRORS = (
    AttributeError,
    EOFError,
    KeyError,
    MemoryError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    ValueError,
    zipfile.BadZipFile,
)


class _Record(msgspec.Struct):
    job: dict[str, Any]
    stages: list[Stage]
    rounds: list[Round]
    stopped: str
    """The stop's sentence, or nothing while the training goes on."""


_FORMAT = StoredFormat("vj-checkpoint", _Record, key=None)


class Checkpoint:
    """An .npz file of a JSON record and the negatives.

    `job` holds all that decides the result: the seed, the settings and a summary of the data.
    """

    def __init__(self, path: Path, job: dict[str, Any], dataset: Dataset) -> None:
        self.path = path
        self._job = msgspec.json.decode(msgspec.json.encode(job))  # As it will be read back.
        self._window = dataset.window

    def save(self, state: State) -> None:
        """Replace the file in one step, so that an interruption leaves the previous round's."""
        record = _Record(
            job=self._job,
            stages=state.stages,
            rounds=state.rounds,
            stopped=state.stop.sentence() if state.stop else "",
        )
        with atomic_write(self.path, "wb") as file:
            np.savez(file, record=np.frombuffer(_FORMAT.encode(record).encode(), np.uint8), negatives=state.negatives)

    def load(self) -> State:
        """The saved state. A file that is damaged, or of another job, raises a VjError."""
        record, negatives = self._read()
        if changes := sorted(differences(record.job, self._job)):
            raise VjError(
                f"{self.path}: cannot resume, since {'; '.join(changes)}. Undo that, or delete it to start afresh"
            )
        try:
            validate(Cascade(self._window, tuple(record.stages), 0.0))
            self._check_negatives(negatives)
            stop = Stop.from_sentence(record.stopped) if record.stopped else None
        except (VjError, ValueError) as error:
            raise self._damaged(error) from None
        return State(record.stages, record.rounds, negatives, stop)

    def _read(self) -> tuple[_Record, Pixels]:
        try:
            with wrap_os_errors(self.path), open(self.path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                if any(member.compress_type for member in zipfile.ZipFile(file).infolist()):
                    raise ValueError("it is compressed")
                with about(self.path):
                    return _FORMAT.decode(arrays["record"].tobytes().decode()), arrays["negatives"]
        except _READING_ERRORS as error:
            raise self._damaged(error) from None

    def _check_negatives(self, negatives: Pixels) -> None:
        if negatives.ndim < 3:
            raise VjError("it holds no windows")
        width, height = self._window
        fits = negatives.dtype == np.uint8 and negatives.shape[1:] in ((height, width), (height, width, 3))
        if negatives.size and not fits:
            raise VjError("its negatives do not fit the window")

    def _damaged(self, error: Exception) -> VjError:
        return VjError(f"{self.path}: damaged checkpoint ({error}); delete it to start afresh")
