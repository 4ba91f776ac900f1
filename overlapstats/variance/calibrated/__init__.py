"""The default interval."""

from overlapstats.variance.calibrated.method import AcrossEntities, Calibrated

__all__ = ["AcrossEntities", "Calibrated"]
