"""Write these files again. Each is what its library returned for seeded random series; the versions are in VERSIONS."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from alphalens.utils import get_clean_factor_and_forward_returns
from prophet import Prophet
from prophet.diagnostics import cross_validation
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive
from sklearn.linear_model import Ridge
from sktime.forecasting.model_evaluation import evaluate as sktime_evaluate
from sktime.forecasting.naive import NaiveForecaster
from sktime.performance_metrics.forecasting import MeanAbsoluteError
from sktime.split import ExpandingWindowSplitter
from statsforecast import StatsForecast
from statsforecast.models import HistoricAverage, Naive
from utilsforecast.evaluation import evaluate as utils_evaluate
from utilsforecast.losses import bias, mae

HERE, rng = Path(__file__).parent, np.random.default_rng(0)
days = pd.date_range("2020-01-01", periods=90)
series = pd.Series(10 + rng.normal(size=90), days, name="y")


def save(name, frame, index=False):
    frame.to_csv(HERE / f"{name}.csv", index=index, float_format="%.5g")


panel = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 90), "ds": np.tile(days, 2), "y": rng.normal(size=180)})
cv = StatsForecast([Naive(), HistoricAverage()], "D").cross_validation(2, panel, n_windows=15, step_size=2, level=[80])
save("statsforecast", cv)
save("utilsforecast", utils_evaluate(cv, [mae, bias], models=["Naive", "HistoricAverage"]))

fitted = Prophet(weekly_seasonality=False).fit(pd.DataFrame({"ds": days, "y": series.to_numpy()}))
save("prophet", cross_validation(fitted, "3 days", period="3 days", initial="60 days", disable_tqdm=True))

windows = ExpandingWindowSplitter(fh=[1, 2], initial_window=60)
save("sktime", sktime_evaluate(NaiveForecaster(), windows, series.to_period("D"), scoring=MeanAbsoluteError()))

folds = TimeSeriesFold(steps=3, initial_train_size=60)
backtest = backtesting_forecaster(
    ForecasterRecursive(Ridge(), lags=2), series, folds, "mean_absolute_error", interval=[0.1, 0.9]
)
save("skforecast", backtest[1].assign(y=series), index=True)

prices = pd.DataFrame(100 + rng.normal(size=(330, 4)).cumsum(axis=0), pd.bdate_range("2020", periods=330), list("ABCD"))
factor = pd.DataFrame(rng.normal(size=(330, 4)), prices.index, prices.columns).iloc[:300:5].stack()
save("alphalens", get_clean_factor_and_forward_returns(factor, prices, quantiles=2, periods=(5, 20)), index=True)

names = ("alphalens-reloaded", "prophet", "skforecast", "sktime", "statsforecast", "utilsforecast")
(HERE / "VERSIONS").write_text("".join(f"{name} {version(name)}\n" for name in names))
