"""A paper's table: US inflation forecasts at 1 to 12 months, relative to last year's average."""

import numpy as np
import pandas as pd
from arch.data import core_cpi

import overlapstats as ovs

inflation = 1200 * np.log(core_cpi.load().iloc[:, 0]).diff()
forecasts = pd.DataFrame(
    {"last year": inflation.rolling(12).mean(), "last month": inflation, "smooth": inflation.ewm(alpha=0.15).mean()}
)
months = inflation.index.to_series()
table = pd.concat(
    forecasts.assign(cutoff=months, ds=months.shift(-step), y=inflation.shift(-step)) for step in (1, 3, 6, 12)
).dropna()

found = ovs.evaluate(table.reset_index(drop=True), metrics="rmse", baseline="last year", relative=True)
print(found.sentence())
print(found.table(by="step", cells="stars").to_latex())
print(found.across("step"))
