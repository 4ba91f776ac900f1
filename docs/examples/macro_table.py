"""A macro paper's table of relative RMSE by variable and horizon, and whether the gain is stable."""

import pandas as pd
from statsmodels.datasets import macrodata

import overlapstats as ovs

data = macrodata.load_pandas().data[["infl", "realint"]].set_axis(pd.period_range("1959Q1", periods=203, freq="Q"))
models = pd.concat({"last": data, "smooth": data.ewm(alpha=0.4).mean()}, axis=1).stack()
rows = pd.concat(models.assign(y=data.shift(-h).stack(), h=h) for h in (1, 2, 4)).dropna()
rows = rows.reset_index(names=["cutoff", "variable"]).assign(ds=lambda rows: rows.cutoff + rows.h)

found = ovs.evaluate(rows, entity="variable", metrics="rmse", baseline="last", relative=True)
print(found.sentence())
print(found.table(["variable", "h"], "stars", adjusted=False, decimals=2).to_latex())
print(found.differences["rmse"].stability())
