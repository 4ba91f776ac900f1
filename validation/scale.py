"""Ten million rows in memory, and a hundred million from Parquet under a 4 GB cap. Needs Linux and 3 GB of disk."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import seeded
from validation.timing import duration, panel, peak_memory

CAP = 4 * 10**9


def in_memory(name, frame, **options):
    def call():
        return ovs.evaluate(frame, horizon=20, baseline="m0", **options).to_frame()

    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    peak = peak_memory(call)
    return (
        name,
        f"{len(frame):,}",
        duration(seconds),
        f"{peak / frame.memory_usage(deep=True).sum():.1f}x the input, beside it",
    )


def _capped(folder):
    import dask.dataframe as dd

    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    start = time.perf_counter()
    found = ovs.evaluate(dd.read_parquet(folder), horizon=20, entity="asset", baseline="m0", metrics=["mse", "rank_ic"])
    rows, seconds = found.to_frame()["n"][0], time.perf_counter() - start
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return (
        "Dask, local threads, 3 models, MSE and rank IC",
        f"{rows:,}",
        duration(seconds),
        f"{peak * 1024 / 1e9:.1f} GB in all",
    )


def study(run):
    assets = run.reps(4000, 40)
    frame = panel(2500, assets, 10)
    rows = [
        in_memory(f"panel, 10 models, {metric}", frame, entity="asset", metrics=metric) for metric in ("mse", "rank_ic")
    ]
    frame = panel(2500, assets * 5 // 4, 10, messy=True).drop(columns="end")
    rows.append(in_memory("shuffled, unbalanced panel, 10 models, mse", frame, entity="asset"))
    frame = pd.DataFrame(
        seeded("series").standard_normal((2500 * assets, 11)), columns=["y", *(f"m{i}" for i in range(10))]
    )
    rows.append(in_memory("one series, 10 models, mse", frame.assign(date=np.arange(len(frame)))))
    del frame
    with tempfile.TemporaryDirectory() as folder:
        for part in range(100):
            panel(100, assets * 5 // 2, 3, first=100 * part).to_parquet(f"{folder}/{part:03}.parquet")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows.append(pool.submit(_capped, folder).result())
    return {"scale": pd.DataFrame(rows, columns=["evaluate", "rows", "time", "peak memory"])}
