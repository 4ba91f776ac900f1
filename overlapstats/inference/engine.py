"""From sums per step to an estimate. Arrays, frames, folds, breakdowns and Dask all come through here."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from overlapstats.inference.data import Data
from overlapstats.inference.entries import Block, Entries
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.influence import Function, Linear, linearise, sample_of
from overlapstats.inference.question import Question
from overlapstats.inference.statistic import resample_statistic
from overlapstats.inference.sums import StepSums, row_of, sum_by_step
from overlapstats.inference.walks import RANDOM_WALK, are_walks
from overlapstats.labels.steps import Overlap
from overlapstats.labels.timeline import Span, Undated
from overlapstats.support.inputs import Array, alike
from overlapstats.variance import Calibrated, NoAnswer, Spread
from overlapstats.variance.base import Rate, independent_steps
from overlapstats.variance.rates import Binomial

UNDEFINED = NoAnswer(
    "The metric has no value: no row is usable, y or the prediction is constant, or a per-date metric (ic, "
    "rank_ic) has one row a date. Check the columns; for one series use pearson or spearman.",
    "undefined",
)
CONSTANT = NoAnswer(
    "The score is constant, the same at every step, so no standard error or test is possible. "
    "Check for identical models or a constant column.",
    "constant",
)
_NEGATIVE = NoAnswer(
    "The estimated variance is negative, zero or undefined. Unweighted lags or prewhitening can make it so, and so "
    "can scores that repeat exactly. Use NeweyWest, which is always positive.",
    "negative-variance",
)
_ONE_STEP = NoAnswer("An interval needs scores at several steps; got one. Pass one value per step, not an average.")
_ONE_SERIES = NoAnswer("A comparison across series needs several series or clusters; got one. Use over='time'.")
_AT_ONCE = 1024  # each score may hold a bootstrap's draws


def _figures(question: Question, block: Block, entries: Entries, deviation: Array | float) -> Entries:
    """Entries with the figures that their block's spread gives."""
    spread, value = block.spread, block.linear.value
    assert spread is not None
    below, above = spread.limits(question.alpha, question.alternative)
    low, high = question.within_bounds(value + below * block.unit, value + above * block.unit, question.alternative)
    statistic = pvalue = math.nan
    if question.null is not None:
        statistic, pvalue = spread.test((value - question.null) / block.unit, question.alternative)  # type: ignore[assignment]
    ignores = question.by_row or (spread.assumes_independence and block.linear.overlap.horizon > 1)
    figures = {
        "standard_error": spread.standard_error * block.unit,
        "low": low,
        "high": high,
        "pvalue": pvalue,
        "statistic": statistic,
        "df": spread.df,
        "effective_n": math.nan if question.of_folds else (deviation / spread.standard_error) ** 2,
        "method": spread.method,
        "raised": ("assumed-independent",) if ignores else (),
    }
    return _placed(entries, block, **figures)


def _placed(entries: Entries, block: Block, **figures: object) -> Entries:
    placed = {"block": block, "row": np.arange(len(entries))}
    return Entries.of(len(entries), **vars(entries) | placed | figures)


def _refused(entries: Entries, linear: Linear, problem: NoAnswer) -> Entries:
    defined = np.isfinite(linear.value)
    problems = np.where(defined, problem.with_traceback(None), UNDEFINED)  # type: ignore[call-overload]
    return _placed(entries, Block(linear), value=np.where(defined, linear.value, np.nan), problem=problems)


def _rate(question: Question, linear: Linear, entries: Entries) -> Rate:
    """A rate rests on no more trials than it has rows. A calibrated forecast's misses cluster only as its labels do."""
    most = np.full(len(entries), np.inf) if question.metric.precomputed else 1.0 * entries.n
    if linear.sides is not None and question.metric.trials is not None:
        totals = [term.sum(axis=1) for term in linear.sides[0]]
        most = most * question.metric.trials(totals) / totals[0]
    fewest = independent_steps(linear.overlap, linear.weights) * (question.metric.key == "coverage")
    return Rate(linear.value, fewest, most)


def _without_events(question: Question, linear: Linear, entries: Entries) -> Entries:
    """A rate of exactly 0 or 1 does not show how its trials cluster, so only its independent steps count."""
    assert question.metric.trials is not None
    weights = linear.weights if linear.sides is None else question.metric.trials(linear.sides[0])
    trials = independent_steps(linear.overlap, weights)
    if weights is not None:
        trials = np.minimum(trials, np.count_nonzero(weights, axis=1))
    errors = np.full(len(entries), np.nan)
    spread = Binomial(errors, math.nan, "exact binomial", rate=Rate(linear.value, trials, trials))
    found = _figures(question, Block(replace(linear, terms=None), spread), entries, math.nan)
    return Entries.of(len(found), **vars(found) | {"raised": ("no-events",)})


def _apply_method(question: Question, linear: Linear, entries: Entries) -> Iterator[Entries]:
    sample, unit = sample_of(question, linear)
    if (varies := sample.deviation * unit > linear.noise).all():
        if question.is_rate:
            sample = replace(sample, rate=_rate(question, linear, entries))
        try:
            spread: Spread = question.method.spread(sample)
        except NoAnswer as problem:
            yield _refused(entries, linear, problem)
            return
        found = _figures(question, Block(replace(linear, terms=None), spread, unit), entries, sample.deviation)
        if (failed := ~(spread.standard_error > 1e-7 * sample.deviation / linear.overlap.n)).any():
            yield _refused(entries.take(failed), linear.take(failed), spread.problem or _NEGATIVE)
            found = found.take(~failed)
        yield found
        return
    is_rate = question.is_rate and linear.overlap.n > 1
    if (extreme := ~varies & is_rate & np.isin(linear.value, (0, 1))).any():
        yield _without_events(question, linear.take(extreme), entries.take(extreme))
    if (constant := ~varies & ~extreme).any():
        only_one = _ONE_STEP if question.over == "time" else _ONE_SERIES
        yield _refused(entries.take(constant), linear.take(constant), CONSTANT if linear.overlap.n > 1 else only_one)
    if varies.any():
        yield from _apply_method(question, linear.take(varies), entries.take(varies))


def _unsolved(question: Question, linear: Linear, known: Mapping[str, object]) -> Entries:
    count = len(linear.value)
    null = math.nan if question.null is None else question.null
    baseline = math.nan if linear.baseline is None else linear.baseline
    usual = {"position": np.arange(count), "null": null, "baseline_value": baseline, "value": linear.value}
    return Entries.of(count, **{**usual, **known})


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def solve(question: Question, linear: Linear, **known: object) -> list[Entries]:
    """The entries of scores that share their steps. `known` are the fields that say whose they are."""
    entries = _unsolved(question, linear, known)
    if len(entries) <= _AT_ONCE:
        return list(_apply_method(question, linear, entries))
    parts = (slice(first, first + _AT_ONCE) for first in range(0, len(entries), _AT_ONCE))
    return [each for part in parts for each in _apply_method(question, linear.take(part), entries.take(part))]


def _running_totals(question: Question, linear: Linear, own: list[Array]) -> Array:
    """Which of the user's own scores, whose sums are `own`, are running totals."""
    if question.metric.unit == "step":
        deviations = own[1] - own[1].mean(axis=1, keepdims=True)
    else:
        deviations = linear.influence if linear.weights is None else linear.influence / linear.weights
    walks = are_walks(deviations, linear.overlap)
    walks[walks] = np.abs(linear.influence[walks]).max(axis=1) > linear.noise[walks]
    if question.higher_is_better is False and walks.any():  # losses may move slowly, but their total never falls
        walks &= (np.diff(own[1] / own[0], axis=1) >= 0).all(axis=1)
    return walks


def _solve_given(question: Question, linear: Linear, own: list[Array], known: dict[str, Array]) -> Iterator[Entries]:
    """As `solve`, for scores that no metric made. They may turn out to be running totals."""
    walks = _running_totals(question, linear, own)
    if not walks.any():
        yield from solve(question, linear, **known)
        return
    yield _refused(_unsolved(question, linear, known).take(walks), linear.take(walks), RANDOM_WALK)
    if not walks.all():
        yield from solve(question, linear.take(~walks), **{name: each[~walks] for name, each in known.items()})


def _by_group(array: Array, n_models: int, span: Span) -> Array:
    """A (models, cells) array as one row for each model and group."""
    if span.cells is None:
        return array
    return np.broadcast_to(array[:, span.cells], (n_models, *span.cells.shape)).reshape(-1, span.overlap.n)


def _of_span(question: Question, sums: StepSums, span: Span, first: int) -> Iterator[Entries]:
    """Each model in each group, on the steps at which it and its baseline are defined."""
    n_models, n_groups = len(sums.names), len(span.groups)
    sides = [[_by_group(term, n_models, span) for term in side] for side in sums.sides]
    rows = _by_group(sums.rows, n_models, span)
    known = {
        "name": np.fromiter(sums.names, object).repeat(n_groups),
        "baseline": np.fromiter(sums.baselines if question.paired else [None] * n_models, object).repeat(n_groups),
        "position": np.arange(first, first + n_models).repeat(n_groups),
        "group": np.tile(span.groups, n_models),
    }
    total = np.tile(span.rows, n_models)
    patterns: list[tuple[Array | slice, Array | None]] = [(slice(None), None)]
    if not sums.plain and not all(side[0].all() for side in sides):
        present = np.broadcast_to((sides[0][0] > 0) & (sides[-1][0] > 0), (len(total), span.overlap.n))
        patterns = [(some, present[some[0]]) for some in alike(np.packbits(present, axis=1))]
    for some, kept in patterns:
        terms, used, overlap = sides, rows, span.overlap
        if kept is not None:
            terms = [[row_of(term, some).compress(kept, axis=1) for term in side] for side in sides]
            used, overlap = row_of(rows, some)[:, kept], overlap if kept.all() else overlap.take(kept)
        n = np.full(len(total[some]), overlap.n if sums.plain else used.sum(axis=1))
        whose = {name: each[some] for name, each in known.items()} | {"n": n, "omitted": total[some] - n}
        if not overlap.n:
            yield Entries.of(len(n), **whose, problem=UNDEFINED)
        elif question.metric.statistic:
            yield from _resampled(question, terms, overlap, Entries.of(len(n), **whose))
        elif question.metric.precomputed and not question.nested and isinstance(question.method, Calibrated):
            yield from _solve_given(question, linearise(question, terms, sums.plain, overlap), terms[0], whose)
        else:
            yield from solve(question, linearise(question, terms, sums.plain, overlap), **whose)


def _resampled(question: Question, sides: list[list[Array]], overlap: Overlap, entries: Entries) -> Iterator[Entries]:
    """The entries of a function of all the rows, which only a bootstrap can give."""
    for row in range(len(entries)):
        entry, rows = entries.take([row]), [row_of(side[1], [row])[0] for side in sides]
        value, spread = resample_statistic(question, rows, overlap)
        linear = Linear(np.array([value]), np.empty((1, 0)), np.zeros(1), overlap)
        if isinstance(spread, NoAnswer):
            yield _refused(entry, linear, spread)
            continue
        null = math.nan if question.null is None else question.null
        found = _figures(question, Block(linear, spread), _placed(entry, Block(linear), value=value, null=null), np.nan)
        varies = min(found.standard_error[0], found.high[0] - found.low[0]) > 1e-10 * abs(value)
        yield found if varies else _refused(entry, linear, CONSTANT)


def gather(question: Question, parts: list[Entries], single: bool = False) -> Estimate:
    """Entries as an estimate, in order of group and then of model."""
    entries = Entries.join(parts)
    if len(parts) > 1 or entries.group.any():
        entries = entries.take(np.lexsort((entries.position, entries.group)))
    # Without its function of the rows, which may be a lambda, the estimate can be pickled.
    return Estimate(replace(question, metric=question.metric.without_rows()), entries, single)


def _above_chance(value: Function, chance: Function, totals: list[Array]) -> Array:
    return np.asarray(value(totals) - chance(totals))


def _tested_by(question: Question) -> Question | None:
    """The question whose test of zero serves this one, if its own null is not a fixed number on its own scale."""
    metric = question.metric
    if question.against == "ratio":
        return replace(question, against="difference")
    if question.against != "nothing" or metric.chance is None:
        return None
    excess = partial(_above_chance, metric.value, metric.chance)
    return replace(
        question, metric=replace(metric, value=excess, chance=None, trials=None, no_skill=0.0, bounds=(-1, 1))
    )


class Estimator:
    """Takes the sums of a block of models at a time, and then gives their estimate."""

    def __init__(self, question: Question, spans: list[Span]) -> None:
        self._spans, self._count = spans, 0
        self._found: list[tuple[Question, list[Entries]]] = [
            (each, []) for each in (question, _tested_by(question)) if each
        ]

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def add(self, sums: StepSums) -> None:
        for question, parts in self._found:
            parts += [each for span in self._spans for each in _of_span(question, sums, span, self._count)]
        self._count += len(sums.names)

    def estimate(self, single: bool = False) -> Estimate:
        estimate, *excess = (gather(question, parts, single) for question, parts in self._found)
        return estimate.tested_by(excess[0]) if excess else estimate


def estimate_sums(question: Question, blocks: Iterable[StepSums], spans: list[Span], single: bool = False) -> Estimate:
    estimator = Estimator(question, spans)
    for sums in blocks:
        estimator.add(sums)
    return estimator.estimate(single)


def wants_rows(question: Question) -> bool:
    """Whether the method takes each row as an observation, and the metric has a value for each."""
    return getattr(question.method, "of_rows", False) and question.metric.unit != "step"


def estimate_rows(question: Question, data: Data) -> Estimate:
    """Score every model. Those that the data cannot answer for carry their problem."""
    if wants_rows(question) and data.steps.first is not None:
        question, data = replace(question, by_row=True), data.by_row()
    if isinstance(data.timeline, Undated) and not question.of_folds:
        question = replace(question, one_series=True)
    single = data.columns["prediction"].single
    return estimate_sums(question, sum_by_step(question.metric, data), data.timeline.spans(), single)


def require_answer(estimate: Estimate) -> Estimate:
    """Refuse an estimate in which no model has an answer."""
    if not estimate.entries.answered.any():
        problem = estimate.entries.problem[0]
        raise NoAnswer(str(problem), problem.flag)
    return estimate
