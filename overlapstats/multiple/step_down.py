"""Which models beat a baseline, allowing for the search among them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.engine.question import Question
from overlapstats.estimates.estimate import Estimate
from overlapstats.joint.family import Joint, agreeing_levels
from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels
from overlapstats.multiple.candidates import read_losses
from overlapstats.support.inputs import Array, Column, Seed, Table, probability, whole
from overlapstats.support.output import digits, p_text, text_table

_COLUMN = {"difference": "minus baseline", "ratio": "over baseline"}


@dataclass(frozen=True, repr=False, eq=False)
class StepDown:
    """Each array has one entry per model, in the order given.

    Attributes:
        value: Each model's score minus the baseline's.
        low: If higher is better, the least that each value can be, for all models at once. Otherwise the range's end.
        high: If lower is better, the most that each can be. A limit is past the null exactly if its model is rejected.
        adjusted_pvalues: For "this model beats the baseline"; NaN where no test is possible.
    """

    names: list[Hashable]
    value: Array
    low: Array
    high: Array
    adjusted_pvalues: Array
    confidence_level: float
    n_trials: int
    _question: Question

    @property
    def pvalue(self) -> float:
        """For "any model beats the baseline"."""
        return float(np.nanmin(self.adjusted_pvalues))

    @property
    def rejected(self) -> Array:
        """Which models beat the baseline at `confidence_level`."""
        return self.adjusted_pvalues <= 1 - self.confidence_level

    def to_frame(self) -> pd.DataFrame:
        limits = {"value": self.value, "low": self.low, "high": self.high}
        return pd.DataFrame(
            {"model": self.names, **limits, "adjusted_pvalue": self.adjusted_pvalues, "rejected": self.rejected}
        )

    def __repr__(self) -> str:
        rows = []
        limits = self.low if self._question.sign > 0 else self.high
        for i in np.argsort(self.adjusted_pvalues, kind="stable")[:20]:
            value, limit = digits([self.value[i], limits[i]], abs(self.value[i] - limits[i]) / 2)
            adjusted = p_text(self.adjusted_pvalues[i], "") or "no test"
            rows.append(
                {
                    "model": self.names[i],
                    _COLUMN.get(self._question.quantity.against, "value"): value,
                    "at least" if self._question.sign > 0 else "at most": limit,
                    "adjusted p": adjusted,
                }
            )
        more = f"\n... and {len(self.names) - len(rows):,} more: see to_frame()" if len(rows) < len(self.names) else ""
        rival = "the baseline" if self._question.paired else "no skill"
        return (
            f"{self.rejected.sum():,} of {self.n_trials:,} trials beat {rival} at a family-wise error of "
            f"{1 - self.confidence_level:.3g} (one-sided step-down; that any does: {p_text(self.pvalue)})\n"
            f"{text_table(rows)}{more}\n{'higher' if self._question.sign > 0 else 'lower'} is better; "
            "the limits hold for all trials at once"
        )


def step_down(
    losses: Table | Estimate,
    baseline: Column | float | str | None = None,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    higher_is_better: bool | None = None,
    nan_policy: str = "raise",
    confidence_level: float = 0.95,
    n_trials: int | None = None,
    n_resamples: int = 1999,
    rng: Seed = 0,
) -> StepDown:
    """Romano and Wolf's step-down test that each model beats the baseline, using the dependence between models.

    Args:
        losses: Per-row losses, one column per model; or the `Estimate` from `compare`, or from a metric with
            a no-skill value, whose direction then decides what is better.
        baseline: The baseline's per-row losses, its column's name, or one number.
        higher_is_better: True if the columns are scores, not losses.
        n_trials: The size of the family, if it holds trials without scores. Each counts as by Bonferroni.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.
        confidence_level: One less the chance of any false finding.
        n_resamples: The number of random rotations.
        rng: A seed or a NumPy generator.

    Returns:
        A `StepDown`, with `rejected`, `adjusted_pvalues` and one-sided limits that hold for all models at once.

    References:
        Romano and Wolf (2005). Stepwise multiple testing as formalized data snooping.
        Langsrud (2005). Rotation tests.

    Examples:
        >>> losses = np.random.default_rng(1).normal(size=(500, 3)) - [0, 0, 0.4]
        >>> step_down(losses, 0, horizon=1).rejected
        array([False, False,  True])
    """
    alpha = 1 - probability("confidence_level", confidence_level)
    found = read_losses(losses, baseline, horizon, labels, higher_is_better, nan_policy)
    if not (found.is_tested if isinstance(losses, Estimate) else baseline is not None):
        raise ValueError("step_down needs per-row losses with a baseline, or the Estimate that compare returns.")
    n_trials = len(found) if n_trials is None else whole("n_trials", n_trials, len(found))
    alternative = "greater" if found.question.sign > 0 else "less"
    joint = Joint([found], alternative, n_trials, n_resamples, rng)
    if np.isnan(joint.raw).all():
        raise ValueError(f"No model can be tested against the baseline. {found.tested_by.figures.problem[0]}")
    adjusted = joint.adjusted()
    low, high = found.limits(agreeing_levels(alpha, joint.multiplicities(alpha), joint.raw, adjusted), alternative)
    return StepDown(found.names, found.figures.value, low, high, adjusted, confidence_level, n_trials, found.question)
