"""Labels as today's tools write them. `recognition` lists the formats, and `folders` finds their files."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from vj.errors import VjError, raise_together
from vj.formats.annotations import voc
from vj.formats.annotations.cleaning import clean
from vj.formats.annotations.collector import Collector, Wishes
from vj.formats.annotations.folders import label_files_in
from vj.formats.annotations.locator import Locator
from vj.formats.annotations.recognition import format_name, read_file
from vj.formats.annotations.records import Labels
from vj.formats.annotations.splits import of_chosen_split, split_below
from vj.formats.files import PathLike

__all__ = ["Labels", "Wishes", "gather_labels", "read_labels"]

_DEFAULTS = Wishes()


def read_labels(source: PathLike, wishes: Wishes = _DEFAULTS) -> Labels:
    """Read a file or a folder, or say all that is wrong with it."""
    labels = gather_labels(source, wishes)
    raise_together(labels.problems)
    if not labels.pictures:
        raise VjError(f"{source}: found no labelled pictures{' of the rotated set' if wishes.rotated else ''}")
    return labels


def gather_labels(source: PathLike, wishes: Wishes = _DEFAULTS) -> Labels:
    """Whatever can be read, of every class. A folder without labels gives no pictures."""
    source = Path(source)
    if wishes.images is not None and not wishes.images.is_dir():
        raise VjError(f"{wishes.images}: no such folder")
    wishes = replace(wishes, format=wishes.format and format_name(wishes.format))
    image_set = [] if source.is_dir() else voc.files_of_image_set(source)
    collector = Collector(Locator(image_set[0] if image_set else source, wishes.images), wishes)
    files = label_files_in(source, collector) if source.is_dir() else image_set or [source]
    if len(files) > 1:  # Of MIT+CMU's four lists, the three upright ones make the test set.
        collector.wishes = replace(wishes, rotated=bool(wishes.rotated))
    for path in files:
        with collector.record():
            read_file(path, collector)
    clean(collector)

    labels = collector.labels
    labels.files.append(source)
    split_of = functools.cache(lambda folder: split_below(Path(folder), collector.locator.root))
    of_one_split = of_chosen_split(
        collector.pictures, lambda picture: split_of(os.path.dirname(picture.path)), wishes.for_training
    )
    labels.pictures = of_one_split if source.is_dir() else collector.pictures
    if others := len(collector.pictures) - len(of_one_split):
        fate = "left out" if source.is_dir() else "taken too, as the file names them"
        collector.note(f"{source}: {others:,} pictures lie in the folder of another split; {fate}")
    return labels
