"""Each plot draws on Matplotlib axes (new ones by default) and returns them."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.engine.flags import episode, lagged_products
from overlapstats.engine.periods import running_gain
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate, solution_of
from overlapstats.estimates.words import direction, interval_name
from overlapstats.labels.labels import Labels
from overlapstats.labels.steps import live_labels
from overlapstats.multiple.monitor import Monitor
from overlapstats.report.axes import (
    BLUE,
    GREY,
    MAX_POINTS,
    ORANGE,
    Axes,
    as_text,
    date_axis,
    distinct_names,
    new_axes,
    quantity_of,
    thinned,
)
from overlapstats.scoring.sensitivity import solved_under
from overlapstats.splits import SplitAudit, SplitterAudit
from overlapstats.support.inputs import Array, distinct
from overlapstats.variance import NeweyWest

_REASONS = {"kept": BLUE, "test": "#009e73", "purged": "#d55e00", "embargoed": ORANGE, "unavailable": "#cc79a7"}


def _ranked(solution: Solution) -> Solution:
    """The entries that have a value, best first. Coefficients keep their order."""
    value = solution.figures.value
    order = np.arange(len(value))
    if solution.question.quantity.entry == "model":
        order = np.argsort(-solution.question.sign * value, kind="stable")
    return solution.take(order[~np.isnan(value[order])])


def _best(solution: Solution) -> Solution:
    ranked = _ranked(solution)
    if not ranked.has_error.any():
        raise ValueError("estimate holds no score per step to plot. Use the default method.")
    return ranked.take([int(ranked.has_error.argmax())])


def intervals(estimate: Estimate, ax: Axes = None, *, most: int = 30, alpha: Array | None = None) -> Axes:
    """The best models' intervals, beside those that independent steps would give.

    Args:
        estimate: The models.
        ax: The axes.
        most: How many models to show.
        alpha: The bar that each model's p-value is held to in its family: the `threshold` of an evaluation's table.
            The intervals then exclude the null exactly where the adjusted test rejects it.
    """
    solution = solution_of(estimate)
    if alpha is not None:
        low, high = solution.limits(alpha)
        solution = replace(solution, figures=replace(solution.figures, low=low, high=high))
    shown = _ranked(solution).take(slice(most))
    question = shown.question
    figures = shown.figures
    part = f", best {len(shown)} of {len(solution):,}" if len(shown) < len(solution) else ""
    ax = new_axes(ax, f"{interval_name(question)}s{part}", quantity_of(solution) + direction(question))
    rows = np.arange(len(shown))
    label = "allowing for dependence" if alpha is None else "allowing for dependence and for all the tests"
    ax.hlines(rows, figures.low, figures.high, color=BLUE, linewidth=2.5, label=label)
    reach = special.ndtri(1 - question.alpha / 2) * shown.naive_error
    if question.in_time and np.isfinite(reach).any():
        naive = (figures.value - reach, figures.value + reach)
        ax.hlines(rows + 0.25, *naive, color=ORANGE, linewidth=2.5, label="naive: independent steps")
    ax.plot(figures.value, rows, "o", color=BLUE)
    if question.quantity.by_chance:
        ax.plot(figures.null, rows, "|", color=GREY, markersize=12, label="by chance")
    elif solution.is_tested:
        ax.axvline(question.quantity.null, color=GREY, linewidth=1)
    ax.set_yticks(rows, distinct_names(shown.names, 28))
    ax.set_ylim(len(shown) * 1.2 + 0.4, -0.7)  # with room for the legend
    ax.legend(frameon=False, loc="lower left", fontsize="small")
    return ax


def cumulative(estimate: Estimate, ax: Axes = None, *, most: int = 6) -> Axes:
    """The running sum of the best models' scores or differences. A dominant episode of the first is shaded.

    Args:
        estimate: The models.
        ax: The axes.
        most: How many models to show.
    """
    solution = solution_of(estimate)
    solution = solution.tested_by if solution.question.paired else solution
    best = _best(solution)
    ax = new_axes(ax, f"Cumulative {quantity_of(solution)}")
    shown = _ranked(solution.take(solution.has_series)).take(slice(most))
    for position, name in enumerate(distinct_names(shown.names, 28)):
        influence = shown.influence_at(position)
        steps, gain = running_gain(influence)
        kept = thinned(len(steps))
        ax.plot(influence.overlap.times[steps[kept]], influence.question.sign * gain[kept], linewidth=1.2, label=name)
    first = best.influence_at()
    start, window, share = episode(first.series / best.figures.standard_error, first.overlap.horizon)
    if share[0] > 0.5:
        ax.axvspan(*first.overlap.times[[start[0], start[0] + window - 1]], color=GREY, alpha=0.2, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=1)
    part = f"best {len(shown)} of {len(solution):,}" if len(shown) < len(solution) else None
    ax.legend(frameon=False, fontsize="small", title=part, title_fontsize="small")
    date_axis(ax, first.overlap.clock.dated)
    return ax


def autocorrelation(estimate: Estimate, ax: Axes = None) -> Axes:
    """The best model's autocorrelation, against the triangle that overlap alone gives its labels.

    Args:
        estimate: The models.
        ax: The axes.
    """
    best = _best(solution_of(estimate))
    influence = best.influence_at()
    ax = new_axes(ax, f"Autocorrelation: {as_text(best.names[0], 24)}", "lag, in steps")
    horizon = influence.overlap.horizon
    series = influence.series[0] / best.figures.standard_error
    lags = np.arange(min(max(math.ceil(4 * horizon), 20), len(series)))
    products = lagged_products(series)[lags]
    ax.plot(lags, products / products[0], color=BLUE, label="this score")
    ax.plot(lags, np.maximum(1 - lags / horizon, 0), "--", color=ORANGE, label="overlap alone")
    ax.axhline(0, color=GREY, linewidth=1)
    ax.legend(frameon=False, fontsize="small")
    return ax


def bandwidth(estimate: Estimate, ax: Axes = None) -> Axes:
    """The best model's Newey-West error at each number of lags, against the reported error.

    Args:
        estimate: The models.
        ax: The axes.
    """
    best = _best(solution_of(estimate))
    influence = best.influence_at()
    ax = new_axes(ax, f"Standard error: {as_text(best.names[0], 24)}", "Newey-West lags")
    lags = np.unique(
        np.linspace(0, min(max(8 * influence.overlap.horizon, 30), influence.overlap.n / 2), 20).astype(int)
    )
    errors = [solved_under(best, NeweyWest(lag)).figures.standard_error[0] for lag in lags]
    ax.plot(lags, errors, color=ORANGE, label="Newey-West")
    ax.axhline(best.figures.standard_error[0], color=BLUE, label="reported")
    ax.set_ylim(0, 1.1 * np.nanmax([*errors, best.figures.standard_error[0]]))
    ax.legend(frameon=False, fontsize="small")
    return ax


def live(labels: Labels, ax: Axes = None) -> Axes:
    """How many labels are live at each time.

    Args:
        labels: The labels.
        ax: The axes.
    """
    ax = new_axes(ax, "Live labels")
    edges, count = live_labels(labels.step, labels.stop)
    kept = thinned(len(edges))
    ax.fill_between(
        labels.clock.show(labels.clock.time(edges[kept])), count[kept], step="post", color=BLUE, linewidth=0
    )
    ax.set_ylim(bottom=0)
    date_axis(ax, labels.clock.dated)
    return ax


def folds(table: pd.DataFrame, ax: Axes = None, *, models: list[Hashable] | None = None) -> Axes:
    """Scores by fold, from `Evaluation.by("fold")`: its first metric, against the baseline if it has one.

    By default it shows the first six models.

    Args:
        table: That frame.
        ax: The axes.
        models: The models to show.
    """
    table = table[table["metric"] == table["metric"].iloc[0]]
    paired = table["baseline"].notna()
    table, group = table[paired] if paired.any() else table, table.columns[0]
    against = table["against"].iloc[0] if paired.any() else ""
    title = " ".join(filter(None, [as_text(table["metric"].iloc[0]), against, "by", as_text(group)]))
    ax = new_axes(ax, title, as_text(group))
    names = list(dict.fromkeys(table[group]))
    models = models or list(dict.fromkeys(table["model"]))[:6]
    for model, name in zip(models, distinct_names(models, 28), strict=True):
        rows = table[table["model"] == model]
        ax.plot([names.index(each) for each in rows[group]], rows["value"], ".-", linewidth=0.8, label=name)
    ticks = range(0, len(names), math.ceil(len(names) / 8))
    ax.set_xticks(ticks, [as_text(names[tick], 10) for tick in ticks])
    if against:
        ax.axhline(1 if against == "ratio" else 0, color=GREY, linewidth=1)
    ax.legend(frameon=False, fontsize="small")
    return ax


def pvalues(table: pd.DataFrame, ax: Axes = None, *, confidence_level: float = 0.95) -> Axes:
    """Raw and adjusted p-values against their bars, from the `to_frame()` of an audit or an evaluation.

    Args:
        table: That frame.
        ax: The axes.
        confidence_level: The level of the verdict.
    """
    ax = new_axes(ax, "Raw and adjusted p-values", "rank of the raw p-value")
    table = table.dropna(subset="adjusted_pvalue").sort_values("pvalue")
    kept = np.unique(np.geomspace(1, max(len(table), 1), MAX_POINTS).round().astype(int))[: len(table)]
    table = table.iloc[kept - 1]
    ax.plot(kept, table["pvalue"].clip(1e-12), "o", color=ORANGE, markersize=4, label="raw")
    ax.plot(kept, table["adjusted_pvalue"].clip(1e-12), "s", color=BLUE, markersize=4, label="adjusted")
    if "threshold" in table:
        ax.plot(kept, table["threshold"], "--", color=ORANGE, label="bar for raw")
    ax.axhline(1 - confidence_level, color=BLUE, linestyle="--", label="bar for adjusted")
    ax.set(yscale="log", xscale="log" if len(table) > 100 else "linear")
    if len(table) <= 100:
        ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return ax


def splits(audit: SplitAudit | SplitterAudit, ax: Axes = None) -> Axes:
    """Each fold's label intervals, stacked in a band and coloured by reason.

    Args:
        audit: The result of `audit_splitter` or `audit_split`.
        ax: The axes.
    """
    audits = audit.folds if isinstance(audit, SplitterAudit) else (audit,)
    ax = new_axes(ax, "Label intervals by fold", ylabel="fold")
    named = set()
    labels = audits[0].labels
    rank = distinct(labels.step)[1]
    depth = math.ceil(1.3 * labels.overlap.horizon) + 1
    for number in range(0, len(audits), math.ceil(len(audits) / 50)):
        fold = audits[number]
        for reason, colour in _REASONS.items():
            rows = getattr(fold, reason)
            if len(rows):
                rows = rows[thinned(len(rows))]
                start, end = (labels.clock.show(ticks[rows]) for ticks in labels.ticks[:2])
                height = number - 0.35 + 0.7 * (rank[rows] % depth) / depth
                ax.hlines(height, start, end, color=colour, linewidth=1.5, label=None if reason in named else reason)
                named.add(reason)
    ax.set_yticks(range(0, len(audits), math.ceil(len(audits) / 20)))
    ax.invert_yaxis()
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    date_axis(ax, labels.clock.dated)
    return ax


def monitor(watch: Monitor, ax: Axes = None) -> Axes:
    """The running score inside the band that holds at all looks, and the look that decided.

    Args:
        watch: What `monitor` returned.
        ax: The axes.
    """
    table = watch.to_frame()
    if not len(table):
        raise ValueError("The monitor has no look yet, so there is nothing to plot. Wait for more steps.")
    ax = new_axes(ax, f"Running {quantity_of(solution_of(watch.estimate))}")
    null = watch.looks[-1].found.figures.null[0]
    # The first looks are so wide that they would flatten the rest.
    later = np.r_[table[["low", "high"]][2 * len(table) // 3 :].to_numpy().ravel(), table["value"], null]
    least = later[np.isfinite(later)].min()
    most = later[np.isfinite(later)].max()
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
