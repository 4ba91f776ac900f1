"""Tests of pairs of models, and the ranks that they allow."""

from dataclasses import replace

import numpy as np

from overlapstats.engine.entries import Entries
from overlapstats.engine.fit import CONSTANT, solve
from overlapstats.engine.influence import Influence
from overlapstats.engine.question import Quantity
from overlapstats.engine.solution import Solution
from overlapstats.joint.adjust import adjust_pvalues
from overlapstats.joint.align import Aligned
from overlapstats.support.inputs import Array

ROUNDING = 1e-13  # models that differ by less than this share of their size are copies


def pair_pvalues(found: Solution, aligned: Aligned, models: Array, rivals: Array) -> Array:
    """The two-sided p-value that the solution's own method gives each model's difference from its rival."""
    quantity = Quantity("difference", fitted=found.question.quantity.fitted)
    question = replace(found.question, quantity=quantity, alternative="two-sided")
    value = found.figures.value
    weights = aligned.weights
    pvalues = np.ones(len(models))
    for batch in aligned.batches(len(models)):
        first = models[batch]
        second = rivals[batch]
        gaps = value[first] - value[second]
        series = aligned.series(first) - aligned.series(second)
        rounding = ROUNDING * (np.abs(value[first]) + np.abs(value[second]))
        pairs = Influence(question, Entries.of(first.tolist()), gaps, series, aligned.overlap, rounding, weights)
        if aligned.has_shares:
            pairs = replace(pairs, shares=aligned.shares(first) + aligned.shares(second))
        figures = solve(pairs).figures
        is_always_worse = figures.refused_as(CONSTANT.flag) & (np.abs(gaps) > rounding)
        pvalues[batch] = np.where(is_always_worse, 0, np.nan_to_num(figures.pvalue, nan=1))
    return pvalues


def rank_limits(found: Solution, is_tested: Array) -> tuple[Array, Array]:
    """The best and the worst rank of each entry, which hold for all at once. Every pair is tested, by Holm's method."""
    count = len(found)
    tested = found.take(is_tested)
    beats = np.zeros((count, count), bool)
    if len(tested) > 1:
        first, second = np.triu_indices(len(tested), 1)
        differs = adjust_pvalues(pair_pvalues(tested, Aligned([tested]), first, second)) <= found.question.alpha
        first, second = (np.flatnonzero(is_tested)[each[differs]] for each in (first, second))
        merit = found.question.sign * found.figures.value
        beats[first, second] = merit[first] > merit[second]
        beats[second, first] = merit[second] > merit[first]
    return 1 + beats.sum(axis=0), count - beats.sum(axis=1)
