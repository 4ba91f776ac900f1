"""Plots of a score along something else: the horizon, or an interval's level."""

import numpy as np
import pandas as pd

from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.tabulate import breakdown_table, rows_of, whole_table
from overlapstats.report.axes import GREY, Axes, as_text, distinct_names, new_axes, quantity_of

_MOST_LINES = 6


def _lines(ax: Axes, table: pd.DataFrame, along: pd.Series, models: list[object] | None = None) -> None:
    """Each model's values, with its intervals as a band."""
    models = models or list(dict.fromkeys(table["model"]))[:_MOST_LINES]
    for model, name in zip(models, distinct_names(models, 28), strict=True):
        mine = table["model"] == model
        (line,) = ax.plot(along[mine], table["value"][mine], ".-", linewidth=1.2, label=name)
        ax.fill_between(
            along[mine], table["low"][mine], table["high"][mine], color=line.get_color(), alpha=0.13, linewidth=0
        )
    ax.legend(frameon=False, fontsize="small")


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
    question = first.tested.question
    shown = (table["metric"] == first.metric) & (table["baseline"].notna() == question.paired)
    ax = new_axes(ax, f"{quantity_of(first.tested)} by horizon", "steps ahead" if ticks is None else "outcome")
    ranked = np.argsort(-question.sign * first.tested.figures.value, kind="stable")[:_MOST_LINES]
    _lines(ax, table[shown], along[shown], list(first.tested.entries.name[ranked]))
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
