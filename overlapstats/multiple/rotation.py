"""The joint null distribution of many models' scores, by random rotation.

Under the working model, the mean and the lowest cosine terms, each divided by the root of its shape, are
independent rows with one covariance across models. Any rotation of those rows is then as likely as they
are, so a random unit vector times them is a null draw of the mean's row. Rotation changes no model's or
pair's norm, so dividing by those norms studentises every draw for free.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, whole
from overlapstats.variance.base import check_enough
from overlapstats.variance.bootstrap import MAX_RESAMPLES, generator
from overlapstats.variance.calibrated.shapes import cosine_terms, posterior, shapes_for

MAX_DRAWN = 2 * 10**8
_MAX_ROTATED = 40


@dataclass(frozen=True)
class Rotation:
    """`rows` is (models, terms), the mean first. `turns` is (terms that rotate, draws), each a unit vector.

    `caution` is the factor by which the means were divided. Draws are in single precision, which is far
    finer than their Monte Carlo error.
    """

    rows: Array
    turns: Array
    caution: float


def low_terms(series: Array, overlap: Overlap) -> Array:
    """All that a rotation needs of the models' series."""
    check_enough(overlap)
    return cosine_terms(series, shapes_for(overlap).count)


def _common_shape(terms: Array, overlap: Overlap) -> tuple[Array, float]:
    """The factors that whiten the terms of all models, and the doubt about their level, as a log deviation."""
    shapes, size = shapes_for(overlap), np.linalg.norm(terms, axis=1)
    units = terms[size > 0] / size[size > 0, None]
    if not len(units):
        return np.ones(shapes.count), 0.0
    log_variance, log_likelihood = shapes.fit(units)
    # Correlated models repeat the same evidence, and no shape fits all models exactly.
    dimensions = len(units) ** 2 / np.sum((units.T @ units) ** 2)
    weight = posterior(shapes.log_prior + log_likelihood.mean(axis=0) * dimensions**0.75)
    level = log_variance.mean(axis=0) / 2
    return np.exp(np.log(shapes.precision) @ weight / 2), float(weight @ (level - weight @ level) ** 2) ** 0.5


def rotate(means: Array, terms: Array, overlap: Overlap, n_resamples: int, rng: Any, pairs: bool = False) -> Rotation:
    """The rotation for models with these means and `low_terms`. With `pairs`, only differences matter."""
    n_resamples = whole("n_resamples", n_resamples, 19, min(MAX_RESAMPLES, MAX_DRAWN // len(means)))
    whitening, doubt = _common_shape(np.diff(terms[np.argsort(means)], axis=0) if pairs else terms, overlap)
    caution = float(np.exp(0.3 * doubt))
    # Only the lowest terms rotate, as the shape is surest there. The others still steady the norms.
    count = int(min(1.5 * overlap.n / overlap.horizon, terms.shape[1], _MAX_ROTATED))
    turns = generator(rng).standard_normal((max(count, 2) + 1, n_resamples), np.float32)
    rows = np.c_[means / caution, terms * whitening / overlap.n**0.5]
    return Rotation(rows, turns / np.linalg.norm(turns, axis=0), caution)
