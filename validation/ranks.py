"""How often all of a leaderboard's rank intervals hold at once, beside those of a bootstrap of rows."""

import numpy as np
import pandas as pd

import overlapstats as ovs
from validation.harness import per_cent, seeded
from validation.scenarios import ar1, label

MODELS = 10
SERIES = 5
CASES = {
    "no overlap": {"h": 1},
    "overlap": {},
    "common shocks": {"common": 1},
    "drifting scale": {"common": 1, "drift": 0.5},
    "half enter at the middle": {"common": 1, "entry": [0, 0.5]},
    "staggered entry and drift": {"common": 1, "drift": 0.5, "entry": [0, 0.2, 0.4, 0.6, 0.8]},
    "one model has 1% of the steps": {"h": 1, "entry": [0] * 9 + [0.99]},
    "one has 3%, with overlap": {"common": 1, "entry": [0] * 9 + [0.97]},
    "25 independent steps": {"common": 1, "entry": [0, 0.5], "n": 250},
}


def errors_of(rng, sizes, n=600, h=10, common=0, drift=0, entry=(0,)):
    """(rows, models) errors, of which a part is the outcome's own and a part is shared by a model's series."""
    own = label(rng, n, h, SERIES * MODELS).reshape(n, SERIES, MODELS) + common * label(rng, n, h, MODELS)[:, None]
    errors = (own + label(rng, n, h, SERIES)[..., None]) * sizes * np.exp(drift * ar1(rng, n, 1, 0.995))[..., None]
    has_entered = np.arange(n)[:, None, None] >= n * np.resize(entry, MODELS)
    return np.where(has_entered, errors, np.nan).reshape(-1, MODELS), h


def _log_skills(losses):
    totals = np.nan_to_num(losses).T @ ~np.isnan(losses)
    return np.log(totals / totals.T).mean(axis=1)


def bootstrap_ranks(rng, losses, draws=100):
    """Limits from the largest studentised gap among resampled rows."""
    skills = _log_skills(losses)
    noise = np.array([_log_skills(losses[rng.integers(len(losses), size=len(losses))]) for _ in range(draws)]) - skills
    gaps = noise[:, :, None] - noise[:, None]
    spread = gaps.std(axis=0) + np.eye(MODELS)
    beats = skills - skills[:, None] > spread * np.quantile(np.abs(gaps / spread).max(axis=(1, 2)), 0.95)
    return 1 + beats.sum(axis=0), MODELS - beats.sum(axis=1)


def _ours(errors, h):
    date, series = np.divmod(np.arange(len(errors)), SERIES)
    table = pd.DataFrame(errors).assign(date=date, series=series, y=0.0)
    board = ovs.evaluate(table, horizon=h, entity="series", metrics="mae").leaderboard().sort_values("model")
    return board["best_rank"].to_numpy(), board["worst_rank"].to_numpy()


def case(name, reps):
    rng, runs = seeded("ranks", name), []
    for _ in range(reps):
        tied, h = errors_of(rng, 1, **CASES[name])
        best, worst = _ours(errors_of(rng, 1.1 ** np.arange(MODELS), **CASES[name])[0], h)
        true = np.arange(1, MODELS + 1)
        runs.append(
            [
                (_ours(tied, h)[0] == 1).all(),
                (bootstrap_ranks(rng, np.abs(tied))[0] == 1).all(),
                ((best <= true) & (true <= worst)).all(),
                np.mean(worst - best + 1),
            ]
        )
    ours, bootstrap, spread_out, width = np.transpose(runs)
    rates = {"tied: ours": ours, "tied: bootstrap of rows": bootstrap, "10% apart: ours": spread_out}
    return (
        {"scenario": name}
        | {key: per_cent(hits) for key, hits in rates.items()}
        | {"ranks allowed": f"{width.mean():.1f}"}
    )


def study(run):
    return {"ranks": pd.DataFrame(run.map(case, [(name, run.reps(600, 20)) for name in CASES]))}
