"""Read many models' scores, from per-row losses or from an estimate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.estimate import Estimate, Result
from overlapstats.inputs import Array, choice, distinct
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


def read_losses(
    losses: Any, baseline: Any, horizon: Any, labels: Any, higher_is_better: bool | None, nan_policy: str
) -> Estimate:
    """The models as an estimate whose direction is known. With a baseline, each is also tested alone."""
    if isinstance(losses, Estimate):
        if baseline is not None or horizon is not None or labels is not None:
            raise ValueError("An Estimate already holds its baseline and labels. Pass it alone.")
        direction = losses.question.higher_is_better if higher_is_better is None else higher_is_better
        if direction is None:
            raise ValueError(f"The direction of {losses.question.metric!r} is unknown. Pass higher_is_better=.")
        return replace(losses, question=replace(losses.question, higher_is_better=direction), single=False)
    if isinstance(baseline, str) and isinstance(losses, pd.DataFrame):
        losses, baseline = losses.drop(columns=choice("baseline", baseline, list(map(str, losses)))), losses[baseline]
    data = prepare({"prediction": losses, "baseline": baseline}, horizon, labels, nan_policy, "losses")
    if data.steps.n_rows == 1:
        raise ValueError("losses must hold one row per step, not one average per model; got a single row.")
    metric = replace(MEAN, higher_is_better=bool(higher_is_better))
    question = ask(metric, baseline is not None, 0.95, "two-sided")
    return replace(estimate(question, metric, data, _ScoresOnly() if baseline is None else None), single=False)


def shared_steps(
    results: Sequence[Result], summary: Callable[[Array, Overlap], Array] = lambda series, _: series
) -> tuple[Array, Overlap]:
    """The steps of all models, and a `summary` of each one's influence series, which is zero where it has no score."""
    for each in results:
        if each.influence is None:
            raise ValueError(f"Model {each.name!r} has no score per step. Leave it out, or use the default method.")
    overlaps = list(dict.fromkeys(each.overlap for each in results))
    shared, places = overlaps[0], {}
    if len({each.clock.kind for each in overlaps}) > 1:
        raise ValueError("The models' times are of different kinds, so they cannot be paired. Score them alike.")
    if len(overlaps) > 1:
        keys = {each: each.starts if each.ticks is None else each.ticks for each in overlaps}
        ticks = distinct(np.concatenate(list(keys.values())))[0]
        places = {each: np.searchsorted(ticks, key) for each, key in keys.items()}
        shared = Overlap(len(ticks), math.ceil(max(each.horizon for each in overlaps)), None, ticks, shared.clock)

    def placed(result: Result) -> Any:
        if not places:
            return result.influence
        series = np.zeros(shared.n)
        series[places[result.overlap]] = result.influence
        return series * (shared.n / result.overlap.n)

    size = max(2**16 // shared.n, 1)
    parts = (np.array([placed(each) for each in results[i : i + size]]) for i in range(0, len(results), size))
    return np.concatenate([summary(part, shared) for part in parts]), shared
