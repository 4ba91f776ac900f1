"""The scale of each series: the in-sample error of its seasonal naive forecast."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.labels.clock import Clock, read_times
from overlapstats.labels.indexes import dates_of
from overlapstats.metrics import Metric
from overlapstats.support.frames import Frame, is_frame
from overlapstats.support.inputs import Array, Column, Table, distinct, floats, index_of, whole


@dataclass(frozen=True, eq=False)
class Scales:
    """The history of some series, sorted by series and time.

    Attributes:
        errors: The absolute naive error at each row, and 0 where there is none.
        known: Where there is one.
        first: Each series' first row.
        entities: The series' names, or None for a single one.
    """

    errors: Array
    known: Array
    first: Array
    entities: pd.Index | None
    ticks: Array | None
    clock: Clock | None

    @classmethod
    def of(
        cls,
        train: Column | Table | None,
        seasonality: int,
        metric: Metric,
        names: dict[str, list[Hashable]] | None = None,
    ) -> "Scales":
        """`names` lists columns of `train` to try for the roles "y", "time" and "entity", before the usual ones."""
        if train is None:
            raise ValueError(f"{metric.name} is scaled by each series' history; got train=None. Pass train=.")
        lag = whole("seasonality", seasonality)
        entity = None
        times = dates_of(index_of(train), strict=False)
        if is_frame(train):
            train, times, entity = _columns(Frame(train), names or {})
        y = floats("train", train)
        ticks, clock = (None, None) if times is None else read_times("train's time", times)
        codes, entities = (np.zeros(len(y), int), None) if entity is None else entity
        if y.ndim != 1 or not len(y):
            raise ValueError(f"train must be one series, or a table with an entity and y; got shape {y.shape}.")
        change = np.diff(codes)
        if change.min(initial=0) < 0 or (ticks is not None and ((ticks[1:] < ticks[:-1]) & (change == 0)).any()):
            order = np.argsort(codes, kind="stable") if ticks is None else np.lexsort((ticks, codes))
            y = y[order]
            codes = codes[order]
            ticks = None if ticks is None else ticks[order]
            change = np.diff(codes)
        errors = np.zeros(len(y))
        known = np.zeros(len(y), bool)
        np.abs(np.subtract(y[lag:], y[:-lag], out=errors[lag:]), out=errors[lag:])
        known[lag:] = (codes[lag:] == codes[:-lag]) & ~np.isnan(errors[lag:])
        errors[~known] = 0
        return cls(errors, known, np.r_[0, np.flatnonzero(change) + 1], entities, ticks, clock)

    def _series_of(self, entity: tuple[Array, pd.Index] | None, n_rows: int) -> Array:
        if entity is None or self.entities is None:
            counts = len(self.first), 1 if entity is None else len(entity[1])
            if max(counts) > 1:
                raise ValueError(
                    f"train has {counts[0]:,} series and the forecasts have {counts[1]:,}. Name each row's entity in "
                    "both, with entity= and a column of that name in train."
                )
            return np.zeros(n_rows, int)
        codes, names = entity
        found = self.entities.get_indexer(names)
        absent = found[codes] < 0
        if absent.any():
            raise ValueError(f"train lacks the series {names[codes[absent.argmax()]]!r}. Add its history, or drop it.")
        return np.asarray(found[codes])

    def _rows_known_at(self, series: Array, starts: Array) -> tuple[Array, Array, Array]:
        """For each distinct series and start: the series and the row just past that start. Also each row's pair."""
        assert self.ticks is not None
        times, rank = distinct(starts)
        pairs, pair = distinct(series * len(times) + rank)
        owner = pairs // len(times)
        until = times[pairs % len(times)]
        low = self.first[owner]
        high = np.r_[self.first[1:], len(self.ticks)][owner]
        while (searching := low < high).any():  # a binary search within each series at once
            middle = (low + high) // 2
            seen = self.ticks.take(middle, mode="clip") <= until
            low = np.where(searching & seen, middle + 1, low)
            high = np.where(searching & ~seen, middle, high)
        return owner, low, pair

    def at(
        self, n_rows: int, power: int, entity: tuple[Array, pd.Index] | None, starts: Array | None, clock: Clock | None
    ) -> Array:
        """Each row's scale, the mean of the errors to this power, from the history known at its start."""
        series = self._series_of(entity, n_rows)
        errors = self.errors if power == 1 else self.errors**power
        comparable = self.clock is not None and clock is not None and self.clock.kind == clock.kind
        if not comparable and None not in (self.clock, clock):
            raise ValueError("train's times and the forecasts' are of different kinds. Convert one of them.")
        if comparable and self.ticks is not None and starts is not None and self.ticks.max() > starts.min():
            owner, stop, pair = self._rows_known_at(series, starts)
            edges = np.c_[self.first[owner], stop].ravel()
            totals, counts = (np.add.reduceat(np.r_[each, 0], edges)[::2] for each in (errors, self.known))
            counts[stop == self.first[owner]] = 0
        else:
            owner = np.arange(len(self.first))
            pair = series
            totals, counts = (np.add.reduceat(each, self.first, dtype=float) for each in (errors, self.known))
        bad = ((counts == 0) | (totals == 0))[pair]
        if bad.any():
            which = pair[bad.argmax()]
            name = "the series" if self.entities is None else f"series {self.entities[owner[which]]!r}"
            cause = "is no longer than the seasonality" if counts[which] == 0 else "never changes, so its scale is zero"
            raise ValueError(f"In train, the history of {name} {cause}. Drop that series, or use mae or wape.")
        return np.asarray((totals / np.maximum(counts, 1))[pair])


def _columns(
    frame: Frame, names: dict[str, list[Hashable]]
) -> tuple[pd.Series, pd.Series | None, tuple[Array, pd.Index] | None]:
    y = frame.first_of(*names.get("y", []), "y")
    time = frame.first_of(*names.get("time", []), "ds", "date", "time", frame.index_time)
    entity = [frame.find(each) for each in names.get("entity", [])]
    if not entity or None in entity:
        entity = list(filter(None, [frame.first_of("unique_id", "entity", frame.index_entity)]))
    if y is None:
        raise ValueError(f"train must hold the outcome's column, or one named y; got {frame.names[:12]}.")
    return frame[y], None if time is None else frame[time], frame.codes(entity) if entity else None
