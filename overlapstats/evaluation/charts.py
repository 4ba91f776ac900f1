"""Plots of an evaluation: its leaderboard, and its scores by horizon or by an interval's level."""

import textwrap
from collections.abc import Hashable

import numpy as np
import pandas as pd

from overlapstats.engine.periods import is_mean, running_gain
from overlapstats.engine.solution import Solution
from overlapstats.estimates.words import interval_name
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.leaders import best_first
from overlapstats.evaluation.summary import rank_text, skill_text
from overlapstats.evaluation.tabulate import breakdown_table, rows_of, whole_table
from overlapstats.report.axes import (
    BLUE,
    GREY,
    Axes,
    as_text,
    date_axis,
    distinct_names,
    log_axis,
    new_axes,
    quantity_of,
    thinned,
)
from overlapstats.support.inputs import Array

_MOST_LINES = 6
_FAR = 12  # times the usual distance from the baseline; such a skill would squeeze all the others together
_WIDE_RATIOS = 4  # ratios that span more than this factor get a log scale


def _lines(ax: Axes, table: pd.DataFrame, along: pd.Series, models: list[Hashable] | None = None) -> None:
    """Each model's values, with its intervals as a band."""
    every = models or list(dict.fromkeys(table["model"]))
    models = every[:_MOST_LINES]
    for model, name in zip(models, distinct_names(models, 28), strict=True):
        mine = table["model"] == model
        (line,) = ax.plot(along[mine], table["value"][mine], ".-", linewidth=1.2, label=name)
        ax.fill_between(
            along[mine], table["low"][mine], table["high"][mine], color=line.get_color(), alpha=0.13, linewidth=0
        )
    part = f"{len(models)} of {len(every):,} models" if len(models) < len(every) else None
    ax.legend(frameon=False, fontsize="small", title=part, title_fontsize="small")


def horizons(findings: Findings, ax: Axes = None) -> Axes:
    first = findings.parts[0]
    if first.source.roles.outcome is None:
        table = breakdown_table(findings.by("step"), "step")
        along = table.iloc[:, 0]
        ticks = None
    else:
        table = whole_table(findings)
        ticks = [each.roles.outcome for each in findings.sources]
        along = table["outcome"].map(ticks.index)
    question = first.shown.question
    shown = (table["metric"] == first.metric) & (table["baseline"].notna() == question.paired)
    ax = new_axes(ax, f"{quantity_of(first.shown)} by horizon", "steps ahead" if ticks is None else "outcome")
    _lines(ax, table[shown], along[shown], [name for name in best_first(findings, first) if name in first.shown.names])
    if ticks is None:
        ax.locator_params(axis="x", integer=True)
    else:
        ax.set_xticks(range(len(ticks)), [as_text(each, 12) for each in ticks])
    if question.quantity.null is not None:
        ax.axhline(question.quantity.null, color=GREY, linewidth=1)
    return ax


def coverage(findings: Findings, ax: Axes = None) -> Axes:
    parts = [each for each in findings.parts if each.own.question.quantity.key == "coverage"]
    if not parts:
        raise ValueError('evaluation has no coverage. Pass metrics such as ["coverage:50", "coverage:90"].')
    frames = [rows_of(findings, each, each.own).assign(level=each.own.question.quantity.null) for each in parts]
    table = pd.concat(frames).sort_values("level", kind="stable")
    ax = new_axes(ax, "Coverage against level", "stated level", "share of outcomes covered")
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    _lines(ax, table, table["level"])
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return ax


def _view(table: pd.DataFrame, null: float, is_ratio: bool) -> Array:
    """The axis' limits: every skill that is no far outlier, and the intervals as far as twice the usual one reaches."""
    value, low, high = (np.log(table[name]) if is_ratio else table[name] for name in ("value", "low", "high"))
    origin = np.log(null) if is_ratio else null
    is_near = (value - value.median()).abs() <= _FAR * (value - origin).abs().median()
    points = np.r_[value[is_near], origin]
    reach = 2 * np.nan_to_num((high - low).dropna().median())
    least = np.nanmin([*points, *np.maximum(low[is_near], points.min() - reach)])
    most = np.nanmax([*points, *np.minimum(high[is_near], points.max() + reach)])
    limits = np.array([least, most]) + np.array([-0.05, 0.05]) * (most - least or 1)
    return np.asarray(np.exp(limits) if is_ratio else limits)


def leaderboard(
    findings: Findings, ax: Axes = None, metric: str | None = None, average: str = "arithmetic", most: int = 60
) -> Axes:
    scores = findings.part(metric)
    ranking = findings.ranking(scores, average)
    quantity = ranking.skills.question.quantity
    every = findings.leaderboard(scores, average).dropna(subset="value")
    table = every.head(most)
    is_new = ax is None
    part = f", best {len(table)} of {len(every):,}" if len(table) < len(every) else ""
    ax = new_axes(
        ax,
        f"Skill, {interval_name(ranking.skills.question)}{part}",
        textwrap.fill(as_text(skill_text(ranking), 120), 44),
    )
    if is_new:
        ax.figure.set_size_inches(8, height_of(len(table)))
    rows = np.arange(len(table))
    null = quantity.null or 0.0
    left, right = _view(table, null, quantity.against == "ratio")
    is_claimed = table["low"].notna() | (table["value"] == null)
    colours = np.where((table["best_rank"] == 1) & is_claimed, BLUE, GREY)
    ax.hlines(rows, table["low"].clip(left, right), table["high"].clip(left, right), colors=colours, linewidth=2)
    ax.scatter(table["value"], rows, s=22, c=np.where(is_claimed, colours, "white"), edgecolors=colours, zorder=3)
    reach = table[["value", "low", "high"]]
    for is_cut, edge, marker in ((reach.min(axis=1) < left, left, "<"), (reach.max(axis=1) > right, right, ">")):
        ax.scatter(np.full(is_cut.sum(), edge), rows[is_cut], s=22, c=colours[is_cut], marker=marker, clip_on=False)
    ax.axvline(null, color=GREY, linewidth=1)
    if quantity.against == "ratio" and right > _WIDE_RATIOS * left:
        log_axis(ax)
    ax.set(xlim=(left, right), ylim=(len(table) - 0.4, -0.6))
    ax.set_yticks(rows, distinct_names(list(table["model"]), 24))
    untested = ranking.skills.entries.name[~ranking.is_tested].tolist()
    ranks = ax.secondary_yaxis("right")
    ranks.set_yticks(rows, ["untested" if row.model in untested else rank_text(row) for row in table.itertuples()])
    ranks.tick_params(length=0, pad=7)
    ranks.spines["right"].set_visible(False)
    ranks.set_ylabel("possible ranks (blue: may be first)" if len(table) > 6 else "possible ranks")
    return ax


def gain(best: Solution, ax: Axes = None) -> Axes:
    """One model's running gain over its baseline or over no skill. For a loss, it is a share of the baseline's."""
    influence = best.tested_by.influence_at()
    rival = as_text(best.entries.baseline[0], 16) if best.question.paired else "no skill"
    ax = new_axes(ax, f"Running gain of {as_text(best.names[0], 16)} over {rival}")
    steps, running = running_gain(influence)
    running /= influence.overlap.n
    baseline = influence.entries.baseline_value[0]
    if best.question.sign < 0 and baseline > 0 and is_mean(influence):
        running /= baseline
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        ax.set_ylabel(f"share of {rival}'s {'squared error' if best.question.quantity.of_roots else 'whole loss'}")
    kept = thinned(len(steps))
    ax.plot(influence.overlap.times[steps[kept]], running[kept], color=BLUE, linewidth=1.4)
    ax.axhline(0, color=GREY, linewidth=1)
    date_axis(ax, influence.overlap.clock.dated)
    return ax


def height_of(n_models: int) -> float:
    """In inches, for a chart with a line for each."""
    return 1.2 + 0.21 * n_models
