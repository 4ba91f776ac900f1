"""Classify which of two barriers the S&P 500 touches first, within 40 days. Labels have their own end times.

Data: the prices that arch ships.
"""

import numpy as np
import pandas as pd
from arch.data import sp500
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import overlapstats as ovs

price = np.log(sp500.load()["Adj Close"])
X = pd.DataFrame({f"past_{days}": price.diff(days) for days in (5, 20, 60)}).dropna()[:-40]
paths = np.lib.stride_tricks.sliding_window_view(price[X.index[0] :], 41) - price[X.index].to_numpy()[:, None]
touched = np.abs(paths) > 4 * price.diff().rolling(60).std()[X.index].to_numpy()[:, None]
days = np.where(touched.any(axis=1), touched.argmax(axis=1), 40)
y, end = paths[np.arange(len(X)), days] > 0, price.index[60 + np.arange(len(X)) + days]

labels = ovs.Labels(X.index, end=end)
models = {"logit": LogisticRegression(), "forest": RandomForestClassifier(30, min_samples_leaf=100, random_state=0)}
predictions = ovs.cross_predict(models, X, y, ovs.WalkForward(labels=labels))

print(ovs.evaluate(predictions, metrics=["auc", "accuracy"], baseline="train_mean"))
