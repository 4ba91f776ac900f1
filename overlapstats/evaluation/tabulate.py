"""Findings as frames: every figure, the groups of a breakdown, and a small table for a paper."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from overlapstats.engine.periods import win_rates
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import frame_of
from overlapstats.estimates.paper import PaperTable, Style
from overlapstats.estimates.words import against
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.source import Scores
from overlapstats.support.inputs import Array
from overlapstats.support.output import plain

MAX_COLUMNS = 200
_MOST_SETS = 100  # a breakdown into more groups than this, as by entity, gets no confidence sets


def _in_best_set(findings: Findings, scores: Scores) -> list[bool | None]:
    if scores.groups is None:
        sets = [findings.best_sets[scores]]
    else:
        count = len(scores.groups) if len(scores.groups) <= _MOST_SETS else 0
        sets = [findings.best_set(scores, group) for group in range(count)]
    known = {(group, name): False for group, each in enumerate(sets) if each for name in each.excluded}
    known |= {(group, name): True for group, each in enumerate(sets) if each for name in each.included}
    entries = scores.own.entries
    return list(map(known.get, zip(entries.group.tolist(), entries.name, strict=True)))


def _win_rates(differences: Solution) -> Array:
    """The share of the entities on which each model beats the baseline."""
    return differences.tested_by.gather(lambda fit: win_rates(fit.influence) if fit.influence.has_series else np.nan)


def described(frame: pd.DataFrame, scores: Scores, solution: Solution) -> pd.DataFrame:
    """A frame with a row for each entry, with what each is of after its first column."""
    question = solution.question
    kinds: dict[str, Hashable] = {"metric": scores.metric}
    if scores.source.roles.outcome is not None:
        kinds["outcome"] = scores.source.roles.outcome
    whose = pd.DataFrame(kinds, frame.index).assign(baseline=pd.Series(solution.entries.baseline, dtype=object))
    whose["against"] = pd.Series([question.quantity.against if question.paired else None] * len(frame), dtype=object)
    return pd.concat([frame.iloc[:, :1], whose, frame.iloc[:, 1:]], axis=1)


def rows_of(findings: Findings, scores: Scores, solution: Solution) -> pd.DataFrame:
    """One solution's rows of the table."""
    question = solution.question
    adjusted = findings.adjusted.get(solution)
    inside = [None] * len(solution) if question.paired else _in_best_set(findings, scores)
    more = {
        "omitted": solution.entries.omitted,
        "naive_standard_error": solution.naive_error,
        "adjusted_pvalue": np.nan if adjusted is None else adjusted.pvalues,
        "threshold": np.nan if adjusted is None else adjusted.thresholds,
        "in_confidence_set": pd.Series(inside, dtype=object),
    }
    if question.sampling.over != "time" and question.paired and question.has_direction:
        more["win_rate"] = _win_rates(solution)
    if scores.groups is None:
        in_time = question.sampling.over == "time" and not question.sampling.of_folds
        more["labels_effective_n"] = scores.timeline.independent_labels if in_time else np.nan
    return pd.concat([described(frame_of(solution), scores, solution), pd.DataFrame(more)], axis=1)


def whole_table(findings: Findings) -> pd.DataFrame:
    frames = [rows_of(findings, each, solution) for each in findings.parts for solution in each.solutions]
    return pd.concat(frames, ignore_index=True)


def with_groups(frame: pd.DataFrame, column: str, scores: Scores, solution: Solution) -> pd.DataFrame:
    frame.insert(
        0, f"by_{column}" if column in frame else column, np.asarray(scores.groups.take(solution.entries.group))
    )
    return frame


def breakdown_table(groups: Findings, column: str) -> pd.DataFrame:
    shown = [(each, solution) for each in groups.parts for solution in each.solutions]
    frames = [with_groups(rows_of(groups, each, solution), column, each, solution) for each, solution in shown]
    order = np.argsort(np.concatenate([solution.entries.group for _, solution in shown]), kind="stable")
    return pd.concat(frames, ignore_index=True).take(order).reset_index(drop=True)


def _text(group: Hashable) -> Hashable:
    return plain(group) if isinstance(group, str) else group


def _tests_allowed_for(findings: Findings, shown: list[Solution]) -> str:
    tested = [each for each in shown if np.isfinite(findings.pvalues(each)).any()]
    counts = {
        what: sum(int(np.isfinite(findings.pvalues(each)).sum()) for each in tested if each.question.paired == paired)
        for what, paired in (("comparisons", True), ("tests of no skill", False))
    }
    families = [f"all {count:,} {what} at once" for what, count in counts.items() if count]
    tests = ", and separately for ".join(families)
    return f"{tests}, with the other trials of family {plain(findings.audit.family)}" if findings.audit else tests


def _heading(scores: Scores, solution: Solution) -> str:
    outcome = scores.source.roles.outcome
    name = solution.question.quantity.name + ("" if outcome is None else f", {outcome}")
    return plain(name + against(solution, "/", "-"))


def _place(
    findings: Findings, by: tuple[str, ...], scores: Scores, solution: Solution, row: int
) -> tuple[tuple[Hashable, ...], Hashable]:
    """An entry's row and column in a paper's table."""
    model = plain(solution.entries.name[row])
    if not by:
        return (model,), _heading(scores, solution)
    group = scores.groups[solution.entries.group[row]]
    *block, column = map(_text, group if len(by) == 2 else [group])
    return (*block, model), column if len(findings.parts) == 1 else f"{_heading(scores, solution)}, {column}"


def paper_table(findings: Findings, by: tuple[str, ...], style: Style) -> PaperTable:
    """`findings` are those within the groups of `by`. Its last name makes columns, and another makes blocks of rows."""
    columns: dict[Hashable, dict[tuple[Hashable, ...], str]] = {}
    shown = [(each, solution) for each in findings.parts for solution in ([each.shown] if by else each.solutions)]
    for each, solution in shown:
        if by and len(each.groups) > MAX_COLUMNS:
            raise ValueError(f"A table takes at most {MAX_COLUMNS} groups; {by} has {len(each.groups):,}. Use by().")
        pvalues = findings.pvalues(solution) if style.adjusted else solution.figures.pvalue
        for entry, cell in enumerate(style.cells(solution, pvalues)):
            row, column = _place(findings, by, each, solution, entry)
            columns.setdefault(column, {})[row] = cell
    rows = list(dict.fromkeys(row for cells in columns.values() for row in cells))
    index = pd.DataFrame(rows, columns=[*by[:-1], "model"]).set_index([*by[:-1], "model"]).index
    table = pd.DataFrame({title: [cells.get(row, "") for row in rows] for title, cells in columns.items()}, index)
    tests = _tests_allowed_for(findings, [solution for _, solution in shown]) if style.adjusted else ""
    found = style.noted(table.rename_axis(columns=by[-1] if by else None), [shown[-1][1].question], tests)
    if by and len(shown) == 1:
        found.note = f"Each cell is {_heading(*shown[0])}, by {plain(by[-1])}. {found.note}".strip()
    return found
