"""Rank twelve industry portfolios by their next three months' return, with a rolling Ridge regression.

Data: Kenneth French's library, as shipped with linearmodels.
"""

import pandas as pd
from linearmodels.datasets import french
from sklearn.linear_model import Ridge

import overlapstats as ovs

returns = french.load().set_index("dates").loc[:, "NoDur":"Other"].rename_axis(columns="industry")
wealth = (1 + returns).cumprod()
columns = {f"past_{months}": wealth.pct_change(months) for months in (1, 3, 12)}
panel = pd.concat(columns | {"y": wealth.pct_change(3).shift(-3)}, axis=1).stack(future_stack=True).dropna()

cv = ovs.WalkForward(max_train_size=120, test_size=12, horizon=3)
predictions = ovs.cross_predict({"ridge": Ridge()}, panel[list(columns)], panel["y"], cv)

print(ovs.score(predictions["y"], predictions["ridge"], "rank_ic", labels=predictions.labels), end="\n\n")
print(ovs.evaluate(predictions, baseline="train_mean"))
