"""Intervals that hold at every look at once, for a score that is watched as its labels mature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate, solution_of
from overlapstats.estimates.words import interval_name, title
from overlapstats.multiple.candidates import refuse_walks
from overlapstats.multiple.looks import FIRST_LOOK, Look, level_for_all_looks, looks_of, next_look
from overlapstats.multiple.winner import Choice, Winner, choice_of
from overlapstats.support.inputs import whole
from overlapstats.support.output import date_text, digits, plain

MAX_PLANNED = 10**9


@dataclass(frozen=True, repr=False, eq=False)
class Monitor:
    """A score at each look, with limits that hold at all the looks at once.

    Attributes:
        estimate: What is monitored.
        planned_steps: The step at which monitoring ends, or None.
    """

    estimate: Estimate
    looks: tuple[Look, ...]
    planned_steps: int | None
    _backtest: Solution | Choice | None

    @cached_property
    def _live(self) -> Solution:
        return solution_of(self.estimate)

    @property
    def decision(self) -> Look | None:
        return next((look for look in self.looks if look.pvalue[0] <= self._live.question.alpha), None)

    @property
    def decided_at(self) -> pd.Timestamp | int | None:
        """The time of the first look that excludes the null, or None."""
        return None if self.decision is None else self.decision.time

    @property
    def outcome(self) -> str:
        """Better, worse or undecided, in one word. Off its target is worse; with no direction it is above or below."""
        if self.decision is None:
            return "undecided"
        question = self._live.question
        is_ahead = self.decision.found.gains[0] > 0
        if question.quantity.has_target:
            return "worse"
        if question.has_direction:
            return "better" if is_ahead else "worse"
        return "above" if is_ahead else "below"

    @property
    def next_look(self) -> int | None:
        """The number of steps at the next look; None once the planned end is reached."""
        return next_look(self._live.influence_at().overlap, self.looks, self.planned_steps)

    def _range_at(self, look: Look) -> tuple[float, float]:
        assert self._backtest is not None
        # The gap between the two scores is as sure as one score of this many independent steps.
        independent = 1 / (1 / look.found.independent + 1 / self._backtest.independent)
        level = level_for_all_looks(look, independent, self._live.question.alpha)
        low, high = self._backtest.future_limits(look.steps, level)
        return low.item(), high.item()

    @cached_property
    def predicted(self) -> tuple[float, float] | None:
        """The backtest's range for the score over the latest look's steps, which holds at all the looks at once."""
        return None if self._backtest is None or not self.looks else self._range_at(self.looks[-1])

    @cached_property
    def _departure(self) -> Look | None:
        for look in () if self._backtest is None else self.looks:
            low, high = self._range_at(look)
            value = look.found.figures.value[0]
            if value < low or value > high:
                return look
        return None

    @property
    def left_range(self) -> bool:
        """Whether the score has been outside that range at any look."""
        return self._departure is not None

    def to_frame(self) -> pd.DataFrame:
        """One row per look: the time at which its last label ended, its steps, and its value and limits."""
        rows = [(look.time, look.steps, look.found.figures.value[0], look.low[0], look.high[0]) for look in self.looks]
        return pd.DataFrame(rows, columns=["time", "steps", "value", "low", "high"])

    def _state(self) -> str:
        if not self._live.is_tested:
            return "nothing to decide, as there is no baseline"
        look = self.decision
        if look is None:
            return "not decided" + (", and the planned end is reached" if self.next_look is None else " yet")
        figures = look.found.figures
        outcome = f"the score is {'above' if figures.value[0] > figures.null[0] else 'below'} {figures.null[0]:.3g}"
        if look.found.better[0] is not None:
            outcome = f"{look.found.better[0]} is better"
        return plain(f"decided at {date_text(look.time)}, after {look.steps:,} steps: {outcome}")

    def __repr__(self) -> str:
        upcoming = "" if self.next_look is None else f"; the next is at {self.next_look:,} steps"
        if not self.looks:
            return f"{title(self._live)}: no look yet, after {self._live.steps[0]:,} steps{upcoming}"
        last = self.looks[-1]
        error = np.fmax(last.found.figures.standard_error[0], 0)
        value, low, high = digits([last.found.figures.value[0], last.low[0], last.high[0]], error)
        planned = "" if self.planned_steps is None else f" of {self.planned_steps:,} planned"
        lines = [
            f"{title(self._live)}: {self._state()}",
            f"at {date_text(last.time)}, after {last.steps:,} steps{planned}: {value}  "
            f"{interval_name(self._live.question)} [{low}, {high}], which holds at all looks at once",
            f"{len(self.looks):,} looks so far{upcoming}",
        ]
        if self.predicted is not None:
            state = "is within the backtest's range,"
            if self._departure is not None:
                state = f"left the backtest's range at {date_text(self._departure.time)}; that range is now"
            lines.append(f"the live score {state} {' to '.join(digits(self.predicted, error))}")
        return "\n".join(lines)


def _read_backtest(backtest: Estimate | Winner, live: Solution) -> Solution | Choice:
    found = solution_of(backtest.raw if isinstance(backtest, Winner) else backtest, "backtest")
    theirs = found.question.quantity
    ours = live.question.quantity
    is_alike = all(getattr(theirs, name) == getattr(ours, name) for name in ("name", "against", "periods_per_year"))
    if len(found) != 1 or not is_alike:
        raise ValueError(f"backtest must be one model's estimate of the same {ours.name}, units and baseline.")
    return choice_of(backtest) if isinstance(backtest, Winner) else found


def monitor(
    estimate: Estimate, planned_steps: int | None = None, *, backtest: Estimate | Winner | None = None
) -> Monitor:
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
    if isinstance(estimate, Winner):
        raise ValueError(
            "estimate is a winner, and the steps that chose it cannot also confirm it. Score that model on later "
            "steps, and pass the winner as backtest=."
        )
    live = solution_of(estimate)
    if len(live) != 1:
        raise ValueError(f"estimate must be of one model; got {len(live)} models. Pick one with estimate[name].")
    refuse_walks(live)
    quantity = live.question.quantity
    if not (quantity.is_final and live.question.in_time and live.has_series[0]):
        raise ValueError(
            f"monitor needs a score per step that later rows cannot change, and this {quantity.name} has none. "
            "Use the default method over time; for pooled ranks brier or rank_ic; and for a slope pearson or per_date."
        )
    if not quantity.is_plain_mean and live.influence_at().formula is None:
        raise ValueError(
            f"A ledger does not hold what the {quantity.name} was at earlier steps. Pass the estimate as it was scored."
        )
    expected = None if backtest is None else _read_backtest(backtest, live)
    planned = None if planned_steps is None else whole("planned_steps", planned_steps, FIRST_LOOK, MAX_PLANNED)
    return Monitor(Estimate(live, single=True), tuple(looks_of(live, planned)), planned, expected)
