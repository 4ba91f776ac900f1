"""The models that cannot be told from the best."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.inference.align import Aligned
from overlapstats.inference.engine import CONSTANT, gather, solve
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.influence import Linear
from overlapstats.inference.question import Question
from overlapstats.labels.labels import Labels
from overlapstats.multiple.candidates import read_losses, refuse_walks
from overlapstats.multiple.rotation import Noise, cosine_of, random_turns
from overlapstats.support.inputs import Array, Seed, probability
from overlapstats.support.output import p_text, text_table

MAX_MODELS = 10_000
_ROUNDING = 1e-13  # models that differ by less than this share of their size are copies


@dataclass(frozen=True, repr=False, eq=False)
class ConfidenceSet:
    """A set that holds the best model with probability `confidence_level`.

    Attributes:
        value: Each model's score, in the order given.
        pvalues: Each model is in every set whose level is above one minus this.
        ranking: The models' positions, from the best to the first eliminated.
    """

    names: list[Any]
    value: Array
    pvalues: Array
    ranking: Array
    confidence_level: float
    higher_is_better: bool

    @property
    def _inside(self) -> Array:
        return self.pvalues > 1 - self.confidence_level

    @property
    def included(self) -> list[Any]:
        """The names, or positions for an array, of the models in the set, best first."""
        return [self.names[i] for i in self.ranking[self._inside[self.ranking]]]

    @property
    def excluded(self) -> list[Any]:
        return [self.names[i] for i in self.ranking[~self._inside[self.ranking]]]

    def to_frame(self) -> Any:
        frame = pd.DataFrame(
            {"model": self.names, "value": self.value, "pvalue": self.pvalues, "included": self._inside}
        )
        return frame.iloc[self.ranking].reset_index(drop=True)

    def __repr__(self) -> str:
        rows = [
            {
                "model": row.model,
                "value": f"{row.value:.4g}",
                "p": p_text(row.pvalue, ""),
                "set": "in" if row.included else "out",
            }
            for row in self.to_frame().head(20).itertuples()
        ]
        return (
            f"{100 * self.confidence_level:g}% confidence set: {len(self.included):,} of {len(self.names):,} models "
            f"cannot be told from the best ({'higher' if self.higher_is_better else 'lower'} is better)\n"
            f"{text_table(rows)}"
        )


def _inverse_distances(rows: Array) -> Array:
    """One over the norm of each pair's difference, or zero for duplicates, which tie."""
    squares, inverse = np.vecdot(rows, rows), np.empty((len(rows), len(rows)), np.float32)
    for first in range(0, len(rows), 64):
        part = slice(first, first + 64)
        both = squares[part, None] + squares
        apart = both - 2 * rows[part] @ rows.T
        inverse[part] = 1 / np.sqrt(np.where(apart > 1e-11 * both + 1e-60, apart, np.inf))
    return inverse


def elimination_levels(means: Array, inverse: Array, spared: int | None = None) -> tuple[Array, Array]:
    """The range statistic at which each model leaves and the rival that eliminates it, from the lowest mean loss up.

    A `spared` model neither leaves nor eliminates another.
    """
    levels = np.zeros(len(means))
    rivals = np.arange(len(means))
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


def _pair_pvalues(found: Estimate, aligned: Aligned, models: Array, rivals: Array) -> Array:
    """The two-sided p-value that the estimate's own method gives each model's difference from its rival."""
    asked = found.question
    question = Question(asked.metric, "difference", method=asked.method, over=asked.over)
    value = found.entries.value
    weights = aligned.weights
    pvalues = np.ones(len(models))
    pairs = np.flatnonzero(models != rivals)
    for batch in aligned.batches(len(pairs)):
        first = models[pairs[batch]]
        second = rivals[pairs[batch]]
        gaps = value[first] - value[second]
        rounding = _ROUNDING * (np.abs(value[first]) + np.abs(value[second]))
        linear = Linear(gaps, aligned.series(first) - aligned.series(second), rounding, aligned.overlap, weights)
        entries = gather(question, solve(question, linear)).entries
        always_worse = entries.refused_as(CONSTANT.flag) & (np.abs(gaps) > rounding)
        pvalues[pairs[batch]] = np.where(always_worse, 0, np.nan_to_num(entries.pvalue, nan=1))
    return pvalues


def _eliminating_pvalues(found: Estimate, aligned: Aligned, order: Array, rivals: Array, spared: int | None) -> Array:
    """For each model in `order`, the p-value of its pair with its rival, or with the leader if that says more."""
    leader = int(spared == 0)
    leaders = np.where(rivals == np.arange(len(order)), rivals, leader)
    pvalues = _pair_pvalues(found, aligned, order, order[leaders])
    others = np.flatnonzero(rivals != leaders)
    by_rival = _pair_pvalues(found, aligned, order[others], order[rivals[others]])
    for model, pvalue in zip(others, by_rival, strict=True):
        if pvalue <= pvalues[rivals[model]]:  # otherwise that rival has left by then
            pvalues[model] = min(pvalues[model], pvalue)
    return pvalues


def count_beyond(levels: Array, draws: Array, inverse: Array) -> Array:
    """Adding models from the best: how many of the (draws, models) ranges reach each model's level."""
    widest = np.zeros(len(draws), np.float32)
    lowest, highest = draws[:, 0].copy(), draws[:, 0].copy()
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


def _centred_rows(found: Estimate, noise: Noise, order: Array) -> Array:
    """Each model's mean and terms less the best one's, in `order`. What all share would only cost precision."""
    best = order[0]
    means = found.entries.value[order] - found.entries.value[best]
    means[np.abs(means) <= _ROUNDING * abs(found.entries.value[best])] = 0
    terms = noise.terms[order] - noise.terms[best]
    terms[np.abs(terms).max(axis=1) <= _ROUNDING * np.abs(noise.terms[best]).max()] = 0
    unit = -found.question.sign * (max(np.abs(terms).max(), np.abs(means).max()) or 1)
    return np.asarray(np.c_[means / unit, noise.axes(terms / unit, means / unit)])


def best_set(found: Estimate, level: float, n_resamples: int, rng: Seed, spared: int | None = None) -> ConfidenceSet:
    """The set of entries whose direction is known. The pairs of the entry at position `spared` are left undecided."""
    aligned = Aligned([found])
    noise = Noise.of(aligned)
    order = np.argsort(-found.question.sign * found.entries.value, kind="stable")
    spared = None if spared is None else int(np.argmax(order == spared))
    rows = _centred_rows(found, noise, order)
    inverse = _inverse_distances(rows)
    rivals = elimination_levels(rows[:, 0], inverse, spared)[1]
    raw = _eliminating_pvalues(found, aligned, order, rivals, spared)
    ranked = np.argsort(-raw, kind="stable")
    turns = random_turns(rows.shape[1], noise.df, n_resamples, len(rows), rng)
    draws = turns.T @ rows[ranked].astype(np.float32).T
    beyond = count_beyond(cosine_of(raw[ranked] / 2, noise.df), draws, inverse[np.ix_(ranked, ranked)])
    # Simulation cannot take a p-value below its pair's own, or above Bonferroni's for the pairs that are left.
    pairs_left = np.maximum(np.arange(len(rows)).cumsum(), 1)
    adjusted = np.clip((beyond + 1) / (len(draws) + 1), raw[ranked], raw[ranked] * pairs_left)
    pvalues = np.empty(len(order))
    pvalues[order[ranked]] = np.maximum.accumulate(adjusted[::-1])[::-1]
    return ConfidenceSet(found.names, found.entries.value, pvalues, order[ranked], level, found.question.sign > 0)


def with_verdict(found: ConfidenceSet, baseline: int, adjusted: Array, gains: Array) -> ConfidenceSet:
    """A set that spared its baseline, once each model's `adjusted` test against it has decided their pair."""
    adjusted = np.nan_to_num(adjusted, nan=1)
    pvalues = np.minimum(found.pvalues, np.where(gains < 0, adjusted, 1))
    pvalues[baseline] = adjusted[gains > 0].min(initial=1)
    if pvalues.max() < 1:  # on different rows, every model can lose to some other
        pvalues[np.where(gains > 0, adjusted, np.inf).argmin() if (gains > 0).any() else baseline] = 1
    order = found.ranking[np.argsort(-pvalues[found.ranking], kind="stable")]
    return replace(found, pvalues=pvalues, ranking=order)


def confidence_set(
    losses: Any,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    higher_is_better: bool | None = None,
    nan_policy: str = "raise",
    confidence_level: float = 0.9,
    n_resamples: int = 1999,
    rng: Any = 0,
) -> ConfidenceSet:
    """Hansen, Lunde and Nason's model confidence set, with the range statistic. It is never empty.

    Args:
        losses: Per-row losses, one column per model, at most 10,000; or the `Estimate` from `score`, whose
            metric then decides what is better.
        higher_is_better: True if the columns are scores, not losses.
        horizon: As in `mean`.
        labels: As in `mean`.
        nan_policy: As in `mean`.
        confidence_level: The chance that the set holds the best model.
        n_resamples: The number of random rotations.
        rng: A seed or a NumPy generator.

    Returns:
        A `ConfidenceSet`, with `included` and each model's p-value.

    References:
        Hansen, Lunde and Nason (2011). The model confidence set.
        Barde (2026). Large-scale model comparison with fast model confidence sets.

    Examples:
        >>> losses = np.random.default_rng(1).normal(size=(500, 3)) + [0, 0, 0.5]
        >>> confidence_set(losses, horizon=1).excluded
        [2]
    """
    probability("confidence_level", confidence_level)
    shape: Any = getattr(losses, "shape", ())
    count = shape[1] if len(shape) == 2 else len(getattr(losses, "entries", ()))
    if count > MAX_MODELS:
        raise ValueError(f"losses may hold at most {MAX_MODELS:,} models; got {count:,}. Screen them with step_down.")
    found = read_losses(losses, None, horizon, labels, higher_is_better, nan_policy)
    refuse_walks(found)
    return best_set(found, confidence_level, n_resamples, rng)
