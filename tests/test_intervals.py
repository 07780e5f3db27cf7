"""The 95% intervals of average precision."""

import json
from pathlib import Path

import numpy as np
import pytest

import vj
from vj.evaluation.curve import Curve
from vj.evaluation.intervals import Tally, resample


def tally(rng, pictures, per_picture=3):
    """A picture's objects are easy or hard together, so resampling objects would give too narrow an interval."""
    objects = np.repeat(np.arange(pictures), per_picture)
    false = rng.integers(pictures, size=len(objects))
    scores = np.r_[1 + rng.normal(size=pictures)[objects], rng.normal(size=len(false))]
    return Tally(scores, np.arange(len(scores)) < len(objects), np.r_[objects, false], objects)


def figure(tally):
    return Curve.of(tally.scores, tally.is_hit, len(tally.object_pictures)).average_precision


def interval(tally, pictures):
    return resample({"": tally}, {"": figure(tally)}, pictures).mean


def test_the_interval_holds_the_true_figure_about_19_times_in_20(rng):
    true = figure(tally(rng, 100_000))
    intervals = [interval(tally(rng, 30), 30) for _ in range(200)]
    assert 0.9 <= np.mean([low <= true <= high for low, high in intervals]) <= 0.99


def test_grouped_pictures_and_a_thinned_curve_give_the_true_spread(rng):
    spread = np.std([figure(tally(rng, 2000)) for _ in range(200)])
    low, high = interval(tally(rng, 2000), 2000)
    assert high - low == pytest.approx(2 * 1.96 * spread, rel=0.2)


def write(objects, found):
    header = "image,x,y,width,height,label"
    Path("truth.csv").write_text("\n".join([header, *(f"{name}.png,0,0,9,9,{label}" for name, label in objects)]))
    rows = (f"{name}.png,0,0,9,9,{label},1" for name, label in found)
    Path("found.csv").write_text("\n".join([f"{header},score", *rows]))


def test_every_output_has_the_same_intervals_with_a_rare_and_a_never_found_class(run):
    dogs = [(number, "dog") for number in range(20)]
    write([*dogs, (20, "emu"), (21, "cat"), (22, "cat")], [*dogs, (20, "emu")])
    result = vj.evaluate("truth.csv", detections="found.csv")
    assert result.intervals["emu"] is None
    assert 0.8 < result.intervals["dog"].low < 0.95 and result.intervals["dog"].high == 1
    assert result.intervals["cat"].low == 0 and result.intervals["cat"].high > 0.5
    assert result.interval.low < 0.5 and result.interval.high > 0.8

    printed = run("eval", "--truth", "truth.csv", "--detections", "found.csv", "--report", "report").stdout
    summary = json.loads(Path("report/summary.json").read_text())
    for figures, ends in ((summary, result.interval), (summary["classes"]["dog"], result.intervals["dog"])):
        assert figures["average_precision_interval"] == pytest.approx(ends, abs=1e-4)
        text = "{:.3f} to {:.3f}".format(*figures["average_precision_interval"])
        assert text in printed and text in Path("report/index.html").read_text("utf-8")


def test_one_picture_has_no_interval(run):
    write([(1, "dog")], [(1, "dog")])
    assert vj.evaluate("truth.csv", detections="found.csv").interval is None
    assert "interval" not in run("eval", "--truth", "truth.csv", "--detections", "found.csv").stdout
