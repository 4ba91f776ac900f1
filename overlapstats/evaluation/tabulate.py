"""Estimates as one table, with adjusted p-values and confidence sets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.evaluation.source import Scores
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.walks import RANDOM_WALK
from overlapstats.multiple import ConfidenceSet
from overlapstats.multiple.confidence_set import MAX_MODELS, best_set, with_verdict
from overlapstats.multiple.joint import joint_pvalues, thresholds
from overlapstats.support.inputs import Array
from overlapstats.variance.base import MIN_STEPS

_MOST_SETS = 100  # a breakdown into more groups than this, as by entity, gets no confidence sets
_DRAWS = 1999


@dataclass(frozen=True)
class Adjusted:
    """Each entry's adjusted p-value, and the bar that its raw p-value is thereby held to."""

    pvalues: Array
    thresholds: Array


def adjust(scores: list[Scores]) -> dict[Estimate, Adjusted]:
    """Adjust over all differences, and separately over all tests of no skill."""
    found: dict[Estimate, Adjusted] = {}
    differences = [each.differences for each in scores if each.differences]
    for family in (differences, [each.own for each in scores if each.own.question.tested]):
        if family:
            adjusted = joint_pvalues(family)
            bars = thresholds(
                np.concatenate([each.entries.pvalue for each in family]), adjusted, family[0].question.alpha
            )
            edges = np.cumsum([len(each.entries) for each in family])[:-1]
            found |= dict(zip(family, map(Adjusted, np.split(adjusted, edges), np.split(bars, edges)), strict=True))
    return found


def set_of(scores: Scores, adjusted: dict[Estimate, Adjusted], group: int = 0) -> ConfidenceSet | None:
    """A group's confidence set of the models that have enough steps, if the metric has a direction.

    The verdict decides every pair with the baseline, so the baseline is out exactly if a model beats it.
    """
    common = scores.common.take(scores.common.entries.group == group)
    question = common.question
    usable = common.has_series & ~common.entries.refused_as(RANDOM_WALK.flag)
    for positions, block, _ in common.blocks():
        usable[positions] &= block.linear.overlap.independent >= MIN_STEPS
    if not 1 < usable.sum() <= MAX_MODELS or question.higher_is_better is None:
        return None
    common = common.take(usable)
    baseline = scores.source.layout.baseline
    if scores.differences is None or baseline not in common.names:
        return best_set(common, question.confidence_level, _DRAWS, rng=0)
    entries = scores.differences.entries
    tests = pd.DataFrame(
        {"adjusted": adjusted[scores.differences].pvalues, "gain": question.sign * (entries.value - entries.null)},
        pd.Index(entries.name, tupleize_cols=False),
    )
    tests = tests[entries.group == group].reindex(pd.Index(common.names, tupleize_cols=False))
    position = common.names.index(baseline)
    found = best_set(common, question.confidence_level, _DRAWS, rng=0, spared=position)
    return with_verdict(found, position, tests["adjusted"].to_numpy(), tests["gain"].to_numpy())


def sets_by_group(scores: Scores, adjusted: dict[Estimate, Adjusted]) -> dict[int, ConfidenceSet | None]:
    assert scores.groups is not None
    count = len(scores.groups) if len(scores.groups) <= _MOST_SETS else 0
    return {group: set_of(scores, adjusted, group) for group in range(count)}


def _inside(scores: Scores, sets: dict[int, ConfidenceSet | None]) -> list[bool | None]:
    known = {(group, name): False for group, each in sets.items() if each for name in each.excluded}
    known |= {(group, name): True for group, each in sets.items() if each for name in each.included}
    entries = scores.own.entries
    return (
        [known.get(key) for key in zip(entries.group.tolist(), entries.name, strict=True)]
        if known
        else [None] * len(entries)
    )


def _win_rates(estimate: Estimate) -> Array:
    """The share of the entities on which each model beats the baseline. A tie counts half."""
    rates, gaps = np.full(len(estimate.entries), np.nan), estimate.excess or estimate
    for positions, block, rows in gaps.blocks():
        linear = block.linear.take(rows)
        gain = np.where(np.abs(linear.scores) > linear.noise[:, None], linear.scores * estimate.question.sign, 0)
        rates[positions] = (1 + np.sign(gain).mean(axis=1)) / 2 if linear.influence.size else np.nan
    return rates


def rows_of(
    scores: Scores, estimate: Estimate, adjusted: Adjusted | None, sets: dict[int, ConfidenceSet | None]
) -> pd.DataFrame:
    """One estimate's rows of the table."""
    entries, question = estimate.entries, estimate.question
    frame = estimate.to_frame()
    frame.insert(1, "metric", scores.metric)
    frame.insert(2, "baseline", pd.Series(entries.baseline, dtype=object))
    if scores.source.layout.outcome is not None:
        frame.insert(2, "outcome", scores.source.layout.outcome)
    more = {
        "omitted": entries.omitted,
        "naive_standard_error": estimate.naive_error,
        "adjusted_pvalue": np.nan if adjusted is None else adjusted.pvalues,
        "threshold": np.nan if adjusted is None else adjusted.thresholds,
        "in_confidence_set": pd.Series([None] * len(frame) if question.paired else _inside(scores, sets), dtype=object),
    }
    if question.over != "time" and question.paired and question.higher_is_better is not None:
        more["win_rate"] = _win_rates(estimate)
    return pd.concat([frame, pd.DataFrame(more)], axis=1)
