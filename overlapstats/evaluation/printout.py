"""An evaluation on one screen: the verdict, one table, and only the remarks that say something."""

from collections.abc import Hashable

from overlapstats.engine.flags import GLOSSARY
from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import can_decide
from overlapstats.estimates.words import direction, figures_of, interval_name
from overlapstats.evaluation import summary
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.leaders import best_first, chosen, leader
from overlapstats.evaluation.source import Scores
from overlapstats.evaluation.verdicts import metric_name, sentence, winner_text
from overlapstats.support.output import p_text, plain, text_table

type Row = dict[str, object]

_MOST_MODELS = 12  # for one metric
_MOST_ROWS = 40  # for all of them together, though each shows at least three models
_LONGEST_HEADING = 14
_OTHER_HEADINGS = ("metric", "outcome", "model", "decision", "skill", "rows", "flags", "p")
_NOTABLE = 1.25  # a naive interval is mentioned if it would be this many times too narrow


def _lost_only_its_ends(scores: Scores, one: Solution) -> bool:
    """Whether a model has every row from its first step to its last, as after a warm-up."""
    timeline = scores.timeline
    if not one.steps[0] or not one.question.in_time:
        return False
    starts = one.fits[one.owner[0]].influence.overlap.starts
    within = (timeline.step >= starts[0]) & (timeline.step <= starts[-1])
    return bool(timeline.sizes[within].sum() == one.entries.n[0])


def flags_of(scores: Scores, one: Solution) -> list[str]:
    is_said = not scores.is_even or _lost_only_its_ends(scores, one)  # uneven rows have a column of their own
    return [flag for flag in one.flags[0] if flag != "omitted-rows" or not is_said]


def _decision(findings: Findings, scores: Scores, position: int) -> str:
    shown = scores.shown
    if not can_decide(shown):
        return ""
    return findings.decisions(scores, 0)[shown.names[position]] if shown.figures.answered[position] else "untested"


def _row(findings: Findings, scores: Scores, name: Hashable) -> Row:
    shown = scores.shown
    own = scores.own.take([scores.own.names.index(name)])
    best = findings.best_sets[scores]
    row: Row = {"model": name, "score": figures_of(own)[0]}
    row |= dict.fromkeys(["against", "interval", "adjusted p", "decision"], "")
    flags = list(own.entries.flags[0])
    if name in shown.names:
        position = shown.names.index(name)
        one = shown.take([position])
        value, low, high, _ = figures_of(one)
        row["against"] = value if shown.question.paired else ""
        row["interval"] = low and f"[{low}, {high}]"
        row["adjusted p"] = p_text(findings.pvalues(shown)[position], "")
        row["decision"] = _decision(findings, scores, position)
        flags = flags_of(scores, one)
    is_known = best is not None and name in best.names
    row["best set"] = ("in" if name in best.included else "out") if best and is_known else ""
    return row | _coverage(findings, scores, own) | {"flags": ", ".join(flags)}


def _coverage(findings: Findings, scores: Scores, own: Solution) -> Row:
    """Where models cover different rows: the skill that orders them, and the share of the rows that each has."""
    if scores.is_even:
        return {"skill": "", "rows": ""}
    ranking = findings.uneven.get(scores)
    skill = ""
    if ranking is not None and own.names[0] in ranking.skills.names:
        skill = f"{ranking.skill[ranking.skills.names.index(own.names[0])]:#.3g}"
    return {"skill": skill, "rows": f"{own.entries.n[0] / scores.timeline.n_rows:.0%}"}


def _headings(findings: Findings) -> dict[str, str]:
    first = findings.parts[0]
    paired = [each.shown for each in findings.parts if each.shown.question.paired]
    words = dict.fromkeys("over" if each.question.quantity.against == "ratio" else "minus" for each in paired)
    is_one_metric = len({each.metric for each in findings.parts}) == 1
    name = metric_name(first)
    adjusted = ", adjusted" if first.shown.question.quantity.nested else ""
    return {
        "score": name if is_one_metric and len(name) <= _LONGEST_HEADING and name not in _OTHER_HEADINGS else "value",
        "against": f"{' or '.join(words)} {first.source.roles.baseline}{adjusted}",
        "interval": interval_name(first.own.question),
        "adjusted p": "p" if len(findings.parts) == len(first.shown) == 1 and not findings.audit else "adjusted p",
    }


def _table(findings: Findings) -> tuple[list[Row], int]:
    """The best models of every metric, and how many rows are left out."""
    most = min(max(_MOST_ROWS // len(findings.parts), 3), _MOST_MODELS)
    has_metrics = len({each.metric for each in findings.parts}) > 1
    rows = []
    left_out = 0
    for scores in findings.parts:
        baseline = scores.source.roles.baseline
        has_no_value = scores.shown is not scores.tested and baseline is not None
        names = [name for name in best_first(findings, scores) if not (has_no_value and name == baseline)]
        kept = [name for place, name in enumerate(names) if place < most or name == baseline]
        left_out += len(names) - len(kept)
        what = {"metric": metric_name(scores) if has_metrics else "", "outcome": scores.source.roles.outcome}
        rows += [what | _row(findings, scores, name) for name in kept]
    return rows, left_out


def naive_remark(findings: Findings) -> str:
    scores = findings.parts[0]
    position = leader(findings, scores)
    if position is None or not scores.shown.question.in_time:
        return ""
    times = scores.shown.figures.standard_error[position] / scores.shown.naive_error[position]
    return f"a naive interval would be {times:.1f} times too narrow" if times >= _NOTABLE else ""


def printout(findings: Findings) -> str:
    first = findings.parts[0]
    rows, left_out = _table(findings)
    headings = _headings(findings)
    table = text_table([{headings.get(key, key): cell for key, cell in row.items()} for row in rows])
    more = f"\n... and {left_out:,} more rows: see to_frame()" if left_out else ""
    best = chosen(findings)
    directions = {
        metric_name(each) + direction(each.own.question) for each in findings.parts if each.own.question.has_direction
    }
    legend = ["best set: cannot be told from the best"] if any(row["best set"] for row in rows) else []
    if first.shown.is_tested and findings.family_size(first.shown) > 1:
        legend.append("intervals are not adjusted")
    if any(row["skill"] for row in rows):
        legend.append("skill: as on the leaderboard, since the models cover different rows")
    if first.shown.method not in ("", "calibrated"):
        legend.append(f"method: {first.shown.method}")
    flags = dict.fromkeys(flag for row in rows for flag in str(row["flags"]).split(", ") if flag)
    remarks = [
        winner_text(best) if best else "",
        plain("; ".join([*sorted(directions), *legend])),
        "; ".join(filter(None, [*summary.data_lines(findings), naive_remark(findings)])),
        *summary.notes_of(findings),
        *(f"flag {flag}: {GLOSSARY[flag]}" for flag in flags),
    ]
    return "\n\n".join([summary.wrapped([sentence(findings)]), table + more, summary.wrapped(remarks)])
