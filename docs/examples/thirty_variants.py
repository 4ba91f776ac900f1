"""Thirty variants of one idea on twenty stocks' 20-day returns, with every trial counted.

Data: the prices that skfolio ships.
"""

import itertools

import pandas as pd
from skfolio.datasets import load_sp500_dataset
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import overlapstats as ovs

prices, windows = load_sp500_dataset(), (5, 10, 20, 60, 120, 250)
columns = {f"past_{days}": prices.pct_change(days) for days in windows}
panel = pd.concat(columns | {"y": prices.pct_change(20).shift(-20)}, axis=1).stack(future_stack=True).dropna()
variants = {
    f"{column}, alpha {alpha}": make_pipeline(make_column_transformer(("passthrough", [column])), Ridge(alpha))
    for column, alpha in itertools.product(columns, (1, 10, 100, 1000, 10_000))
}
found = ovs.cross_predict(variants, panel[list(columns)], panel["y"], ovs.WalkForward(horizon=20))

for benchmark in (0, found["train_mean"]):
    r2 = ovs.score(found["y"], found[found.models], "r2", baseline=benchmark, labels=found.labels)
    print(r2[r2.value.argmax()], end="\n\n")
with ovs.Ledger("trials.db") as ledger:
    family = ledger.family("past returns", metric="mse", horizon=20)
    ovs.evaluate(found, baseline="train_mean", family=family)
    print(family.audit(), family.step_down(), sep="\n\n")
