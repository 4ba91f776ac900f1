"""From rows to estimates: pair the inputs, sum by step, linearise, and apply a variance method."""

from overlapstats.inference.estimate import Estimate
from overlapstats.inference.folds import fold_mean
from overlapstats.inference.regression import from_statsmodels, regress
from overlapstats.inference.returns import sharpe
from overlapstats.inference.scores import compare, mean, score
from overlapstats.inference.sensitivity import sensitivity

__all__ = ["Estimate", "compare", "fold_mean", "from_statsmodels", "mean", "regress", "score", "sensitivity", "sharpe"]
