import os
from pathlib import Path

import numpy as np
import pytest
import scenes
from click.testing import CliRunner

import vj
from vj.cli.main import main

# No test may find the pretrained trunk, on the network or in this machine's cache.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.path.join(os.devnull, "nothing")}

QUICK = (
    "cascade: {max_learners: 40, positives: 3000, negatives: 3000}\nboosting: {candidates: 500, search_samples: 2048}\n"
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def problem(tmp_path_factory):
    """Generated signs, with a prepared data set, a quick config and the model that it gives."""
    folder = tmp_path_factory.mktemp("problem")
    scenes.write_problem(folder, crops=100, backgrounds=30, tests=16)
    (folder / "quick.yaml").write_text(QUICK)
    dataset = vj.prepare(folder / "signs", folder / "backgrounds", folder / "dataset")
    vj.save_model(vj.train(dataset, config=folder / "quick.yaml", jobs=2), folder / "model.json")
    return folder


@pytest.fixture(scope="session")
def astronaut():
    from skimage import data

    return np.ascontiguousarray(data.astronaut()[..., ::-1])


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets of docs/data.md; DATA names their folder")
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Call `vj` in an empty working folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def call(*words, code=0, **options):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return call


@pytest.fixture(scope="session")
def oracle():
    """A Python with cv2 4, which `make test` sets up."""
    python = Path(__file__).parents[1] / ".oracle" / "bin" / "python"
    if not python.exists():
        pytest.skip("needs OpenCV 4 in .oracle; run make test")
    return python


@pytest.fixture(scope="session")
def stock(oracle):
    """The folder of Haar cascades in OpenCV 4's wheel."""
    return next(oracle.parents[1].rglob("haarcascade_frontalface_alt2.xml")).parent
