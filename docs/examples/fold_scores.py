"""An interval from five `cross_validate` scores, beside the pooled score, which is another quantity.

Data: the S&P 500 prices that arch ships.
"""

import numpy as np
import pandas as pd
from arch.data import sp500
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate

import overlapstats as ovs

returns = np.log(sp500.load()["Adj Close"]).diff()
table = np.log(pd.DataFrame({f"past_{days}": returns.rolling(days).std() for days in (5, 21, 63)}))
table = table.assign(y=table["past_21"].shift(-21)).dropna()
X, y, cv = table.drop(columns="y"), table["y"], ovs.WalkForward(5, horizon=21)

print(ovs.fold_mean(cross_validate(Ridge(), X, y, cv=cv, scoring="r2"), cv=cv, X=X), end="\n\n")
pooled = ovs.cross_predict(Ridge(), X, y, cv)
print(ovs.score(pooled["y"], pooled["prediction"], "r2", labels=pooled.labels))
