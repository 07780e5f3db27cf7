"""Find and load models: our JSON, and OpenCV's XML."""

import gzip
import io
import zlib
from pathlib import Path

from vj.errors import VjError, about
from vj.formats.files import PathLike, decode_text, read_bytes, read_start
from vj.formats.model_json import MODEL_FORMAT
from vj.formats.versioned import MAX_MODEL_BYTES
from vj.model.model import Model
from vj.model.scan_settings import ScanSettings

DEFAULT_MODEL = "face-multiview"
_BUNDLED = Path(__file__).parent.parent / "models"
_STOCK = (
    "OpenCV's stock cascades come with Debian's opencv-data, with the opencv-python 4 wheels, and from "
    "https://github.com/opencv/opencv/tree/4.x/data"
)
_GZIP_START = b"\x1f\x8b"
_BOM = b"\xef\xbb\xbf"


def bundled_models() -> list[str]:
    """The names of the models that ship with vj."""
    return sorted(path.stem for path in _BUNDLED.glob("*.json"))


def find_model(name: PathLike) -> Path:
    """The file that a name means. A user's file goes before a bundled model of the same name."""
    if str(name) in bundled_models() and not Path(name).is_file():
        return _BUNDLED / f"{name}.json"
    if not Path(name).exists():
        raise VjError(f"{name}: no such model file. vj bundles {', '.join(map(repr, bundled_models()))}; {_STOCK}")
    return Path(name)


def load_model(name: PathLike) -> Model:
    """Load a bundled model by name, a model file, or an OpenCV cascade. A file's content tells which it is."""
    path = find_model(name)
    data = read_bytes(path, MAX_MODEL_BYTES)
    with about(name):
        if data.startswith(_GZIP_START):
            data = _unpacked(data)
        is_xml = data.removeprefix(_BOM).lstrip().startswith(b"<")
        model = _from_opencv(data) if is_xml else MODEL_FORMAT.decode(decode_text(data, name))
        model.validate()
    return model


def is_own_format(path: PathLike) -> bool:
    """Whether a model is a file of our JSON, and not a bundled one or OpenCV's."""
    return Path(path).is_file() and read_start(path).removeprefix(_BOM).lstrip().startswith(b"{")


def _unpacked(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise VjError(f"damaged gzip file ({error})") from None
    if len(content) > MAX_MODEL_BYTES:
        raise VjError(f"unpacked, the file is over the limit of {MAX_MODEL_BYTES >> 20} MB")
    return content


def _from_opencv(data: bytes) -> Model:
    from vj.formats.opencv_xml import decode_cascade

    settings = ScanSettings(plan="opencv")
    return Model(decode_cascade(data), {"fast": settings, "balanced": settings, "thorough": settings})
