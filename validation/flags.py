"""Where the default stops answering, and how often each flag is raised."""

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import covers, per_cent, seeded
from validation.scenarios import GENERATORS, ar1, label

CLEAN = ("label", "slow signal x label", "fast signal x label", "hit rate", "absolute error")
FAULTY = {
    "one-episode": lambda rng, n, h, c: (
        label(rng, n, h, c) * np.where(np.abs(np.arange(n) - n / 2) < h, 20, 1)[:, None]
    ),
    "long-persistence": lambda rng, n, h, c: label(rng, n, 10 * h, c),
    "drift": lambda rng, n, h, c: label(rng, n, h, c) + np.linspace(-1, 1, n)[:, None],
    "effective-above-n": lambda rng, n, h, c: ar1(rng, n, c, -0.7),
    "stacked-panel": lambda rng, n, h, c: np.tile(label(rng, n // 5, h, c), (5, 1)) + label(rng, n, h, c),
    "random-walk": lambda rng, n, h, c: label(rng, n, h, c).cumsum(axis=0),
}


def _raised(generator, n, h, reps, key):
    rng = seeded("flags", key, n)
    answered = label(rng, n, h, 1)  # so that the call is not refused if every other column is
    return ovs.mean(np.c_[generator(rng, n, h, reps), answered], horizon=h).flags[:-1]


def short_sample(steps, reps):
    row = {"n / h": steps}
    for name in ("label", "hit rate", "squared error", "label + regime"):
        x = GENERATORS[name](seeded("short", name, steps), 20 * steps, 20, reps)
        try:
            row[name] = per_cent(covers(ovs.mean(x, horizon=20)))
        except ValueError:
            row[name] = "refused"
    return row


def stability(name, n, h, reps):
    """A step halfway is eight of the mean's standard errors."""
    x = GENERATORS[name](seeded("stability", name, n), n, h, reps)
    step = 8 * x.mean(axis=0).std() * (np.arange(n) >= n / 2)[:, None]
    errs, finds = (per_cent(ovs.mean(each, horizon=h).stability().pvalue <= 0.05) for each in (x, x + step))
    return {"scenario": name, "n, h": f"{n}, {h}", "errs": errs, "finds a step": finds}


def study(run):
    reps, rows = run.reps(2000, 200), []
    clean = {n: [each for name in CLEAN for each in _raised(GENERATORS[name], n, 20, reps, name)] for n in (500, 2500)}
    for flag in FAULTY:
        row = {"flag": flag} | {
            f"false alarms, n {n}": per_cent([flag in each for each in found]) for n, found in clean.items()
        }
        rows.append(
            row
            | {
                "found when real, n 2500": per_cent(
                    [flag in each for each in _raised(FAULTY[flag], 2500, 20, reps, flag)]
                )
            }
        )
    short = run.map(short_sample, [(steps, 2 * reps) for steps in (3, 4, 6, 9, 12, 25)])
    names = ("label", "hit rate", "loss difference", "squared error", "label + regime")
    steady = run.map(stability, [(name, *size, 2 * reps) for name in names for size in ((500, 20), (2500, 5))])
    return {"flags": pd.DataFrame(rows), "short": pd.DataFrame(short), "stability": pd.DataFrame(steady)}
