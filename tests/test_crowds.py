"""No count ends a list: what is found in a place does not depend on the rest of the picture."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes

import vj
from vj.errors import GreyPictureWarning
from vj.model.boxes import overlaps

STORED = Path(__file__).with_name("fixtures") / "model-2.json"


def mosaic(parts, side):
    return np.vstack([np.hstack(parts[row * side : (row + 1) * side]) for row in range(side)])


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_a_stored_model_finds_in_a_mosaic_what_it_finds_in_the_parts(rng, preset):
    detector = vj.Detector(STORED, preset)
    streets = [scenes.street(rng, 3)[0] for _ in range(49)] * 4
    in_parts = 4 * sum(len(detector.detect(street)) for street in streets[:49])
    assert in_parts > 400
    assert len(detector.detect(mosaic(streets, 14))) == pytest.approx(in_parts, rel=0.02)


def test_every_face_of_a_crowd_is_found(astronaut):
    head = cv2.resize(astronaut[20:220, 130:330], (64, 64), interpolation=cv2.INTER_AREA)
    assert len(vj.Detector().detect(mosaic([head] * 1600, 40))) == pytest.approx(1600, rel=0.02)


@pytest.mark.parametrize("model", [STORED, "face-multiview"])
def test_padding_changes_nothing(model, astronaut, rng):
    picture = np.hstack([astronaut[:240, 100:350], scenes.street(rng, 3)[0][:240]])
    picture = np.pad(picture, ((0, 400), (0, 400), (0, 0)), constant_values=128)
    padded = np.pad(picture, ((0, 1500), (0, 2000), (0, 0)), constant_values=128)
    detector = vj.Detector(model)
    found, again = detector.detect(picture), detector.detect(padded)
    assert len(found)
    assert (again.boxes.tolist(), again.scores.tolist()) == (found.boxes.tolist(), found.scores.tolist())


def orchard(rng, folder, count):
    """Apples, of which some are also bruised, and in every sixth picture a far smaller cherry."""
    folder.mkdir()
    rows = ["image,x,y,width,height,label"]
    for number in range(count):
        picture = rng.integers(90, 130, (130, 260, 3), np.uint8)
        for x in (35, 100, 165):
            y = int(rng.integers(35, 95))
            cv2.circle(picture, (x, y), 26, (40, 190, 60), -1)
            labels = ["apple", "bruised"][: 1 + int(rng.integers(2))]
            if "bruised" in labels:
                cv2.circle(picture, (x, y), 11, (20, 30, 50), -1)
            rows += [f"{number}.png,{x - 26},{y - 26},52,52,{label}" for label in labels]
        if number % 6 == 0:
            cv2.circle(picture, (230, 60), 8, (30, 30, 230), -1)
            rows.append(f"{number}.png,222,52,16,16,cherry")
        cv2.imwrite(str(folder / f"{number}.png"), picture)
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def fruit(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("fruit"), np.random.default_rng(0)
    (folder / "short.yaml").write_text("verifier: {steps: 200}\ncascade: {max_learners: 16}")
    dataset = vj.prepare(orchard(rng, folder / "train", 36), None, folder / "dataset")
    vj.save_model(vj.train(dataset, config=folder / "short.yaml"), folder / "model.json")
    orchard(rng, folder / "test", 12)
    return folder


def test_a_box_with_two_classes_is_found_under_both_and_a_rare_small_class_is_reached(fruit, run):
    required = ["recall=100", "false_positives=1", "ap:cherry=0.99"]
    run("eval", "--truth", fruit / "test", "--model", fruit / "model.json", *(f"--require={x}" for x in required))
    found = vj.Detector(fruit / "model.json").detect(fruit / "test" / "1.png")
    bruised, apples = found.boxes[found.labels == "bruised"], found.boxes[found.labels == "apple"]
    assert len(apples) == 3 and (overlaps(bruised, apples).max(axis=1) == 1).all()


def test_a_colour_model_says_when_it_is_given_only_grey(fruit, run):
    grey = cv2.imread(str(fruit / "test" / "1.png"), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite("grey.png", grey)
    cv2.imwrite("as-colour.jpg", np.dstack([grey] * 3))
    model = ["--model", fruit / "model.json"]
    assert run("detect", "grey.png", "as-colour.jpg", *model).stderr.count("learned from colour") == 1
    assert "colour" not in run("detect", "grey.png", fruit / "test" / "1.png", *model).stderr
    assert "colour" not in run("detect", "grey.png", "--model", "face").stderr
    with pytest.warns(GreyPictureWarning):
        vj.Detector(fruit / "model.json").detect(grey)
