"""A leaderboard's time and memory, beside a loop over the pairs in pandas that gives no intervals."""

import itertools

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import seeded
from validation.timing import best_time, duration, panel, peak_memory


def with_late_models(dates, assets, models):
    """Each model enters on a date of its own in the first half."""
    table = panel(dates, assets, models)
    entries = seeded("entries").integers(len(table) // 2, size=models)
    late = pd.DataFrame({f"m{k}": table[f"m{k}"].where(table.index >= row) for k, row in enumerate(entries)})
    return table[["date", "asset", "y"]].join(late)


def by_loop(table):
    losses = table.filter(regex=r"m\d").sub(table["y"], axis=0).abs()
    gaps, wins = (pd.DataFrame(0.0, losses.columns, losses.columns) for _ in range(2))
    for model, other in itertools.combinations(losses, 2):
        shared = losses[[model, other]].dropna()
        gaps.loc[model, other] = np.log(shared[model].sum() / shared[other].sum())
        wins.loc[model, other] = (shared[model] < shared[other]).mean()
    return np.exp((gaps - gaps.T).mean(axis=1)).sort_values()


def ours(table):
    return ovs.evaluate(table, horizon=5, entity="asset", metrics="mae").leaderboard()


def case(dates, assets, models):
    table = with_late_models(dates, assets, models)
    seconds, board = best_time(lambda: ours(table))
    loop, skills = best_time(lambda: by_loop(table))
    np.testing.assert_allclose(board["value"], skills)
    peak = peak_memory(lambda: ours(table)) / table.memory_usage().sum()
    times = {"ours": duration(seconds), "pandas loop": duration(loop), "speed-up": f"{loop / seconds:.1f}x"}
    return {"models": models, "rows": f"{len(table):,}"} | times | {"peak memory over input": f"{peak:.1f}"}


def study(run):
    sizes = [(100, 10, 5)] if run.quick else [(2500, 400, 30), (250, 133, 30), (2500, 1, 300)]
    return {"leaderboards": pd.DataFrame([case(*size) for size in sizes])}
