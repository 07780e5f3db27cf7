"""From a prepared data set to a model. Start at `trainer.train`, which calls the rest in this order:

checks         refuse a config that cannot work
pilot          short trainings that choose the channels and repair the labels
loop           round after round, until a `stopping.Stop`; a `checkpoint` keeps the `state` after each
  schedules/   what a round is: a classic stage, or more of a soft cascade
  samples/     its jittered positives and mined negatives
  boosting/    its weak learners
  features/    what those choose from
pruning        tighter rejection thresholds for the quicker presets
calibration    each preset's scan settings and score threshold
advice         what data would help most
"""
