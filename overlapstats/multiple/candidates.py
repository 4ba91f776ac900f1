"""Read many models' scores, from per-row losses or from an estimate, and put them on the same steps."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.inference.data import prepare
from overlapstats.inference.engine import estimate_sums
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.question import Question
from overlapstats.inference.sums import sum_by_step
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.labels.steps import Overlap
from overlapstats.metrics import MEAN
from overlapstats.support.inputs import Array, Column, Table, choice, distinct
from overlapstats.variance import Independent

_AT_ONCE = 2**16  # values summarised at a time, so that they stay in the cache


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
    """The models as an estimate whose direction is known. With a baseline, each is also tested alone."""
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
    # Without a baseline only the scores per step are used, so the cheapest method serves.
    question = Question(metric, method=Independent()) if baseline is None else Question(metric, "difference")
    return estimate_sums(question, sum_by_step(metric, data), data.timeline.spans())


def common_steps(overlaps: list[Overlap]) -> tuple[Overlap, dict[Overlap, Array]]:
    """The steps that any of some samples has, and where each sample's own steps lie among them."""
    overlaps = list(dict.fromkeys(overlaps))
    if len(overlaps) == 1:
        return overlaps[0], {}
    if len({each.clock.kind for each in overlaps}) > 1:
        raise ValueError("The models' times are of different kinds, so they cannot be paired. Score them alike.")
    keys = {each: each.starts if each.ticks is None else each.ticks for each in overlaps}
    ticks = distinct(np.concatenate(list(keys.values())))[0]
    shared = Overlap(len(ticks), math.ceil(max(each.horizon for each in overlaps)), None, ticks, overlaps[0].clock)
    return shared, {each: np.searchsorted(ticks, key) for each, key in keys.items()}


def on_common_steps(
    estimates: list[Estimate], summary: Callable[[Array, Overlap], Array] = lambda series, _: series
) -> tuple[Array, Overlap]:
    """A `summary` of every entry's influence series on the steps of all, where it is zero if it has no score."""
    for each in estimates:
        if not each.has_series.all():
            name = each.names[each.has_series.argmin()]
            raise ValueError(f"Model {name!r} has no score per step. Leave it out, or use the default method.")
    offsets = np.cumsum([0, *(len(each.entries) for each in estimates)])
    blocks = [
        (offset + positions, block.linear, rows)
        for offset, each in zip(offsets, estimates, strict=False)
        for positions, block, rows in each.blocks()
    ]
    shared, places = common_steps([linear.overlap for _, linear, _ in blocks])
    size, parts = max(_AT_ONCE // shared.n, 1), []
    for _, linear, rows in blocks:
        for first in range(0, len(rows), size):
            series = linear.influence[rows[first : first + size]]
            if places:
                series, own = np.zeros((len(series), shared.n)), series
                series[:, places[linear.overlap]] = own * (shared.n / linear.overlap.n)
            parts.append(summary(series, shared))
    return np.concatenate(parts)[np.argsort(np.concatenate([positions for positions, _, _ in blocks]))], shared
