"""Every pair of models on the rows that both have, and what each step adds to their gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from overlapstats.engine.periods import win_rates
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
        wins: The share of those rows, or of their periods, on which the model is the better. A tie counts half.
        series: The (models, steps) influence of each model's total gap in the matches that are long enough to test.
    """

    gaps: Array
    are_logs: bool
    meets: Array
    wins: Array
    series: Array


class _Totals(NamedTuple):
    """For each model, on the rows that it shares with each other: its total, their weight and number, and its wins."""

    scores: Array
    weights: Array
    rows: Array
    wins: Array
    negative: Array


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
def _totals(metric: Metric, sign: int, rows: Rows) -> _Totals:
    count = len(rows.columns["prediction"].names)
    scores, weights, shared, wins = np.zeros((4, count, count))
    negative = np.zeros(count)
    for _, mass, total in sums_by_row(metric, rows):
        has = np.sign(mass)
        scores += total @ has.T
        weights += mass @ has.T
        shared += has @ has.T
        wins += _times_ahead(sign * total / mass)
        negative += total.min(axis=1) < 0
    return _Totals(scores, weights, shared, wins, negative)


def _influences(metric: Metric, by_total: Array, by_weight: Array, rows: Rows) -> Array:
    """Each step's part in the total gaps, given each gap's derivatives by the model's own total and by the weight."""
    found = []
    for steps, mass, total in sums_by_row(metric, rows):
        has = np.sign(mass)
        parts = total * (by_total @ has) - has * (by_total.T @ total)
        found.append(steps.sum(parts + mass * (by_weight @ has) if by_weight.any() else parts))
    return np.hstack(found)


@np.errstate(invalid="ignore", divide="ignore")
def matches_by_row(scores: Scores, metric: Metric, parts: Parts, is_long: Array, are_logs: bool) -> Matches:
    """`is_long` marks the matches that are long enough to test. `are_logs` says that the values are logs already."""
    sign = scores.own.question.sign
    by_part = parts.run(partial(_totals, metric, sign))
    totals = _Totals(*(np.sum(each, axis=0) for each in zip(*by_part, strict=True)))
    meets = totals.rows > 0
    others = meets & ~np.eye(len(meets), dtype=bool)
    is_positive_loss = sign < 0 and not totals.negative.any() and (totals.scores[others] > 0).all()
    takes_ratios = bool(is_positive_loss) and not are_logs
    if takes_ratios:
        gaps = np.log(totals.scores / totals.scores.T) / metric.form.power
        by_total = 1 / totals.scores / metric.form.power
    else:
        gaps = (totals.scores - totals.scores.T) / totals.weights
        by_total = 1 / totals.weights
    gaps = np.where(others, gaps, 0)
    by_total = np.where(others & is_long, by_total, 0)
    by_weight = np.zeros(gaps.shape) if takes_ratios else -gaps * by_total
    series = np.hstack(parts.run(partial(_influences, metric, by_total, by_weight)))
    series = series if parts.order is None else series[:, parts.order]
    series *= series.shape[1]
    wins = (1 + (totals.wins - totals.wins.T) / totals.rows) / 2
    return Matches(gaps, are_logs or takes_ratios, meets, wins, series)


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


def matches_by_pair(scores: Scores, metric: Metric, parts: Parts, is_long: Array, takes_ratios: bool) -> Matches:
    """For any metric, at the cost of a pass over the rows for each model."""
    count = len(scores.own)
    steps = scores.timeline.step
    gaps, wins = np.zeros((2, count, count))
    meets = np.diag(scores.own.has_series)
    series = np.zeros((count, len(steps)))
    pairs = each_pair(scores, metric, parts, list(range(count)), "ratio" if takes_ratios else "difference")
    for other, found in enumerate(pairs, 1):
        if takes_ratios and ((found.figures.value == 0) | (found.entries.baseline_value == 0)).any():
            return matches_by_pair(scores, metric, parts, is_long, takes_ratios=False)
        for model in np.flatnonzero(found.has_series).tolist():
            pair = found.influence_at(model)
            value = pair.value.item()
            gaps[model, other] = np.log(value) if takes_ratios else value
            meets[model, other] = True
            wins[model, other] = 2 * win_rates(pair.excess or pair).item() - 1
            if is_long[model, other]:
                part = pair.series[0] * len(steps) / pair.overlap.n / (value if takes_ratios else 1)
                places = np.searchsorted(steps, pair.overlap.starts)
                series[model, places] += part
                series[other, places] -= part
    return Matches(gaps - gaps.T, takes_ratios, meets | meets.T, (1 + wins - wins.T) / 2, series)
