"""Study 1: the closed forms against simulation."""

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import seeded
from validation.scenarios import moving_sum


def _covariance(a, b):
    products = (a - a.mean()) * (b - b.mean())
    return products.mean(), products.std() / np.sqrt(len(a))


def _ratio(numerator, means):
    variance, error = _covariance(means, means)
    return numerator / variance, numerator * error / variance**2


def comparisons(reps):
    """Each quantity's formula, simulated value and Monte Carlo error."""
    rng = seeded("formulas")
    sums = moving_sum(rng.normal(0, 2, (219, reps)), 20)
    compounded = np.expm1(moving_sum(np.log1p(rng.uniform(-0.2, 0.3, (20, reps))), 8))
    for lag in (0, 5, 19, 20):
        yield (
            f"covariance, h 20, lag {lag}",
            ovs.overlap_covariance(lag, 20, variance=4),
            *_covariance(sums[0], sums[lag]),
        )
    for lag in (0, 3, 8):
        formula = ovs.compounded_covariance(lag, 8, mean=0.05, variance=0.25 / 12)
        yield f"compounded covariance, h 8, lag {lag}", formula, *_covariance(compounded[0], compounded[lag])
    for n in (7, 200):
        means = sums[:n].mean(axis=0)
        yield f"variance of the mean, n {n}, h 20", ovs.variance_of_mean(n, 20, variance=4), *_covariance(means, means)
    yield "effective sample size, n 200, h 20", ovs.effective_sample_size(200, 20), *_ratio(80, means)
    start = rng.integers(0, 200, 150)
    end = start + rng.integers(1, 41, 150)
    walk = rng.standard_normal((240, reps)).cumsum(axis=0)
    size = ovs.Labels(start, end=end).effective_sample_size()
    yield (
        "effective sample size, lengths 1 to 40",
        size,
        *_ratio((end - start).mean(), (walk[end] - walk[start]).mean(axis=0)),
    )
    variance, error = _covariance(means, means)
    understated = np.sqrt(variance / (80 / 200))
    formula = np.sqrt(200 / ovs.effective_sample_size(200, 20))
    yield "true over naive error, near sqrt(h) = 4.47", formula, understated, understated * error / variance / 2


def study(run):
    rows = [
        (name, f"{formula:.4g}", f"{simulated:.4g} ± {error:.2g}", round((simulated - formula) / error, 1))
        for name, formula, simulated, error in comparisons(run.reps(200_000, 20_000))
    ]
    return {"formulas": pd.DataFrame(rows, columns=["quantity", "formula", "simulated", "errors apart"])}
