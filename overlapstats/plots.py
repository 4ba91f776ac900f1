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
    "leaderboard",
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


def leaderboard(
    evaluation: Evaluation, ax: Axes = None, *, metric: str | None = None, average: str = "arithmetic", most: int = 60
) -> Axes:
    """Each model's skill with its interval and its possible ranks, best first. Those that may be first are blue.

    Args:
        evaluation: One of several models.
        ax: The axes.
        metric: A key of its `scores`; by default the first.
        average: "arithmetic" or "geometric", for the ratio of scores or the geometric mean of the rows' ratios.
        most: How many models to show. An arrow marks an interval that runs off the chart.
    """
    return charts.leaderboard(findings_of(evaluation), ax, metric, average, most)
