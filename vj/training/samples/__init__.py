"""Training windows: positives varied by jitter and augmentation, and negatives mined from the backgrounds."""

from vj.training.samples.sets import Candidates, Classes, Samples, SampleSpace, Weights

__all__ = ["Candidates", "Classes", "SampleSpace", "Samples", "Weights"]
