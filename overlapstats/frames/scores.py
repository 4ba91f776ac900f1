"""One metric's estimates for every model of a table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from overlapstats.estimate import Estimate, Result
from overlapstats.frames.source import InMemory, Source
from overlapstats.metrics import Metric
from overlapstats.scoring.calls import estimate
from overlapstats.scoring.inference import ask, infer
from overlapstats.variance import Independent, Method
from overlapstats.variance.base import settings_of


@dataclass(frozen=True)
class Scores:
    """The models' scores, their differences from the baseline, and their scores on the rows that all have."""

    own: Estimate
    differences: Estimate | None
    common: Estimate

    @classmethod
    def of(cls, own: Estimate, paired: Estimate | None, common: Estimate | None = None) -> "Scores":
        others = () if paired is None else tuple(each for each in paired.results if each.name != each.baseline)
        return cls(own, replace(paired, results=others) if paired and others else None, common or own)


def score_models(source: Source, metric: Metric, method: Method, level: float, baseline: Any) -> Scores:
    alone, paired = ask(metric, False, level, "two-sided"), ask(metric, True, level, "two-sided")
    if metric.statistic or (isinstance(method, Independent) and metric.unit != "step"):
        if not isinstance(source, InMemory):
            raise ValueError(f"{metric.name} with {method!r} needs the rows. Evaluate frame.compute() in memory.")
        data = source.data
        unpaired = replace(data, columns={role: each for role, each in data.columns.items() if role != "baseline"})
        return Scores.of(
            estimate(alone, metric, unpaired, method),
            None if baseline is None else estimate(paired, metric, data, method),
        )
    alone, paired = (replace(each, settings=settings_of(method)) for each in (alone, paired))
    found: list[list[Result]] = [[], [], []]
    questions, summary = (alone, paired, alone), source.summary
    for block in source.sums(metric):
        for results, question, sums in zip(found, questions, block, strict=True):
            if sums is not None and not (question is paired and sums.names == [baseline]):
                results += infer(question, metric, sums, summary.overlap, summary.rows, method, np.subtract)
    own, differences, common = (Estimate(q, tuple(results), False) for q, results in zip(questions, found, strict=True))
    return Scores.of(own, differences, common if common.results else None)
