"""Check that vj.opencv gives cv2's boxes and neighbour counts, for every cascade in some folders, on MIT+CMU."""

import sys
from pathlib import Path

import bench
import numpy as np

import vj
from vj.opencv import CascadeClassifier

SETTINGS = [
    {"scaleFactor": 1.1, "minNeighbors": 3},
    {"scaleFactor": 1.25, "minNeighbors": 1},
    {"scaleFactor": 1.4, "minNeighbors": 0},
    {"scaleFactor": 1.05, "minNeighbors": 5, "minSize": (70, 70)},
    {"scaleFactor": 1.2, "minNeighbors": 2, "minSize": (30, 40), "maxSize": (120, 100)},
    {"scaleFactor": 2.0, "minNeighbors": 1, "minSize": (51, 51), "maxSize": (53, 53)},
]


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--share", type=int, default=1, help="give each image only every Nth setting, in rotation")
    args = parser.parse_args()
    images = {
        str(number): image
        for number, image in enumerate(bench.TestSet(args.data / "test" / "mit-cmu", args.oracle).images)
    }
    wrong = 0
    for index, path in enumerate(sorted(path for folder in args.folders for path in folder.rglob("*.xml"))):
        try:
            classifier = CascadeClassifier(path, jobs=1)
        except vj.VjError as error:
            print(f"refused: {error}")
            continue
        pairs = [(name, settings) for settings in SETTINGS for name in images][index % args.share :: args.share]
        if len(vj.load_model(path).cascade.stages) < 3:  # So many windows pass that cv2 groups them for hours.
            pairs = [(name, settings) for name, settings in pairs if images[name].size < 60_000]
        ours = [
            [np.asarray(part).tolist() for part in classifier.detectMultiScale2(images[name], **arguments)]
            for name, arguments in pairs
        ]
        theirs = bench.ask_oracle(
            args.oracle, images, [(str(path), name, "detectMultiScale2", arguments) for name, arguments in pairs]
        )
        differing = sum(
            sorted(zip(*a, strict=True)) != sorted(zip(*b, strict=True)) for a, b in zip(ours, theirs, strict=True)
        )
        print(
            f"{path.name}: {len(pairs)} calls, {sum(len(answer[0]) for answer in theirs)} boxes, {differing} differ",
            flush=True,
        )
        wrong += differing
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
