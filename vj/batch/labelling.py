"""Claim a place for a batch's label files, in a folder that may hold other pictures' labels."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path

from vj.batch.listing import Listing, has_frames
from vj.formats.annotations.yolo_classes import class_names_near
from vj.formats.detections.label_folders import YoloWriter, label_stem
from vj.formats.files import has_content
from vj.formats.outputs.atomic import with_ending
from vj.formats.outputs.folders import FolderKind, OutputFolder
from vj.formats.outputs.policy import Outputs
from vj.formats.search import find_files, names_below


def claim_labels(outputs: Outputs, folder: str, inputs: Listing, suffix: str) -> OutputFolder:
    """Label files with that suffix, if the policy allows them there."""
    planned = _planned(folder, inputs, suffix)
    return outputs.claim_results(folder, FolderKind.LABELS, planned, inputs.of_all_shards, inputs.shard)


def _planned(folder: str, inputs: Listing, suffix: str) -> Iterator[tuple[str, str]]:
    """Each picture's label file, and the frames' files that are there already, with their inputs."""
    of_frames = collections.defaultdict(list)
    for name in names_below(folder) if inputs.has_frames else ():
        if match := re.fullmatch(r"(.*)_\d{6,}" + re.escape(suffix), name, re.DOTALL):
            of_frames[match[1]].append(name)
    for source in inputs:
        stem = label_stem(source, inputs.common_folder)
        is_sequence = inputs.has_frames and has_frames(source)
        for name in of_frames[stem] if is_sequence else [str(with_ending(stem, suffix))]:
            yield name, source


def earlier_yolo_classes(outputs: Outputs, folder: str, inputs: Listing) -> tuple[str, ...]:
    """What the class numbers of the labels in that folder stand for. New labels must keep to it."""
    files = set(map(Path, find_files(folder, {YoloWriter.suffix}))) if Path(folder).is_dir() else set()
    names = class_names_near(Path(folder)) if files else {}
    if names and all(str(number) in names for number in range(len(names))):
        return tuple(names[str(number)] for number in range(len(names)))
    replaced = {Path(folder, name) for name, _ in _planned(folder, inputs, YoloWriter.suffix)} if files else set()
    if other := min(filter(has_content, files - replaced), default=None):
        outputs.refuse_unless_forced(f"{other}: may hold labels, and no classes.txt says what their numbers stand for")
    return ()
