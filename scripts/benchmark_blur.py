"""How many of FDDB-dev's faces a default --blur hides, and how much of each picture it changes."""

import bench
import numpy as np

import vj
from vj.batch.blurring import blur_boxes, wary
from vj.formats.annotations import read_labels
from vj.formats.images import read_image
from vj.model.boxes import around, resized

LEAST_WIDTH = 24
FEATURES = (0.7, 0.6)
"""The part of an ellipse's bounds that holds eyes, nose and mouth."""
HIDDEN = 0.9
"""A face is hidden if so much of that part is washed over."""


def main() -> None:
    pictures = read_labels(bench.parser(__doc__).parse_args().data / "test" / "fddb-dev").pictures
    rng = np.random.default_rng(0)
    for model in ("face-multiview", "face"):
        finder = wary(vj.Detector(model))
        hidden, changed = [], []
        for picture in pictures:
            image = read_image(picture.path)
            # Noise shows exactly which pixels are replaced, also where the picture is flat.
            noise = 255 * rng.integers(0, 2, (*image.shape, 3), np.uint8)
            is_washed = (blur_boxes(noise, finder.detect(image).boxes.astype(float)) != noise).any(axis=2)
            changed.append(is_washed.mean())
            faces = np.array([face.box for face in picture.annotations if face.box[2] >= LEAST_WIDTH]).reshape(-1, 4)
            hidden += [is_washed[around(box, 0)].mean() >= HIDDEN for box in resized(faces, FEATURES)]
        print(f"{model}: hides {np.mean(hidden):.1%} of {len(hidden)} faces; changes {np.mean(changed):.1%} of pixels")


if __name__ == "__main__":
    main()
