"""vj createsamples"""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

from vj.cli.common import forcing
from vj.cli.console import console
from vj.cli.old_flags import OldToolCommand, flag
from vj.errors import VjError
from vj.progress import Progress

if TYPE_CHECKING:
    from vj.formats.images import Pixels
    from vj.formats.outputs.policy import Outputs

_USUAL_ZOOM = 4.0


@click.command(cls=OldToolCommand)
@flag("-img", None, "One picture of the object. The samples are distorted copies of it.")
@flag("-info", None, "A list of pictures and boxes. With -vec it is read, and with -img and -bg it is written.")
@flag("-vec", None, "The file of samples. With -img or -info it is written. Alone, it is drawn as a picture.")
@flag("-bg", None, "A list or a folder of pictures without the object.")
@flag("-num", 1000, "Make at most this many samples.", click.IntRange(1, 1_000_000))
@flag("-w", 24, "The samples' width.")
@flag("-h", 24, "The samples' height.")
@flag("-bgcolor", 0, "The grey level in -img that counts as transparent.", click.IntRange(0, 255))
@flag("-bgthresh", 80, "Grey levels this close to -bgcolor count as transparent too.")
@flag("-inv", False, "Invert the object's brightness.")
@flag("-randinv", False, "Invert the object's brightness in half of the samples.")
@flag("-maxidev", 40, "Change the object's brightness by up to this many grey levels.")
@flag("-maxxangle", 1.1, "Turn the object about the x axis by up to this many radians.", click.FloatRange(-7, 7))
@flag("-maxyangle", 1.1, "Turn the object about the y axis by up to this many radians.", click.FloatRange(-7, 7))
@flag("-maxzangle", 0.5, "Turn the object about the z axis by up to this many radians.", click.FloatRange(-7, 7))
@flag(
    "-maxscale",
    -1.0,
    "In the pictures written for -info, make the object up to this many times as large as -w and -h. "
    "If it is negative, the limit is 70% of the largest size that fits.",
)
@flag(
    "-show",
    None,
    "Also draw the samples in a picture beside the .vec file, enlarged by this factor.",
    click.FloatRange(0.1, 16),
    is_flag=False,
    flag_value=_USUAL_ZOOM,
)
@flag("-rngseed", 12345, "The seed for the random choices.", click.IntRange(0))
@flag(
    "-pngoutput",
    None,
    "This has no effect. Pictures are always written beside their list.",
    is_flag=False,
    flag_value="",
)
@forcing
def createsamples(**given: Any) -> None:
    """Make or show a .vec file, with the flags and files of opencv_createsamples."""
    flags = SimpleNamespace(**given)
    if not flags.vec and not (flags.img and flags.bg and flags.info):
        raise click.UsageError("give -img with -vec, -img with -bg and -info, -info with -vec, or -vec alone")
    from vj.dataset.contact_sheet import contact_sheet
    from vj.formats.images import write_figure
    from vj.formats.outputs import kinds
    from vj.formats.outputs.atomic import with_ending
    from vj.formats.outputs.policy import Outputs
    from vj.formats.vec import read_vec, write_vec
    from vj.model.config import parse_window

    progress = console()
    window = parse_window(f"{flags.w}x{flags.h}")
    outputs = Outputs([flags.img, flags.bg], force=flags.force)
    if not flags.vec:
        outputs.claim_file(flags.info, kinds.SCENE_LIST)
        progress.say(f"Wrote {_write_scenes(flags, window, outputs, progress)} pictures, listed in {flags.info}.")
        return

    is_writing = bool(flags.img or flags.info)
    zoom = flags.show or (None if is_writing else _USUAL_ZOOM)
    sheet = with_ending(flags.vec, ".png")
    outputs.protect([flags.info if is_writing else flags.vec])
    if zoom:
        outputs.claim_file(sheet, kinds.FIGURE)
    if is_writing:
        outputs.claim_file(flags.vec, kinds.SAMPLES)
        samples = (_distorted if flags.img else _cropped)(flags, window, outputs, progress)
        write_vec(flags.vec, samples)
    else:
        samples = read_vec(flags.vec, window)
    progress.say(f"{flags.vec} holds {len(samples)} samples of {samples.shape[2]}x{samples.shape[1]}.")
    if zoom:
        write_figure(sheet, contact_sheet(samples, zoom))
        progress.say(f"{sheet} shows them.")


def _pasting(flags: SimpleNamespace) -> dict[str, Any]:
    """The object, and how it is varied."""
    import numpy as np

    from vj.dataset.old_tools import keyed_cutout
    from vj.dataset.pasting import Distortion

    inversion = 1.0 if flags.inv else 0.5 if flags.randinv else 0.0
    return {
        "cutout": keyed_cutout(flags.img, flags.bgcolor, flags.bgthresh),
        "distortion": Distortion((flags.maxxangle, flags.maxyangle, flags.maxzangle), flags.maxidev, inversion),
        "rng": np.random.default_rng(flags.rngseed),
    }


def _write_scenes(flags: SimpleNamespace, window: tuple[int, int], outputs: "Outputs", progress: Progress) -> int:
    from vj.dataset.made_scenes import make_scenes, write_scenes
    from vj.dataset.old_tools import Backgrounds

    backgrounds = Backgrounds(flags.bg, outputs, progress)
    scenes = make_scenes(
        backgrounds=backgrounds, window=window, count=flags.num, max_scale=flags.maxscale, **_pasting(flags)
    )
    return write_scenes(scenes, Path(flags.info))


def _distorted(flags: SimpleNamespace, window: tuple[int, int], outputs: "Outputs", progress: Progress) -> "Pixels":
    import numpy as np

    from vj.dataset.old_tools import Backgrounds, paste_into_samples

    backgrounds = Backgrounds(flags.bg, outputs, progress) if flags.bg else None
    blank = np.full((flags.num, *window[::-1]), flags.bgcolor, np.uint8)
    return paste_into_samples(blank, backgrounds=backgrounds, **_pasting(flags))


def _cropped(flags: SimpleNamespace, window: tuple[int, int], outputs: "Outputs", progress: Progress) -> "Pixels":
    from vj.dataset.old_tools import cropped_samples, readable_sources

    sources = [source for source, _ in readable_sources(flags.info, outputs, progress)]
    samples = cropped_samples(sources, window, flags.num)
    if not len(samples):
        raise VjError(f"{flags.info}: holds no boxes")
    return samples
