"""The result of `Estimate.stability`."""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.engine.influence import Influence
from overlapstats.engine.periods import values_within
from overlapstats.engine.solution import Solution
from overlapstats.engine.stability import stability_pvalues
from overlapstats.estimates.words import title
from overlapstats.support.inputs import Array, whole
from overlapstats.support.output import p_text
from overlapstats.variance.base import MIN_STEPS
from overlapstats.variance.calibrated import cosine_terms, mean_square, term_count

_WINDOWS = 8  # by default the sample holds this many, which shows a change and not every wobble
_MOST_LINES = 40


def _in_errors(one: Solution) -> Array:
    return np.asarray(one.influence_at().series / one.figures.standard_error)


def _moving_sums(values: Array, window: int) -> Array:
    totals = np.pad(values.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    return np.asarray(totals[:, window:] - totals[:, :-window])


def _window(influence: Influence, window: int | None) -> int:
    overlap = influence.overlap
    if window is None:
        return max(overlap.n // _WINDOWS, math.ceil(2 * overlap.horizon))
    return whole("window", window, math.ceil(overlap.horizon), overlap.n)


def _moving_average(one: Solution, window: int | None) -> pd.DataFrame:
    influence = one.influence_at()
    overlap = influence.overlap
    width = _window(influence, window)
    if influence.formula is None and not one.question.quantity.is_plain_mean:
        raise ValueError(f"A ledger keeps too little of {title(one)} for a moving average. Score the rows again.")
    value = values_within(influence, partial(_moving_sums, window=width))[0]
    mass = width if influence.weights is None else _moving_sums(influence.weights, width)[0]
    # A change of level swells the slower terms, so the band comes from the faster ones.
    count = term_count(overlap)
    faster = cosine_terms(_in_errors(one), overlap, count)[:, count // 2 :]
    error = one.figures.standard_error * np.sqrt(mean_square(faster) / mass)
    reach = -special.stdtrit(faster.shape[1], one.question.alpha / 2) * error
    least, most = one.question.quantity.bounds
    figures = {"value": value, "low": value - reach, "high": value + reach}
    middles = overlap.times[width // 2 :][: len(value)]
    return pd.DataFrame({"time": middles} | {name: each.clip(least, most) for name, each in figures.items()})


class Stability:
    """Whether a score is steady through time.

    Attributes:
        pvalue: For "its expected value is the same throughout": a number, or an array with one entry per model.
    """

    def __init__(self, solution: Solution, single: bool) -> None:
        self._solution = solution
        self._single = single
        self._usable = solution.has_error & (solution.independent >= MIN_STEPS)
        if not solution.question.in_time or not solution.has_series.any():
            raise ValueError("stability needs a score for each step in time. Use the default method, over time.")
        if not self._usable.any():
            cause = solution.figures.problem[0] or "Use a longer sample."
            raise ValueError(f"stability needs an error, and at least {MIN_STEPS} independent steps. {cause}")
        self._pvalues = np.full(len(solution), np.nan)
        for position in np.flatnonzero(self._usable).tolist():
            one = solution.take([position])
            self._pvalues[position] = stability_pvalues(_in_errors(one), one.influence_at().overlap)[0]
        self.pvalue: float | Array = self._pvalues.item() if single else self._pvalues.copy()

    def to_frame(self, window: int | None = None) -> pd.DataFrame:
        """The score within each window, dated at its middle, with a band for each window on its own.

        Args:
            window: The steps in each average. By default an eighth of the sample, or two horizons if that is more.

        Returns:
            The columns `time`, `value`, `low` and `high`, after `model` if the estimate has several.
        """
        each = self._solution.take(self._usable).each()
        frames = [_moving_average(one, window) for one in each]
        if not self._single:
            for one, frame in zip(each, frames, strict=True):
                frame.insert(0, "model", [one.names[0]] * len(frame))
        return pd.concat(frames, ignore_index=True)

    def __repr__(self) -> str:
        lines = []
        for one, pvalue in zip(self._solution.take(slice(_MOST_LINES)).each(), self._pvalues, strict=False):
            finding = "changes through time" if pvalue <= one.question.alpha else "no change through time is found"
            lines.append(f"{title(one)}: " + ("no test" if math.isnan(pvalue) else f"{finding}, {p_text(pvalue)}"))
        more = len(self._solution) - len(lines)
        return "\n".join([*lines, f"... and {more:,} more: see pvalue"] if more else lines)
