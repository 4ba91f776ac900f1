"""An influence under its variance method: errors, limits at any level, and p-values under any alternative."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from overlapstats.engine.entries import Figures, is_none
from overlapstats.engine.excess import plain_limits, ratio_limits
from overlapstats.engine.influence import Influence
from overlapstats.metrics.base import ratio
from overlapstats.support.inputs import Array, Selection, row_of
from overlapstats.variance import NoAnswer, Sample, Spread
from overlapstats.variance.calibrated import Skewed, for_fitted
from overlapstats.variance.rates import Binomial

UNDEFINED = NoAnswer(
    "The metric has no value: no row is usable, y or the prediction is constant, or a per-date metric (ic, "
    "rank_ic, spread) has one row a date or one value. Check the columns; for one series use pearson or spearman.",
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
_SAFE = 1e100  # squares of numbers beyond this, or below its inverse, could leave the range of floats
_NO_ERROR = 1e-7  # an error below this share of one step's part in the mean is rounding error
_NO_EXCESS = 1e-12  # a rate this near its chance level is at it


@dataclass(frozen=True, eq=False)
class Fit:
    """Attributes:
    spreads: Some rows of the influence, each with their spread. It is measured in their `unit`.
    problems: Why each row has no interval, or None.
    deviation: Each row's standard deviation, in its `unit`.
    excess: The fit of the influence's excess.
    """

    influence: Influence
    spreads: list[tuple[Selection, Spread]]
    problems: Array
    unit: Array
    deviation: Array
    excess: Fit | None = None

    @cached_property
    def answered(self) -> Array:
        return is_none(self.problems)

    def from_spreads(self, pair_of: Callable[[Selection, Spread], Array | Sequence[Array | float]]) -> Array:
        """A (2, rows) array of two figures that each spread gives for its rows, and NaN where there is no answer."""
        found = np.full((2, len(self.problems)), np.nan)
        for rows, spread in self.spreads:
            found[0, rows], found[1, rows] = pair_of(rows, spread)
        found[:, ~self.answered] = np.nan
        return found

    def reach(self, alpha: float | Array, alternative: str) -> Array:
        """The lower and upper limit less the score, before any bound or excess is allowed for."""

        def limits(rows: Selection, spread: Spread) -> tuple[Array, Array]:
            return spread.limits(alpha[rows] if isinstance(alpha, np.ndarray) else alpha, alternative)

        return np.asarray(self.from_spreads(limits) * self.unit)

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def around(self, reach_of: Callable[[Fit], Array], alternative: str) -> Array:
        """The (2, rows) limits that lie some reach from the scores."""
        influence = self.influence
        reach = reach_of(self)
        if self.excess is None:
            limits = influence.value + reach
        elif influence.question.quantity.against == "ratio":
            limits = ratio_limits(influence.value, reach, self.excess.influence.value, reach_of(self.excess))
        else:
            excess = self.excess.influence.value
            limits = plain_limits(influence.value, influence.null, reach, excess, reach_of(self.excess))
        return np.where(self.answered, influence.within_bounds(limits[0], limits[1], alternative), np.nan)

    def limits(self, alpha: float | Array, alternative: str) -> Array:
        return self.around(lambda fit: fit.reach(alpha, alternative), alternative)

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def test(self, alternative: str, null: Array | None = None) -> Array:
        """The (2, rows) statistics and p-values, by default against the scores' own null."""
        if self.excess is not None and null is None:
            found = self.excess.test(alternative)
            # A score that equals its chance level at every step, as "always up" does, has no evidence of skill.
            is_at_null = ~self.excess.answered & (np.abs(self.excess.influence.value) < _NO_EXCESS)
            found[:, is_at_null] = [[0], [1]]
            return np.where(self.answered, found, np.nan)
        effect = (self.influence.value - (self.influence.null if null is None else null)) / self.unit
        if np.isnan(effect).all():
            return np.full((2, len(effect)), np.nan)
        found = self.from_spreads(lambda rows, spread: spread.test(effect[rows], alternative))
        return np.where(np.isnan(effect), np.nan, found)

    @cached_property
    def assumes_independence(self) -> Array:
        """Which rows' method ignores dependence that their labels have."""
        found = np.zeros(len(self.problems), bool)
        for rows, spread in self.spreads:
            ignores_overlap = spread.assumes_independence and self.influence.overlap.horizon > 1
            found[rows] = ignores_overlap or self.influence.question.sampling.by_row
        return np.asarray(found & self.answered)

    def _method_names(self) -> Array:
        question = self.influence.question
        names = np.full(len(self.problems), "", object)
        for rows, spread in self.spreads:
            names[rows] = spread.method
        if question.of_long_folds:  # independence is then no mere benchmark
            names[~self.assumes_independence] = "t interval on long folds"
        if question.sampling.of_folds:
            names += f", {question.sampling.fold_weights} weights"
        names[~self.answered] = ""
        return names

    @cached_property
    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def figures(self) -> Figures:
        influence = self.influence
        question = influence.question
        error, df = self.from_spreads(lambda _, spread: (spread.standard_error, spread.df))
        low, high = self.limits(question.alpha, question.alternative)
        statistic, pvalue = self.test(question.alternative)
        return Figures(
            value=np.where(np.isfinite(influence.value), influence.value, np.nan),
            null=influence.null,
            standard_error=error * self.unit,
            low=low,
            high=high,
            pvalue=pvalue,
            statistic=statistic,
            df=df,
            effective_n=((np.nan if question.sampling.of_folds else self.deviation) / error) ** 2,
            method=self._method_names(),
            problem=self.problems,
        )


def _deviation(series: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(series, series) / max(series.shape[1] - 1, 1)))


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def sample_of(influence: Influence) -> tuple[Sample, Array]:
    """What a variance method sees of some scores, and the unit that each is measured in."""
    series = influence.series
    deviation = _deviation(series)
    unit = np.ones(len(series))
    is_extreme = ~((deviation > 1 / _SAFE) & (deviation < _SAFE))
    if is_extreme.any():
        largest = np.abs(series).max(axis=1, initial=0)
        unit = np.where(is_extreme & (largest > 0), largest, 1)
        series = series / unit[:, None]
        deviation = _deviation(series)
    return Sample(series, deviation, influence.overlap, influence.weights, influence.shares), unit


def _with_allowances(spread: Skewed, influence: Influence, unit: Array, rows: Selection) -> Spread:
    """The default's interval, allowing for what the call declared of these rows."""
    quantity = influence.question.quantity
    value = influence.value[rows]
    if quantity.fitted:
        larger = for_fitted(quantity.fitted, influence.independent[rows])
        spread = replace(spread, standard_error=spread.standard_error * larger)
    if influence.least_error is not None:
        spread = replace(spread, standard_error=np.maximum(spread.standard_error, influence.least_error[rows] / unit))
    if influence.trials is not None:
        fewest, most, _ = row_of(influence.trials, rows).T
        error = spread.standard_error
        return Binomial(error, spread.df, spread.method, problem=spread.problem, rate=value, fewest=fewest, most=most)
    if influence.bias is not None:
        spread = replace(spread, bias=influence.bias[rows] / unit)
    return replace(spread, root=value / unit) if quantity.power == 2 else spread


def _spread(influence: Influence, sample: Sample, unit: Array, rows: Selection) -> Spread:
    method = influence.question.method
    resample = getattr(method, "spread_of_totals", None)
    spread: Spread
    if resample and influence.formula and (unit == 1).all():
        formula = influence.formula.take(rows)
        spread = resample(sample, formula.terms(), formula.value)
    elif resample and sample.weights is not None and not influence.question.quantity.fitted:  # a weighted mean
        spread = resample(sample, [sample.weights, sample.influence], ratio)
    else:
        spread = method.spread(sample)
    return _with_allowances(spread, influence, unit, rows) if isinstance(spread, Skewed) else spread


def _batches(chosen: Array) -> list[Selection]:
    """The chosen rows, a few at a time. Slices spare a copy of the series."""
    if chosen.all():
        return [slice(first, first + _AT_ONCE) for first in range(0, len(chosen), _AT_ONCE)]
    rows = np.flatnonzero(chosen)
    return [rows[first : first + _AT_ONCE] for first in range(0, len(rows), _AT_ONCE)]


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def solve(influence: Influence) -> Fit:
    """Apply the question's method. A score that has no answer gets its problem, and does not stop the others."""
    sample, unit = sample_of(influence)
    n = influence.overlap.n
    problems = influence.entries.refusal.copy()
    problems[~np.isfinite(influence.value) & is_none(problems)] = UNDEFINED
    is_open = is_none(problems)
    varies = sample.deviation * unit > influence.noise
    spreads: list[tuple[Selection, Spread]] = []
    for rows in _batches(is_open & varies):
        try:
            spread = _spread(influence, sample.take(rows), unit[rows], rows)
        except NoAnswer as problem:
            problems[rows] = problem.with_traceback(None)
            continue
        has_error = spread.standard_error > _NO_ERROR * sample.deviation[rows] / n
        if not has_error.all():
            problems[np.arange(len(problems))[rows][~has_error]] = spread.problem or _NEGATIVE
        spreads.append((rows, spread))
    is_constant = is_open & ~varies
    if influence.trials is not None and n > 1:
        rows = np.flatnonzero(is_constant & ((influence.value == 0) | (influence.value == 1)))
        is_constant[rows] = False
        _, _, trials = influence.trials[rows].T
        errors = np.full(len(rows), np.nan)
        exact = Binomial(errors, math.nan, "exact binomial", rate=influence.value[rows], fewest=trials, most=trials)
        spreads += [(rows, exact)] if len(rows) else []
    only_one = _ONE_STEP if influence.question.sampling.over == "time" else _ONE_SERIES
    problems[is_constant] = CONSTANT if n > 1 else only_one
    return Fit(
        influence, spreads, problems, unit, sample.deviation, solve(influence.excess) if influence.excess else None
    )
