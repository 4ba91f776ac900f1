"""The metrics that have names."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from overlapstats.metrics import classes, forecasts, losses, moments, ranks
from overlapstats.metrics.base import Form, Metric, MetricLike, OfSums, Reads, every_row, ratio
from overlapstats.metrics.batch import Batch
from overlapstats.support.inputs import Array, choice, probability, whole


def _root_mean(totals: list[Array]) -> Array:
    return np.asarray(np.sqrt(ratio(totals)))


def _values(rows: Batch) -> list[Array]:
    return [rows.mass, rows.net(rows.prediction)]


def _values_of(bounds: tuple[float, float], name: str, rows: Batch) -> list[Array]:
    least, most = bounds
    values = rows.prediction
    rule = f"Scores of {name} must lie from {least:g} to {most:g} (not in per cent, and not negated)"
    rows.check((values >= least - 1e-6) & (values <= most + 1e-6), values, rule)
    return _values(rows)


_BY_ROW = Reads(in_pieces=True)
_ERRORS = Reads(unit_power=1, centre="median", in_pieces=True)
_RELATIVE_ERRORS = replace(_ERRORS, unit_power=0)
_SQUARED_ERRORS = Reads(unit_power=2, in_pieces=True)
_QUANTILES = Reads("quantiles", unit_power=1, in_pieces=True)
_DRAWS = replace(_ERRORS, outputs="draws")
_ROOT = Form(power=2)
_RATE = Form(trials=every_row)
_PER_DEVIATION = Form(moments.pool_returns, fitted=1)

_OF_RANKS = Form(fitted=2, squares=ranks.squares)
_loss = partial(Metric, bounds=(0, math.inf), reads=_BY_ROW)
_targeted = partial(Metric, higher_is_better=None, has_target=True)
_share = partial(Metric, higher_is_better=True, bounds=(0, 1), reads=Reads("classes"))
_skill = partial(Metric, higher_is_better=True, no_skill=0.0)
_correlation = partial(_skill, bounds=(-1, 1))


def _alone(trials: OfSums, sums: list[Array]) -> list[Array]:
    return [trials(sums)]


def _of_counts(name: str, value: OfSums, trials: OfSums, fitted: int) -> Metric:
    return _share(name, classes.counts, value, form=Form(fitted=fitted, trials=trials, squares=partial(_alone, trials)))


def with_predicted_classes(metric: Metric, n_actual: int, others: Array) -> Metric:
    """A metric of counts, for models that also predict `others`, which never occur."""
    value = partial(classes.with_others, metric.value, n_actual)
    form = replace(metric.form, squares=partial(classes.trials_and_others, metric.form.trials, n_actual))
    return replace(metric, sums=partial(classes.counts, others=others), value=value, form=form)


def _central(per_cent: float) -> tuple[float, float]:
    if not 1 <= per_cent < 100:
        raise ValueError(f"An interval's level is in per cent, such as coverage:90; got {per_cent:g}.")
    return round(0.5 - per_cent / 200, 9), round(0.5 + per_cent / 200, 9)


def _pinball(quantile: float) -> Metric:
    sums = partial(losses.pinball, quantile=probability("pinball's quantile", quantile))
    return _loss(f"pinball loss at {quantile:g}", sums, reads=replace(_ERRORS, levels=(quantile,)))


def _coverage(per_cent: float) -> Metric:
    name = f"coverage of the {per_cent:g}% interval"
    reads = Reads("quantiles", _central(per_cent), in_pieces=True)
    return _targeted(name, forecasts.covered, no_skill=per_cent / 100, bounds=(0, 1), reads=reads, form=_RATE)


def _interval_score(per_cent: float) -> Metric:
    reads = replace(_QUANTILES, levels=_central(per_cent))
    return _loss(f"{per_cent:g}% interval score", forecasts.interval_score, reads=reads)


def _spread(groups: float) -> Metric:
    sums = partial(ranks.spread, groups=whole("spread's number of groups", groups, 2))
    return _skill(f"top minus bottom of {groups:g} groups", sums, unit="step", reads=_BY_ROW)


# Metrics with a number after a colon, and that number's default.
_FAMILIES: dict[str, tuple[Callable[[float], Metric], float]] = {
    "pinball": (_pinball, 0.5),
    "coverage": (_coverage, 90),
    "interval_score": (_interval_score, 90),
    "spread": (_spread, 5),
}

MEAN = Metric("mean", _values, higher_is_better=None, no_skill=0.0, key="mean", reads=Reads("scores", in_pieces=True))

METRICS = {
    "mse": _loss("MSE", losses.squared_error, reads=_SQUARED_ERRORS),
    "rmse": _loss("RMSE", losses.squared_error, _root_mean, reads=_SQUARED_ERRORS, form=_ROOT),
    "mae": _loss("MAE", losses.absolute_error, reads=_ERRORS),
    "mase": _loss("MASE", forecasts.scaled_absolute_error, reads=replace(_RELATIVE_ERRORS, scale_power=1)),
    "rmsse": _loss(
        "RMSSE", forecasts.scaled_squared_error, _root_mean, reads=replace(_BY_ROW, scale_power=2), form=_ROOT
    ),
    "mape": _loss("MAPE", forecasts.percentage_error, reads=_RELATIVE_ERRORS),
    "smape": _loss("sMAPE", forecasts.symmetric_percentage_error, bounds=(0, 2), reads=_RELATIVE_ERRORS),
    "wape": _loss("WAPE", forecasts.errors_and_outcomes, forecasts.second_over_third, reads=_ERRORS),
    "bias": _targeted("bias", forecasts.signed_error, no_skill=0.0, reads=replace(_ERRORS, centre="mean")),
    "percent_bias": _targeted(
        "percent bias", forecasts.errors_and_totals, forecasts.second_over_third, no_skill=0.0, reads=_BY_ROW
    ),
    "qlike": _loss("QLIKE", losses.qlike),
    "wis": _loss("weighted interval score", forecasts.weighted_interval_score, reads=_QUANTILES),
    "scaled_wis": _loss(
        "scaled weighted interval score",
        forecasts.scaled_interval_score,
        reads=replace(_QUANTILES, unit_power=0, scale_power=1),
    ),
    "crps": _loss("CRPS", forecasts.crps, reads=_DRAWS),
    "crps:fair": _loss("fair CRPS", partial(forecasts.crps, fair=True), reads=_DRAWS),
    "log_loss": _loss("log loss", classes.log_loss, reads=replace(_BY_ROW, outputs="classes")),
    "brier": _loss("Brier score", classes.brier, bounds=(0, 2), reads=replace(_BY_ROW, outputs="classes")),
    "accuracy": _share("accuracy", classes.accuracy, form=_RATE),
    "precision": _of_counts("precision", classes.precision, classes.predicted, fitted=1),
    "recall": _of_counts("recall", classes.recall, classes.actual, fitted=1),
    "f1": _of_counts("F1", classes.f1, classes.predicted_or_actual, fitted=2),
    "average_precision": _share("average precision", ranks.average_precision, unit="sample", form=_OF_RANKS),
    "auc": _share("AUC", ranks.auc, no_skill=0.5, unit="sample", form=replace(_OF_RANKS, factors=ranks.mean_ranks)),
    "hit_rate": _share(
        "hit rate",
        losses.hit_rate,
        reads=Reads(),
        form=Form(chance=losses.hits_by_chance, factors=losses.mean_signs, trials=every_row),
    ),
    "pearson": _correlation(
        "Pearson correlation",
        moments.co_moments,
        moments.correlation,
        form=Form(moments.pool_co_moments, fitted=2, factors=moments.standardised_means, squares=moments.squares),
    ),
    "spearman": _correlation(
        "Spearman correlation",
        ranks.spearman,
        unit="sample",
        form=replace(_OF_RANKS, factors=ranks.mean_ranks),
    ),
    "ic": _correlation("IC", moments.ic, unit="step", reads=_BY_ROW),
    "rank_ic": _correlation("rank IC", ranks.rank_ic, unit="step", reads=_BY_ROW),
    "icir": _skill("ICIR", ranks.rank_ic_by_step, moments.sharpe, unit="step", reads=_BY_ROW, form=_PER_DEVIATION),
    "sharpe": _skill("Sharpe ratio", moments.returns, moments.sharpe, unit="step", form=_PER_DEVIATION),
    "r2": _skill(
        "R-squared against the sample mean",
        moments.r2_moments,
        moments.r2,
        bounds=(-math.inf, 1),
        form=Form(moments.pool_r2, fitted=2),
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


def one_sided_coverage(metric: Metric, given: list[float], is_bare: bool) -> Metric | None:
    """For models that give one limit and not an interval, as for value at risk. A bare column is a lower limit."""
    assert metric.no_skill is not None
    lower = round(1 - metric.no_skill, 9)
    upper = round(metric.no_skill, 9)
    has_interval = set(metric.reads.levels) <= set(given)
    if not is_bare and (has_interval or (lower in given) == (upper in given)):
        return None
    is_lower = is_bare or lower in given
    return replace(
        metric,
        name=f"coverage of the {100 * metric.no_skill:g}% {'lower' if is_lower else 'upper'} limit",
        sums=partial(forecasts.within_limit, side=1 if is_lower else -1),
        reads=replace(_BY_ROW, levels=(lower if is_lower else upper,)),
    )


def mean_of(metric: Metric) -> Metric:
    """The mean of values of `metric` that were worked out elsewhere."""
    sums = partial(_values_of, metric.bounds, metric.name)
    form = Form() if metric.form.trials is None else _RATE
    key = "" if metric.key == "sharpe" else metric.key  # a mean of Sharpe ratios is not one
    return replace(metric, sums=sums, value=ratio, unit="row", key=key, reads=MEAN.reads, form=form)


def of_scores(metric: Metric) -> Metric:
    """`metric`, worked out from columns that hold each row's loss, return or IC and not a prediction."""
    if metric.form == _PER_DEVIATION:
        return replace(metric, sums=moments.step_means, reads=MEAN.reads)
    if not metric.is_mean or metric.unit == "sample" or metric.form.statistic:
        raise ValueError(
            f"metrics: {metric.name} is not a mean of scores, so it cannot be worked out from them. Pass the outcomes "
            "and predictions, or leave metrics out and give the scores' direction with higher_is_better=."
        )
    return mean_of(metric)
