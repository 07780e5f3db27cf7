import cv2
import numpy as np
import pytest

import vj
from vj.evaluation.curve import Curve

HEADER = "image,x,y,width,height,score\n"


@pytest.fixture
def score(tmp_path):
    """Evaluate detections against a truth file, beside blank pictures of the given names."""

    def call(truth, detections, pictures=("a.png",), truth_name="truth.txt", **options):
        for name in pictures:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            cv2.imwrite(str(tmp_path / name), np.zeros((200, 200), np.uint8))
        (tmp_path / truth_name).write_text(truth)
        (tmp_path / "found.csv").write_text(HEADER + detections)
        return vj.evaluate(tmp_path / truth_name, detections=tmp_path / "found.csv", **options).summary()

    return call


def test_curve_by_hand():
    curve = Curve.of(np.array([9.0, 8, 7, 7, 5]), np.array([True, False, True, False, True]), objects=4)
    assert [curve.recall_at(count) for count in (0, 1, 2)] == [0.25, 0.25, 0.75]
    assert curve.recall_at_equal_error == 0.5
    assert curve.average_precision == pytest.approx(0.25 * (1 + 0.6 + 0.6))
    assert curve.at_threshold(7) == (0.5, 2)


def test_second_box_on_an_object_is_false(score):
    assert score("a.png 1 10 10 40 40", "a.png,10,10,40,40,2\na.png,11,11,40,40,1\n")["all"] == {
        "recall": 100,
        "false_positives": 1,
    }


@pytest.mark.parametrize(("overlap", "recall"), [(None, 0), (0.4, 100)])
def test_overlap_rule(score, overlap, recall):
    assert score("a.png 1 10 10 40 40", "a.png,26,10,40,40,1\n", overlap=overlap)["all"]["recall"] == recall


@pytest.mark.parametrize(
    ("box", "recall"), [("33,33,54,54", 100), ("49,33,54,54", 100), ("50,33,54,54", 0), ("19,19,82,82", 0)]
)
def test_mit_cmu_rule(score, box, recall):
    figures = score("a.png 50 53.33 70 53.33 60 63 52 73.33 60 73.33 68 73.33", f"a.png,{box},1\n")
    assert (figures["protocol"], figures["all"]["recall"]) == ("mit-cmu", recall)


def test_mit_cmu_counts_unlisted_pictures_and_spares_upside_down_faces(score):
    truth = "a.png 50 53 70 53 60 63 52 73 60 73 68 73\na.png 170 153 150 153 160 143 168 133 160 133 152 133"
    figures = score(truth, "a.png,133,119,54,54,1\nb.png,0,0,30,30,1\n", pictures=("a.png", "b.png"))
    assert (figures["images"], figures["objects"], figures["all"]) == (2, 1, {"recall": 0, "false_positives": 1})


@pytest.mark.parametrize(("tall", "recall"), [(False, 0), (True, 100)])
def test_fddb_rule(score, tall, recall):
    figures = score("a\n1\n60 30 1.5708 100 100  1\n", "a.png,75,75,50,50,1\n", tall=tall)
    assert (figures["protocol"], figures["all"]["recall"]) == ("fddb", recall)


@pytest.mark.parametrize(("box", "recall"), [("19,20,100,40", 100), ("-5,31,100,40", 0), ("-20,14,130,52", 0)])
def test_uiuc_rule(score, box, recall):
    figures = score("0: (20,-5)\n", f"test-0.pgm,{box},1\n", pictures=("test-0.pgm",))
    assert (figures["protocol"], figures["all"]["recall"]) == ("uiuc", recall)


def test_no_detections_is_zero(score):
    assert score("a.png 1 10 10 40 40", "")["average_precision"] == 0


def test_names_match_by_their_ending(score):
    truth, pictures = "x/a.png 1 10 10 40 40\ny/a.png 1 90 90 40 40", ("x/a.png", "y/a.png")
    assert score(truth, "C:\\old\\Y\\A.PNG,90,90,40,40,1\n", pictures)["all"] == {"recall": 50, "false_positives": 0}
    with pytest.raises(vj.VjError, match=r"found\.csv:2: 'a\.png' could be"):
        score(truth, "a.png,90,90,40,40,1\n", pictures)
    with pytest.raises(vj.VjError, match=r"found\.csv:2: 'b\.png' is not a picture"):
        score(truth, "b.png,90,90,40,40,1\n", pictures)


@pytest.mark.parametrize(
    ("folder", "protocol", "images", "objects"),
    [
        ("test/mit-cmu", None, 130, 507),
        ("test/mit-cmu/list.html", None, 130, 507),
        ("test/mit-cmu", "rotated", 50, 223),
        ("test/mit-cmu/truth_rotated.txt", None, 50, 223),
        ("test/fddb-dev", None, 560, 1015),
        ("uiuc-cars/single", None, 170, 200),
        ("uiuc-cars/multi", None, 108, 139),
    ],
)
def test_published_sets_are_read_whole(data, tmp_path, folder, protocol, images, objects):
    (tmp_path / "none.csv").write_text(HEADER)
    figures = vj.evaluate(data / folder, detections=tmp_path / "none.csv", protocol=protocol).summary()
    assert (figures["images"], figures["objects"]) == (images, objects)


def test_links_to_one_file_are_separate_pictures(score, tmp_path):
    for name in ("b.png", "c.png"):
        (tmp_path / name).symlink_to("a.png")
    found = f"{tmp_path}/b.png,10,10,40,40,1\n{tmp_path}/c.png,90,90,40,40,1\n"
    assert score("b.png 1 10 10 40 40\nc.png 1 90 90 40 40", found)["all"] == {"recall": 100, "false_positives": 0}


@pytest.mark.parametrize("protocol", ["overlap", "voc", "coco", "mit-cmu", "uiuc"])
def test_a_detection_finds_only_objects_of_its_own_picture(tmp_path, protocol):
    """There are enough pairs to be tried in several parts."""
    rows = [f"{picture}.jpg,{50 * place},{50 * picture},40,40" for picture in range(4) for place in range(90)]
    strays = [f"{(picture + 1) % 4}.jpg,0,{50 * picture},40,40,0.9" for picture in range(4)]
    (tmp_path / "truth.csv").write_text("\n".join(["image,x,y,width,height", *rows]))
    found = ["image,x,y,width,height,score", *strays, *(f"{row},0.5" for row in reversed(rows))]
    (tmp_path / "found.csv").write_text("\n".join(found))
    result = vj.evaluate(tmp_path / "truth.csv", detections=tmp_path / "found.csv", protocol=protocol)
    assert result.summary()["all"] == {"recall": 100, "false_positives": 4}
    assert [(row.found, row.false_alarms) for row in result.picture_errors] == [(90, 1)] * 4
