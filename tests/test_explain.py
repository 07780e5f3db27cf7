import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import reference
import scenes
from platforms import as_markup

import vj
from vj.explain import figures
from vj.explain.page import page
from vj.explain.story import Story
from vj.explain.window import Window
from vj.model.cascade import features_of
from vj.model.model import Model
from vj.model.scan_settings import ScanSettings

FACE = np.array([178.0, 72, 96, 96])


@pytest.mark.parametrize("kind", ["table", "tilted", "lbp", "channels"])
def test_a_windows_numbers_are_those_of_the_reference(kind, rng):
    cascade = reference.random_cascade(rng, kind, rejected=0)
    pixels = reference.noise(rng, kind, *cascade.window[::-1])
    window = Window(cascade, pixels, np.zeros(4), feature_scale=1)
    windows = reference.as_windows(pixels[None])
    for learner in cascade.learners[:6]:
        feature = features_of(learner)[0]
        assert window.value(feature) == pytest.approx(reference.feature_values(feature, windows)[0], rel=1e-4, abs=1e-5)
        assert window.vote(learner) == pytest.approx(reference.learner_outputs(learner, windows)[0])
    assert window.sums()[0] == pytest.approx(sum(map(window.vote, cascade.stages[0].learners)))


@pytest.mark.parametrize("plan", ["pyramid", "opencv", "scaled"])
def test_the_survey_agrees_with_the_detector_and_with_single_windows(plan, rng):
    cascade = reference.random_cascade(rng, "stump", rejected=0.5)
    detector = vj.Detector(Model(cascade, {"balanced": ScanSettings(plan=plan)}), min_size=15)
    story = Story(detector, reference.noise(rng, "stump", 60, 70))
    [survey] = story.surveys
    assert survey.survivors[-1] == len(story.unmerged) > 0
    assert story.best_window(story.unmerged[0]).lost_at() is None
    assert survey.rejected_window().lost_at() == 1


@pytest.mark.parametrize(
    ("settings", "box", "answer"),
    [
        ({}, FACE, "It was found"),
        ({"threshold": 1000}, FACE, "Excluded by the threshold"),
        ({"min_neighbors": 1000}, FACE, "Excluded by --min-neighbors"),
        ({"min_size": 200}, FACE, "the scan starts at 200"),
        ({"max_size": 50}, FACE, "the scan ends at 50"),
        ({}, np.array([300.0, 300, 100, 100]), "Lost at stage"),
    ],
)
def test_why_an_object_was_not_found(settings, box, answer, astronaut):
    assert answer in Story(vj.Detector("face", "fast", **settings), astronaut).why(box)


def test_the_page_needs_no_other_file_and_keeps_names_as_text(run, rng):
    picture, [(box, name)] = scenes.street(rng, 1)
    markup = as_markup("i")
    cv2.imwrite(f"{markup}.png", picture)
    model = Path(__file__).with_name("fixtures") / "model-2.json"
    result = run("explain", f"{markup}.png", "--model", model, "--output", "page", "--box", ",".join(map(str, box)))
    html = Path("page/index.html").read_text("utf-8")
    assert f"found as {name}" in result.output and "The verifier" in html
    assert markup not in html and html.count("src=") == html.count('src="data:') > 15


@pytest.mark.parametrize("shape", [(1, 1), (90, 90)])
def test_a_picture_with_nothing_to_scan(shape, run):
    cv2.imwrite("flat.png", np.zeros(shape, np.uint8))
    result = run("explain", "flat.png", "--model", "face", "--output", "page", "--box", "0,0,40,40")
    assert ("too flat" if shape[0] > 1 else "Excluded by size") in result.output


def test_a_box_that_is_tighter_than_the_models_is_still_found(astronaut):
    assert "It was found" in Story(vj.Detector(), astronaut).why(np.array([198.0, 92, 54, 64]))


@pytest.mark.parametrize("model", ["face", "face-multiview", Path(__file__).with_name("fixtures") / "model-3.json"])
def test_the_text_agrees_with_the_figures_and_the_score(model, astronaut, rng):
    picture = astronaut if isinstance(model, str) else scenes.street(rng, 2)[0]
    story = Story(vj.Detector(model), picture)
    text = " ".join(page(story, "", None).decode().split())

    def numbers(pattern):
        return [float(number) for number in re.search(pattern, text).groups()]

    drawn, levels = numbers(r"(\d+) of the (\d+) levels")
    is_gap = (figures.pyramid_figure(picture, story.surveys[0]) == 255).all(axis=(0, 2))
    assert (np.diff(is_gap.astype(int)) == 1).sum() == drawn and [levels] == numbers(r"(\d+) sizes of window")
    boxes = {thing.box for thing in story.everything}
    assert numbers(r"(\d+) merged boxes, (\d+) are") == [len(boxes), len(story.found)]

    best = story.found.scores[0]
    if not story.detector.model.verifier:
        terms, total = re.search(r"fewer: (.*?) = ([\d.]+\d)", text).groups()
        assert sum(map(float, terms.split("+"))) == pytest.approx(best, abs=0.05) == float(total)
        return
    fit, worst, votes, free, certainty = numbers(r"root of (\S+) x \S+ x (\S+) x \((\S+) \+ (\S+)\).*? = (\S+\d)")
    assert np.cbrt(fit * fit * worst * (votes + free) / (votes + 1)) == pytest.approx(certainty, abs=0.003)
    [raw] = numbers(r"that is (0\.\d+)") if len(story.found.classes) > 1 else [certainty]
    threshold, score = numbers(r"suited training, (\S+), .*? gives (\d\.\d+)")
    odds = raw / (1 - raw) * (1 - threshold) / threshold
    assert odds / (1 + odds) == pytest.approx(score, abs=0.003) == best
