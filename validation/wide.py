"""Every other feature at a small, a usual and ten times the usual size, on messy data."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import overlapstats as ovs
from validation.harness import seeded
from validation.scenarios import label
from validation.tables import backtest_tables
from validation.timing import best_time, duration, panel, peak_memory

# Runs the command line, and then prints the most kilobytes that the process held. It needs Linux.
MEASURED = """
import atexit, re, runpy
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]))
runpy.run_module("overlapstats", run_name="__main__")
"""
ONE_MEAN = "import numpy, overlapstats; overlapstats.mean(numpy.random.default_rng(0).normal(size=2500), horizon=20)"


def _python(*arguments):
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def _command(*arguments):
    return _python("-c", MEASURED, *arguments)


def _on_a_panel(dates, assets, folder):
    import dask.dataframe as dd
    import polars as pl
    from sklearn.linear_model import Ridge

    frame = panel(dates, assets, 5, messy=True)
    labels, polars = ovs.Labels(frame.date, end=frame.end), pl.from_pandas(frame)
    y, p, b = (frame[name].to_numpy() for name in ("y", "m0", "m1"))
    options = {"end": "end", "entity": "asset", "baseline": "m0"}
    evaluation, gappy = ovs.evaluate(frame, **options), frame.assign(m1=frame.m1.where(frame.index % 9 > 0))
    frame.to_csv(folder / "f.csv", index=False)
    frame.to_parquet(folder / "f.parquet")
    long, partitioned = (
        frame.melt(["date", "end", "asset", "y"]),
        dd.from_pandas(frame.sort_values("date", ignore_index=True), 4),
    )
    flags = ["--end", "end", "--entity", "asset", "--baseline", "m0"]
    return {
        "Labels, string entities, own-step horizon": lambda: ovs.Labels(frame.date, horizon=20, entity=frame.asset),
        "Labels with ends, and their effective size": lambda: ovs.Labels(
            frame.date, end=frame.end
        ).effective_sample_size(),
        **{
            f"compare, {m}": lambda m=m: ovs.compare(y, p, b, m, labels=labels)
            for m in ("mse", "pearson", "spearman", "rank_ic")
        },
        "score, auc": lambda: ovs.score(y > 0, p, "auc", labels=labels),
        "score, average precision": lambda: ovs.score(y > 0, p, "average_precision", labels=labels),
        "score, spread:5": lambda: ovs.score(y, p, "spread:5", labels=labels),
        "regress, pooled, and its joint test": lambda: ovs.regress(y, frame[["m0", "m1"]], labels=labels).joint_test(),
        "regress, per date": lambda: ovs.regress(y, frame[["m0", "m1"]], labels=labels, per_date=True),
        "monitor, with its comparison": lambda: ovs.monitor(ovs.compare(y, p, b, "mse", labels=labels)),
        "uniqueness": ovs.Labels(frame.date, end=frame.end, entity=frame.asset).uniqueness,
        "WalkForward, 5 folds": lambda: list(ovs.WalkForward(labels=labels).split()),
        "CombinatorialPurgedKFold, 15 folds": lambda: list(ovs.CombinatorialPurgedKFold(labels=labels).split()),
        "audit_splitter, 5 folds": lambda: ovs.audit_splitter(labels, ovs.PurgedKFold(labels=labels)),
        "cross_predict, Ridge": lambda: ovs.cross_predict(Ridge(), frame[["m0"]], y, ovs.WalkForward(labels=labels)),
        "evaluate, 5 models, pandas": lambda: ovs.evaluate(frame, **options).to_frame(),
        "evaluate, Polars": lambda: ovs.evaluate(polars, **options).to_frame(),
        "evaluate, missing values": lambda: ovs.evaluate(gappy, **options).to_frame(),
        "evaluate, a long table": lambda: ovs.evaluate(long, model_column="variable", prediction="value", **options),
        "evaluate, over entities": lambda: ovs.evaluate(frame, over="entity", **options).to_frame(),
        "evaluate, and a breakdown by entity": lambda: ovs.evaluate(frame, **options).by("entity"),
        "evaluate, and a contrast of years": lambda: ovs.evaluate(frame, **options).contrast("year"),
        "evaluate on Dask, with each row's end": lambda: ovs.evaluate(partitioned, **options).to_frame(),
        "evaluate, and a decision": lambda: ovs.evaluate(frame, **options).decide("m1"),
        "evaluate, and a leaderboard": lambda: ovs.evaluate(gappy, **options).leaderboard(),
        "evaluate, and all pairs": lambda: ovs.evaluate(gappy, **options).pairs(),
        "compare, and its stability": lambda: ovs.compare(y, p, b, "mse", labels=labels).stability().to_frame(),
        "report": lambda: evaluation.report(folder / "r.html"),
        "command line, CSV": _command("evaluate", folder / "f.csv", *flags),
        "command line, regress": _command("regress", folder / "f.csv", "--x", "m0", *flags[:4]),
        "command line, leaderboard": _command("evaluate", folder / "f.parquet", *flags, "--leaderboard"),
        "command line, Parquet": _command("evaluate", folder / "f.parquet", *flags),
    }


def _on_many_models(models, folder):
    x = label(seeded("wide"), 2500, 20, models)
    x_table = pd.DataFrame(x).add_prefix("m")
    return {
        "mean, to_frame with flags": lambda: ovs.mean(x, horizon=20).to_frame(),
        "BlockBootstrap, automatic length": lambda: ovs.mean(x, horizon=20, method=ovs.BlockBootstrap()),
        "sharpe, winner and its prediction interval": lambda: ovs.winner(ovs.sharpe(x, horizon=20)).prediction_interval(
            252
        ),
        "evaluate, with its joint verdict": lambda: ovs.evaluate(
            x_table, y=None, time=None, horizon=20, higher_is_better=True
        ).to_frame(),
        "regress, every model's alpha": lambda: ovs.regress(x[:, 1:], x[:, 0], horizon=20).coefficient("intercept"),
        "deflated_sharpe": lambda: ovs.deflated_sharpe(x, horizon=20),
        "overfitting_probability": lambda: ovs.overfitting_probability(x, horizon=20),
    }


def _on_a_backtest(series, folder):
    table, train = backtest_tables(series)
    table = table.assign(
        **{f"m{i}-{side}-80": table[f"m{i}"] + z for i in range(5) for side, z in (("lo", -3), ("hi", 3))}
    )
    table.to_parquet(folder / "cv.parquet")
    y, draws = table.y.to_numpy()[: 10 * series], pd.DataFrame(seeded("draws").normal(size=(10 * series, 200)))

    def evaluate(*metrics):
        return ovs.evaluate(table, metrics=metrics, train=train, baseline="m0", relative=True)

    return {
        "MASE, as ratios": lambda: evaluate("mase").to_frame(),
        "the same, as a table by horizon": lambda: evaluate("mase").table(by="step"),
        "scaled WIS and percentage bias": lambda: evaluate("scaled_wis", "percent_bias").to_frame(),
        "WIS and coverage": lambda: evaluate("wis", "coverage:80").to_frame(),
        "CRPS of 200 draws, 10 forecasts a series": lambda: ovs.score(y, {"m": draws}, "crps", horizon=1),
        "command line, WIS": _command("evaluate", folder / "cv.parquet", "--metric", "wis"),
    }


def _on_a_ledger(trials, folder):
    ledger, counter = ovs.Ledger(folder / f"{trials}.db"), itertools.count()
    family, batch = ledger.family("f"), {f"trial {i}": p for i, p in enumerate(seeded("p").random(trials))}
    family.record_many(batch)

    estimates = ovs.mean(label(seeded("estimates"), 250, 5, trials), horizon=5)

    def fresh(batch):
        with ovs.Ledger(folder / f"{trials}-{next(counter)}.db") as other:
            other.family("f").record_many(batch)

    return {
        "record_many, p-values into a new ledger": lambda: fresh(batch),
        "record_many, estimates with 250 scores each": lambda: fresh(estimates),
        "Holm audit": family.audit,
        "verify": ledger.verify,
        "open": lambda: ovs.Ledger(folder / f"{trials}.db").close(),
        "one more record": lambda: family.record(f"one {next(counter)}", 0.5),
    }


def _megabytes(call, result):
    is_process = isinstance(result, subprocess.CompletedProcess)
    peak = 1024 * int(result.stdout.split()[-1]) if is_process else peak_memory(call)
    return f"{peak / 1e6:,.0f} MB"


def _table(build, sizes, folder):
    """Each job's time at each size, and its memory at the last."""
    rows = {}
    for number, (title, size) in enumerate(sizes.items(), 1):
        for name, call in build(*size, folder).items():
            seconds, result = best_time(call, 0.3)
            rows.setdefault(name, {"job": name})[title] = duration(seconds)
            if number == len(sizes):
                rows[name]["its peak memory"] = _megabytes(call, result)
    return pd.DataFrame(rows.values())


def study(run):
    def first(sizes):
        return dict(list(sizes.items())[: 1 if run.quick else 3])

    starts = {
        "overlapstats --help": _command("--help"),
        "import NumPy, pandas and SciPy": _python("-c", "import pandas, scipy.special, scipy.fft"),
        "import overlapstats and call mean": _python("-c", ONE_MEAN),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        starts["overlapstats demo"] = _command("demo", "--report", folder / "demo.html")
        panels = {"4,000 rows": (500, 10), "200,000 rows": (2500, 100), "2,000,000 rows": (2500, 1000)}
        return {
            "wide": _table(_on_a_panel, first(panels), folder),
            "backtests": _table(_on_a_backtest, first({f"{n:,} series": (n,) for n in (10, 1000, 10_000)}), folder),
            "many": _table(_on_many_models, first({f"{n:,} models": (n,) for n in (10, 200, 2000)}), folder),
            "ledger": _table(_on_a_ledger, first({f"{n:,} trials": (n,) for n in (100, 10_000, 100_000)}), folder),
            "start": pd.DataFrame(
                [(job, duration(best_time(call)[0])) for job, call in starts.items()], columns=["fresh process", "time"]
            ),
        }
