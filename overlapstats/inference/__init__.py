"""From rows to estimates: pair the inputs, sum by step, linearise, and apply a variance method."""

from overlapstats.inference.estimate import Estimate
from overlapstats.inference.folds import fold_mean
from overlapstats.inference.scores import compare, mean, score
from overlapstats.inference.sensitivity import sensitivity

__all__ = ["Estimate", "compare", "fold_mean", "mean", "score", "sensitivity"]
