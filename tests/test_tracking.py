"""Tracks, their numbers and their counts, from boxes that these tests make up."""

import itertools
import tracemalloc

import cv2
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import vj
from vj.batch.lines import Passer
from vj.batch.tallies import Places, Tally
from vj.detection.tracking.matching import Pairs, best_pairs, neighbours
from vj.detection.tracking.numbering import Scanned, numbered
from vj.detection.tracking.tracker import LONGEST_GAP
from vj.detection.zones import are_inside
from vj.formats.frames import Frame
from vj.model.boxes import clipped

BLANK = np.zeros((400, 640), np.uint8)


def scanned(number, boxes, labels=None, is_sure=True, pixels=BLANK):
    """As a detector would give them: cut to the picture, and only if half of them is in it."""
    boxes = np.reshape(boxes, (-1, 4)).astype(float)
    found = vj.Detections.of(clipped(boxes, BLANK.shape), np.ones(len(boxes)), labels=labels)
    found = found[(2 * found.boxes[:, 2:] > boxes[:, 2:]).all(axis=1)]
    return Scanned(Frame(number, pixels), found, np.full(len(found), is_sure), None)


def numbers_in(frames):
    return [found.tracks.tolist() for found, _ in numbered(frames)]


def count_of(frames):
    return len(set(itertools.chain(*numbers_in(frames))))


def test_assignment_is_optimal(rng):
    for _ in range(30):
        gains = rng.uniform(0, 8, (7, 9)) * (rng.random((7, 9)) < 0.3)
        rows, columns = gains.nonzero()
        chosen = best_pairs(Pairs(rows, columns, gains[rows, columns], rows >= 0))
        assert len(set(chosen.rows)) == len(set(chosen.columns)) == len(chosen.rows)
        assert chosen.gains.sum() == pytest.approx(gains[linear_sum_assignment(gains, maximize=True)].sum(), abs=0.01)


def test_neighbours_are_those_of_all_pairs(rng):
    centres, reaches, points = rng.uniform(0, 100, (40, 2)), rng.uniform(0, 20, (40, 2)), rng.uniform(0, 100, (60, 2))
    expected = np.argwhere((np.abs(points - centres[:, None]) <= reaches[:, None]).all(axis=2))
    assert sorted(np.column_stack(neighbours(centres, reaches, points)).tolist()) == expected.tolist()


def test_objects_keep_their_numbers_through_a_gap_and_a_crossing():
    ways = [[(10 + 8 * n, 100, 40, 40), (490 - 8 * n, 110, 40, 40)][: 1 if 5 <= n < 22 else 2] for n in range(55)]
    assert numbers_in(map(scanned, range(55), ways)) == [[1, 2][: len(boxes)] for boxes in ways]


@pytest.mark.parametrize(("gap", "count"), [(LONGEST_GAP, 1), (LONGEST_GAP + 1, 2)])
def test_the_longest_gap(gap, count):
    assert count_of(scanned(n, [] if 5 <= n < 5 + gap else (99, 99, 40, 40)) for n in range(45)) == count


@pytest.mark.parametrize("pace", [0.25, 1, 1.2, 2])
@pytest.mark.parametrize("count", [1, 60])
def test_a_belt_with_jolts_misses_and_dropped_frames(rng, pace, count):
    places = rng.permutation(list(itertools.product(range(0, 1500, 50), range(40, 320, 50))))[:count]
    corners = places + rng.uniform(-8, 8, (count, 2)) - (places[:, 0].max() + 50, 0)
    frames = []
    for number in range(int(2300 / (30 * pace))):
        is_troubled = count > 1 and rng.random() < 0.1
        corners = corners + (30 * pace, 0) + (rng.uniform(-1, 1, 2) * (35, 8) if is_troubled else 0)
        seen = corners[rng.random(count) > 0.05]
        if number % 13 != 12:
            frames.append(scanned(number, np.hstack([seen + rng.normal(0, 1, seen.shape), np.full_like(seen, 30)])))
    assert count_of(frames) == count


def test_the_pixels_tell_of_a_knock_that_a_lone_box_cannot(rng):
    scene = cv2.GaussianBlur(rng.integers(0, 256, (400, 900), np.uint8), (0, 0), 3)

    def frames(shows_it):
        for number in range(12):
            jump = 150 * (number > 5)
            yield scanned(number, (300 - jump, 99, 30, 30), pixels=scene[:, jump * shows_it :][:, :640].copy())

    assert (count_of(frames(True)), count_of(frames(False))) == (1, 2)


def test_a_newcomer_does_not_inherit_the_number_of_one_who_left():
    lefts = [*range(520, 660, 10), *[700] * 8, *range(650, 520, -10)]
    assert count_of(scanned(number, (left, 99, 40, 40)) for number, left in enumerate(lefts)) == 2


def test_a_flicker_is_left_out_and_weak_boxes_only_carry_on():
    box, other = (99, 99, 40, 40), (400, 300, 40, 40)
    assert numbers_in(scanned(n, [box, other] if n in (4, 5) else box) for n in range(12)) == [[1]] * 12
    assert numbers_in(scanned(n, box, is_sure=n < 3) for n in range(50)) == [[1]] * 50
    assert count_of(scanned(n, box, is_sure=n == 3) for n in range(50)) == 0


@pytest.mark.parametrize(("speed", "count"), [(170, 2), (100, 1)])
def test_a_weak_second_sighting_is_enough_only_for_an_object_that_is_soon_gone(speed, count):
    def frame(number):
        boxes = [(speed * number, 50, 90, 90), (speed * number, 300, 90, 90)]
        both = scanned(number, boxes[: 2 if number in (2, 3) else 1])
        return both._replace(is_sure=(np.arange(len(both.found)) == 0) | (number == 2))

    assert count_of(map(frame, range(6))) == count


@pytest.mark.parametrize("size", [60, 120])
def test_flickers_in_two_frames_do_not_pass_for_one_fast_object(rng, size):
    corners = rng.uniform((0, 0), (640 - size, 400 - size), (300, 2))
    assert count_of(scanned(n, (*corner, size, size) if n % 6 < 2 else []) for n, corner in enumerate(corners)) == 0


def test_a_frame_waits_only_for_its_newcomers():
    taken = []
    frames = (taken.append(number) or scanned(number, (99, 99, 40, 40)) for number in range(6))
    assert [taken[-1] for _ in numbered(frames)] == [2, 2, 2, 3, 4, 5]


def test_boxes_are_steadied_and_a_class_does_not_flicker(rng):
    shaky = np.array([100, 100, 80, 80]) + rng.integers(-4, 5, (200, 4))
    frames = (scanned(n, box, labels=["cat" if n % 9 == 8 else "dog"]) for n, box in enumerate(shaky))
    followed = vj.Detections.joined([found for found, _ in numbered(frames)])
    assert np.abs(np.diff(followed.boxes, axis=0)).mean() < 0.7 * np.abs(np.diff(shaky, axis=0)).mean()
    assert {(thing.track, thing.label) for thing in followed} == {(1, "dog")}


def test_a_long_run_forgets_what_has_gone():
    frames = (scanned(n, (n % 10 * 70 - 20, 50 + n // 10 % 2 * 200, 50, 50)) for n in range(3001))
    tally = Tally(Places())
    sizes = []
    tracemalloc.start()
    for number, (found, _) in enumerate(numbered(frames)):
        tally.add(found, ["thing"] * len(found))
        if number in (2000, 3000):
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert tally.totals[(), "thing"] == 300 and sizes[1] < sizes[0] + 20_000


@pytest.mark.parametrize(
    ("lefts", "top", "expected"),
    [
        ([0, 50, 150, 200], 50, ["right"]),
        ([200, 0], 50, ["left"]),
        ([0, 50, 93, 88, 92, 87, 94, 89, 93, 150], 50, ["right"]),
        ([0, 93, 88, 92, 0], 50, ["right", "left"]),
        ([88, 92, 87, 93, 89], 50, []),
        ([0, 200], 300, []),
    ],
)
@pytest.mark.parametrize("line", [(100, 0, 100, 200), (100, 200, 100, 0)])
def test_crossings(line, lefts, top, expected):
    passer = Passer(line)
    assert [way for left in lefts if (way := passer.move_to([left, top, 20, 20]))] == expected
    turned = Passer((line[1], line[0], line[3], line[2]))
    ways = [way for left in lefts if (way := turned.move_to([top, left, 20, 20]))]
    assert ways == [{"right": "down", "left": "up"}[way] for way in expected]


def test_zones_are_those_of_cv2_and_share_no_centre(rng):
    zone = ((0, 0), (90, 10), (40, 40), (80, 95), (5, 70))
    boxes = np.hstack([rng.uniform(0, 100, (300, 2)), np.zeros((300, 2))])
    expected = [cv2.pointPolygonTest(np.array(zone, np.float32), tuple(box[:2]), False) > 0 for box in boxes]
    assert are_inside(boxes, zone).tolist() == expected
    halves = ((0, 0), (50, 0), (50, 99), (0, 99)), ((50, 0), (99, 0), (99, 99), (50, 99))
    assert sum(are_inside(np.array([[40, 40, 20, 20]]), half)[0] for half in halves) == 1
