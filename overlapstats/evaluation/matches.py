"""Every pair of models on the rows that both have, and what each step adds to their gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from overlapstats.engine.question import Against, Quantity
from overlapstats.engine.reduce import fits_of
from overlapstats.engine.solution import Solution
from overlapstats.engine.sums import StepSums, sum_by_step, sums_by_row
from overlapstats.evaluation.partition import Parts
from overlapstats.evaluation.source import Scores
from overlapstats.labels.steps import Steps
from overlapstats.metrics import Metric
from overlapstats.metrics.base import ratio
from overlapstats.metrics.batch import Batch
from overlapstats.rows.rows import Rows
from overlapstats.support.inputs import Array


class Unranked(ValueError):
    """These models cannot be ranked."""


@dataclass(frozen=True)
class Matches:
    """Each array is (models, models), except the last.

    Attributes:
        gaps: A model's score less another's, or with `are_logs` the log of their ratio; 0 where they do not meet.
        meets: Whether they share rows. A model with any rows meets itself.
        wins: The share of those rows, or of their steps, on which the model is the better. A tie counts half.
        series: The (models, steps) influence of each model's total gap.
    """

    gaps: Array
    are_logs: bool
    meets: Array
    wins: Array
    series: Array


def is_of_rows(metric: Metric) -> bool:
    """Whether a score is a mean of rows, or its root. Products of matrices then give all pairs at once."""
    return metric.unit == "row" and (metric.is_mean or metric.form.power == 2) and metric.form.statistic is None


def _log_losses(metric: Metric, rows: Batch) -> list[Array]:
    each_row = replace(rows, weights=None, steps=Steps(rows.steps.n_rows))
    losses = metric.sums(each_row)[1]
    rule = "average='geometric' needs every loss to be above zero"
    rows.check(losses > 0, losses, rule, "Drop those rows, or use average='arithmetic'")
    return rows.average(np.log(losses) / metric.form.power)


def of_logs(metric: Metric) -> Metric:
    """The mean log of a loss, whose differences are the logs of geometric means of ratios."""
    if not is_of_rows(metric) or metric.higher_is_better is not False:
        raise ValueError(f"average='geometric' needs a loss for each row; got {metric.name}. Leave it out.")
    reads = metric.reads if metric.reads.outputs != "quantiles" else replace(metric.reads, outputs="point")
    return Metric(metric.name, partial(_log_losses, metric), ratio, reads=reads)


def _times_ahead(merits: Array) -> Array:
    """In how many columns each row is above each other one. NaN is neither above nor below."""
    return np.array([np.bitwise_count(np.packbits(own > merits, axis=1)).sum(axis=1) for own in merits])


@np.errstate(invalid="ignore", divide="ignore")
def _totals(metric: Metric, sign: int, rows: Rows) -> Array:
    """For each pair: the first's total, their weight, their rows, the first's wins, and its negative scores."""
    count = len(rows.columns["prediction"].names)
    found = np.zeros((5, count, count))
    for _, mass, total in sums_by_row(metric, rows):
        has = np.sign(mass)
        found[0] += total @ has.T
        found[1] += mass @ has.T
        found[2] += has @ has.T
        found[3] += _times_ahead(sign * total / mass)
        found[4] += total.min() < 0
    return found


def _influences(metric: Metric, own: Array, other: Array, centre: Array, rows: Rows) -> Array:
    """Each step's part in the total gaps, given their derivatives by the two models' totals and by their weight."""
    found = []
    for steps, mass, total in sums_by_row(metric, rows):
        has = np.sign(mass)
        parts = total * (own @ has) + has * (other @ total)
        found.append(steps.sum(parts + mass * (centre @ has) if centre.any() else parts))
    return np.hstack(found)


def _refuse_zero_losses(scores: Scores, is_zero: Array) -> None:
    if is_zero.any():
        model, other = (scores.own.names[each] for each in np.argwhere(is_zero)[0])
        raise Unranked(f"Model {model!r} has a loss of zero on the rows that it shares with {other!r}, so no ratio.")


@np.errstate(invalid="ignore", divide="ignore")
def matches_by_row(scores: Scores, metric: Metric, parts: Parts, are_logs: bool) -> Matches:
    """`are_logs` says that the metric's values are logs already."""
    sign = scores.own.question.sign
    totals, weights, rows, wins, negatives = np.sum(parts.run(partial(_totals, metric, sign)), axis=0)
    meets = rows > 0
    others = meets & ~np.eye(len(meets), dtype=bool)
    takes_ratios = sign < 0 and not negatives.any() and not are_logs
    if takes_ratios:
        _refuse_zero_losses(scores, others & (totals == 0))
        gaps = np.log(totals / totals.T) / metric.form.power
        own = 1 / totals / metric.form.power
    else:
        gaps = (totals - totals.T) / weights
        own = 1 / weights
    gaps, own = np.where(others, [gaps, own], 0)
    centre = np.zeros(own.shape) if takes_ratios else -gaps * own
    series = np.hstack(parts.run(partial(_influences, metric, own, -own.T, centre)))
    series = series if parts.order is None else series[:, parts.order]
    return Matches(gaps, are_logs or takes_ratios, meets, (1 + (wins - wins.T) / rows) / 2, series * series.shape[1])


def _against(metric: Metric, models: list[int], other: int, rows: Rows) -> list[StepSums]:
    every = rows.columns["prediction"]
    chosen = {"prediction": models, "baseline": [other]}
    columns = {
        role: replace(every, data=[every.data[i] for i in each], names=[every.names[i] for i in each])
        for role, each in chosen.items()
    }
    return list(sum_by_step(metric, replace(rows, columns=rows.columns | columns), at_once=len(models)))


def compare_with(
    scores: Scores, metric: Metric, parts: Parts, models: list[int], other: int, against: Against
) -> Solution:
    """Some models against another, on the rows that each shares with it."""
    by_part = parts.run(partial(_against, metric, models, other))
    blocks = [StepSums.join(list(each), parts.order) for each in zip(*by_part, strict=True)]
    bounds = (0, np.inf) if against == "ratio" else metric.bounds
    question = scores.source.question(Quantity.of(replace(metric, bounds=bounds), against))
    return Solution.of(fits_of(metric, question, blocks, scores.timeline.spans()))


def each_pair(scores: Scores, metric: Metric, parts: Parts, order: list[int], against: Against) -> Iterator[Solution]:
    """For each model of an order but the first, those before it against it."""
    for place in range(1, len(order)):
        yield compare_with(scores, metric, parts, order[:place], order[place], against)


def matches_by_pair(scores: Scores, metric: Metric, parts: Parts) -> Matches:
    """For any metric, at the cost of a pass over the rows for each model."""
    count = len(scores.own)
    steps = scores.timeline.step
    takes_ratios = metric.higher_is_better is False and metric.bounds[0] >= 0
    gaps, wins = np.zeros((2, count, count))
    meets = np.diag(scores.own.has_series)
    series = np.zeros((count, len(steps)))
    pairs = each_pair(scores, metric, parts, list(range(count)), "ratio" if takes_ratios else "difference")
    for other, found in enumerate(pairs, 1):
        for model in np.flatnonzero(found.has_series).tolist():
            pair = found.influence_at(model)
            value = pair.value.item()
            if takes_ratios and value == 0:
                _refuse_zero_losses(scores, np.outer(np.arange(count) == model, np.arange(count) == other))
            gaps[model, other] = np.log(value) if takes_ratios else value
            meets[model, other] = True
            wins[model, other] = np.sign(found.question.sign * (pair.excess or pair).scores).mean()
            part = pair.series[0] * len(steps) / pair.overlap.n / (value if takes_ratios else 1)
            places = np.searchsorted(steps, pair.overlap.starts)
            series[model, places] += part
            series[other, places] -= part
    return Matches(gaps - gaps.T, takes_ratios, meets | meets.T, (1 + wins - wins.T) / 2, series)
