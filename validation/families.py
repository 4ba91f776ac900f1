"""Family-wise error among equally good, correlated models, and power to find one better model."""

import numpy as np
import pandas as pd

import overlapstats as ovs
from overlapstats.estimates.estimate import solution_of
from overlapstats.joint.family import joint_pvalues
from validation.harness import per_cent, seeded
from validation.scenarios import GENERATORS

CASES = [
    ("label", 250, 20, 10),
    ("label", 250, 20, 500),
    ("label", 600, 15, 30),
    ("label", 1250, 5, 100),
    ("hit rate", 600, 15, 30),
    ("slow signal x label", 1500, 20, 30),
    ("loss difference", 500, 20, 30),
    ("label + regime", 250, 20, 30),
    ("label + regime", 1000, 20, 100),
    ("squared error", 250, 20, 200),
    ("squared error", 500, 20, 30),
    ("absolute error", 250, 20, 30),
    ("absolute error", 500, 20, 100),
]


def _spa(x, seed):
    from arch.bootstrap import SPA

    test = SPA(np.zeros(len(x)), x, reps=100, seed=seed)
    test.compute()
    return test.pvalues["consistent"]


def _mcs(x, seed):
    from arch.bootstrap import MCS

    test = MCS(x, 0.05, reps=100, seed=seed)
    test.compute()
    return test.pvalues.min().item()


def _statsmodels_holm(x, h):
    from statsmodels.stats.multitest import multipletests
    from statsmodels.tsa.stattools import diebold_mariano_test

    options = {"criterion": lambda y, loss: loss, "horizon": h, "harvey_adj": True}
    return multipletests([diebold_mariano_test(0 * c, c, 0 * c, **options).pvalue for c in x.T], method="holm")[1].min()


def _size_adjusted(null, shifted):
    """Power at the cut-off that rejects 5% of the null runs, splitting ties at that cut-off."""
    null, shifted = np.array(null), np.array(shifted)
    cut = np.quantile(null, 0.05, method="higher")
    share = (0.05 - np.mean(null < cut)) / np.mean(null == cut)
    return 100 * (np.mean(shifted < cut) + share * np.mean(shifted == cut))


def _power(null, shifted, rng):
    draws = rng.integers(len(null), size=(200, len(null)))
    error = np.std([_size_adjusted(np.take(null, each), np.take(shifted, each)) for each in draws])
    return f"{_size_adjusted(null, shifted):.0f} ± {error:.0f}"


def family(name, n, h, models, reps, peer_reps):
    rng, p = seeded("family", name, n, models), {}

    def sample(columns):
        x = GENERATORS[name](rng, n, h, columns + 1)
        return x[:, 1:] + 0.7 * x[:, :1]

    better = np.r_[3.3 * np.std([sample(10).mean(axis=0) for _ in range(100)]), np.zeros(models - 1)]
    for run in range(reps):
        x, options = sample(models), {"horizon": h, "n_resamples": 499, "rng": run}
        found = {
            "Holm": np.nanmin(ovs.adjust_pvalues((means := ovs.mean(x, horizon=h)).pvalue)),
            "evaluate": np.nanmin(joint_pvalues([solution_of(means)])),
            "step_down": ovs.step_down(x, 0, **options).pvalue,
            "confidence_set": ovs.confidence_set(x, **options).pvalues.min(),
            "step_down shifted": ovs.step_down(x - better, 0, **options).pvalue,
        }
        if run < peer_reps:
            found |= {"statsmodels Holm": _statsmodels_holm(x, h), "arch SPA": _spa(x, run)}
            found |= {"arch SPA shifted": _spa(x - better, run)} | ({"arch MCS": _mcs(x, run)} if models <= 30 else {})
        for key, value in found.items():
            p.setdefault(key, []).append(value)
    case = {"scenario": name, "n / h": round(n / h), "models": models}
    errors = {key: per_cent(np.array(values) <= 0.05) for key, values in p.items() if "shifted" not in key}
    return case | errors, case | {
        key: _power(p[key], p[f"{key} shifted"], rng) for key in ("step_down", "arch SPA") if key in p
    }


def verdict_power(name, n, h, correlation, reps):
    """One of 30 variants is 3.5 standard errors better than the rest."""
    rng, found = seeded("verdict", name, n, correlation), []

    def sample(columns):
        x = GENERATORS[name](rng, n, h, columns + 1)
        return np.sqrt(1 - correlation) * x[:, 1:] + np.sqrt(correlation) * x[:, :1]

    effect = np.r_[3.5 * GENERATORS[name](rng, n, h, 4000).mean(axis=0).std(), np.zeros(29)]
    for _ in range(reps):
        means = [ovs.mean((x := sample(30)), horizon=h), ovs.mean(x + effect, horizon=h)]
        null, shifted = ([joint_pvalues([solution_of(each)]), ovs.adjust_pvalues(each.pvalue)] for each in means)
        found.append([*np.min(null, axis=1), shifted[0][0], shifted[1][0]])
    names = ["evaluate errs", "Holm errs", "evaluate finds it", "Holm finds it"]
    rates = dict(zip(names, map(per_cent, np.transpose(found) <= 0.05), strict=True))
    return {"scenario": name, "n, h": f"{n}, {h}", "correlation": correlation} | rates


def study(run):
    cases = [case for case in CASES if not run.quick or case[3] <= 30]
    errors, power = zip(*run.map(family, [(*case, run.reps(600, 60), run.reps(80, 0)) for case in cases]), strict=True)
    verdicts = [("label", 1000, 20, 0.8), ("label", 1250, 5, 0.8), ("loss difference", 500, 20, 0.8)]
    verdicts += [("label", 1000, 20, 0), ("ar1 0.0", 400, 1, 0), ("label + regime", 1250, 5, 0)]
    return {
        "families": pd.DataFrame(errors),
        "power": pd.DataFrame(power),
        "verdict": pd.DataFrame(run.map(verdict_power, [(*case, run.reps(1000, 20)) for case in verdicts])),
    }
