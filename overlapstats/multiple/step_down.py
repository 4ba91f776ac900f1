"""Which models beat a baseline, allowing for the search among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.inference.align import on_common_steps
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.question import Question
from overlapstats.labels.labels import Labels
from overlapstats.labels.steps import Overlap
from overlapstats.multiple.candidates import read_losses
from overlapstats.multiple.rotation import Rotation, low_terms, rotate
from overlapstats.support.inputs import Array, probability, whole
from overlapstats.support.output import digits, p_text, text_table
from overlapstats.variance import Spread
from overlapstats.variance.calibrated.skew import Skewed, log_growth, skewness

_COLUMN = {"difference": "minus baseline", "ratio": "over baseline"}


@dataclass(frozen=True, repr=False, eq=False)
class StepDown:
    """Each array has one entry per model, in the order given.

    Attributes:
        value: Each model's score minus the baseline's.
        low: The lower limits of two-sided intervals that hold for all models at once.
        high: Their upper limits.
        adjusted_pvalues: For "this model beats the baseline"; NaN where no test is possible.
    """

    names: list[Any]
    value: Array
    low: Array
    high: Array
    adjusted_pvalues: Array
    confidence_level: float
    n_trials: int
    question: Question

    @property
    def pvalue(self) -> float:
        """For "any model beats the baseline"."""
        return float(np.nanmin(self.adjusted_pvalues))

    @property
    def rejected(self) -> Array:
        """Which models beat the baseline at `confidence_level`."""
        return self.adjusted_pvalues <= 1 - self.confidence_level + 1e-12

    def to_frame(self) -> Any:
        limits = {"value": self.value, "low": self.low, "high": self.high}
        return pd.DataFrame(
            {"model": self.names, **limits, "adjusted_pvalue": self.adjusted_pvalues, "rejected": self.rejected}
        )

    def __repr__(self) -> str:
        rows = []
        for i in np.argsort(self.adjusted_pvalues, kind="stable")[:20]:
            value, low, high = digits([self.value[i], self.low[i], self.high[i]], (self.high[i] - self.low[i]) / 4)
            adjusted = p_text(self.adjusted_pvalues[i], "") or "no test"
            rows.append(
                {
                    "model": self.names[i],
                    _COLUMN.get(self.question.against, "value"): value,
                    "joint interval": low and f"[{low}, {high}]",
                    "adjusted p": adjusted,
                }
            )
        rival = "the baseline" if self.question.paired else "no skill"
        return (
            f"{self.rejected.sum():,} of {self.n_trials:,} trials beat {rival} at a family-wise error of "
            f"{1 - self.confidence_level:.3g} (one-sided step-down; that any does: {p_text(self.pvalue)})\n"
            f"{text_table(rows)}\n{'higher' if self.question.higher_is_better else 'lower'} is better"
        )


def step_down(
    losses: Any,
    baseline: Any = None,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    higher_is_better: bool | None = None,
    nan_policy: str = "raise",
    confidence_level: float = 0.95,
    n_trials: int | None = None,
    n_resamples: int = 1999,
    rng: Any = 0,
) -> StepDown:
    """Romano and Wolf's step-down test that each model beats the baseline, using the dependence between models.

    Args:
        losses: Per-row losses, one column per model; or the `Estimate` from `compare`, or from a metric with
            a no-skill value, whose direction then decides what is better.
        baseline: The baseline's per-row losses, its column's name, or one number.
        higher_is_better: True if the columns are scores, not losses.
        n_trials: The size of the family, if it holds trials without scores. Each counts as by Bonferroni.
        horizon: As in `mean`.
        labels: As in `mean`.
        nan_policy: As in `mean`.
        confidence_level: One less the chance of any false finding.
        n_resamples: The number of random rotations.
        rng: A seed or a NumPy generator.

    Returns:
        A `StepDown`, with `rejected`, `adjusted_pvalues` and simultaneous intervals.

    References:
        Romano and Wolf (2005). Stepwise multiple testing as formalized data snooping.
        Langsrud (2005). Rotation tests.

    Examples:
        >>> losses = np.random.default_rng(1).normal(size=(500, 3)) - [0, 0, 0.4]
        >>> step_down(losses, 0, horizon=1).rejected
        array([False, False,  True])
    """
    alpha = 1 - probability("confidence_level", confidence_level)
    if not (losses.question.tested if isinstance(losses, Estimate) else baseline is not None):
        raise ValueError("step_down needs per-row losses with a baseline, or the Estimate that compare returns.")
    found = read_losses(losses, baseline, horizon, labels, higher_is_better, nan_policy)
    count, sign, tested = len(found.entries), found.question.sign, found.excess or found
    n_trials = count if n_trials is None else whole("n_trials", n_trials, count)
    if not (live := tested.entries.answered & (tested.entries.standard_error > 0)).any():
        raise ValueError(f"No model can be tested against the baseline. {tested.entries.problem[0]}")
    tested = tested.take(live)
    entries = tested.entries
    terms, family, overlap = joint_terms([tested])
    gain = (entries.value - entries.null) / entries.standard_error
    # A skewed score's own test discounts its gain, and so must this one.
    discounted = np.minimum(sign * gain, np.minimum(np.abs(entries.statistic), sign * -family.quantile(-gain)))
    rotation = rotate(discounted, sign * terms, overlap, n_resamples, rng)
    # One shape stands for all models, so none may do better here than it does when tested alone.
    alone = special.stdtr(entries.df, -np.abs(entries.statistic) * np.sign(sign * gain))
    share = live.sum() / n_trials
    adjusted, levels = np.full((2, count), np.nan)
    adjusted[live] = np.minimum(np.maximum(step_down_pvalues(rotation), alone) / share, 1)
    reach = _joint_reach(rotation, alpha * share)
    levels[live] = 2 * special.stdtr(entries.df, -reach)
    low, high = found.limits(levels)
    if found.excess is None:
        low[live] = np.minimum(low[live], entries.value + entries.standard_error * family.distance(-reach))
        high[live] = np.maximum(high[live], entries.value + entries.standard_error * family.distance(reach))
    low, high = np.clip([low, high], *found.question.bounds)
    return StepDown(found.names, found.entries.value, low, high, adjusted, confidence_level, n_trials, found.question)


def joint_terms(estimates: list[Estimate]) -> tuple[Array, Spread, Overlap]:
    """The entries' cosine terms in standard errors, their allowance for the family's skewness, and their steps.

    The luckiest of many skewed scores is the one that missed its bad episodes, and so hides its skew.
    The family's typical skew still shows.
    """
    summary, overlap = on_common_steps(
        estimates, lambda series, steps: np.c_[skewness(series), low_terms(series, steps)]
    )
    error, size = (
        np.concatenate([getattr(each.entries, name) for each in estimates])
        for name in ("standard_error", "effective_n")
    )
    skew = float(np.median(summary[:, 0]))
    growth = log_growth(abs(skew), np.where(size > 0, size, overlap.independent) ** -0.5, overlap)
    return summary[:, 1:] / error[:, None], Skewed(error, np.inf, "", side=np.sign(skew), growth=growth), overlap


def _draws(rows: Array, turns: Array) -> Iterator[Array]:
    size = max(2**17 // turns.shape[1], 1)
    for first in range(0, len(rows), size):
        yield rows[first : first + size, : len(turns)].astype(np.float32) @ turns


def step_down_pvalues(rotation: Rotation, two_sided: bool = False) -> Array:
    """From the weakest model up: how often the largest draw so far reaches each model's statistic."""
    rows = rotation.rows / np.linalg.norm(rotation.rows, axis=1, keepdims=True)
    order = np.argsort(rows[:, 0])
    highest = np.full(rotation.turns.shape[1], -np.inf, np.float32)
    beyond = [
        np.count_nonzero(np.maximum(highest, np.abs(draws) if two_sided else draws, out=highest) >= statistic)
        for draws, statistic in zip(
            chain.from_iterable(_draws(rows[order], rotation.turns)), rows[order, 0].tolist(), strict=True
        )
    ]
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.add(beyond, 1)[::-1])[::-1] / (len(highest) + 1)
    return adjusted


def _joint_reach(rotation: Rotation, alpha: float) -> Array:
    """The half-widths of simultaneous intervals. The terms alone are a null sample, whatever the true means."""
    count = len(rotation.turns) - 1
    terms, turns = rotation.rows[:, 1 : count + 1], rotation.turns[1:]
    norms = np.maximum(np.linalg.norm(terms, axis=1), 1e-30)
    widest = reduce(np.maximum, (np.abs(draws).max(axis=0) for draws in _draws(terms / norms[:, None], turns)))
    cosine = np.quantile(widest / np.linalg.norm(turns, axis=0), 1 - alpha, method="higher")
    # Carry that cosine's tail probability over to a t with the one more degree of freedom that the means have.
    tail = special.betainc((count - 1) / 2, 0.5, max(1 - float(cosine) ** 2, 0)) / 2
    tail = max(tail, alpha / 2 / len(terms))  # never wider than Bonferroni
    return np.asarray(-special.stdtrit(count, tail) * norms / count**0.5 * rotation.caution)
