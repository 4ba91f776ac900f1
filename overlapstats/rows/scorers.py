"""scikit-learn's `cross_validate` and `cv_results_`, as tables of fold scores."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.metrics import Metric

_SCORERS = {
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
    "auc": "roc_auc",
}
_OF_CROSS_VALIDATE = re.compile(r"(test|train)_.+|fit_time|score_time|estimator|indices|Unnamed: 0")


def _candidates(results: Any, folds: dict[int, Any]) -> pd.DataFrame:
    """One column per candidate. Of a halving search only the last round is kept, as the others used other rows."""
    table = pd.DataFrame(folds, index=[str(each) for each in results["params"]] if "params" in results else None)
    if "iter" in results and "n_resources" in results:
        table = table[np.asarray(results["iter"]) == np.max(results["iter"])]
    seen: Counter[object] = Counter()
    names = []
    for name in table.index:  # a random search may draw a candidate twice
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return table.set_axis(names).T.sort_index().reset_index(drop=True)


def sklearn_scores(results: Any) -> dict[str, pd.DataFrame]:
    """A (folds, candidates) table for each scorer. Empty for anything that scikit-learn did not return."""
    keys = [str(key) for key in results] if isinstance(results, Mapping | pd.DataFrame) else []
    if "fit_time" in keys and all(map(_OF_CROSS_VALIDATE.fullmatch, keys)):
        tests = [key for key in keys if key.startswith("test_")]
        return {key.removeprefix("test_"): pd.DataFrame({"model": np.asarray(results[key])}) for key in tests}
    scorers: dict[str, dict[int, Any]] = {}
    for match in filter(None, (re.fullmatch(r"split(\d+)_test_(.+)", key) for key in keys)):
        scorers.setdefault(match[2], {})[int(match[1])] = np.asarray(results[match[0]])
    return {scorer: _candidates(results, folds) for scorer, folds in scorers.items()}


def scores_of(metric: Metric, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The table of the scorer that is this metric, with a negated loss given its sign back."""
    wanted = ("score", _SCORERS.get(metric.key), metric.key, f"neg_{metric.key}", metric.name.lower())
    scorer = next((name for name in tables if name.lower() in wanted), None)
    if scorer is None:
        raise ValueError(
            f"metric is {metric.name}, but the results hold the scorers {list(tables)}. "
            "Leave metric out, or run scikit-learn with that scorer."
        )
    table = tables[scorer]
    return -table if metric.higher_is_better is False and not (table > 0).any(axis=None) else table
