"""What the commands share: how they fail, and their common options."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vj.errors import SettingError, VjError

if TYPE_CHECKING:
    from vj.model.config import Config

Function = TypeVar("Function", bound=Callable[..., Any])

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, a tenth of the start goes to collections that find nothing."""
_LIBRARY_SETTINGS = {
    # --jobs alone decides how many cores are used.
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # A bad file gets one line of ours.
    "OPENCV_LOG_LEVEL": "SILENT",
    # Getting fresh memory for a large photograph takes almost as long as decoding it, so six blocks of 16 MB are kept.
    "PILLOW_BLOCKS_MAX": "6",
}


class _WrongCall(click.ClickException):
    exit_code = 2


class Command(click.Command):
    """Turns the library's errors into one line and an exit code."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings = {
            "help_option_names": ["-h", "--help"],
            "max_content_width": 100,
            **self.context_settings,
        }

    def invoke(self, ctx: click.Context) -> Any:
        _fill_closed_streams()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Else the exit would search all of numba for garbage.
        for variable, value in _LIBRARY_SETTINGS.items():
            os.environ.setdefault(variable, value)
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except SettingError as error:
            raise _WrongCall(str(error)) from None
        except VjError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"out of memory ({error})") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            if os.name == "nt" and error.errno == errno.EINVAL and not error.filename:  # Its word for a closed pipe.
                raise BrokenPipeError(errno.EPIPE, error.strerror) from None
            raise click.ClickException(f"{error.filename or 'output'}: {error.strerror or error}") from None
        finally:
            signal.signal(signal.SIGTERM, previous)


def _fill_closed_streams() -> None:
    """Otherwise the next file that is opened would take a closed stream's number, and get a library's messages."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115 - it lasts as long as the process


def options(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Several options as one decorator."""

    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _threshold(_context: click.Context, parameter: click.Parameter, text: str | None) -> float | str | None:
    if text is None or text.lower() == "none":
        return text and "none"
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"expected a number or 'none', not '{text}'", param=parameter) from None


forcing = click.option(
    "--force", is_flag=True, help="Overwrite files that vj did not write. Inputs are never overwritten."
)
running = options(
    click.option("--jobs", "-j", type=int, metavar="N", help="Use this many threads.  [default: all usable cores]"),
    click.option("--quiet", "-q", is_flag=True, help="Hide progress. Warnings and errors are still shown."),
    forcing,
)
seeded = click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="Seed the random choices. The same input and seed give the same result.  [default: 0]",
)
configured = click.option(
    "--config",
    metavar="NAME|FILE",
    help="Read settings from this YAML file, or from a bundled config such as viola-jones-2001.",
)
scanning = options(
    click.option(
        "--preset",
        default="balanced",
        show_default=True,
        metavar="fast|balanced|thorough",
        help="Choose between a quicker scan and one that finds more.",
    ),
    click.option(
        "--scale-factor",
        type=float,
        metavar="F",
        help="Shrink the picture by this factor between scans. A lower one tries more sizes, and is slower.",
    ),
    click.option(
        "--step",
        type=float,
        metavar="PX",
        help="Move the window by this many pixels at a time, measured in the shrunken picture.",
    ),
    click.option(
        "--min-size",
        type=float,
        metavar="PX",
        help="Look only for objects that are at least this wide.  [default: the model's]",
    ),
    click.option("--max-size", type=float, metavar="PX", help="Look only for objects that are at most this wide."),
    click.option(
        "--threshold",
        callback=_threshold,
        metavar="T|none",
        help="Report only objects that score at least T. With none, report all.  [default: the model's]",
    ),
    click.option(
        "--min-neighbors", type=int, metavar="N", help="Report only boxes that were merged from more than N windows."
    ),
    click.option(
        "--drop-stages",
        type=int,
        metavar="N",
        help="With a plain cascade, also accept windows that fail only in its last N stages.",
    ),
    configured,
)
modelled = click.option(
    "--model",
    "-m",
    "models",
    multiple=True,
    metavar="NAME|FILE",
    help="A model file, or a bundled model's name. Repeat it for several models.  [default: face-multiview]",
)
sweeping = options(
    click.option("--mirror", is_flag=True, help="Also look for the object's mirror image."),
    click.option(
        "--angles",
        metavar="FROM:TO:STEP",
        help="Look for objects that are turned anticlockwise by these degrees, such as -60:60:20.",
    ),
    click.option("--votes", type=int, metavar="N", help="Report only objects that at least N of the models find."),
)
labelled = options(
    click.option(
        "--label", multiple=True, metavar="CLASS", help="Use only this class. Repeat it for several.  [default: all]"
    ),
    click.option(
        "--labels-format",
        metavar="NAME",
        help="Name the labels' format, such as yolo, if they could be read in two ways.",
    ),
    click.option(
        "--images", metavar="DIR", help="Look for the labelled pictures in this folder.  [default: near their labels]"
    ),
)
skipping = click.option(
    "--skip-bad", is_flag=True, help="Skip inputs that cannot be read, and do not count them as a failure."
)
sourcing = options(
    click.option(
        "--positives",
        multiple=True,
        metavar="SRC...",
        help="The objects to learn: labelled pictures, a folder of crops, a .vec file, or one picture of a logo.",
    ),
    click.option(
        "--backgrounds",
        multiple=True,
        metavar="SRC...",
        help="Pictures that do not show the object. They are optional if the positives are pictures with boxes.",
    ),
    labelled,
    click.option(
        "--window",
        metavar="WxH",
        help="The size of the rectangle in which the model looks for an object.  [default: from the positives' shape]",
    ),
    click.option(
        "--grey",
        "--gray",
        is_flag=True,
        help="Make a plain cascade that reads only brightness, so that OpenCV can run it.",
    ),
    click.option(
        "--verifier/--no-verifier",
        default=None,
        help="Check the cascade's boxes with a small network, or not.  [default: yes, for pictures with boxes]",
    ),
    skipping,
)


with_trunk = options(
    click.option(
        "--pretrained/--no-pretrained",
        default=None,
        help="Require the pretrained network, or train without it.  [default: use it if it can be downloaded]",
    ),
    click.option(
        "--trunk",
        metavar="FILE",
        help="Read the pretrained network from this copy of its model.safetensors, and download nothing.",
    ),
)


def training_config(config: str | None, grey: bool, verifier: bool | None) -> "Config":
    """The config, with those flags laid over it."""
    from vj.formats.config_yaml import load_config

    settings = load_config(config)
    if verifier is not None:
        settings = settings.with_verifier(verifier)
    return settings.in_grey if grey else settings


class SourcingCommand(Command):
    """Lets one --positives or --backgrounds take several values, as a shell's wildcard gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        flag = None
        for word in args:
            if word.startswith("-"):
                flag = word if word in ("--positives", "--backgrounds") else None
            elif flag and spelled_out[-1] != flag:
                spelled_out.append(flag)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)
