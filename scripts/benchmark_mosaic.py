"""Count the objects in pictures one by one, and again in one mosaic of them. The counts should be the same."""

import argparse
import itertools
from pathlib import Path

import cv2
import numpy as np

import vj


def tiles_from(folder: Path, count: int, width: int, height: int) -> list[np.ndarray]:
    """Each picture is fitted into a tile, with a grey border that keeps its objects apart from its neighbours'."""
    border = height // 16
    tiles = []
    for path in itertools.islice(itertools.cycle(sorted(folder.rglob("*.jpg"))), count):
        picture = cv2.imread(str(path))
        scale = min((width - 2 * border) / picture.shape[1], (height - 2 * border) / picture.shape[0], 1)
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        tile = np.full((height, width, 3), 128, np.uint8)
        tile[border : border + picture.shape[0], border : border + picture.shape[1]] = picture
        tiles.append(tile)
    return tiles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--tile", type=int, nargs=2, default=(428, 286), help="14x14 of the default are 24 megapixels")
    parser.add_argument("--sides", type=int, nargs="+", default=(4, 14), help="tiles along a mosaic's side")
    args = parser.parse_args()
    detector = vj.Detector(args.model)
    for side in args.sides:
        tiles = tiles_from(args.pictures, side * side, *args.tile)
        mosaic = np.vstack([np.hstack(tiles[first : first + side]) for first in range(0, len(tiles), side)])
        parts = sum(len(detector.detect(tile)) for tile in tiles)
        whole = len(detector.detect(mosaic))
        print(
            f"{side}x{side}, {mosaic[..., 0].size / 1e6:.0f} megapixels: {whole:,} in the whole, {parts:,} in the parts"
        )


if __name__ == "__main__":
    main()
