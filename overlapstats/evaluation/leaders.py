"""Which model leads an evaluation, and the figures that show by how much."""

from collections.abc import Hashable

import numpy as np

from overlapstats.engine.derived import ratio_of
from overlapstats.engine.fit import solve
from overlapstats.engine.periods import gains_within
from overlapstats.engine.solution import Solution
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.source import Scores
from overlapstats.labels.steps import Overlap
from overlapstats.multiple.winner import Choice
from overlapstats.support.inputs import Array
from overlapstats.variance import NoAnswer

_PERIODS = {"years": "Y", "quarters": "Q", "months": "M", "weeks": "W", "days": "D"}
_FEWEST_PERIODS = 5  # "better in 2 of 3" says little
_UNDATED_PERIODS = 10


def best_first(findings: Findings, scores: Scores) -> list[Hashable]:
    """The names of all the models, in the one order that every part of a result follows."""
    own = scores.own
    if scores in findings.uneven:
        return list(own.entries.name[findings.uneven[scores].order])
    if own.question.quantity.has_target:
        return own.names
    sign = own.question.sign
    return list(own.entries.name[np.lexsort((-sign * own.figures.value, -sign * scores.common.figures.value))])


def leader(findings: Findings, scores: Scores) -> int | None:
    """The position of the best model with an answer. On even rows, significant winners come first."""
    solution = scores.shown
    winners = findings.decided(solution)[0]
    found = np.flatnonzero(winners if winners.any() and scores not in findings.uneven else solution.figures.answered)
    positions = dict(zip(solution.entries.name[found], found.tolist(), strict=True))
    return next((positions[name] for name in best_first(findings, scores) if name in positions), None)


def chosen(findings: Findings) -> Choice | None:
    """The winner on the first metric, if there was a choice that can be allowed for, and the verdict names it."""
    scores = findings.parts[0]
    candidates = findings.candidates(scores)
    usable = candidates.has_series & candidates.figures.answered
    position = leader(findings, scores)
    if position is None or not candidates.question.has_direction or usable.sum() < (1 if findings.audit else 2):
        return None
    try:
        found = findings.winner(scores)
    except NoAnswer:  # a method with explicit settings may have answered on too few steps
        return None
    return found if found.raw.names[0] == scores.shown.names[position] else None


def _is_loss(one: Solution) -> bool:
    """Whether a score is a loss that is never negative, so that a share of it means something."""
    if one.question.sign > 0 or not one.has_series[0] or not one.figures.value[0] > 0:
        return False
    influence = one.influence_at()
    return one.question.quantity.bounds[0] >= 0 or bool(influence.scores.min() >= -influence.noise[0])


def as_ratio(findings: Findings, scores: Scores, gap: Solution) -> Solution:
    """One model's difference in a loss, as a ratio to the baseline's. Any other score stays as it is."""
    quantity = gap.question.quantity
    if quantity.against != "difference" or quantity.nested:
        return gap
    names = (gap.names[0], gap.entries.baseline[0])
    own, baseline = (scores.own.take([scores.own.names.index(name)]) for name in names)
    if not (_is_loss(own) and _is_loss(baseline) and gap.entries.baseline_value[0] > 0):
        return gap
    if own.entries.n[0] == baseline.entries.n[0] == gap.entries.n[0]:
        found = Solution.of([solve(ratio_of(own.influence_at(), baseline.influence_at(), gap.influence_at()))])
    else:
        found = findings.ratio(scores, names[0])
    return found if found.figures.answered[0] else gap


def _periods(overlap: Overlap) -> tuple[Array, str]:
    """The first steps of the longest calendar periods that there are enough of, and what those are called."""
    for name, code in _PERIODS.items() if overlap.clock.dated else ():
        periods = overlap.times.tz_localize(None).to_period(code).asi8
        starts = np.unique(periods, return_index=True)[1]
        if len(starts) >= _FEWEST_PERIODS:
            return starts, name
    count = min(_UNDATED_PERIODS, overlap.n)
    return np.arange(count) * overlap.n // count, "equal periods"


def periods_won(one: Solution) -> tuple[int, int, str] | None:
    """In how many calendar periods, or on how many series, a model was on the better side; of how many; and of what."""
    sampling = one.question.sampling
    if not one.has_series[0] or not one.question.quantity.is_final:  # pooled ranks would differ within a period
        return None
    influence = one.tested_by.influence_at()
    starts = np.arange(influence.overlap.n)
    if sampling.of_folds:
        unit = "folds"
    elif one.question.in_time:
        starts, unit = _periods(influence.overlap)
    else:
        unit = "series" if sampling.over == "entity" else f"values of {sampling.over}"
    gains = gains_within(influence, starts)[0]
    count = int(np.isfinite(gains).sum())
    return (int((gains > 0).sum()), count, unit) if count else None
