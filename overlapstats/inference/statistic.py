"""Bootstrap any function of the rows."""

import numpy as np

from overlapstats.inference.question import Question
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.support.inputs import Array
from overlapstats.variance import NoAnswer, Spread


def resample_statistic(question: Question, sides: list[Array], overlap: Overlap) -> tuple[float, Spread | NoAnswer]:
    """One model's value and spread. Each side holds, for each step, its (rows, 2) outcomes and predictions."""
    metric, function = question.metric, question.metric.statistic
    assert function is not None
    if (spread_of := getattr(question.method, "spread_of", None)) is None:
        raise ValueError(
            f"metric {metric.name} is a function of all the rows, so it needs method=BlockBootstrap(); "
            f"got method={question.method!r}."
        )
    sizes = np.fromiter(map(len, sides[0]), int)
    first, tables = sizes.cumsum() - sizes, [np.concatenate(list(side)).T.copy() for side in sides]

    def statistic(steps: Array) -> float:
        offsets = sizes[steps].cumsum() - sizes[steps]
        drawn = Steps(int(sizes[steps].sum()), offsets)
        taken = drawn.to_rows(first[steps] - offsets) + np.arange(drawn.n_rows)
        values = [np.asarray(function(y[taken], prediction[taken]), float) for y, prediction in tables]
        return float(values[0] if len(values) == 1 else question.combine(*values))

    undefined = NoAnswer(f"metric {metric.name} is undefined on some resamples. Use more data.", "undefined")
    if not np.isfinite(value := statistic(np.arange(overlap.n))):
        return value, undefined
    try:
        spread = spread_of(lambda steps: statistic(steps) - value, overlap)
    except NoAnswer as problem:
        return value, problem
    return value, undefined if np.isnan(spread.standard_error[0]) else spread
