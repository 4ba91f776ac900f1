"""Out-of-sample predictions from scikit-learn estimators."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.inputs import Array, floats, index_of, positions_in, require
from overlapstats.labels import Labels
from overlapstats.splits.audit import audit_splitter
from overlapstats.splits.base import Split, Splitter, count_rows, folds_of, labels_of_rows, overlap_for
from overlapstats.splits.walk_forward import WalkForward

_RESERVED = ("time", "end", "entity", "fold", "y", "train_mean")


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """Out-of-sample predictions with their labels. `predictions["ridge"]` is a column of `table`.

    Attributes:
        table: One row per tested row: time, end, entity (if any), fold, y, each model, and train_mean.
            Where folds share test rows, predictions are averaged, so no outcome counts twice.
        labels: The labels of those rows, for `score` and `compare`.
        models: The models' names.
        fits: One row per fold and model: the chosen parameters, the training and test rows, and the inner splits.
        paths: Where folds share test rows, one table for each pass through the sample.
    """

    table: Any
    labels: Labels
    models: list[str]
    fits: Any
    paths: tuple[Any, ...] = ()

    def __getitem__(self, columns: Any) -> Any:
        return self.table[columns]

    def __repr__(self) -> str:
        return f"{self.table}\n{self.labels}"


def _fit(
    task: tuple[int, str],
    estimator: Any,
    X: Any,
    y: Array,
    split: Split,
    inner: Any,
    search: dict[str, Any],
    binary: bool,
) -> tuple[Array, Any]:
    from sklearn.base import clone, is_classifier
    from sklearn.model_selection import GridSearchCV
    from sklearn.utils import _safe_indexing  # public despite its name: it is in scikit-learn's API reference

    train, test = split
    try:
        model = clone(estimator)
        if inner is not None:
            model = GridSearchCV(model, cv=inner, error_score="raise", **search)
        model.fit(_safe_indexing(X, train), y[train])
        rows = _safe_indexing(X, test)
        if is_classifier(model) and hasattr(model, "predict_proba") and binary:
            predicted = model.predict_proba(rows) @ model.classes_
        else:
            predicted = model.predict(rows)
        return floats("predictions", predicted).reshape(len(test)), getattr(model, "best_params_", None)
    except Exception as error:
        raise ValueError(f"Model {task[1]!r} failed in fold {task[0]}: {type(error).__name__}: {error}") from error


def cross_predict(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any,
    *,
    groups: Any = None,
    horizon: Any = None,
    labels: Labels | None = None,
    param_grid: Any = None,
    inner_cv: int = 3,
    scoring: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    allow_leaks: bool = False,
) -> Predictions:
    """Fit on each fold's training rows and predict its test rows.

    A classifier of 0 and 1 gives the probability of 1. A fit that fails raises an error that names its fold.

    Args:
        estimator: A scikit-learn estimator or pipeline, or a dict of them by name.
        cv: The splitter. One from another library also needs `horizon` or `labels`, and is audited.
        param_grid: Parameters to choose among in each fold, by a purged walk-forward inside its training
            rows. With a dict of estimators, a dict of grids by name.
        inner_cv: The number of those inner folds.
        scoring: scikit-learn's scorer for that choice.
        n_jobs: Parallel fits, through joblib.
        progress: Show a bar on standard error; by default when that is a terminal.
        allow_leaks: Fit even if the audit fails, to show what a leak does.

    Examples:
        >>> from sklearn.linear_model import Ridge
        >>> X = np.random.default_rng(0).normal(size=(120, 2))
        >>> found = cross_predict({"ridge": Ridge()}, X, X.sum(axis=1), WalkForward(horizon=5), groups=range(120))
        >>> list(found.table)
        ['time', 'end', 'fold', 'y', 'ridge', 'train_mean']
    """
    from joblib import Parallel, delayed
    from rich.console import Console
    from rich.progress import track

    require("sklearn", "sklearn")
    models = dict(estimator) if isinstance(estimator, Mapping) else {"prediction": estimator}
    grids = (param_grid or {}) if isinstance(estimator, Mapping) else {"prediction": param_grid}
    if not models or set(models) & set(_RESERVED) or not isinstance(grids, Mapping) or set(grids) - set(models):
        raise ValueError(
            f"estimator needs names other than {', '.join(_RESERVED)}, and param_grid must use those names; "
            f"got {list(models)} and {list(grids)}."
        )
    outcome = floats("y", y)
    if outcome.shape != (count_rows(X),):
        raise ValueError(f"y must be one column of X's {count_rows(X):,} rows; got shape {outcome.shape}.")
    own, index = horizon is None and labels is None, index_of(X)
    labels = labels_of_rows(*overlap_for(cv, horizon, labels), X, groups, y)
    if index is not None and index_of(y) is not None and (order := positions_in("y", y.index, index)) is not None:
        outcome = outcome[order]
    splits = folds_of(cv, labels, X, outcome, groups)
    trusted = allow_leaks or (own and isinstance(cv, Splitter))
    if not trusted and not (audit := audit_splitter(labels, splits)).passed:
        raise ValueError(
            f"cv leaks. Use WalkForward or PurgedKFold on these labels, or pass allow_leaks=True.\n{audit}"
        )
    nested = any(grids.values())
    inner = [list(WalkForward(inner_cv, labels=labels[train]).split()) if nested else [] for train, _ in splits]
    binary = bool(np.isin(outcome if labels.known is None else outcome[labels.known], (0, 1)).all())
    tasks = [(fold, name) for fold in range(len(splits)) for name in models]
    jobs = Parallel(n_jobs, return_as="generator")(
        delayed(_fit)(
            (fold, name),
            models[name],
            X,
            outcome,
            splits[fold],
            inner[fold] if grids.get(name) else None,
            {"param_grid": grids.get(name), "scoring": scoring},
            binary,
        )
        for fold, name in tasks
    )
    shown = sys.stderr.isatty() if progress is None else progress
    done = track(jobs, "Fitting", len(tasks), console=Console(stderr=True), transient=True) if shown else jobs
    fitted = dict(zip(tasks, done, strict=True))
    fits = [
        (
            fold,
            name,
            chosen,
            *splits[fold],
            [tuple(splits[fold][0][rows] for rows in pair) for pair in inner[fold]],
        )
        for (fold, name), (_, chosen) in fitted.items()
    ]
    folds = [
        pd.DataFrame(
            {
                "fold": fold,
                **{name: fitted[fold, name][0] for name in models},
                "train_mean": outcome[train].mean(),
            },
            index=test,
        )
        for fold, (train, test) in enumerate(splits)
    ]
    return _assemble(pd.concat(folds), labels, outcome, index, fits)


def _assemble(stacked: Any, labels: Labels, outcome: Array, index: Any, fits: list[Any]) -> Predictions:
    described = labels.to_frame().drop(columns="available").rename(columns={"start": "time"}).reset_index(drop=True)

    def table(predicted: Any) -> Any:
        frame = described.loc[predicted.index].assign(fold=predicted["fold"], y=outcome[predicted.index])
        frame = frame.join(predicted.drop(columns="fold"))
        return frame if index is None else frame.set_axis(index[frame.index])

    by_row, once, paths = stacked.groupby(level=0), stacked.sort_index(), []
    if not stacked.index.is_unique:
        visit = by_row.cumcount().to_numpy()
        paths = [table(stacked[visit == number].sort_index()) for number in range(visit.max() + 1)]
        # Rows tested by the same folds form one fold of the averaged table.
        once = by_row.mean().assign(fold=pd.factorize(by_row["fold"].agg(tuple))[0])
    result, tested = table(once), labels[once.index.to_numpy()]
    tested.index = result.index
    described_fits = pd.DataFrame(fits, columns=["fold", "model", "params", "train", "test", "inner"])
    return Predictions(result, tested, list(once.columns[1:-1]), described_fits, tuple(paths))
