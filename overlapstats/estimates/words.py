"""A solution in words. `one` is a solution with one entry."""

import numpy as np

from overlapstats.engine.flags import GLOSSARY
from overlapstats.engine.question import BY_OUTCOME, Question
from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import can_decide, still_open
from overlapstats.support.output import digits, listed, p_text, plain, text_table
from overlapstats.variance import Calibrated
from overlapstats.variance.base import steps_text

_UNNAMED = ("values", "prediction", "scores", "returns")
_MOST_ROWS = 40
_NOTABLE_BIAS = 0.25  # in standard errors; from here on a reader would see that the p-value is not that of t


def interval_name(question: Question) -> str:
    return f"{100 * question.confidence_level:g}% {'' if question.alternative == 'two-sided' else 'one-sided '}interval"


def direction(question: Question) -> str:
    return f" ({'higher' if question.sign > 0 else 'lower'} is better)" if question.has_direction else ""


def assumption(question: Question) -> str:
    """What the user must know was taken for granted, if anything."""
    sampling = question.sampling
    if sampling.over != "time":
        return f"conditional on this period: each {sampling.over} is one observation, and they are taken as independent"
    return "assumed one series in time order" if sampling.one_series else ""


def against(solution: Solution, over: str = "over", minus: str = "minus") -> str:
    """Such as " minus naive", or nothing if there is no baseline."""
    if not solution.question.paired:
        return ""
    return f" {over if solution.question.quantity.against == 'ratio' else minus} {solution.entries.baseline[0]}"


def title(one: Solution) -> str:
    name = one.names[0]
    whose = "" if name in _UNNAMED and not one.question.paired else f", {name}"
    return plain(one.question.quantity.name + whose + against(one, "/", "-"))


def worth(solution: Solution) -> str:
    """The count of independent steps that refusals and flags use, as a clause."""
    counts = solution.independent[solution.independent > 0]
    if not len(counts) or not solution.question.in_time or solution.question.sampling.of_folds:
        return ""
    most = steps_text(counts.max())
    return f", worth {most}" if steps_text(counts.min()) == most else f", worth up to {most}"


def precision_of(error: float, low: float, high: float) -> float:
    """The scale to which figures are rounded. A rate with no events has limits but no error."""
    return error if error > 0 else (high - low) / 4


def figures_of(one: Solution) -> list[str]:
    """The value, limits and standard error, to the digits that the interval supports."""
    found = one.figures
    value, low, high, error = np.r_[found.value, found.low, found.high, found.standard_error]
    return digits([value, low, high, error], precision_of(error, low, high))


def _test(one: Solution) -> str:
    """The p-value, with its null unless that is plain from the question."""
    text = p_text(one.figures.pvalue[0])
    null = one.figures.null[0]
    if not text or one.question.paired or null == 0:
        return text
    return f"{text} against {null:.3g}" + (", the rate of unrelated signs" if one.question.quantity.by_chance else "")


def _is_undecided(one: Solution) -> bool:
    question = one.question
    return can_decide(one) and question.alternative == "two-sided" and bool(one.figures.pvalue[0] > question.alpha)


def _verdict(one: Solution) -> str:
    significant = one.figures.pvalue[0] <= one.question.alpha
    if one.question.quantity.nested and significant and one.figures.value[0] < 0:
        return plain(f"the extra terms of {one.names[0]} are not zero")
    if _is_undecided(one):
        return f"undecided: {still_open(one, one.question.alpha)}"
    better = one.better[0]
    if better is None:
        return ""
    return plain(f"{better} {'is better' if significant else 'scored better, but this test does not establish it'}")


def _sample(one: Solution) -> str:
    sampling = one.question.sampling
    omitted = one.entries.omitted[0]
    if sampling.of_folds:
        return f"{one.entries.n[0]:,} folds"
    text = f"{one.entries.n[0]:,} rows" + (f" ({omitted:,} omitted)" if omitted else "")
    if sampling.by_row:
        return f"{text} taken as independent"
    if sampling.over != "time":
        return f"{text} of {one.steps[0]:,} values of {sampling.over}"
    return f"{text} on {one.steps[0]:,} steps{worth(one)}"


def sentence(one: Solution) -> str:
    question = one.question
    whose = "" if one.names[0] in _UNNAMED else f" of {one.names[0]}"
    whose += against(one, "over that of", "minus that of")
    value, low, high, _ = figures_of(one)
    details = [f"{interval_name(question)} {low} to {high}", _test(one), f"method: {one.method}"]
    problem = one.figures.problem[0]
    support = f"no interval: {GLOSSARY[problem.flag]}" if problem else "; ".join(filter(None, details))
    assumed = f"; {assumption(question)}" if assumption(question) else ""
    text = f"The {question.quantity.name}{whose} was {value} ({support}) on {_sample(one)}{assumed}."
    return plain(f"{text} It is undecided: {still_open(one, question.alpha)}." if _is_undecided(one) else text)


def _lines_of_one(one: Solution) -> list[str]:
    value, low, high, error = figures_of(one)
    figures = one.figures
    if figures.problem[0]:
        return [f"{title(one)}  {value}  no interval", str(figures.problem[0])]
    if one.question.in_time and figures.effective_n[0] > 0:
        error += f" ({figures.standard_error[0] / one.naive_error[0]:.1f}x the naive one)"
    return [
        f"{title(one)}  {value}  {interval_name(one.question)} [{low}, {high}]  {_test(one)}",
        _verdict(one),
        f"standard error {error}, {one.method}, {figures.df[0]:,.0f} df" if error else one.method,
        _sample(one),
    ]


def _lines_of_many(solution: Solution) -> list[str]:
    question = solution.question
    entry = question.quantity.entry
    rows = []
    for one in solution.take(slice(_MOST_ROWS)).each():
        value, low, high, error = figures_of(one)
        null = one.figures.null[0]
        name = one.names[0]
        rows.append(
            {
                entry: listed(name, 2) if entry == BY_OUTCOME and isinstance(name, tuple) else name,
                "value": value,
                interval_name(question): low and f"[{low}, {high}]",
                "standard error": error,
                "against": f"{null:.3g}" if not question.paired and abs(null) > 0 else "",
                "p": p_text(one.figures.pvalue[0], ""),
                "scored better": one.better[0],
                "flags": ", ".join(one.flags[0]),
            }
        )
    more = len(solution) - len(rows)
    entry = "coefficient" if entry == BY_OUTCOME else entry
    compared = f", each model{against(solution, '/', '-')}" if question.paired else ""
    size = f"up to {solution.entries.n.max():,} {'folds' if question.sampling.of_folds else 'rows'}{worth(solution)}"
    unadjusted = f"; p-values are not adjusted for the number of {entry}s" if solution.is_tested else ""
    return [
        plain(question.quantity.name + compared + direction(question)),
        text_table(rows),
        f"... and {more:,} more {entry}s: see to_frame()" if more else "",
        f"{size}; {solution.method}{unadjusted}",
    ]


def crossings(solution: Solution) -> str:
    entries = solution.entries
    whose = " or its baseline" if solution.question.paired else ""
    counts = [f"{count:,} of {name}{whose}" for name, count in zip(entries.name, entries.crossed, strict=True) if count]
    return plain(f"crossed quantiles in {solution.question.quantity.name}: {listed(counts, 6)}") if counts else ""


def _bias_remark(solution: Solution) -> str:
    bias = solution.gather(lambda fit: 0 if fit.influence.bias is None else fit.influence.bias)
    is_notable = np.abs(bias) > _NOTABLE_BIAS * solution.figures.standard_error
    if not is_notable.any() or not isinstance(solution.question.method, Calibrated):
        return ""
    names = listed(list(solution.entries.name[is_notable]), 6)
    return plain(f"the limits and p-value allow for the bias of a persistent predictor: {names}")


def printout(solution: Solution, single: bool) -> str:
    lines = _lines_of_one(solution) if single else _lines_of_many(solution)
    flags = dict.fromkeys(flag for each in solution.flags for flag in each)
    lines += [
        crossings(solution),
        _bias_remark(solution),
        *map(plain, solution.question.notes),
        assumption(solution.question),
    ]
    lines += [f"flag {flag}: {GLOSSARY[flag]}" for flag in flags]
    return "\n".join(line.rstrip() for line in lines if line)
