"""An explanation as one page that needs no other file."""

from pathlib import Path
from typing import Any

import numpy as np

from vj import reference
from vj.evaluation.rendering import picture_address, render
from vj.explain import figures
from vj.explain.score import steps_to_the_score
from vj.explain.story import Box, Story
from vj.explain.window import Window
from vj.formats.images import Pixels, grey_of
from vj.kernels.verdicts import FIRST_CLASS, FIT, LOOK, NEAR, Verdicts
from vj.model.cascade import Haar, features_of
from vj.model.detections import Detections

_FEATURES_SHOWN = 8
_VERDICTS_SHOWN = 8
_CHANNEL_NAMES = {
    "grey": "brightness",
    "edges": "all edges",
    "across": "upright edges",
    "down": "level edges",
    "falling": "diagonal edges",
    "rising": "diagonal edges",
    "red": "colour (Cr)",
    "blue": "colour (Cb)",
}
_NO_BOXES = np.empty((0, 4))


def page(story: Story, title: str, box: Box | None) -> bytes:
    """The window that is looked at is on `box`, or else on the best object, or else one that is rejected."""
    survey = story.surveys[0]
    classes = story.detector.model.classes
    best = story.everything.best_first().boxes[:1].astype(np.float64)
    on_best = story.best_window(best[0]) if len(best) else None
    on_box = None if box is None else story.best_window(box)
    windows = {"On your box": on_box, "On the best object": on_best, "A rejected window": survey.rejected_window()}
    shown = {name: window for name, window in windows.items() if window}
    main = next(iter(shown.values()), None)

    def picture_with(outlines: Any, found: Detections) -> str:
        return picture_address(figures.with_boxes(story.picture, outlines, found, classes))

    return render(
        Path(__file__).with_name("page.html"),
        title=title,
        story=story,
        survey=survey,
        box=None if box is None else ",".join(f"{number:g}" for number in box),
        answer="" if box is None else story.why(box),
        result=picture_with(_NO_BOXES if box is None else box[None], story.found),
        pyramid=picture_address(figures.pyramid_figure(story.picture, survey)) if survey.scales else "",
        depths=_drawing(figures.depth_figure(story.picture, survey)),
        survivors=_drawing(figures.survivors_figure(survey)),
        subject=next(iter(shown), "").lower(),
        integral=main and _integral(main),
        features=_features(main) if main else [],
        windows=[_sums(name, window) for name, window in shown.items()],
        unmerged=picture_with(story.unmerged, Detections.of()),
        merged=picture_with(story.merged_boxes, story.found),
        levels_drawn=len(figures.scales_drawn(survey)),
        score_steps=steps_to_the_score(story),
        looks=[picture_with(_last_look(story)[:, :4], Detections.of())] if story.looks else [],
        verdicts=_verdicts(story),
    )


def _drawing(pixels: Pixels) -> str:
    return picture_address(pixels, "png")


def _integral(window: Window) -> dict[str, Any]:
    """Of the model's first upright rectangle, or else of the window's middle."""
    pixels = grey_of(window.pixels)
    height, width = pixels.shape
    upright = [feature for feature in window.cascade.features if isinstance(feature, Haar) and not feature.tilted]
    x, y, across, down = width // 4, height // 4, width // 2, height // 2
    if upright and window.feature_scale == 1:
        x, y, across, down, _ = upright[0].rectangles[0]
    integral = reference.integral_image(pixels)
    return {
        "pixels": _drawing(figures.integral_figure(pixels, (x, y, across, down), is_integral=False)),
        "integral": _drawing(figures.integral_figure(integral, (x, y, across, down), is_integral=True)),
        "corners": [int(integral[row, column]) for row in (y, y + down) for column in (x, x + across)],
        "size": f"{across}x{down}",
        "total": int(pixels[y : y + down, x : x + across].sum()),
    }


def _features(window: Window) -> list[dict[str, Any]]:
    """A tree is shown by its root."""
    numbered = [
        (number, learner) for number, stage in enumerate(window.cascade.stages, 1) for learner in stage.learners
    ]
    rows = []
    for stage, learner in numbered[:_FEATURES_SHOWN]:
        feature = features_of(learner)[0]
        rows.append(
            {
                "picture": _drawing(figures.window_figure(window, feature)),
                "stage": stage,
                "channel": _CHANNEL_NAMES[feature.channel] if isinstance(feature, Haar) else "LBP code",
                "value": f"{window.value(feature):.4g}",
                "vote": f"{window.vote(learner):+.3f}",
            }
        )
    return rows


def _sums(name: str, window: Window) -> dict[str, Any]:
    stage = window.lost_at()
    return {
        "name": name,
        "place": "{:.0f},{:.0f}, {:.0f} pixels wide".format(*window.box),
        "fate": "accepted" if stage is None else f"rejected at stage {stage + 1}",
        "pixels": _drawing(figures.window_figure(window)),
        "plot": _drawing(figures.sums_figure(window)),
    }


def _last_look(story: Story) -> Verdicts:
    if story.looks is None:
        return np.empty((0, FIRST_CLASS))
    judged = story.looks.judged
    return judged[judged[:, LOOK] == judged[:, LOOK].max(initial=0)]


def _verdicts(story: Story) -> list[dict[str, Any]]:
    verdicts = _last_look(story)
    model = story.detector.model
    combinations = model.verifier.combinations if model.verifier else ()
    names = [*model.classes, *(" and ".join(model.classes[label] for label in labels) for labels in combinations)]
    return [
        {
            "box": ",".join(f"{number:.0f}" for number in verdict[:4]),
            "near": f"{verdict[NEAR]:.1%}",
            "fit": f"{verdict[FIT]:.1%}",
            "label": f"{names[verdict[FIRST_CLASS:].argmax()]} {verdict[FIRST_CLASS:].max():.1%}" if names[1:] else "",
        }
        for verdict in verdicts[np.argsort(-verdicts[:, NEAR] * verdicts[:, FIT])[:_VERDICTS_SHOWN]]
    ]
