"""Flags: what they mean, and the checks of a score's series that raise them."""

import math

import numpy as np
from scipy import fft, special

from overlapstats.engine.fit import Fit
from overlapstats.engine.stability import stability_pvalues
from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, one_if_equal
from overlapstats.variance.base import FEW_STEPS, MIN_STEPS

_SHORTEST_SERIES = 30  # in a stacked panel; shorter repeats are seasons
_REPEAT_DEVIATIONS = 6  # chance gives under 5 at the best of a million lags
_ABOVE_A_SEASON = 1.5  # a season repeats as strongly at its first, short lag as at any multiple of it
_EPISODE_SHARE = 0.6  # of the squared deviations; well-behaved scores never have so much in one window
_BY_CHANCE = 0.005  # how often independent steps may be flagged for too small an error
_DRIFT_LEVEL = 0.01  # a table of many models has many chances to raise a flag
_AT_ONCE = 2**17  # values that are checked at a time, so that they stay in the cache

GLOSSARY = {
    "assumed-independent": "the method ignores dependence that these labels have; the error is too small",
    "omitted-rows": "rows were left out: missing values, or dates on which the metric is undefined",
    "few-steps": f"fewer than {FEW_STEPS} independent steps; skewed scores cover less than stated",
    "one-episode": "one short period holds most of the variation; the interval rests on that episode",
    "long-persistence": "the score stays correlated far beyond the horizon; check the horizon, or look for regimes",
    "drift": "the score is not steady through time, so its average may not describe the future; see stability()",
    "stacked-panel": "the rows repeat at a long lag, as a panel stacked by asset does, so the error is too small; "
    "pass labels= with each row's date",
    "irregular-dates": "the horizon counts these rows' own dates, which are as irregular as events; "
    "if it should count days, pass calendar=",
    "no-events": "the rate is exactly 0 or 1, so it has an interval but no standard error",
    "crossed-quantiles": "some forecasts' quantiles are out of order, and are scored as given",
    "effective-above-n": "the error is clearly smaller than independent steps would give",
    "probable-leak": "the model all but equals the outcome; check that it was not made from it",
    "few-series": "a few large series hold most of this loss; mase, rmsse or smape weigh all series alike",
    "constant": "the score does not vary, so it has no standard error",
    "undefined": "the metric has no value on these rows",
    "too-few-steps": "the sample is too short for this method",
    "carried-by-few": "a rare event or a spike carries this estimate, so nothing shows its error",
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
    n = influence.shape[1] - 1
    shortest = max(_SHORTEST_SERIES, math.ceil(2 * horizon) + 1)
    if n < 2 * shortest:
        return np.zeros(len(influence), bool)
    changes = np.sign(np.diff(influence, axis=1))  # signs, so that two outliers cannot make a repeat
    products = lagged_products(changes - changes.mean(axis=1, keepdims=True))
    correlation = products[:, 1 : n // 2 + 2] / products[:, :1] * n / (n - np.arange(1, n // 2 + 2))
    short, long = np.split(correlation, [shortest - 1], axis=1)
    noise = np.sqrt((1 + 2 * np.vecdot(short, short)) / (n - shortest - long.argmax(axis=1)))
    peak = long.max(axis=1)
    return np.asarray((peak > _REPEAT_DEVIATIONS * noise) & (peak > _ABOVE_A_SEASON * short[:, 1:].max(axis=1)))


def _block_means(influence: Array, count: int) -> Array:
    edges = np.linspace(0, influence.shape[1], count + 1).astype(int)
    means: Array = np.add.reduceat(influence, edges[:-1], axis=1) / np.diff(edges)
    means -= means.mean(axis=1, keepdims=True)
    return means


def diagnose(influence: Array, overlap: Overlap) -> dict[str, Array]:
    """Which rows of a (columns, steps) array raise each flag about the course of a score."""
    n = influence.shape[1]
    horizon = overlap.horizon
    _, window, share = episode(influence, horizon)
    found = {"one-episode": share > _EPISODE_SHARE + 2 * window / n}
    count = min(int(n / (3 * horizon)), 200)
    if count >= 8:
        means = _block_means(influence, count)
        correlation = (means[:, 1:] * means[:, :-1]).sum(axis=1) / (means**2).sum(axis=1)
        # Overlap alone correlates neighbouring blocks of three horizons by 1/16.
        found["long-persistence"] = correlation > 1 / 16 + 2.3 / math.sqrt(count)
    if overlap.independent >= MIN_STEPS:
        found["drift"] = stability_pvalues(influence, overlap) <= _DRIFT_LEVEL
    return found


@np.errstate(invalid="ignore", divide="ignore")
def raised_by(fit: Fit, rows: Array) -> dict[str, Array]:
    """Which of some rows of a fit raise each flag."""
    influence = fit.influence
    overlap = influence.overlap
    sampling = influence.question.sampling
    figures = fit.figures.take(rows)
    has_error = figures.standard_error > 0
    df = one_if_equal(np.minimum(figures.df, overlap.n - 1))
    raised = {
        "assumed-independent": fit.assumes_independence[rows],
        "omitted-rows": influence.entries.omitted[rows] > 0,
        "crossed-quantiles": influence.entries.crossed[rows] > 0,
        "irregular-dates": figures.answered & overlap.clock.counts_events,
        "no-events": figures.answered & ~has_error,
        "effective-above-n": overlap.n / figures.effective_n < special.chdtri(df, 1 - _BY_CHANCE) / df,
        "few-steps": (influence.independent[rows] < FEW_STEPS - 1e-9) & has_error & (not sampling.of_folds),
    }
    if not (has_error.any() and influence.has_series and influence.question.in_time):
        return raised
    size = max(_AT_ONCE // overlap.n, 1)
    parts = []
    for first in range(0, len(rows), size):
        series = influence.series[rows[first : first + size]] / figures.standard_error[first : first + size, None]
        parts.append(diagnose(series, overlap))
        if sampling.one_series and not sampling.of_folds:
            parts[-1]["stacked-panel"] = repeats(series, overlap.horizon)
    return raised | {flag: np.concatenate([part[flag] for part in parts]) for flag in parts[0]}
