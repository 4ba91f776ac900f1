"""Plots of a score along something: the horizon, an interval's level, or the looks of a monitor."""

import numpy as np
import pandas as pd

from overlapstats.evaluation import Evaluation
from overlapstats.multiple import Monitor
from overlapstats.report.axes import BLUE, GREY, Axes, as_text, date_axis, distinct_names, new_axes, quantity_of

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


def horizons(evaluation: Evaluation, ax: Axes = None) -> Axes:
    """The first metric by horizon, with its intervals: by steps ahead, or by outcome if there are several.

    Args:
        evaluation: A backtest's, or that of a factor with several forward returns.
        ax: The axes.
    """
    first = evaluation.parts[0]
    if first.source.layout.outcome is None:
        table = evaluation.by("step")
        along, ticks = table.iloc[:, 0], None
    else:
        table, ticks = evaluation.to_frame(), [each.layout.outcome for each in evaluation.sources]
        along = table["outcome"].map(ticks.index)
    question = first.tested.question
    shown = (table["metric"] == first.metric) & (table["baseline"].notna() == question.paired)
    ax = new_axes(ax, f"{quantity_of(first.tested)} by horizon", "steps ahead" if ticks is None else "outcome")
    ranked = np.argsort(-question.sign * first.tested.entries.value, kind="stable")[:_MOST_LINES]
    _lines(ax, table[shown], along[shown], list(first.tested.entries.name[ranked]))
    if ticks is None:
        ax.locator_params(axis="x", integer=True)
    else:
        ax.set_xticks(range(len(ticks)), [as_text(each, 12) for each in ticks])
    if question.null is not None:
        ax.axhline(question.null, color=GREY, linewidth=1)
    return ax


def coverage(evaluation: Evaluation, ax: Axes = None) -> Axes:
    """How often each model's intervals held the outcome, against their level, with its band.

    Args:
        evaluation: One with a coverage metric for each level, such as `["coverage:50", "coverage:90"]`.
        ax: The axes.
    """
    parts = [each.own for each in evaluation.parts if each.own.question.metric.key == "coverage"]
    if not parts:
        raise ValueError('evaluation has no coverage. Pass metrics such as ["coverage:50", "coverage:90"].')
    table = pd.concat([evaluation.rows[each].assign(level=each.question.null) for each in parts]).sort_values(
        "level", kind="stable"
    )
    ax = new_axes(ax, "Coverage against level", "stated level", "share of outcomes covered")
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    _lines(ax, table, table["level"])
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return ax


def monitor(watch: Monitor, ax: Axes = None) -> Axes:
    """The running score inside the band that holds at all looks, and the look that decided.

    Args:
        watch: What `monitor` returned.
        ax: The axes.
    """
    if not len(table := watch.to_frame()):
        raise ValueError("The monitor has no look yet, so there is nothing to plot. Wait for more steps.")
    ax, null = new_axes(ax, f"Running {quantity_of(watch.estimate)}"), watch.looks[-1].estimate.null
    # The first looks are so wide that they would flatten the rest.
    later = np.r_[table[["low", "high"]][2 * len(table) // 3 :].to_numpy().ravel(), table["value"], null]
    least, most = later[np.isfinite(later)].min(), later[np.isfinite(later)].max()
    least, most = least - 0.15 * (most - least), most + 0.15 * (most - least)
    band = (table[name].clip(least, most) for name in ("low", "high"))
    ax.fill_between(table["time"], *band, color=BLUE, alpha=0.15, linewidth=0, label="band for all looks")
    ax.plot(table["time"], table["value"], color=BLUE, label="score so far")
    if np.isfinite(null):
        ax.axhline(null, color=GREY, linewidth=1)
    if watch.decided_at is not None:
        ax.axvline(watch.decided_at, color="#d55e00", linewidth=1, label="decided")
    ax.set_ylim(least, most)
    ax.legend(frameon=False, fontsize="small")
    date_axis(ax, table["time"].dtype.kind == "M")
    return ax
