"""Models that statsmodels has fitted, as the weighted regressions that they amount to."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.engine.question import Question
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size, read_times
from overlapstats.labels.indexes import dates_of
from overlapstats.rows.columns import Columns
from overlapstats.rows.rows import CompleteRows, omits, prepare
from overlapstats.scoring.least_squares import Coefficients, pooled
from overlapstats.scoring.regression import Regression, coefficients_quantity, complete_rows
from overlapstats.support.inputs import Array
from overlapstats.variance import Method

_MODELS = ("OLS", "WLS", "GLM", "Logit", "Probit", "Poisson")
_CONVERGED = 0.01  # one more step of the fit may move a coefficient by this share of its error
_LEAST_WEIGHT = 1e-12  # of the mean, for a row whose fitted probability rounds to 0 or 1
_REMEDY = "Fit it with .fit() alone, until it converges; or score its predictions with score()."


def _check_kind(fit: Any) -> None:
    import statsmodels.api as sm

    model = getattr(fit, "model", None)
    if type(model) not in [getattr(sm, name) for name in _MODELS]:
        got = f"a {type(fit).__name__} that is no fit" if model is None else type(model).__name__
        raise ValueError(f"fit must be a fitted {', '.join(_MODELS)} of statsmodels; got {got}.")
    is_penalised = type(fit).__name__.startswith(("Regularized", "L1")) or getattr(fit, "regularized", False)
    if is_penalised or hasattr(fit, "constraints"):
        raise ValueError(f"fit is penalised or constrained, so its coefficients have no such errors. {_REMEDY}")


def _working(model: Any, params: Array) -> tuple[Array, Array]:
    """The outcome and weights whose least-squares fit is the next step of Newton's method."""
    kind = type(model).__name__
    if kind in ("OLS", "WLS"):
        return model.endog, np.broadcast_to(model.weights, model.endog.shape)
    if kind == "GLM":
        scores = model.score_factor(params, scale=1.0)
        weights = model.hessian_factor(params, scale=1.0)
        if (weights < 0).any():  # some links' observed information is, for some rows
            weights = model.hessian_factor(params, scale=1.0, observed=False)
    else:
        scores = model.score_factor(params)
        weights = -model.hessian_factor(params)
    weights = np.maximum(weights, _LEAST_WEIGHT * weights.mean())
    return model.exog @ params + scores / weights, weights


def _with_dropped_rows(table: Array, data: Any, labels: Labels | None) -> tuple[Array, pd.Index | None]:
    """A (columns, rows) table with NaN where statsmodels dropped a row, unless the rows' times show those gaps."""
    index = data.row_labels
    dropped = getattr(data, "missing_row_idx", [])
    kept = np.delete(np.arange(table.shape[1] + len(dropped)), dropped)
    whole = np.full((len(table), len(kept) + len(dropped)), np.nan)
    whole[:, kept] = table
    if labels is not None:
        is_by_position = len(labels) == whole.shape[1] > len(kept) and not labels.pairs_with(index)
        return (whole, None) if is_by_position else (table, index)
    if dates_of(index) is None:
        return whole, None
    source = getattr(data, "frame", None)  # a formula's table
    if isinstance(source, pd.DataFrame) and len(source) == whole.shape[1]:
        return whole, source.index
    is_sorted = index.is_monotonic_increasing or index.is_monotonic_decreasing
    if index.nlevels > 1 or not (index.is_unique and is_sorted):  # other series probably have those dates
        return table, index
    # The dropped dates are lost, and any between their neighbours count the same steps.
    ticks, clock = read_times("The fit's index", index)
    times = np.interp(np.arange(whole.shape[1]), kept, ticks - ticks[0]).astype(np.int64) + ticks[0]
    times[kept] = ticks
    return whole, clock.show(times)


def _in_models_order(rows: CompleteRows, names: list[Any], constant: int | None) -> Coefficients:
    """The coefficients, with a constant column fitted as an intercept, since that keeps the most digits."""
    if constant is None:
        return pooled(rows, names, intercept=False)
    X = rows.values["prediction"]
    others = replace(rows, values=rows.values | {"prediction": np.delete(X, constant, axis=0)})
    found = pooled(others, names[:constant] + names[constant + 1 :], intercept=True)
    assert found.bias is not None and found.least_error is not None and found.shares is not None
    order = np.insert(np.arange(1, len(X)), constant, 0)
    unit = np.where(order == 0, 1 / X[constant, 0], 1)[:, None]
    return Coefficients(
        value=found.value[order] * unit,
        series=found.series[order] * unit[:, None],
        noise=found.noise[order] * np.abs(unit),
        mass=found.mass,
        bias=found.bias[order] * unit,
        least_error=found.least_error[order] * np.abs(unit),
        shares=found.shares[order],
    )


def _check_maximum(params: Array, found: Coefficients) -> None:
    series = found.series[:, 0]
    error = np.sqrt(np.vecdot(series, series)) / series.shape[1]
    if not (np.abs(found.value[:, 0] - params) <= _CONVERGED * error + 1e-6 * np.abs(params)).all():
        raise ValueError(f"fit is not at its model's maximum: it is penalised, constrained or not converged. {_REMEDY}")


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

    At its maximum, each of these models is a weighted least-squares fit of a working outcome, and is treated as that.
    Rows that statsmodels dropped are counted, and their gaps keep their place in time. If it dropped whole dates
    of a panel or of unsorted rows, only `labels` or a formula's table can show where.

    Args:
        fit: A fitted OLS, WLS, GLM, Logit, Probit or Poisson, with no penalty or constraint.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: Has no effect. If values are missing, fit with `missing="drop"`.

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
    _check_kind(fit)
    omits(nan_policy)
    model = fit.model
    params = np.asarray(fit.params, float)
    names = list(model.exog_names)
    if not np.isfinite(params).all():
        raise ValueError("fit has coefficients that are not finite. If values are missing, fit with missing='drop'.")
    table, index = _with_dropped_rows(np.vstack([*_working(model, params), model.exog.T]), model.data, labels)
    columns = {
        "y": Columns("fit", table[:1], ["y"], True, index),
        "weights": Columns("fit", table[1:2], ["weights"], True, index),
        "prediction": Columns("fit", table[2:], names, False, index),
    }
    rows = prepare(columns, "fit", horizon, labels, "omit")
    quantity = coefficients_quantity(type(model).__name__, len(names))
    question, complete = complete_rows(Question.of(quantity, method, confidence_level, alternative), rows)
    is_constant = np.ptp(model.exog, axis=0) == 0
    constants = np.flatnonzero(is_constant & (model.exog[0] != 0))
    found = _in_models_order(complete, names, int(constants[0]) if len(constants) else None)
    if type(model).__name__ not in ("OLS", "WLS"):  # statsmodels' own inverse loses digits on such fits in mixed units
        _check_maximum(params, found)
        found = replace(found, value=params[:, None])
    found = replace(found, r_squared=getattr(fit, "rsquared", np.nan))
    n_rows = len(model.exog) + len(getattr(model.data, "missing_row_idx", []))
    regression = Regression(question, found, complete.overlap, complete.steps.n_rows)
    return Estimate(regression.solution(names, n_rows).require_answer())
