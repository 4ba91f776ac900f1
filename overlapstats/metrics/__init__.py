"""What is scored. A metric is sums per step and a smooth function of their totals."""

from overlapstats.metrics.base import BadRow, Metric, MetricLike, Rows
from overlapstats.metrics.catalogue import MEAN, METRICS, as_losses, find_metric, mean_of, of_scores

__all__ = [
    "MEAN",
    "METRICS",
    "BadRow",
    "Metric",
    "MetricLike",
    "Rows",
    "as_losses",
    "find_metric",
    "mean_of",
    "of_scores",
]
