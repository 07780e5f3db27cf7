"""Train the cascades that go in front of a verifier, with the trainer of plain ones."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from vj.dataset.patches import cut_patch, pose_of_box
from vj.formats.dataset_folder import MARGIN, Dataset, Positive
from vj.formats.images import Pixels
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.loop import train_rounds
from vj.training.schedules.soft import SoftSchedule
from vj.training.state import State
from vj.training.verifier.pictures import LabelledPicture
from vj.training.verifier.proposals import BOX_SHARE, Window, nearest_windows, proposal_config, reshaped

_MOST_POSITIVES = 40_000
_SMALLEST_SCALE = 0.4
"""An object that fills less of the window's pixels would teach only blur."""


class _Activity(Progress):
    """Passes on how far boosting is, but not its figures, which are those of a plain cascade."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def advance(self, activity: str, done: float, total: float | None) -> None:
        self._progress.advance("Training a cascade to propose", done, total)


def train_cascade(dataset: Dataset, config: Config, seed: int, workers: Workers, progress: Progress) -> Cascade:
    """`dataset` is one of `dataset_for_window`. Its thresholds are still those that keep every object."""
    settings = proposal_config(config, dataset.index.has_colour)
    dataset = dataset if settings.boosting.colour else dataset.in_grey()
    schedule = SoftSchedule(dataset, settings, workers, seed=seed, progress=_Activity(progress))
    state = State()
    train_rounds(schedule, state)
    return schedule.cascade(state)


def dataset_for_window(
    dataset: Dataset, pictures: Sequence[LabelledPicture], windows: Sequence[Window], window: Window, workers: Workers
) -> Dataset:
    """The objects that are nearest in shape to one of the `windows`, as one class. The others are ignored."""
    context = 1 / BOX_SHARE - 1
    all_boxes = [reshaped(picture.boxes, window) for picture in pictures]
    is_learned = [nearest_windows(picture.boxes, windows) == windows.index(window) for picture in pictures]
    widths = np.concatenate([boxes[chosen, 2] for boxes, chosen in zip(all_boxes, is_learned, strict=True)])
    least_width = min(_SMALLEST_SCALE * BOX_SHARE * window[0], float(np.median(widths)))
    stride = -(-len(widths) // _MOST_POSITIVES)

    def cut(number: int) -> list[tuple[Positive, Pixels]]:
        picture = pictures[number]
        boxes = all_boxes[number][is_learned[number] & (all_boxes[number][:, 2] >= least_width)]
        poses = [pose_of_box(box, window, context) for box in boxes[::stride].tolist()]
        return [
            (Positive(str(number), pose.scale * window[0], picture.held_out), cut_patch(picture.planes, pose, window))
            for pose in poses
        ]

    positives, patches = zip(*(pair for pairs in workers.map(cut, range(len(pictures))) for pair in pairs), strict=True)
    backgrounds = []
    for entry, picture, boxes, chosen in zip(dataset.index.backgrounds, pictures, all_boxes, is_learned, strict=True):
        objects = [pose_of_box(box, window, context).box(window) for box in boxes[chosen].tolist()]
        ignored = np.vstack([picture.ignored, picture.boxes[~chosen]]).tolist()
        backgrounds.append(replace(entry, objects=objects, ignored=ignored))
    index = replace(dataset.index, window=window, positives=list(positives), backgrounds=backgrounds, margin=MARGIN)
    return Dataset(index, np.array(patches), dataset.background)
