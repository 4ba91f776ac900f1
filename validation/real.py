"""Coverage on real histories. A backtest is a random window, and the truth is the score over the whole history."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

import overlapstats as ovs
from validation import histories
from validation.harness import interval_score, seeded
from validation.methods import DEFAULT, OURS, PEERS

KINDS = {"signed": "signed scores", "level": "loss levels", "difference": "loss differences", "tie": "exact ties"}


def _judged(limits, truth, errors, columns):
    """Width and score are over the width of an oracle which knows the `errors` of every window."""
    (low, high), oracle = limits, np.diff(np.quantile(errors, [0.025, 0.975], axis=0), axis=0)[0]
    return {
        "coverage": 100 * np.mean((low <= truth) & (truth <= high)),
        "width": np.nanmedian((high - low) / oracle[columns]),
        "score": np.nanmean(interval_score(low, high, truth) / oracle[columns]),
        "found": 100 * np.mean(np.where(truth > 0, low > 0, high < 0)),
    }


def cell(history, task, n, windows, methods):
    rng, scores, steps = seeded("real", history, task.kind, task.name, task.horizon, n), task.scores, n // 2
    means, truth = histories.ahead(scores, n) / n, scores.mean(axis=0)
    case = {"history": history, "kind": task.kind, "task": task.name, "n": n, "h": task.horizon}

    def draw(length):
        starts, columns = rng.integers(length, size=windows), rng.integers(scores.shape[1], size=windows)
        rows = (starts + np.arange(n)[:, None]) % len(scores)
        varies = np.ptp(scores[rows, columns], axis=0) > 1e-9 * scores.std()  # a constant window gets no interval
        return starts[varies], rows[:, varies], columns[varies]

    _, rows, columns = draw(len(scores))
    estimate = ovs.mean(scores[rows, columns], horizon=task.horizon)
    limits = {DEFAULT: (estimate.low, estimate.high)}
    with warnings.catch_warnings(action="ignore"):
        limits |= {name: (OURS | PEERS)[name](scores[rows, columns], task.horizon) for name in methods}
    found = [case | {"method": name} | _judged(each, truth[columns], means, columns) for name, each in limits.items()]
    later = np.roll(histories.ahead(scores, steps) / steps, -n - task.horizon, axis=0)
    starts, rows, columns = draw(length := len(scores) - n - task.horizon - steps)
    predicted = ovs.mean(scores[rows, columns], horizon=task.horizon).prediction_interval(steps)
    return [
        *found,
        case | {"method": "future"} | _judged(predicted, later[starts, columns], (means - later)[:length], columns),
    ]


def _summary(cells):
    """For each method and kind of score: the mean coverage, and the geometric mean of the interval score."""

    def text(group):
        return f"{group.coverage.mean():.1f} ({stats.gmean(group.score):.2f})"

    table = cells.groupby(["method", "kind"], sort=False)[["coverage", "score"]].apply(text).unstack(sort=False)
    return table.reindex(index=cells["method"].unique(), columns=list(KINDS)).rename(columns=KINDS).reset_index()


def headline(cells):
    def column(kind, name, average=np.mean):
        return cells[cells.kind == kind].groupby("method", sort=False)[name].agg(average)

    rates = {
        "false findings": 100 - column("tie", "coverage"),
        "real differences found": column("difference", "found"),
        "coverage of differences": column("difference", "coverage"),
        "coverage of losses": column("level", "coverage"),
    }
    scores = {
        "interval score of differences": column("difference", "score", stats.gmean),
        "interval score of losses": column("level", "score", stats.gmean),
    }
    return pd.DataFrame(rates).map("{:.1f}".format).join(pd.DataFrame(scores).map("{:.2f}".format)).reset_index()


def plot(cells):
    from matplotlib.figure import Figure

    figure, names = Figure((9, 3.6), layout="constrained"), list(cells.method.unique())
    for ax, (kind, title) in zip(figure.subplots(1, len(KINDS), sharey=True), KINDS.items(), strict=True):
        for row, name in enumerate(names):
            coverage = cells.coverage[(cells.method == name) & (cells.kind == kind)]
            colour = "#0072b2" if name == DEFAULT else "#888888"
            ax.plot(
                coverage, row + np.linspace(-0.25, 0.25, len(coverage)), "o", markersize=2.5, alpha=0.5, color=colour
            )
            ax.plot(coverage.mean(), row, "|", markersize=22, color="black")
        ax.axvline(95, color="#d55e00", linewidth=1)
        ax.set(title=title, xlim=(0, 102), ylim=(len(names) - 0.5, -0.5))
        ax.set_yticks(range(len(names)), names)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "coverage of a 95% interval on real histories, per cent; a dot per task, a bar at their mean", size=10
    )
    return figure


def study(run):
    methods = (
        [] if run.quick else ["skfolio fixed-b", "arch prewhitened QS", "statsmodels Diebold-Mariano", "Independent()"]
    )
    cases = [
        (history, task, n, run.reps(150, 30), methods)
        for history, tasks in histories.everything()
        for task in tasks
        for n in task.sizes[: 1 if run.quick else None]
    ]
    cells = pd.DataFrame([row for rows in run.map(cell, cases) for row in rows])
    run.keep("real", cells)
    future, now = cells[cells.method == "future"], cells[cells.method != "future"]
    run.draw("real", plot, now)
    own = now[now.method == DEFAULT]
    found = now[now.kind == "difference"].groupby("method", sort=False).found.mean().map("{:.1f}".format)
    weakest = own.nsmallest(8, "coverage").round({"coverage": 0, "width": 2})
    return {
        "headline": headline(now),
        "real": _summary(now).assign(**{"differences found": found.to_numpy()}),
        "real-weakest": weakest[["history", "task", "kind", "n", "h", "coverage", "width"]],
        "future": _summary(future).assign(method="prediction_interval"),
    }
