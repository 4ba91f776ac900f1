"""Questions about the groups of a breakdown: whether they differ, and whether a model wins in any or all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.evaluation.source import Scores
from overlapstats.evaluation.tabulate import adjust
from overlapstats.inference.engine import UNDEFINED, gather, solve
from overlapstats.inference.entries import Entries
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.influence import Linear
from overlapstats.inference.question import Question
from overlapstats.labels.steps import Overlap
from overlapstats.metrics import MEAN
from overlapstats.multiple.joint import joint_pvalues

MAX_CONTRASTS = 20_000
_COLUMNS = ["model", "value", "standard_error", "low", "high", "pvalue", "df", "n", "flags"]


def _minus(group: Linear, first: Linear) -> Linear:
    """One group's score less another's, on the steps of both. They may share dates, interleave or lie apart."""
    steps, places = np.unique(np.r_[group.overlap.starts, first.overlap.starts], return_inverse=True)
    influence, weights, length, ticks = np.zeros(len(steps)), np.zeros(len(steps)), *np.ones((2, len(steps)), np.int64)
    for sign, each, place in zip((1, -1), (group, first), np.split(places, [group.overlap.n]), strict=True):
        share = len(steps) / each.overlap.n
        influence[place] += sign * share * each.influence[0]
        weights[place] += share / 2 * (1 if each.weights is None else each.weights[0])
        assert each.overlap.ticks is not None
        length[place], ticks[place] = np.maximum(length[place], each.overlap.length), each.overlap.ticks
    overlap = Overlap.of(steps, length, ticks, group.overlap.clock)
    return Linear(group.value - first.value, influence[None], group.noise + first.noise, overlap, weights[None])


def _contrasts(estimate: Estimate) -> Estimate:
    entries, asked = estimate.entries, estimate.question
    # The two groups' means are both fitted, where one score has one.
    metric = replace(MEAN, name=asked.metric.name, fitted=2 * asked.metric.fitted + 1)
    question = Question(metric, confidence_level=asked.confidence_level, method=asked.method, over=asked.over)
    firsts = {entries.position[row]: row for row in np.flatnonzero(entries.group == 0)}
    parts = []
    for row in np.flatnonzero(entries.group > 0):
        pair = row, firsts[entries.position[row]]
        known = {name: getattr(entries, name)[[row]] for name in ("name", "baseline", "group", "position")}
        known["n"] = entries.n[list(pair)].sum(keepdims=True)
        group, first = (estimate.linear(int(each)) for each in pair)
        if group and first and entries.answered[list(pair)].all():
            parts += solve(question, _minus(group, first), **known)
        else:
            problem = entries.problem[pair[0]] or entries.problem[pair[1]] or UNDEFINED
            parts.append(Entries.of(1, value=entries.value[pair[0]] - entries.value[pair[1]], problem=problem, **known))
    return gather(question, parts)


def contrast_table(parts: list[Scores], column: str) -> pd.DataFrame:
    groups = parts[0].groups
    assert groups is not None
    wanted = [(each, estimate) for each in parts for estimate in filter(None, (each.own, each.differences))]
    count = sum(len(estimate.entries) for _, estimate in wanted)
    if len(groups) < 2 or count > MAX_CONTRASTS:
        raise ValueError(
            f"contrast needs at least two groups, and at most {MAX_CONTRASTS:,} scores in all; {column!r} has "
            f"{len(groups):,} groups and {count:,} scores. Choose another column."
        )
    found, frames = [_contrasts(estimate) for _, estimate in wanted], []
    for paired in (False, True):
        family = [
            (each, gaps) for (each, own), gaps in zip(wanted, found, strict=True) if own.question.paired == paired
        ]
        adjusted = iter(joint_pvalues([gaps for _, gaps in family]) if family else ())
        for each, gaps in family:
            assert each.groups is not None
            frame = gaps.to_frame()[_COLUMNS].assign(adjusted_pvalue=np.fromiter(adjusted, float, len(gaps.entries)))
            frame.insert(1, "metric", each.key)
            frame.insert(2, "baseline", pd.Series(gaps.entries.baseline, dtype=object))
            frame.insert(0, "minus", [each.groups[0]] * len(frame))
            frame.insert(
                0, f"by_{column}" if column in frame else column, np.asarray(each.groups.take(gaps.entries.group))
            )
            frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def across_table(parts: list[Scores]) -> pd.DataFrame:
    adjusted, rows = adjust(parts), []
    for each in parts:
        estimate, question = each.tested, each.tested.question
        if not question.tested or question.higher_is_better is None:
            continue
        entries = estimate.entries
        better = (entries.value - entries.null) * question.sign > 0
        one_sided = np.where(better, entries.pvalue / 2, 1 - entries.pvalue / 2)
        one_sided[entries.value == entries.null] = 1  # as a naive and a seasonal forecast are, one season ahead
        somewhere = np.where(better, adjusted[estimate].pvalues, 1 + 0 * entries.pvalue)
        for position in np.unique(entries.position):
            mine = entries.position == position
            # To win everywhere is to win in the weakest group, which needs no adjustment for their number.
            everywhere = np.max(one_sided[mine & (entries.n > 0)], initial=0)
            rows.append(
                {
                    "model": entries.name[mine][0],
                    "metric": each.key,
                    "baseline": entries.baseline[mine][0],
                    "groups": int((mine & (entries.n > 0)).sum()),
                    "better_in": int((somewhere[mine] <= question.alpha).sum()),
                    "any_pvalue": np.fmin.reduce(somewhere[mine]),
                    "every_pvalue": everywhere,
                }
            )
    if not rows:
        raise ValueError("across needs a metric with a direction, and a baseline or a no-skill value. Pass baseline=.")
    return pd.DataFrame(rows)
