"""What is scored. A metric is sums per step and a smooth function of their totals."""

from overlapstats.metrics.base import Metric, Rows
from overlapstats.metrics.catalogue import MEAN, METRICS, find_metric, mean_of

__all__ = ["MEAN", "METRICS", "Metric", "Rows", "find_metric", "mean_of"]
