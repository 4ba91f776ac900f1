"""Regression coefficients as influence series, so that every variance method applies to them."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.inference.bias import covariance_bias
from overlapstats.inference.data import Data, both, in_time_order, labels_for, omits
from overlapstats.inference.engine import gather, require_answer, solve, wants_rows
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.forecasts import is_wide, stack_wide, wide_labels
from overlapstats.inference.influence import Linear, relative_weights
from overlapstats.inference.question import Question, find_method
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.labels.timeline import Undated
from overlapstats.metrics import MEAN
from overlapstats.support.inputs import Array, Column, Columns, Table, paired, read_columns
from overlapstats.support.output import date_text
from overlapstats.variance import Method

MAX_REGRESSORS = 500
_COLLINEAR = 1e-12  # of a correlation matrix's eigenvalues; below this the coefficients would be rounding error
_PIECE = 2**14  # rows at a time, so that their products stay in the cache


def _prepare(
    arguments: dict[str, Any], name: str, horizon: Size | None, labels: Labels | None, omit: bool
) -> tuple[Data, dict[str, Array]]:
    """The arguments' complete rows as (columns, rows) arrays, and their steps."""
    columns = {
        role: each if isinstance(each, Columns) else read_columns(name if role == "prediction" else role, each)
        for role, each in arguments.items()
        if each is not None
    }
    for role, each in columns.items():
        if len(each.names) > (most := MAX_REGRESSORS if role == "prediction" else 1):
            raise ValueError(
                f"{each.argument} may have at most {most} column{'s' * (most > 1)}; got {len(each.names):,}."
            )
    columns = dict(zip(columns, paired(list(columns.values())), strict=True))
    data = in_time_order(columns, labels_for(columns, horizon, labels), omit)
    values, usable = {}, data.usable
    for role in columns:
        values[role], finite = data.read(role, slice(0, None), slice(0, None))
        usable = both(usable, None if finite is None else np.asarray(finite.all(axis=0)))
    if "weights" in values:
        if (values["weights"] < 0).any():
            raise ValueError(f"weights must be zero or more; the least is {np.nanmin(values['weights']):g}.")
        usable = both(usable, None if values["weights"].all() else values["weights"][0] > 0)
    if usable is not None and not usable.any():
        raise ValueError("No row has all of its values, so there is nothing to fit. Check for an empty column.")
    return replace(data, usable=usable), values if usable is None else {
        role: each[:, usable] for role, each in values.items()
    }


def _steps_of(question: Question, data: Data) -> tuple[Question, Steps, Overlap]:
    """The steps of the usable rows."""
    steps, overlap = data.steps, data.timeline.spans()[0].overlap
    if data.usable is not None:
        step = steps.to_rows(np.arange(steps.n))[data.usable]
        steps, overlap = Steps.of(step), overlap.take(np.bincount(step, minlength=steps.n) > 0)
    if wants_rows(question) and steps.first is not None:
        return replace(question, by_row=True), Steps(steps.n_rows), Overlap(steps.n_rows, 1)
    return replace(question, one_series=isinstance(data.timeline, Undated)), steps, overlap


def _inverse(gram: Array, names: list[Hashable], intercept: bool) -> Array:
    size = np.sqrt(np.diag(gram))
    values, vectors = (
        np.linalg.eigh(gram / np.outer(size, size)) if size.all() else (np.zeros(1), 1.0 * (size == 0)[:, None])
    )
    if values[0] < _COLLINEAR * len(names):
        involved = [name for name, weight in zip(names, np.abs(vectors[:, 0]), strict=True) if weight > 1e-4]
        what = "constant, like the intercept" if intercept and len(involved) == 1 else "collinear"
        remedy = "Drop it, or pass intercept=False" if intercept and len(involved) == 1 else "Drop one of them"
        raise ValueError(
            f"X's columns must be independent; {involved} {'are' if len(involved) > 1 else 'is'} {what}. {remedy}."
        )
    return np.asarray((vectors / values) @ vectors.T / np.outer(size, size))


def _centred(values: Array, centre: Array) -> Array:
    """Deviations, which are exactly zero for a constant column."""
    deviations = values - centre[:, None]
    deviations[np.vecdot(deviations, deviations) <= values.shape[1] * (1e-13 * centre) ** 2] = 0
    return np.asarray(deviations)


def _pooled(
    y: Array, X: Array, w: Array | None, names: list[Hashable], intercept: bool, steps: Steps, overlap: Overlap
) -> Linear:
    """Least squares on all rows. A coefficient's influence is `inv(X'X / n) x u`, summed by step."""
    centre, level = (
        (np.average(X, axis=1, weights=w), np.average(y, weights=w)) if intercept else (np.zeros(len(X)), 0.0)
    )
    X, y = _centred(X, centre), y - level
    weighted = X if w is None else X * w
    inverse = _inverse(weighted @ X.T, names, intercept)
    slopes = inverse @ (weighted @ y)
    residual = y - slopes @ X
    slopes += inverse @ (weighted @ residual)  # one refinement recovers what the normal equations lose
    residual = y - slopes @ X
    mass = steps.sizes if w is None else steps.sum(w)
    influence = np.empty((intercept + len(X), overlap.n))
    np.matmul(inverse * overlap.n, steps.sum(weighted * residual), out=influence[intercept:])
    noise = 1e-12 * np.sqrt(np.diag(inverse) * (y @ (y if w is None else w * y)))
    value, bias = slopes, None
    if intercept:
        errors = steps.sum(residual if w is None else w * residual)
        influence[0] = errors * (overlap.n / mass.sum()) - centre @ influence[1:]
        means = steps.sum(weighted) if w is None and steps.first is None else steps.sum(weighted) / mass
        bias = inverse @ covariance_bias(means, (errors / mass)[None], overlap.horizon) * mass.sum()
        value, bias = np.r_[level - centre @ slopes, slopes], np.r_[-centre @ bias, bias]
        noise = np.r_[1e-12 * (y.std() + abs(level)) + np.abs(centre) @ noise, noise]
    return Linear(value, influence, noise, overlap, relative_weights(mass[None]), bias=bias)


def _grams(rows: Array, steps: Steps) -> Array:
    """Each step's matrix of products of some (columns, rows)."""
    if steps.width is not None:
        by_step = rows.reshape(len(rows), steps.n, steps.width).transpose(1, 0, 2)
        return np.asarray(by_step @ by_step.mT)
    assert steps.first is not None
    return np.array([part @ part.T for part in np.split(rows, steps.first[1:], axis=1)])


def _by_date(y: Array, X: Array, w: Array | None, intercept: bool, steps: Steps) -> tuple[Array, Array]:
    """Each step's own coefficients, as (coefficients, steps), and which steps have enough independent rows."""
    grams, centres = [], []
    for rows, part in steps.cut(np.unique(steps.containing(np.arange(0, steps.n_rows, _PIECE)))):
        block, weights = np.vstack([X[:, rows], y[rows]]), None if w is None else w[rows]
        if intercept:
            total, mass = (
                (part.sum(block), part.sizes) if weights is None else (part.sum(block * weights), part.sum(weights))
            )
            centres.append(total / mass)
            block -= part.to_rows(centres[-1])
        grams.append(_grams(block if weights is None else block * np.sqrt(weights), part))
    gram, centre = np.concatenate(grams), np.hstack(centres) if intercept else np.zeros((len(X) + 1, steps.n))
    size = np.sqrt(np.diagonal(gram, axis1=1, axis2=2)[:, :-1])
    varies = (size > 1e-10 * np.abs(centre[:-1].T) * np.sqrt(steps.sizes)[:, None]).all(axis=1)
    size = np.where(size > 0, size, 1)
    scaled = gram[:, :-1, :-1] / size[:, :, None] / size[:, None]
    usable = varies & (steps.sizes >= len(X) + intercept) & (np.linalg.eigvalsh(scaled)[:, 0] > _COLLINEAR * len(X))
    slopes = (np.linalg.solve(scaled[usable], (gram[:, :-1, -1] / size)[usable, :, None])[..., 0] / size[usable]).T
    level = centre[-1, usable] - (centre[:-1, usable] * slopes).sum(axis=0)
    return np.vstack([level, slopes]) if intercept else slopes, usable


def _coefficients(name: str, fitted: int, unit: str = "row", **options: Any) -> Question:
    """`fitted` is two for each coefficient, as it rests on a covariance and on a variance."""
    metric = replace(MEAN, name=name, key="", fitted=fitted, unit=unit)  # type: ignore[arg-type]
    return Question(metric, entry="coefficient", method=find_method(options.pop("method")), **options)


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
    nan_policy: str = "raise",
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
        horizon: As in `mean`.
        labels: As in `mean`.
        weights: Each row's weight, for weighted least squares.
        method: As in `mean`. With `NeweyWest`, a pooled panel gets Driscoll and Kraay's errors.
        confidence_level: As in `mean`.
        alternative: As in `mean`.
        nan_policy: As in `mean`.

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
    arguments, omit = {"y": y, "prediction": X, "weights": weights}, omits(nan_policy)
    if is_wide(y):
        arguments = {
            role: stack_wide("X" if role == "prediction" else role, each, y) for role, each in arguments.items()
        }
        horizon, labels, omit = None, wide_labels(y, horizon, labels), True
    data, values = _prepare(arguments, "X", horizon, labels, omit)
    names, w = data.columns["prediction"].names, values["weights"][0] if "weights" in values else None
    if intercept and "intercept" in names:
        raise ValueError("X has a column named 'intercept', and one is added. Drop it, or pass intercept=False.")
    options: dict[str, Any] = {"confidence_level": confidence_level, "alternative": alternative, "method": method}
    kind = ("Fama-MacBeth regression", 0, "step") if per_date else ("regression", 2 * (len(names) + intercept), "row")
    question, steps, overlap = _steps_of(_coefficients(*kind, **options), data)
    if not per_date:
        linear, n = _pooled(values["y"][0], values["prediction"], w, names, intercept, steps, overlap), steps.n_rows
    else:
        series, usable = _by_date(values["y"][0], values["prediction"], w, intercept, steps)
        if not usable.any():
            _pooled(
                values["y"][0], values["prediction"], w, names, intercept, steps, overlap
            )  # names collinear columns
            raise ValueError(
                f"per_date=True needs dates with at least {len(names) + intercept} rows on which every column of X "
                "varies; no date has that. Pass labels= with each row's date, or leave per_date out."
            )
        if not usable.all():
            dates = list(map(date_text, overlap.times[~usable]))
            listed = ", ".join(dates[:5]) + (" and others" if len(dates) > 5 else "")
            question = replace(
                question, notes=(f"{len(dates):,} dates with too few rows or collinear columns are left out: {listed}",)
            )
        value, n = series.mean(axis=1), int(steps.sizes[usable].sum())
        noise = 1e-10 * np.abs(series).max(axis=1)
        linear = Linear(value, series - value[:, None], noise, overlap if usable.all() else overlap.take(usable))
    known = {"name": ["intercept"] * intercept + names, "n": n, "omitted": data.steps.n_rows - n}
    return require_answer(gather(question, solve(question, linear, **known)))


def _scores_and_bread(fit: Any) -> tuple[Array, Array]:
    """A fit's (rows, coefficients) scores, and the inverse of minus its Hessian."""
    from statsmodels.regression.linear_model import OLS, WLS, RegressionModel

    model, params = getattr(fit, "model", None), np.asarray(getattr(fit, "params", ()))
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
        horizon: As in `mean`.
        labels: As in `mean`.
        method: As in `mean`.
        confidence_level: As in `mean`.
        alternative: As in `mean`.
        nan_policy: As in `mean`.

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
    model, value = fit.model, np.asarray(fit.params, float)
    names, exog = list(model.data.param_names), np.asarray(model.exog, float)
    _inverse(exog.T @ exog, list(model.exog_names), False)
    # With the regressors, so that they are put in time order together.
    table = Columns("fit", np.vstack([scores.T, exog.T]), [*names, *model.exog_names], False, model.data.row_labels)
    data, values = _prepare({"prediction": table}, "fit", horizon, labels, omits(nan_policy))
    options: dict[str, Any] = {"confidence_level": confidence_level, "alternative": alternative, "method": method}
    question, steps, overlap = _steps_of(_coefficients(type(model).__name__, 2 * len(value), **options), data)
    scores, exog = np.split(steps.sum(values["prediction"]), [len(value)])
    influence, bias = overlap.n * bread @ (scores - scores.mean(axis=1, keepdims=True)), None
    if (constant := model.data.const_idx) is not None and len(exog) == len(value):  # its score is the residual
        means = exog / steps.sizes
        bias = bread @ covariance_bias(means, (scores[constant] / exog[constant])[None], overlap.horizon) * steps.n_rows
    linear = Linear(value, influence, 1e-12 * np.abs(value), overlap, relative_weights(steps.sizes[None]), bias=bias)
    known = {"name": names, "n": steps.n_rows, "omitted": data.steps.n_rows - steps.n_rows}
    return require_answer(gather(question, solve(question, linear, **known)))
