"""What is scored. A metric is sums per step and a smooth function of their totals."""

from overlapstats.metrics.base import Metric, MetricLike
from overlapstats.metrics.catalogue import MEAN, METRICS, find_metric, mean_of, of_scores

__all__ = ["MEAN", "METRICS", "Metric", "MetricLike", "find_metric", "mean_of", "of_scores"]
