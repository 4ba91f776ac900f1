"""Benchmark jobs on whole tables. Each gives our call, the peers' calls, and how closely their answers must agree."""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import seeded
from validation.scenarios import label
from validation.timing import panel

MODELS = [f"m{i}" for i in range(10)]
SCRIPT = """
import sys, pandas as pd
frame = pd.read_csv(sys.argv[1])
errors = frame.filter(regex="^m").sub(frame.y, axis=0) ** 2
print(errors.groupby(frame.date).mean().mean().iloc[0])
"""


@cache
def _folder():
    return tempfile.TemporaryDirectory()


def _by_date(table, metric):
    import polars as pl

    def score(model):
        squared = ((pl.col(model) - pl.col("y")) ** 2).mean()
        return (squared if metric == "mse" else pl.corr("y", model, method="spearman")).alias(model)

    return table.group_by("date").agg(*map(score, MODELS)).select(MODELS).mean()


def _scores(frame, metric):
    return ovs.evaluate(frame, horizon=20, entity="asset", metrics=metric).to_frame().value


def evaluate(metric):
    import polars as pl

    frame = panel(2500, 2000, 10)
    table = pl.from_pandas(frame)
    return lambda: _scores(frame, metric), {"Polars group-by": lambda: _by_date(table, metric).row(0)}, 1e-9


def backtest_tables(series, windows=12, steps=12, history=100):
    """Nixtla's table of five models, and the series' history."""
    rng, length = seeded("backtest", series), history + windows * steps
    months, names = pd.date_range("1990", periods=length, freq="MS"), pd.Index([f"S{i}" for i in range(series)])
    walks = 100 + rng.normal(size=(series, length)).cumsum(axis=1)
    owner, at = (each.ravel() for each in np.mgrid[:series, :length])
    cutoff = history - 1 + (at - history) // steps * steps
    rows = pd.DataFrame({"unique_id": names[owner], "ds": months[at], "y": walks.ravel()})
    forecasts = {name: walks[owner, cutoff] + rng.normal(size=len(at)) for name in MODELS[:5]}
    table = rows.assign(cutoff=months[cutoff], **forecasts)
    return table[at >= history].reset_index(drop=True), rows[at < history].reset_index(drop=True)


def backtest(by_series=False, is_scaled=True):
    import polars as pl
    from utilsforecast import evaluation, losses

    table, train = backtest_tables(10_000)
    cv, history = pl.from_pandas(table.drop(columns="cutoff")), pl.from_pandas(train)
    metrics = {"mae": losses.mae, "rmse": losses.rmse}
    scaling = {"train": train, "seasonality": 12} if is_scaled else {}
    if is_scaled:
        metrics["mase"] = partial(losses.mase, seasonality=12)
    checked = "mase" if is_scaled else "mae"

    def ours():
        found = ovs.evaluate(table, metrics=list(metrics), **scaling)
        rows = found.by("entity") if by_series else found.to_frame()
        return rows.value[(rows.model == "m0") & (rows.metric == checked)].mean()

    def theirs():
        options = {"train_df": history if is_scaled else None, "agg_fn": None if by_series else "mean"}
        found = evaluation.evaluate(cv, list(metrics.values()), **options)
        return found.filter(pl.col("metric") == checked)["m0"].mean()

    return ours, {"utilsforecast on Polars": theirs}, 1e-9


def interval_score():
    import scoringrules
    from scipy import special

    rng, alphas = seeded("wis"), np.array([0.02, 0.05, *np.arange(1, 10) / 10])
    levels, (y, median) = np.r_[alphas / 2, 0.5, 1 - alphas[::-1] / 2], rng.normal(size=(2, 10**6))
    quantiles = median[:, None] + special.ndtri(levels)
    frame, labels = pd.DataFrame(quantiles, columns=levels), ovs.Labels(np.arange(10**6) // 1000, horizon=4)
    lower, upper = quantiles[:, :11].copy(), quantiles[:, :11:-1].copy()
    peers = {
        "scoringrules, numba": lambda: scoringrules.crps_quantile(y, quantiles, levels, backend="numba").mean(),
        "scoringrules' own WIS, numba": lambda: scoringrules.weighted_interval_score(
            y, median, lower, upper, alphas, backend="numba"
        ).mean(),
    }
    return lambda: ovs.score(y, {"m": frame}, "wis", labels=labels).value, peers, 1e-9


def fama_macbeth():
    from linearmodels import FamaMacBeth

    frame = panel(2000, 500, 3)
    indexed = frame.assign(constant=1.0).set_index(["asset", "date"])
    model = indexed.y, indexed[["constant", *MODELS[:3]]]
    return (
        lambda: ovs.regress(frame.y, frame[MODELS[:3]], per_date=True, labels=ovs.Labels(frame.date, horizon=20)).value,
        {"linearmodels": lambda: FamaMacBeth(*model).fit(cov_type="kernel", bandwidth=40).params},
        1e-6,
    )


def regression():
    import statsmodels.api as sm

    y, *columns = label(seeded("regression"), 100_000, 20, 6).T
    x = np.transpose(columns)
    return (
        lambda: ovs.regress(y, x, horizon=20, method=ovs.NeweyWest(40)).standard_error,
        {"statsmodels HAC": lambda: sm.OLS(y, sm.add_constant(x)).fit(cov_type="HAC", cov_kwds={"maxlags": 40}).bse},
        1e-9,
    )


def command_line():
    import polars as pl

    path = Path(_folder().name) / "panel.csv"
    pl.from_pandas(panel(2500, 1000, 10)).cast({"date": pl.Date}).write_csv(path, float_precision=6)

    def run(*arguments):
        return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout

    def ours():
        out = run("-m", "overlapstats", "evaluate", path, "--horizon", "20", "--entity", "asset", "--format", "csv")
        header, first = (line.split(",") for line in out.splitlines()[:2])
        return float(first[header.index("value")])

    return ours, {"a script: read_csv, then group-by": lambda: float(run("-c", SCRIPT, path))}, 1e-9


@cache
def _parts():
    folder = Path(_folder().name) / "parts"
    folder.mkdir()
    for part in range(10):
        panel(500, 2000, 10, first=500 * part).to_parquet(folder / f"{part}.parquet")
    return folder


def _on_dask(function):
    import dask
    import dask.dataframe as dd

    with dask.config.set(scheduler="synchronous"):
        return function(dd.read_parquet(_parts()))


def _folder_scores():
    return _on_dask(lambda table: _scores(table, "mse"))


def parquet_folder():
    import polars as pl

    def theirs():
        return _by_date(pl.scan_parquet(_parts()), "mse").collect(engine="streaming").row(0)

    return _folder_scores, {"Polars streaming": theirs}, 1e-9


def parquet_floor():
    import dask

    def read(table):
        return dask.compute(*map(dask.delayed(len), table.to_delayed()))

    return _folder_scores, {"Dask, only reading it": lambda: _on_dask(read)}, None


JOBS = {
    "evaluate, MSE, 5,000,000 rows x 10 models": (evaluate, "mse"),
    "evaluate, rank IC, the same": (evaluate, "rank_ic"),
    "Backtest of 10,000 series: MAE, RMSE and MASE": (backtest,),
    "The same backtest, by series": (partial(backtest, by_series=True),),
    "The same backtest, MAE and RMSE alone": (partial(backtest, is_scaled=False),),
    "Weighted interval score, 1,000,000 forecasts": (interval_score,),
    "Fama-MacBeth, 1,000,000 rows": (fama_macbeth,),
    "Regression, 100,000 rows": (regression,),
    "Command line, a 300 MB CSV": (command_line,),
    "Parquet folder on Dask, 10,000,000 rows": (parquet_folder,),
    "The same folder, beside its floor": (parquet_floor,),
}
