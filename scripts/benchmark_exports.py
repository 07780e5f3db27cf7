"""Check exported models against vj on real pictures, and time them: as C, as a module in Node, and on aarch64."""

import csv
import io
import itertools
import json
import operator
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import bench
import cv2
import numpy as np

import vj

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
_NODE_PROGRAM = """
import { readFileSync } from "node:fs";
import { detect } from "./model.mjs";
const sizes = JSON.parse(process.argv[2]);
const pictures = sizes.map(([width, height], n) => ({ width, height, data: readFileSync(`${n}.rgba`) }));
for (const picture of pictures.slice(0, 20)) await detect(picture);
const started = performance.now();
const found = [];
for (const picture of pictures) found.push(await detect(picture));
console.log(JSON.stringify({ seconds: (performance.now() - started) / 1000, found }));
"""


def call(folder: Path, *command: object) -> str:
    return subprocess.run(list(map(str, command)), cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows_of(found: vj.Detections) -> list[tuple]:
    return list(zip(found.boxes.tolist(), found.labels.tolist(), found.scores.tolist(), strict=True))


def run_program(folder: Path, pictures: list, *command: object) -> tuple[float, list]:
    """The processor time of a VJ_MAIN program, and each picture's rows."""
    names = [f"{number}.{'ppm' if picture.ndim == 3 else 'pgm'}" for number, picture in enumerate(pictures)]
    for name, picture in zip(names, pictures, strict=True):
        cv2.imwrite(str(folder / name), picture)
    before = os.times().children_user
    table = call(folder, *command, *names)
    found: dict[str, list] = {name: [] for name in names}
    for row in csv.DictReader(io.StringIO(table)):
        box = [int(row[key]) for key in ("x", "y", "width", "height")]
        found[row["image"]].append((box, row.get("label", ""), float(row["score"])))
    return os.times().children_user - before, list(found.values())


def run_module(folder: Path, pictures: list, *node: object) -> tuple[float, list]:
    """The same for model.mjs."""
    for number, picture in enumerate(pictures):
        code = cv2.COLOR_BGR2RGBA if picture.ndim == 3 else cv2.COLOR_GRAY2RGBA
        cv2.cvtColor(picture, code).tofile(folder / f"{number}.rgba")
    (folder / "run.mjs").write_text(_NODE_PROGRAM)
    result = json.loads(call(folder, *node, "run.mjs", json.dumps([picture.shape[1::-1] for picture in pictures])))
    found = [
        [([found[key] for key in ("x", "y", "width", "height")], found["label"], found["score"]) for found in objects]
        for objects in result["found"]
    ]
    return result["seconds"], found


def compare(model: str, preset: str, pictures: list, folder: Path) -> None:
    detector = vj.Detector(model, preset, jobs=1)
    seconds, found = bench.best_of(2, lambda: [rows_of(detector.detect(picture)) for picture in pictures])
    print(f"{Path(model).stem}, {preset}: {sum(map(len, found))} objects in {len(pictures)} pictures, {seconds:.2f} s")
    for name in ("model.c", "model.mjs"):
        vj.save_model(detector.model, folder / name, preset=preset)
    call(folder, "gcc", *STRICT, "-O3", "-march=native", "-DVJ_MAIN", "model.c", "-lm", "-o", "native")
    runs = {"C": run_program(folder, pictures, "./native"), "Node": run_module(folder, pictures, "node")}
    if shutil.which("qemu-aarch64"):
        call(folder, "aarch64-linux-gnu-gcc", *STRICT, "-O2", "-static", "-DVJ_MAIN", "model.c", "-lm", "-o", "arm")
        runs["aarch64 under QEMU"] = run_program(folder, pictures[:5], "qemu-aarch64", "./arm")
    for name, (exported_seconds, exported) in runs.items():
        speed = f", {exported_seconds / seconds:.2f} times vj's time" if "QEMU" not in name else ""
        print(
            f"  {name}: {sum(map(operator.eq, exported, found))} of {len(exported)} pictures agree{speed}", flush=True
        )
    print(f"  The module is {(folder / 'model.mjs').stat().st_size / 1e6:.2f} MB")


def as_rgb565(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A BGR picture as an ESP32 camera gives it, and what is left of it as BGR again."""
    blue, green, red = (picture.astype(np.uint16) >> np.array([3, 2, 3], np.uint16)).transpose(2, 0, 1)
    seen = np.dstack([blue << 3 | blue >> 2, green << 2 | green >> 4, red << 3 | red >> 2])
    return (red << 11 | green << 5 | blue).astype(">u2"), seen.astype(np.uint8)


def pictures_in(folder: Path) -> list[np.ndarray]:
    return [cv2.imread(str(path)) for path in itertools.islice(sorted(folder.rglob("*.jpg")), 100)]


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--also", nargs=2, action="append", default=[], metavar=("MODEL", "PICTURES"))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    faces = pictures_in(args.data / "test" / "fddb-dev")
    stock = next(Path(args.oracle).absolute().parents[1].rglob("haarcascade_frontalface_alt2.xml"))
    with tempfile.TemporaryDirectory() as scratch:
        for model, preset in (("face", "balanced"), ("face-multiview", "fast"), (str(stock), "balanced")):
            compare(model, preset, faces, Path(scratch))
        for model, pictures in args.also:
            compare(model, "balanced", pictures_in(Path(pictures)), Path(scratch))


if __name__ == "__main__":
    main()
