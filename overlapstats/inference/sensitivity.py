"""The same estimate under other methods."""

import math
from dataclasses import replace

import pandas as pd

from overlapstats.inference.engine import gather, solve
from overlapstats.inference.estimate import Estimate
from overlapstats.labels.steps import Overlap
from overlapstats.variance import BlockBootstrap, Calibrated, HansenHodrick, Independent, Method, NeweyWest
from overlapstats.variance.base import default_window
from overlapstats.variance.bootstrap import MAX_RESAMPLES, whole_block

_COLUMNS = ["model", "method", "value", "standard_error", "low", "high", "pvalue", "verdict", "changed"]


def under(estimate: Estimate, method: Method) -> Estimate:
    """One model's estimate again, from its influence series."""
    if (linear := estimate.linear()) is None:
        raise ValueError(
            f"The estimate of {estimate.names[0]} holds no score per step, so no other method applies. "
            "Score it with the default method first."
        )
    question = replace(estimate.question, method=method)
    known = {name: getattr(estimate.entries, name) for name in ("name", "baseline", "n", "omitted")}
    found = gather(question, solve(question, linear, **known), single=True)
    return found.tested_by(under(estimate.excess, method)) if estimate.excess else found


def _verdict(estimate: Estimate) -> str:
    if not estimate.entries.answered[0]:
        return "no answer"
    if math.isnan(estimate.pvalue):
        return "no test"
    if estimate.pvalue > estimate.question.alpha:
        return "not significant"
    return f"{'above' if estimate.value > estimate.null else 'below'} {estimate.null:.3g}"


def _usual_methods(overlap: Overlap, alpha: float) -> list[Method]:
    h, draws = math.ceil(overlap.horizon), max(math.ceil(20 / alpha), 1999)
    lags = [NeweyWest(lag) for lag in (h - 1, 2 * h, 4 * h) if lag < overlap.n / 2]
    methods: list[Method] = [Calibrated(), *lags, NeweyWest(), HansenHodrick()]
    if draws <= MAX_RESAMPLES:
        block = int(whole_block(default_window(overlap), overlap.n))
        methods.append(BlockBootstrap(block_length=block, n_resamples=draws))
    return methods


def sensitivity(estimate: Estimate, methods: list[Method] | None = None) -> pd.DataFrame:
    """The same estimate under other variance methods, each applied to its influence series.

    Args:
        estimate: Any `Estimate` that has a score per step.
        methods: By default the calibrated method, Newey-West at `h - 1`, `2h`, `4h` and its default lags,
            Hansen-Hodrick and a block bootstrap.

    Returns:
        A row for each model and method, with `changed` where the verdict differs from the estimate's own.

    Examples:
        >>> import overlapstats as ovs
        >>> table = sensitivity(ovs.mean([1, 1, -1, -1, 2, 2, 0, 0, 1, 1, 3, 3], horizon=2))
        >>> list(table.columns)
        ['model', 'method', 'value', 'standard_error', 'low', 'high', 'pvalue', 'verdict', 'changed']
    """
    rows = []
    for one in estimate:
        if not one.entries.answered[0] and not estimate.single:
            continue
        found = {one.method or "as given": one}
        usual: list[Method] = [Independent()]
        if (linear := one.linear()) and estimate.question.in_time:
            usual = _usual_methods(linear.overlap, estimate.question.alpha)
        for method in methods or usual:
            other = under(one, method)
            found.setdefault(other.method or type(method).__name__, other)
        for name, each in found.items():
            changed = bool(each.entries.answered[0]) and _verdict(each) != _verdict(one)
            figures = (each.value, each.standard_error, each.low, each.high, each.pvalue)
            rows.append((one.names[0], name, *figures, _verdict(each), changed))
    return pd.DataFrame(rows, columns=_COLUMNS)
