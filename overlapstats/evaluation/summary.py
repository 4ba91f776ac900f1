"""An evaluation's data, tables and legend, for the terminal and the report alike."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.engine.flags import GLOSSARY
from overlapstats.engine.solution import Solution
from overlapstats.estimates.words import against, crossings, direction, interval_name, worth
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.leaders import best_first
from overlapstats.evaluation.ranking import Ranking
from overlapstats.evaluation.source import Scores
from overlapstats.evaluation.tabulate import rows_of
from overlapstats.evaluation.verdicts import compared, quantity
from overlapstats.support.output import date_text, digits, p_text, plain, text_table

_WIDTH = 110


def title(scores: Scores, solution: Solution) -> str:
    question = solution.question
    each = f", each model{against(solution)}" if question.paired else ""
    return plain(compared(scores, solution) + each + direction(question))


def in_order(findings: Findings, scores: Scores, solution: Solution) -> pd.DataFrame:
    """A solution's rows of the table, best first."""
    places = {name: place for place, name in enumerate(best_first(findings, scores))}
    return rows_of(findings, scores, solution).take(np.argsort([places[name] for name in solution.names]))


def result_rows(rows: pd.DataFrame, solution: Solution) -> list[dict[str, object]]:
    question = solution.question
    found = []
    z = special.ndtri((1 + question.confidence_level) / 2) if question.in_time else np.nan
    for row in rows.itertuples():
        naive = z * row.naive_standard_error
        precision = row.standard_error if row.standard_error > 0 else (row.high - row.low) / 4
        value, low, high, *limits = digits(
            [row.value, row.low, row.high, row.value - naive, row.value + naive], precision
        )
        chance = getattr(row, "null", np.nan)
        wins = getattr(row, "win_rate", np.nan)
        found.append(
            {
                "model": row.model,
                "value": value,
                interval_name(question): low and f"[{low}, {high}]",
                "naive interval": limits[0] and f"[{limits[0]}, {limits[1]}]",
                "wins": f"{wins:.0%}" if wins >= 0 else "",
                "by chance": f"{chance:.3f}" if chance >= 0 else "",
                "p": p_text(row.pvalue, ""),
                "adjusted p": p_text(row.adjusted_pvalue, ""),
                "best set": {True: "in", False: "out"}.get(row.in_confidence_set),
                "omitted": f"{row.omitted:,}" if row.omitted else "",
                "flags": row.flags,
            }
        )
    return found


def rows_and_labels(scores: Scores) -> list[str]:
    roles = scores.source.roles
    timeline = scores.timeline
    entities = f", {scores.n_entities:,} entities" if (scores.n_entities or 1) > 1 else ""
    if roles.keys.timing.folds:
        return [f"{timeline.n_rows:,} folds"]
    if roles.keys.clusters:
        clusters = "" if roles.keys.over == "entity" else f" in {len(timeline.step):,} clusters by {roles.keys.over}"
        return [f"{timeline.n_rows:,} rows{entities}{clusters}"]
    first, last = map(date_text, timeline.clock.show(timeline.start[[0, -1]]))
    lengths = " to ".join(f"{each:,}" for each in dict.fromkeys(timeline.lengths))
    outcome = "" if roles.outcome is None else f"{roles.outcome}: "
    return [
        f"{timeline.n_rows:,} rows on {len(timeline.step):,} steps ({first} to {last}){entities}",
        f"{outcome}labels of {lengths} step{'s' * (lengths != '1')}{worth(scores.tested)}",
    ]


def notes_of(findings: Findings) -> list[str]:
    """What was assumed of the table, passed over or left out."""
    notes = [
        note for each in findings.parts for note in (*each.tested.question.notes, *each.notes, crossings(each.own))
    ]
    notes += [note for source in findings.sources for note in source.notes]
    return [plain(note) for note in dict.fromkeys(notes) if note]


def data_lines(findings: Findings) -> list[str]:
    first = findings.parts[0]
    lines = [line for each in findings.parts for line in rows_and_labels(each) if each.metric == first.metric]
    return [plain(line) for line in dict.fromkeys(lines)]


def legend(table: pd.DataFrame, in_time: bool) -> list[str]:
    """What the columns and flags in the tables mean."""
    lines = []
    methods = list(dict.fromkeys(filter(None, table["method"])))
    if methods:
        lines.append(f"method: {'; '.join(methods[:3])}")
    if in_time and np.isfinite(table["effective_n"]).any():
        lines.append("naive interval: as if steps were independent")
    if "win_rate" in table:
        lines.append("wins: the share of the series, or clusters, on which the model beats the baseline")
    if table["in_confidence_set"].notna().any():
        lines.append("best set: the models that cannot be told from the best")
    flags = dict.fromkeys(flag for flags in table["flags"] for flag in flags.split(", ") if flag)
    return lines + [f"flag {flag}: {GLOSSARY[flag]}" for flag in flags]


def wrapped(lines: list[str]) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False) for line in lines if line
    )


def breakdown_text(table: pd.DataFrame) -> str:
    """The rows of `by`, `contrast` or `across`, for a terminal."""
    if "any_pvalue" in table:
        tests = {name: table[name].map(lambda p: p_text(p, "")) for name in ("any_pvalue", "every_pvalue")}
        return text_table(table.assign(**tests).to_dict("records"))
    rows = []
    for row in table.to_dict("records"):
        value, low, high = digits([row["value"], row["low"], row["high"]], row["standard_error"])
        names = {
            key: row.get(key)
            for key in (table.columns[0], "model", "metric", "outcome", "baseline", "against", "minus")
        }
        tests = {"p": p_text(row["pvalue"], ""), "adjusted p": p_text(row["adjusted_pvalue"], "")}
        inside = {True: "in", False: "out"}.get(row.get("in_confidence_set"))
        rows.append(
            names
            | {"value": value, "interval": low and f"[{low}, {high}]"}
            | tests
            | {"best set": inside, "flags": row["flags"]}
        )
    return text_table(rows)


def rank_text(row: Any) -> str:
    """A leaderboard row's range of ranks."""
    if np.isnan(row.rank):
        return ""
    return " to ".join(f"{each:.0f}" for each in dict.fromkeys([row.best_rank, row.worst_rank]))


def leaderboard_rows(findings: Findings, scores: Scores, average: str = "arithmetic") -> list[dict[str, object]]:
    ranking = findings.ranking(scores, average)
    untested = ranking.skills.entries.name[~ranking.is_tested].tolist()
    table = findings.leaderboard(scores, average)
    usual_width = (table["high"] - table["low"]).dropna().median()
    rows = []
    for row in table.itertuples():
        value, low, high = digits([row.value, row.low, row.high], usual_width)
        is_ranked = not np.isnan(row.rank)
        rows.append(
            {
                "rank": f"{row.rank:.0f}" if is_ranked else "",
                "model": row.model,
                "possible ranks": "untested" if row.model in untested else rank_text(row),
                "skill": value,
                interval_name(ranking.skills.question): low and f"[{low}, {high}]",
                "wins": f"{row.win_rate:.0%}" if is_ranked else "",
                "rows": f"{row.share:.0%}",
            }
        )
    return rows


def skill_text(ranking: Ranking) -> str:
    """What a leaderboard's skill is."""
    skills = ranking.skills
    mean = "geometric mean " if ranking.average == "geometric" else ""
    return plain(mean + quantity(ranking.scores) + against(skills) + direction(skills.question))


def leaderboard_text(findings: Findings, metric: str | None, average: str) -> str:
    scores = findings.part(metric)
    heading = f"skill: {skill_text(findings.ranking(scores, average))}, with each pair on the rows that both have"
    level = f"{100 * scores.own.question.confidence_level:g}%"
    footer = [f"the possible ranks hold for all models at once, with {level} confidence", *rows_and_labels(scores)]
    return "\n".join([heading, text_table(leaderboard_rows(findings, scores, average)), wrapped(footer)])
