"""Cut out the objects that a cascade learns from, and hold some out."""

import numpy as np

from vj.dataset.checks import misfit
from vj.dataset.patches import Framing, cut_patch, plain_windows, pose_of_box
from vj.dataset.pixel_file import PixelWriter
from vj.dataset.sources import Source
from vj.dataset.split import Numbers, likeness_of, split_positives
from vj.formats.annotations.records import Annotation
from vj.formats.dataset_folder import POSITIVES, Positive
from vj.formats.files import printable
from vj.formats.images import Pixels, grey_of


def fitting_objects(source: Source, framing: Framing) -> list[Annotation]:
    """Those that become positives."""
    return [annotation for annotation in source.objects if not misfit(annotation, framing)]


def write_positives(writer: PixelWriter, sources: list[Source], framing: Framing, margin: float) -> list[Positive]:
    """Each object with `margin` of its window around it."""

    def cut(source: Source, image: Pixels) -> list[tuple[tuple[Positive, str, Pixels], Pixels]]:
        height, width = image.shape[:2]
        if source.annotations is None:
            poses = [(pose_of_box((0, 0, width, height), framing.window), "")]
        else:
            poses = [(framing.pose(annotation), annotation.label) for annotation in fitting_objects(source, framing)]
        side = max(width, height) if source.drawn_boxes else 0
        likeness = likeness_of(grey_of(image))
        cuts = []
        for pose, label in poses:
            entry = Positive(printable(source.name), round(pose.scale * framing.window[0], 2), picture_side=side)
            cuts.append(((entry, label, likeness), cut_patch(image, pose, framing.window, margin)))
        return cuts

    entries = []
    labels = []
    windows = []
    likenesses = {}
    with_objects = [source for source in sources if source.annotations != []]
    for (entry, label, likeness), patch in writer.write(POSITIVES, with_objects, cut):
        entries.append(entry)
        labels.append(label)
        likenesses[entry.source] = likeness
        windows.append(plain_windows(grey_of(patch)[None], framing.window)[0])
    if entries:
        pictures = _numbered([entry.source for entry in entries])
        held, twins = split_positives(
            np.array(windows),
            pictures,
            np.array(list(likenesses.values())),
            framing.settings.held_out,
            _numbered(labels),
        )
        for entry, is_held_out in zip(entries, held.tolist(), strict=True):
            entry.held_out = is_held_out
        are_pasted = sources[0].sample is not None and bool(sources[0].annotations)
        writer.findings.notes += _split_notes({entry.source: entry.held_out for entry in entries}, twins, are_pasted)
    return entries


def _numbered(names: list[str]) -> Numbers:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def _split_notes(held_out: dict[str, bool], twins: Numbers, are_pasted: bool) -> list[str]:
    names = list(held_out)
    held = np.array(list(held_out.values()))
    parted = twins[held[twins[:, 0]] != held[twins[:, 1]]]
    if are_pasted or not held.any():
        return ["The positives are too few to split well: held-out figures will flatter. Add real pictures."]
    if len(parted):
        example = " and ".join(names[number] for number in parted[0])
        return [f"Near-duplicates lie on both sides of the split, so held-out figures will flatter: {example}"]
    if len(twins):
        example = " and ".join(names[number] for number in twins[0])
        return [f"{len(np.unique(twins)):,} pictures have near-duplicates, kept on one side: {example}"]
    return []


def box_share(sources: list[Source], framing: Framing) -> tuple[float, float]:
    """How much of their windows' width and height the objects fill, as a geometric mean."""
    shares = [(1.0, 1.0) for source in sources if source.annotations is None]
    for annotation in (item for source in sources for item in fitting_objects(source, framing)):
        window = framing.pose(annotation).box(framing.window)
        box = window if annotation.eyes or not annotation.box else annotation.box
        shares.append((box[2] / window[2], box[3] / window[3]))
    width, height = np.exp(np.log(shares or [(1.0, 1.0)]).mean(axis=0)).round(3).tolist()
    return width, height
