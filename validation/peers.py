"""The public calls, input checks included, beside the fastest peer: one process, one thread, warm."""

import os
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import overlapstats as ovs
from validation import tables
from validation.harness import seeded
from validation.methods import skfolio_fixed_b
from validation.scenarios import label
from validation.timing import best_time, duration, panel

os.environ |= dict.fromkeys(["POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"], "1")


def bootstrap(kind):
    import tsbootstrap as ts

    x = label(seeded(kind), 5000, 20, 1)[:, 0]
    spec = ts.CircularBlock(block_length=40) if kind == "circular" else ts.StationaryBlock(avg_block_length=40)

    def theirs():
        low, high, _ = ts.conf_int(x, "mean", method=spec, n_bootstraps=9999, random_state=0, backend="compiled")
        return (high - low).item() / 2 / 1.96

    return (
        lambda: ovs.mean(x, horizon=20, method=ovs.BlockBootstrap(kind, 40)).standard_error,
        {"tsbootstrap, compiled": theirs},
        0.05,
    )


def newey_west(n, columns, lags):
    from arch.covariance.kernel import Bartlett
    from statsmodels.stats.sandwich_covariance import S_hac_simple

    x = label(seeded("newey-west"), n, 20, columns)
    peers = {
        "arch": lambda: [np.sqrt(Bartlett(c, bandwidth=lags).cov.long_run.item() / n) for c in x.T],
        "statsmodels' inner function": lambda: [np.sqrt(S_hac_simple(c - c.mean(), lags).item()) / n for c in x.T],
    }
    if columns > 1:
        return lambda: ovs.mean(x, horizon=20, method=ovs.NeweyWest(lags)).standard_error, {"arch": peers["arch"]}, 1e-9
    return lambda: [ovs.mean(x[:, 0], horizon=20, method=ovs.NeweyWest(lags)).standard_error], peers, 1e-9


def _losses(models):
    x = label(seeded("losses"), 2500, 20, models + 1)
    return x[:, 1:] + x[:, :1] + np.linspace(0, 0.5, models)


def step_down(models):
    from arch.bootstrap import SPA, StepM

    x, base = _losses(models), np.full(2500, 0.1)
    peers = {
        f"arch {test.__name__}": lambda test=test: test(base, x, reps=1000, seed=0).compute() for test in (SPA, StepM)
    }
    return lambda: ovs.step_down(x, base, horizon=20, n_resamples=1000), peers, None


def confidence_set(models):
    from bankai_fast_mcs import ModelConfidenceSet

    x = _losses(models)

    def theirs():
        found = ModelConfidenceSet(x, seed=0, verbose=False)
        found.run(B=1000, b=40, bootstrap="block", algorithm="2-pass")
        return found.get_mcs(alpha=0.1)

    return lambda: ovs.confidence_set(x, horizon=20, n_resamples=1000), {"bankai-fast-mcs": theirs}, None


def rank_ic(messy):
    import polars as pl

    frame = panel(2500, 1000, 1, messy=messy)
    table = pl.from_pandas(frame)
    return (
        lambda: ovs.score(frame.y, frame.m0, "rank_ic", labels=ovs.Labels(frame.date, horizon=20)).value,
        {"Polars, no interval": lambda: table.group_by("date").agg(pl.corr("y", "m0", method="spearman"))["y"].mean()},
        1e-9,
    )


def purged(n):
    import purgedcv

    start = pd.Series(pd.date_range("2000-01-01", periods=n, freq="min"))
    end, X = start + pd.to_timedelta(seeded("purged").integers(1, 200, n), unit="min"), np.empty((n, 1))

    def sizes(cv):
        return [len(train) for train, _ in cv.split(X)]

    theirs = {"purgedcv": lambda: sizes(purgedcv.PurgedKFold(10, prediction_times=start, evaluation_times=end))}
    return lambda: sizes(ovs.PurgedKFold(10, labels=ovs.Labels(start, end=end))), theirs, 0


def default():
    x = label(seeded("default"), 2500, 20, 1)[:, 0]
    return lambda: ovs.mean(x, horizon=20), {"skfolio fixed-b": lambda: skfolio_fixed_b(x, 20)}, None


JOBS = {
    **tables.JOBS,
    "Circular bootstrap, 5,000 steps, 9,999 draws": (bootstrap, "circular"),
    "Stationary bootstrap, the same": (bootstrap, "stationary"),
    "Newey-West, 2,500 x 2,000 columns, 40 lags": (newey_west, 2500, 2000, 40),
    "Newey-West, 1,000,000 steps, 40 lags": (newey_west, 10**6, 1, 40),
    "Newey-West, 1,000,000 steps, 400 lags": (newey_west, 10**6, 1, 400),
    "Step-down, 2,500 x 500 models, 1,000 draws": (step_down, 500),
    "Confidence set, 2,500 x 200 models, 1,000 draws": (confidence_set, 200),
    "Confidence set, 2,000 models": (confidence_set, 2000),
    "Rank IC, 2,500 dates x 1,000 assets": (rank_ic, False),
    "Rank IC, 2,000,000 shuffled rows with ties": (rank_ic, True),
    "Purged 10-fold, 200,000 variable labels": (purged, 200_000),
    "Purged 10-fold, 1,000,000": (purged, 10**6),
    "Default interval, 2,500 steps": (default,),
}


def race(name):
    build, *arguments = JOBS[name]
    ours, peers, tolerance = build(*arguments)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        seconds, answer = best_time(ours)
        timed = {peer: best_time(call) for peer, call in peers.items()}
    peer = min(timed, key=lambda each: timed[each][0])
    if tolerance is not None:
        np.testing.assert_allclose(answer, timed[peer][1], rtol=tolerance)
    agree = "not comparable" if tolerance is None else f"to {tolerance:g}" if tolerance else "exactly"
    return name, duration(seconds), peer, duration(timed[peer][0]), f"{timed[peer][0] / seconds:.1f}x", agree


def study(run):
    rows = [race(name) for name in (list(JOBS)[-1:] if run.quick else JOBS)]
    return {
        "peers": pd.DataFrame(rows, columns=["job", "ours", "fastest peer", "its time", "our lead", "answers agree"])
    }
