"""The best-scoring model's value, allowing for its having been chosen."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate, solution_of
from overlapstats.joint.align import Aligned
from overlapstats.joint.family import Joint, agreeing_levels
from overlapstats.joint.rotation import Noise, draws_of, unit_rows
from overlapstats.support.inputs import Array, whole

_DRAWS = 2000  # the luck then has a Monte Carlo error of about 0.03 standard errors


@dataclass(frozen=True, eq=False)
class Choice:
    """The best of `n_trials`, with its adjusted p-value and luck. Joint limits divide alpha by `multiplicity`."""

    raw: Solution
    n_trials: int
    pvalue: Array
    luck: float
    multiplicity: Array

    @property
    def independent(self) -> Array:
        return self.raw.independent

    def limits(self, alpha: float, alternative: str = "two-sided") -> Array:
        """The limit that holds for all the trials at once on the worse side and toward the null; else the plain one."""
        raw = self.raw
        joint_level = alpha / self.multiplicity
        if alternative == raw.question.alternative:
            joint_level = agreeing_levels(alpha, self.multiplicity, raw.figures.pvalue, self.pvalue)
        is_worse_side = np.array([[raw.question.sign > 0], [raw.question.sign < 0]])
        faces_null = np.array([raw.figures.null < raw.figures.value, raw.figures.null > raw.figures.value])
        return np.where(
            is_worse_side | faces_null, raw.limits(joint_level, alternative), raw.limits(alpha, alternative)
        )

    @cached_property
    def corrected(self) -> Solution:
        """The raw solution with the figures that allow for the choice. It is only for showing."""
        question = self.raw.question
        raw_value = self.raw.figures.value
        low, high = self.limits(question.alpha, question.alternative)
        value = np.clip(raw_value - question.sign * self.luck, low, high)
        figures = replace(self.raw.figures, value=value, low=low, high=high, pvalue=self.pvalue)
        better = "higher" if question.sign > 0 else "lower"
        note = f"the best of {self.n_trials:,} ({better} is better), allowing for that choice"
        notes = (f"{note}; its raw value is {raw_value[0]:.4g}", *question.notes)
        found = replace(self.raw, question=replace(question, notes=notes), figures=figures)
        vars(found)["better"] = self.raw.better  # the correction can pass the null, but never makes the baseline better
        return found

    def future_limits(self, steps: int, alpha: float) -> Array:
        """Its limits, widened by as much luck as the raw ones are."""
        raw = self.raw
        value = self.corrected.figures.value
        ahead = raw.future_limits(steps, alpha) - raw.figures.value
        plain = raw.limits(alpha) - raw.figures.value
        luck = np.sqrt(np.maximum(ahead**2 - plain**2, 0))
        below, above = np.hypot(luck, self.limits(alpha) - value)
        return np.array(raw.influence_at().within_bounds(value - below, value + above, "two-sided"))


def _field(name: str, meaning: str | None = None) -> Any:
    return property(lambda self: getattr(self._shown, name), doc=meaning or getattr(Estimate, name).__doc__)


class Winner:
    """The chosen model's figures, less the luck of being chosen.

    Attributes:
        raw: The same model's `Estimate`, with no allowance for the choice.
        name: The model that scored best.
        n_trials: How many it was chosen from.
    """

    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._shown = Estimate(choice.corrected, single=True)
        self.raw = Estimate(choice.raw, single=True)
        self.name: Hashable = choice.raw.names[0]
        self.n_trials = choice.n_trials

    value = _field("value", "The raw value, less the luck.")
    low = _field("low")
    high = _field("high")
    pvalue = _field("pvalue", "Adjusted for all the trials.")
    null = _field("null")
    standard_error = _field("standard_error")
    df = _field("df")
    n = _field("n")
    flags = _field("flags")
    better = _field("better")

    def prediction_interval(self, steps: int) -> tuple[float, float]:
        """The range in which this model's score should fall next, allowing for its having been chosen.

        Args:
            steps: The length of that period.
        """
        low, high = self._choice.future_limits(whole("steps", steps), self._choice.raw.question.alpha)
        return low.item(), high.item()

    def to_frame(self) -> pd.DataFrame:
        """These figures, as one row."""
        return self._shown.to_frame()

    def sentence(self) -> str:
        """These figures, as a sentence for a paper."""
        return self._shown.sentence()

    def __repr__(self) -> str:
        return repr(self._shown)


def choice_of(found: Winner) -> Choice:
    return found._choice


def _best_unseen(others: Array, count: int, no_skill: float, chances: Array) -> tuple[Array, Array]:
    """The best noisy score of `count` trials that are like the others, and the part of it that is noise."""
    centre = others.mean() if len(others) else no_skill
    variance = max(others.var(), 1) + 1 if len(others) else 2
    above_centre = np.sqrt(variance) * special.ndtri_exp(np.log(chances) / count)
    return centre + above_centre, above_centre / variance


def _luck(scored: Solution, best: int, unseen: int) -> float:
    """Add noise to the scores: how much of it does the best one then have, on average, in its own standard errors?"""
    figures = scored.figures
    sign = scored.question.sign
    error = figures.standard_error[best]
    gaps = sign * (figures.value - figures.value[best]) / error
    sizes = figures.standard_error / error
    noise = Noise.of(Aligned([scored]))
    terms = noise.axes(sign * unit_rows(noise.terms), gaps)
    random = np.random.default_rng(0)
    normals = random.standard_normal((terms.shape[1], _DRAWS), np.float32)
    own = terms[best].astype(np.float32) @ normals
    top = own
    luck = own
    if unseen:
        no_skill = np.nan_to_num(sign * (figures.null[best] - figures.value[best]) / error)
        rival, its_luck = _best_unseen(np.delete(gaps, best), unseen, no_skill, 1 - random.random(_DRAWS))
        luck = np.where(rival > top, its_luck, luck)
        top = np.maximum(rival, top)
    for models, draws in draws_of(terms, normals):
        noisy = gaps[models, None] + sizes[models, None] * draws
        noisy[np.arange(len(gaps))[models] == best] = -np.inf
        highest = noisy.max(axis=0)
        luck = np.where(highest > top, draws[noisy.argmax(axis=0), np.arange(_DRAWS)], luck)
        top = np.maximum(top, highest)
    # The winner's own noise averages zero. Measuring from it leaves a clear winner with no luck at all.
    return max(float(np.mean(luck - own)), 0)


def choose(candidates: Solution, n_trials: int, adjusted: Array | None = None, merit: Array | None = None) -> Choice:
    """The best of some entries with a direction, by value or else by `merit`.

    `adjusted` are their p-values, if a larger family sets them.
    """
    question = candidates.question
    figures = candidates.figures
    usable = candidates.has_series & figures.answered
    if not usable.any():
        raise ValueError(f"No model has a score per step and an interval. {figures.problem[0] or ''}")
    best = int(np.where(usable, question.sign * figures.value if merit is None else merit, -np.inf).argmax())
    varies = candidates.has_error
    luck = 0.0
    if varies[best]:  # a rate of exactly 0 or 1 has no error to measure luck by
        errors = _luck(candidates.take(varies), int(varies[:best].sum()), n_trials - varies.sum())
        luck = errors * figures.standard_error[best]
    joint = Joint([candidates], question.alternative, n_trials)
    pvalues = joint.adjusted() if adjusted is None else adjusted
    return Choice(
        candidates.take([best]), n_trials, pvalues[[best]], luck, joint.multiplicities(question.alpha)[[best]]
    )


def winner(estimate: Estimate, *, n_trials: int | None = None, higher_is_better: bool | None = None) -> Winner:
    """The best-scoring model's value and interval, allowing for its having been chosen from these models.

    The best raw score is too good, since luck helped to choose it. To measure that luck, noise with the scores'
    covariance is added to them, and the noise of whichever is then best is averaged. That average is subtracted.
    The limit on the worse side holds for all the models at once, and the p-value is adjusted for their number.

    Args:
        estimate: The scores of all the candidates, or their differences from a baseline.
        n_trials: The size of the family, if it holds trials without scores. They are taken to be like the others.
        higher_is_better: The direction, if the estimate has none, as a plain mean has not.

    Returns:
        A `Winner`, with its `name`, its figures and its `raw` estimate.

    Examples:
        >>> import overlapstats as ovs
        >>> noise = ovs.mean(np.random.default_rng(0).normal(size=(500, 40)), horizon=1)
        >>> found = winner(noise, higher_is_better=True)
        >>> round(found.raw.value, 2), abs(found.value) < 0.01
        (0.08, True)
    """
    candidates = solution_of(estimate).directed(higher_is_better)
    return Winner(
        choose(candidates, len(candidates) if n_trials is None else whole("n_trials", n_trials, len(candidates)))
    )
