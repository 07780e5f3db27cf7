"""Make a data set from the user's sources."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from vj.dataset import checks, logos
from vj.dataset.contact_sheet import contact_sheet
from vj.dataset.patches import Framing, choose_window, some_windows
from vj.dataset.pictures import write_pictures
from vj.dataset.pixel_file import PixelWriter
from vj.dataset.positives import box_share, write_positives
from vj.dataset.sources import Findings, Source, are_in_colour, choose_classes, list_sources
from vj.errors import SettingError, VjError, listed, raise_together
from vj.formats import dataset_folder as layout
from vj.formats.annotations import Wishes
from vj.formats.annotations.classes import wanted_classes
from vj.formats.config_yaml import load_config
from vj.formats.dataset_folder import Dataset, Index
from vj.formats.files import PathLike, printable
from vj.formats.images import write_figure
from vj.formats.outputs.atomic import atomic_write, move_into_place, scratch_folder, sole_writer
from vj.formats.outputs.kinds import DATASET_INDEX
from vj.formats.outputs.policy import Outputs
from vj.model.config import Config, parse_window
from vj.parallel import Workers
from vj.progress import SILENT, Progress

Sources = PathLike | Sequence[PathLike]

_ROOM_TO_SETTLE = 0.5
"""The margin of patches whose boxes may be moved."""
_EYES_ALONE = (100.0, 100.0)
"""The size that an object counts as, if it has only eye points."""


class _Checked(NamedTuple):
    """Sources whose headers and boxes are in order."""

    objects: list[Source]
    scenes: list[Source]
    framing: Framing
    classes: list[str]


def prepare(
    positives: Sources,
    backgrounds: Sources | None,
    output: PathLike,
    *,
    window: str | None = None,
    label: str | Sequence[str] | None = None,
    labels_format: str | None = None,
    images: PathLike | None = None,
    skip_bad: bool = False,
    config: Config | PathLike | None = None,
    jobs: int | None = None,
    progress: Progress = SILENT,
    outputs: Outputs | None = None,
) -> Dataset:
    """Write a data set to the folder `output`. An older data set there is replaced once the new one is whole.

    Pictures with boxes are also backgrounds, outside their boxes. `outputs` is the policy of a larger job.
    """
    config = load_config(config)
    window = window or config.dataset.window
    size = parse_window(window) if window else None
    wishes = Wishes(Path(images) if images else None, labels_format, wanted_classes(label), for_training=True)
    findings = Findings()
    objects, scenes = _list(_several(positives), _several(backgrounds or ()), wishes, size, findings)
    outputs = outputs or Outputs()
    outputs.protect(findings.files)
    index_path = Path(output, layout.INDEX)
    are_ours = index_path.is_file() and DATASET_INDEX.made(index_path)
    outputs.claim_files(output, layout.FILES, are_ours=are_ours, noun=DATASET_INDEX.noun)

    with sole_writer(output), scratch_folder(output) as scratch, Workers(jobs) as workers:
        checked = _check(objects, scenes, wishes, size, config, findings, workers)
        if checked.objects and checked.scenes and logos.are_few(checked.objects):
            progress.say(f"Making positives by warping {len(checked.objects)} picture(s) onto the backgrounds.")
            checked = checked._replace(objects=logos.pasted(checked.objects, checked.scenes, checked.framing.window))
        writer = PixelWriter(scratch, _keeps_colour(checked, config), findings, workers, progress)
        index = _write_pixels(checked, writer)
        _report(findings, index, skip_bad, progress)
        layout.INDEX_FORMAT.save(index, scratch / layout.INDEX)
        write_figure(scratch / layout.SHEET, contact_sheet(some_windows(layout.open_dataset(scratch))))
        _move_in(scratch, Path(output))

    dataset = layout.open_dataset(output)
    progress.say(_summary(dataset, _is_for_plain(checked.objects, checked.classes, config)))
    return dataset


def _keeps_colour(checked: _Checked, config: Config) -> bool:
    if config.verifier.grey:
        return True
    wants_colour = config.boosting.colour is not False and config.boosting.features == "pairs"
    return wants_colour and are_in_colour(checked.objects) and are_in_colour(checked.scenes)


def _is_for_plain(objects: list[Source], classes: list[str], config: Config) -> bool:
    has_crops = any(source.annotations is None for source in objects)
    return len(classes) < 2 and (
        config.asks_for_plain or has_crops or not any(source.drawn_boxes for source in objects)
    )


def _summary(dataset: Dataset, is_for_plain: bool) -> str:
    """It accounts for every box."""
    index = dataset.index
    labels = [(item.label, entry.held_out) for entry in index.backgrounds for item in entry.truth]
    objects = [is_held_out for label, is_held_out in labels if label != layout.IGNORED]
    figures = dataset.summary()
    if is_for_plain:
        sentences = [
            "{positives:,} positives ({positives_held_out:,} held out) in a {window} window; {backgrounds:,} "
            "backgrounds ({backgrounds_held_out:,} held out) of {background_megapixels:,} megapixels.".format(**figures)
        ]
    else:
        of_classes = f" of {len(index.classes)} classes" if len(index.classes) > 1 else ""
        pictures = "{backgrounds:,} pictures ({backgrounds_held_out:,} held out)".format(**figures)
        sentences = [f"{len(objects):,} objects{of_classes} ({sum(objects):,} held out) in {pictures}."]
    if (misfits := len(objects) - len(index.positives)) > 0:
        why = f"too small or too oddly shaped for a {figures['window']} window"
        if is_for_plain:
            sentences.append(f"{misfits:,} more are left out, as they are {why}.")
        else:
            sentences.append(
                f"The verifier learns all of them, but the contact sheet lacks {misfits:,} that are {why}."
            )
    if ignored := len(labels) - len(objects):
        sentences.append(f"{ignored:,} more are ignored: they are marked so, or are of a class that is not learned.")
    return " ".join(sentences)


def _several(sources: Sources) -> Sequence[PathLike]:
    return [sources] if isinstance(sources, str | os.PathLike) else sources


def _list(
    positives: Sequence[PathLike],
    backgrounds: Sequence[PathLike],
    wishes: Wishes,
    window: tuple[int, int] | None,
    findings: Findings,
) -> tuple[list[Source], list[Source]]:
    objects = list_sources(positives, wishes, findings, window=window)
    has_boxes = any(source.drawn_boxes for source in objects)
    # A round of vj-eval --save-false may have found nothing to save.
    backgrounds = [path for path in backgrounds if not (has_boxes and _is_empty_folder(path))]
    scenes = list_sources(backgrounds, Wishes(for_training=True), findings, window=window, are_backgrounds=True)
    if not objects:
        raise_together(findings.problems)
        raise SettingError("training needs --positives")
    if not scenes and not findings.problems and not has_boxes:
        raise SettingError("these positives have no boxes to find background around; give --backgrounds")
    return objects, scenes


def _is_empty_folder(path: PathLike) -> bool:
    return os.path.isdir(path) and all(name.startswith(".") for name in os.listdir(path))


def _check(
    objects: list[Source],
    scenes: list[Source],
    wishes: Wishes,
    window: tuple[int, int] | None,
    config: Config,
    findings: Findings,
    workers: Workers,
) -> _Checked:
    try:
        classes = choose_classes(objects + scenes, wishes.classes)
    except SettingError:
        raise_together(findings.problems)  # The class may be in a file that could not be read.
        raise
    if len(classes) > 1 and any(source.annotations is None for source in objects):
        raise SettingError("crops name no class, and the labels hold several; choose one with --label")
    sized = checks.readable(sorted(objects, key=_by_file_name), findings, workers)
    framing = Framing(window or _window_for(sized), config.dataset)
    checks.check_places(sized, framing, findings)
    if _is_for_plain(objects, classes, config):  # A verifier takes boxes of any shape.
        findings.notes += checks.shape_notes(sized, framing)
    objects = [source for source, _ in sized]
    scenes = [source for source, _ in checks.readable(scenes, findings, workers)]
    return _Checked(objects, _all_backgrounds(objects, scenes, findings), framing, classes)


def _by_file_name(source: Source) -> str:
    """The same labels give the same model, in whatever format and order they are listed."""
    return "" if source.annotations is None else os.path.basename(source.name)


def _window_for(sized: list[checks.Sized]) -> tuple[int, int]:
    sources = [source for source, _ in sized]
    if sources and logos.are_few(sources):
        return choose_window(np.array(logos.object_sizes(sources), float))
    sizes: list[tuple[float, float]] = []
    for source, size in sized:
        if source.annotations is None:
            sizes.append(size)
        sizes += [item.box[2:] if item.box and not item.eyes else _EYES_ALONE for item in source.objects]
    return choose_window(np.array(sizes or [_EYES_ALONE], float))


def _all_backgrounds(objects: list[Source], scenes: list[Source], findings: Findings) -> list[Source]:
    """Pictures with boxes count too. Those with eye points may hold other faces."""
    labelled = [
        source
        for source in objects
        if source.annotations is not None and not any(item.eyes for item in source.annotations)
    ]
    taken = {os.path.realpath(source.name) for source in objects if source.sample is None}
    others = [
        source for source in scenes if source.annotations is not None or os.path.realpath(source.name) not in taken
    ]
    if len(others) < len(scenes):
        findings.notes.append(f"{len(scenes) - len(others):,} backgrounds are also positives, and count only as those")
    names = {os.path.realpath(source.name) for source in labelled}
    return labelled + [source for source in others if not names or os.path.realpath(source.name) not in names]


def _write_pixels(checked: _Checked, writer: PixelWriter) -> Index:
    objects, scenes, framing, classes = checked
    margin = _ROOM_TO_SETTLE if any(source.drawn_boxes for source in objects) else layout.MARGIN
    positives = write_positives(writer, objects, framing, margin)
    held_out = {entry.source: entry.held_out for entry in positives}
    backgrounds = write_pictures(writer, scenes, framing, classes, held_out)
    by_name = {source.name: held_out.get(printable(source.name), False) for source in objects}
    writer.findings.notes += checks.class_notes(objects, by_name, classes)

    # Stored checkpoints name their data by this digest, so it covers just the fields that they knew.
    fields = [("", entry.width, entry.held_out, entry.picture_side) for entry in positives]
    more_fields = [("", item.width, item.height, item.held_out, item.objects, item.ignored) for item in backgrounds]
    writer.digest.update(msgspec.json.encode([framing.window, [*fields, *more_fields]]))
    truth = [entry.truth for entry in backgrounds]
    return Index(
        window=framing.window,
        positives=positives,
        backgrounds=backgrounds,
        digest=writer.digest.hexdigest()[:16],
        margin=margin,
        has_colour=writer.colour,
        box=box_share(objects, framing),
        classes=tuple(map(printable, classes)),
        truth_digest=hashlib.sha256(msgspec.json.encode(truth)).hexdigest()[:16] if any(truth) else "",
    )


def _report(findings: Findings, index: Index, skip_bad: bool, progress: Progress) -> None:
    if findings.notes:
        progress.warn(f"Worth a look:{listed(findings.notes)}")
    if not skip_bad or not index.positives or not index.backgrounds:
        raise_together(findings.problems, "" if skip_bad else " (mend them, or leave them out with --skip-bad)")
    if findings.problems:
        progress.warn(f"Left out:{listed(findings.problems)}")
    if not index.positives or not index.backgrounds:
        raise VjError("there are no backgrounds" if index.positives else "the positives hold no object to learn from")


def _move_in(scratch: Path, output: Path) -> None:
    """File by file, so that whatever else the user keeps there stays. The index vouches for the rest."""
    with atomic_write(output / layout.INDEX) as file:
        file.write(layout.INDEX_FORMAT.encode(Index((0, 0), [], [], digest="unfinished")))
    for name in layout.FILES:
        move_into_place(scratch / name, output / name)
