"""Bootstrap any function of the rows. Such a score has no influence series."""

import numpy as np

from overlapstats.engine.entries import Entries, objects
from overlapstats.engine.fit import CONSTANT, UNDEFINED, Fit
from overlapstats.engine.influence import Influence
from overlapstats.engine.linearise import excess_question
from overlapstats.engine.question import Question, combine
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.metrics import Metric
from overlapstats.support.inputs import Array
from overlapstats.variance import NoAnswer

_ROUNDING = 1e-10  # resamples that differ by less than this share of the value are all the same


def resample_statistic(
    metric: Metric, question: Question, entries: Entries, sides: list[Array], overlap: Overlap
) -> Fit:
    """One model's fit. Each side holds, for each step, its (rows, 2) outcomes and predictions."""
    function = metric.form.statistic
    spread_of = getattr(question.method, "spread_of", None)
    if function is None or spread_of is None:
        raise ValueError(
            f"metric {metric.name} is a function of all the rows, so it needs method=BlockBootstrap(); "
            f"got method={question.method!r}."
        )
    sizes = np.fromiter(map(len, sides[0]), int)
    first = sizes.cumsum() - sizes
    tables = [np.concatenate(list(side)).T.copy() for side in sides]

    def statistic(steps: Array) -> float:
        offsets = sizes[steps].cumsum() - sizes[steps]
        drawn = Steps(int(sizes[steps].sum()), offsets)
        taken = drawn.to_rows(first[steps] - offsets) + np.arange(drawn.n_rows)
        values = [np.asarray(function(y[taken], prediction[taken]), float) for y, prediction in tables]
        return float(values[0] if len(values) == 1 else combine(question.quantity.against, *values))

    value = statistic(np.arange(overlap.n))
    spreads = []
    problem: NoAnswer | None = UNDEFINED
    if np.isfinite(value):
        try:
            spread = spread_of(lambda steps: statistic(steps) - value, overlap)
            spreads.append(([0], spread))
            reach = min(spread.standard_error[0], spread.limits(question.alpha, "two-sided")[1][0])
            problem = None if reach > _ROUNDING * abs(value) else CONSTANT
            if np.isnan(spread.standard_error[0]):
                problem = NoAnswer(f"metric {metric.name} is undefined on some resamples. Use more data.", "undefined")
        except NoAnswer as refusal:
            problem = refusal.with_traceback(None)
    tested = excess_question(question)
    excess = resample_statistic(metric, tested, entries, sides, overlap) if tested else None
    influence = Influence(question, entries, np.array([value]), np.empty((1, 0)), overlap, np.zeros(1))
    return Fit(influence, list(spreads), objects([problem]), np.ones(1), np.full(1, np.nan), excess)
