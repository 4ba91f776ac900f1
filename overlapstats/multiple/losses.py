"""Read many models' scores, from per-row losses or from an estimate."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from overlapstats.estimate import Estimate, Result
from overlapstats.inputs import Array
from overlapstats.metrics import MEAN
from overlapstats.scoring.calls import estimate
from overlapstats.scoring.data import prepare
from overlapstats.scoring.inference import ask
from overlapstats.steps import Overlap
from overlapstats.variance import Independent, Sample, Spread


@dataclass(frozen=True)
class _ScoresOnly:
    """The cheapest method, for callers that use only the scores per step."""

    def spread(self, sample: Sample) -> Spread:
        return Independent().spread(sample)


def read_losses(losses: Any, baseline: Any, horizon: Any, labels: Any, higher_is_better: bool | None) -> Estimate:
    """The models as an estimate whose direction is known. With a baseline, each has its own one-sided p-value."""
    if isinstance(losses, Estimate):
        if baseline is not None or horizon is not None or labels is not None:
            raise ValueError("An Estimate already holds its baseline and labels. Pass it alone.")
        direction = losses.question.higher_is_better if higher_is_better is None else higher_is_better
        if direction is None:
            raise ValueError(f"The direction of {losses.question.metric!r} is unknown. Pass higher_is_better=.")
        return replace(losses, question=replace(losses.question, higher_is_better=direction), single=False)
    data = prepare({"prediction": losses, "baseline": baseline}, horizon, labels, "raise", "losses")
    if data.steps.n_rows == 1:
        raise ValueError("losses must hold one row per step, not one average per model; got a single row.")
    metric = replace(MEAN, higher_is_better=bool(higher_is_better))
    question = ask(metric, baseline is not None, 0.95, "two-sided")
    return replace(estimate(question, metric, data, _ScoresOnly() if baseline is None else None), single=False)


def shared_steps(results: list[Result] | tuple[Result, ...]) -> tuple[Array, Overlap]:
    """The (models, steps) influence series, with zeros where a model has no score, and the steps of all."""
    for each in results:
        if each.influence is None:
            raise ValueError(f"Model {each.name!r} has no score per step. Leave it out, or use the default method.")
    overlaps = list(dict.fromkeys(each.overlap for each in results))
    if len(overlaps) == 1:
        return np.array([each.influence for each in results]), overlaps[0]
    if len({each.clock.kind for each in overlaps}) > 1:
        raise ValueError("The models' times are of different kinds, so they cannot be paired. Score them alike.")
    keys = {each: each.starts if each.ticks is None else each.ticks for each in overlaps}
    ticks = np.unique(np.concatenate(list(keys.values())))
    series = np.zeros((len(results), len(ticks)))
    for row, each in zip(series, results, strict=True):
        assert each.influence is not None
        row[np.searchsorted(ticks, keys[each.overlap])] = each.influence * (len(ticks) / each.overlap.n)
    horizon = math.ceil(max(each.horizon for each in overlaps))
    return series, Overlap(len(ticks), horizon, None, ticks, overlaps[0].clock)
