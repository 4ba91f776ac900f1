"""The default interval."""

from overlapstats.variance.calibrated.method import Calibrated

__all__ = ["Calibrated"]
