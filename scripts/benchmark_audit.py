"""Plant errors in 5% of a project's boxes, and see how many `vj audit` lists among twice as many suspects."""

import csv
import random
import subprocess
import sys
from pathlib import Path

import bench
import numpy as np

from vj.model.boxes import overlaps

PROJECTS = ("blood-cells", "chess", "dice", "aquarium", "aerial-cars")
PROBLEMS = ("missing", "misplaced", "wrong class")
BOX = ("x", "y", "width", "height")


def box_of(row: dict, prefix: str = "") -> np.ndarray:
    return np.array([[float(row[prefix + name]) for name in BOX]])


def plant(folder: Path, labels: Path, rng: random.Random) -> list[tuple[str, dict]]:
    """Returns each problem with its row, as it was written; a missing one's as it had been."""
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    for row in rows:
        row["image"] = str((folder / row["image"]).resolve())
    boxes = [row for row in rows if row["x"]]
    classes = sorted({row["label"] for row in boxes})
    planted = []
    for number, row in enumerate(rng.sample(boxes, round(0.05 * len(boxes)))):
        problem = PROBLEMS[number % len(PROBLEMS)]
        if problem == "wrong class":
            row["label"] = rng.choice([name for name in classes if name != row["label"]])
        elif problem == "misplaced":
            start, size = rng.choice([("x", "width"), ("y", "height")])
            shift = rng.uniform(0.3, 0.5) * float(row[size])
            row[start] = round(float(row[start]) + (-shift if float(row[start]) > shift else shift))
        planted.append((problem, dict(row)))
        if problem == "missing":
            row.update(dict.fromkeys([*BOX, "label"], ""))
    with open(labels, "w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    return planted


def is_listed(problem: str, row: dict, suspects: list[dict]) -> bool:
    prefix = "suggested_" if problem == "missing" else ""
    return any(
        overlaps(box_of(row), box_of(suspect, prefix)).item() >= 0.5
        for suspect in suspects
        if (suspect["image"], suspect["problem"]) == (row["image"], problem)
    )


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("projects", nargs="*", default=PROJECTS)
    parser.add_argument("--work", type=Path, default=Path("build/audit"))
    args, flags = parser.parse_known_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.projects:
        labels, report = args.work / f"{name}.csv", args.work / name
        planted = plant(args.data / "objects" / name / "train", labels, random.Random(1))
        command = [sys.executable, "-m", "vj", "audit", "-q", "--positives", labels, "--report", report, *flags]
        subprocess.run(command, check=True)
        suspects = list(csv.DictReader((report / "suspects.csv").read_text().splitlines()))[: 2 * len(planted)]
        for problem in PROBLEMS:
            listed = [is_listed(problem, row, suspects) for kind, row in planted if kind == problem]
            print(f"{name}, {problem}: {sum(listed)} of {len(listed)}", flush=True)


if __name__ == "__main__":
    main()
