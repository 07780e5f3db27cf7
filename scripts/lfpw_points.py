"""Write LFPW's faces as train.csv and held-out.csv, with the brows' ends where the London set puts them."""

import argparse
from pathlib import Path

import numpy as np

from vj.expression.geometry import BROWS, COLUMNS, FaceFrame, as_pairs
from vj.expression.point_training import read_points
from vj.formats.tables import TableWriter

TRAINED_ON = 650
"""The first so many. The set names no people, so some may be on both sides."""


def frame_of(row) -> FaceFrame:
    return FaceFrame.on_points(row.points, side=128)


def mean_shape(rows: list) -> np.ndarray:
    return np.mean([frame_of(row).inside(row.points) for row in rows], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", type=Path, help="the folder of london/ and lfpw/")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    rows = read_points(args.points / "lfpw" / "points16.csv")
    difference = mean_shape(read_points(args.points / "london" / "points16.csv")) - mean_shape(rows[:TRAINED_ON])
    for row in rows:
        row.points[BROWS] += difference[BROWS] * frame_of(row).unit
    args.output.mkdir(parents=True, exist_ok=True)
    for name, part in (("train.csv", rows[:TRAINED_ON]), ("held-out.csv", rows[TRAINED_ON:])):
        with open(args.output / name, "w", newline="") as file:
            table = TableWriter(file, ["image", *COLUMNS])
            for row in part:
                table.write([row.picture.resolve(), *as_pairs(row.points).round(1).ravel().tolist()])


if __name__ == "__main__":
    main()
