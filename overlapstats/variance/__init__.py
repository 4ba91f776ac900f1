"""How uncertain a dependent sum is. A method sees a (columns, steps) array and the labels' overlap."""

from overlapstats.variance.base import Method, NoAnswer, Sample, Spread
from overlapstats.variance.bootstrap import BlockBootstrap
from overlapstats.variance.calibrated import AcrossEntities, Calibrated
from overlapstats.variance.kernels import HansenHodrick, Kernel, NeweyWest
from overlapstats.variance.known import Analytic, Independent

__all__ = [
    "AcrossEntities",
    "Analytic",
    "BlockBootstrap",
    "Calibrated",
    "HansenHodrick",
    "Independent",
    "Kernel",
    "Method",
    "NeweyWest",
    "NoAnswer",
    "Sample",
    "Spread",
]
