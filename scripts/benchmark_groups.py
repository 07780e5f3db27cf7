"""Recall in each of FairFace's seven groups, at each model's stored threshold, beside OpenCV's best cascade."""

import collections
import csv
import math
from pathlib import Path

import bench
import numpy as np
from face_points import EYES, MOUTH

import vj
from vj.formats.images import read_image

PAD = 28


def interval(hits: int, count: int) -> str:
    """Wilson's, at 95%."""
    centre, reach = hits + 1.92, 1.96 * math.sqrt(hits * (count - hits) / count + 0.96)
    low, high = (100 * (centre + side * reach) / (count + 3.84) for side in (-1, 1))
    return f"{100 * hits / count:.1f} ({low:.0f}-{high:.0f})"


def holds(boxes, points: np.ndarray) -> bool:
    return any(((points >= box[:2]) & (points <= box[:2] + box[2:])).all() for box in np.reshape(boxes, (-1, 4)))


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("models", nargs="*", default=["face-multiview", "face"])
    args = parser.parse_args()
    folder = args.data / "faces" / "fairface"
    with open(folder / "val.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    images = {str(number): np.pad(read_image(folder / row["image"]), PAD, "edge") for number, row in enumerate(rows)}
    found = {}
    for model in args.models:
        detector = vj.Detector(model, jobs=1)
        found[model] = [detector.detect(image).boxes for image in images.values()]
    dimmed = vj.Detector(args.models[0], jobs=1)
    found[f"{args.models[0]}, a fifth of the light"] = [dimmed.detect(image // 5).boxes for image in images.values()]
    stock = str(next(Path(args.oracle).parents[1].rglob("haarcascade_frontalface_alt2.xml")))
    answers = bench.ask_oracle(args.oracle, images, [(stock, name, "detectMultiScale2", {}) for name in images])
    found["cv2 alt2"] = [boxes for boxes, _ in answers]
    groups = collections.defaultdict(list)
    for number, row in enumerate(rows):
        groups[row["race"]].append(
            (number, PAD + np.array([float(row[column]) for column in EYES + MOUTH]).reshape(-1, 2))
        )
    print("| Group |", " | ".join(found), "|")
    for name, faces in sorted(groups.items()):
        hits = [sum(holds(boxes[number], points) for number, points in faces) for boxes in found.values()]
        print(f"| {name} |", " | ".join(interval(count, len(faces)) for count in hits), "|")


if __name__ == "__main__":
    main()
