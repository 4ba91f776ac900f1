"""Forecast the S&P 500's variance over the next 21 days, and see what the verdict rests on.

Data: the prices that arch ships.
"""

import numpy as np
import pandas as pd
from arch.data import sp500
from sklearn.linear_model import LinearRegression

import overlapstats as ovs

squared = np.log(sp500.load()["Adj Close"]).diff() ** 2
table = pd.DataFrame({f"roll{days}": 21 * squared.rolling(days).mean() for days in (5, 21, 63)})
table = table.assign(ewma=21 * squared.ewm(alpha=0.06).mean(), y=squared.rolling(21).sum().shift(-21)).dropna()
cv = ovs.WalkForward(min_train_size=1000, test_size=252, horizon=21)
har = ovs.cross_predict({"har": LinearRegression(positive=True)}, table.filter(like="roll"), table["y"], cv)
table = table.join(har[["har", "fold"]], how="inner")

evaluation = ovs.evaluate(table, horizon=21, metrics=["qlike", "mse"], baseline="roll21")
print(evaluation, end="\n\n")
print(ovs.sensitivity(evaluation.differences["mse"]["ewma"])[["method", "pvalue", "changed"]])
evaluation.report("variance.html")
