"""Training windows: positives varied by jitter and augmentation, and negatives mined from the backgrounds."""

from vj.training.samples.sets import ReadyFeatures, Samples, SampleSpace

__all__ = ["ReadyFeatures", "SampleSpace", "Samples"]
