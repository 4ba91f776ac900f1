"""Study 3: coverage for every metric, for irregular labels, for fold scores and for a whole walk-forward."""

import numpy as np
import pandas as pd
from scipy import special

import overlapstats as ovs
from overlapstats.variance.base import NoAnswer
from validation.harness import covers, per_cent, seeded
from validation.scenarios import ar1, garch_label, label, moving_sum, slow_signal

METRICS = ("mse", "rmse", "mae", "r2", "qlike", "pinball", "log_loss", "brier", "accuracy", "hit_rate", "auc")
METRICS += ("pearson", "spearman", "ic", "rank_ic", "sharpe", "icir", "spread:4", "mase", "rmsse", "mape", "smape")
METRICS += ("wape", "bias", "coverage:80", "interval_score:80", "wis", "crps", "precision", "recall", "f1")
METRICS += ("average_precision", "percent_bias", "scaled_wis", "crps:fair")
OF_CLASSES = ("log_loss", "brier", "accuracy", "auc", "precision", "recall", "f1", "average_precision")
LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]
TRAIN = np.sin(np.arange(50))
H = 10


def _sample(rng, metric, n, skill):
    """Outcomes, and two equally noisy forecasts of which the first has `skill`."""
    assets = 8 if metric in ("ic", "rank_ic", "icir", "spread:4") else 1
    signal, noise = (0.5 * slow_signal(rng, n, H, assets).ravel() for _ in range(2))
    y = label(rng, n, H, assets).ravel() + skill * signal
    if metric in ("qlike", "mape", "smape", "wape", "percent_bias"):
        y, signal, noise = np.exp(0.5 * y), np.exp(0.5 * signal), np.exp(0.5 * noise)
    if metric in OF_CLASSES:
        y, signal, noise = 1.0 * (y > 0), special.expit(signal), special.expit(noise)
    if metric in ("coverage:80", "interval_score:80", "wis", "scaled_wis", "crps", "crps:fair"):
        signal, noise = (
            {"model": pd.DataFrame(each[:, None] + special.ndtri(LEVELS), columns=LEVELS)} for each in (signal, noise)
        )
    return y, signal, noise, ovs.Labels(np.arange(n).repeat(assets), horizon=H)


def _both(metric, y, signal, noise, labels):
    options = {"labels": labels, "train": TRAIN}
    return ovs.score(y, signal, metric, **options)[0], ovs.compare(y, signal, noise, metric, **options)[0]


def _hits(truths, *sample):
    try:
        return [covers(each, truth) for each, truth in zip(_both(*sample), truths, strict=True)]
    except NoAnswer:  # such as the precision of a forecast that is never positive
        return [False, False]


def metric_coverage(metric, n, reps):
    row = {"metric": metric, "independent steps": n // H}
    for skill in (0, 1):
        rng = seeded("metric", metric, n, skill)
        # One sample a thousand times as long gives the true values.
        truths = [each.value for each in _both(metric, *_sample(rng, metric, min(1000, 2 * reps) * n, skill))]
        runs = [_hits(truths, metric, *_sample(rng, metric, n, skill)) for _ in range(reps)]
        for side, name in enumerate(("score", "difference")):
            hits = [each[side] for each in runs]
            row[f"{name}, {'skill' if skill else 'no skill'}"] = per_cent(hits)
    return row


def _on_walk(rng, start, end, columns):
    walk = rng.standard_normal((end.max() + 1, columns)).cumsum(axis=0)
    return walk[end] - walk[start], ovs.Labels(start, end=end)


def _barrier(rng, columns):
    walk = rng.standard_normal(1540).cumsum()
    paths = np.lib.stride_tricks.sliding_window_view(walk, 41) - walk[:1500, None]
    length = np.where((np.abs(paths) > 4).any(axis=1), (np.abs(paths) > 4).argmax(axis=1), 40)
    start = np.arange(1500)
    return np.sign(paths[start, length])[:, None], ovs.Labels(start, end=start + length)


def _mixed(rng, columns, transform=np.asarray):
    start = np.arange(3000)
    values, labels = _on_walk(rng, start, start + np.where(rng.random(3000) < 0.1, 100, 2), columns)
    return transform(values), labels


def _bursts(rng, columns):
    start = np.unique(rng.integers(0, 8000, 60)[:, None] + rng.integers(0, 30, (60, 15)))
    return _on_walk(rng, start, start + 20, columns)


def _gaps(rng, columns):
    start = np.r_[0:400, 5000:5300, 20000:20300]
    start = start[rng.random(1000) < 0.7]
    return _on_walk(rng, start, start + 20, columns)


def _nanoseconds(rng, columns):
    start = np.sort(rng.choice(20_000, 800, replace=False))
    values, _ = _on_walk(rng, start, start + 400, columns)
    return values, ovs.Labels(start * 10**9 + rng.integers(0, 1000, 800), end=(start + 400) * 10**9)


def _panel(rng, columns):
    time, entity = np.nonzero(np.arange(800)[:, None] >= np.r_[0, rng.integers(0, 750, 29)])
    values = label(rng, 800, 20, columns)[time] + label(rng, 800, 20, 30 * columns).reshape(800, 30, -1)[time, entity]
    return values, ovs.Labels(time, horizon=20, entity=entity)


LABELS = {
    "sign of barrier labels, 1 to 40 steps": _barrier,
    "90% of 2 steps, 10% of 100": _mixed,
    "sign of those": lambda rng, columns: _mixed(rng, columns, np.sign),
    "bursts of events": _bursts,
    "long gaps and 30% missing": _gaps,
    "nanosecond timestamps": _nanoseconds,
    "growing panel with a common factor": _panel,
}


def label_coverage(name, reps):
    rng, hits, sizes = seeded("labels", name), [], []
    while len(hits) < reps:
        values, labels = LABELS[name](rng, 20)
        hits += list(covers(ovs.mean(values, labels=labels)))
        sizes.append(labels.effective_sample_size())
    return name, round(np.mean(sizes)), per_cent(hits)


def fold_coverage(n_folds, size, reps):
    scores = label(seeded("folds", n_folds, size), n_folds * size, 20, reps).reshape(n_folds, size, -1).mean(axis=1)
    return (
        f"{n_folds} folds of {size} steps, h 20",
        n_folds * size // 20,
        per_cent(covers(ovs.fold_mean(scores, horizon=20, test_size=size))),
    )


def refit_coverage(reps):
    """A rolling regression on three useless features. The truth is the mean over all runs."""
    rng, n, runs = (
        seeded("refit"),
        1500,
        {"MSE": [], "hit rate": [], "correlation": [], "MSE minus the mean's (nested)": []},
    )
    labels = ovs.Labels(range(n), horizon=H)
    folds = list(ovs.WalkForward(max_train_size=500, test_size=100, labels=labels).split())
    for _ in range(reps):
        y, X = moving_sum(rng.standard_normal(n + H - 1), H), np.c_[np.ones(n), ar1(rng, n, 3, 0.95)]
        fitted = np.concatenate([X[test] @ np.linalg.lstsq(X[train], y[train])[0] for train, test in folds])
        average = np.concatenate([np.full(len(test), y[train].mean()) for train, test in folds])
        found = [ovs.score(y[500:], fitted, metric, horizon=H) for metric in ("mse", "hit_rate", "pearson")]
        for name, each in zip(runs, [*found, ovs.compare(y[500:], fitted, average, "mse", horizon=H)], strict=True):
            runs[name].append(each)
    truths = {name: np.mean([each.value for each in found]) for name, found in runs.items()}
    return [
        (f"refitted walk-forward: {name}", 100, per_cent([covers(each, truths[name]) for each in found]))
        for name, found in runs.items()
    ]


def heavy_coverage(reps):
    y = garch_label(seeded("heavy"), 1000, H, reps)
    return "MSE of GARCH labels (heavy tails)", 100, per_cent(covers(ovs.score(np.zeros(1000), y, "mse", horizon=H), 1))


def ratio_coverage(metric, reps):
    rng = seeded("ratio", metric)

    def ratio(n):
        y, signal, noise, labels = _sample(rng, metric, n, 1)
        return ovs.compare(y, signal, noise, metric, labels=labels, relative=True)

    truth = ratio(500_000).value
    return f"ratio of {metric} to a baseline's", 25, per_cent([covers(ratio(250), truth) for _ in range(reps)])


def short_coverage(n, h, rho, reps):
    x = moving_sum(ar1(seeded("short", n, h, rho), n + h - 1, reps, rho), h)
    return f"increments correlated at {rho}, h {h}", n // h, per_cent(covers(ovs.mean(x, horizon=h)))


def study(run):
    reps = run.reps(1000, 100)
    metrics = run.map(
        metric_coverage, [(metric, n, reps) for metric in METRICS for n in ([250] if run.quick else [250, 1000])]
    )
    rows = run.map(label_coverage, [(name, 2 * reps) for name in LABELS])
    rows += run.map(fold_coverage, [(*size, 2 * reps) for size in [(5, 250), (8, 100), (30, 20), (120, 5)]])
    rows += run.map(ratio_coverage, [(metric, reps) for metric in ("rmse", "mae")])
    rows += run.map(short_coverage, [(*case, 2 * reps) for case in [(120, 3, 0.4), (90, 2, 0.6), (250, 5, 0.85)]])
    rows += [*refit_coverage(reps), heavy_coverage(2 * reps)]
    return {
        "metrics": pd.DataFrame(metrics),
        "designs": pd.DataFrame(rows, columns=["design", "independent steps", "coverage"]),
    }
