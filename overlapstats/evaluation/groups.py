"""Questions about the groups of a breakdown: whether they differ, and whether a model wins in any or all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.engine.derived import contrast
from overlapstats.engine.entries import objects
from overlapstats.engine.fit import solve
from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import can_decide
from overlapstats.estimates.estimate import frame_of
from overlapstats.evaluation.findings import Findings, adjust
from overlapstats.evaluation.tabulate import described, with_groups

MAX_CONTRASTS = 20_000
_COLUMNS = ["model", "value", "standard_error", "low", "high", "pvalue", "df", "n", "flags"]


def _contrasts(solution: Solution) -> Solution:
    entries = solution.entries
    problems = solution.figures.problem
    firsts = {entries.position[row]: int(row) for row in np.flatnonzero(entries.group == 0)}
    fits = []
    for row in np.flatnonzero(entries.group > 0).tolist():
        first = firsts[entries.position[row]]
        gap = contrast(solution.influence_at(row), solution.influence_at(first))
        refusal = objects([problems[row] or problems[first]])
        fits.append(solve(replace(gap, entries=replace(gap.entries, refusal=refusal))))
    return Solution.of(fits)


def contrast_table(groups: Findings, column: str) -> pd.DataFrame:
    wanted = [(each, solution) for each in groups.parts for solution in each.solutions]
    n_groups = len(groups.parts[0].groups)
    count = sum(len(solution) for _, solution in wanted)
    if n_groups < 2 or count > MAX_CONTRASTS:
        raise ValueError(
            f"contrast needs at least two groups, and at most {MAX_CONTRASTS:,} scores in all; {column!r} has "
            f"{n_groups:,} groups and {count:,} scores. Choose another column."
        )
    frames = []
    for paired in (False, True):
        family = [(each, own, _contrasts(own)) for each, own in wanted if own.question.paired == paired]
        adjusted = adjust([gaps for _, _, gaps in family], groups.others_for(paired))
        for each, own, gaps in family:
            frame = frame_of(gaps)[_COLUMNS].assign(adjusted_pvalue=adjusted[gaps].pvalues)
            frame = described(frame, each, replace(gaps, question=own.question)).assign(metric=each.key)
            frame.insert(0, "minus", [each.groups[0]] * len(frame))
            frames.append(with_groups(frame, column, each, gaps))
    return pd.concat(frames, ignore_index=True)


def across_table(groups: Findings) -> pd.DataFrame:
    rows = []
    for each in groups.parts:
        solution = each.shown
        if not can_decide(solution):
            continue
        entries = solution.entries
        is_tie = solution.gains == 0  # as for a naive and a seasonal forecast, one season ahead
        is_behind = (solution.gains < 0) & ~np.isnan(solution.figures.pvalue)
        of_gain = np.where(is_tie | is_behind, 1, groups.pvalues(solution))
        for position in np.unique(entries.position):
            mine = (entries.position == position) & (entries.n > 0)
            first = np.argmax(entries.position == position)
            rows.append(
                {
                    "model": entries.name[first],
                    "metric": each.key,
                    "baseline": entries.baseline[first],
                    "groups": int(mine.sum()),
                    "better_in": int((of_gain[mine] <= solution.question.alpha).sum()),
                    "any_pvalue": np.fmin.reduce(of_gain[mine], initial=np.nan),
                    "every_pvalue": np.max(of_gain[mine]) if mine.any() else np.nan,
                }
            )
    if not rows:
        raise ValueError(
            "across needs a metric with a direction, and a baseline or a no-skill value. Pass baseline=, and leave "
            "out nested=True."
        )
    return pd.DataFrame(rows)
