"""The same estimate under other methods."""

import math

import pandas as pd

from overlapstats.engine.derived import under
from overlapstats.engine.fit import solve
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate, solution_of
from overlapstats.labels.steps import Overlap
from overlapstats.variance import BlockBootstrap, Calibrated, HansenHodrick, Independent, Method, NeweyWest
from overlapstats.variance.base import default_window
from overlapstats.variance.bootstrap import MAX_RESAMPLES, whole_block

_FIGURES = ["value", "standard_error", "low", "high", "pvalue"]


def solved_under(one: Solution, method: Method) -> Solution:
    """One model's solution again, from its influence series."""
    if not one.has_series[0]:
        raise ValueError(
            f"The estimate of {one.names[0]} holds no score per step, so no other method applies. "
            "Score it with the default method first."
        )
    return Solution.of([solve(under(one.influence_at(), method))])


def _verdict(one: Solution) -> str:
    figures = one.figures
    if not figures.answered[0]:
        return "no answer"
    if math.isnan(figures.pvalue[0]):
        return "no test"
    if figures.pvalue[0] > one.question.alpha:
        return "not significant"
    return f"{'above' if figures.value[0] > figures.null[0] else 'below'} {figures.null[0]:.3g}"


def _usual_methods(overlap: Overlap, alpha: float) -> list[Method]:
    h = math.ceil(overlap.horizon)
    draws = max(math.ceil(20 / alpha), 1999)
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
    solution = solution_of(estimate)
    rows = []
    for one in solution.each():
        if not one.figures.answered[0] and len(solution) > 1:
            continue
        found = {one.method or "as given": one}
        usual: list[Method] = [Independent()]
        if one.has_series[0] and one.question.in_time:
            usual = _usual_methods(one.influence_at().overlap, one.question.alpha)
        for method in methods or usual:
            other = solved_under(one, method)
            found.setdefault(other.method or type(method).__name__, other)
        for name, each in found.items():
            figures = [getattr(each.figures, figure)[0] for figure in _FIGURES]
            changed = bool(each.figures.answered[0]) and _verdict(each) != _verdict(one)
            rows.append((one.names[0], name, *figures, _verdict(each), changed))
    return pd.DataFrame(rows, columns=["model", "method", *_FIGURES, "verdict", "changed"])
