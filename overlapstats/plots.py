"""Each plot draws on Matplotlib axes (new ones by default) and returns them."""

from overlapstats.evaluation import charts
from overlapstats.evaluation.result import Evaluation, findings_of
from overlapstats.report.axes import Axes
from overlapstats.report.charts import (
    autocorrelation,
    bandwidth,
    cumulative,
    folds,
    intervals,
    live,
    monitor,
    pvalues,
    splits,
)

__all__ = [
    "autocorrelation",
    "bandwidth",
    "coverage",
    "cumulative",
    "folds",
    "horizons",
    "intervals",
    "live",
    "monitor",
    "pvalues",
    "splits",
]


def horizons(evaluation: Evaluation, ax: Axes = None) -> Axes:
    """The first metric by horizon, with its intervals: by steps ahead, or by outcome if there are several.

    Args:
        evaluation: A backtest's, or that of a factor with several forward returns.
        ax: The axes.
    """
    return charts.horizons(findings_of(evaluation), ax)


def coverage(evaluation: Evaluation, ax: Axes = None) -> Axes:
    """How often each model's intervals held the outcome, against their level, with its band.

    Args:
        evaluation: One with a coverage metric for each level, such as `["coverage:50", "coverage:90"]`.
        ax: The axes.
    """
    return charts.coverage(findings_of(evaluation), ax)
