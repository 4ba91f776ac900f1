"""What the splitters share: finding the rows' labels, and scikit-learn's protocol."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from overlapstats.labels.clock import Size, UnreadableTimes, read_times
from overlapstats.labels.indexes import dates_of
from overlapstats.labels.labels import Labels, check_overlap_arguments, find_labels
from overlapstats.support.frames import is_dated
from overlapstats.support.inputs import Array, Column, Table, distinct, index_of

MAX_SPLITS = 100_000
type Split = tuple[Array, Array]


class NoTimes(ValueError):
    """The rows have no times for a horizon to count."""


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _select_by_groups(labels: Labels, groups: Column | None) -> Labels:
    ticks, clock = read_times("groups", groups)
    if clock.kind == labels.clock.kind and np.array_equal(ticks, labels.ticks.start):
        # A subset of distinct integer times could not be told from row positions.
        if not clock.dated and len(distinct(ticks)[0]) == len(ticks) and (ticks != np.arange(len(ticks))).any():
            raise ValueError(
                "With labels=, groups are row positions, not times. Pass groups=np.arange(len(X)), or none."
            )
        return labels
    if clock.dated or ticks.min() < 0 or ticks.max() >= len(labels) or np.bincount(ticks).max() > 1:
        raise ValueError(
            f"With labels=, groups must be distinct row positions below {len(labels):,}; got values from "
            f"{clock.show(ticks).min()} to {clock.show(ticks).max()}. Pass groups=np.arange(len(X)), or none."
        )
    return labels[ticks]


def _check_outcomes(labels: Labels, index: pd.Index) -> None:
    """Beside an array of features, an index of `y` in another order means that either it or the labels are wrong."""
    own: Any = labels.index
    dates = dates_of(index, strict=False)
    if dates is not None and labels.clock.dated:
        own = pd.Index(labels.ticks.start)
        index = pd.Index(read_times("index", dates)[0])
    elif not labels.pairs_with(index) or own.nlevels != index.nlevels:
        return
    if len(own) == len(index) and not own.equals(index) and own.isin(index).all() and index.isin(own).all():
        raise ValueError(
            "y's index lists the labels' rows in another order, and X has no index to settle it. Pass X as a frame, "
            "build the labels from these rows, or pass y as an array if all are in one order."
        )


def overlap_for(cv: Any, horizon: Size | None, labels: Labels | None) -> tuple[Any, Labels | None]:
    """The horizon or labels that were given, or else the splitter's."""
    if horizon is None and labels is None:
        return getattr(cv, "horizon", None), getattr(cv, "labels", None)
    if horizon is not None and getattr(cv, "horizon", None) not in (None, horizon):
        raise ValueError(f"horizon={horizon!r} contradicts the splitter's horizon={cv.horizon!r}. Give it once.")
    return horizon, labels


def _check_carried_times(labels: Labels, X: Any, groups: Any) -> None:
    """Labels that pair by position, or by an index that was reset, may no longer be those of the rows."""
    if groups is not None and read_times("groups", groups[:1])[1].dated:
        labels.check_times("groups", groups, is_start=True)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if frame is X:
        return
    for name, kind in frame.schema.items():
        is_start = name == labels.name and isinstance(name, str)
        if is_start or kind in (nw.Datetime, nw.Date):
            with suppress(UnreadableTimes):  # a feature may share the name
                labels.check_times(f"X's column {name!r}", frame.get_column(name).to_native(), is_start)


def labels_of_rows(
    horizon: Size | None, labels: Labels | None, X: Table | None, groups: Column | None, y: Column | None = None
) -> Labels:
    """The labels of the rows being split."""
    found = _find_labels(horizon, labels, X, groups, y)
    if labels is not None:
        _check_carried_times(found, X, groups)
    return found


def _find_labels(horizon: Size | None, labels: Labels | None, X: Table | None, groups: Any, y: Any) -> Labels:
    check_overlap_arguments(horizon, labels)
    if X is None and groups is None:
        if labels is None:
            raise ValueError("X is needed to find the rows' times; got None. Pass X, or use labels=.")
        return labels
    n_rows = count_rows(groups if X is None else X)
    index = index_of(X)
    if index is None and groups is None and index_of(y) is not None:
        if labels is None:
            index = y.index
        else:
            _check_outcomes(labels, y.index)
    if groups is not None:
        if len(groups) != n_rows:
            raise ValueError(f"groups has {len(groups):,} rows but X has {n_rows:,}. Pass one per row.")
        if labels is None:
            # X's own dates know its entities too, so only other dates in groups take their place.
            dates = dates_of(index, strict=False)
            ticks, clock = read_times("groups", groups)
            if dates is None or (clock.dated and not np.array_equal(ticks, read_times("index", dates)[0])):
                return Labels(groups, horizon=horizon).select(n_rows, index)
        elif not labels.pairs_with(index) or not getattr(labels.index, "is_unique", False):
            return _select_by_groups(labels, groups)
    found = find_labels(horizon, labels, n_rows, index)
    if found is not None:
        return found
    raise NoTimes(
        "horizon= needs each row's time, since a stacked panel would be under-purged, and X has no date index. "
        "Pass the times as groups= (np.arange(len(X)) for one series in time order), or use labels=. "
        "If your X has dates, an estimator such as LassoCV stripped its index before splitting: give that estimator "
        "cv=list(cv.split(X)), or search with GridSearchCV."
    )


def folds_of(
    cv: Any, labels: Labels, X: Table | None, y: Column | None = None, groups: Column | None = None
) -> Iterator[Split]:
    """The folds of any splitter, or of a list of pairs, on rows with these labels, one at a time."""
    if isinstance(cv, Splitter) and cv.horizon is not None:
        pairs = cv._folds(labels.with_horizon(cv.horizon), index_of(X))
    elif hasattr(cv, "split") and not isinstance(cv, str):
        pairs = iter(cv.split(np.empty((len(labels), 0)) if X is None else X, y, groups))
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        pairs = iter(cv)
    else:
        raise ValueError(f"cv must be a splitter, such as WalkForward, or (train, test) pairs; got {cv!r}.")
    first = next(pairs, None)
    if first is None:
        raise ValueError("cv must give at least one fold; got none.")
    yield first
    yield from pairs


def _is_subset(index: pd.Index | None, horizon: int) -> bool:
    """Whether a panel was cut from one with more dates than its labels need. pandas keeps those in its levels."""
    if not isinstance(index, pd.MultiIndex):
        return False
    pairs = zip(index.levels, index.remove_unused_levels().levels, strict=True)
    return any(is_dated(used) and (whole > used.min()).sum() >= len(used) + horizon for whole, used in pairs)


@dataclass(eq=False)
class Splitter:
    """A scikit-learn splitter on labels. Rows that share a start always stay together."""

    horizon: Size | None = field(default=None, kw_only=True)
    labels: Labels | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        check_overlap_arguments(self.horizon, self.labels)

    def _masks(self, labels: Labels) -> Iterator[tuple[Array, Array]]:
        raise NotImplementedError

    def split(self, X: Table | None = None, y: Column | None = None, groups: Column | None = None) -> Iterator[Split]:
        """Yield each fold's training and test row positions.

        With `horizon=`, times come from `groups` or from the date index of `X` (or else `y`). With `labels=`,
        a subset of rows finds its labels by `X`'s index, or by row positions in `groups`.
        """
        return self._folds(labels_of_rows(self.horizon, self.labels, X, groups, y), index_of(X))

    def _folds(self, labels: Labels, index: pd.Index | None) -> Iterator[Split]:
        rows = None if labels.known is None else np.flatnonzero(labels.known)
        # An entity whose rows stop may have left, or may return after these rows end. Its last labels could be long.
        unknown = None if self.horizon is None else labels.open_ended()
        inner = unknown is not None and _is_subset(index, labels.stated_steps or 0)
        for number, masks in enumerate(self._masks(labels if rows is None else labels[rows])):
            train, test = (np.flatnonzero(mask) if rows is None else rows[mask] for mask in masks)
            if unknown is not None and len(train):
                train = train[~unknown[train] | (labels.step[train] > labels.step[test].max())]
                if inner and len(train):
                    test = test[~unknown[test] | (labels.step[test] > labels.step[train].max())]
            if not len(train):
                raise ValueError(
                    f"Fold {number} has no training rows left: it tests {len(test):,} of {len(labels):,} rows, and "
                    f"labels are up to {(labels.stop - labels.step).max():,} steps long. In {self!r}, allow more "
                    "training steps, or use a shorter embargo or more data."
                )
            yield train, test

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn to pass `groups` on, when metadata routing is enabled."""
        from sklearn.model_selection import GroupKFold

        return GroupKFold().get_metadata_routing()
