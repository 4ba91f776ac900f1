"""Check a split, or every fold of anyone's splitter, against the labels."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels
from overlapstats.labels.steps import Steps
from overlapstats.splits.base import folds_of, labels_of_rows
from overlapstats.support.inputs import Array, Column, Table
from overlapstats.support.output import text_table

REASONS = ("unavailable", "purged", "embargoed", "kept")


def _positions(name: str, rows: ArrayLike, n: int) -> Array:
    array = np.asarray(rows)
    if array.dtype == bool and array.shape == (n,):
        return np.flatnonzero(array)
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= n)):
        raise ValueError(f"{name} must be row positions from 0 to {n - 1:,}, or a mask of {n:,} rows; got {array}.")
    return array.astype(np.int64)


@dataclass(frozen=True, repr=False, eq=False)
class SplitAudit:
    """One reason for every training row. `unavailable`, `purged`, `embargoed` and `kept` are row positions.

    Attributes:
        overlaps: For each purged row, a test row whose label it overlaps.
        reaching: Kept rows whose features look back into test labels; None if `lookback` was not given.
        forward: Whether every training row starts before the test rows.
    """

    labels: Labels
    test: Array
    unavailable: Array
    purged: Array
    embargoed: Array
    kept: Array
    overlaps: Array
    reaching: Array | None
    forward: bool

    def _counts(self) -> dict[str, int | None]:
        counts = {reason: len(getattr(self, reason)) for reason in REASONS}
        return {
            "test": len(self.test),
            **counts,
            "look back": None if self.reaching is None else len(self.reaching),
        }

    @property
    def passed(self) -> bool:
        """Whether every training row may be used."""
        return not any(count for name, count in self._counts().items() if name not in ("test", "kept"))

    def raise_for_leaks(self) -> None:
        """Raise a ValueError with the verdict unless the split passed."""
        SplitterAudit((self,), [_Summary.of(self)]).raise_for_leaks()

    def to_frame(self) -> pd.DataFrame:
        """One row per training or test row: its position, reason, interval, and the test row that it overlaps."""
        parts = {reason: getattr(self, reason) for reason in (*REASONS, "test")}
        rows = np.concatenate(list(parts.values()))
        overlaps = pd.array([pd.NA] * len(rows), dtype="Int64")
        overlaps[len(self.unavailable) : len(self.unavailable) + len(self.purged)] = self.overlaps
        frame = self.labels[rows].to_frame().reset_index(drop=True)
        frame.insert(0, "row", rows)
        frame.insert(1, "reason", np.repeat(list(parts), [len(part) for part in parts.values()]))
        frame["overlaps"] = overlaps
        if self.reaching is not None:
            frame["looks_back"] = np.isin(rows, self.reaching)
        return frame.sort_values("row", kind="stable", ignore_index=True)

    def to_json(self) -> str:
        """The rows of `to_frame` as a JSON list."""
        return str(self.to_frame().to_json(orient="records", date_format="iso", date_unit="ns"))

    def __repr__(self) -> str:
        return repr(SplitterAudit((self,), [_Summary.of(self)]))


@dataclass(frozen=True)
class _Summary:
    """What the verdict needs of one fold. `example` is a purged row and the test row that it overlaps."""

    counts: dict[str, int | None]
    passed: bool
    forward: bool
    example: tuple[int, int] | None

    @classmethod
    def of(cls, fold: SplitAudit) -> _Summary:
        example = (int(fold.purged[0]), int(fold.overlaps[0])) if len(fold.purged) else None
        return cls(fold._counts(), fold.passed, fold.forward, example)


class _Folds(Sequence[SplitAudit]):
    """Folds kept as compressed masks in time order, where they are a few runs, and audited again when read."""

    def __init__(self, labels: Labels, **options: Any) -> None:
        self._labels = labels
        self.options = options
        self._order = np.argsort(labels.step, kind="stable")
        self._packed: list[bytes] = []

    def add(self, train: ArrayLike, test: ArrayLike) -> SplitAudit:
        masks = np.zeros((2, len(self._labels)), bool)
        for mask, name, rows in zip(masks, ("train", "test"), (train, test), strict=True):
            mask[_positions(name, rows, len(mask))] = True
        self._packed.append(zlib.compress(np.packbits(masks.take(self._order, axis=1)).tobytes(), 1))
        return audit_split(self._labels, *masks, **self.options)

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return tuple(self[each] for each in range(len(self))[number])
        masks = np.empty((2, len(self._labels)), bool)
        bits = np.frombuffer(zlib.decompress(self._packed[number]), np.uint8)
        masks[:, self._order] = np.unpackbits(bits, count=masks.size).reshape(masks.shape)
        return audit_split(self._labels, *masks, **self.options)


@dataclass(frozen=True, repr=False, eq=False)
class SplitterAudit:
    """The audits of all folds, with one verdict.

    Attributes:
        folds: Each fold's `SplitAudit`, worked out when it is read.
    """

    folds: Sequence[SplitAudit]
    _summaries: list[_Summary]

    @property
    def passed(self) -> bool:
        """Whether every fold passed."""
        return all(fold.passed for fold in self._summaries)

    def raise_for_leaks(self) -> None:
        """Raise a ValueError with the verdict unless every fold passed."""
        if not self.passed:
            raise ValueError(repr(self))

    def to_frame(self) -> pd.DataFrame:
        """Every fold's rows, with their reasons."""
        frames = {number: fold.to_frame() for number, fold in enumerate(self.folds)}
        return pd.concat(frames, names=["fold"]).reset_index(0).reset_index(drop=True)

    to_json = SplitAudit.to_json

    def __repr__(self) -> str:
        failed = sum(not fold.passed for fold in self._summaries)
        forward = all(fold.forward for fold in self._summaries)
        lines = [
            f"LEAK in {failed} of {len(self.folds)} folds: they train on rows that are not 'kept', or that look back"
            if failed
            else "PASSED: no training label overlaps a test label",
            text_table([{"fold": number, **fold.counts} for number, fold in enumerate(self._summaries[:40])]),
            "forward design: training rows all precede their test rows"
            if forward
            else "retrospective design: some training rows follow their test rows, so it is not a live simulation",
        ]
        example = next((fold.example for fold in self._summaries if fold.example), None)
        if example:
            lines.append(f"for example, training row {example[0]} overlaps test row {example[1]}")
        if self._summaries[0].counts["look back"] is None:
            lines.append("feature look-back was not checked: pass lookback, the longest feature window")
        return "\n".join(lines)


def _after_blocks(labels: Labels, rows: Array, test: Array, train: Array, size: Size) -> Array:
    """Which rows start within `size` of a test block's last end. `test` is in order of start."""
    if not size:
        return np.zeros(len(rows), bool)
    start, end, _ = labels.ticks
    # A block is a run of test starts with no candidate start between them.
    candidates = np.sort(start[train])
    blocks = Steps.of(np.searchsorted(candidates, start[test]))
    last_ends = np.sort(end[test] if blocks.first is None else np.maximum.reduceat(end[test], blocks.first))
    latest = np.searchsorted(last_ends, start[rows], side="right") - 1
    return np.asarray((latest >= 0) & (start[rows] < labels.after(last_ends, size)[latest]))


def audit_split(
    labels: Labels,
    train: ArrayLike,
    test: ArrayLike,
    *,
    embargo: Size = 0,
    lookback: Size | None = None,
    forward: bool = False,
) -> SplitAudit:
    """Sort the candidate training rows by why they may not be used. The first reason that applies counts.

    Args:
        labels: The labels of all rows.
        train: Row positions of the candidates.
        test: Row positions of the test rows.
        embargo: Steps (or a timedelta) after each test block's last end in which no training row may start.
        lookback: The longest feature window. Kept rows whose features reach into test labels then fail the split.
        forward: Also require each training label to be available at the first test start.

    Returns:
        A `SplitAudit`. Print it for the verdict.

    Examples:
        >>> audit = audit_split(Labels(range(15), horizon=5), [*range(6), *range(9, 15)], [6, 7, 8], embargo=3)
        >>> audit.purged, audit.embargoed, audit.kept
        (array([ 2,  3,  4,  5,  9, 10, 11, 12]), array([13, 14]), array([0, 1]))
    """
    labels = labels_of_rows(None, labels, None, None)
    train = _positions("train", train, len(labels))
    test = _positions("test", test, len(labels))
    start, end, available = labels.ticks
    if not len(test) or (labels.known is not None and not labels.known[test].all()):
        raise ValueError("test must hold at least one row, and only rows whose label's end is known.")
    ordered = test[np.argsort(start[test], kind="stable")]
    late = available[train] > start[ordered[0]] if forward else np.zeros(len(train), bool)
    if labels.known is not None:
        late |= ~labels.known[train]
    rest = train[~late]
    # Of the test labels that start before a row ends, the one that ends last overlaps it if any does.
    reach = np.maximum.accumulate(end[ordered])
    holder = np.maximum.accumulate(np.where(end[ordered] == reach, np.arange(len(test)), 0))
    before = np.searchsorted(start[ordered], end[rest]) - 1
    overlapping = (before >= 0) & (reach[before] > start[rest])
    clear = rest[~overlapping]
    embargoed = _after_blocks(labels, clear, ordered, train, labels.check_size("embargo", embargo, 0))
    kept = clear[~embargoed]
    reaching = None
    if lookback is not None:
        reaching = kept[_after_blocks(labels, kept, ordered, train, labels.check_size("lookback", lookback, 0))]
    is_forward = bool((start[train] <= start[ordered[0]]).all())
    witnesses = ordered[holder[before[overlapping]]]
    return SplitAudit(
        labels, test, train[late], rest[overlapping], clear[embargoed], kept, witnesses, reaching, is_forward
    )


def audit_splitter(
    labels: Labels,
    cv: Any,
    X: Table | None = None,
    y: Column | None = None,
    groups: Column | None = None,
    *,
    embargo: Size = 0,
    lookback: Size | None = None,
    forward: bool | None = None,
) -> SplitterAudit:
    """Audit every fold of any splitter, or of a list of `(train, test)` pairs. See `audit_split`.

    By default, availability is checked if the design is forward.

    Args:
        labels: The rows' labels.
        cv: The splitter, or the pairs.
        X: Passed to the splitter.
        y: Passed to the splitter.
        groups: Passed to the splitter.
        embargo: Steps (or a timedelta) after each test block's last end in which no training row may start.
        lookback: The longest feature window. Kept rows whose features reach into test labels then fail their fold.
        forward: Whether training labels must have been available before the test began.

    Returns:
        A `SplitterAudit`, with an audit of each fold.

    Examples:
        >>> from sklearn.model_selection import KFold
        >>> audit_splitter(Labels(range(100), horizon=5), KFold(shuffle=True, random_state=0)).passed
        False
    """
    labels = labels_of_rows(None, labels, X, None, y)
    folds = _Folds(labels, embargo=embargo, lookback=lookback, forward=bool(forward))
    summaries = [_Summary.of(folds.add(*pair)) for pair in folds_of(cv, labels, X, y, groups)]
    delayed = labels.ticks.available is not labels.ticks.end
    if forward is None and delayed and all(fold.forward for fold in summaries):
        folds.options["forward"] = True
        summaries = [_Summary.of(fold) for fold in folds]
    return SplitterAudit(folds, summaries)
