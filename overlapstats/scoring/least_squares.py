"""Least squares on all rows, or on each date's, with each coefficient's influence series."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from overlapstats.engine.bias import covariance_bias
from overlapstats.engine.influence import relative
from overlapstats.labels.steps import Steps
from overlapstats.rows.rows import CompleteRows
from overlapstats.support.inputs import Array
from overlapstats.variance.calibrated import least_error

_COLLINEAR = 1e-12  # of a correlation matrix's eigenvalues; below this the coefficients would be rounding error
_ROUNDING = 1e-12  # of the outcome's size; a fit that errs by less is exact
_PIECE = 2**14  # rows at a time, so that their products stay in the cache


class Collinear(ValueError):
    """Some regressors are sums of the others."""


@dataclass(frozen=True)
class Coefficients:
    """The fields of their `Influence`. The others have the axes (coefficients, outcomes).

    Attributes:
        mass: Each step's total weight.
        shares: Shape (coefficients, steps).
        r_squared: One for each outcome.
    """

    value: Array
    series: Array
    noise: Array
    mass: Array
    bias: Array | None = None
    least_error: Array | None = None
    shares: Array | None = None
    r_squared: Array | float = math.nan


def checked_inverse(gram: Array, names: list[Hashable], intercept: bool) -> Array:
    """The inverse of the regressors' products, whatever their units. Collinear columns are refused by name."""
    size = np.sqrt(np.diag(gram))
    direction = 1.0 * (size == 0)
    if size.all():
        values, vectors = np.linalg.eigh(gram / np.outer(size, size))
        if values[0] >= _COLLINEAR * len(names):
            return np.asarray((vectors / values) @ vectors.T / np.outer(size, size))
        direction = np.abs(vectors[:, 0])
    involved = [name for name, weight in zip(names, direction, strict=True) if weight > 1e-4]
    cause = f"{'are' if len(involved) > 1 else 'is'} collinear. Drop one of them"
    if intercept and len(involved) == 1:
        cause = "is constant, like the intercept. Drop it, or pass intercept=False"
    raise Collinear(f"X's columns must be independent; {involved} {cause}.")


def _centred(values: Array, centre: Array) -> Array:
    """Deviations, which are exactly zero for a constant column."""
    deviations = values - centre[:, None]
    deviations[np.vecdot(deviations, deviations) <= values.shape[1] * (1e-13 * centre) ** 2] = 0
    return np.asarray(deviations)


def _bias(reach: Array, residuals: Array, mass: Array, rows: CompleteRows) -> Array:
    """Stambaugh's, for the part of each regressor that the others do not explain. So no coding of those matters."""
    means = rows.steps.sum(reach) / mass
    errors = rows.steps.sum(residuals) / mass
    return np.array([mass.sum() * covariance_bias(each[None], errors, rows.overlap.horizon) for each in means])


@np.errstate(invalid="ignore", divide="ignore")
def pooled(rows: CompleteRows, names: list[Hashable], intercept: bool) -> Coefficients:
    """A coefficient is the outcomes times its `reach`, and its influence the residuals times that, summed by step."""
    steps = rows.steps
    X = rows.values["prediction"]
    Y = rows.values["y"]
    w = rows.values["weights"][0] if "weights" in rows.values else None
    mass = steps.sizes if w is None else steps.sum(w)
    centre = np.average(X, axis=1, weights=w) if intercept else np.zeros(len(X))
    level = np.average(Y, axis=1, weights=w) if intercept else np.zeros(len(Y))
    X = _centred(X, centre)
    Y = Y - level[:, None]
    weighted = X if w is None else X * w
    inverse = checked_inverse(weighted @ X.T, names, intercept) if names else np.empty((0, 0))
    reach = inverse @ weighted
    value = reach @ Y.T
    value += reach @ (Y - value.T @ X).T  # one refinement recovers what the normal equations lose
    residuals = Y - value.T @ X
    unit_variances = np.diag(inverse)
    if intercept:
        reach = np.vstack([(1 if w is None else w) / mass.sum() - centre @ reach, reach])
        value = np.vstack([level - centre @ value, value])
        unit_variances = np.r_[1 / mass.sum() + centre @ inverse @ centre, unit_variances]
    size = np.sqrt(unit_variances)[:, None]
    variation = np.vecdot(Y, Y if w is None else Y * w)
    noise = _ROUNDING * size * np.sqrt(variation)
    if intercept:
        noise[0] += _ROUNDING * np.abs(level)
    weighted_residuals = residuals if w is None else residuals * w
    squares = steps.sum(weighted_residuals**2)  # a row of tiny weight may have a huge residual, as in a logit
    plain_error = size * np.sqrt(squares.sum(axis=1) / mass.sum())
    shares = relative(steps.sizes * steps.sum((reach / size) ** 2))
    fitted_ones = None if intercept else reach.sum(axis=1) @ X  # dummies for every group span a constant too
    fits_a_constant = fitted_ones is None or np.allclose(fitted_ones, 1)
    return Coefficients(
        value=value,
        series=steps.sum((steps.n * reach)[:, None] * residuals),
        noise=noise,
        mass=mass,
        bias=_bias(reach, weighted_residuals, mass, rows) if fits_a_constant else None,
        least_error=least_error(plain_error, shares[:, None], relative(squares), rows.overlap),
        shares=shares,
        r_squared=1 - np.vecdot(weighted_residuals, residuals) / variation,
    )


def _grams(rows: Array, steps: Steps) -> Array:
    """Each step's matrix of products of some (columns, rows)."""
    if steps.width is not None:
        by_step = rows.reshape(len(rows), steps.n, steps.width).transpose(1, 0, 2)
        return np.asarray(by_step @ by_step.mT)
    assert steps.first is not None
    return np.array([part @ part.T for part in np.split(rows, steps.first[1:], axis=1)])


def by_date(rows: CompleteRows, intercept: bool) -> tuple[Array, Array]:
    """Each step's own coefficients, as (coefficients, steps), and which steps have enough independent rows."""
    X = rows.values["prediction"]
    grams = []
    centres = []
    for piece, steps in rows.steps.pieces(_PIECE):
        block = np.vstack([X[:, piece], rows.values["y"][:, piece]])
        weights = rows.values["weights"][0, piece] if "weights" in rows.values else None
        centre = np.zeros((len(block), steps.n))
        if intercept:
            centre = (
                steps.sum(block) / steps.sizes if weights is None else steps.sum(block * weights) / steps.sum(weights)
            )
            block -= steps.to_rows(centre)
        centres.append(centre)
        grams.append(_grams(block if weights is None else block * np.sqrt(weights), steps))
    gram = np.concatenate(grams)
    centre = np.hstack(centres)
    sizes = rows.steps.sizes
    spread = np.sqrt(np.diagonal(gram, axis1=1, axis2=2)[:, :-1])
    varies = (spread > 1e-10 * np.abs(centre[:-1].T) * np.sqrt(sizes)[:, None]).all(axis=1)
    spread = np.where(spread > 0, spread, 1)
    scaled = gram[:, :-1, :-1] / spread[:, :, None] / spread[:, None]
    usable = varies & (sizes >= len(X) + intercept) & (np.linalg.eigvalsh(scaled)[:, 0] > _COLLINEAR * len(X))
    scaled_slopes = np.linalg.solve(scaled[usable], (gram[:, :-1, -1] / spread)[usable, :, None])[..., 0]
    slopes = (scaled_slopes / spread[usable]).T
    level = centre[-1, usable] - (centre[:-1, usable] * slopes).sum(axis=0)
    return np.vstack([level, slopes]) if intercept else slopes, usable
