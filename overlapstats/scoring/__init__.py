"""The calls that score arrays: means, metrics, comparisons, Sharpe ratios, fold scores and regressions."""
