"""Action units from thresholds on the parameters, and the name that a set of units goes by."""

from vj.expression.parameters import Measures, Parameters

UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 23, 24, 25, 26, 27)
"""By their numbers in the Facial Action Coding System."""
EXPRESSIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")

Units = dict[int, bool]
"""A unit that cannot be judged is absent."""

_RULES = (
    ("happiness", {12}),
    ("fear", {1, 2, 4}),
    ("sadness", {1, 4, 15}),
    ("sadness", {6, 15}),
    ("surprise", {1, 2}),
    ("anger", {23, 24}),
    ("disgust", {9}),
    ("disgust", {10}),
    ("sadness", {11}),
    ("surprise", {5}),
)


def units_by_threshold(parameters: Parameters) -> Units:
    """Which units show, judged without a model. Cheeks (6), nose (9) and chin (17) have no points to judge by."""
    face = Measures(*parameters.tolist())
    lift = (face.left_corner_lift + face.right_corner_lift) / 2
    # Against the middle of the lips, which a nod moves as much as it does the corners.
    curve = lift - (face.upper_lip_lift + face.lower_lip_lift) / 2
    is_smile = face.lip_width > 0.025 and curve > -0.01 and lift > -0.02 and face.lip_width + (curve + lift) / 2 > 0.075
    return {
        1: face.inner_brow_height > 0.06,
        2: face.outer_brow_height > 0.05,
        4: face.brow_gap < -0.07 or face.inner_brow_height < -0.06,
        5: face.eye_opening > 0.05,
        7: face.eye_opening < -0.04 and face.lower_lid_lift > 0.015,
        10: face.upper_lip_lift > 0.07 and face.lip_height > 0.04 and not is_smile,
        12: is_smile,
        15: lift < -0.04 and curve < -0.04,
        20: face.lip_width > 0.1 and not is_smile,
        23: face.lip_width < -0.06,
        24: face.lip_height < -0.06,
        25: face.lip_height > 0.07,
        26: 0.15 < face.lip_height <= 0.35 and face.lower_lip_lift < -0.12,
        27: face.lip_height > 0.35,
    }


def expression_of(active: set[int]) -> str:
    """The name of the rule that the units meet. The rule with the most units wins, and of those the earliest."""
    longest_first = sorted(_RULES, key=lambda rule: -len(rule[1]))
    return next((name for name, units in longest_first if units <= active), "neutral")


def active_units(units: Units) -> set[int]:
    """The numbers of those that show."""
    return {unit for unit, is_on in units.items() if is_on}
