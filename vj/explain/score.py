"""How the best object came by its score, in sentences with the numbers that the detector used."""

import numpy as np

from vj.detection.pipelines import PlainPipeline, VerifiedPipeline
from vj.detection.plans.pyramid import PyramidPlan
from vj.detection.pyramid import Pyramid
from vj.detection.suppression import SAME_OBJECT, VOTES, suppressors_of
from vj.explain.story import Story
from vj.kernels.merging import SCORE, TALLY_FIT, TALLY_VOTES, TALLY_WORST
from vj.kernels.verdicts import FIRST_CLASS
from vj.model.boxes import overlaps
from vj.parallel import Workers


def steps_to_the_score(story: Story) -> list[str]:
    """Empty if nothing passed."""
    if not len(story.everything):
        return []
    pipeline = story.detector.pipeline
    pyramid = Pyramid.of(story.picture, story.detector.needs_colour)
    if isinstance(pipeline, VerifiedPipeline):
        return _by_verifier(story, pipeline, pyramid)
    return _by_windows(story, pipeline, pyramid)


def _by_windows(story: Story, pipeline: PlainPipeline, pyramid: Pyramid) -> list[str]:
    best = story.everything.best_first()
    merged = f"{best.neighbours[0]} window(s) on the best object passed the cascade."
    if pipeline.plan.counts_neighbours:
        return [merged, f"Its score is that number, with a fraction for the best window's sum: {best.scores[0]:g}."]
    if not isinstance(pipeline.plan, PyramidPlan):
        return [merged, f"Their sums give it a score of {best.scores[0]:g}."]
    boxes, margins = pipeline.margins(pipeline.candidates(pyramid, Workers(1)))
    order = (-margins).argsort(kind="stable")
    leaders = suppressors_of(boxes[order], SAME_OBJECT)
    terms = max((margins[order][leaders == leader][:VOTES] for leader in np.unique(leaders)), key=np.sum)
    return [
        f"{merged} A window's margin is how far its sum lies above the last threshold.",
        f"The score adds up the best {VOTES} margins, or all if there are fewer: "
        f"{' + '.join(f'{term:.2f}' for term in terms)} = {terms.sum():.2f}.",
    ]


def _by_verifier(story: Story, pipeline: VerifiedPipeline, pyramid: Pyramid) -> list[str]:
    model = story.detector.model
    assert model.verifier and story.looks
    best = story.everything.best_first()[:1]
    judged, tallies = pipeline.verification.merged(story.looks)
    groups = pipeline.verification.consulted(pyramid, judged.copy())
    row = (overlaps(groups[:, :4], best.boxes)[:, 0] * (groups[:, SCORE] > 0)).argmax()
    fit, worst, votes = tallies[row, [TALLY_FIT, TALLY_WORST, TALLY_VOTES]]
    certainty = groups[row, SCORE]
    steps = [
        "The judge gives each box a chance that an object is near, and a chance that the box fits it. For the boxes "
        f"on the best object, the product of the two is {fit:.3f} on average. The best box "
        f"of the judge's worst look has {worst:.3f}.",
        f"The screen's boxes that lead there vote for it with their chances, which add up to {votes:.2f}.",
        f"So the object's certainty is the cube root of {fit:.3f} x {fit:.3f} x {worst:.3f} x "
        f"({votes:.2f} + {model.verifier.merging.free_votes:g}) / ({votes:.2f} + 1) = {judged[row, SCORE]:.3f}.",
    ]
    if certainty != judged[row, SCORE]:
        steps.append(f"The pretrained network looks too, and moves that to {certainty:.3f}.")
    label = model.classes.index(best.labels[0]) if model.classes else 0
    pipeline.verification.objects(groups)  # This adds the chances of combinations to those of their classes.
    if len(model.classes) > 1:
        chance = groups[row, FIRST_CLASS + label]
        steps.append(f"Times the chance that it is a {best.labels[0]}, {chance:.3f}, that is {certainty * chance:.3f}.")
    return [
        *steps,
        f"Last, scores are stretched so that the threshold that suited training, {model.verifier.thresholds[label]:g}, "
        f"comes to lie at 0.5. That gives {best.scores[0]:.3f}.",
    ]
