"""Regression coefficients as influence series, so that every variance method applies to them."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.engine.bias import covariance_bias
from overlapstats.engine.entries import Entries
from overlapstats.engine.fit import solve
from overlapstats.engine.influence import Influence, relative_weights
from overlapstats.engine.question import Quantity, Question, Sampling
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.labels.timeline import Undated
from overlapstats.rows.columns import Columns
from overlapstats.rows.rows import CompleteRows, Rows, in_time_order, labels_for, prepare, read_arguments
from overlapstats.rows.wide import Arguments
from overlapstats.scoring.least_squares import Coefficients, by_date, checked_inverse, pooled
from overlapstats.support.inputs import Array, Column, Table
from overlapstats.support.output import date_text, listed
from overlapstats.variance import Method

MAX_REGRESSORS = 500


def _coefficients(name: str, count: int) -> Quantity:
    """Each coefficient rests on a covariance and a variance, and later rows change what the earlier ones add to it."""
    return Quantity(name, fitted=2 * count, is_final=False, entry="coefficient")


def _sampled(question: Question, rows: Rows) -> tuple[Question, CompleteRows]:
    complete = rows.complete()
    n = complete.steps.n_rows
    if question.wants_rows and not question.quantity.is_final and complete.steps.first is not None:
        return replace(question, sampling=Sampling(by_row=True)), CompleteRows(complete.values, Steps(n), Overlap(n, 1))
    return replace(question, sampling=Sampling(one_series=isinstance(rows.timeline, Undated))), complete


def _estimate(question: Question, entries: Entries, found: Coefficients, overlap: Overlap) -> Estimate:
    weights = relative_weights(found.mass[None])
    influence = Influence(question, entries, found.value, found.series, overlap, found.noise, weights, found.bias)
    return Estimate(Solution.of([solve(influence)]).require_answer())


def _fama_macbeth(
    question: Question, rows: CompleteRows, names: list[Hashable], intercept: bool, total: int
) -> Estimate:
    series, usable = by_date(rows, intercept)
    if not usable.any():
        pooled(rows, names, intercept)  # this names any collinear columns
        raise ValueError(
            f"per_date=True needs dates with at least {len(names) + intercept} rows on which every column of X "
            "varies; no date has that. Pass labels= with each row's date, or leave per_date out."
        )
    overlap = rows.overlap
    if not usable.all():
        dates = list(map(date_text, overlap.times[~usable]))
        note = f"{len(dates):,} dates with too few rows or collinear columns are left out: {listed(dates, 5)}"
        question = replace(question, notes=(note,))
        overlap = overlap.take(usable)
    value = series.mean(axis=1)
    found = Coefficients(value, series - value[:, None], 1e-10 * np.abs(series).max(axis=1), np.ones(overlap.n))
    n = int(rows.steps.sizes[usable].sum())
    return _estimate(question, Entries.of(["intercept"] * intercept + names, n, total - n), found, overlap)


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
    a persistent predictor also spans the coefficient corrected for Stambaugh's bias.

    Args:
        y: The outcomes: a column, or a frame of dates by assets.
        X: The regressors: a column or a table; or with such a frame, one of the same shape or a dict of them.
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

    References:
        Newey and West (1987). A simple, positive semi-definite, heteroskedasticity and autocorrelation consistent
        covariance matrix.
        Driscoll and Kraay (1998). Consistent covariance matrix estimation with spatially dependent panel data.

    Examples:
        >>> x = np.sin(np.arange(300))
        >>> regress(1 + 2 * x + np.cos(0.3 * np.arange(300)), x, horizon=5).value.round(1)
        array([1., 2.])
    """
    arguments = Arguments({"y": y, "prediction": X, "weights": weights}, horizon, labels, nan_policy).stacked("X")
    columns = read_arguments(arguments.columns, "X")
    names = columns["prediction"].names
    if len(names) > MAX_REGRESSORS:
        raise ValueError(f"X may have at most {MAX_REGRESSORS} columns; got {len(names):,}.")
    if intercept and "intercept" in names:
        raise ValueError("X has a column named 'intercept', and one is added. Drop it, or pass intercept=False.")
    rows = in_time_order(columns, labels_for(columns, arguments.horizon, arguments.labels), arguments.omit)
    quantity = _coefficients("regression", len(names) + intercept)
    if per_date:
        quantity = Quantity("Fama-MacBeth regression", entry="coefficient")
    question, complete = _sampled(Question.of(quantity, method, confidence_level, alternative), rows)
    if per_date:
        return _fama_macbeth(question, complete, names, intercept, rows.steps.n_rows)
    n = complete.steps.n_rows
    entries = Entries.of(["intercept"] * intercept + names, n, rows.steps.n_rows - n)
    return _estimate(question, entries, pooled(complete, names, intercept), complete.overlap)


def _scores_and_bread(fit: Any) -> tuple[Array, Array]:
    """A fit's (rows, coefficients) scores, and the inverse of minus its Hessian."""
    from statsmodels.regression.linear_model import OLS, WLS, RegressionModel

    model = getattr(fit, "model", None)
    params = np.asarray(getattr(fit, "params", ()))
    if isinstance(model, OLS | WLS):
        return model.wexog * np.asarray(fit.wresid)[:, None], np.linalg.pinv(model.wexog.T @ model.wexog, 1e-15)
    if isinstance(model, RegressionModel) or not hasattr(model, "score_obs") or params.ndim != 1:
        raise ValueError(
            f"fit must be a fitted OLS, WLS, GLM or Logit of statsmodels; got {type(model or fit).__name__}."
        )
    return model.score_obs(params), np.linalg.inv(-model.hessian(params))  # type: ignore[union-attr]


def from_statsmodels(
    fit: Any,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
) -> Estimate:
    """The coefficients of a fitted statsmodels model, with the errors that `regress` gives.

    A coefficient's influence series is the model's own score for each row times the inverse of minus its Hessian.

    Args:
        fit: A fitted OLS, WLS, GLM or Logit. Its rows' times come from its pandas index, or from `labels`.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.

    Returns:
        An `Estimate` with one entry per coefficient, under the model's own names.

    References:
        Newey and West (1987). A simple, positive semi-definite, heteroskedasticity and autocorrelation consistent
        covariance matrix.

    Examples:
        >>> import statsmodels.api as sm
        >>> x = np.sin(np.arange(300))
        >>> from_statsmodels(sm.OLS(2 * x + np.cos(0.3 * np.arange(300)), x).fit(), horizon=5).value.round(1)
        array([2.])
    """
    scores, bread = _scores_and_bread(fit)
    model = fit.model
    value = np.asarray(fit.params, float)
    names = list(model.data.param_names)
    exog = np.asarray(model.exog, float)
    checked_inverse(exog.T @ exog, list(model.exog_names), False)
    # With the regressors, so that they are put in time order together.
    table = Columns("fit", np.vstack([scores.T, exog.T]), [*names, *model.exog_names], False, model.data.row_labels)
    rows = prepare({"prediction": table}, "fit", horizon, labels, nan_policy)
    question = Question.of(_coefficients(type(model).__name__, len(value)), method, confidence_level, alternative)
    question, complete = _sampled(question, rows)
    steps = complete.steps
    scores, exog = np.split(steps.sum(complete.values["prediction"]), [len(value)])
    series = steps.n * bread @ (scores - scores.mean(axis=1, keepdims=True))
    bias = None
    constant = model.data.const_idx
    if constant is not None and len(exog) == len(value):  # its score is the residual
        residuals = (scores[constant] / exog[constant])[None]
        bias = bread @ covariance_bias(exog / steps.sizes, residuals, complete.overlap.horizon) * steps.n_rows
    found = Coefficients(value, series, 1e-12 * np.abs(value), steps.sizes, bias)
    return _estimate(
        question, Entries.of(names, steps.n_rows, rows.steps.n_rows - steps.n_rows), found, complete.overlap
    )
