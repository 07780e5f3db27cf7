"""What the benchmarks share: a test set in memory, timing, and the peers."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import vj
from vj.formats.annotations import read_labels
from vj.formats.detections.records import COLUMNS
from vj.formats.images import read_image
from vj.formats.tables import TableWriter


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, required=True, help="laid out as docs/data.md says")
    arguments.add_argument("--oracle", default=".oracle/bin/python", help="a Python with cv2 4")
    return arguments


def best_of(repeats: int, job: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        started = clock()
        result = job()
        times.append(clock() - started)
    return min(times), result


class TestSet:
    def __init__(self, truth: Path, oracle: str, colour: bool = False) -> None:
        self.truth, self._oracle = truth, oracle
        self.paths = [str(picture.path) for picture in read_labels(truth).pictures]
        self.images = [read_image(path, colour) for path in self.paths]

    def run_peer(self, detector: str, scale_factor: float = 1.1) -> tuple[float, list]:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/images.npz", *self.images)
            job = json.dumps({"images": f"{folder}/images.npz", "detector": detector, "scale_factor": scale_factor})
            command = [self._oracle, str(Path(__file__).with_name("peers.py"))]
            result = json.loads(
                subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout
            )
        return result["seconds"], result["found"]

    def run(self, detector: vj.Detector, repeats: int) -> tuple[float, list]:
        seconds, found = best_of(repeats, lambda: [detector.detect(image) for image in self.images])
        return seconds, [np.column_stack([objects.boxes, objects.scores]).tolist() for objects in found]

    def assess(self, found: list, tall: bool = False) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/found.csv", "w", newline="") as file:
                writer = TableWriter(file, COLUMNS)
                for path, rows in zip(self.paths, found, strict=True):
                    for row in rows:
                        writer.write([path, *row])
            return vj.evaluate(self.truth, detections=f"{folder}/found.csv", tall=tall)


def ask_oracle(oracle: str | Path, images: dict[str, np.ndarray], calls: list) -> list:
    """See oracle.py."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/images.npz", **images)
        job = json.dumps({"images": f"{folder}/images.npz", "calls": calls})
        command = [oracle, Path(__file__).with_name("oracle.py")]
        return json.loads(subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)
