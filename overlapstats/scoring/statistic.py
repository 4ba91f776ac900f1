"""Bootstrap any function of the rows."""

import numpy as np

from overlapstats.estimate import Question, Result
from overlapstats.flags import NoAnswer
from overlapstats.inputs import Array
from overlapstats.metrics import Metric
from overlapstats.scoring.data import Block, Data
from overlapstats.scoring.inference import CONSTANT, UNDEFINED, conclude
from overlapstats.steps import Steps
from overlapstats.variance import BlockBootstrap, Method


def bootstrap_statistic(question: Question, metric: Metric, block: Block, data: Data, method: Method) -> Result:
    """The result for a block of one model."""
    function = metric.statistic
    assert function is not None
    if not isinstance(method, BlockBootstrap) or block.weights is not None:
        raise ValueError(
            f"metric {metric.name} is a function of all the rows, so it needs method=BlockBootstrap() and no "
            f"weights; got method={method!r}."
        )
    usable = np.ones(data.steps.n_rows, bool) if block.usable is None else block.usable[0]
    rows, sizes = np.flatnonzero(usable), data.steps.sum(usable.astype(int))
    overlap, sizes = data.overlap.take(sizes > 0), sizes[sizes > 0]
    blank = Result(block.names[0], block.baseline_names[0], len(rows), len(usable) - len(rows), overlap)
    first = sizes.cumsum() - sizes

    def statistic(steps: Array) -> float:
        offsets = sizes[steps].cumsum() - sizes[steps]
        drawn = Steps(int(sizes[steps].sum()), offsets)
        taken = rows[drawn.to_rows(first[steps] - offsets) + np.arange(drawn.n_rows)]
        own = float(function(block.y[0, taken], block.prediction[0, taken]))
        return own if block.baseline is None else own - float(function(block.y[0, taken], block.baseline[0, taken]))

    if not len(rows) or not np.isfinite(value := statistic(np.arange(overlap.n))):
        return blank._replace(problem=UNDEFINED)
    try:
        spread = method.spread_of(lambda steps: statistic(steps) - value, overlap)
    except NoAnswer as problem:
        return blank._replace(value=value, problem=problem)
    if np.isnan(spread.standard_error[0]):
        undefined = NoAnswer(f"metric {metric.name} is undefined on some resamples. Use more data.", "undefined")
        return blank._replace(value=value, problem=undefined)
    fields = [float(np.ravel(each)[0]) for each in conclude(question, np.array([value]), spread)]
    if not min(fields[0], fields[2] - fields[1]) > 1e-10 * abs(value):
        return blank._replace(value=value, problem=CONSTANT)
    ignores = spread.assumes_independence and overlap.horizon > 1
    return Result._make((*blank[:5], value, *fields, np.nan, spread.method[0], ignores, None, None))
