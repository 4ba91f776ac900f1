"""The looks of a monitor: when they fall, and the bar that each must pass for all to hold at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.engine.derived import first_steps
from overlapstats.engine.fit import solve
from overlapstats.engine.solution import Solution
from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array

# Each look has this many times the steps of the last. The looks then never depend on later data, and all of them
# together cost a fixed multiple of the last.
_GROWTH = 1.03
FIRST_LOOK = 8  # independent steps; with fewer, no look could decide anything
_SHARPEST = 15  # without a planned end, the band is tightest at about ten times this many independent steps
# Separate looks cross a bar less often than a continuous watch would, so each bar is lowered by this much. The mixture
# also keeps error for looks that no study lives to take.
_OVERSHOOT = 0.02
_UNSPENT = 0.15
_FEWEST_STEPS = 40  # in fewer, a score that is far more persistent than its labels cannot be told from a real effect
_FINEST = 1e-12  # no interval is trusted beyond this level


@dataclass(frozen=True)
class Look:
    """The solution from the first `steps` steps, with limits and p-values that allow for all the looks."""

    time: pd.Timestamp | int
    steps: int
    found: Solution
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


@dataclass(frozen=True)
class _Bar:
    """The normal score that a look must pass. Its `overall` is the inverse of `z`. Errors are two-sided."""

    steps: int
    independent: Array
    planned: int | None

    def z(self, alpha: float) -> Array:
        if self.planned:  # O'Brien and Fleming's shape, which spends almost all of the error at the end
            at_end = -special.ndtri(alpha / 4) - _OVERSHOOT
            return np.full(len(self.independent), at_end * math.sqrt(self.planned / self.steps))
        share = self.independent / _SHARPEST  # Robbins' normal mixture
        return np.asarray(np.sqrt((1 + 1 / share) * (np.log1p(share) - 2 * math.log(alpha))) - _UNSPENT)

    def overall(self, z: Array) -> Array:
        if self.planned:
            return np.asarray(4 * special.ndtr(-(z * math.sqrt(self.steps / self.planned) + _OVERSHOOT)))
        share = self.independent / _SHARPEST
        return np.asarray(np.exp((np.log1p(share) - np.maximum(z + _UNSPENT, 0) ** 2 / (1 + 1 / share)) / 2))


def _time_of(overlap: Overlap) -> pd.Timestamp | int:
    """When the last label ended. Past the last row that is an estimate, which is no finer than daily steps are."""
    clock = overlap.clock
    end = np.array([overlap.period.last_end])
    if clock.dated and clock.steps is not None and end[0] > clock.steps[-1]:
        latest = clock.steps[-2:]
        end = clock.midnight(end) if (clock.midnight(latest) == latest).all() else end
    return clock.show(end).tolist()[0]


def level_for_all_looks(look: Look, independent: Array, alpha: float) -> float:
    """The two-sided error that one look may spend, without a planned end, on so many independent steps."""
    return max(float(2 * special.ndtr(-_Bar(look.steps, independent, None).z(alpha)[0])), _FINEST)


def next_look(overlap: Overlap, looks: tuple[Look, ...], planned: int | None) -> int | None:
    seen = looks[-1].steps if looks else max(_matured(overlap), math.ceil((FIRST_LOOK - 1) * overlap.horizon))
    return next((steps for steps in _schedule(planned) if steps > seen), None)


def looks_of(solution: Solution, planned: int | None) -> Iterator[Look]:
    """The looks at entries that share their steps."""
    _, fit, rows = next(solution.members())
    influence = fit.influence.take(rows)
    question = solution.question
    tails = 2 if question.alternative == "two-sided" else 1
    matured = _matured(influence.overlap)
    for steps in _schedule(planned):
        if steps > matured:
            return
        overlap = influence.overlap.first(steps)
        if overlap.independent < FIRST_LOOK and steps != planned:
            continue
        found = Solution.of([solve(first_steps(influence, overlap))])
        bar = _Bar(steps, np.fmin(found.figures.effective_n, overlap.independent), planned)
        level = tails * special.ndtr(-bar.z(question.alpha * 2 / tails))
        limits = found.limits(np.maximum(level, _FINEST), question.alternative)
        low, high = np.where(level < _FINEST, np.reshape(question.quantity.bounds, (2, 1)), limits)
        own = np.maximum(found.figures.pvalue, _FINEST)
        pvalue = np.minimum(bar.overall(-special.ndtri(own / tails)) * tails / 2, 1)
        yield Look(_time_of(overlap), steps, found, low, high, pvalue)
