"""The first screen of a report, for someone who will read nothing else."""

from collections.abc import Hashable

import numpy as np

from overlapstats.engine.flags import GLOSSARY
from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import can_decide, margin_in_words
from overlapstats.estimates.estimate import Estimate
from overlapstats.estimates.words import against, figures_of, interval_name
from overlapstats.evaluation import charts
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.leaders import as_ratio, chosen, leader
from overlapstats.evaluation.matches import Unranked
from overlapstats.evaluation.printout import flags_of
from overlapstats.evaluation.source import Scores
from overlapstats.evaluation.verdicts import quantity, sentence, winner_text
from overlapstats.report import charts as plots
from overlapstats.report.html import Section, figure
from overlapstats.support.output import plain

_MOST_DRAWN = 12  # more would push the rest off the first screen
_MOST_GROUPS = 5
_LEAST_HEIGHT = 2.6


def leading(findings: Findings) -> Solution | None:
    """The model that the verdict names, if it has a score for each step and an error."""
    scores = findings.parts[0]
    position = leader(findings, scores)
    return scores.shown.take([position]) if position is not None and scores.shown.has_error[position] else None


def decision_text(findings: Findings, model: Hashable, margin: float) -> str:
    """One model's decision on the first metric, with its margin's units."""
    scores = findings.parts[0]
    decision = findings.decisions(scores, margin)[model]
    link = "and not shown to be within" if decision in ("worse", "undecided") else "with"
    detail = f", {link} a margin of {margin_in_words(scores.shown, margin)}" if margin else ""
    return plain(f"{model}: {decision}{detail}")


def _standings(findings: Findings) -> dict[str, object] | None:
    scores = findings.parts[0]
    count = min(len(scores.own), _MOST_DRAWN)
    height = max(charts.height_of(count), _LEAST_HEIGHT)
    if count > 2:
        try:
            return figure(charts.leaderboard, findings, height=height, most=_MOST_DRAWN)
        except Unranked:
            pass
    shown = scores.shown
    if not np.isfinite(shown.figures.value).any():
        return None
    levels = None
    if shown.is_tested and findings.family_size(shown) > 1:
        is_significant = findings.pvalues(shown) <= shown.question.alpha
        levels = np.where(is_significant, findings.adjusted[shown].thresholds, findings.strictest_level(shown))
    drawn = as_ratio(findings, scores, shown) if len(shown) == 1 else shown
    return figure(plots.intervals, Estimate(drawn), height=height, most=_MOST_DRAWN, alpha=levels)


def _groupings(scores: Scores) -> dict[str, str]:
    """What to break a leader's results down by, with the word for such groups."""
    roles = scores.source.roles
    is_of_rows = scores.source.scorings[scores.metric].metric.unit != "step"
    found = {"entity": "series"} if is_of_rows and (scores.n_entities or 0) > 1 else {}
    if roles.of_forecasts and roles.keys.end is not None and not roles.keys.clusters:
        found["step"] = "horizons"
    return found


def _where_worse(findings: Findings, best: Solution, grouping: str, word: str) -> Section:
    scores = findings.parts[0]
    is_relative = as_ratio(findings, scores, best).question.quantity.against == "ratio"
    within = scores.source.narrowed(scores.metric, best.names[0], is_relative).score(grouping)[0]
    gaps = within.tested
    count = int(np.isfinite(gaps.gains).sum())
    if count < 2:
        return []
    worse = [row for row in np.argsort(gaps.gains, kind="stable").tolist() if gaps.gains[row] < 0]
    text = f"{best.names[0]} scores worse than {best.entries.baseline[0]} in {len(worse) or 'none'} of {count:,} {word}"
    if not worse:
        return [plain(f"{text}.")]
    rows = []
    for row in worse[:_MOST_GROUPS]:
        value, low, high, _ = figures_of(gaps.take([row]))
        rows.append(
            {
                "steps ahead" if grouping == "step" else word: within.groups[gaps.entries.group[row]],
                quantity(scores) + against(gaps): value,
                f"{interval_name(gaps.question)}, for that one alone": f"[{low}, {high}]" if low else "",
            }
        )
    ending = f". The worst {len(rows)}:" if len(rows) < len(worse) else ":"
    return [plain(text + ending), rows]


def first_screen(findings: Findings, remark: str = "") -> Section:
    scores = findings.parts[0]
    best = leading(findings)
    parts: Section = [remark, sentence(findings), _standings(findings)]
    if sum(each.own.question.quantity.key == "coverage" for each in findings.parts) > 1:
        parts.append(figure(charts.coverage, findings, height=4))
    if best is None:
        return parts
    if can_decide(best) and best.question.in_time:
        height = max(charts.height_of(min(len(scores.own), _MOST_DRAWN)), _LEAST_HEIGHT)
        parts.append(figure(charts.gain, best, height=height))
    if can_decide(best) and best.question.paired:
        for grouping, word in _groupings(scores).items():
            parts += _where_worse(findings, best, grouping, word)
    winner = chosen(findings)
    cautions = [plain(f"Caution for {best.names[0]}: {GLOSSARY[flag]}.") for flag in flags_of(scores, best)]
    return [*parts, *cautions, winner and winner_text(winner)]
