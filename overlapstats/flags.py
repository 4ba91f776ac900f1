"""Flags: what they mean, and the checks of a score's series that raise them."""

import math

import numpy as np
from scipy import special

from overlapstats.inputs import Array

MIN_STEPS = 4
FEW_STEPS = 12

GLOSSARY = {
    "few-steps": f"fewer than {FEW_STEPS} independent steps; skewed scores cover less than stated",
    "one-episode": "one short period holds most of the variation; the interval rests on that episode",
    "long-persistence": "the score stays correlated far beyond the horizon; check the horizon, or look for regimes",
    "drift": "the score trends over the sample, so its average may not describe the future",
    "effective-above-n": "the error is smaller than independent steps would give",
    "omitted-rows": "rows were left out: missing values, or dates on which the metric is undefined",
    "assumed-independent": "the method ignores dependence that these labels have; the error is too small",
    "constant": "the score does not vary, so it has no standard error",
    "undefined": "the metric has no value on these rows",
    "too-few-steps": "the sample is too short for this method",
    "negative-variance": "unweighted lags or prewhitening gave no positive variance",
}


class NoAnswer(ValueError):
    """These data cannot answer. Among many columns it becomes NaN and `flag`."""

    def __init__(self, message: str, flag: str = "too-few-steps") -> None:
        super().__init__(message)
        self.flag = flag


def episode(influence: Array, horizon: float) -> tuple[Array, int, Array]:
    """The window with most squared deviations, for each row: its first step, its length and its share."""
    n = influence.shape[1]
    window = min(math.ceil(max(2 * horizon, n / 20)), n)
    total = np.zeros((len(influence), n + 1))
    np.cumsum(influence**2, axis=1, out=total[:, 1:])
    held = total[:, window:] - total[:, :-window]
    return held.argmax(axis=1), window, held.max(axis=1) / total[:, -1]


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
