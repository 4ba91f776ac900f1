"""From rows to estimates: pair the inputs, sum by step, subtract the baseline, apply a variance method."""

from overlapstats.scoring.calls import compare, mean, score
from overlapstats.scoring.folds import fold_mean
from overlapstats.scoring.sensitivity import sensitivity

__all__ = ["compare", "fold_mean", "mean", "score", "sensitivity"]
