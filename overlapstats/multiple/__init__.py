"""Many models at once."""

from overlapstats.multiple.adjust import METHODS, adjust_pvalues, bars_for
from overlapstats.multiple.confidence_set import ConfidenceSet, confidence_set
from overlapstats.multiple.monitor import Monitor, monitor
from overlapstats.multiple.overfitting import Overfitting, deflated_sharpe, overfitting_probability
from overlapstats.multiple.step_down import StepDown, step_down
from overlapstats.multiple.winner import Winner, winner

__all__ = [
    "METHODS",
    "ConfidenceSet",
    "Monitor",
    "Overfitting",
    "StepDown",
    "Winner",
    "adjust_pvalues",
    "bars_for",
    "confidence_set",
    "deflated_sharpe",
    "monitor",
    "overfitting_probability",
    "step_down",
    "winner",
]
