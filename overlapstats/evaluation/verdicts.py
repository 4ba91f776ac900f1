"""An evaluation's verdict on one metric, in a sentence."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from overlapstats.engine.solution import Solution
from overlapstats.estimates.words import assumption, figures_of, interval_name
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.source import Scores
from overlapstats.multiple.winner import Choice
from overlapstats.support.inputs import Array
from overlapstats.support.output import digits, listed, p_text, plain
from overlapstats.variance import NoAnswer

_MOST_NAMED = 4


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
    """The position of the best significant winner, or else of the best model with an answer."""
    solution = scores.tested
    winners = findings.decided(solution)[0]
    found = np.flatnonzero(winners if winners.any() else solution.figures.answered)
    positions = dict(zip(solution.entries.name[found], found.tolist(), strict=True))
    return next((positions[name] for name in best_first(findings, scores) if name in positions), None)


def _figures(findings: Findings, solution: Solution, position: int) -> str:
    question = solution.question
    value, low, high, _ = figures_of(solution.take([position]))
    name = "p" if len(findings.parts) == len(solution) == 1 else "adjusted p"
    test = p_text(findings.pvalues(solution)[position], f", {'Holm-adjusted p' if findings.audit else name} = ")
    figures = f"{value} ({interval_name(question)} {low} to {high}{test})"
    return f"a {question.quantity.against} of {figures}" if question.paired else figures


def _listed(solution: Solution, which: Array) -> str:
    return listed(list(solution.entries.name[which]), _MOST_NAMED)


def _on_target(findings: Findings, solution: Solution) -> str:
    """For a metric that should be at a target, as bias and coverage should."""
    above, below = findings.decided(solution)
    count = int(solution.figures.answered.sum())
    target = f"{solution.question.quantity.null:g}"
    if count == 1:
        only = int(solution.figures.answered.argmax())
        side = (
            "significantly above" if above.any() else "significantly below" if below.any() else "not significantly off"
        )
        return f"{solution.names[only]} is {side} the target of {target}, with {_figures(findings, solution, only)}"
    sides = [
        f"{side} it: {_listed(solution, which)}" for side, which in (("above", above), ("below", below)) if which.any()
    ]
    off = (above | below).sum()
    claim = f"{off or 'none'} of {count:,} models {'are' if off > 1 else 'is'} significantly off the target of {target}"
    return "; ".join([claim, *sides])


def _ranked(findings: Findings, scores: Scores, position: int) -> str:
    solution = scores.tested
    question = solution.question
    name = solution.names[position]
    count = int(solution.figures.answered.sum())
    figures = _figures(findings, solution, position)
    best = "highest" if not question.has_direction else "best"
    if not solution.is_tested:
        subject = f"{name} has" if count == 1 else f"the {best} is {name}, with"
        return f"{subject} {figures}; without a baseline nothing is tested"
    winners, losers = (int(each.sum()) for each in findings.decided(solution))
    better, worse = ("above", "below") if not question.has_direction else ("better than", "worse than")
    null = solution.figures.null[position]
    against = "zero" if question.quantity.given and null == 0 else f"the no-skill value of {null:.3g}"
    against = solution.entries.baseline[0] if question.paired else against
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
        named = _listed(solution, findings.decided(solution)[1])
        others = f"; {losers:,} {'is' if losers == 1 else 'are'} significantly {worse.split()[0]} ({named})"
    return f"{claim}, with {figures}{others}"


def _cautions(findings: Findings, scores: Scores) -> list[str]:
    own = scores.own
    cautions = []
    if scores in findings.uneven:
        cautions.append("Models cover different rows, so each pair is compared on those that both have.")
    elif not scores.is_even:
        cautions.append("Models cover different rows.")
    untested = ~scores.tested.figures.answered
    if untested.any():
        cautions.append(f"Untested: {_listed(scores.tested, untested)}.")
    leaks = np.array(["probable-leak" in flags for flags in own.entries.flags])
    if leaks.any():
        cautions.append(f"Probable leak: {_listed(own, leaks)} all but equals the outcome.")
    audit = findings.audit
    if audit:
        cautions.append(f"This allows for all {audit.n_trials:,} trials of family {audit.family}.")
    text = assumption(own.question)
    if text:
        cautions.append(f"This {'is ' if own.question.sampling.over != 'time' else ''}{text}.")
    return cautions


def quantity(scores: Scores) -> str:
    roles = scores.source.roles
    name = scores.own.question.quantity.name
    if name == "mean":
        name = "score" if roles.stacking is None else str(roles.stacking.value)
    return name if roles.outcome is None else f"{name} for {roles.outcome}"


def verdict(findings: Findings, scores: Scores) -> str:
    solution = scores.tested
    position = leader(findings, scores)
    if position is None:
        if scores.differences and scores.own.figures.answered.any():
            alone = verdict(findings, replace(scores, differences=None))
            alone = alone.replace("; without a baseline nothing is tested", "")
            return plain(f"{alone} No difference from {solution.entries.baseline[0]} can be tested.")
        return plain(f"No interval or verdict is possible for {quantity(scores)}. {solution.figures.problem[0]}")
    claim = (
        _on_target(findings, solution) if solution.question.quantity.has_target else _ranked(findings, scores, position)
    )
    return plain(" ".join([f"On {quantity(scores)}, {claim}.", *_cautions(findings, scores)]))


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
    return found if found.raw.names[0] == scores.tested.names[position] else None


def winner_text(found: Choice) -> str:
    value, low, high, _ = figures_of(found.corrected)
    question = found.raw.question
    raw = digits(found.raw.figures.value, found.raw.figures.standard_error[0])[0]
    what = question.quantity.against if question.paired else question.quantity.name
    return plain(
        f"Allowing for its having been chosen from {found.n_trials:,}, the {what} of {found.raw.names[0]} is "
        f"{value} ({interval_name(question)} {low} to {high}), against a raw {raw}."
    )
