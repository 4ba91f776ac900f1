"""Study 4: how often a true null is rejected, out to the tails that Holm depends on."""

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import per_cent, seeded
from validation.scenarios import GENERATORS

NAMES = (
    "label",
    "slow signal x label",
    "hit rate",
    "loss difference",
    "squared error",
    "absolute error",
    "label + regime",
)


def rejections(name, n, h, reps):
    rng, pvalues, statistics = seeded("tails", name, n), [], []
    for _ in range(reps // 1000):
        estimate = ovs.mean(GENERATORS[name](rng, n, h, 1000), horizon=h)
        pvalues.append(estimate.pvalue)
        statistics.append(estimate.statistic)
    p, above = np.concatenate(pvalues), np.concatenate(statistics) > 0
    row = {"scenario": name, "n, h": f"{n}, {h}", "10%": per_cent(p < 0.1), "1%": per_cent(p < 0.01, 2)}
    row |= {"5% greater": per_cent((p < 0.1) & above), "5% less": per_cent((p < 0.1) & ~above)}
    return row | {"0.1%": per_cent(p < 0.001, 3), "0.05%": per_cent(p < 0.0005, 3)}


def study(run):
    sizes = [(500, 20)] if run.quick else [(250, 20), (500, 20), (1250, 5)]
    cases = [(name, *size, run.reps(100_000, 2000)) for name in NAMES for size in sizes]
    return {"tails": pd.DataFrame(run.map(rejections, cases))}
