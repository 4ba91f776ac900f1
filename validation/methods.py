"""Study 2: coverage, width and power of every method, beside other libraries'."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import overlapstats as ovs
from validation import scenarios
from validation.harness import interval_score, seeded


def _ours(method, x, h):
    estimate = ovs.mean(x, horizon=h, method=method)
    return estimate.low, estimate.high


def _each_column(half_width, x, h):
    with warnings.catch_warnings(action="ignore"):
        half = np.array([half_width(column, h) for column in np.ascontiguousarray(x.T)])
    return x.mean(axis=0) - half, x.mean(axis=0) + half


def _statsmodels(x, h):
    from statsmodels.tsa.stattools import diebold_mariano_test

    test = diebold_mariano_test(0 * x, x, 0 * x, criterion=lambda y, loss: loss, horizon=h, harvey_adj=True)
    return stats.t.ppf(0.975, len(x) - 1) * abs(x.mean() / test.statistic)


def _arch(x, h):
    from arch.covariance.kernel import Bartlett

    return 1.96 * np.sqrt(Bartlett(x).cov.long_run.item() / len(x))


def _arch_prewhitened(x, h):
    from arch.covariance.var import PreWhitenedRecolored

    try:
        fit = PreWhitenedRecolored(x, lags=1, kernel="quadratic-spectral", bandwidth_method="andrews")
        return 1.96 * np.sqrt(fit.cov.long_run.item() / len(x))
    except ValueError:
        return np.nan


def skfolio_fixed_b(x, h):
    from skfolio.alpha._evaluation import _mean_inference  # the interval behind its public IC summary

    found = _mean_inference(x, horizon=h)
    return (found["mean_ci_upper"] - found["mean_ci_lower"]) / 2


DEFAULT = "overlapstats default"
OURS = {
    DEFAULT: partial(_ours, None),
    "NeweyWest()": partial(_ours, ovs.NeweyWest()),
    "BlockBootstrap(), 999 draws": partial(_ours, ovs.BlockBootstrap(n_resamples=999)),
    "HansenHodrick()": partial(_ours, ovs.HansenHodrick()),
    "Analytic()": partial(_ours, ovs.Analytic()),
    "Independent()": partial(_ours, ovs.Independent()),
}
PEERS = {
    "skfolio fixed-b": partial(_each_column, skfolio_fixed_b),
    "arch prewhitened QS": partial(_each_column, _arch_prewhitened),
    "statsmodels Diebold-Mariano": partial(_each_column, _statsmodels),
    "arch Bartlett": partial(_each_column, _arch),
}


def measure(cell, reps, methods):
    """Width is the median over that of an oracle that knows the sampling distribution. Power is against the
    effect that the oracle finds four times in five."""
    name, n, h = cell
    x = scenarios.GENERATORS[name](seeded("methods", cell), n, h, reps)
    oracle, rows = np.quantile(np.abs(x.mean(axis=0)), 0.95), []
    effect = oracle * 2.8 / 1.96
    for method in methods:
        used = reps if method == DEFAULT else reps // 4
        low, high = (OURS | PEERS)[method](x[:, :used], h)
        power = 50 * (np.mean(low > -effect) + np.mean(high < effect))
        coverage = np.mean((low <= 0) & (high >= 0))
        error = 100 * np.sqrt(coverage * (1 - coverage) / used)
        width = np.nanmedian(high - low) / 2 / oracle
        score = np.nanmean(interval_score(low, high, 0)) / 2 / oracle
        rows.append((method, *cell, 100 * coverage, error, width, score, power, used))
    columns = ["method", "scenario", "n", "h", "coverage", "error", "width", "score", "power", "runs"]
    return pd.DataFrame(rows, columns=columns)


def summarise(cells):
    rows = []
    for method, table in cells.groupby("method", sort=False):
        core, heavy = table[table.scenario != scenarios.HEAVY], table[table.scenario == scenarios.HEAVY]
        worst, runs = core.loc[core.coverage.idxmin()], core.runs.iloc[0]
        shortfall, short = (95 - core.coverage).clip(lower=0).mean(), core.error[core.coverage < 95]
        rows.append(
            {
                "method": method,
                "worst cell": f"{worst.coverage:.1f} ± {worst.error:.1f}",
                "mean shortfall": f"{shortfall:.2f} ± {np.linalg.norm(short) / len(core):.2f}",
                # The oracle's quantile has a relative error of 0.95 / sqrt(runs).
                "width": f"{core.width.mean():.3f} ± {core.width.mean() / np.sqrt(runs * len(core)):.3f}",
                "interval score": f"{stats.gmean(core.score):.2f}",
                "power": f"{core.power.mean():.1f} ± {50 / np.sqrt(runs * len(core)):.1f}",
            }
        )
        if len(heavy):
            rows[-1]["heavy tails"] = f"{heavy.coverage.mean():.1f} ± {np.linalg.norm(heavy.error) / len(heavy):.1f}"
    return pd.DataFrame(rows)


def _by_cell(cells):
    own = cells[cells.method == DEFAULT]
    text = [f"{row.coverage:.1f} ± {row.error:.1f} ({row.width:.2f})" for row in own.itertuples()]
    return own.assign(text=text, size=[f"n {n}, h {h}" for n, h in zip(own.n, own.h, strict=True)])


def plot(cells):
    from matplotlib.figure import Figure

    figure = Figure((8, 4.2), layout="constrained")
    ax, core = figure.subplots(), cells[cells.scenario != scenarios.HEAVY]
    names = [DEFAULT, "NeweyWest()", *PEERS, "Independent()"]
    for row, name in enumerate(names):
        coverage = core.coverage[core.method == name]
        jitter = np.linspace(-0.25, 0.25, len(coverage))
        ax.plot(
            coverage, row + jitter, "o", markersize=3.5, alpha=0.7, color="#0072b2" if name == DEFAULT else "#888888"
        )
    ax.axvline(95, color="#d55e00", linewidth=1)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="coverage of a 95% interval, per cent; one dot per scenario", xlim=(10, 100.5))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def study(run):
    reps = run.reps(4000, 400)
    methods = [DEFAULT, "NeweyWest()", "Independent()"] if run.quick else [*OURS, *PEERS]
    usual, further, stress = (
        pd.concat(run.map(measure, [(cell, reps, chosen) for cell in cells]), ignore_index=True)
        for cells, chosen in (
            (scenarios.CELLS, methods),
            (scenarios.FURTHER_CELLS, [each for each in methods if each not in list(OURS)[2:]]),
            (scenarios.STRESS_CELLS, [DEFAULT]),
        )
    )
    run.keep("methods", pd.concat([usual, further, stress]))
    run.draw("coverage", plot, usual)
    wide = _by_cell(further).pivot_table("text", "scenario", "size", "first", sort=False).reset_index()
    weakest = _by_cell(usual).nsmallest(10, "coverage")
    columns = {"scenario": "scenario", "size": "size", "text": "coverage (width)"}
    return {
        "methods": summarise(usual),
        "weakest": weakest[list(columns)].rename(columns=columns),
        "further": summarise(further),
        "further-cells": wide,
        "stress": _by_cell(stress)[list(columns)].rename(columns=columns),
    }
