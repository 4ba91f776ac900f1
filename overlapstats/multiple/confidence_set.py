"""The models that cannot be told from the best."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.inference.align import on_common_steps
from overlapstats.labels.labels import Labels
from overlapstats.multiple.candidates import read_losses
from overlapstats.multiple.rotation import low_terms, rotate
from overlapstats.support.inputs import Array, probability
from overlapstats.support.output import p_text, text_table

MAX_MODELS = 10_000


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
        return self.pvalues > 1 - self.confidence_level + 1e-12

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


def elimination_levels(means: Array, inverse: Array) -> Array:
    """The range statistic at which each model leaves, for models sorted from the lowest mean loss."""
    levels = np.zeros(len(means))
    for i in range(1, len(means)):
        against = (means[i] - means[:i]) * inverse[i, :i]
        # A better model can eliminate this one only if it is itself still there at that level.
        levels[i] = against.max(where=against >= levels[:i], initial=0)
    return levels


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
    terms, overlap = on_common_steps([found], low_terms)
    sign = -found.question.sign
    order = np.argsort(sign * found.value, kind="stable")
    # What all models share cancels in every pair, so take it out before it costs precision.
    rounding = 1e-13 * np.abs(terms[order[0]]).max()
    terms, means = terms - terms[order[0]], found.value - found.value[order[0]]
    means[np.abs(means) <= 1e-14 * abs(found.value[order[0]])] = 0
    terms[np.abs(terms).max(axis=1) <= rounding] = 0
    unit = sign * (max(np.abs(terms).max(), np.abs(means).max()) or 1)
    rotation = rotate(means / unit, terms / unit, overlap, n_resamples, rng, pairs=True)
    rows = rotation.rows[order]
    inverse = _inverse_distances(rows)
    levels = elimination_levels(rows[:, 0], inverse)
    ranked = np.argsort(levels, kind="stable")
    draws = rotation.turns.T @ rows[ranked, : len(rotation.turns)].astype(np.float32).T
    beyond = count_beyond(levels[ranked], draws, inverse.take(ranked, axis=0).take(ranked, axis=1))
    pvalues = np.empty(len(order))
    pvalues[order[ranked]] = np.maximum.accumulate(beyond[::-1] + 1)[::-1] / (len(draws) + 1)
    return ConfidenceSet(found.names, found.value, pvalues, order[ranked], confidence_level, sign < 0)
