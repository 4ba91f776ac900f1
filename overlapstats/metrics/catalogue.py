"""The metrics that have names."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from overlapstats.metrics import classes, forecasts, losses, moments, ranks
from overlapstats.metrics.base import Metric, MetricLike, Rows, every_row, ratio
from overlapstats.support.inputs import Array, choice, probability, whole


def _root_mean(totals: list[Array]) -> Array:
    return np.asarray(np.sqrt(ratio(totals)))


def _values(rows: Rows) -> list[Array]:
    return [rows.mass, rows.net(rows.prediction)]


def _values_of(bounds: tuple[float, float], name: str, rows: Rows) -> list[Array]:
    (least, most), values = bounds, rows.prediction
    rule = f"Scores of {name} must lie from {least:g} to {most:g} (not in per cent, and not negated)"
    rows.check((values >= least - 1e-6) & (values <= most + 1e-6), values, rule)
    return _values(rows)


_loss = partial(Metric, bounds=(0, math.inf), in_pieces=True)
_error = partial(_loss, in_units=True)
_rate = partial(Metric, higher_is_better=True, bounds=(0, 1))
_of_classes = partial(_rate, outputs="classes")
_correlation = partial(Metric, higher_is_better=True, no_skill=0.0, bounds=(-1, 1))
_by_date = partial(Metric, higher_is_better=True, no_skill=0.0, unit="step")
_per_deviation = partial(_by_date, value=moments.sharpe, pool=moments.pool_returns, fitted=1)


def _central(per_cent: float) -> tuple[float, float]:
    if not 1 <= per_cent < 100:
        raise ValueError(f"An interval's level is in per cent, such as coverage:90; got {per_cent:g}.")
    return round(0.5 - per_cent / 200, 9), round(0.5 + per_cent / 200, 9)


def _pinball(quantile: float) -> Metric:
    sums = partial(losses.pinball, quantile=probability("pinball's quantile", quantile))
    return _error(f"pinball loss at {quantile:g}", sums, levels=(quantile,))


def _coverage(per_cent: float) -> Metric:
    options: dict[str, Any] = {"no_skill": per_cent / 100, "bounds": (0, 1), "trials": every_row, "in_pieces": True}
    name = f"coverage of the {per_cent:g}% interval"
    return Metric(
        name, forecasts.covered, higher_is_better=None, outputs="quantiles", levels=_central(per_cent), **options
    )


def _interval_score(per_cent: float) -> Metric:
    return _error(
        f"{per_cent:g}% interval score", forecasts.interval_score, outputs="quantiles", levels=_central(per_cent)
    )


def _spread(groups: float) -> Metric:
    sums = partial(ranks.spread, groups=whole("spread's number of groups", groups, 2))
    return _by_date(f"top minus bottom of {groups:g} groups", sums, in_pieces=True)


# Metrics with a number after a colon, and that number's default.
_FAMILIES: dict[str, tuple[Callable[[float], Metric], float]] = {
    "pinball": (_pinball, 0.5),
    "coverage": (_coverage, 90),
    "interval_score": (_interval_score, 90),
    "spread": (_spread, 5),
}

MEAN = Metric("mean", _values, higher_is_better=None, no_skill=0.0, precomputed=True, key="mean")

METRICS = {
    "mse": _error("MSE", losses.squared_error),
    "rmse": _error("RMSE", losses.squared_error, _root_mean, power=2),
    "mae": _error("MAE", losses.absolute_error),
    "mase": _loss("MASE", forecasts.scaled_absolute_error, scale_power=1),
    "rmsse": _loss("RMSSE", forecasts.scaled_squared_error, _root_mean, power=2, scale_power=2),
    "mape": _loss("MAPE", forecasts.percentage_error),
    "smape": _loss("sMAPE", forecasts.symmetric_percentage_error, bounds=(0, 2)),
    "wape": _error("WAPE", forecasts.errors_and_outcomes, forecasts.second_over_third),
    "bias": Metric("bias", forecasts.signed_error, higher_is_better=None, no_skill=0.0, in_units=True, in_pieces=True),
    "qlike": _loss("QLIKE", losses.qlike),
    "wis": _error("weighted interval score", forecasts.weighted_interval_score, outputs="quantiles"),
    "crps": _error("CRPS", forecasts.crps, outputs="draws"),
    "log_loss": _loss("log loss", classes.log_loss, outputs="classes"),
    "brier": _loss("Brier score", classes.brier, bounds=(0, 2), outputs="classes"),
    "accuracy": _of_classes("accuracy", classes.accuracy, trials=every_row),
    "precision": _of_classes("precision", classes.counts, classes.precision, trials=classes.predicted, fitted=1),
    "recall": _of_classes("recall", classes.counts, classes.recall, trials=classes.actual, fitted=1),
    "f1": _of_classes("F1", classes.counts, classes.f1, trials=classes.predicted_or_actual, fitted=2),
    "average_precision": _of_classes("average precision", ranks.average_precision, unit="sample", fitted=2),
    "auc": _of_classes("AUC", ranks.auc, no_skill=0.5, unit="sample", fitted=2, factors=ranks.mean_ranks),
    "hit_rate": _rate(
        "hit rate", losses.hit_rate, chance=losses.hits_by_chance, factors=losses.mean_signs, trials=every_row
    ),
    "pearson": _correlation(
        "Pearson correlation",
        moments.co_moments,
        moments.correlation,
        pool=moments.pool_co_moments,
        fitted=4,
        factors=moments.standardised_means,
    ),
    "spearman": _correlation("Spearman correlation", ranks.spearman, unit="sample", fitted=4, factors=ranks.mean_ranks),
    "ic": _by_date("IC", moments.ic, bounds=(-1, 1), in_pieces=True),
    "rank_ic": _by_date("rank IC", ranks.rank_ic, bounds=(-1, 1), in_pieces=True),
    "icir": _per_deviation("ICIR", ranks.rank_ic_by_step, in_pieces=True),
    "sharpe": _per_deviation("Sharpe ratio", moments.returns),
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
    **{key: build(default) for key, (build, default) in _FAMILIES.items()},
}
METRICS = {key: replace(metric, key=key) for key, metric in METRICS.items()}


def find_metric(metric: MetricLike) -> Metric:
    """The metric for a name such as "mse" or "pinball:0.9", a Metric or a loss function."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return Metric.from_loss(metric)
    name = metric.lower() if isinstance(metric, str) else metric
    key, _, number = str(name).partition(":")
    if key not in _FAMILIES or not number:
        return METRICS[choice("metric", name, METRICS)]
    if not number.replace(".", "", 1).isdecimal():
        raise ValueError(f"metric {key} takes a number after its colon, such as {_FAMILIES[key][1]}; got {metric!r}.")
    return replace(_FAMILIES[key][0](float(number)), key=key)


def one_sided_coverage(metric: Metric, given: list[float], bare: bool) -> Metric | None:
    """For models that give one limit and not an interval, as for value at risk. A `bare` column is a lower limit."""
    assert metric.no_skill is not None
    lower, upper = round(1 - metric.no_skill, 9), round(metric.no_skill, 9)
    if not bare and (set(metric.levels) <= set(given) or (lower in given) == (upper in given)):
        return None
    side, level, word = (1, lower, "lower") if bare or lower in given else (-1, upper, "upper")
    name, sums = f"coverage of the {100 * metric.no_skill:g}% {word} limit", partial(forecasts.within_limit, side=side)
    return replace(metric, name=name, sums=sums, outputs="point", levels=(level,))


def mean_of(metric: Metric) -> Metric:
    """The mean of values of `metric` that were worked out elsewhere."""
    return replace(
        MEAN,
        name=metric.name,
        key=metric.key if metric.has_target else "",
        sums=partial(_values_of, metric.bounds, metric.name),
        higher_is_better=metric.higher_is_better,
        no_skill=metric.no_skill,
        bounds=metric.bounds,
        trials=None if metric.trials is None else every_row,
    )


def as_losses(mean: Metric) -> Metric:
    """A mean of the user's own losses, none of which is negative. No model could beat zero, so that is no null."""
    return replace(mean, no_skill=None, bounds=(0, math.inf))


def of_scores(metric: Metric) -> Metric:
    """`metric`, worked out from columns that hold each row's loss, return or IC and not a prediction."""
    if metric.value is moments.sharpe:
        return replace(metric, sums=moments.step_means, precomputed=True)
    if metric.value is not ratio or metric.unit == "sample" or metric.statistic:
        raise ValueError(
            f"metrics: {metric.name} is not a mean of scores, so it cannot be worked out from them. Pass the outcomes "
            "and predictions, or leave metrics out and give the scores' direction with higher_is_better=."
        )
    return mean_of(metric)
