"""Records that follow from other records: their first steps, their differences, and the same under another method."""

from dataclasses import replace

import numpy as np

from overlapstats.engine.influence import Influence, relative_weights
from overlapstats.engine.linearise import linearise
from overlapstats.engine.question import Quantity
from overlapstats.labels.steps import Overlap
from overlapstats.variance import Method


def under(influence: Influence, method: Method) -> Influence:
    """The same series for another method, which sees no more than that."""
    excess = influence.excess and under(influence.excess, method)
    return replace(influence, question=replace(influence.question, method=method), excess=excess, formula=None)


def first_steps(influence: Influence, overlap: Overlap) -> Influence:
    """The scores as they stood when the steps of `overlap`, which are their first ones, were all that there was."""
    n = overlap.n
    entries = replace(influence.entries, n=np.round(influence.entries.n * n / influence.overlap.n).astype(int))
    formula = influence.formula
    if formula is not None:
        sides = [[term[:, :n] for term in side] for side in formula.sides]
        return linearise(formula.metric, influence.question, entries, sides, overlap)
    weights = None if influence.weights is None else relative_weights(influence.weights[:, :n])
    factor = 1 if weights is None else weights
    deviations = influence.deviations[:, :n]
    shift = (deviations * factor).mean(axis=1, keepdims=True)
    return replace(
        influence,
        entries=entries,
        value=influence.value + shift[:, 0],
        series=(deviations - shift) * factor,
        overlap=overlap,
        weights=weights,
    )


def contrast(group: Influence, first: Influence) -> Influence:
    """One group's score less another's, on the steps of both. They may share dates, interleave or lie apart."""
    steps, places = np.unique(np.r_[group.overlap.starts, first.overlap.starts], return_inverse=True)
    series, weights = np.zeros((2, 1, len(steps)))
    length, ticks = np.ones((2, len(steps)), np.int64)
    for sign, each, place in zip((1, -1), (group, first), np.split(places, [group.overlap.n]), strict=True):
        if not each.has_series:
            continue
        share = len(steps) / each.overlap.n
        series[:, place] += sign * share * each.series
        weights[:, place] += share / 2 * (1 if each.weights is None else each.weights)
        length[place] = np.maximum(length[place], each.overlap.length)
        ticks[place] = np.asarray(each.overlap.ticks)
    overlap = Overlap.of(steps, length, ticks, group.overlap.clock) if len(steps) else group.overlap
    # The two groups' means are both fitted, where one score has one.
    quantity = Quantity(group.question.quantity.name, fitted=2 * group.question.quantity.fitted + 1)
    entries = replace(group.entries, n=group.entries.n + first.entries.n, omitted=np.zeros(1, int))
    entries = replace(entries, is_loss=np.zeros(1, bool))
    question = replace(group.question, quantity=quantity)
    return Influence(question, entries, group.value - first.value, series, overlap, group.noise + first.noise, weights)
