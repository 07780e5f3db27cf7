"""What --blur hides and changes: in FDDB-dev's pictures, in pans over them, and in the clips that are named."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import bench
import numpy as np

import vj
from vj.batch.blurring import blur_boxes
from vj.detection.hiding.evidence import hidden_in_video
from vj.detection.hiding.wary import WaryFinder
from vj.formats.annotations import read_labels
from vj.formats.annotations.records import Picture
from vj.formats.frames import Frame, read_frames
from vj.formats.images import read_image
from vj.model.boxes import around, resized, shares_inside

LEAST_WIDTH = 24
FEATURES = (0.7, 0.6)
"""The part of an ellipse's bounds that holds eyes, nose and mouth."""
HIDDEN = 0.9
"""A face is hidden if so much of that part is washed over."""
PAN_FRAMES = 16
PAN_SHARE = 0.75
"""Of the picture's width and height, that a pan's frames show."""


def washed(found: vj.Detections, shape: tuple[int, ...]) -> np.ndarray:
    """A chequered picture shows exactly which pixels are replaced, also where the real one is flat."""
    squares = 255 * (np.add.outer(np.arange(shape[0]), np.arange(shape[1])) % 2).astype(np.uint8)
    return blur_boxes(squares, found) != squares


def features_in(picture: Picture) -> np.ndarray:
    faces = np.array([face.box for face in picture.annotations if face.box[2] >= LEAST_WIDTH]).reshape(-1, 4)
    return resized(faces, FEATURES)


def are_hidden(features: np.ndarray, is_washed: np.ndarray) -> list[bool]:
    return [is_washed[around(box, 0)].mean() >= HIDDEN for box in features]


def pan_over(picture: Picture) -> Iterator[tuple[Frame, np.ndarray]]:
    """From the top left to the bottom right. With each frame, the faces whose features are wholly in it."""
    image = read_image(picture.path, colour=True)
    height, width = (round(PAN_SHARE * side) for side in image.shape[:2])
    corners = np.linspace((0, 0), (image.shape[1] - width, image.shape[0] - height), PAN_FRAMES).round().astype(int)
    for number, (x, y) in enumerate(corners):
        features = features_in(picture) - (x, y, 0, 0)
        is_whole = shares_inside(features, np.array([[0, 0, width, height]]))[:, 0] > 0.999
        yield Frame(number, image[y : y + height, x : x + width].copy()), features[is_whole]


def through_video(finder: WaryFinder, frames: Iterable[tuple[Frame, object]]) -> Iterator[tuple[np.ndarray, object]]:
    scanned = ((frame, finder.find(frame, turns=False), luggage) for frame, luggage in frames)
    weighed = ((frame, found, finder.strengths(found), (frame, luggage)) for frame, found, luggage in scanned)
    for found, (frame, luggage) in hidden_in_video(weighed):
        yield washed(found, frame.pixels.shape), luggage


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--models", nargs="*", default=["face-multiview", "face"])
    parser.add_argument("--pans", type=int, default=4, metavar="N", help="pan over every Nth picture")
    parser.add_argument("--clips", nargs="*", default=[], type=Path)
    args = parser.parse_args()
    pictures = read_labels(args.data / "test" / "fddb-dev").pictures
    for model in args.models:
        finder = WaryFinder(vj.Detector(model))
        hidden, changed = [], []
        for picture in pictures:
            image = read_image(picture.path, colour=True)
            is_washed = washed(finder.find(Frame(None, image)), image.shape)
            changed.append(is_washed.mean())
            hidden += are_hidden(features_in(picture), is_washed)
        print(f"{model}: hides {np.mean(hidden):.1%} of {len(hidden)} faces; changes {np.mean(changed):.1%} of pixels")

    finder = WaryFinder(vj.Detector())
    pans = (through_video(finder, pan_over(picture)) for picture in pictures[:: args.pans])
    hidden = [flag for pan in pans for is_washed, features in pan for flag in are_hidden(features, is_washed)]
    print(f"Pans: hides {np.mean(hidden):.1%} of {len(hidden):,} faces in frames")
    for clip in args.clips:
        frames = ((frame, None) for frame in read_frames(str(clip), colour=True))
        changed = [is_washed.mean() for is_washed, _ in through_video(finder, frames)]
        print(f"{clip.name}: changes {np.mean(changed):.1%} of pixels, and {max(changed):.1%} at most")


if __name__ == "__main__":
    main()
