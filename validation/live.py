"""After the backtest: the winner's interval, and a monitor's false alarms and power."""

import numpy as np
import pandas as pd

import overlapstats as ovs
from overlapstats.estimates.estimate import solution_of
from overlapstats.multiple.looks import looks_of
from validation.harness import covers, per_cent, seeded
from validation.scenarios import GENERATORS

H = 10


def winner_case(name, models, spread, lead, reps):
    """True values are `spread` standard errors apart, and the first model's is `lead` above the rest."""
    rng, n, hits, errors, raw, widths = seeded("winner", name, models, spread, lead), 1000, [], [], [], []
    unit = np.hypot(1, 0.7) * GENERATORS[name](rng, n, H, 1000).mean(axis=0).std()
    for _ in range(reps):
        x, truth = GENERATORS[name](rng, n, H, models + 1), unit * spread * rng.standard_normal(models)
        truth[0] += unit * lead
        found = ovs.winner(ovs.mean(x[:, 1:] + 0.7 * x[:, :1] + truth, horizon=H, higher_is_better=True))
        hits.append(covers(found, truth[found.name]))
        errors.append((found.value - truth[found.name]) / unit)
        raw.append((found.raw.value - truth[found.name]) / unit)
        widths.append((found.high - found.low) / (found.raw.high - found.raw.low))
    return {
        "scenario": name,
        "models": models,
        "true values": "one clear winner" if lead else "spread out" if spread else "tied",
        "coverage": per_cent(hits),
        "bias": f"{np.mean(errors):.2f}",
        "raw bias": f"{np.mean(raw):.2f}",
        "RMSE": f"{np.sqrt(np.mean(np.square(errors))):.2f}",
        "raw RMSE": f"{np.sqrt(np.mean(np.square(raw))):.2f}",
        "width over the raw one": f"{np.median(widths):.2f}",
    }


def decided(x, h, planned):
    """Which columns a monitor decides on, at any look."""
    return np.nanmin([look.pvalue for look in looks_of(solution_of(ovs.mean(x, horizon=h)), planned)], axis=0) <= 0.05


def monitor_case(name, n, h, reps):
    x = GENERATORS[name](seeded("monitor", name, n), n, h, reps)
    unit = x.mean(axis=0).std()
    return {
        "scenario": name,
        "n, h": f"{n}, {h}",
        "false alarms, no end": per_cent(decided(x, h, None)),
        "false alarms, planned": per_cent(decided(x, h, n)),
        "power at 4 errors, no end": per_cent(decided(x + 4 * unit, h, None)),
        "power at 2.8, planned": per_cent(decided(x + 2.8 * unit, h, n)),
        "power at 2.8, one look": per_cent(ovs.mean(x + 2.8 * unit, horizon=h).pvalue <= 0.05),
    }


def range_case(name, backtest_steps, live_steps, h, reps):
    """How often a live score leaves the backtest's range at any look: with no change, and after a fall."""
    rng = seeded("range", name, backtest_steps, live_steps)
    x = GENERATORS[name](rng, backtest_steps + live_steps, h, reps)
    fall = 5 * (x[backtest_steps:].mean(axis=0) - x[:backtest_steps].mean(axis=0)).std()
    row = {"scenario": name, "backtest, live, h": f"{backtest_steps}, {live_steps}, {h}"}
    for column, shift in {"false alarms": 0, "finds a fall of 5 errors": fall}.items():
        alarms = []
        for scores in x.T:
            backtest = ovs.mean(scores[:backtest_steps], horizon=h)
            watch = ovs.monitor(ovs.mean(scores[backtest_steps:] - shift, horizon=h), backtest=backtest)
            alarms.append(watch.left_range)
        row[column] = per_cent(alarms)
    return row


def study(run):
    winners = [("label", 5, 0, 0), ("label", 40, 0, 0), ("label", 40, 1, 0), ("label", 40, 0, 8)]
    winners += [("label", 2, 0, 0)]
    monitors = [("label", 2500, 20), ("loss difference", 2500, 20)]
    ranges = [("label", 1000, 500, 10)]
    if not run.quick:
        ranges += [("ar1 0.0", 500, 1500, 1), ("loss difference", 2500, 1000, 20), ("squared error", 1000, 500, 10)]
        winners += [("label", 500, 0, 0), ("label", 500, 1, 0), ("loss difference", 40, 0, 0), ("hit rate", 40, 1, 0)]
        monitors += [
            (name, 2500, 20) for name in ("slow signal x label", "hit rate", "label + regime", "squared error")
        ]
        monitors += [("label", 500, 20), ("label + regime", 1250, 5), ("ar1 0.0", 1000, 1), ("ar1 0.9", 1000, 1)]
    return {
        "winner": pd.DataFrame(run.map(winner_case, [(*case, run.reps(600, 50)) for case in winners])),
        "monitor": pd.DataFrame(run.map(monitor_case, [(*case, run.reps(1000, 400)) for case in monitors])),
        "range": pd.DataFrame(run.map(range_case, [(*case, run.reps(300, 10)) for case in ranges])),
    }
