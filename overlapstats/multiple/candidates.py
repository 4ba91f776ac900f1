"""Read many models' scores, from per-row losses or from an estimate."""

from dataclasses import replace

import pandas as pd

from overlapstats.inference.data import prepare
from overlapstats.inference.engine import estimate_sums
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.question import Question
from overlapstats.inference.sums import sum_by_step
from overlapstats.inference.walks import RANDOM_WALK
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import MEAN
from overlapstats.support.inputs import Column, Table, choice


def directed(estimate: Estimate, higher_is_better: bool | None) -> Estimate:
    """An estimate of many models whose direction is known."""
    question = estimate.question
    if (direction := question.higher_is_better if higher_is_better is None else higher_is_better) is None:
        raise ValueError(f"The direction of {question.metric.name!r} is unknown. Pass higher_is_better=.")
    metric = replace(question.metric, higher_is_better=direction)
    return replace(estimate, question=replace(question, metric=metric), single=False)


def read_losses(
    losses: Table | Estimate,
    baseline: Column | float | str | None,
    horizon: Size | None,
    labels: Labels | None,
    higher_is_better: bool | None,
    nan_policy: str,
) -> Estimate:
    """The models as an estimate whose direction is known."""
    if isinstance(losses, Estimate):
        if baseline is not None or horizon is not None or labels is not None:
            raise ValueError("An Estimate already holds its baseline and labels. Pass it alone.")
        return directed(losses, higher_is_better)
    if isinstance(baseline, str) and isinstance(losses, pd.DataFrame):
        losses, baseline = losses.drop(columns=choice("baseline", baseline, list(map(str, losses)))), losses[baseline]
    data = prepare({"prediction": losses, "baseline": baseline}, horizon, labels, nan_policy, "losses")
    if data.steps.n_rows == 1:
        raise ValueError("losses must hold one row per step, not one average per model; got a single row.")
    metric = replace(MEAN, higher_is_better=bool(higher_is_better))
    question = Question(metric, "nothing" if baseline is None else "difference")
    return estimate_sums(question, sum_by_step(metric, data), data.timeline.spans())


def refuse_walks(candidates: Estimate) -> None:
    """Ranking or watching equity curves would only rank or watch their luck."""
    walks = candidates.entries.name[candidates.entries.refused_as(RANDOM_WALK.flag)]
    if len(walks):
        raise ValueError(f"Model {walks[0]!r}: {RANDOM_WALK}")
