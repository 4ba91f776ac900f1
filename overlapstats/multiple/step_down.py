"""Which models beat a baseline, allowing for the search among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.estimate import Estimate
from overlapstats.inputs import Array, probability, whole
from overlapstats.labels import Labels
from overlapstats.multiple.losses import read_losses, shared_steps
from overlapstats.multiple.rotation import Rotation, low_terms, rotate
from overlapstats.output import digits, p_text, text_table
from overlapstats.variance.calibrated import log_growth, skewness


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
    paired: bool = True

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
                    "minus baseline" if self.paired else "value": value,
                    "joint interval": low and f"[{low}, {high}]",
                    "adjusted p": adjusted,
                }
            )
        return (
            f"{self.rejected.sum():,} of {self.n_trials:,} trials beat {'the baseline' if self.paired else 'no skill'} "
            "at a family-wise error of "
            f"{1 - self.confidence_level:.3g} (one-sided step-down; that any does: {p_text(self.pvalue)})\n"
            f"{text_table(rows)}"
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

    Examples:
        >>> losses = np.random.default_rng(1).normal(size=(500, 3)) - [0, 0, 0.4]
        >>> step_down(losses, 0, horizon=1).rejected
        array([False, False,  True])
    """
    alpha = 1 - probability("confidence_level", confidence_level)
    null = losses.question.null if isinstance(losses, Estimate) else None if baseline is None else 0.0
    if null is None:
        raise ValueError("step_down needs per-row losses with a baseline, or the Estimate that compare returns.")
    found = read_losses(losses, baseline, horizon, labels, higher_is_better, nan_policy)
    n_trials = len(found.results) if n_trials is None else whole("n_trials", n_trials, len(found.results))
    live = np.array([each.problem is None for each in found.results])
    if not live.any():
        raise ValueError(f"No model can be tested against the baseline. {found.results[0].problem}")
    results = [each for each in found.results if each.problem is None]
    summary, overlap = shared_steps(results, lambda series, steps: np.c_[skewness(series), low_terms(series, steps)])
    # The luckiest of many skewed scores is the one that missed its bad episodes, and so hides its skew.
    # The family's typical skew still shows.
    terms, skew = summary[:, 1:], float(np.median(summary[:, 0]))
    error = np.sqrt([1 / each.effective_n if each.effective_n > 0 else 1 / overlap.independent for each in results])
    growth = np.maximum(log_growth(abs(skew), error, overlap), 1e-100)
    unit = found.standard_error[live] * found.question.sign
    gain, statistic = (found.value[live] - null) / unit, np.abs(found.statistic[live])
    # A skewed score's own test discounts its gain, and so must this one.
    discounted = np.minimum(gain, statistic)
    if skew * found.question.sign < 0:
        discounted = np.minimum(discounted, np.log1p(growth * np.abs(gain)) / growth)
    rotation = rotate(discounted, terms / unit[:, None], overlap, n_resamples, rng)
    # One shape stands for all models, so none may do better here than it does when tested alone.
    alone = special.stdtr(found.df[live], -statistic * np.sign(gain))
    share = len(results) / n_trials
    adjusted, reach = np.full((2, len(live)), np.nan)
    adjusted[live] = np.minimum(np.maximum(_adjusted(rotation), alone) / share, 1)
    reach[live], lean = _joint_reach(rotation, alpha * share), _lean(found)
    lean[int(skew > 0), live] = np.maximum(lean[int(skew > 0), live], special.exprel(growth * reach[live]))
    low, high = np.clip(found.value + reach * found.standard_error * lean * [[-1], [1]], *found.question.bounds)
    return StepDown(
        found.names, found.value, low, high, adjusted, confidence_level, n_trials, found.results[0].baseline is not None
    )


def _lean(found: Estimate) -> Array:
    """Factors for the lower and upper limit. A skewed score's longer side grows as it does alone, and
    again for the further reach of a joint interval."""
    sides = np.array([found.value - found.low, found.high - found.value])
    plain = special.stdtrit(found.df, (1 + found.question.confidence_level) / 2) * found.standard_error
    skewed = np.isfinite(sides).all(axis=0) & ~np.isclose(sides[0], sides[1], rtol=1e-6, atol=0)
    return np.asarray(np.where(skewed, np.maximum(sides / plain, 1) ** 1.5, 1))


def _draws(rows: Array, turns: Array) -> Iterator[Array]:
    size = max(2**17 // turns.shape[1], 1)
    for first in range(0, len(rows), size):
        yield rows[first : first + size, : len(turns)].astype(np.float32) @ turns


def _adjusted(rotation: Rotation) -> Array:
    """From the weakest model up: how often the largest draw so far reaches each model's statistic."""
    rows = rotation.rows / np.linalg.norm(rotation.rows, axis=1, keepdims=True)
    order = np.argsort(rows[:, 0])
    highest = np.full(rotation.turns.shape[1], -np.inf, np.float32)
    beyond = [
        np.count_nonzero(np.maximum(highest, draws, out=highest) >= statistic)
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
