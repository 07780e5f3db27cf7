import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import cv2
import learned_names
import moving_faces
import numpy as np
import pytest

import vj.expression
from vj.expression.analysis import analyse, frame_files, frames_of
from vj.expression.furrows import NO_FURROWS, furrows_of
from vj.expression.geometry import COLUMNS, INNER_BROWS, FaceFrame, anchors_of, eye_line
from vj.expression.naming import FORMAT, load_naming
from vj.expression.parameters import PARAMETERS, parameters_of
from vj.expression.point_finder import PointFinder
from vj.expression.point_model import load_point_model, save_point_model
from vj.expression.point_training import read_points
from vj.expression.refinement import refined
from vj.expression.synthesis import expression_moves, moved
from vj.expression.unit_model import Example, UnitModel, fit_units, load_unit_model, save_unit_model
from vj.expression.units import UNITS, active_units, expression_of
from vj.formats.video.reading import read_frames
from vj.formats.video.writing import writing_video
from vj.kernels import screening
from vj.kernels.histograms import coded_costs

EYES_AND_MOUTH = 2 * np.array([203.5 + 101j, 246.5 + 103.5j, 224 + 146j]) - (130 + 0j)
ANY_UNIT = {25: True}
SHOWN = {"happiness": ({"smile": 0.8}, [12], 5), "surprise": ({"brows": 1}, [1, 2], 7), "neutral": ({}, [], 0)}


@pytest.fixture(scope="module")
def finder():
    return PointFinder()


@pytest.fixture(scope="module")
def face(astronaut, finder):
    image = cv2.resize(cv2.cvtColor(astronaut[:240, 65:385], cv2.COLOR_BGR2GRAY), None, fx=2, fy=2)
    return image, finder.find(image)


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("angle", [0, -25, 35])
def test_points_lie_on_the_face_at_any_tilt(face, finder, angle):
    turn = cv2.getRotationMatrix2D((320, 240), angle, 1)
    expected = np.column_stack([EYES_AND_MOUTH.real, EYES_AND_MOUTH.imag, np.ones(3)]) @ turn.T @ (1, 1j)
    assert np.abs(anchors_of(finder.find(cv2.warpAffine(face[0], turn, (640, 480)))) - expected).max() < 8


def test_refinement_brings_stray_points_back(face, rng):
    image, points = face
    strayed = points + 4 * np.exp(2j * np.pi * rng.random(len(points)))
    assert np.abs(refined(image, strayed, load_point_model().refinement) - points).mean() < 1.5


def test_a_furrow_is_measured_and_a_shadows_edge_is_not(face):
    points = FaceFrame.on_points(face[1], 192).inside(face[1])
    column = round(points[INNER_BROWS].mean().real)
    smooth, furrowed, shaded = np.full((3, 192, 192), 150, np.uint8)
    furrowed[:, column : column + 2] = 100
    shaded[:, column:] = 100
    brow, nose, cheek = furrows_of(furrowed, points) - furrows_of(smooth, points)
    assert brow > 0.15 and nose == cheek == 0
    assert furrows_of(shaded, points) == pytest.approx(furrows_of(smooth, points))


def test_parameters_ignore_the_heads_pose(face):
    assert np.abs(parameters_of(face[1] * (0.7 + 0.4j) + 50j, face[1])).max() < 1e-9


@pytest.mark.parametrize(
    ("movement", "units"), [({}, set()), ({"brows": 1}, {1, 2}), ({"jaw": 1.3}, {25, 26}), ({"smile": 0.8}, {12})]
)
def test_tracking_follows_known_motion(face, finder, rng, movement, units):
    frames, truths = zip(*moving_faces.sequence(*face, rng, **movement), strict=True)
    readings = list(analyse((("", frame) for frame in frames), finder, UnitModel()))
    assert np.abs(readings[-1].movement.points - truths[-1]).mean() < 0.03 * 86
    assert active_units(readings[-1].movement.units) == units
    assert units or [reading.status for reading in readings] == ["found"] + ["tracked"] * 30


@pytest.mark.parametrize(
    ("units", "name"),
    [
        ({1, 2, 4, 5}, "fear"),
        ({1, 2, 5}, "surprise"),
        ({6, 12, 25}, "happiness"),
        ({9}, "disgust"),
        ({25}, "neutral"),
        ({23, 24}, "anger"),
        ({1, 2, 4, 15}, "fear"),
        ({1, 4, 15}, "sadness"),
    ],
)
def test_the_rule_with_more_units_wins(units, name):
    assert expression_of(units) == name


def test_points_of_several_faces_and_of_none(run, face):
    small = np.pad(cv2.resize(face[0], None, fx=0.5, fy=0.5), ((120, 120), (0, 0)), "edge")
    cv2.imwrite("two.png", np.hstack([small, face[0]]))
    cv2.imwrite("none.png", face[0] * 0)
    result = run("express", "points", "two.png", "none.png", "--draw", "drawn")
    largest, none = table(result.stdout)
    assert list(largest) == ["image", *COLUMNS] and float(largest["lip_top_x"]) == pytest.approx(638, abs=8)
    assert none["lip_top_x"] == "" and "none.png: no face" in result.stderr and Path("drawn/two.png").exists()
    [second] = table(run("express", "points", "two.png", "--face", 2).stdout)
    assert float(second["lip_top_x"]) == pytest.approx(159, abs=5)
    assert "no face was found in any frame" in run("express", "run", "none.png", "-o", "a.csv", code=1).stderr
    assert not Path("a.csv").exists()


def test_face_that_leaves_is_lost_and_found_again(run, face):
    with writing_video(Path("clip.avi"), "clip.avi") as append:
        for shift in (0, 2, 4, 700, 700, 60, 62):
            append(
                cv2.cvtColor(
                    cv2.warpAffine(face[0], np.float32([[1, 0, shift], [0, 1, 0]]), (640, 480)), cv2.COLOR_GRAY2BGR
                ),
                None,
            )
    rows = table(run("express", "run", "clip.avi", "--draw", "drawn.mp4", "--plot", "plot.png").stdout)
    assert [row["status"] for row in rows] == ["found", "tracked", "tracked", "lost", "lost", "found", "tracked"]
    assert [row["expression"] for row in rows] == ["neutral"] * 3 + [""] * 2 + ["neutral"] * 2
    assert (rows[0]["units_from"], rows[0]["AU12"], rows[0]["AU6"]) == ("svm", "0", "0")
    assert list(rows[0].items())[-3:] == [("brow_furrows", "0.0"), ("nose_furrows", "0.0"), ("cheek_furrows", "0.0")]
    assert len(list(read_frames("drawn.mp4"))) == 7 and cv2.imread("plot.png").std() > 0
    Path("bad.mp4").write_text("no video")
    assert "bad.mp4: not a video" in run("express", "run", "bad.mp4", code=1).stderr


def test_training_and_evaluation_on_a_cohn_kanade_folder(run, face, rng):
    rows = ["Sequence;Person;Units;Expression"]
    for person in ("S001", "S002", "S003", "S004"):
        for number, (name, (movement, units, code)) in enumerate(SHOWN.items(), 1):
            images, facs, emotion = (
                Path("ck", part, person, f"00{number}") for part in ("cohn-kanade-images", "FACS", "Emotion")
            )
            for folder in (images, facs, emotion):
                folder.mkdir(parents=True)
            for frame, (image, _) in enumerate(moving_faces.sequence(*face, rng, 11, head=0.3, **movement)):
                cv2.imwrite(str(images / f"{person}_{frame}.jpg"), image)
            (facs / "facs.txt").write_text("".join(f"   {unit:.7e}   0.0000000e+00\n" for unit in units))
            (emotion / "emotion.txt").write_text(f"   {code:.7e}\n")
            rows.append(f"{images};{person};{'+'.join(f'AU{unit}' for unit in units)};{name.title()}")
    Path("sequences.csv").write_text("\n".join(rows))
    figures = json.loads(run("express", "eval", "ck", "--json").stdout)
    assert figures["units"]["12"] == {"present": 4, "found": 100, "false": 0, "from": "svm"}
    assert [figures["confusion"][name][name] for name in SHOWN] == [4, 4, 4]
    assert json.loads(run("express", "eval", "sequences.csv", "--json", "--kernel", "rbf").stdout) == figures
    run("express", "train", "ck", "--output", "units.json")
    last = table(run("express", "run", "ck/cohn-kanade-images/S001/001", "--model", "units.json").stdout)[-1]
    assert (last["expression"], last["units_from"], last["image"][-6:]) == (
        "happiness",
        "svm 1 2 12 + thresholds",
        "10.jpg",
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_stored_svm_learns_a_unit_that_thresholds_lack(kernel, rng):
    values = rng.normal(0, 0.05, (300, 12))
    model = fit_units([Example(row, NO_FURROWS, frozenset([6] if row[3] > 0 else [])) for row in values[:200]], kernel)
    assert np.mean([model.units(row)[6] == (row[3] > 0) for row in values[200:]]) > 0.9
    assert 6 not in UnitModel().units(values[0])


def test_own_point_model(run, face):
    cv2.imwrite("a.png", face[0])
    run("express", "points", "a.png", "--output", "points.csv")
    run("express", "train-points", "points.csv", "--views", 150, "--learners", 30, "--output", "own.json")
    run("express", "points", "a.png", "--point-model", "own.json", "--output", "again.csv")
    assert np.abs(read_points("again.csv")[0].points - face[1]).mean() < 3


def test_point_model_is_saved_as_it_was_stored(tmp_path):
    save_point_model(load_point_model(), tmp_path / "points.json")
    bundled = Path(vj.expression.__file__).with_name("points.json")
    assert json.loads((tmp_path / "points.json").read_text()) == json.loads(bundled.read_text())


def test_coded_costs_equal_reference(rng):
    codes = rng.integers(0, 16, (5, 99), np.uint8)
    weights = rng.random(99)
    costs = np.empty(2)
    coded_costs(codes, np.array([4, 1]), 30, weights, screening.GINI, np.empty((2, 16)), costs)
    for cost, row in zip(costs, codes[[4, 1]], strict=True):
        p, n = (np.bincount(row[part], weights[part], 16) for part in (slice(30), slice(30, None)))
        assert cost == pytest.approx((2 * p * n / (p + n + 1e-300)).sum())


def test_the_rest_of_vj_does_not_import_it():
    program = "import sys, vj, vj.cli.main; vj.Detector, vj.train, vj.evaluate; print('vj.expression' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_ranks_of_equal_faces_differ(face, finder):
    for shift in range(0, 40, 8):
        pair = np.hstack([face[0], np.roll(face[0], shift, axis=1)])
        assert abs(finder.find(pair, 1).mean() - finder.find(pair, 2).mean()) > 500


def test_small_face_in_a_large_picture(face, finder):
    small = cv2.resize(face[0], None, fx=0.28, fy=0.28, interpolation=cv2.INTER_AREA)
    assert np.abs(finder.find(np.pad(small, ((0, 200), (0, 6000)), "edge")) - 0.28 * face[1]).mean() < 2


def test_bundled_units_name_a_smile_and_raised_brows(face):
    model = load_unit_model()
    across = np.diff(anchors_of(face[1]))[0]
    for name, (movement, _, _) in SHOWN.items():
        points = face[1] + across * expression_moves(**movement)
        assert expression_of(active_units(model.units(parameters_of(points, face[1])))) == name
    assert sorted(model.svms) == sorted(UNITS)


def changes(**values):
    return np.array([values.get(name, 0.0) for name in PARAMETERS])


@pytest.mark.parametrize(
    ("name", "movement"),
    [("happiness", {"smile": 0.8}), ("surprise", {"brows": 1, "jaw": 1}), ("anger", {"frown": 1.5, "smile": -0.2})],
)
def test_the_direction_gives_the_name_and_the_size_gives_neutral(face, name, movement):
    change = parameters_of(face[1] + eye_line(face[1]) * expression_moves(**movement), face[1])
    names = [load_naming().name(strength * change, NO_FURROWS, ANY_UNIT) for strength in (0, 0.1, 1, 3)]
    assert names == ["neutral", "neutral", name, name]
    assert load_naming().name(change, NO_FURROWS, dict.fromkeys(UNITS, False)) == "neutral"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_nod_is_neutral(sign):
    lips = changes(left_corner_lift=0.07, right_corner_lift=0.07, upper_lip_lift=0.11, lower_lip_lift=0.1)
    eyes = changes(inner_brow_height=0.065, outer_brow_height=0.04, upper_lid_lift=0.014, lower_lid_lift=0.01)
    assert load_naming().name(sign * (eyes + lips), NO_FURROWS, ANY_UNIT) == "neutral"


def test_a_blink_and_a_shadow_are_neutral():
    naming = load_naming()
    blink = changes(eye_opening=-0.11, upper_lid_lift=-0.1, lower_lid_lift=0.01)
    assert naming.name(blink, NO_FURROWS, ANY_UNIT) == "neutral"
    assert naming.name(changes(), np.full(3, 0.2), ANY_UNIT) == "neutral"


def test_only_the_bundled_model_uses_the_learned_names(run, face):
    """No rule names an open mouth."""
    Path("frames").mkdir()
    for number, share in enumerate(np.linspace(0, 1.3, 10)):
        cv2.imwrite(f"frames/{number}.png", moved(*face, expression_moves(jaw=share))[0])
    Path("sequences.csv").write_text("sequence,person,units,expression\nframes,1,25+26,surprise\n")
    save_unit_model(UnitModel({25: load_unit_model().svms[25]}), "own.json")

    def names(*flags):
        last = table(run("express", "run", "frames", *flags).stdout)[-1]
        confusion = json.loads(run("express", "eval", "sequences.csv", "--json", *flags).stdout)["confusion"]
        assert confusion["surprise"][last["expression"]] == 1
        return last["expression"], expression_of({unit for unit in UNITS if last[f"AU{unit}"] == "1"})

    assert names("--model", "bundled")[0] == "surprise"
    for flags in (["--model", "bundled", "--rules"], ["--thresholds"], ["--model", "own.json"]):
        name, by_rules = names(*flags)
        assert name == by_rules
    assert names("--thresholds")[0] == "neutral"
    frames = list(frames_of(frame_files(["frames"])))
    assert list(analyse(frames, PointFinder()))[-1].movement.expression == "surprise"
    assert "surprise" in run("express", "eval", "sequences.csv", "--thresholds").stdout


@pytest.fixture
def examples(rng):
    """Each expression lies along an axis of its own, and resting faces vary little."""
    names = np.tile(learned_names.POSED, 5)
    measures = np.tile(np.eye(6, 15), (5, 1)) * rng.uniform(0.1, 0.3, (30, 1)) + 0.1 * (np.arange(15) == 6)
    real = learned_names.Pairs(measures + rng.normal(0, 0.002, (30, 15)), names, np.repeat(list("abcde"), 6))
    resting = learned_names.Pairs(rng.normal(0, 0.005, (200, 15)), np.full(200, "neutral"), np.full(200, ""))
    return learned_names.Examples(real, real, learned_names.joined(real._replace(people=np.full(30, "")), resting))


def test_a_naming_is_learned_and_stored(examples):
    naming = FORMAT.decode(FORMAT.encode(learned_names.fit(examples.real, examples.generated)))
    said = np.array([naming.name(row[:12], row[12:], ANY_UNIT) for row in examples.generated.measures])
    assert list(said[:30]) == list(examples.real.names)
    assert np.mean(said[30:] == "neutral") == pytest.approx(learned_names.RESTING_KEPT, abs=0.01)
    assert "IMPA" in load_naming().credit == learned_names.CREDIT


def test_a_person_who_is_left_out_is_not_learned_from(examples, monkeypatch):
    learned_from = []
    monkeypatch.setattr(learned_names, "fit", lambda real, _: learned_from.append(set(real.people)) or load_naming())
    learned_names.names_when_left_out(examples)
    assert sorted("".join(set("abcde") - people) for people in learned_from) == list("abcde")


def test_a_cut_to_another_person_is_noticed(data, finder):
    first, other = (cv2.imread(str(path), 0) for path in sorted((data / "points/london/neutral_front").iterdir())[:2])
    readings = analyse((("", frame) for frame in (first, first, other, other, first)), finder)
    assert [reading.status for reading in readings] == ["found", "tracked", "lost", "lost", "found"]


def test_stranger_elsewhere_is_not_taken_up(data, finder):
    first, other = (cv2.imread(str(path), 0) for path in sorted((data / "points/london/neutral_front").iterdir())[:2])
    blank = np.full_like(first, 230)
    frames = [np.hstack(pair) for pair in ((first, blank), (blank, other), (blank, first))]
    readings = analyse((("", frame) for frame in frames), finder)
    assert [reading.status for reading in readings] == ["found", "lost", "found"]


def test_outputs_of_runs_are_not_mixed(run, face):
    Path("frames").mkdir()
    for number in range(3):
        cv2.imwrite(f"frames/{number}.png", face[0])
    run("express", "run", "frames", "--draw", "drawn")
    run("express", "run", "frames", "--draw", "drawn")
    run("express", "run", "frames/0.png", "--draw", "drawn")
    assert [path.name for path in Path("drawn").glob("*.png")] == ["frame-000000.png"]
    for _ in range(2):
        assert len(table(run("express", "run", "frames", "--plot", "frames/plot.png").stdout)) == 3
