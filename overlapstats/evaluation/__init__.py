"""From a table of predictions, in memory or on a cluster, to an evaluation."""

from overlapstats.evaluation.api import evaluate
from overlapstats.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
