"""An evaluation's verdict, in a user's words."""

import numpy as np

from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import gaps_in_words, side_of, still_open
from overlapstats.estimates.words import assumption, figures_of, interval_name
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.leaders import as_ratio, leader, periods_won
from overlapstats.evaluation.source import Scores
from overlapstats.multiple.winner import Choice
from overlapstats.support.inputs import Array
from overlapstats.support.output import listed, p_text, plain

_MOST_NAMED = 4
_NEARLY_ALL = 0.9  # a model with this share of the rows has lost no more than a warm-up


def metric_name(scores: Scores) -> str:
    stacking = scores.source.roles.stacking
    name = scores.own.question.quantity.name
    if name != "mean":
        return name
    return "score" if stacking is None else str(stacking.value)


def quantity(scores: Scores) -> str:
    outcome = scores.source.roles.outcome
    return metric_name(scores) if outcome is None else f"{metric_name(scores)} for {outcome}"


def compared(scores: Scores, solution: Solution) -> str:
    """What one of a metric's solutions estimates."""
    return solution.question.quantity.name if solution.question.quantity.nested else quantity(scores)


def _listed(solution: Solution, which: Array) -> str:
    return listed(list(solution.entries.name[which]), _MOST_NAMED)


def _is_or_are(count: int) -> str:
    return "are" if count > 1 else "is"


def _pvalue(findings: Findings, solution: Solution, position: int) -> str:
    """Such as "adjusted p = 0.03", or nothing if there is no test."""
    name = "p" if len(findings.parts) == len(solution) == 1 else "adjusted p"
    return p_text(findings.pvalues(solution)[position], f"{'Holm-adjusted p' if findings.audit else name} = ")


def _with_interval(findings: Findings, solution: Solution, position: int) -> str:
    value, low, high, _ = figures_of(solution.take([position]))
    details = [f"{interval_name(solution.question)} {low} to {high}", _pvalue(findings, solution, position)]
    return f"{value} ({', '.join(filter(None, details))})"


def _still_open(findings: Findings, solution: Solution, one: Solution) -> str:
    count = findings.family_size(solution)
    allowance = {1: "", 2: "allowing for both tests, "}.get(count, f"allowing for all {count:,} tests, ")
    return allowance + still_open(one, findings.strictest_level(solution))


def _sides(solution: Solution) -> tuple[str, str]:
    """The words for lying significantly on the better side of the null, and on the other."""
    if solution.question.has_direction:
        return "significantly better", "significantly worse"
    return "significantly above", "significantly below"


def _null(solution: Solution, position: int) -> str:
    quantity = solution.question.quantity
    null = solution.figures.null[position]
    if solution.question.paired:
        return str(solution.entries.baseline[0])
    if quantity.has_target:
        return f"the target of {null:g}"
    return "zero" if quantity.given and null == 0 else f"the no-skill value of {null:.3g}"


def _record(one: Solution) -> str:
    """In how many periods the model was the better, or nothing if that cannot be told."""
    won = periods_won(one) if one.question.has_direction else None
    if won is None:
        return ""
    count, total, unit = won
    return f"better {'in' if one.question.in_time else 'on'} {count:,} of {total:,} {unit}"


def _with_record(claim: str, one: Solution) -> str:
    record = _record(one)
    return f"{claim}, and it was {record}." if record else f"{claim}."


def _against_baseline(findings: Findings, scores: Scores, position: int) -> str:
    solution = scores.shown
    one = as_ratio(findings, scores, solution.take([position]))
    figures = one.figures
    value, low, high = figures.value[0], figures.low[0], figures.high[0]
    nearer, further = (low, high) if value > figures.null[0] else (high, low)
    size, least, most = gaps_in_words(one, [value, nearer, further], high - low)
    side = side_of(one, value)
    claim = f"{one.names[0]}'s {quantity(scores)} is {size} {side} than {one.entries.baseline[0]}'s"
    test = _pvalue(findings, solution, position)
    if findings.pvalues(solution)[position] <= one.question.alpha:
        interval = f"{interval_name(one.question)} {least} to {most}"
        return _with_record(f"{claim} ({interval}, {test})", one)
    undecided = f"{claim}, but that is undecided ({test}): {_still_open(findings, solution, one)}."
    record = _record(one)
    return f"{undecided} It was {record}." if record else undecided


def _on_its_own(findings: Findings, scores: Scores, position: int) -> str:
    solution = scores.shown
    one = solution.take([position])
    claim = f"{one.names[0]}'s {quantity(scores)} is {_with_interval(findings, solution, position)}"
    if findings.pvalues(solution)[position] <= one.question.alpha:
        return _with_record(claim, one)
    if not one.question.has_direction:
        return f"{claim}."
    return f"{claim}, which is undecided: {_still_open(findings, solution, one)}."


def _tally(findings: Findings, solution: Solution, position: int) -> str:
    """How many of the models that could be tested lie on each side."""
    better, worse = _sides(solution)
    winners, losers = findings.decided(solution)
    count = int(solution.figures.answered.sum())
    against = ("than " if solution.question.has_direction else "") + _null(solution, position)
    if count == 1:
        side = worse if losers.any() else better if winners.any() else f"not {better}"
        return f"It is {side} {against}."
    won, lost = int(winners.sum()), int(losers.sum())
    text = f"{won or 'None'} of {count:,} models {_is_or_are(won)} {better} {against}"
    if won and not winners[position]:
        text += f" ({_listed(solution, winners)})"
    if lost:
        text += f", and {lost:,} {_is_or_are(lost)} {worse} ({_listed(solution, losers)})"
    return f"{text}."


def _untested(findings: Findings, scores: Scores, position: int) -> str:
    """For scores with nothing to be tested against."""
    solution = scores.shown
    name = solution.names[position]
    figures = _with_interval(findings, solution, position)
    if len(solution) == 1:
        return f"{name}'s {quantity(scores)} is {figures}. Without a baseline nothing is tested."
    claim = f"On {quantity(scores)}, the {'best' if solution.question.has_direction else 'highest'} is {name}"
    best = findings.best_sets[scores]
    if best is None:
        return f"{claim}, with {figures}."
    rivals = [each for each in best.included if each != name]
    ties = (
        f"{listed(rivals, _MOST_NAMED)} cannot be told from it"
        if rivals
        else "It is ahead of every model that was tested"
    )
    return f"{claim}, with {figures}. {ties}."


def _in_brief(findings: Findings, scores: Scores) -> str:
    """One metric's verdict as a clause."""
    solution = scores.shown
    position = leader(findings, scores)
    if position is None:
        return "no verdict is possible"
    if not solution.is_tested:
        return f"the {'best' if solution.question.has_direction else 'highest'} is {solution.names[position]}"
    winners, losers = findings.decided(solution)
    if solution.question.quantity.nested:
        whose = f"the extra terms of {_listed(solution, winners)}" if winners.any() else "no model's extra terms"
        return f"{whose} are significant"
    against = ("than " if solution.question.has_direction else "") + _null(solution, position)
    sides = zip(_sides(solution), (winners, losers), strict=True)
    claims = [
        f"{_listed(solution, which)} {_is_or_are(which.sum())} {side} {against}" for side, which in sides if which.any()
    ]
    return ", and ".join(claims) or f"no tested model differs significantly from {_null(solution, position)}"


def _in_full(findings: Findings, scores: Scores) -> str:
    solution = scores.shown
    declared = solution.question.quantity
    position = leader(findings, scores)
    if position is None:
        return f"No interval or verdict is possible for {quantity(scores)}. {solution.figures.problem[0]}"
    if declared.nested:
        test = f" ({_pvalue(findings, solution, position)} for {solution.names[position]})"
        return f"By Clark and West's test, {_in_brief(findings, scores)}{test if solution.gains[position] > 0 else ''}."
    if not solution.is_tested:
        return _untested(findings, scores, position)
    if declared.has_target and solution.figures.answered.sum() > 1:
        return f"On {quantity(scores)}, {_in_brief(findings, scores)}."
    if declared.has_target:
        figures = _with_interval(findings, solution, position)
        return f"On {quantity(scores)}, {_in_brief(findings, scores)}: {solution.names[position]} has {figures}."
    describe = _against_baseline if solution.question.paired else _on_its_own
    is_plain = (
        len(solution) == 1
        and findings.pvalues(solution)[0] > solution.question.alpha
        and solution.question.has_direction
    )
    tally = "" if is_plain else f" {_tally(findings, solution, position)}"
    return describe(findings, scores, position) + tally


def _on_the_others(findings: Findings) -> list[str]:
    """The later metrics and outcomes, with those that share a verdict together."""
    by_claim: dict[str, dict[str, list[object]]] = {}
    for each in findings.parts[1:]:
        outcomes = by_claim.setdefault(_in_brief(findings, each), {}).setdefault(metric_name(each), [])
        outcomes += [] if each.source.roles.outcome is None else [each.source.roles.outcome]
    sentences = []
    for claim, metrics in by_claim.items():
        names = [f"{name} ({listed(each, len(each))})" if each else name for name, each in metrics.items()]
        sentences.append(f"On {' and '.join(names)}, {claim}.")
    return sentences


def _cautions(findings: Findings) -> list[str]:
    own = findings.parts[0].own
    cautions = []
    answered = [each.shown for each in findings.parts if each.shown.figures.answered.any()]
    untested = dict.fromkeys(name for each in answered for name in each.entries.name[~each.figures.answered])
    untested.pop(findings.parts[0].source.roles.baseline, None)
    if untested:
        where = " on some metric" if len(findings.parts) > 1 else ""
        cautions.append(f"Untested{where}: {listed(list(untested), _MOST_NAMED)}.")
    first = findings.parts[0]
    if not first.is_even and first.own.entries.n.min() < _NEARLY_ALL * first.own.entries.n.max():
        ranked = ", so each pair is compared on those that both have" if first in findings.uneven else ""
        cautions.append(f"The models cover different rows{ranked}.")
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


def sentence(findings: Findings) -> str:
    return plain(" ".join([_in_full(findings, findings.parts[0]), *_on_the_others(findings), *_cautions(findings)]))


def winner_text(found: Choice) -> str:
    """The winner's correction, or nothing if it changes no digit."""
    value, low, high, _ = figures_of(found.corrected)
    question = found.raw.question
    raw = figures_of(found.raw)[0]
    if raw == value or np.isclose(found.raw.figures.value, found.corrected.figures.value, atol=0):
        return ""
    what = f"{question.quantity.against} against {found.raw.entries.baseline[0]}" if question.paired else "score"
    return plain(
        f"Allowing for its having been chosen from {found.n_trials:,}, {found.raw.names[0]}'s {what} is "
        f"{value} ({interval_name(question)} {low} to {high}), not {raw}."
    )
