"""Choose a volatility model on twelve years of the S&P 500, say what to expect of it, and then watch it."""

import numpy as np
import pandas as pd
from arch.data import sp500

import overlapstats as ovs

squared = (100 * np.log(sp500.load()["Adj Close"]).diff()) ** 2
models = pd.DataFrame({f"span {span}": squared.ewm(span=span).mean() for span in range(10, 200, 10)})[252:-5]
y, champion = squared.rolling(5).mean().shift(-5), squared.rolling(252).mean().rename("last year")


def against_champion(predictions):
    return ovs.compare(y[predictions.index], predictions, champion[predictions.index], "qlike", horizon=5)


best = ovs.winner(against_champion(models[:"2011-12-20"]))
print(best)
print("next year, expect {:.2f} to {:.2f}".format(*best.prediction_interval(252)))
print(ovs.monitor(against_champion(models.loc["2012":, best.name]), backtest=best))
