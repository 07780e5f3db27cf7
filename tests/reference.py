"""What vj adds to the 2001 algorithm of `vj.reference`, as plainly, and random cascades to compare the kernels on.

Functions with plural names take `plain.Windows`, whose pixels may here have a last axis of colours. The others take
one window's pixels.
"""

from typing import NamedTuple

import numpy as np

from vj import reference as plain
from vj.model.cascade import CHANNELS, GRADIENT_CHANNELS, Cascade, Haar, Lbp, Learner, Node, Stage, Table, Tree

COLOUR_CHANNELS = ("red", "blue")
LBP_BITS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]])
KINDS = ("table", "long table", "stump", "tree", "tilted", "lbp", "mixed", "channels")
f32 = np.float32


def resample(image, ratio_x, ratio_y, xs, ys):
    """Those columns and rows of the image shrunk by the ratios, bilinearly, with weights in 256ths."""

    def taps(indices, ratio, length):
        places = np.clip(ratio * (np.asarray(indices) + 0.5) - 0.5, 0, length - 1)
        first = places.astype(int)
        return first, np.minimum(first + 1, length - 1), np.rint(256 * (places - first)).astype(int)

    left, right, across = taps(xs, ratio_x, image.shape[1])
    top, bottom, down = taps(ys, ratio_y, image.shape[0])
    rows = image[:, left] * (256 - across) + image[:, right] * across
    return ((rows[top] * (256 - down[:, None]) + rows[bottom] * down[:, None] + 32768) >> 16).astype(np.uint8)


def channel(pixels, name):
    """One channel of windows, (n, height, width)."""
    planes = pixels if pixels.ndim == 4 else pixels[..., None]
    if name not in GRADIENT_CHANNELS:
        return planes[..., ("grey", *COLOUR_CHANNELS).index(name)]
    down, across = 2 * np.array(np.gradient(planes[..., 0].astype(int), axis=(1, 2)))
    diagonal = np.minimum(abs(across), abs(down))
    return {
        "edges": np.minimum(abs(across) + abs(down), 255),
        "across": abs(across) - diagonal,
        "down": abs(down) - diagonal,
        "falling": np.where(across * down > 0, diagonal, 0),
        "rising": np.where(across * down < 0, diagonal, 0),
    }[name]


def as_windows(pixels, border=1):
    """`plain.as_windows`, for grey or colour."""
    return plain.as_windows(channel(pixels, "grey"), border)._replace(pixels=pixels)


def turned(pixels, rectangles):
    """Windows turned by 45 degrees, with zeros between their pixels, and tilted rectangles as upright ones in those."""
    count, height, width = pixels.shape
    rows, columns = np.indices((height, width))
    canvas = np.zeros((count, height + width + 1, height + width + 1), int)
    canvas[:, rows - columns + width, rows + columns + 1] = pixels
    return canvas, [(x + y, y - x + width + 1, 2 * w, 2 * h, weight) for x, y, w, h, weight in rectangles]


def lbp_codes(feature, windows):
    """A bit for each outer cell that is at least as bright as the centre."""
    x, y, width, height = feature.cell

    def cell(row, column):
        return plain.rectangle_sum(windows.integrals, x + column * width, y + row * height, width, height)

    return sum(np.where(cell(*place) >= cell(1, 1), bit, 0) for place, bit in np.ndenumerate(LBP_BITS))


def feature_values(feature, windows):
    """Every Haar feature is the plain one on some other picture of the window."""
    if isinstance(feature, Lbp):
        return lbp_codes(feature, windows)
    rectangles = feature.rectangles
    if feature.tilted:
        canvas, rectangles = turned(channel(windows.pixels, "grey"), rectangles)
        windows = windows._replace(integrals=plain.integral_image(canvas))
    elif feature.channel != "grey":
        windows = windows._replace(integrals=plain.integral_image(channel(windows.pixels, feature.channel)))
    if feature.channel in COLOUR_CHANNELS:
        windows = windows._replace(inverse_deviations=f32(1))
    return plain.feature_values(rectangles, windows)


def learner_outputs(learner, windows):
    """What a table or a tree says of each window."""
    if isinstance(learner, Table):
        places = (feature_values(learner.feature, windows) - f32(learner.low)) * f32(learner.scale)
        return np.array(learner.values)[places.clip(0, len(learner.values) - 1).astype(int)]

    def node_outputs(node):
        values = feature_values(node.feature, windows)
        if node.subset:
            goes_left = np.array(node.subset)[values // 32] >> (values % 32) & 1
        else:
            goes_left = values < f32(node.threshold)
        return np.where(goes_left, child_outputs(node.left), child_outputs(node.right))

    def child_outputs(child):
        return node_outputs(learner.nodes[child]) if child > 0 else float(f32(learner.leaves[-child]))

    return node_outputs(learner.nodes[0])


class AnyLearner(NamedTuple):
    """Stands in for a stump in a `plain.StrongClassifier`."""

    learner: Learner

    def outputs(self, windows):
        return learner_outputs(self.learner, windows)


def cascade_sums(cascade, windows):
    """Each window's last sum, or minus infinity. A stage that carries a sum is one that repeats the learners before."""
    stages = []
    for stage in cascade.stages:
        carried = stages[-1].stumps if stage.carries and stages else []
        stages.append(plain.StrongClassifier([*carried, *map(AnyLearner, stage.learners)], stage.threshold))
    sums = plain.cascade_sums(stages, windows)
    if cascade.min_deviation is not None:
        inverse = windows.inverse_deviations.astype(float) * inner_area(cascade.window)
        sums[(inverse == 0) | (inverse * cascade.min_deviation >= 1)] = -np.inf
    return sums


def scan(cascade, image, step):
    """The last sum of each window that passes, by its x and y."""
    width, height = cascade.window
    corners, windows = plain.windows_in(channel(image[None], "grey")[0], cascade.window, step)
    windows = windows._replace(pixels=np.array([image[y : y + height, x : x + width] for x, y in corners]))
    sums = cascade_sums(cascade, windows).tolist()
    return {corner: total for corner, total in zip(corners, sums, strict=True) if total > -np.inf}


def inner_area(sides, border=1):
    """The area that a window's deviation is taken over."""
    return (sides[0] - 2 * border) * (sides[1] - 2 * border)


def inverse_deviation(window, border=1):
    """1 / (area x standard deviation), and that area."""
    return as_windows(window[None], border).inverse_deviations[0], inner_area(window.shape, border)


def feature_value(feature, window, inverse):
    """`feature_values` for one window with that inverse deviation."""
    return feature_values(feature, as_windows(window[None])._replace(inverse_deviations=inverse))[0]


def learner_output(learner, window, inverse):
    """`learner_outputs` for one window with that inverse deviation."""
    return float(learner_outputs(learner, as_windows(window[None])._replace(inverse_deviations=inverse))[0])


def window_sum(cascade, window):
    """The last stage's sum, or None if the window is rejected."""
    [total] = cascade_sums(cascade, as_windows(window[None])).tolist()
    return total if total > -np.inf else None


def random_feature(rng, window, kind):
    """A feature for that one of KINDS. A Haar feature is 0 on a constant window."""
    window_width, window_height = window

    def span(length, parts=1):
        size = int(rng.integers(1, length // parts + 1))
        return int(rng.integers(length - parts * size + 1)), size

    def upright_box(parts=1):
        x, width = span(window_width, parts)
        y, height = span(window_height, parts)
        return x, y, width, height

    def tilted_box():
        width, height = rng.integers(1, min(window) // 2 + 1, 2).tolist()
        x = int(rng.integers(height, window_width - width + 1))
        y = int(rng.integers(window_height - width - height + 1))
        return x, y, width, height

    if kind == "lbp":
        return Lbp(upright_box(3))
    if kind == "channels":
        name = CHANNELS[rng.integers(len(CHANNELS))]
        inner = random_feature(rng, np.subtract(window, 2), "stump")  # Gradients are not read on the rim.
        scale = 1e-4 if name in COLOUR_CHANNELS else 1  # Colour is not normalised.
        rectangles = tuple((x + 1, y + 1, w, h, float(f32(scale * weight))) for x, y, w, h, weight in inner.rectangles)
        return Haar(rectangles, channel=name)
    tilted = kind == "tilted" and rng.random() < 0.7
    first, *others = [tilted_box() if tilted else upright_box() for _ in range(rng.integers(2, 4))]
    first_area, *other_areas = [width * height for _, _, width, height in (first, *others)]
    rectangles = ((*first, sum(other_areas) / first_area), *((*box, -1.0) for box in others))
    return Haar(rectangles, bool(tilted))


def random_learner(rng, window, kind):
    """A table, a stump or a small tree, for that one of KINDS."""
    if kind == "mixed":
        kind = rng.choice(["table", "long table", "stump", "tree", "tilted"])
    if kind.endswith("table") or (kind == "channels" and rng.random() < 0.7):
        bins = 8 if kind == "table" else int(rng.integers(2, 40))
        values = tuple((rng.integers(-1024, 1024, bins) / 1024).tolist())
        return Table(random_feature(rng, window, kind), low=-0.1, scale=bins / 0.2, values=values)
    shapes = [[(0, -1)], [(1, 0), (-1, -2)], [(0, 1), (-1, -2)], [(1, 2), (0, -1), (-2, -3)]]
    nodes = tuple(
        Node(
            random_feature(rng, window, kind),
            threshold=0.0 if kind == "lbp" else float(f32(rng.normal(0, 0.03))),
            subset=tuple(rng.integers(-(2**31), 2**31, 8).tolist()) if kind == "lbp" else (),
            left=left,
            right=right,
        )
        for left, right in shapes[0 if kind == "stump" else rng.integers(len(shapes))]
    )
    return Tree(nodes, tuple(rng.uniform(-1, 1, len(nodes) + 1).astype(f32).tolist()))


def noise(rng, kind, *shape):
    """Random pixels, in colour if that kind of cascade reads it."""
    return rng.integers(0, 256, (*shape, 3) if kind == "channels" else shape, np.uint8)


def random_cascade(rng, kind, window=(12, 9), stage_count=3, rejected=0.2):
    """Its thresholds are set so that each stage rejects about that share of the windows of noise that reach it."""
    windows = as_windows(noise(rng, kind, 40, *window[::-1]))
    deviation = None if kind == "lbp" else 3.0
    stages = []
    for _ in range(stage_count):
        learners = tuple(random_learner(rng, window, kind) for _ in range(3))
        carries = bool(rng.random() < 0.5)
        sums = cascade_sums(Cascade(window, (*stages, Stage(learners, -1e9, carries)), deviation), windows)
        threshold = float(np.quantile(sums[sums > -np.inf], rejected)) - 2**-12
        stages.append(Stage(learners, threshold, carries))
    return Cascade(window, tuple(stages), deviation)
