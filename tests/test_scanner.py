"""The scanner's kernels against the plain versions in `reference`, to the last bit."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import reference
from msgspec.structs import replace

from vj.detection.levels import Level, batches_of, octaves_of, row_count, stack_octaves, windows_of
from vj.detection.scanner import Scanner
from vj.kernels.program import HIT
from vj.kernels.scan import MOST_WAITING
from vj.model.cascade import Cascade, Stage, Table
from vj.model.flatten import flatten
from vj.parallel import Workers
from vj.training.samples import Samples, SampleSpace


def hits_of(cascade, image, step, drop_stages=0):
    """The scanner's hits on the image at its own size."""
    octaves = octaves_of(image.shape, 1)
    rows = row_count(image.shape[0], cascade.window[1], step)
    level = Level(octaves[0], ratio_x=1.0, ratio_y=1.0, left=0, top=0, width=image.shape[1], rows=rows, scale=1.0)
    scanner = Scanner(cascade)
    pictures = stack_octaves(image, octaves)
    return np.concatenate([scanner.scan(pictures, batch, drop_stages).hits for batch in batches_of([level], step)])


def scan(cascade, image, step):
    """In the form of `reference.scan`."""
    hits = hits_of(cascade, image, step)
    return {(x, y): total for x, y, total in hits[["x", "y", "total"]].tolist()}


@pytest.mark.parametrize("kind", reference.KINDS)
@pytest.mark.parametrize("step", [1.0, 1.5, 2.0, 3.0, 4.0, 7.0])
def test_scan_equals_reference(kind, step, rng):
    cascade = reference.random_cascade(rng, kind)
    image = reference.noise(rng, kind, 17, 61)
    image[:, 20:36] //= 40
    expected = reference.scan(cascade, image, step)
    assert expected
    assert scan(cascade, image, step) == expected


@pytest.mark.parametrize(
    ("shape", "step"), [((10, 300), 1.0), ((10, 560), 2.0), ((290, 13), 2.0), ((150, 12), 1.5), ((130, 250), 7.0)]
)
def test_scan_across_tiles(shape, step, rng):
    cascade = reference.random_cascade(rng, "tilted")
    image = rng.integers(0, 256, shape, np.uint8)
    assert scan(cascade, image, step) == reference.scan(cascade, image, step)


@pytest.mark.parametrize(("shape", "step"), [((12, 400), 1.0), ((50, 330), 2.0), ((160, 70), 3.0)])
@pytest.mark.parametrize("share", [0.003, 0.03, 0.5])
def test_channels_are_ready_wherever_windows_survive(shape, step, share, rng):
    image = reference.noise(rng, "channels", *shape)
    late = reference.random_cascade(rng, "channels")
    first = Stage(tuple(reference.random_learner(rng, (12, 9), "table") for _ in range(6)), -99.0)
    sums = list(scan(Cascade((12, 9), (first,), 3.0), image, step).values())
    cascade = Cascade((12, 9), (Stage(first.learners, float(np.quantile(sums, 1 - share))), *late.stages), 3.0)
    assert scan(cascade, image, step) == reference.scan(cascade, image, step)


@pytest.mark.parametrize("kind", reference.KINDS)
@pytest.mark.parametrize(("window", "step"), [((12, 9), 1.0), ((19, 7), 2.0), ((9, 10), 1.5)])
def test_packed_survivors_equal_reference(kind, window, step, rng):
    cascade = reference.random_cascade(rng, kind, window, stage_count=7)
    image = reference.noise(rng, kind, 16, 60)
    expected = reference.scan(cascade, image, step)
    assert expected
    assert scan(cascade, image, step) == expected


@pytest.mark.parametrize("kind", ["table", "channels"])
def test_packing_changes_no_hit_when_it_is_repeated_or_its_list_fills(kind, rng, monkeypatch):
    late = reference.random_cascade(rng, kind, stage_count=20, rejected=0.02)
    grey = [Stage(tuple(reference.random_learner(rng, (12, 9), "table") for _ in range(9)), -0.5)]
    cascade = Cascade((12, 9), (*grey, *late.stages), 3.0)
    image = reference.noise(rng, kind, 150, 300)
    packed = {dropped: hits_of(cascade, image, 1.0, dropped) for dropped in (0, 3, 20)}
    monkeypatch.setattr("vj.detection.scanner._MAX_PACKED_AREA", 0)
    for dropped, hits in packed.items():
        assert len(hits)
        assert sorted(hits.tolist()) == sorted(hits_of(cascade, image, 1.0, dropped).tolist())
    assert np.count_nonzero(packed[20]["stages_left"] == 20) > 2 * MOST_WAITING
    assert np.array_equal(packed[0], hits_of(cascade, image, 1.0)), "ties in grouping depend on the order"


@pytest.mark.parametrize("kind", ["mixed", "lbp"])
@pytest.mark.parametrize("look", ["one window", "constant", "saturated", "not contiguous"])
def test_scan_of_odd_images(kind, look, rng):
    cascade = reference.random_cascade(rng, kind)
    noise = rng.integers(0, 256, (24, 58), np.uint8)
    image = {
        "one window": noise[:9, :12],
        "constant": np.full((11, 30), 255, np.uint8),
        "saturated": (noise[:11] > 30) * np.uint8(255),
        "not contiguous": noise[::-2, ::2],
    }[look]
    assert scan(cascade, image, 1.0) == reference.scan(cascade, image, 1.0)


@pytest.mark.parametrize("kind", ["table", "channels"])
@pytest.mark.parametrize(("offset", "above"), [(0.0, 0.0), (0.0, 1e-9), (250.0, 0.0)])
def test_soft_front_is_exact(kind, offset, above, rng, monkeypatch):
    """Also for a threshold that float32 would round down onto a sum, and for sums that outgrow float32."""
    monkeypatch.setattr("vj.detection.scanner._MAX_PACKED_AREA", 0)
    features = reference.random_cascade(rng, kind, stage_count=40).features[:90]
    tables = []
    for feature in features:
        values = offset + rng.integers(-999, 999, 16) / 1024
        tables.append(Table(feature, low=-1.0, scale=8.0, values=tuple(values.tolist())))
    image = reference.noise(rng, kind, 11, 40)
    stages = []
    for start in range(0, 90, 30):
        stages.append(Stage(tuple(tables[start : start + 30]), -1e6, carries=start > 0))
        sums = sorted(scan(Cascade((12, 9), tuple(stages), 3.0), image, 1.0).values())
        stages[-1] = replace(stages[-1], threshold=sums[len(sums) // 4] + above)
    cascade = Cascade((12, 9), tuple(stages), 3.0)
    assert len(tables) == 90
    assert flatten(cascade).front_runs == (2 if offset else 3)
    assert scan(cascade, image, 1.0) == reference.scan(cascade, image, 1.0)


def test_more_hits_than_the_first_buffer_holds(rng):
    lenient = Cascade((12, 9), (Stage((reference.random_learner(rng, (12, 9), "table"),), -9.0),), 0.0)
    assert len(scan(lenient, rng.integers(0, 256, (1008, 1011), np.uint8), 1.0)) == 1000 * 1000


@pytest.mark.parametrize("ratio", [0.3, 1.0, 1.37, 1.999, 2.0, 3.3])
def test_resampling_equals_reference_beyond_the_edge(ratio, rng):
    image = rng.integers(0, 256, (37, 83), np.uint8)
    octaves = octaves_of(image.shape, 1)
    width, height = round(83 / ratio) + 6, round(37 / ratio) + 6
    level = Level(octaves[0], ratio_x=ratio, ratio_y=ratio, left=-3, top=-3, width=width, rows=1, scale=ratio)
    [batch] = batches_of([level], 1.0)
    hit = np.zeros(1, HIT)
    hit["x"] = hit["y"] = -3
    [pixels] = windows_of(stack_octaves(image, octaves), batch, hit, (width, height))
    expected = reference.resample(image, ratio, ratio, range(-3, width - 3), range(-3, height - 3))
    assert np.array_equal(pixels, expected)


def test_octaves_are_means_of_four(rng):
    image = rng.integers(0, 256, (41, 70), np.uint8)
    octaves = octaves_of(image.shape, 3)
    pictures = stack_octaves(image, octaves)
    for start, width, height in octaves[1:]:
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        assert np.array_equal(pictures[start : start + width * height].reshape(height, width), image)


@pytest.mark.parametrize("kind", reference.KINDS)
def test_trainer_scores_equal_reference(kind, rng):
    cascade = reference.random_cascade(rng, kind)
    windows = reference.noise(rng, kind, 300, 9, 12)
    windows[:5] //= 64
    space = SampleSpace(cascade.window, Workers(2), tilted=True, gradients=True, colours=kind == "channels")
    scores = Samples(space, 300).fill(windows).scores(cascade)
    assert np.array_equal(scores, reference.cascade_sums(cascade, reference.as_windows(windows)))


@pytest.mark.parametrize(
    "setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_BOUNDSCHECK": "1"}], ids=["generic", "guarded"]
)
def test_under_other_compilation(setting):
    """All of this file and the networks' tests again, with eight lanes and no AVX, and with every access checked."""
    files = __file__, Path(__file__).with_name("test_networks.py")
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-k", "not other_compilation", *files]
    result = subprocess.run(
        command, env=os.environ | setting, cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-3000:]
