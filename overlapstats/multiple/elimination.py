"""The order in which models leave a confidence set, and the p-value at which each does.

Models are taken from the best score down. One leaves when a rival that is still there beats it. The pair's own p-value
is then compared with null draws of the largest statistic among the pairs that are left.
"""

import numpy as np

from overlapstats.engine.solution import Solution
from overlapstats.joint.align import Aligned
from overlapstats.joint.rotation import Noise, cosine_of, random_turns
from overlapstats.multiple.ranks import ROUNDING, pair_pvalues
from overlapstats.support.inputs import Array, Seed

_NO_RIVAL = -1


def _inverse_distances(rows: Array) -> Array:
    """One over the norm of each pair's difference, or zero for duplicates, which tie."""
    squares = np.vecdot(rows, rows)
    inverse = np.empty((len(rows), len(rows)), np.float32)
    for first in range(0, len(rows), 64):
        part = slice(first, first + 64)
        summed = squares[part, None] + squares
        apart = summed - 2 * rows[part] @ rows.T
        inverse[part] = 1 / np.sqrt(np.where(apart > 1e-11 * summed + 1e-60, apart, np.inf))
    return inverse


def elimination_levels(means: Array, inverse: Array, spared: int | None = None) -> tuple[Array, Array]:
    """The range statistic at which each model leaves and the rival that eliminates it, from the lowest mean loss up.

    A `spared` model neither leaves nor eliminates another.
    """
    levels = np.zeros(len(means))
    rivals = np.full(len(means), _NO_RIVAL)
    for i in range(1, len(means)):
        against = (means[i] - means[:i]) * inverse[i, :i]
        # A better model can eliminate this one only if it is itself still there at that level.
        against[against < levels[:i]] = 0
        if spared is not None and spared < i:
            against[spared] = 0
        if i != spared and against.max() > 0:
            rivals[i] = against.argmax()
            levels[i] = against.max()
    return levels, rivals


def _own_pvalues(found: Solution, aligned: Aligned, rivals: Array, leader: int) -> Array:
    """Each model's p-value against its rival, or against the leader if that says more."""
    pvalues = np.ones(len(rivals))
    beaten = np.flatnonzero(rivals != _NO_RIVAL)
    pvalues[beaten] = pair_pvalues(found, aligned, beaten, np.full(len(beaten), leader))
    by_others = beaten[rivals[beaten] != leader]
    for model, pvalue in zip(by_others, pair_pvalues(found, aligned, by_others, rivals[by_others]), strict=True):
        if pvalue <= pvalues[rivals[model]]:  # otherwise that rival has left by then
            pvalues[model] = min(pvalues[model], pvalue)
    return pvalues


def count_beyond(levels: Array, draws: Array, inverse: Array) -> Array:
    """Adding models from the best: how many of the (draws, models) ranges reach each model's level."""
    widest = np.zeros(len(draws), np.float32)
    lowest = draws[:, 0].copy()
    highest = draws[:, 0].copy()
    beyond = np.full(len(levels), len(draws))
    for i, (level, own) in enumerate(zip(levels[1:].tolist(), draws.T[1:], strict=True), 1):
        np.minimum(lowest, own, out=lowest)
        np.maximum(highest, own, out=highest)
        # Most draws cannot matter: their bound is below the range so far, or that range is past every level.
        bound = np.maximum(own - lowest, highest - own) * inverse[i, :i].max()
        live = np.flatnonzero((bound >= np.maximum(widest, level)) & (widest < levels[-1]))
        gaps = draws[live, :i]
        gaps -= own[live, None]
        gaps *= inverse[i, :i]
        widest[live] = np.maximum(widest[live], np.abs(gaps, out=gaps).max(axis=1))
        beyond[i] = np.count_nonzero(widest >= level)
    return beyond


def _centred_rows(found: Solution, noise: Noise) -> Array:
    """Each model's mean and terms less the first one's. What all share would only cost precision."""
    value = found.figures.value
    means = value - value[0]
    means[np.abs(means) <= ROUNDING * abs(value[0])] = 0
    terms = noise.terms - noise.terms[0]
    terms[np.abs(terms).max(axis=1) <= ROUNDING * np.abs(noise.terms[0]).max()] = 0
    unit = -found.question.sign * (max(np.abs(terms).max(), np.abs(means).max()) or 1)
    return np.asarray(np.c_[means / unit, noise.axes(terms / unit, means / unit)])


def eliminate(found: Solution, spared: int | None, n_resamples: int, rng: Seed) -> tuple[Array, Array]:
    """For models in order from the best: their positions from the last to leave to the first, and those p-values."""
    aligned = Aligned([found])
    noise = Noise.of(aligned)
    rows = _centred_rows(found, noise)
    inverse = _inverse_distances(rows)
    _, rivals = elimination_levels(rows[:, 0], inverse, spared)
    own = _own_pvalues(found, aligned, rivals, leader=1 if spared == 0 else 0)
    ranked = np.argsort(-own, kind="stable")
    own = own[ranked]
    turns = random_turns(rows.shape[1], noise.df, n_resamples, len(rows), rng)
    draws = turns.T @ rows[ranked].astype(np.float32).T
    beyond = count_beyond(cosine_of(own / 2, noise.df), draws, inverse[np.ix_(ranked, ranked)])
    # Simulation cannot take a p-value below its pair's own, or above Bonferroni's for the pairs that are left.
    pairs_left = np.maximum(np.arange(len(rows)).cumsum(), 1)
    adjusted = np.clip((beyond + 1) / (len(draws) + 1), own, own * pairs_left)
    return ranked, np.maximum.accumulate(adjusted[::-1])[::-1]
