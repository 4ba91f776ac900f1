"""The demo: walk-forward forecasts of the S&P 500's 21-day realised variance, on the prices that arch ships."""

import tempfile

import numpy as np
import pandas as pd

from overlapstats.evaluation.api import evaluate
from overlapstats.ledger import Ledger
from overlapstats.splits import WalkForward
from overlapstats.support.output import check_target, plain

HORIZON = 21


def forecasts() -> pd.DataFrame:
    """The out-of-sample table: the outcome, a HAR regression refitted each year, and four averages."""
    from arch.data import sp500

    squared = np.log(sp500.load()["Adj Close"]).diff() ** 2
    past = pd.DataFrame({f"roll{days}": HORIZON * squared.rolling(days).mean() for days in (5, 21, 63)})
    table = past.assign(
        ewma94=HORIZON * squared.ewm(alpha=0.06).mean(),
        ewma97=HORIZON * squared.ewm(alpha=0.03).mean(),
        y=squared.rolling(HORIZON).sum().shift(-HORIZON),
    ).dropna()
    X = np.c_[np.ones(len(table)), np.log(table[past.columns])]
    y = np.log(table["y"].to_numpy())
    folds = []
    for fold, (train, test) in enumerate(WalkForward(min_train_size=1000, test_size=252, horizon=HORIZON).split(table)):
        weights = np.linalg.lstsq(X[train], y[train])[0]
        correction = np.exp(y[train] - X[train] @ weights).mean()  # from the mean of logs back to the mean
        folds.append(table.iloc[test].assign(har=np.exp(X[test] @ weights) * correction, fold=fold))
    return pd.concat(folds).drop(columns="roll5")


def run(report: str) -> str:
    check_target(report)
    with tempfile.TemporaryDirectory() as folder, Ledger(f"{folder}/trials.db") as ledger:
        family = ledger.family("volatility", metric="qlike", horizon=HORIZON)
        evaluation = evaluate(forecasts(), horizon=HORIZON, metrics="qlike", baseline="roll21", family=family)
        audit = family.audit()
    evaluation.report(report)
    return (
        f"Walk-forward forecasts of the S&P 500's variance over the next {HORIZON} days, "
        "against last month's (roll21).\n\n"
        f"{evaluation}\n\nEach comparison was also recorded in a temporary trial ledger, whose audit is:\n{audit}\n\n"
        f"wrote {plain(report)}"
    )
