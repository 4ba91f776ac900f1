"""Is strong evidence found? Known effects in data that packages ship, and simulated edges that fade."""

import numpy as np
import pandas as pd

from validation import histories
from validation.harness import per_cent, seeded
from validation.methods import DEFAULT, OURS, PEERS

FADING = {"0.15 throughout": (0.15, 0.15), "0.6, then 0.15": (0.6, 0.15), "1, then 0": (1, 0)}
STEPS = 600


def variance_gains(returns, horizon):
    """The QLIKE loss of last year's variance less that of a fast average, which is known to forecast better."""
    squared = (returns / returns.std(axis=0)) ** 2 + 1e-3
    y = histories.ahead(squared, horizon) / horizon
    loss = histories.LOSSES["qlike"]
    gains = loss(y, histories.behind(squared, 250)) - loss(y, histories.smoothed(squared, 0.94))
    return gains[250:-horizon]


def known_effects():
    """Yield the name, the (steps, series) scores and the horizon of effects whose mean is known to be positive."""
    from arch.data import frenchdata
    from linearmodels.datasets import french
    from skfolio.datasets import load_sp500_dataset, load_sp500_index

    yield "market and value premia since 1926", frenchdata.load()[["Mkt-RF", "HML"]].to_numpy(), 1
    portfolios = french.load()
    yield "momentum premium since 1949", portfolios[["Mom"]].to_numpy(), 1
    industries = portfolios.loc[:, "NoDur":"Other"].sub(portfolios["RF"], axis=0)
    yield "industries beat cash", industries.to_numpy(), 1
    prices = pd.concat([load_sp500_index(), load_sp500_dataset()], axis=1)
    returns = np.log(prices).diff().dropna().to_numpy()
    for horizon in (1, 5):
        yield f"volatility clusters, {horizon}-day variance", variance_gains(returns, horizon), horizon


def study(run):
    methods = [DEFAULT, "NeweyWest()"] + ([] if run.quick else ["skfolio fixed-b", "statsmodels Diebold-Mariano"])
    limits = {name: (OURS | PEERS)[name] for name in methods}
    effects = []
    for effect, scores, horizon in known_effects():
        found = {name: np.sum(interval(scores, horizon)[0] > 0) for name, interval in limits.items()}
        effects.append({"effect": effect, "series": scores.shape[1]} | found)
    fading = []
    for edge, means in FADING.items():
        noise = seeded("fading", edge).normal(size=(STEPS, run.reps(2000, 200)))
        scores = noise + np.repeat(means, STEPS // 2)[:, None]
        found = {name: per_cent(interval(scores, 1)[0] > 0) for name, interval in limits.items()}
        fading.append({"mean": edge} | found)
    return {"effects": pd.DataFrame(effects), "fading": pd.DataFrame(fading)}
