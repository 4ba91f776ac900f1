"""Least squares on all rows, or on each date's, with each coefficient's influence series."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from overlapstats.engine.bias import covariance_bias
from overlapstats.labels.steps import Steps
from overlapstats.rows.rows import CompleteRows
from overlapstats.support.inputs import Array

_COLLINEAR = 1e-12  # of a correlation matrix's eigenvalues; below this the coefficients would be rounding error
_ROUNDING = 1e-12  # of the outcome's size; a fit that errs by less is exact
_PIECE = 2**14  # rows at a time, so that their products stay in the cache


@dataclass(frozen=True)
class Coefficients:
    """The fields of their `Influence`, and each step's total weight."""

    value: Array
    series: Array
    noise: Array
    mass: Array
    bias: Array | None = None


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
    raise ValueError(f"X's columns must be independent; {involved} {cause}.")


def _centred(values: Array, centre: Array) -> Array:
    """Deviations, which are exactly zero for a constant column."""
    deviations = values - centre[:, None]
    deviations[np.vecdot(deviations, deviations) <= values.shape[1] * (1e-13 * centre) ** 2] = 0
    return np.asarray(deviations)


def pooled(rows: CompleteRows, names: list[Hashable], intercept: bool) -> Coefficients:
    """A coefficient's influence is `inv(X'X / n) x u`, summed by step."""
    steps = rows.steps
    X = rows.values["prediction"]
    y = rows.values["y"][0]
    w = rows.values["weights"][0] if "weights" in rows.values else None
    centre = np.average(X, axis=1, weights=w) if intercept else np.zeros(len(X))
    level = np.average(y, weights=w) if intercept else 0.0
    X = _centred(X, centre)
    y = y - level
    weighted = X if w is None else X * w
    inverse = checked_inverse(weighted @ X.T, names, intercept)
    slopes = inverse @ (weighted @ y)
    slopes += inverse @ (weighted @ (y - slopes @ X))  # one refinement recovers what the normal equations lose
    residual = y - slopes @ X
    mass = steps.sizes if w is None else steps.sum(w)
    series = np.empty((intercept + len(X), steps.n))
    np.matmul(inverse * steps.n, steps.sum(weighted * residual), out=series[intercept:])
    noise = _ROUNDING * np.sqrt(np.diag(inverse) * (y @ (y if w is None else w * y)))
    if not intercept:
        return Coefficients(slopes, series, noise, mass)
    errors = steps.sum(residual if w is None else w * residual)
    series[0] = errors * (steps.n / mass.sum()) - centre @ series[1:]
    means = X if w is None and steps.first is None else steps.sum(weighted) / mass
    bias = inverse @ covariance_bias(means, (errors / mass)[None], rows.overlap.horizon) * mass.sum()
    noise = np.r_[_ROUNDING * (y.std() + abs(level)) + np.abs(centre) @ noise, noise]
    return Coefficients(np.r_[level - centre @ slopes, slopes], series, noise, mass, np.r_[-centre @ bias, bias])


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
