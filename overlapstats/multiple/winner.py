"""The best-scoring model's value, allowing for its having been chosen."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from overlapstats.inference.align import Aligned
from overlapstats.inference.estimate import Estimate
from overlapstats.multiple.candidates import directed
from overlapstats.multiple.joint import Joint, agreeing_levels
from overlapstats.multiple.rotation import Noise, draws_of, unit_rows
from overlapstats.support.inputs import Array, whole

_DRAWS = 2000  # the luck then has a Monte Carlo error of about 0.03 standard errors


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Winner(Estimate):
    """An `Estimate` of the chosen model, less the luck of being chosen. Its p-value is adjusted for all the trials.

    Attributes:
        raw: The same model's estimate, with no allowance for the choice.
        n_trials: How many it was chosen from.
    """

    raw: Estimate
    n_trials: int
    _multiplicity: float

    @property
    def name(self) -> Hashable:
        """The model that scored best."""
        return self.names[0]

    @property
    def better(self) -> Hashable:
        """In a comparison, the side that scored better, before the allowance for the choice."""
        name: Hashable = self.raw.better
        return name

    def limits(self, alpha: float | Array, alternative: str = "two-sided") -> tuple[Array, Array]:
        """The limit that holds for all the trials at once on the worse side and toward the null; else the plain one."""
        raw = self.raw
        level = float(np.ravel(alpha)[0])
        joint_level = np.array([level / self._multiplicity])
        if alternative == self.question.alternative:
            own = raw.pvalues_for(alternative)
            joint_level = agreeing_levels(level, np.array([self._multiplicity]), own, self.entries.pvalue)
        joint_low, joint_high = raw.limits(joint_level, alternative)
        low, high = raw.limits(level, alternative)
        higher_is_better = self.question.sign > 0
        return (
            joint_low if higher_is_better or raw.null < raw.value else low,
            joint_high if not higher_is_better or raw.null > raw.value else high,
        )

    def future_limits(self, steps: int, alpha: float) -> tuple[Array, Array]:
        """This estimate's limits, widened by as much luck as those of the raw one are."""
        ahead = np.array(self.raw.future_limits(steps, alpha)) - self.raw.value
        plain = np.array(self.raw.limits(alpha)) - self.raw.value
        luck = np.sqrt(np.maximum(ahead**2 - plain**2, 0))
        below, above = np.hypot(luck, np.array(self.limits(alpha)) - self.value)
        return self.question.within_bounds(self.value - below, self.value + above, "two-sided")


def _best_unseen(others: Array, count: int, no_skill: float, chances: Array) -> tuple[Array, Array]:
    """The best noisy score of `count` trials that are like the others, and the part of it that is noise."""
    centre = others.mean() if len(others) else no_skill
    variance = max(others.var(), 1) + 1 if len(others) else 2
    above_centre = np.sqrt(variance) * special.ndtri_exp(np.log(chances) / count)
    return centre + above_centre, above_centre / variance


def _luck(scored: Estimate, best: int, unseen: int) -> float:
    """Add noise to the scores: how much of it does the best one then have, on average, in its own standard errors?"""
    entries = scored.entries
    sign = scored.question.sign
    error = entries.standard_error[best]
    gaps = sign * (entries.value - entries.value[best]) / error
    sizes = entries.standard_error / error
    noise = Noise.of(Aligned([scored]))
    terms = noise.axes(sign * unit_rows(noise.terms), gaps)
    random = np.random.default_rng(0)
    normals = random.standard_normal((terms.shape[1], _DRAWS), np.float32)
    own = terms[best].astype(np.float32) @ normals
    top = own
    luck = own
    if unseen:
        no_skill = np.nan_to_num(sign * (entries.null[best] - entries.value[best]) / error)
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


def choose(
    candidates: Estimate, n_trials: int, adjusted: Array | None = None, higher_is_better: bool | None = None
) -> Winner:
    """The winner of some entries. `adjusted` are their p-values, if a larger family sets them."""
    if higher_is_better is None and candidates.question.metric.key == "mean":
        higher_is_better = candidates.question.higher_is_better is not False
    candidates = directed(candidates, higher_is_better)
    question = candidates.question
    usable = candidates.has_series & candidates.entries.answered
    if not usable.any():
        raise ValueError(f"No model has a score per step and an interval. {candidates.entries.problem[0] or ''}")
    best = int(np.where(usable, question.sign * candidates.entries.value, -np.inf).argmax())
    position = np.array([best])
    raw = candidates.take([best], single=True)
    joint = Joint([candidates], question.alternative, n_trials)
    pvalue = (joint.adjusted() if adjusted is None else adjusted)[position]
    better = "higher" if question.sign > 0 else "lower"
    note = f"the best of {n_trials:,} ({better} is better), allowing for that choice; its raw value is {raw.value:.4g}"
    found = Winner(
        replace(question, notes=(note, *question.notes)),
        replace(raw.entries, pvalue=pvalue),
        raw=raw,
        n_trials=n_trials,
        _multiplicity=joint.multiplicities(question.alpha)[position].item(),
    )
    low, high = found.limits(question.alpha, question.alternative)
    varies = usable & (candidates.entries.standard_error > 0)
    luck = 0.0
    if varies[best]:  # a rate of exactly 0 or 1 has no error to measure luck by
        luck = _luck(candidates.take(varies), int(varies[:best].sum()), n_trials - varies.sum()) * raw.standard_error
    value = np.clip(raw.value - question.sign * luck, low, high)
    return replace(found, entries=replace(found.entries, value=value, low=low, high=high))


def winner(estimate: Estimate, *, n_trials: int | None = None, higher_is_better: bool | None = None) -> Winner:
    """The best-scoring model's value and interval, allowing for its having been chosen from these models.

    The best raw score is too good, since luck helped to choose it. To measure that luck, noise with the scores'
    covariance is added to them, and the noise of whichever is then best is averaged. That average is subtracted.
    The limit on the worse side holds for all the models at once, and the p-value is adjusted for their number.

    Args:
        estimate: The scores of all the candidates, or their differences from a baseline.
        n_trials: The size of the family, if it holds trials without scores. They are taken to be like the others.
        higher_is_better: The direction. By default the metric's, and for a plain mean, higher.

    Returns:
        An `Estimate` of one model, which also has its `name` and its `raw` estimate.
        Its `prediction_interval` is what to expect of that model next.

    Examples:
        >>> import overlapstats as ovs
        >>> found = winner(ovs.mean(np.random.default_rng(0).normal(size=(500, 40)), horizon=1))
        >>> round(found.raw.value, 2), abs(found.value) < 0.01
        (0.08, True)
    """
    if not isinstance(estimate, Estimate):
        raise ValueError(f"estimate must be the Estimate of all the candidates; got a {type(estimate).__name__}.")
    count = len(estimate.entries)
    n_trials = count if n_trials is None else whole("n_trials", n_trials, count)
    return choose(estimate, n_trials, higher_is_better=higher_is_better)
