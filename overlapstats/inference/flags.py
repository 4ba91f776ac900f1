"""Flags: what they mean, and the checks of a score's series that raise them."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft, special

from overlapstats.support.inputs import Array

if TYPE_CHECKING:
    from overlapstats.inference.estimate import Estimate

FEW_STEPS = 12

GLOSSARY = {
    "few-steps": f"fewer than {FEW_STEPS} independent steps; skewed scores cover less than stated",
    "one-episode": "one short period holds most of the variation; the interval rests on that episode",
    "long-persistence": "the score stays correlated far beyond the horizon; check the horizon, or look for regimes",
    "drift": "the score trends over the sample, so its average may not describe the future",
    "effective-above-n": "the error is smaller than independent steps would give",
    "omitted-rows": "rows were left out: missing values, or dates on which the metric is undefined",
    "assumed-independent": "the method ignores dependence that these labels have; the error is too small",
    "probable-leak": "the model all but equals the outcome; check that it was not made from it",
    "few-series": "a few large series hold most of this loss; mase, rmsse or smape weigh all series alike",
    "constant": "the score does not vary, so it has no standard error",
    "undefined": "the metric has no value on these rows",
    "too-few-steps": "the sample is too short for this method",
    "negative-variance": "unweighted lags or prewhitening gave no positive variance",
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
    # The slack allows for a variance that divides by n, not n - 1.
    raised["effective-above-n"] = entries.effective_n * (steps - 1) > steps**2 * (1 + 1e-9)
    for positions, block, rows in estimate.blocks():
        overlap = block.linear.overlap
        if block.spread is None:
            continue
        raised["few-steps"][positions] = not question.of_folds and overlap.independent < FEW_STEPS
        if question.in_time and block.linear.influence.size:
            size = max(2**17 // overlap.n, 1)
            for part in (slice(first, first + size) for first in range(0, len(rows), size)):
                series = block.linear.influence[rows[part]] / entries.standard_error[positions[part], None]
                for flag, found in diagnose(series, overlap.horizon).items():
                    raised[flag][positions[part]] = found
    table = np.array(list(raised.values())).T
    codes = (table @ (1 << np.arange(len(raised)))).tolist()
    named = {code: tuple(flag for bit, flag in enumerate(raised) if code >> bit & 1) for code in set(codes)}
    return [
        ((problem.flag,) if problem else ()) + early + named[code]
        for problem, early, code in zip(entries.problem, entries.raised, codes, strict=True)
    ]
