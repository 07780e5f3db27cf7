"""Get the trunk's weights: from a file, from this machine's cache of the model hub, or from the hub itself."""

import hashlib
import threading
from pathlib import Path

from vj.errors import VjError, about
from vj.formats.files import PathLike, read_bytes
from vj.progress import Progress
from vj.training.pretrained.mobilenet import Trunk, trunk_of

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
NOTICE = (
    f"Holds weights from {REPOSITORY}, trained on ImageNet by Ross Wightman, cut short and rounded to bytes. "
    "They are under the Apache License 2.0: https://www.apache.org/licenses/LICENSE-2.0"
)
SHA256 = "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4"

_FILE = "model.safetensors"
_MOST_BYTES = 64 << 20
_SECONDS_TO_ANSWER = 3.5


def find_trunk(pretrained: bool | None, file: PathLike | None, progress: Progress) -> Trunk | None:
    """Says in one line which it is to be. Only if `pretrained` is None and no file is named may it go without."""
    if pretrained is False:
        progress.say("Training from scratch, as asked.")
        return None
    try:
        path, origin = (file, f"from {file}") if file else _from_the_hub(progress)
        trunk = load_trunk(path)
    except VjError as error:
        if pretrained or file:
            raise
        progress.warn(f"Training from scratch, since {error}. --trunk FILE takes a copy of its {_FILE}.")
        return None
    progress.say(f"Using the pretrained trunk {REPOSITORY} (Apache-2.0), {origin}; its SHA-256 is right.")
    return trunk


def load_trunk(path: PathLike) -> Trunk:
    """Only the one known file is parsed."""
    from safetensors.numpy import load

    with about(path):
        data = read_bytes(path, _MOST_BYTES)
        if hashlib.sha256(data).hexdigest() != SHA256:
            raise VjError(f"it is not the {_FILE} of {REPOSITORY}, whose SHA-256 is {SHA256}")
    return trunk_of(load(data))


def _from_the_hub(progress: Progress) -> tuple[Path, str]:
    """The file, and where it came from in words. The user's token is not sent."""
    import huggingface_hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(REPOSITORY, _FILE), str):
        return Path(cached), "as downloaded before"
    if not _hub_answers():
        raise VjError(f"the pretrained trunk {REPOSITORY} cannot be downloaded")
    progress.advance("Downloading the pretrained trunk", 0, None)
    try:
        with disable_progress_bars():
            return Path(huggingface_hub.hf_hub_download(REPOSITORY, _FILE, token=False)), "downloaded now (15 MB)"
    except Exception as error:  # It passes on the errors of whichever HTTP library it uses.
        raise VjError(f"the download of {REPOSITORY} failed ({type(error).__name__})") from None


def _hub_answers() -> bool:
    """The library waits and tries again for far longer than a user without a network should."""
    import huggingface_hub

    answered = threading.Event()

    def ask() -> None:
        try:
            huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(REPOSITORY, _FILE), token=False)
        except Exception:  # Likewise.
            return
        answered.set()

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_SECONDS_TO_ANSWER)
    return answered.is_set()
