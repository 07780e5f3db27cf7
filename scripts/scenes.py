"""Generate small detection problems: road signs among other shapes."""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Box = tuple[int, int, int, int]

CLASSES = ("no entry", "one way", "warning")


def clutter(rng: np.random.Generator, width: int = 320, height: int = 240) -> Image:
    image = cv2.resize(rng.integers(40, 216, (6, 8), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(width * height // 1500):
        x, y, size, grey = (int(rng.integers(low, high)) for low, high in ((0, width), (0, height), (4, 36), (0, 256)))
        thickness, shape = int(rng.choice([-1, 2, 3])), rng.integers(3)
        if shape == 0:
            cv2.circle(image, (x, y), size // 2, grey, thickness, cv2.LINE_AA)
        elif shape == 1:
            cv2.rectangle(image, (x, y), (x + size, y + int(rng.integers(4, 36))), grey, thickness)
        else:
            corners = (rng.uniform(-size, size, (3, 2)) + np.array([x, y])).astype(np.int32)
            cv2.drawContours(image, [corners], 0, grey, thickness, cv2.LINE_AA)
    return image


def add_sign(image: Image, box: Box, rng: np.random.Generator) -> None:
    """A light triangle with a dark rim and an exclamation mark, a little askew."""
    x, y, side, _ = box
    light, dark = int(rng.integers(150, 256)), int(rng.integers(0, 90))
    sign, mask = np.full((120, 120), dark, np.uint8), np.zeros((120, 120), np.uint8)
    cv2.fillPoly(mask, [np.array([(60, 6), (114, 110), (6, 110)], np.int32)], 255)
    cv2.fillPoly(sign, [np.array([(60, 30), (96, 100), (24, 100)], np.int32)], light)
    cv2.line(sign, (60, 54), (60, 76), dark, int(rng.integers(6, 11)))
    cv2.circle(sign, (60, 90), 5, dark, -1)
    turn = cv2.getRotationMatrix2D((60, 60), rng.uniform(-8, 8), 1)
    sign, mask = (
        cv2.resize(cv2.warpAffine(layer, turn, (120, 120)), (side, side), interpolation=cv2.INTER_AREA)
        for layer in (sign, mask)
    )
    behind = image[y : y + side, x : x + side]
    behind[:] = behind + (sign.astype(float) - behind) * mask / 255


def scene(rng: np.random.Generator, signs: int) -> tuple[Image, list[Box]]:
    image, boxes = clutter(rng), []
    column = image.shape[1] // max(signs, 1)
    for number in range(signs):
        side = int(rng.integers(28, min(column, 90)))
        x, y = number * column + int(rng.integers(column - side)), int(rng.integers(image.shape[0] - side))
        boxes.append((x, y, side, side))
        add_sign(image, boxes[-1], rng)
    noisy = cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 4, image.shape)
    return noisy.clip(0, 255).astype(np.uint8), boxes


def write_problem(folder: Path, crops: int = 300, backgrounds: int = 100, tests: int = 40, seed: int = 0) -> None:
    """signs/ and backgrounds/ to train on, and test/ with its truth.csv."""
    rng = np.random.default_rng(seed)
    for name in ("signs", "backgrounds", "test"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(crops):
        image, [(x, y, side, _)] = scene(rng, 1)
        cv2.imwrite(str(folder / "signs" / f"{number:03}.png"), image[y : y + side, x : x + side])
    for number in range(backgrounds):
        cv2.imwrite(str(folder / "backgrounds" / f"{number:03}.png"), scene(rng, 0)[0])
    write_labelled(folder / "test", tests, rng)


def write_labelled(folder: Path, count: int, rng: np.random.Generator) -> None:
    """Scenes, and their boxes in truth.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = [("image", "x", "y", "width", "height")]
    for number in range(count):
        image, boxes = scene(rng, 3 - number % 4)
        cv2.imwrite(str(folder / f"{number:03}.png"), image)
        rows += [(f"{number:03}.png", *box) for box in boxes or [()]]
    with open(folder / "truth.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


def _sign_of_class(name: str, rng: np.random.Generator) -> Image:
    """BGRA, 120 pixels square."""
    sign = np.zeros((120, 120, 4), np.uint8)
    white = (*[int(rng.integers(200, 256))] * 3, 255)
    red = (int(rng.integers(60)), int(rng.integers(60)), int(rng.integers(160, 256)), 255)
    if name == "warning":
        cv2.fillPoly(sign, [np.array([(60, 2), (118, 117), (2, 117)], np.int32)], red)
        cv2.fillPoly(sign, [np.array([(60, 30), (98, 104), (22, 104)], np.int32)], white)
        cv2.line(sign, (60, 56), (60, 80), (0, 0, 0, 255), 8)
        cv2.circle(sign, (60, 94), 5, (0, 0, 0, 255), -1)
    elif name == "no entry":
        cv2.circle(sign, (60, 60), 58, red, -1)
        cv2.rectangle(sign, (16, 49), (104, 71), white, -1)
    else:
        sign[:] = (red[2], 80, red[0], 255)
        cv2.arrowedLine(sign, (14, 60), (104, 60), white, 16, tipLength=0.45)
    return sign


def street(rng: np.random.Generator, signs: int) -> tuple[Image, list[tuple[Box, str]]]:
    """A scene in colour, with signs of several classes and shapes."""
    image = np.dstack([clutter(rng) for _ in range(3)]) * 0.5 + clutter(rng)[..., None] * 0.5
    objects = []
    column = image.shape[1] // max(signs, 1)
    for number in range(signs):
        name = str(rng.choice(CLASSES))
        width = int(rng.integers(36, min(column, 100)))
        height = round(width * rng.uniform(0.9, 1.1) * (0.55 if name == "one way" else 1))
        x = number * column + int(rng.integers(column - width))
        y = int(rng.integers(image.shape[0] - height))
        sign = cv2.resize(_sign_of_class(name, rng), (width, height), interpolation=cv2.INTER_AREA)
        behind = image[y : y + height, x : x + width]
        behind[:] = sign[..., :3] + behind * (1 - sign[..., 3:] / 255)
        objects.append(((x, y, width, height), name))
    noisy = cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 4, image.shape)
    return noisy.clip(0, 255).astype(np.uint8), objects


def write_streets(folder: Path, count: int, rng: np.random.Generator) -> None:
    """Scenes in colour, and their boxes and classes in labels.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = [("image", "x", "y", "width", "height", "label")]
    for number in range(count):
        image, objects = street(rng, 3 - number % 4)
        cv2.imwrite(str(folder / f"{number:03}.jpg"), image)
        rows += [(f"{number:03}.jpg", *box, name) for box, name in objects] or [(f"{number:03}.jpg",)]
    with open(folder / "labels.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labelled", type=int, default=0, metavar="N", help="also write N labelled scenes to train/")
    args = parser.parse_args()
    write_problem(args.folder)
    write_streets(args.folder / "streets", 80, np.random.default_rng(2))
    write_streets(args.folder / "new-streets", 24, np.random.default_rng(3))
    if args.labelled:
        write_labelled(args.folder / "train", args.labelled, np.random.default_rng(1))
