"""Many models at once."""

from overlapstats.multiple.adjust import METHODS, adjust_pvalues, bars_for
from overlapstats.multiple.confidence_set import ConfidenceSet, confidence_set
from overlapstats.multiple.overfitting import Overfitting, deflated_sharpe, overfitting_probability
from overlapstats.multiple.step_down import StepDown, step_down

__all__ = [
    "METHODS",
    "ConfidenceSet",
    "Overfitting",
    "StepDown",
    "adjust_pvalues",
    "bars_for",
    "confidence_set",
    "deflated_sharpe",
    "overfitting_probability",
    "step_down",
]
