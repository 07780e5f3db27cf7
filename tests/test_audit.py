import csv

import numpy as np
import pytest
import scenes
from test_pretrained import trunk_file  # noqa: F401

from vj.audit.suspects import Problem, suspects_in
from vj.formats.annotations import read_labels
from vj.training.verifier.pictures import LabelledPicture

HERE = [10, 10, 40, 40]


def verdicts(*rows):
    """Each is a box, the chances near and fit, and the first of two classes' probability."""
    return np.array([[*box, near, fit, 0, first, 1 - first] for box, near, fit, first in rows], float).reshape(-1, 9)


def problems(boxes, groups, looks, ignored=()):
    picture = LabelledPicture(
        None, np.reshape(boxes, (-1, 4)).astype(float), np.zeros(len(boxes), int), np.reshape(ignored, (-1, 4))
    )
    return [suspect.problem for suspect in suspects_in(picture, "ab", groups, looks, looks) if suspect.suspicion > 0.3]


def test_each_problem_is_named_once_and_a_right_label_never():
    sure = verdicts((HERE, 0.99, 0.99, 0.99))
    assert problems([HERE], sure, sure) == []
    assert problems([], verdicts(), verdicts()) == []
    assert problems([], sure, verdicts()) == [Problem.MISSING]
    assert problems([], sure, verdicts(), ignored=[0, 0, 300, 300]) == []
    assert problems([HERE], sure, verdicts((HERE, 0.99, 0.99, 0.01))) == [Problem.WRONG_CLASS]
    assert problems([[30, 10, 40, 40]], sure, verdicts((HERE, 0.99, 0.1, 0.99))) == [Problem.MISPLACED]


@pytest.fixture
def spoiled(tmp_path):
    """Labels in which the first box is missing, and the second has another class."""
    scenes.write_streets(tmp_path / "streets", 24, np.random.default_rng(0))
    pictures = read_labels(tmp_path / "streets").pictures
    rows = [[str(picture.path), *item.box, item.label] for picture in pictures for item in picture.annotations]
    rows[1][-1] = next(row[-1] for row in rows if row[-1] != rows[1][-1])
    with open(tmp_path / "labels.csv", "w", newline="") as file:
        csv.writer(file).writerows([["image", "x", "y", "width", "height", "label"], *rows[1:]])
    (tmp_path / "short.yaml").write_text("{verifier: {steps: 400}, cascade: {max_learners: 12}}")
    return rows


def test_planted_errors_come_first(run, spoiled, tmp_path):
    run(*"audit --positives labels.csv --report audit --config short.yaml --no-pretrained".split())
    suspects = list(csv.DictReader((tmp_path / "audit" / "suspects.csv").read_text().splitlines()))
    missing, wrong = (next(row for row in suspects if row["problem"] == name) for name in ("missing", "wrong class"))
    assert missing["image"] == spoiled[0][0] and float(missing["suggested_x"]) == pytest.approx(spoiled[0][1], abs=8)
    assert (wrong["image"], float(wrong["x"]), wrong["label"]) == (spoiled[1][0], spoiled[1][1], spoiled[1][-1])
    assert (tmp_path / "audit" / "index.html").read_text().count("<figure>") == len(suspects)


def test_with_a_trunk_each_picture_is_checked_once(run, spoiled, tmp_path, trunk_file, monkeypatch):  # noqa: F811
    checked = []
    monkeypatch.setattr("vj.audit.second_opinion.suspects_in", lambda picture, *_: checked.append(picture) or [])
    (tmp_path / "short.yaml").write_text("{verifier: {steps: 20}, cascade: {max_learners: 6}}")
    run(*"audit --positives labels.csv --report audit --config short.yaml --trunk".split(), trunk_file)
    assert len({id(picture) for picture in checked}) == len(checked) == len({row[0] for row in spoiled[1:]})
    assert "Perhaps missing: 0" in (tmp_path / "audit" / "index.html").read_text()
