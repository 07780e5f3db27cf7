"""Scan plans: which windows are tried, and how those that pass become one box an object."""

from vj.detection.plans.opencv import OpenCvPlan
from vj.detection.plans.plan import ScanPlan, Sizes
from vj.detection.plans.pyramid import PyramidPlan
from vj.detection.plans.scaled import ScaledPlan

PLANS: dict[str | None, type[ScanPlan]] = {"pyramid": PyramidPlan, "opencv": OpenCvPlan, "scaled": ScaledPlan}

__all__ = ["PLANS", "OpenCvPlan", "ScanPlan", "Sizes"]
