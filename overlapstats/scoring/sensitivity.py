"""The same estimate under other methods."""

import math
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.estimate import Estimate, Question, Result
from overlapstats.scoring.inference import answer
from overlapstats.scoring.influence import Linear
from overlapstats.variance import BlockBootstrap, Calibrated, HansenHodrick, Method, NeweyWest
from overlapstats.variance.base import default_window
from overlapstats.variance.bootstrap import MAX_RESAMPLES, whole_block


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def under(question: Question, result: Result, method: Method) -> Result:
    """One model's result again, from its influence series."""
    if result.influence is None:
        raise ValueError(
            f"The estimate of {result.name} holds no score per step, so no other method applies. "
            "Score it with the default method first."
        )
    linear = Linear(np.array([result.value]), result.influence[None], np.array([1e-13 * abs(result.value)]))
    return answer(question, linear, method, [result[:5]])[0]


def _verdict(question: Question, result: Result) -> str:
    if result.problem or question.null is None:
        return "no answer" if result.problem else "no test"
    if result.pvalue > 1 - question.confidence_level:
        return "not significant"
    return f"{'above' if result.value > question.null else 'below'} {question.null:g}"


def sensitivity(estimate: Estimate, methods: list[Method] | None = None) -> Any:
    """A table of the same estimate under other variance methods, with `changed` where the verdict differs.

    By default: the calibrated method, Newey-West at `h - 1`, `2h`, `4h` and its default lags,
    Hansen-Hodrick and a block bootstrap. All but the first row use the influence series.

    Examples:
        >>> import overlapstats as ovs
        >>> table = sensitivity(ovs.mean(np.repeat([1, -1, 2, 0, 1, 3], 5), horizon=5))
        >>> list(table.columns)
        ['model', 'method', 'value', 'standard_error', 'low', 'high', 'pvalue', 'verdict', 'changed']
    """
    rows = []
    for result in estimate.results:
        if result.problem and not estimate.single:
            continue
        h = math.ceil(result.overlap.horizon)
        lags = [NeweyWest(lag) for lag in (h - 1, 2 * h, 4 * h) if lag < result.overlap.n / 2]
        block = int(whole_block(default_window(result.overlap), result.overlap.n))
        draws = max(math.ceil(20 / (1 - estimate.question.confidence_level)), 1999)
        usual: list[Method] = [
            Calibrated(),
            *lags,
            NeweyWest(),
            HansenHodrick(),
            *([BlockBootstrap(block_length=block, n_resamples=draws)] if draws <= MAX_RESAMPLES else []),
        ]
        found = {result.method or "as given": result}
        for method in methods or usual:
            other = under(estimate.question, result, method)
            found.setdefault(other.method or type(method).__name__, other)
        for name, each in found.items():
            verdict = _verdict(estimate.question, each)
            changed = each.problem is None and verdict != _verdict(estimate.question, result)
            rows.append(
                (
                    each.name,
                    name,
                    each.value,
                    each.standard_error,
                    each.low,
                    each.high,
                    each.pvalue,
                    verdict,
                    changed,
                )
            )
    columns = ["model", "method", "value", "standard_error", "low", "high", "pvalue", "verdict", "changed"]
    return pd.DataFrame(rows, columns=columns)
