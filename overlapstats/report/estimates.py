"""An estimate in words."""

from typing import TYPE_CHECKING

from overlapstats.inference.flags import GLOSSARY
from overlapstats.inference.question import Question
from overlapstats.support.output import digits, p_text, plain, text_table
from overlapstats.variance.base import steps_text

if TYPE_CHECKING:
    from overlapstats.inference.estimate import Estimate

ONE_SERIES = "assumed one series in time order"
_UNNAMED = ("values", "prediction", "scores", "returns")
_MOST_ROWS = 40


def interval_name(question: Question) -> str:
    return f"{100 * question.confidence_level:g}% {'' if question.alternative == 'two-sided' else 'one-sided '}interval"


def direction(question: Question) -> str:
    if question.higher_is_better is None:
        return ""
    return f" ({'higher' if question.higher_is_better else 'lower'} is better)"


def assumption(question: Question) -> str:
    """What the user must know was taken for granted, if anything."""
    if question.over != "time":
        return f"conditional on this period: each {question.over} is one observation, and they are taken as independent"
    return ONE_SERIES if question.one_series else ""


def _sign(question: Question) -> str:
    return "/" if question.against == "ratio" else "-"


def title(one: "Estimate") -> str:
    name, metric = one.names[0], one.question.metric.name
    if one.question.paired:
        return plain(f"{metric}, {name} {_sign(one.question)} {one.entries.baseline[0]}")
    return plain(metric + ("" if name in _UNNAMED else f", {name}"))


def _test(one: "Estimate") -> str:
    """The p-value, with its null unless that is plain from the question."""
    text, question = p_text(one.pvalue), one.question
    if not text or question.paired or one.null == 0:
        return text
    return f"{text} against {one.null:.3g}" + (", the rate of unrelated signs" if question.metric.chance else "")


def _verdict(one: "Estimate") -> str:
    significant = one.pvalue <= one.question.alpha
    if one.question.nested and significant and one.value < 0:
        return plain(f"the extra terms of {one.names[0]} are not zero")
    if one.better is None:
        return ""
    return plain(f"{one.better} {'is better' if significant else 'scored better, but this test does not establish it'}")


def worth(estimate: "Estimate") -> str:
    """The count of independent steps that refusals and flags use, as a clause."""
    counts = estimate.independent[estimate.independent > 0]
    if not len(counts) or not estimate.question.in_time or estimate.question.of_folds:
        return ""
    most = steps_text(counts.max())
    return f", worth {most}" if steps_text(counts.min()) == most else f", worth up to {most}"


def _sample(one: "Estimate") -> str:
    if one.question.of_folds:
        return f"{one.n:,} folds"
    text = f"{one.n:,} rows" + (f" ({one.omitted:,} omitted)" if one.omitted else "")
    if one.question.by_row:
        return f"{text} taken as independent"
    if one.question.over != "time":
        return f"{text} of {one.steps[0]:,} values of {one.question.over}"
    return f"{text} on {one.steps[0]:,} steps{worth(one)}"


def figures_of(one: "Estimate") -> list[str]:
    """The value, limits and standard error, to the digits that the interval supports."""
    precision = one.standard_error if one.standard_error > 0 else (one.high - one.low) / 4
    return digits([one.value, one.low, one.high, one.standard_error], precision)


def sentences(estimate: "Estimate") -> str:
    question, lines = estimate.question, []
    assumed = f"; {assumption(question)}" if assumption(question) else ""
    for one in estimate:
        of = "" if one.names[0] in _UNNAMED else f" of {one.names[0]}"
        if question.paired:
            of += f" {'over' if question.against == 'ratio' else 'minus'} that of {one.entries.baseline[0]}"
        value, low, high, _ = figures_of(one)
        details = [f"{interval_name(question)} {low} to {high}", _test(one), f"method: {one.method}"]
        problem = one.entries.problem[0]
        support = f"no interval: {GLOSSARY[problem.flag]}" if problem else "; ".join(filter(None, details))
        lines.append(plain(f"The {question.metric.name}{of} was {value} ({support}) on {_sample(one)}{assumed}."))
    return "\n".join(lines)


def _one(one: "Estimate") -> list[str]:
    value, low, high, error = figures_of(one)
    if problem := one.entries.problem[0]:
        return [f"{title(one)}  {value}  no interval", str(problem)]
    ratio = one.standard_error / one.naive_error[0] if one.question.in_time and one.effective_n > 0 else 0
    inflation = f" ({ratio:.1f}x the naive one)" if ratio > 0 else ""
    return [
        f"{title(one)}  {value}  {interval_name(one.question)} [{low}, {high}]  {_test(one)}",
        _verdict(one),
        f"standard error {error}{inflation}, {one.method}, {one.df:,.0f} df" if error else one.method,
        _sample(one),
    ]


def _many(estimate: "Estimate") -> list[str]:
    question, rows = estimate.question, []
    for one in estimate.take(slice(_MOST_ROWS)):
        value, low, high, error = figures_of(one)
        rows.append(
            {
                question.entry: one.names[0],
                "value": value,
                interval_name(question): low and f"[{low}, {high}]",
                "standard error": error,
                "against": f"{one.null:.3g}" if not question.paired and abs(one.null) > 0 else "",
                "p": p_text(one.pvalue, ""),
                "scored better": one.better,
                "flags": ", ".join(one.flags),
            }
        )
    more, entry = len(estimate.entries) - len(rows), question.entry
    against = f", each model {_sign(question)} {estimate.entries.baseline[0]}" if question.paired else ""
    unadjusted = f"; p-values are not adjusted for the number of {entry}s" if question.tested else ""
    return [
        plain(question.metric.name + against + direction(question)),
        text_table(rows),
        f"... and {more:,} more {entry}s: see to_frame()" if more else "",
        f"up to {estimate.entries.n.max():,} {'folds' if question.of_folds else 'rows'}{worth(estimate)}; "
        f"{estimate.method}{unadjusted}",
    ]


def as_text(estimate: "Estimate") -> str:
    lines = _one(estimate) if estimate.single else _many(estimate)
    flags = dict.fromkeys(flag for each in estimate.all_flags for flag in each)
    lines += [*map(plain, estimate.question.notes), assumption(estimate.question)]
    lines += [f"flag {flag}: {GLOSSARY[flag]}" for flag in flags]
    return "\n".join(line.rstrip() for line in lines if line)
