"""The joint null distribution of many models' scores, by random rotation.

Under the working model, the mean and the lowest cosine terms, each divided by the root of its shape, are
independent rows with one covariance across models. Any rotation of those rows is then as likely as they
are, so a random unit vector times them is a null draw of the mean's row. Rotation changes no model's or
pair's norm, so dividing by those norms studentises every draw for free.
"""

from dataclasses import dataclass

import numpy as np

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, Seed, alike, whole
from overlapstats.variance.base import check_enough
from overlapstats.variance.bootstrap import MAX_RESAMPLES, generator
from overlapstats.variance.calibrated import constants
from overlapstats.variance.calibrated.shapes import common_shape, cosine_terms, shapes_for

MAX_DRAWN = 2 * 10**8


@dataclass(frozen=True)
class Rotation:
    """`rows` is (models, terms), the mean first. `turns` is (terms that rotate, draws), each a unit vector.

    `caution` is the factor by which the means were divided. Draws are in single precision, which is far
    finer than their Monte Carlo error.
    """

    rows: Array
    turns: Array
    caution: Array


def low_terms(series: Array, overlap: Overlap) -> Array:
    """All that a rotation needs of the models' series."""
    check_enough(overlap)
    return cosine_terms(series, shapes_for(overlap).count)


def rotate(
    means: Array,
    terms: Array,
    overlap: Overlap,
    n_resamples: int,
    rng: Seed,
    pairs: bool = False,
    kinds: Array | None = None,
) -> Rotation:
    """The rotation for models with these means and `low_terms`.

    With `pairs`, only differences matter. With `kinds`, only the models of one kind share a shape.
    """
    n_resamples = whole("n_resamples", n_resamples, 19, min(MAX_RESAMPLES, MAX_DRAWN // len(means)))
    whitened, caution = np.empty(terms.shape), np.empty(len(means))
    for some in [slice(None)] if kinds is None else alike(kinds[:, None]):
        whitening, doubt, slow = common_shape(
            np.diff(terms[np.argsort(means)], axis=0) if pairs else terms[some], overlap
        )
        joint = np.interp(slow, constants.SLOW_COMPONENT, constants.JOINT_CAUTION)
        wariness = constants.CAUTION if kinds is None else joint
        whitened[some], caution[some] = terms[some] * whitening / overlap.n**0.5, np.exp(wariness * doubt)
    # The terms that do not rotate still steady the norms.
    count = int(min(1.5 * overlap.n / overlap.horizon, terms.shape[1], constants.MOST_ROTATED))
    turns = generator(rng).standard_normal((max(count, 2) + 1, n_resamples), np.float32)
    return Rotation(np.c_[means / caution, whitened], turns / np.linalg.norm(turns, axis=0), caution)
