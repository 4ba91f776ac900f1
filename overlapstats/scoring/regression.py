"""Regression coefficients as influence series, so that every variance method applies to them."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from overlapstats.engine.entries import Entries, objects
from overlapstats.engine.fit import Fit, solve
from overlapstats.engine.influence import Influence, relative_weights
from overlapstats.engine.question import BY_OUTCOME, Quantity, Question, Sampling
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.labels.timeline import Undated
from overlapstats.rows.columns import paired, read_columns
from overlapstats.rows.rows import CompleteRows, NoRows, Rows, in_time_order, labels_for, read_arguments
from overlapstats.rows.wide import Arguments
from overlapstats.scoring.least_squares import Coefficients, Collinear, by_date, pooled
from overlapstats.support.inputs import Array, Column, Table, alike
from overlapstats.support.output import date_text, listed
from overlapstats.variance import Method, NoAnswer

MAX_REGRESSORS = 500
MAX_VALUES = 10**9  # outcomes times coefficients times rows; their series then take 8 GB


def coefficients_quantity(name: str, count: int) -> Quantity:
    """Later rows change what the earlier ones add to a coefficient."""
    return Quantity(name, fitted=count, is_final=False, entry="coefficient")


def complete_rows(question: Question, rows: Rows) -> tuple[Question, CompleteRows]:
    """The rows that have every value, and the question as they are sampled."""
    complete = rows.complete()
    n = complete.steps.n_rows
    if question.wants_rows and not question.quantity.is_final and complete.steps.first is not None:
        return replace(question, sampling=Sampling(by_row=True)), CompleteRows(complete.values, Steps(n), Overlap(n, 1))
    return replace(question, sampling=Sampling(one_series=isinstance(rows.timeline, Undated))), complete


@dataclass(frozen=True)
class Regression:
    """Fitted coefficients, on `n` rows and the steps of `overlap`."""

    question: Question
    found: Coefficients
    overlap: Overlap
    n: int

    def fit(self, entries: Entries, coefficients: slice | int, outcomes: slice | int) -> Fit:
        """Of one outcome's coefficients, or of one coefficient of all outcomes."""
        found = self.found
        cells = (coefficients, outcomes)
        count = len(entries.n)
        influence = Influence(
            self.question,
            replace(
                entries, n=np.full(count, self.n), omitted=entries.n - self.n, r_squared=np.full(count, found.r_squared)
            ),
            found.value[cells],
            found.series[cells],
            self.overlap,
            found.noise[cells],
            relative_weights(found.mass[None]),
            bias=None if found.bias is None else found.bias[cells],
            shares=None if found.shares is None else np.atleast_2d(found.shares[coefficients]),
            least_error=None if found.least_error is None else found.least_error[cells],
        )
        return solve(influence)

    def solution(self, names: list[Hashable], n_rows: int) -> Solution:
        """For one outcome, which had so many rows before any was left out."""
        return Solution.of([self.fit(Entries.of(names, n_rows), slice(None), 0)])


def _fama_macbeth(question: Question, rows: CompleteRows, names: list[Hashable], intercept: bool) -> Regression:
    series, usable = by_date(rows, intercept)
    if not usable.any():
        pooled(rows, names, intercept)  # this names any collinear columns
        raise NoRows(
            f"per_date=True needs dates with at least {len(names) + intercept} rows on which every column of X "
            "varies; no date has that. Pass labels= with each row's date, or leave per_date out."
        )
    overlap = rows.overlap
    if not usable.all():
        dates = list(map(date_text, overlap.times[~usable]))
        note = f"{len(dates):,} dates with too few rows or collinear columns are left out: {listed(dates, 5)}"
        question = replace(question, notes=(note,))
        overlap = overlap.take(usable)
    value = series.mean(axis=1, keepdims=True)
    noise = 1e-10 * np.abs(series).max(axis=1, keepdims=True)
    found = Coefficients(value, (series - value)[:, None], noise, np.ones(overlap.n))
    return Regression(question, found, overlap, int(rows.steps.sizes[usable].sum()))


def _regression(question: Question, rows: Rows, intercept: bool, per_date: bool) -> Regression:
    names = rows.columns["prediction"].names
    question, complete = complete_rows(question, rows)
    if complete.steps.n_rows < len(names) + intercept:
        raise NoRows(f"{len(names) + intercept} coefficients need as many rows; {complete.steps.n_rows} are complete.")
    if per_date:
        return _fama_macbeth(question, complete, names, intercept)
    return Regression(question, pooled(complete, names, intercept), complete.overlap, complete.steps.n_rows)


def _without_value(question: Question, entries: Entries, error: ValueError) -> Fit:
    nothing = np.full(len(entries.n), np.nan)
    refusal = objects([NoAnswer(str(error), "undefined")] * len(nothing))
    entries = replace(entries, n=0 * entries.n, omitted=entries.n, refusal=refusal)
    return solve(Influence(question, entries, nothing, np.empty((len(nothing), 0)), Overlap(0, 1), nothing))


def _of_outcomes(
    question: Question, rows: Rows, names: list[Hashable], intercept: bool, per_date: bool
) -> Iterator[Fit]:
    """Outcomes that lack the same rows are fitted together. One that cannot be fitted does not stop the others."""
    outcomes = rows.columns["y"]
    values, known = rows.read("y", slice(0, None), slice(0, None))
    groups: list[Array] = [np.arange(len(values))] if known is None else alike(np.packbits(known, axis=1))
    if per_date:
        groups = [np.array([each]) for each in range(len(values))]
    for group in groups:
        own = [outcomes.names[each] for each in group]
        data = values if len(group) == len(values) else values[group]
        columns = rows.columns | {"y": replace(outcomes, data=data, names=own, order=None)}
        entries = [
            replace(Entries.of([(each, name) for each in own], rows.steps.n_rows), position=group * len(names) + number)
            for number, name in enumerate(names)
        ]
        try:
            regression = _regression(question, replace(rows, columns=columns), intercept, per_date)
        except (Collinear, NoRows) as error:
            yield _without_value(question, Entries.join(entries), error)
            continue
        yield from (regression.fit(each, number, slice(None)) for number, each in enumerate(entries))


def _is_panel(y: object, X: object) -> bool:
    """Whether y is a frame of dates by assets, which shows in regressors that have its columns."""
    if not isinstance(y, pd.DataFrame) or y.shape[1] == 1:
        return False
    if isinstance(X, Mapping):
        return any(isinstance(each, pd.DataFrame) for each in X.values())
    shared = list(y.columns.intersection(X.columns)) if isinstance(X, pd.DataFrame) else []
    if not shared:
        return False
    assert isinstance(X, pd.DataFrame)
    is_unnamed = isinstance(X.columns, pd.RangeIndex) and X.shape[1] != y.shape[1]
    if is_unnamed or 2 * len(shared) <= max(y.shape[1], X.shape[1]):
        raise ValueError(
            f"y and X share only some columns ({listed(shared, 6)}). If they are outcomes and regressors, give them "
            "distinct names. If they are assets, pass X as {name: frame}."
        )
    return True


def regress(
    y: Column | pd.DataFrame,
    X: Column | Table,
    *,
    intercept: bool = True,
    per_date: bool = False,
    horizon: Size | None = None,
    labels: Labels | None = None,
    weights: Column | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str | None = None,
) -> Estimate:
    """Least squares, with errors that allow for overlapping labels and for any dependence within a date.

    A coefficient's influence series is `inv(X'X / n) x u`, summed by date. Under the default method the interval of
    a persistent predictor also spans the coefficient corrected for Stambaugh's bias, and a coefficient that a few steps
    carry has few degrees of freedom, or no interval.

    Args:
        y: The outcomes: a column, a table with a column for each of several, or a frame of dates by assets.
        X: The regressors: a column or a table; or for dates by assets, a frame with y's columns, or a dict of them.
        intercept: Fit a constant, which is the first entry, "intercept".
        per_date: Fit each date on its own and average the coefficients, as Fama and MacBeth do. Dates with too few
            rows, or collinear ones, are left out and named.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        weights: Each row's weight, for weighted least squares.
        method: The variance method. With `NeweyWest`, a pooled panel gets Driscoll and Kraay's errors.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: "omit" leaves out rows with missing values, and "raise" refuses them. By default they are refused,
            except for the empty cells of frames of dates by assets.

    Returns:
        An `Estimate` with one entry per coefficient, each tested against zero. `joint_test` tests them together.
        For several outcomes the entries are (outcome, coefficient), and `coefficient(name)` gives one for each outcome.

    References:
        Newey and West (1987). A simple, positive semi-definite, heteroskedasticity and autocorrelation consistent
        covariance matrix.
        Driscoll and Kraay (1998). Consistent covariance matrix estimation with spatially dependent panel data.

    Examples:
        >>> x = np.sin(np.arange(300))
        >>> regress(1 + 2 * x + np.cos(0.3 * np.arange(300)), x, horizon=5).value.round(1)
        array([1., 2.])
    """
    arguments = Arguments({"y": y, "prediction": X, "weights": weights}, horizon, labels, nan_policy)
    arguments = arguments.stacked("X") if _is_panel(y, X) else arguments
    given = dict(arguments.columns)
    outcomes = read_columns("y", given.pop("y"))
    columns = read_arguments(given, "X")
    columns = dict(zip(["y", *columns], paired([outcomes, *columns.values()]), strict=True))
    regressors = columns["prediction"].names
    if len(regressors) > MAX_REGRESSORS:
        raise ValueError(f"X may have at most {MAX_REGRESSORS} columns; got {len(regressors):,}.")
    if intercept and "intercept" in regressors:
        raise ValueError("X has a column named 'intercept', and one is added. Drop it, or pass intercept=False.")
    names: list[Hashable] = ["intercept", *regressors] if intercept else regressors
    if len(outcomes.names) > 1 and len(outcomes.names) * len(names) * outcomes.n_rows > MAX_VALUES:
        raise ValueError(f"Outcomes times coefficients times rows may be at most {MAX_VALUES:,}. Fit fewer at a time.")
    rows = in_time_order(columns, labels_for(columns, arguments.horizon, arguments.labels), arguments.omit)
    quantity = coefficients_quantity("regression", len(names))
    if per_date:
        quantity = Quantity("Fama-MacBeth regression", entry="coefficient")
    question = Question.of(quantity, method, confidence_level, alternative)
    if len(outcomes.names) == 1:
        found = _regression(question, rows, intercept, per_date).solution(names, rows.steps.n_rows)
    else:
        question = replace(question, quantity=replace(quantity, entry=BY_OUTCOME))
        found = Solution.of(list(_of_outcomes(question, rows, names, intercept, per_date)))
    return Estimate(found.require_answer())
