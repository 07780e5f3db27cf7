"""From the verifier's verdicts to objects. Each choice rests on a box and those that overlap it, and on no count.

`model.verifier.Merging` explains the rules, and `vj/reference_verifier.py` has the same steps in plain NumPy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.grouping import (
    Boxes,
    Grid,
    Indices,
    Scores,
    lay_grid_of_centres,
    overlap,
    rank,
    reached_in_row,
    reached_rows,
    suppress_non_maxima,
)
from vj.kernels.jit import inlined, kernel
from vj.kernels.verdicts import FIRST_CLASS, FIT, LOOK, NEAR, Verdicts

# A group's row is like a verdict's, but for these columns. An object's row ends with its class.
SCORE, NEIGHBOURS, CLASS = range(4, 7)
OBJECT_COLUMNS = 7
# What a finished group leaves in its tally.
TALLY_FIT, TALLY_VOTES, TALLY_WORST = range(3)


class MergingRules(NamedTuple):
    """Those fields of `model.verifier.Merging` that kernels read."""

    least_near: float
    same_object: float
    least_score: float
    least_agreement: float
    free_votes: float
    nested: float
    nested_doubt: float
    second_class: float


class Room(NamedTuple):
    """Scratch for so many boxes, or fewer."""

    boxes: Boxes
    scores: Scores
    order: Indices
    suppressors: Indices
    grid: Grid

    @classmethod
    def of(cls, count: int) -> "Room":
        """An empty one."""
        indices = np.empty(count, np.intp), np.empty(count, np.intp)
        return cls(np.empty((count, 4)), np.empty(count), *indices, Grid.of(count))


@inlined
def _copy_box(source: Boxes, target: Boxes) -> None:
    for column in range(4):
        target[column] = source[column]


@inlined
def _line_up(rows: Boxes, count: int, room: Room) -> None:
    """Rank the first `count` of `room.order` by `room.scores`, and put those rows' boxes in `room.boxes`."""
    rank(room.scores, room.order[:count], room.suppressors)
    for place in range(count):
        _copy_box(rows[room.order[place]], room.boxes[place])


@kernel
def local_maxima(rows: Boxes, scores: Scores, least: float, same: float, room: Room, out: Boxes) -> int:
    """Write the boxes that score `least` or more, unless a better one overlaps them by more than `same`, best first.

    Returns how many. `room.order` then has their rows' numbers.
    """
    count = 0
    for row in range(len(rows)):
        room.scores[row] = scores[row]
        room.order[count] = row
        count += scores[row] >= least
    _line_up(rows, count, room)
    suppress_non_maxima(room.boxes[:count], same, np.bool_(False), room.grid, room.suppressors)
    kept = 0
    for place in range(count):
        if room.suppressors[place] == place:
            _copy_box(room.boxes[place], out[kept])
            room.order[kept] = room.order[place]
            kept += 1
    return kept


@kernel
def promising(verdicts: Verdicts, least: float, same: float, room: Room, out: Boxes) -> int:
    """`local_maxima` of corrected boxes, by near x (1 + fit) / 2."""
    for row in range(len(verdicts)):
        room.scores[row] = verdicts[row, NEAR] * (1 + verdicts[row, FIT]) / 2
    return local_maxima(verdicts, room.scores, least, same, room, out)


@kernel
def merge_verdicts(
    screened: Verdicts, judged: Verdicts, rules: MergingRules, room: Room, tallies: Scores, groups: Verdicts
) -> int:
    """Suppression with voting (Gidaris and Komodakis 2015). Adds to the zeros of `groups`, and returns how many.

    A group's box, fit and classes are means, weighted by fit^4. Many proposals lead to a true object and few to a
    false one, and every look at a true one agrees. With f the group's mean of near x fit, w the best of those in its
    worst look, and v the sum of `near` over the screened boxes that join it,

        score = cube root of (f^2 w (v + free votes) / (v + 1))

    `tallies` is zeros too, (groups, 2 + looks): for each group's weight, its votes, and its best fit in each look.
    """
    members = 0
    for row in range(len(judged)):
        room.scores[row] = judged[row, NEAR] * judged[row, FIT]
        room.order[members] = row
        members += room.scores[row] >= rules.least_score
    _line_up(judged, members, room)
    count = members
    for row in range(len(screened)):  # Voters come last, so they can join a group but lead none.
        _copy_box(screened[row], room.boxes[count])
        room.order[count] = row
        count += screened[row, NEAR] >= rules.least_near
    suppress_non_maxima(room.boxes[:count], rules.same_object, np.bool_(False), room.grid, room.suppressors)

    group_count = 0
    group_of = room.grid.by_cell  # The grid is done with.
    for place in range(count):
        leader = room.suppressors[place]
        if leader >= members:
            continue
        if leader == place:
            group_of[place] = group_count
            group_count += 1
        group, tally = groups[group_of[leader]], tallies[group_of[leader]]
        group[NEIGHBOURS] += 1
        if place < members:
            _add_member(judged[room.order[place]], group, tally)
        else:
            tally[1] += screened[room.order[place], NEAR]
    for number in range(group_count):
        _finish_group(groups[number], tallies[number], rules)
    return group_count


@inlined
def _add_member(verdict: Verdicts, group: Verdicts, tally: Scores) -> None:
    fit = verdict[NEAR] * verdict[FIT]
    weight = (fit * fit) * (fit * fit)
    for column in range(len(group)):
        if column < SCORE or column >= FIRST_CLASS:
            group[column] += weight * verdict[column]
    group[SCORE] += weight * fit
    tally[0] += weight
    best = 2 + int(verdict[LOOK])
    tally[best] = max(tally[best], fit)


@inlined
def _finish_group(group: Verdicts, tally: Scores, rules: MergingRules) -> None:
    for column in range(len(group)):
        if column != NEIGHBOURS:
            group[column] /= tally[0]
    fit, votes = group[SCORE], tally[1]
    worst = 1.0
    for best in tally[2:]:
        worst = min(worst, best)
    worst = max(worst, rules.least_agreement * fit)
    group[SCORE] = (fit * fit * worst * (votes + rules.free_votes) / (votes + 1)) ** (1 / 3)
    tally[TALLY_FIT], tally[TALLY_WORST] = fit, worst


@inlined
def _find_rivals(groups: Verdicts, nested: float, room: Room) -> None:
    """Set `room.scores` to the best score of a surer group of the same class that lies inside or around each."""
    lay_grid_of_centres(groups, 0.0, room.grid)
    for group in range(len(groups)):
        room.scores[group] = 0
    for group in range(len(groups)):
        for row in range(*reached_rows(room.grid, group)):
            start, stop = reached_in_row(room.grid, group, row)
            for other in room.grid.by_cell[start:stop]:
                weaker, surer = (group, other) if groups[group, SCORE] < groups[other, SCORE] else (other, group)
                are_rivals = (
                    groups[weaker, SCORE] < groups[surer, SCORE] and groups[group, CLASS] == groups[other, CLASS]
                )
                if are_rivals and overlap(groups, group, other, True) > nested:
                    room.scores[weaker] = max(room.scores[weaker], groups[surer, SCORE])


@kernel
def list_objects(
    groups: Verdicts, thresholds: Scores, pairs: NDArray[np.int64], rules: MergingRules, room: Room, objects: Boxes
) -> int:
    """Write a row for each likely class of each group, and return how many. Changes `groups`.

    Each of the `pairs` is a combination's number and one of its classes. A score's odds are divided by those of its
    class's threshold t, so that 0.5 suits every class: score' = score (1 - t) / (score (1 - t) + t (1 - score)).
    """
    for group in groups:
        likeliest = 0
        for number in range(len(group) - FIRST_CLASS):
            likeliest = number if group[FIRST_CLASS + number] > group[FIRST_CLASS + likeliest] else likeliest
        group[CLASS] = likeliest
    _find_rivals(groups, rules.nested, room)

    count = 0
    for number in range(len(groups)):
        group = groups[number]
        certainty = group[SCORE] * (1 - rules.nested_doubt * room.scores[number])
        for pair in pairs:
            group[FIRST_CLASS + pair[1]] += group[FIRST_CLASS + pair[0]]
        for label in range(len(thresholds)):
            score = certainty * group[FIRST_CLASS + label]
            if score < rules.least_score:
                continue
            is_first = label == group[CLASS]
            for pair in pairs:
                is_first |= pair[0] == group[CLASS] and pair[1] == label
            for_it = score * (1 - thresholds[label])
            score = for_it / (for_it + thresholds[label] * (1 - score))
            _copy_box(group, objects[count])
            objects[count, SCORE] = score if is_first else rules.second_class * score
            objects[count, NEIGHBOURS] = group[NEIGHBOURS]
            objects[count, CLASS] = label
            count += 1
    return count
