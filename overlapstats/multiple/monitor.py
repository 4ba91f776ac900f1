"""Intervals that hold at every look at once, for a score that is watched as its labels mature."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.inference.engine import estimate_sums, gather, solve
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.influence import Linear, relative_weights
from overlapstats.inference.sums import StepSums
from overlapstats.labels.steps import Overlap
from overlapstats.labels.timeline import Span
from overlapstats.multiple.candidates import refuse_walks
from overlapstats.support.inputs import Array, whole

# Each look has this many times the steps of the last. The looks then never depend on later data, and all of them
# together cost a fixed multiple of the last.
_GROWTH = 1.03
_FIRST_LOOK = 8  # independent steps; with fewer, no look could decide anything
_SHARPEST = 15  # without a planned end, the band is tightest at about ten times this many independent steps
# Separate looks cross a bar less often than a continuous watch would, so each bar is lowered by this much. The mixture
# also keeps error for looks that no study lives to take.
_OVERSHOOT, _UNSPENT = 0.02, 0.15
_FEWEST_STEPS = 40  # in fewer, a score that is far more persistent than its labels cannot be told from a real effect
_FINEST = 1e-12  # no interval is trusted beyond this level
MAX_PLANNED = 10**9


class Look(NamedTuple):
    """The estimate from the first `steps` steps, with limits and p-values that allow for all the looks."""

    time: Any
    steps: int
    estimate: Estimate
    low: Array
    high: Array
    pvalue: Array


def _schedule(planned: int | None) -> Iterator[int]:
    steps = _FEWEST_STEPS
    while planned is None or steps < planned:
        yield steps
        steps = math.ceil(steps * _GROWTH)
    yield planned


def _matured(overlap: Overlap) -> int:
    """How many steps can have no label still open. Of the latest, only the short labels may have come in."""
    lengths = overlap.length if overlap.longest is None else overlap.longest
    return int(np.searchsorted(overlap.starts, (overlap.starts + lengths).max() - np.max(lengths), "right"))


def _from_first_steps(
    estimate: Estimate, linear: Linear, sides: list[list[Array]] | None, overlap: Overlap
) -> Estimate:
    question, entries, n = estimate.question, estimate.entries, overlap.n
    rows = np.array([round(entries.n[0] * n / linear.overlap.n)])
    if sides is not None:
        first = [[term[:, :n] for term in side] for side in sides]
        sums = StepSums(estimate.names, list(entries.baseline), np.full((1, n), rows[0] / n), first)
        return estimate_sums(question, [sums], [Span(overlap, np.zeros(1, int), rows)], estimate.single)
    weights = None if linear.weights is None else relative_weights(linear.weights[:, :n])
    influence = linear.influence[:, :n] / (1 if linear.weights is None else linear.weights[:, :n])
    shift = (influence if weights is None else influence * weights).mean(axis=1, keepdims=True)
    influence = (influence - shift) * (1 if weights is None else weights)
    part = replace(linear, value=linear.value + shift[:, 0], influence=influence, overlap=overlap, weights=weights)
    return gather(
        question, solve(question, part, name=entries.name, baseline=entries.baseline, n=rows), estimate.single
    )


@dataclass(frozen=True)
class _Bar:
    """The normal score that a look must pass. Its `overall` is the inverse of `z`. Errors are two-sided."""

    steps: int
    independent: Array
    planned: int | None

    def z(self, alpha: float) -> Array:
        if self.planned:  # O'Brien and Fleming's shape, which spends almost all of the error at the end
            return np.full(
                len(self.independent), (-special.ndtri(alpha / 4) - _OVERSHOOT) * (self.planned / self.steps) ** 0.5
            )
        share = self.independent / _SHARPEST  # Robbins' normal mixture
        return np.asarray(np.sqrt((1 + 1 / share) * (np.log1p(share) - 2 * math.log(alpha))) - _UNSPENT)

    def overall(self, z: Array) -> Array:
        if self.planned:
            return np.asarray(4 * special.ndtr(-(z * math.sqrt(self.steps / self.planned) + _OVERSHOOT)))
        share = self.independent / _SHARPEST
        return np.asarray(np.exp((np.log1p(share) - np.maximum(z + _UNSPENT, 0) ** 2 / (1 + 1 / share)) / 2))


def _time_of(overlap: Overlap) -> Any:
    """When the last label ended. Past the last row that is an estimate, which is no finer than daily steps are."""
    clock = overlap.clock
    end = np.array([overlap.period.last_end])
    if clock.dated and clock.steps is not None and end[0] > clock.steps[-1]:
        latest = clock.steps[-2:]
        end = clock.midnight(end) if (clock.midnight(latest) == latest).all() else end
    return clock.show(end).tolist()[0]


def looks_of(estimate: Estimate, planned: int | None) -> Iterator[Look]:
    """The looks at entries that share their steps."""
    question, (_, block, rows) = estimate.question, next(estimate.blocks())
    linear = block.linear.take(rows)
    excess = estimate.excess and next(estimate.excess.blocks())
    sides = linear.sides or (excess[1].linear.take(excess[2]).sides if excess else None)
    tails, matured = 2 if question.alternative == "two-sided" else 1, _matured(linear.overlap)
    for steps in _schedule(planned):
        if steps > matured:
            return
        overlap = linear.overlap.first(steps)
        if overlap.independent < _FIRST_LOOK and steps != planned:
            continue
        found = _from_first_steps(estimate, linear, sides, overlap)
        bar = _Bar(steps, np.fmin(found.entries.effective_n, overlap.independent), planned)
        level = tails * special.ndtr(-bar.z(question.alpha * 2 / tails))
        limits = found.limits(np.maximum(level, _FINEST), question.alternative)
        low, high = (np.where(level < _FINEST, *each) for each in zip(question.bounds, limits, strict=True))
        own = np.maximum(found.entries.pvalue, _FINEST)
        pvalue = np.minimum(bar.overall(-special.ndtri(own / tails)) * tails / 2, 1)
        yield Look(_time_of(overlap), steps, found, low, high, pvalue)


@dataclass(frozen=True, repr=False, eq=False)
class Monitor:
    """A score at each look, with limits that hold at all the looks at once.

    Attributes:
        estimate: What is monitored.
        planned_steps: The step at which monitoring ends, or None.
        backtest: The estimate whose prediction the live score is held against, or None.
    """

    estimate: Estimate
    looks: tuple[Look, ...]
    planned_steps: int | None
    backtest: Estimate | None

    @property
    def decision(self) -> Look | None:
        return next((look for look in self.looks if look.pvalue[0] <= self.estimate.question.alpha), None)

    @property
    def decided_at(self) -> Any:
        """The time of the first look that excludes the null, or None."""
        return self.decision and self.decision.time

    @property
    def next_look(self) -> int | None:
        """The number of steps at the next look; None once the planned end is reached."""
        overlap = self.estimate.entries.block[0].linear.overlap
        seen = (
            self.looks[-1].steps
            if self.looks
            else max(_matured(overlap), math.ceil((_FIRST_LOOK - 1) * overlap.horizon))
        )
        return next((steps for steps in _schedule(self.planned_steps) if steps > seen), None)

    def _range_at(self, look: Look) -> tuple[float, float]:
        assert self.backtest is not None
        # The gap between the two scores is as sure as one score of this many independent steps.
        independent = 1 / (1 / look.estimate.independent + 1 / self.backtest.independent)
        bar = _Bar(look.steps, independent, None).z(self.backtest.question.alpha)
        low, high = self.backtest.future_limits(look.steps, max(2 * special.ndtr(-bar[0]), _FINEST))
        return low.item(), high.item()

    @cached_property
    def predicted(self) -> tuple[float, float] | None:
        """The backtest's range for the score over the latest look's steps, which holds at all the looks at once."""
        return None if self.backtest is None or not self.looks else self._range_at(self.looks[-1])

    @cached_property
    def departure(self) -> Look | None:
        """The first look whose score was outside the backtest's range."""
        for look in () if self.backtest is None else self.looks:
            low, high = self._range_at(look)
            if look.estimate.value < low or look.estimate.value > high:
                return look
        return None

    @property
    def left_range(self) -> bool:
        """Whether the score has been outside that range at any look."""
        return self.departure is not None

    def to_frame(self) -> pd.DataFrame:
        """One row per look: the time at which its last label ended, its steps, and its value and limits."""
        rows = [(look.time, look.steps, look.estimate.value, look.low[0], look.high[0]) for look in self.looks]
        return pd.DataFrame(rows, columns=["time", "steps", "value", "low", "high"])

    def __repr__(self) -> str:
        from overlapstats.report.live import monitor_text

        return monitor_text(self)


def monitor(estimate: Estimate, planned_steps: int | None = None, *, backtest: Estimate | None = None) -> Monitor:
    """Watch a score or a paired difference as its labels mature, without the false alarms of repeated testing.

    Looks come at fixed numbers of steps, each 3% more than the last, so more data never changes an earlier look.
    Each is the estimate's own interval at a stricter level. Call it as often as you like.

    Args:
        estimate: One model's estimate on all the live data so far.
        planned_steps: The step at which you will stop at the latest. Fix it in advance. Early looks are then strict,
            and the last has nearly the power of a single test. Without it, you may go on for ever.
        backtest: The same quantity's estimate in the backtest, or its `winner`, to say whether the live score has
            left the range that it predicted.

    Returns:
        A `Monitor`, with `to_frame()` and `decided_at`. A ledger counts it once, however often it is recorded.

    Examples:
        >>> import overlapstats as ovs
        >>> gains = np.random.default_rng(0).normal(0.5, 1, 300)
        >>> monitor(ovs.mean(gains, horizon=1)).decided_at < 100
        True
    """
    if not isinstance(estimate, Estimate) or len(estimate.entries) != 1:
        got = f"{len(estimate.entries)} models" if isinstance(estimate, Estimate) else type(estimate).__name__
        raise ValueError(f"estimate must be the Estimate of one model; got {got}. Pick one with estimate[name].")
    refuse_walks(estimate)
    question = estimate.question
    is_refitted = question.entry == "coefficient" and question.metric.unit != "step"
    if question.metric.unit == "sample" or is_refitted or not question.in_time or not estimate.has_series[0]:
        raise ValueError(
            f"monitor needs a score per step that later rows cannot change, and this {question.metric.name} has none. "
            "Use the default method over time; for pooled ranks brier or rank_ic; and for a slope pearson or per_date."
        )
    if backtest is not None:
        theirs = backtest.question
        if len(backtest.entries) != 1 or (theirs.metric.name, theirs.against) != (
            question.metric.name,
            question.against,
        ):
            raise ValueError(f"backtest must be one model's estimate of the same {question.metric.name} and baseline.")
        backtest = backtest.take([0], single=True)
    planned = None if planned_steps is None else whole("planned_steps", planned_steps, _FIRST_LOOK, MAX_PLANNED)
    estimate = estimate.take([0], single=True)
    return Monitor(estimate, tuple(looks_of(estimate, planned)), planned, backtest)
