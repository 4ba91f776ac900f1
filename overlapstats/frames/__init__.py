"""From a table of predictions, in memory, on disk or on a cluster, to an evaluation."""

from overlapstats.frames.calls import evaluate
from overlapstats.frames.evaluation import Evaluation

__all__ = ["Evaluation", "evaluate"]
