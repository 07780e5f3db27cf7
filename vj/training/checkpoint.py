"""Save a training's state after each round, and take it up again."""

import contextlib
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError, about, differences
from vj.formats.dataset_folder import Dataset
from vj.formats.files import wrap_os_errors
from vj.formats.images import Pixels
from vj.formats.outputs.atomic import atomic_write
from vj.formats.versioned import StoredFormat, only_adds_fields
from vj.model.cascade import Cascade, Stage
from vj.model.validation import validate
from vj.model.verifier import Expert
from vj.training.checkpoint_migration import to_listed_layers
from vj.training.state import Round, State
from vj.training.stopping import Stop
from vj.training.verifier.recipe import Recipe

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


class OtherJobError(VjError):
    """A checkpoint holds the work of a training with other settings or data."""


class _Record(msgspec.Struct):
    job: dict[str, Any]
    stages: list[Stage] = []
    rounds: list[Round] = []
    stopped: str = ""
    """The stop's sentence, or nothing while the training goes on."""
    cascades: list[Cascade] = []
    """In place of all those, if it is of a verifier."""
    recipe: Recipe | None = None
    expert: Expert | None = None
    checked_objects: int | None = None


class VerifierProgress(msgspec.Struct):
    """How far the training of a model with a verifier has come."""

    cascades: list[Cascade]
    recipe: Recipe | None = None
    """A time limit or another release would plan another, so it is kept."""
    arrays: dict[str, NDArray[Any]] = {}
    expert: Expert | None = None
    checked_objects: int | None = None
    """On how many the figures rest, if they come from the expert's cross-validation."""


_FORMAT = StoredFormat("vj-checkpoint", _Record, migrations=(only_adds_fields, to_listed_layers), key=None)


class Checkpoint:
    """An .npz file of a JSON record, and a cascade's negatives or a verifier's weights.

    `job` holds all that decides the result: the seed, the settings and a summary of the data. Making one refuses
    a file of another job, whose work would otherwise be overwritten.
    """

    def __init__(self, path: Path, job: dict[str, Any], dataset: Dataset) -> None:
        self.path = path
        self._job = msgspec.json.decode(msgspec.json.encode(job))  # As it will be read back.
        self._window = dataset.window
        changes = []
        with contextlib.suppress(VjError):  # A file that is missing or damaged holds no work.
            changes = sorted(differences(self._read()[0].job, self._job))
        if changes:
            raise OtherJobError(
                f"{path}: cannot resume, since {'; '.join(changes)}. Undo that, or delete it to start afresh"
            )

    def save(self, state: State) -> None:
        """Replace the file in one step, so that an interruption leaves the previous round's."""
        record = _Record(
            job=self._job,
            stages=state.stages,
            rounds=state.rounds,
            stopped=state.stop.sentence() if state.stop else "",
        )
        self._write(record, {"negatives": state.negatives})

    def save_verifier(self, so_far: VerifierProgress) -> None:
        """The same for a verifier."""
        fields = msgspec.structs.asdict(so_far)
        arrays = fields.pop("arrays")
        self._write(_Record(self._job, **fields), arrays)

    def _write(self, record: _Record, arrays: dict[str, Any]) -> None:
        with atomic_write(self.path, "wb") as file:
            np.savez(file, record=np.frombuffer(_FORMAT.encode(record).encode(), np.uint8), **arrays)

    def load(self) -> State | VerifierProgress:
        """The saved state. A file that is damaged raises a VjError."""
        record, arrays = self._read()
        try:
            for cascade in record.cascades:
                validate(cascade)
            if record.cascades:
                return VerifierProgress(record.cascades, record.recipe, arrays, record.expert, record.checked_objects)
            negatives = arrays.get("negatives", np.empty(0, np.uint8))
            validate(Cascade(self._window, tuple(record.stages), 0.0))
            self._check_negatives(negatives)
            stop = Stop.from_sentence(record.stopped) if record.stopped else None
        except (VjError, ValueError) as error:
            raise self._damaged(error) from None
        return State(record.stages, record.rounds, negatives, stop)

    def _read(self) -> tuple[_Record, dict[str, NDArray[Any]]]:
        try:
            with wrap_os_errors(self.path), open(self.path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                if any(member.compress_type for member in zipfile.ZipFile(file).infolist()):
                    raise ValueError("it is compressed")
                with about(self.path):
                    record = _FORMAT.decode(arrays["record"].tobytes().decode())
                return record, {name: arrays[name] for name in arrays if name != "record"}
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
