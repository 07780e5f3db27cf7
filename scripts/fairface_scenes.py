"""Lay FairFace's training crops out as labelled scenes. They show more kinds of people than WIDER FACE does."""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from face_points import EYES, MOUTH, is_central

SCENES = 1200
ACROSS = 3
SIDE = 56
PAD = 28


def box_of(row: dict) -> np.ndarray:
    """Where WIDER's box would be, by the model-labelled points: the eyes at 0.39 of its height, the mouth at 0.76."""
    points = np.array([float(row[column]) for column in EYES + MOUTH]).reshape(4, 2)
    eyes, mouth = points[:2, 1].mean(), points[2:, 1].mean()
    height = (mouth - eyes) / 0.37
    width = 0.8 * height
    near = np.array([(points[:, 0].mean() + SIDE / 2 - width) / 2, eyes - 0.39 * height])
    far = near + np.array([width, height])
    return np.array([*near.clip(0), *(far.clip(max=SIDE) - near.clip(0))])


def padded(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A crop has no surroundings, so it is given several kinds, and none becomes a sign of a face."""
    kind = rng.integers(3)
    if kind == 0:
        return np.pad(face, PAD, constant_values=rng.choice([0, 128, 255, rng.integers(256)]))
    if kind == 1:
        return np.pad(face, PAD, "edge")
    clouds = cv2.resize(rng.integers(0, 256, (8, 8), np.uint8), (SIDE + 2 * PAD,) * 2, interpolation=cv2.INTER_CUBIC)
    clouds[PAD:-PAD, PAD:-PAD] = face
    return clouds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    faces = filter(is_central, csv.DictReader((args.fairface / "train.csv").read_text().splitlines()))
    args.output.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    cell = SIDE + 2 * PAD
    rows = [["image", "x", "y", "width", "height"]]
    for name in (f"{number}.png" for number in range(SCENES)):
        scene = np.empty((ACROSS * cell, ACROSS * cell), np.uint8)
        for (down, across), face in zip(np.ndindex(ACROSS, ACROSS), faces, strict=False):
            x, y = cell * across, cell * down
            pixels = cv2.imread(str(args.fairface / face["image"]), cv2.IMREAD_GRAYSCALE)
            scene[y : y + cell, x : x + cell] = padded(pixels, rng)
            rows.append([name, *(box_of(face) + np.array([x + PAD, y + PAD, 0, 0])).round(1).tolist()])
        cv2.imwrite(str(args.output / name), scene)
    with open(args.output / "labels.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
