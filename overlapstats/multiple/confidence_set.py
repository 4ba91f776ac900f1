"""The models that cannot be told from the best."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from overlapstats.engine.derived import squared
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels
from overlapstats.multiple.candidates import read_losses, refuse_walks
from overlapstats.multiple.elimination import eliminate
from overlapstats.support.inputs import Array, Seed, Table, probability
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

    names: list[Hashable]
    value: Array
    pvalues: Array
    ranking: Array
    confidence_level: float
    higher_is_better: bool

    @property
    def _inside(self) -> Array:
        return self.pvalues > 1 - self.confidence_level

    @property
    def included(self) -> list[Hashable]:
        """The names, or positions for an array, of the models in the set, best first."""
        return [self.names[i] for i in self.ranking[self._inside[self.ranking]]]

    @property
    def excluded(self) -> list[Hashable]:
        return [self.names[i] for i in self.ranking[~self._inside[self.ranking]]]

    def to_frame(self) -> pd.DataFrame:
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
        more = f"\n... and {len(self.names) - len(rows):,} more: see to_frame()" if len(rows) < len(self.names) else ""
        return (
            f"{100 * self.confidence_level:g}% confidence set: {len(self.included):,} of {len(self.names):,} models "
            f"cannot be told from the best ({'higher' if self.higher_is_better else 'lower'} is better)\n"
            f"{text_table(rows)}{more}"
        )


def best_set(found: Solution, level: float, n_resamples: int, rng: Seed, spared: int | None = None) -> ConfidenceSet:
    """The set of entries whose direction is known. The pairs of the entry at position `spared` are left undecided."""
    order = np.argsort(-found.question.sign * found.figures.value, kind="stable")
    spared_rank = None if spared is None else int(np.argmax(order == spared))
    means = squared(found) if found.question.quantity.power == 2 else found
    ranked, leaving = eliminate(means.take(order), spared_rank, n_resamples, rng)
    pvalues = np.empty(len(order))
    pvalues[order[ranked]] = leaving
    return ConfidenceSet(found.names, found.figures.value, pvalues, order[ranked], level, found.question.sign > 0)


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
    losses: Table | Estimate,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    higher_is_better: bool | None = None,
    nan_policy: str = "raise",
    confidence_level: float = 0.9,
    n_resamples: int = 1999,
    rng: Seed = 0,
) -> ConfidenceSet:
    """Hansen, Lunde and Nason's model confidence set, with the range statistic. It is never empty.

    Args:
        losses: Per-row losses, one column per model, at most 10,000; or the `Estimate` from `score`, whose
            metric then decides what is better.
        higher_is_better: True if the columns are scores, not losses.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.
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
    count = len(losses.names) if isinstance(losses, Estimate) else math.prod(getattr(losses, "shape", ())[1:])
    if count > MAX_MODELS:
        raise ValueError(f"losses may hold at most {MAX_MODELS:,} models; got {count:,}. Screen them with step_down.")
    found = read_losses(losses, None, horizon, labels, higher_is_better, nan_policy)
    refuse_walks(found)
    return best_set(found, confidence_level, n_resamples, rng)
