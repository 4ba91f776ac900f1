"""False rejections of true nulls: slopes, joint tests, contrasts, hit rates and comparisons across series."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import overlapstats as ovs
from validation.harness import per_cent, seeded
from validation.scenarios import ar1, garch_label, label, moving_sum, slow_signal

BURN_IN = 400


def predictive(rng, n, h, persistence, feedback):
    """A predictor whose shocks correlate `feedback` with returns, and the next h returns, which it cannot predict."""
    shocks = rng.standard_normal(BURN_IN + n + h)
    own = feedback * shocks + np.sqrt(1 - feedback**2) * rng.standard_normal(len(shocks))
    return moving_sum(shocks[BURN_IN + 1 :], h), lfilter([1], [1, -persistence], own)[BURN_IN : BURN_IN + n]


def _score(y, x, name, h):
    return ovs.score(y, x, name, horizon=h).pvalue


def slope_case(n, h, persistence, feedback, reps):
    rng, newey_west, rows = seeded("slope", n, h, persistence, feedback), ovs.NeweyWest(h, critical_values="normal"), []
    for _ in range(reps):
        y, x = predictive(rng, n, h, persistence, feedback)
        found = ovs.regress(y, x, horizon=h)
        others = [_pvalue(partial(_score, y, x, name, h)) for name in ("pearson", "spearman", "hit_rate")]
        rows.append(
            [
                found.pvalue[1],
                _pvalue(lambda found=found: found.joint_test().pvalue),
                *others,
                ovs.regress(y, x, horizon=h, method=newey_west).pvalue[1],
            ]
        )
    names = ["slope", "joint test", "pearson", "spearman", "hit rate", "Newey-West slope"]
    rates = dict(zip(names, map(per_cent, np.transpose(rows) <= 0.05), strict=True))
    return {"n, h": f"{n}, {h}", "persistence": persistence, "feedback": feedback} | rates


def _joint(rng, count):
    return (
        ovs.regress(garch_label(rng, 400, 20, 1)[:, 0], slow_signal(rng, 400, 20, count), horizon=20)
        .joint_test()
        .pvalue
    )


def _mincer_zarnowitz(rng):
    forecast = 3 + ar1(rng, 100, 1, 0.9)[:, 0]
    return ovs.regress(forecast + label(rng, 100, 4, 1)[:, 0], forecast, horizon=4).joint_test([0, 1]).pvalue


def _panel(rng, per_date):
    """Fifteen assets that load on one shock in proportion to a persistent characteristic."""
    x = rng.standard_normal(15) + 0.5 * slow_signal(rng, 250, 10, 15)
    y = x * label(rng, 250, 10, 1) + label(rng, 250, 10, 15)
    return ovs.regress(pd.DataFrame(y), pd.DataFrame(x), horizon=10, per_date=per_date).pvalue[1]


def _contrast(rng, kind):
    step, side = np.arange(500).repeat(2), np.tile([0, 1], 500)
    group = {"periods": step // 350, "regimes": (slow_signal(rng, 500, 10, 1) > 0)[step, 0], "sectors": side}[kind]
    frame = {"date": step, "score": (label(rng, 500, 10, 2) + label(rng, 500, 10, 1)).ravel(), "group": group}
    return ovs.evaluate(frame, y=None, horizon=10, models="score").contrast("group")["pvalue"].item()


def _across_series(rng, count):
    size = rng.lognormal(0, 0.7, count).repeat(6)
    frame = {
        "id": np.arange(count).repeat(6),
        "y": 0.0,
        **{name: size * rng.standard_normal(6 * count) for name in "ab"},
    }
    return ovs.evaluate(frame, entity="id", baseline="b", metrics="mae", over="entity").differences["mae"].pvalue[0]


OTHERS = {
    "joint test of 3 coefficients, 20 independent steps": lambda rng: _joint(rng, 2),
    "joint test of 6 coefficients, 20 independent steps": lambda rng: _joint(rng, 5),
    "Mincer-Zarnowitz, 25 independent steps": _mincer_zarnowitz,
    "pooled panel slope": lambda rng: _panel(rng, False),
    "Fama-MacBeth slope": lambda rng: _panel(rng, True),
    **{
        f"contrast of {kind}": lambda rng, kind=kind: _contrast(rng, kind) for kind in ("periods", "regimes", "sectors")
    },
    **{f"across {count} series": lambda rng, count=count: _across_series(rng, count) for count in (25, 150)},
}


def other_case(name, reps):
    rng = seeded("nulls", name)
    return {
        "test": name,
        "false rejections": per_cent([_pvalue(partial(OTHERS[name], rng)) <= 0.05 for _ in range(reps)]),
    }


def _dummy(rng, events, n=500, h=1, outcome=label):
    return outcome(rng, n, h, 1)[:, 0], 1.0 * (rng.permutation(n) < events), np.arange(n), h


def _episode(rng, length, h):
    return label(rng, 600, h, 1)[:, 0], 1.0 * (np.abs(np.arange(600) - 300.25) < length / 2), np.arange(600), h


def _event_dates(rng, events):
    """Ten assets with a common shock, and a dummy for some dates."""
    y, x, steps, h = _dummy(rng, events, n=300)
    return y.repeat(10) + rng.standard_normal(3000), x.repeat(10), steps.repeat(10), h


def _lagged(values):
    return values[1:], values[:-1], np.arange(len(values) - 1), 1


def _spike(rng):
    values = rng.standard_normal(700)
    values[400:402] = rng.choice([-60, 60], 2)
    return _lagged(values)


def _heavy(rng, df):
    """The outcome's variance grows with the predictor's size, so the plain error is too small."""
    x = rng.standard_t(df, 500)
    return rng.standard_normal(500) * np.sqrt(1 + x**2), x, np.arange(500), 1


def _skewed(rng, n, h, columns):
    return label(rng, n, h, columns) ** 2


CARRIED = {
    **{f"dummy of {count} steps": lambda rng, count=count: _dummy(rng, count) for count in (1, 2, 4, 6, 10, 30)},
    **{
        f"dummy of {count}, squared errors": lambda rng, count=count: _dummy(rng, count, outcome=_skewed)
        for count in (6, 30)
    },
    **{
        f"episode of {length} steps, h {h}": partial(_episode, length=length, h=h)
        for length, h in ((8, 1), (30, 1), (30, 5))
    },
    **{f"panel, dummy of {count} dates": lambda rng, count=count: _event_dates(rng, count) for count in (2, 5, 15)},
    "one spike, on its own lag": _spike,
    "1% breaches, on their own lag": lambda rng: _lagged(1.0 * (rng.random(1001) < 0.01)),
    **{f"predictor with t({df}) tails": lambda rng, df=df: _heavy(rng, df) for df in (1.5, 3)},
}


def _pvalue(test):
    """A refusal is no finding."""
    try:
        return test()
    except ValueError:
        return np.nan


def _carried_pvalues(y, x, steps, h):
    labels = ovs.Labels(steps, horizon=h)
    groups = {"date": steps, "score": y, "group": x > np.median(x)}
    tests = {
        "slope": lambda: ovs.regress(y, x, labels=labels).pvalue[1],
        "joint test": lambda: ovs.regress(y, x, labels=labels).joint_test([y.mean(), 0]).pvalue,
        "pearson": lambda: ovs.score(y, x, "pearson", labels=labels).pvalue,
        "contrast": lambda: ovs.evaluate(groups, y=None, horizon=h, models="score").contrast("group")["pvalue"].item(),
        "Newey-West slope": lambda: ovs.regress(y, x, labels=labels, method=ovs.NeweyWest()).pvalue[1],
    }
    return {name: _pvalue(test) for name, test in tests.items()}


def carried_case(name, reps):
    rng = seeded("carried", name)
    runs = pd.DataFrame([_carried_pvalues(*CARRIED[name](rng)) for _ in range(reps)])
    rates = {test: per_cent(runs[test] <= 0.05) for test in runs}
    return {"case": name} | rates | {"slope refused": f"{100 * runs['slope'].isna().mean():.0f}"}


def study(run):
    slopes = [
        (600, 12, 0.98, 0),
        (240, 12, 0.9, 0),
        (600, 12, 0.99, -0.95),
        (1200, 60, 0.98, -0.9),
        (120, 1, 0.97, -0.9),
    ]
    return {
        "slopes": pd.DataFrame(run.map(slope_case, [(*case, run.reps(2000, 40)) for case in slopes])),
        "carried": pd.DataFrame(run.map(carried_case, [(name, run.reps(1000, 15)) for name in CARRIED])),
        "nulls": pd.DataFrame(run.map(other_case, [(name, run.reps(1500, 30)) for name in OTHERS])),
    }
