"""Timing and data for the benchmarks."""

import time
import tracemalloc

import numpy as np
import pandas as pd

from validation.harness import seeded


def best_time(call, budget=1.5):
    """The fastest of as many warm calls as fit the budget, in seconds, and the call's result."""
    result, times = call(), []
    while sum(times) < budget and len(times) < 300:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_memory(call):
    """The most bytes that Python and NumPy held for a call at any time."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def panel(dates, assets, models, first=0, messy=False):
    """A table of predictions. A messy one is unbalanced, shuffled and rounded, so it has ties."""
    rng, n = seeded("panel", dates, assets, first), dates * assets
    days = pd.bdate_range("1980-01-01", periods=first + dates + 40)[first:]
    step = np.arange(dates).repeat(assets)
    frame = pd.DataFrame(
        {"date": days[step], "asset": pd.Index([f"S{i}" for i in range(assets)])[np.arange(n) % assets]}
    )
    frame["y"] = rng.standard_normal(n)
    frame = frame.join(pd.DataFrame({f"m{k}": 0.05 * frame["y"] + rng.standard_normal(n) for k in range(models)}))
    if messy:
        frame = frame.round(dict.fromkeys(frame.columns[2:], 2)).assign(end=days[step + rng.integers(1, 40, n)])
        frame = frame.sample(frac=0.8, random_state=0).reset_index(drop=True)
    return frame
