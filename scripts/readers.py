"""One way in to every parser, for the fuzzer and the tests: `readers.py KIND FILE` prints what is read."""

import functools
import gzip
import re
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

import vj
from vj.formats.annotations import read_labels
from vj.formats.config_yaml import load_config
from vj.formats.dataset_folder import open_dataset
from vj.formats.detections.reader import read_detections
from vj.formats.vec import read_vec
from vj.model.config import Config

TESTS = Path(__file__).parents[1] / "tests"
_VERIFIER_CHECKPOINT = "fixtures/checkpoint-2.npz"
_IMAGE = np.random.default_rng(0).integers(0, 256, (41, 53, 3), np.uint8)


def sample(name: str) -> bytes:
    """A file below tests/. Of a verifier's checkpoint it is the record, since a checksum guards the rest."""
    if name == _VERIFIER_CHECKPOINT:
        with np.load(TESTS / name) as arrays:
            return arrays["record"].tobytes()
    data = (TESTS / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


def furnish(folder: Path) -> None:
    """With the pictures that the samples name."""
    for name in ("a", "b", "test-0", "test-1"):
        Image.new("L", (200, 100)).save(folder / f"{name}.png")


def labels(path: Path) -> list:
    pictures = read_labels(path).pictures
    return [
        (picture.path.name, [(item.box, item.ignored) for item in picture.annotations])
        for picture in pictures
        if picture.annotations
    ]


def yolo(path: Path) -> list:
    shutil.copy(path, path.with_name("a.txt"))
    return labels(path.parent)


def model(path: Path) -> list:
    """Whatever loads is also run."""
    loaded = vj.load_model(path)
    return [vj.Detector(loaded, preset, jobs=1).detect(_IMAGE).scores.tolist() for preset in ("fast", "balanced")]


def dataset(path: Path, fixture: str = "dataset-1") -> dict:
    shutil.copytree(TESTS / "fixtures" / fixture, path.parent / "set", dirs_exist_ok=True)
    shutil.copy(path, path.parent / "set" / "dataset.json")
    return open_dataset(path.parent / "set").summary()


def checkpoint(path: Path) -> int:
    from vj.training.checkpoint import Checkpoint

    return Checkpoint(path, {}, open_dataset(TESTS / "fixtures" / "dataset-1")).load().learners


def checkpoint_record(path: Path) -> int:
    """The zip file's checksum would keep every damaged record from its parser."""
    record = np.frombuffer(path.read_bytes(), np.uint8)
    np.savez(path.with_suffix(".npz"), record=record, negatives=np.zeros((2, 10, 10), np.uint8))
    return checkpoint(path.with_suffix(".npz"))


def resumed_verifier(path: Path) -> tuple:
    """Training goes on from the record, unless that asks for more than a moment's work."""
    steps = re.findall(rb'"(?:steps|shards)":\s*(\d+)', record := path.read_bytes())
    if any(int(count) > 16 for count in steps):
        return ()
    with np.load(TESTS / _VERIFIER_CHECKPOINT) as arrays:
        np.savez(path.with_suffix(".partial.npz"), **{**arrays, "record": np.frombuffer(record, np.uint8)})
    settings = {"cascade": {"max_learners": 3, "positives": 200, "negatives": 200}, "verifier": {"steps": 10}}
    config = msgspec.convert(settings, Config)
    checkpoint = path.with_suffix(".partial.npz")
    return vj.train(TESTS / "fixtures" / "dataset-2", config=config, checkpoint=checkpoint, resume=True, jobs=1).classes


def points(path: Path) -> list:
    from vj.expression.point_training import read_points

    return [(picture.name, shape.tolist()) for _, picture, shape in read_points(path)]


def sequences(path: Path) -> list:
    from vj.expression.sequences import read_sequences

    return [([Path(name).name for name in sequence.files], *sequence[1:]) for sequence in read_sequences(path)]


def point_model(path: Path) -> list:
    from vj.expression.point_finder import Face, PointFinder

    return PointFinder(path).points_of(_IMAGE[..., 0], Face(20 + 20j, 30, 0)).round(1).tolist()


def unit_model(path: Path) -> dict:
    from vj.expression.unit_model import load_unit_model

    return load_unit_model(path).units(np.full(12, 0.1))


# Each kind's reader, and its samples below tests/.
KINDS = {
    "labels": (
        labels,
        [
            f"samples/{name}"
            for name in "boxes.csv info.txt wider.txt fddb.txt coco.json voc.xml mit-cmu.txt uiuc.txt".split()
        ],
    ),
    "yolo": (yolo, ["samples/yolo.txt"]),
    "detections": (
        read_detections,
        ["samples/detections.csv", "samples/detections.jsonl"],
    ),
    "config": (load_config, ["samples/config.yaml"]),
    "model": (model, ["samples/mixed.json", "samples/channels.json", "fixtures/model-1.json", "fixtures/model-2.json"]),
    "model-3": (model, ["fixtures/model-3.json"]),
    "xml": (model, ["samples/haar.xml", "samples/lbp.xml", "samples/old.xml"]),
    "vec": (lambda path: read_vec(path).shape, ["samples/samples.vec"]),
    "dataset": (dataset, ["fixtures/dataset-1/dataset.json"]),
    "checkpoint": (checkpoint, ["fixtures/checkpoint-1.npz"]),
    "dataset-2": (functools.partial(dataset, fixture="dataset-2"), ["fixtures/dataset-2/dataset.json"]),
    "checkpoint-record": (checkpoint_record, ["samples/checkpoint.json"]),
    "verifier-checkpoint": (resumed_verifier, [_VERIFIER_CHECKPOINT]),
    "points": (points, ["samples/points.csv"]),
    "sequences": (sequences, ["samples/sequences.csv"]),
    "point-model": (point_model, ["fixtures/points-1.json"]),
    "point-model-2": (point_model, ["fixtures/points-2.json.gz"]),
    "unit-model": (unit_model, ["fixtures/units-1.json", "fixtures/units-2.json"]),
}


def read(kind: str, data: bytes, folder: Path) -> object:
    """`folder` must be furnished."""
    reader, samples = KINDS[kind]
    path = folder / f"input{'.dat' if kind in ('labels', 'yolo') else Path(samples[0]).suffix}"
    path.write_bytes(data)
    return reader(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        furnish(Path(scratch))
        try:
            print(read(sys.argv[1], Path(sys.argv[2]).read_bytes(), Path(scratch)))
        except vj.VjError as error:
            sys.exit(str(error).replace(scratch, "."))
