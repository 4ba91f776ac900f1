"""Each plot draws on Matplotlib axes (new ones by default) and returns them."""

import math
from typing import Any

import numpy as np
from scipy import special

from overlapstats.inference.estimate import Estimate
from overlapstats.inference.flags import episode, lagged_products
from overlapstats.inference.influence import Linear
from overlapstats.inference.sensitivity import under
from overlapstats.labels.labels import Labels
from overlapstats.labels.steps import live_labels
from overlapstats.report.axes import BLUE, GREY, ORANGE, Axes, as_text, date_axis, distinct_names, new_axes, quantity_of
from overlapstats.report.curves import coverage, horizons, monitor
from overlapstats.report.estimates import direction, interval_name
from overlapstats.splits import SplitAudit, SplitterAudit
from overlapstats.support.inputs import Array, distinct
from overlapstats.variance import NeweyWest

__all__ = [
    "autocorrelation",
    "bandwidth",
    "coverage",
    "cumulative",
    "folds",
    "horizons",
    "intervals",
    "live",
    "monitor",
    "pvalues",
    "splits",
]

_REASONS = {"kept": BLUE, "test": "#009e73", "purged": "#d55e00", "embargoed": ORANGE, "unavailable": "#cc79a7"}
_MAX_POINTS = 2000


def _ranked(estimate: Estimate, most: int | None = None) -> Array:
    """The positions of the best entries that have a value. Coefficients keep their order."""
    value = estimate.entries.value
    order = (
        np.argsort(-estimate.question.sign * value, kind="stable")
        if estimate.question.entry == "model"
        else np.arange(len(value))
    )
    return order[~np.isnan(value[order])][:most]


def _best(estimate: Estimate) -> tuple[Estimate, Linear]:
    for position in _ranked(estimate):
        if estimate.entries.standard_error[position] > 0 and (linear := estimate.linear(position)):
            return estimate.take([position], single=True), linear
    raise ValueError("estimate holds no score per step to plot. Use the default method.")


def _thinned(n: int) -> Array:
    return np.unique(np.linspace(0, n - 1, min(n, _MAX_POINTS)).astype(int))


def intervals(estimate: Estimate, ax: Axes = None, *, most: int = 30, alpha: Array | None = None) -> Axes:
    """The best models' intervals, beside those that independent steps would give.

    Args:
        estimate: The models.
        ax: The axes.
        most: How many models to show.
        alpha: The bar that each model's p-value is held to in its family: the `threshold` of an evaluation's table.
            The intervals then exclude the null exactly where the adjusted test rejects it.
    """
    shown, question, entries = _ranked(estimate, most), estimate.question, estimate.entries
    part = f", best {len(shown)} of {len(entries):,}" if len(shown) < len(entries) else ""
    ax = new_axes(ax, f"{interval_name(question)}s{part}", quantity_of(estimate) + direction(question))
    rows, value = np.arange(len(shown)), entries.value[shown]
    low, high = (entries.low, entries.high) if alpha is None else estimate.limits(alpha)
    label = "allowing for dependence" if alpha is None else "allowing for dependence and for all the tests"
    ax.hlines(rows, low[shown], high[shown], color=BLUE, linewidth=2.5, label=label)
    reach = special.ndtri(1 - question.alpha / 2) * estimate.naive_error[shown]
    if question.in_time and np.isfinite(reach).any():
        ax.hlines(
            rows + 0.25, value - reach, value + reach, color=ORANGE, linewidth=2.5, label="naive: independent steps"
        )
    ax.plot(value, rows, "o", color=BLUE)
    if question.null is not None:
        ax.axvline(question.null, color=GREY, linewidth=1)
    elif question.tested:
        ax.plot(entries.null[shown], rows, "|", color=GREY, markersize=12, label="by chance")
    ax.set_yticks(rows, distinct_names(list(entries.name[shown]), 36))
    ax.set_ylim(len(shown) - 0.3, -0.7)
    ax.legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize="small")
    return ax


def cumulative(estimate: Estimate, ax: Axes = None, *, most: int = 6) -> Axes:
    """The running sum of the best models' scores or differences. A dominant episode of the first is shaded.

    Args:
        estimate: The models.
        ax: The axes.
        most: How many models to show.
    """
    estimate = estimate.excess if estimate.excess and estimate.question.paired else estimate
    best, first = _best(estimate)
    ax, shown = new_axes(ax, f"Cumulative {quantity_of(estimate)}"), _ranked(estimate, most)
    for position, name in zip(shown, distinct_names(list(estimate.entries.name[shown]), 28), strict=True):
        if linear := estimate.linear(position):
            gain = linear.influence[0] + linear.value[0] - np.nan_to_num(estimate.entries.null[position])
            kept = _thinned(linear.overlap.n)
            ax.plot(linear.overlap.times[kept], np.cumsum(gain)[kept], linewidth=1.2, label=name)
    start, window, share = episode(first.influence / best.standard_error, first.overlap.horizon)
    if share[0] > 0.5:
        ax.axvspan(*first.overlap.times[[start[0], start[0] + window - 1]], color=GREY, alpha=0.2, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.legend(frameon=False, fontsize="small")
    date_axis(ax, first.overlap.clock.dated)
    return ax


def autocorrelation(estimate: Estimate, ax: Axes = None) -> Axes:
    """The best model's autocorrelation, against the triangle that overlap alone gives its labels.

    Args:
        estimate: The models.
        ax: The axes.
    """
    best, linear = _best(estimate)
    ax = new_axes(ax, f"Autocorrelation: {as_text(best.names[0], 24)}", "lag, in steps")
    horizon, series = linear.overlap.horizon, linear.influence[0] / best.standard_error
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
    best, linear = _best(estimate)
    ax = new_axes(ax, f"Standard error: {as_text(best.names[0], 24)}", "Newey-West lags")
    lags = np.unique(np.linspace(0, min(max(8 * linear.overlap.horizon, 30), linear.overlap.n / 2), 20).astype(int))
    errors = [under(best, NeweyWest(lag)).standard_error for lag in lags]
    ax.plot(lags, errors, color=ORANGE, label="Newey-West")
    ax.axhline(best.standard_error, color=BLUE, label="reported")
    ax.set_ylim(0, 1.1 * np.nanmax([*errors, best.standard_error]))
    ax.legend(frameon=False, fontsize="small")
    return ax


def live(labels: Labels, ax: Axes = None) -> Any:
    """How many labels are live at each time.

    Args:
        labels: The labels.
        ax: The axes.
    """
    ax = new_axes(ax, "Live labels")
    edges, count = live_labels(labels.step, labels.stop)
    kept = _thinned(len(edges))
    ax.fill_between(
        labels.clock.show(labels.clock.time(edges[kept])), count[kept], step="post", color=BLUE, linewidth=0
    )
    ax.set_ylim(bottom=0)
    date_axis(ax, labels.clock.dated)
    return ax


def folds(table: Any, ax: Axes = None, *, models: list[Any] | None = None) -> Any:
    """Scores by fold, from `Evaluation.by("fold")`: its first metric, as differences if it has a baseline.

    By default it shows the first six models.

    Args:
        table: That frame.
        ax: The axes.
        models: The models to show.
    """
    table = table[table["metric"] == table["metric"].iloc[0]]
    paired = table["baseline"].notna()
    table, group = table[paired] if paired.any() else table, table.columns[0]
    ax = new_axes(
        ax,
        f"{as_text(table['metric'].iloc[0])}{' difference' * bool(paired.any())} by {as_text(group)}",
        as_text(group),
    )
    names = list(dict.fromkeys(table[group]))
    models = models or list(dict.fromkeys(table["model"]))[:6]
    for model, name in zip(models, distinct_names(models, 28), strict=True):
        rows = table[table["model"] == model]
        ax.plot([names.index(each) for each in rows[group]], rows["value"], ".-", linewidth=0.8, label=name)
    ticks = range(0, len(names), math.ceil(len(names) / 8))
    ax.set_xticks(ticks, [as_text(names[tick], 10) for tick in ticks])
    if paired.any():
        ax.axhline(0, color=GREY, linewidth=1)
    ax.legend(frameon=False, fontsize="small")
    return ax


def pvalues(table: Any, ax: Axes = None, *, confidence_level: float = 0.95) -> Any:
    """Raw and adjusted p-values against their bars, from the `to_frame()` of an audit or an evaluation.

    Args:
        table: That frame.
        ax: The axes.
        confidence_level: The level of the verdict.
    """
    ax = new_axes(ax, "Raw and adjusted p-values", "rank of the raw p-value")
    table = table.dropna(subset="adjusted_pvalue").sort_values("pvalue")
    kept = np.unique(np.geomspace(1, max(len(table), 1), _MAX_POINTS).round().astype(int))[: len(table)]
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


def splits(audit: SplitAudit | SplitterAudit, ax: Axes = None) -> Any:
    """Each fold's label intervals, stacked in a band and coloured by reason.

    Args:
        audit: The result of `audit_splitter` or `audit_split`.
        ax: The axes.
    """
    audits = audit.folds if isinstance(audit, SplitterAudit) else (audit,)
    ax, named = new_axes(ax, "Label intervals by fold", ylabel="fold"), set()
    labels = audits[0].labels
    rank, depth = distinct(labels.step)[1], math.ceil(1.3 * labels.overlap.horizon) + 1
    for number in range(0, len(audits), math.ceil(len(audits) / 50)):
        fold = audits[number]
        for reason, colour in _REASONS.items():
            if len(rows := getattr(fold, reason)):
                rows = rows[_thinned(len(rows))]
                start, end = (labels.clock.show(ticks[rows]) for ticks in labels.ticks[:2])
                height = number - 0.35 + 0.7 * (rank[rows] % depth) / depth
                ax.hlines(height, start, end, color=colour, linewidth=1.5, label=None if reason in named else reason)
                named.add(reason)
    ax.set_yticks(range(0, len(audits), math.ceil(len(audits) / 20)))
    ax.invert_yaxis()
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    date_axis(ax, labels.clock.dated)
    return ax
