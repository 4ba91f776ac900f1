"""The metrics that have names."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from overlapstats.metrics import losses, moments, ranks
from overlapstats.metrics.base import Metric, Rows, ratio
from overlapstats.support.inputs import Array, choice, probability


def _root_mean(totals: list[Array]) -> Array:
    return np.asarray(np.sqrt(ratio(totals)))


def _values(rows: Rows) -> list[Array]:
    return [rows.mass, rows.net(rows.prediction)]


def _values_of(metric: Metric, rows: Rows) -> list[Array]:
    (least, most), values = metric.bounds, rows.prediction
    rule = f"Scores of {metric.name} must lie from {least:g} to {most:g} (not in per cent, and not negated)"
    rows.check((values >= least - 1e-6) & (values <= most + 1e-6), values, rule)
    return _values(rows)


_loss = partial(Metric, bounds=(0, math.inf))
_rate = partial(Metric, higher_is_better=True, bounds=(0, 1))
_correlation = partial(Metric, higher_is_better=True, no_skill=0.0, bounds=(-1, 1))

MEAN = Metric("mean", _values, higher_is_better=None, no_skill=0.0, precomputed=True, key="mean")

METRICS = {
    "mse": _loss("MSE", losses.squared_error),
    "rmse": _loss("RMSE", losses.squared_error, _root_mean, power=2),
    "mae": _loss("MAE", losses.absolute_error),
    "qlike": _loss("QLIKE", losses.qlike),
    "pinball": _loss("pinball loss at 0.5", losses.pinball),
    "log_loss": _loss("log loss", losses.log_loss),
    "brier": Metric("Brier score", losses.brier, bounds=(0, 1)),
    "accuracy": _rate("accuracy", losses.accuracy),
    "hit_rate": _rate("hit rate", losses.hit_rate, no_skill=0.5),
    "auc": _rate("AUC", ranks.auc, no_skill=0.5, unit="sample", fitted=2),
    "pearson": _correlation(
        "Pearson correlation", moments.co_moments, moments.correlation, pool=moments.pool_co_moments, fitted=4
    ),
    "spearman": _correlation("Spearman correlation", ranks.spearman, unit="sample", fitted=4),
    "ic": _correlation("IC", moments.ic, unit="step"),
    "rank_ic": _correlation("rank IC", ranks.rank_ic, unit="step"),
    "sharpe": Metric(
        "Sharpe ratio", moments.returns, moments.sharpe, True, 0.0, unit="step", pool=moments.pool_returns, fitted=1
    ),
    "r2": Metric(
        "R-squared against the sample mean",
        moments.r2_moments,
        moments.r2,
        higher_is_better=True,
        no_skill=0.0,
        bounds=(-math.inf, 1),
        pool=moments.pool_r2,
        fitted=2,
    ),
}
METRICS = {key: replace(metric, key=key) for key, metric in METRICS.items()}


def one_sided_coverage(metric: Metric, given: list[float], bare: bool) -> Metric | None:
    return None


def find_metric(metric: Any) -> Metric:
    """The metric for a name (`"pinball:0.9"` sets the quantile), a Metric or a loss function."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return Metric.from_loss(metric)
    name = metric.lower() if isinstance(metric, str) else metric
    if isinstance(name, str) and name.startswith("pinball:"):
        text = name.removeprefix("pinball:")
        quantile = probability("pinball's quantile", float(text) if text.replace(".", "", 1).isdecimal() else text)
        sums = partial(losses.pinball, quantile=quantile)
        return replace(METRICS["pinball"], name=f"pinball loss at {quantile:g}", sums=sums, levels=(quantile,))
    return METRICS[choice("metric", name, METRICS)]


def mean_of(metric: Metric) -> Metric:
    """The mean of values of `metric` that were worked out elsewhere."""
    return replace(
        MEAN,
        name=metric.name,
        key="",
        sums=partial(_values_of, metric),
        higher_is_better=metric.higher_is_better,
        no_skill=metric.no_skill,
        bounds=metric.bounds,
    )


def of_scores(metric: Metric) -> Metric:
    """`metric`, worked out from columns that hold each row's loss, return or IC and not a prediction."""
    if metric.key in ("sharpe", "icir"):
        return replace(METRICS["sharpe"], name=metric.name, key=metric.key, sums=moments.step_means, precomputed=True)
    if metric.value is not ratio or metric.unit == "sample" or metric.statistic:
        raise ValueError(
            f"metrics: {metric.name} is not a mean of scores, so it cannot be worked out from them. Pass the outcomes "
            "and predictions, or leave metrics out and give the scores' direction with higher_is_better=."
        )
    return mean_of(metric)
