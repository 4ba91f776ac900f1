"""One test of many scores, which uses the dependence between them. Every verdict on a family comes from it."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from overlapstats.engine.solution import Solution
from overlapstats.joint.adjust import adjust_pvalues
from overlapstats.joint.align import Aligned, common_steps
from overlapstats.joint.rotation import Noise, cosine_of, draws_of, random_turns, tail_of, unit_rows
from overlapstats.support.inputs import Array, Seed
from overlapstats.variance.base import MIN_STEPS

DRAWS = 3999
_MOST_JOINT = 5000  # beyond this many tests, as in a breakdown by entity, an evaluation uses Holm's method alone
_LEAST_COVER = 0.6  # a score on less of the family's steps than this has too few cosine terms of its own to rotate
_FEWEST_BEYOND = 10  # a quantile with fewer draws beyond it is too rough to use


def _can_rotate(solutions: list[Solution]) -> list[Array]:
    """Which entries of each solution have a series on enough of the family's steps."""
    usable = [each.has_error for each in solutions]
    members = [each.take(mask) for each, mask in zip(solutions, usable, strict=True)]
    overlaps = [fit.influence.overlap for each in members for _, fit, _ in each.members()]
    if not overlaps:
        return usable
    shared = common_steps(overlaps)[0]
    for mask, each in zip(usable, members, strict=True):
        weighted_steps = each.steps * each.independent / each.gather(lambda fit: fit.influence.overlap.independent)
        mask[mask] = (weighted_steps >= _LEAST_COVER * shared.n) & (shared.independent >= MIN_STEPS)
    return usable


@dataclass(frozen=True)
class _Rotation:
    """`terms` has a unit row for each model, and `signs` its side of the null. `turns[0]` is for the means."""

    signs: Array
    terms: Array
    turns: Array
    df: int

    @classmethod
    def of(cls, members: list[Solution], alternative: str, n_resamples: int, rng: Seed) -> _Rotation:
        side = -1 if alternative == "less" else 1
        figures = [each.figures for each in members]
        effects = side * np.concatenate([(f.value - np.nan_to_num(f.null)) / f.standard_error for f in figures])
        noise = Noise.of(Aligned(members))
        terms = noise.axes(side * unit_rows(noise.terms), effects)
        turns = random_turns(terms.shape[1] + 1, noise.df, n_resamples, len(terms), rng)
        return cls(np.sign(effects), terms, turns, noise.df)

    def step_down(self, raw: Array, two_sided: bool) -> Array:
        """From the weakest model up: the chance that its own draw, or a weaker model's, reaches its statistic."""
        cosines = self.signs * cosine_of(raw / 2, self.df) if two_sided else cosine_of(raw, self.df)
        rows = np.c_[cosines, self.terms * np.sqrt(1 - cosines**2)[:, None]]
        statistics = np.abs(cosines) if two_sided else cosines
        order = np.argsort(-raw, kind="stable")
        count = self.turns.shape[1]
        highest = np.full(count, -np.inf, np.float32)
        by_others = np.empty(len(rows))
        each_model = chain.from_iterable(draws for _, draws in draws_of(rows[order], self.turns))
        for model, own in zip(order, each_model, strict=True):
            own = np.abs(own) if two_sided else own
            np.maximum(highest, own, out=highest)
            statistic = float(statistics[model])
            by_others[model] = np.count_nonzero(highest >= statistic) - np.count_nonzero(own >= statistic)
        # The chance of its own draw is known exactly, so only the others' share is simulated.
        adjusted: Array = np.maximum(raw + by_others / count, 1 / (count + 1))
        strongest_first = order[::-1]
        adjusted[strongest_first] = np.maximum.accumulate(adjusted[strongest_first])
        return adjusted

    def multiplicity(self, alpha: float, two_sided: bool) -> float:
        """The models count as this many in Bonferroni's rule. The terms are a null sample, whatever the means."""
        alpha = min(max(alpha, _FEWEST_BEYOND / self.turns.shape[1]), 0.5)
        turns = self.turns[1:] / np.sqrt(1 - self.turns[0] ** 2)
        highest = np.full(turns.shape[1], -np.inf, np.float32)
        for _, draws in draws_of(self.terms, turns):
            np.maximum(highest, (np.abs(draws) if two_sided else draws).max(axis=0), out=highest)
        critical = float(np.quantile(highest, 1 - alpha))
        # Without the means, the rotation has one dimension fewer.
        level = float(tail_of(critical, self.df - 1)) * (2 if two_sided else 1)
        return float(np.clip(alpha / max(level, alpha / len(self.terms)), 1, len(self.terms)))


class Joint:
    """The entries of some solutions, in order, as one family of `n_trials` tests.

    Entries that cannot be rotated with the others, and trials that are not among them, count as by Bonferroni.

    Attributes:
        raw: Each entry's own p-value for the alternative.
    """

    def __init__(
        self,
        solutions: list[Solution],
        alternative: str = "two-sided",
        n_trials: int | None = None,
        n_resamples: int = DRAWS,
        rng: Seed = 0,
    ) -> None:
        self.raw = np.concatenate([each.pvalues(alternative) for each in solutions])
        self._two_sided = alternative == "two-sided"
        self._n_trials = n_trials or len(self.raw)
        tested = [each.tested_by for each in solutions]
        usable = _can_rotate(tested)
        self._members = np.concatenate(usable)
        members = [each.take(mask) for each, mask in zip(tested, usable, strict=True) if mask.any()]
        self._rotation = _Rotation.of(members, alternative, n_resamples, rng) if self._members.sum() > 1 else None

    @property
    def _share(self) -> float:
        """The part of the error that the rotated entries may spend."""
        return float(self._members.sum() / self._n_trials)

    def adjusted(self) -> Array:
        """The step-down test's p-values, or Holm's where those are lower."""
        adjusted: Array = adjust_pvalues(self.raw, n_trials=self._n_trials)
        raw = self.raw[self._members]
        if self._rotation is None or np.isnan(raw).any():
            return adjusted
        stepped = self._rotation.step_down(raw, self._two_sided) / self._share
        adjusted[self._members] = np.minimum(adjusted[self._members], stepped)
        return adjusted

    def multiplicities(self, alpha: float) -> Array:
        """What each entry's error must be divided by, for all their intervals to hold at once."""
        found = np.full(len(self.raw), float(self._n_trials))
        if self._rotation is not None:
            found[self._members] = self._rotation.multiplicity(alpha * self._share, self._two_sided) / self._share
        return found


def agreeing_levels(alpha: float, multiplicities: Array, raw: Array, adjusted: Array) -> Array:
    """The error at which to take each entry's limits, so that they exclude the null exactly if the test rejects it.

    That is the joint level, except where stepping down decides otherwise. There it is the bar of that step.
    No adjusted p-value may be below its raw one.
    """
    joint = alpha / multiplicities
    return np.where((raw <= joint) == (adjusted <= alpha), joint, alpha * raw / adjusted)


def joint_pvalues(solutions: list[Solution]) -> Array:
    """Adjusted p-values for all the entries of some solutions, under the alternative that they were made with."""
    raw = np.concatenate([each.figures.pvalue for each in solutions])
    if not 1 < len(raw) <= _MOST_JOINT or np.isnan(raw).all():
        return np.asarray(adjust_pvalues(raw))
    return Joint(solutions, solutions[0].question.alternative).adjusted()


def thresholds(raw: Array, adjusted: Array, alpha: float) -> Array:
    """The bar that the adjustment holds each raw p-value to. It lies under that bar exactly if it is significant."""
    bars = np.asarray(alpha * raw / adjusted)
    kept = adjusted > alpha
    if kept.any():  # a p-value that was capped at 1 would otherwise get too high a bar
        bars[kept] = np.minimum(bars[kept], bars[kept][raw[kept].argmin()])
    return bars
