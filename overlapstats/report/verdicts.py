"""An evaluation's verdict on one metric, in a sentence."""

from dataclasses import replace

import numpy as np

from overlapstats.evaluation import Evaluation
from overlapstats.evaluation.source import Scores
from overlapstats.inference.estimate import Estimate
from overlapstats.multiple import Winner
from overlapstats.report.estimates import assumption, figures_of, interval_name
from overlapstats.support.inputs import Array
from overlapstats.support.output import p_text, plain
from overlapstats.variance import NoAnswer

_MOST_NAMED = 4


def adjusted_pvalues(evaluation: Evaluation, estimate: Estimate) -> Array:
    found = evaluation.adjusted.get(estimate)
    return np.full(len(estimate.entries), np.nan) if found is None else found.pvalues


def decided(evaluation: Evaluation, estimate: Estimate) -> tuple[Array, Array]:
    """Which entries are significantly better than their null after adjustment, and which are worse."""
    gain = (estimate.entries.value - estimate.entries.null) * estimate.question.sign
    significant = adjusted_pvalues(evaluation, estimate) <= estimate.question.alpha
    return significant & (gain > 0), significant & (gain < 0)


def _is_uneven(scores: Scores) -> bool:
    return scores.differences is None and scores.common is not scores.own


def leader(evaluation: Evaluation, scores: Scores) -> int | None:
    """The position of the best significant winner, or else of the best model with an answer."""
    estimate = scores.tested
    winners = decided(evaluation, estimate)[0]
    found = np.flatnonzero(winners if winners.any() else estimate.entries.answered)
    # Scores on different rows do not compare, so rank by the rows that all models have.
    keys = [
        -estimate.question.sign * each.entries.value[found]
        for each in (estimate, scores.common)[: 1 + _is_uneven(scores)]
    ]
    return int(found[np.lexsort(keys)[0]]) if len(found) else None


def _figures(evaluation: Evaluation, estimate: Estimate, position: int) -> str:
    question = estimate.question
    value, low, high, _ = figures_of(estimate.take([position], single=True))
    name = "p" if len(evaluation.parts) == len(estimate.entries) == 1 else "adjusted p"
    test = p_text(
        adjusted_pvalues(evaluation, estimate)[position], f", {'Holm-adjusted p' if evaluation.audit else name} = "
    )
    figures = f"{value} ({interval_name(question)} {low} to {high}{test})"
    return f"a {question.against} of {figures}" if question.paired else figures


def _listed(estimate: Estimate, which: Array) -> str:
    names = [str(name) for name in estimate.entries.name[which]]
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _on_target(evaluation: Evaluation, estimate: Estimate) -> str:
    """For a metric that should be at a target, as bias and coverage should."""
    above, below = decided(evaluation, estimate)
    count, target = len(estimate.entries), f"{estimate.question.null:g}"
    if count == 1:
        side = "significantly above" if above[0] else "significantly below" if below[0] else "not significantly off"
        return f"{estimate.names[0]} is {side} the target of {target}, with {_figures(evaluation, estimate, 0)}"
    sides = [
        f"{side} it: {_listed(estimate, which)}" for side, which in (("above", above), ("below", below)) if which.any()
    ]
    off = (above | below).sum()
    claim = f"{off or 'none'} of {count:,} models {'are' if off > 1 else 'is'} significantly off the target of {target}"
    return "; ".join([claim, *sides])


def _ranked(evaluation: Evaluation, scores: Scores, position: int) -> str:
    estimate = scores.tested
    question, name, count = estimate.question, estimate.names[position], len(estimate.entries)
    figures, best = _figures(evaluation, estimate, position), "highest" if question.higher_is_better is None else "best"
    if not question.tested:
        subject = f"{name} has" if count == 1 else f"the {best} is {name}, with"
        return f"{subject} {figures}; without a baseline nothing is tested"
    winners, losers = (int(each.sum()) for each in decided(evaluation, estimate))
    better, worse = ("above", "below") if question.higher_is_better is None else ("better than", "worse than")
    null = estimate.entries.null[position]
    against = "zero" if question.metric.precomputed and null == 0 else f"the no-skill value of {null:.3g}"
    against = estimate.entries.baseline[0] if question.paired else against
    if count == 1:
        claim = f"significantly {worse}" if losers else f"{'' if winners else 'not '}significantly {better}"
        return f"{name} is {claim} {against}, with {figures}"
    claim = f"significantly {better} {against}"
    if winners == 1:
        claim = f"1 of {count:,} models is {claim}: {name}"
    elif winners:
        claim = f"{winners:,} of {count:,} models are {claim}; the {best} of them is {name}"
    else:
        claim = f"none of {count:,} models is {claim}; the {best} is {name}"
    others = ""
    if losers:
        named = _listed(estimate, decided(evaluation, estimate)[1])
        others = f"; {losers:,} {'is' if losers == 1 else 'are'} significantly {worse.split()[0]} ({named})"
    return f"{claim}, with {figures}{others}"


def _cautions(evaluation: Evaluation, scores: Scores) -> list[str]:
    own, cautions = scores.own, []
    if _is_uneven(scores):
        cautions.append("Models cover different rows, and are ranked on those that all have.")
    if (leaks := np.array(["probable-leak" in flags for flags in own.entries.raised])).any():
        cautions.append(f"Probable leak: {_listed(own, leaks)} all but equals the outcome.")
    if audit := evaluation.audit:
        cautions.append(f"This allows for all {audit.n_trials:,} trials of family {audit.family}.")
    if text := assumption(own.question):
        cautions.append(f"This {'is ' if own.question.over != 'time' else ''}{text}.")
    return cautions


def quantity(scores: Scores) -> str:
    outcome = scores.source.layout.outcome
    return scores.own.question.metric.name + ("" if outcome is None else f" for {outcome}")


def verdict(evaluation: Evaluation, scores: Scores) -> str:
    estimate = scores.tested
    if (position := leader(evaluation, scores)) is None:
        if scores.differences and scores.own.entries.answered.any():
            alone = verdict(evaluation, replace(scores, differences=None))
            alone = alone.replace("; without a baseline nothing is tested", "")
            return plain(f"{alone} No difference from {estimate.entries.baseline[0]} can be tested.")
        return plain(f"No interval or verdict is possible for {quantity(scores)}. {estimate.entries.problem[0]}")
    claim = (
        _on_target(evaluation, estimate)
        if estimate.question.metric.has_target
        else _ranked(evaluation, scores, position)
    )
    return plain(" ".join([f"On {quantity(scores)}, {claim}.", *_cautions(evaluation, scores)]))


def chosen(evaluation: Evaluation) -> Winner | None:
    """The winner on the first metric, if there was a choice that can be allowed for, and the verdict names it."""
    scores = evaluation.parts[0]
    candidates = scores.differences or scores.common
    usable = candidates.has_series & candidates.entries.answered
    if candidates.question.higher_is_better is None or usable.sum() < (1 if evaluation.audit else 2):
        return None
    try:
        found = evaluation.winner()
    except NoAnswer:  # a method with explicit settings may have answered on too few steps
        return None
    position = leader(evaluation, scores)
    return found if position is not None and found.name == scores.tested.names[position] else None
