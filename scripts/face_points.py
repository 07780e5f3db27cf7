"""Write eye points for the bundled face model's training sets, so that vj-prep aligns them alike."""

import argparse
import csv
from pathlib import Path

CALTECH_EYES = (0.36 * 36, 0.35 * 36, 0.64 * 36, 0.35 * 36)
TURNED = 0.25
EYES = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
MOUTH = ("left_mouth_x", "left_mouth_y", "right_mouth_x", "right_mouth_y")


def is_central(row: dict[str, str]) -> bool:
    """The points are model-labelled, and a few belong to a neighbour at the crop's edge."""
    x, y = (sum(float(row[column]) for column in (EYES + MOUTH)[axis::2]) / 4 for axis in (0, 1))
    return abs(x - 28) < 9 and abs(y - 28) < 8 and float(row["left_mouth_y"]) - float(row["left_eye_y"]) > 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder that holds caltech/ and fairface/")
    parser.add_argument("output", type=Path)
    parser.add_argument("--only-fairface", action="store_true", help="leave out the faces that are not CC BY")
    args = parser.parse_args()

    faces = args.faces.resolve()
    rows = [] if args.only_fairface else [[path, *CALTECH_EYES] for path in sorted((faces / "caltech").glob("*.jpg"))]
    with open(faces / "fairface" / "train.csv", newline="") as file:
        for row in filter(is_central, csv.DictReader(file)):
            if abs(float(row["yaw"])) <= TURNED:
                rows.append([faces / "fairface" / row["image"], *(row[column] for column in EYES + MOUTH)])
    with open(args.output, "w", newline="") as file:
        csv.writer(file).writerows([["image", *EYES, *MOUTH], *rows])


if __name__ == "__main__":
    main()
