"""When each label starts and ends, and how far labels overlap."""

from overlapstats.labels.closed_forms import (
    compounded_covariance,
    effective_sample_size,
    overlap_correlation,
    overlap_covariance,
    variance_of_mean,
)
from overlapstats.labels.labels import Labels

__all__ = [
    "Labels",
    "compounded_covariance",
    "effective_sample_size",
    "overlap_correlation",
    "overlap_covariance",
    "variance_of_mean",
]
