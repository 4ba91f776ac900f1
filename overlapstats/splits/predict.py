"""Out-of-sample predictions from scikit-learn estimators."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels
from overlapstats.splits.audit import audit_splitter
from overlapstats.splits.base import Split, Splitter, count_rows, folds_of, labels_of_rows, overlap_for
from overlapstats.splits.walk_forward import WalkForward
from overlapstats.support.inputs import Array, Column, Table, floats, index_of, positions_in, require

_RESERVED = ("time", "end", "entity", "fold", "y", "train_mean")


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """Out-of-sample predictions with their labels. `predictions["ridge"]` is a column of `table`.

    Attributes:
        table: One row per tested row: time, end, entity (if any), fold, y, each model, and train_mean.
            Where folds share test rows, predictions are averaged, so no outcome counts twice.
        labels: The labels of those rows, for `score` and `compare`.
        models: The models' names.
        fits: One row per fold and model: the chosen parameters, the training and test rows, the inner splits and,
            if asked for, the fitted estimator.
        paths: Where folds share test rows, one table for each pass through the sample.
        classes: For classifiers, the classes in sorted order. Two classes, and classes that are not numbers,
            appear in the tables as their positions in this list.
        probabilities: For each classifier that gives them, and for train_mean, a table with a column per class.
    """

    table: pd.DataFrame
    labels: Labels
    models: list[str]
    fits: pd.DataFrame
    paths: tuple[pd.DataFrame, ...] = ()
    classes: list[Any] | None = None
    probabilities: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __getitem__(self, columns: Any) -> Any:
        return self.table[columns]

    def __repr__(self) -> str:
        return f"{self.table}\n{self.labels}"


@dataclass(frozen=True)
class _Outcome:
    """`given` is what estimators are fitted to, and `numbers` what the table shows. `codes` stand for `classes`."""

    given: Array
    numbers: Array
    classes: Array | None = None
    codes: Array | None = None

    def baseline(self, train: Array, weights: Array | None, as_classes: bool) -> Array:
        """The training rows' mean, or each class's share of them."""
        values = self.given[train, None] == self.classes if as_classes else self.numbers[train, None]
        return np.asarray(np.average(values, axis=0, weights=None if weights is None else weights[train]))

    def column(self, outputs: Array, are_votes: bool) -> Array:
        """One number per row: a regression's output, the probability of the second class, or the likeliest class."""
        if outputs.shape[1] == 1 or (outputs.shape[1] == 2 and not are_votes):
            return outputs[:, -1]
        assert self.codes is not None
        return np.asarray(self.codes[outputs.argmax(axis=1)])


def _read_outcome(y: Column | None, kinds: set[bool], known: Array | None) -> _Outcome:
    """`kinds` says, for the estimators, whether they are classifiers."""
    if True not in kinds:
        numbers = floats("y", y)
        return _Outcome(numbers, numbers)
    given = np.asarray(y)
    usable = ~pd.isna(given) if known is None else known
    classes = np.array(sorted(pd.unique(given[usable & ~pd.isna(given)])))
    if classes.dtype.kind in "fiub" and (len(classes) > 2 or False in kinds):
        numbers = floats("y", y)
        return _Outcome(numbers, numbers, classes, classes.astype(float))
    positions = pd.Index(classes).get_indexer(given)
    given = classes[positions] if usable.all() and positions.min() >= 0 else given
    return _Outcome(given, np.where(positions < 0, np.nan, positions), classes, np.arange(len(classes), dtype=float))


class _Fit(NamedTuple):
    """`outputs` has one column, or one per class: probabilities, or else votes."""

    outputs: Array
    are_votes: bool
    params: dict[str, Any] | None
    estimator: Any


def _weight_argument(model: Any) -> str:
    """A pipeline takes weights under its last step's name, unless scikit-learn routes them."""
    from sklearn import get_config

    if not hasattr(model, "steps") or get_config()["enable_metadata_routing"]:
        return "sample_weight"
    return f"{model.steps[-1][0]}__{_weight_argument(model.steps[-1][1])}"


def _fit(
    where: str,
    estimator: Any,
    X: Table | None,
    y: _Outcome,
    weights: Array | None,
    split: Split,
    search: dict[str, Any],
) -> _Fit:
    from sklearn.base import clone, is_classifier
    from sklearn.model_selection import GridSearchCV
    from sklearn.utils import _safe_indexing  # public despite its name: it is in scikit-learn's API reference

    train, test = split
    try:
        model = clone(estimator)
        options = {} if weights is None else {_weight_argument(model): weights[train]}
        if search["param_grid"]:
            model = GridSearchCV(model, error_score="raise", **search)
        model.fit(_safe_indexing(X, train), y.given[train], **options)
        rows = _safe_indexing(X, test)
        are_votes = is_classifier(model) and not hasattr(model, "predict_proba")
        if not is_classifier(model):
            outputs = floats("predictions", model.predict(rows)).reshape(len(test), 1)
        elif are_votes:
            outputs = 1.0 * (np.reshape(model.predict(rows), (-1, 1)) == y.classes)
        else:  # a fold may lack a class
            outputs = model.predict_proba(rows) @ (model.classes_[:, None] == y.classes)
        return _Fit(outputs, are_votes, getattr(model, "best_params_", None), model)
    except Exception as error:
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error


def _aligned(name: str, values: Any, X: Any) -> Any:
    if np.shape(values) != (count_rows(X),):
        raise ValueError(f"{name} must be one column of X's {count_rows(X):,} rows; got shape {np.shape(values)}.")
    if index_of(X) is None or index_of(values) is None:
        return values
    order = positions_in(name, values.index, X.index)
    return values if order is None else values.iloc[order]


def cross_predict(
    estimator: Any,
    X: Table | None,
    y: Column | None,
    cv: Any,
    *,
    groups: Column | None = None,
    horizon: Size | None = None,
    labels: Labels | None = None,
    param_grid: Any = None,
    inner_cv: int = 3,
    scoring: object = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    allow_leaks: bool = False,
    sample_weight: Column | None = None,
    return_estimator: bool = False,
) -> Predictions:
    """Fit on each fold's training rows and predict its test rows.

    With two classes, `y` becomes 0 and 1 and a classifier gives the probability of the later class in sorted order.
    With more, it gives the likeliest class, and `train_mean` is the commonest class of the training rows.
    A fit that fails raises an error that names its fold.

    Args:
        estimator: A scikit-learn estimator or pipeline, or a dict of them by name.
        X: The features.
        y: The outcomes. Classes may be numbers or text.
        cv: The splitter. One from another library also needs `horizon` or `labels`, and is audited.
        groups: Passed to the splitter.
        horizon: The labels' length, if the splitter does not have it.
        labels: In place of `horizon`.
        param_grid: Parameters to choose among in each fold, by a purged walk-forward inside its training
            rows. With a dict of estimators, a dict of grids by name.
        inner_cv: The number of those inner folds.
        scoring: scikit-learn's scorer for that choice.
        n_jobs: Parallel fits, through joblib.
        progress: Show a bar on standard error; by default when that is a terminal.
        allow_leaks: Fit even if the audit fails, to show what a leak does.
        sample_weight: Each row's weight in fitting.
        return_estimator: Keep each fitted estimator, in the `estimator` column of `fits`.

    Returns:
        The `Predictions`, which `evaluate` takes as they are.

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
    from sklearn.base import is_classifier

    models = dict(estimator) if isinstance(estimator, Mapping) else {"prediction": estimator}
    grids = (param_grid or {}) if isinstance(estimator, Mapping) else {"prediction": param_grid}
    if not models or set(models) & set(_RESERVED) or not isinstance(grids, Mapping) or set(grids) - set(models):
        raise ValueError(
            f"estimator needs names other than {', '.join(_RESERVED)}, and param_grid must use those names; "
            f"got {list(models)} and {list(grids)}."
        )
    if X is None:
        raise ValueError("X must be a table of features, with a row for each outcome; got None.")
    aligned = _aligned("y", y, X)
    weights = None if sample_weight is None else floats("sample_weight", _aligned("sample_weight", sample_weight, X))
    own = horizon is None and labels is None
    labels = labels_of_rows(*overlap_for(cv, horizon, labels), X, groups, y)
    kinds = set(map(is_classifier, models.values()))
    outcome = _read_outcome(aligned, kinds, labels.known)
    splits = list(folds_of(cv, labels, X, outcome.numbers, groups))
    trusted = allow_leaks or (own and isinstance(cv, Splitter))
    if not trusted and not (audit := audit_splitter(labels, splits)).passed:
        raise ValueError(
            f"cv leaks. Use WalkForward or PurgedKFold on these labels, or pass allow_leaks=True.\n{audit}"
        )
    nested = any(grids.values())
    inner = [list(WalkForward(inner_cv, labels=labels[train]).split()) if nested else [] for train, _ in splits]
    tasks = [(fold, name) for fold in range(len(splits)) for name in models]
    jobs = Parallel(n_jobs, return_as="generator")(
        delayed(_fit)(
            f"Model {name!r} failed in fold {fold}",
            models[name],
            X,
            outcome,
            weights,
            splits[fold],
            {"param_grid": grids.get(name), "scoring": scoring, "cv": inner[fold]},
        )
        for fold, name in tasks
    )
    shown = sys.stderr.isatty() if progress is None else progress
    done = track(jobs, "Fitting", len(tasks), console=Console(stderr=True), transient=True) if shown else jobs
    outputs: dict[str, list[Array]] = {name: [] for name in models}
    votes = set()
    fits = []
    for (fold, name), fit in zip(tasks, done, strict=True):
        train, test = splits[fold]
        outputs[name].append(fit.outputs)
        votes |= {name} if fit.are_votes else set()
        searched = [(train[first], train[second]) for first, second in inner[fold]]
        fits.append({"fold": fold, "model": name, "params": fit.params, "train": train, "test": test})
        fits[-1] |= {"inner": searched} | ({"estimator": fit.estimator} if return_estimator else {})
    outputs["train_mean"] = [
        np.tile(outcome.baseline(train, weights, kinds == {True}), (len(test), 1)) for train, test in splits
    ]
    return _assemble(outputs, votes, splits, labels, outcome, index_of(X), pd.DataFrame(fits))


def _assemble(
    outputs: dict[str, list[Array]],
    votes: set[str],
    splits: list[Split],
    labels: Labels,
    outcome: _Outcome,
    index: pd.Index | None,
    fits: pd.DataFrame,
) -> Predictions:
    described = labels.to_frame().drop(columns="available").rename(columns={"start": "time"}).reset_index(drop=True)
    rows = np.concatenate([test for _, test in splits])
    folds = pd.Series(np.arange(len(splits)).repeat([len(test) for _, test in splits]), rows)
    stacked = {name: pd.DataFrame(np.concatenate(parts), rows) for name, parts in outputs.items()}

    def table(fold: pd.Series, predicted: dict[str, pd.DataFrame]) -> pd.DataFrame:
        frame = described.loc[fold.index].assign(fold=fold, y=outcome.numbers[fold.index])
        columns = {name: outcome.column(each.to_numpy(), name in votes) for name, each in predicted.items()}
        frame = frame.join(pd.DataFrame(columns, fold.index))
        return frame if index is None else frame.set_axis(index[frame.index])

    visit = folds.groupby(level=0).cumcount().to_numpy()
    paths = [
        table(folds[mine].sort_index(), {name: each[mine].sort_index() for name, each in stacked.items()})
        for mine in (visit == number for number in range(visit.max() + 1 if visit.any() else 0))
    ]
    once = {name: each.groupby(level=0).mean() if paths else each.sort_index() for name, each in stacked.items()}
    if paths:  # rows tested by the same folds form one fold of the averaged table
        together = folds.groupby(level=0).agg(tuple)
        folds = pd.Series(pd.factorize(together)[0], together.index)
    result = table(folds.sort_index(), once)
    tested = labels[np.unique(rows)]
    tested.index = result.index
    probabilities = {
        name: pd.DataFrame(each.to_numpy(), result.index, outcome.codes)
        for name, each in once.items()
        if each.shape[1] > 1 and name not in votes
    }
    classes = None if outcome.classes is None else outcome.classes.tolist()
    return Predictions(result, tested, list(outputs)[:-1], fits, tuple(paths), classes, probabilities)
