"""Flags: what they mean, and the checks of a score's series that raise them."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft, special

from overlapstats.support.inputs import Array
from overlapstats.variance.base import FEW_STEPS

if TYPE_CHECKING:
    from overlapstats.inference.estimate import Estimate

_SHORTEST_SERIES = 30  # in a stacked panel; shorter repeats are seasons
_REPEAT_DEVIATIONS = 6  # chance gives under 5 at the best of a million lags
_BY_CHANCE = 0.005  # how often independent steps may be flagged for too small an error

GLOSSARY = {
    "few-steps": f"fewer than {FEW_STEPS} independent steps; skewed scores cover less than stated",
    "one-episode": "one short period holds most of the variation; the interval rests on that episode",
    "long-persistence": "the score stays correlated far beyond the horizon; check the horizon, or look for regimes",
    "drift": "the score trends over the sample, so its average may not describe the future",
    "stacked-panel": "the rows repeat at a long lag, as a panel stacked by asset does, so the error is too small; "
    "pass labels= with each row's date",
    "no-events": "the rate is exactly 0 or 1, so it has an interval but no standard error",
    "effective-above-n": "the error is clearly smaller than independent steps would give",
    "omitted-rows": "rows were left out: missing values, or dates on which the metric is undefined",
    "assumed-independent": "the method ignores dependence that these labels have; the error is too small",
    "probable-leak": "the model all but equals the outcome; check that it was not made from it",
    "few-series": "a few large series hold most of this loss; mase, rmsse or smape weigh all series alike",
    "constant": "the score does not vary, so it has no standard error",
    "undefined": "the metric has no value on these rows",
    "too-few-steps": "the sample is too short for this method",
    "negative-variance": "the method gave no positive variance",
    "random-walk": "the scores wander as an equity curve or a price does; pass returns or changes",
}


def episode(influence: Array, horizon: float) -> tuple[Array, int, Array]:
    """The window with most squared deviations, for each row: its first step, its length and its share."""
    n = influence.shape[1]
    window = min(math.ceil(max(2 * horizon, n / 20)), n)
    total = np.zeros((len(influence), n + 1))
    np.cumsum(influence**2, axis=1, out=total[:, 1:])
    held = total[:, window:] - total[:, :-window]
    return held.argmax(axis=1), window, held.max(axis=1) / total[:, -1]


def lagged_products(series: Array) -> Array:
    """The sum of `series[t] * series[t + lag]` at every lag, along the last axis."""
    size = fft.next_fast_len(2 * series.shape[-1], True)
    return np.asarray(fft.irfft(np.abs(fft.rfft(series, size)) ** 2, size)[..., : series.shape[-1]])


def repeats(influence: Array, horizon: float) -> Array:
    """Which rows repeat their own changes at a long lag, and not at a short one as a season would."""
    n, shortest = influence.shape[1] - 1, max(_SHORTEST_SERIES, math.ceil(2 * horizon) + 1)
    if n < 2 * shortest:
        return np.zeros(len(influence), bool)
    changes = np.sign(np.diff(influence, axis=1))  # signs, so that two outliers cannot make a repeat
    products = lagged_products(changes - changes.mean(axis=1, keepdims=True))
    correlation = products[:, 1 : n // 2 + 2] / products[:, :1] * n / (n - np.arange(1, n // 2 + 2))
    short, long = correlation[:, : shortest - 1], correlation[:, shortest - 1 :]
    noise = np.sqrt((1 + 2 * np.vecdot(short, short)) / (n - shortest - long.argmax(axis=1)))
    return np.asarray(
        (long.max(axis=1) > _REPEAT_DEVIATIONS * noise) & (long.max(axis=1) > 1.5 * short[:, 1:].max(axis=1))
    )


def _block_means(influence: Array, count: int) -> Array:
    edges = np.linspace(0, influence.shape[1], count + 1).astype(int)
    means: Array = np.add.reduceat(influence, edges[:-1], axis=1) / np.diff(edges)
    means -= means.mean(axis=1, keepdims=True)
    return means


@np.errstate(invalid="ignore", divide="ignore")
def diagnose(influence: Array, horizon: float) -> dict[str, Array]:
    """Which rows of a (columns, steps) array raise each flag about the course of a score."""
    n = influence.shape[1]
    _, window, share = episode(influence, horizon)
    found = {"one-episode": share > 0.6 + 2 * window / n}
    if (count := min(int(n / (3 * horizon)), 200)) >= 8:
        means = _block_means(influence, count)
        correlation = (means[:, 1:] * means[:, :-1]).sum(axis=1) / (means**2).sum(axis=1)
        # Overlap alone correlates neighbouring blocks of three horizons by 1/16.
        found["long-persistence"] = correlation > 1 / 16 + 2.3 / math.sqrt(count)
    if (count := min(int(n / (2 * horizon)), 10)) >= 5:
        means, time = _block_means(influence, count), np.arange(count) - (count - 1) / 2
        explained = (means @ time) ** 2 / (time @ time) / (means**2).sum(axis=1)
        found["drift"] = explained > special.betaincinv(0.5, count / 2 - 1, 0.993)
    return found


@np.errstate(invalid="ignore", divide="ignore")
def find_flags(estimate: "Estimate") -> list[tuple[str, ...]]:
    """The flags of every entry."""
    question, entries, steps = estimate.question, estimate.entries, estimate.steps
    raised = {flag: np.zeros(len(entries), bool) for flag in ("omitted-rows", *GLOSSARY)}
    raised["omitted-rows"] = entries.omitted > 0
    df = np.minimum(entries.df, steps - 1)
    least_share = special.chdtri(df, 1 - _BY_CHANCE) / df
    raised["effective-above-n"] = steps / entries.effective_n < least_share
    raised["few-steps"] = (
        (estimate.independent < FEW_STEPS - 1e-9) & (entries.standard_error > 0) & (not question.of_folds)
    )
    for positions, block, rows in estimate.blocks():
        overlap = block.linear.overlap
        if block.spread is None or not (entries.standard_error[positions] > 0).any():
            continue
        if question.in_time and block.linear.influence.size:
            size = max(2**17 // overlap.n, 1)
            for part in (slice(first, first + size) for first in range(0, len(rows), size)):
                series = block.linear.influence[rows[part]] / entries.standard_error[positions[part], None]
                if question.one_series and not question.of_folds:
                    raised["stacked-panel"][positions[part]] = repeats(series, overlap.horizon)
                for flag, found in diagnose(series, overlap.horizon).items():
                    raised[flag][positions[part]] = found
    table = np.array(list(raised.values())).T
    codes = (table @ (1 << np.arange(len(raised)))).tolist()
    named = {code: tuple(flag for bit, flag in enumerate(raised) if code >> bit & 1) for code in set(codes)}
    return [
        ((problem.flag,) if problem else ()) + early + named[code]
        for problem, early, code in zip(entries.problem, entries.raised, codes, strict=True)
    ]
