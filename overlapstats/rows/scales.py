"""The scale of each series: the in-sample error of its seasonal naive forecast."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.labels.clock import Clock
from overlapstats.rows.history import Entities, History, gaps_in
from overlapstats.support.inputs import Array, Column, distinct, whole
from overlapstats.support.output import listed

_ROUNDING = 1e-12  # a change below this share of the value is none


def left_out(unscaled: list[Hashable], may_omit: bool) -> tuple[str, ...]:
    """The note on the series that lack a scale at some rows, or else their refusal."""
    if not unscaled:
        return ()
    names = listed(sorted(unscaled, key=str), 6)
    cause = "is absent, no longer than the seasonality, or constant so that the scale is zero"
    if not may_omit:
        raise ValueError(
            f"In train, the history of {names} {cause}. Check the names and times, or use mae or wape. "
            "Beside series that have a scale, nan_policy='omit' leaves such rows out."
        )
    return (f"rows of {len(unscaled):,} series ({names}) are left out, where their history so far {cause}",)


def _a_season_earlier(history: History, scored: Column | None, lag: int) -> Array:
    """Each row's outcome `lag` steps before, or NaN if its series has no such row."""
    earlier = np.full(len(history.y), np.nan)
    gaps = gaps_in(history, scored, lag)
    if gaps is None:
        earlier[lag:] = np.where(history.series[lag:] == history.series[:-lag], history.y[:-lag], np.nan)
        return earlier
    # One line of steps for all series, on which no lag can span the space between two.
    gaps = np.where(gaps == 0, lag + 1, np.minimum(gaps, lag + 1))
    position = gaps.cumsum() - gaps
    row = np.searchsorted(position, position - lag)
    return np.where(position[row] == position - lag, history.y[row], earlier)


@dataclass(frozen=True, eq=False)
class Scales:
    """`errors` is the absolute naive error at each row of the history, and 0 where none is `known`."""

    history: History
    errors: Array
    known: Array

    @classmethod
    def of(cls, history: History, seasonality: int, scored: Column | None) -> Scales:
        """`scored` are the times of the scored outcomes, which may show steps that the history lacks."""
        errors = np.abs(history.y - _a_season_earlier(history, scored, whole("seasonality", seasonality)))
        known = ~np.isnan(errors)
        return cls(history, np.where(errors > _ROUNDING * np.abs(history.y), errors, 0), known)

    def _series_of(self, entities: Entities | None) -> Array:
        """The place of each of the forecasts' series in the history, or -1."""
        history = self.history
        if entities is not None and history.names is not None:
            return np.asarray(history.names.get_indexer(entities[1]))
        count = 1 if entities is None else len(entities[1])
        if max(len(history.first), count) > 1:
            raise ValueError(
                f"train has {len(history.first):,} series and the forecasts have {count:,}. Name each row's entity in "
                "both, with entity= and a column of that name in train."
            )
        return np.zeros(1, int)

    def _known_at(self, errors: Array, series: Array, starts: Array) -> Array:
        """For each forecast, the mean error of its series up to its start."""
        history = self.history
        assert history.ticks is not None
        times, rank = distinct(starts)
        width = len(times) + 1
        keys = history.series.astype(np.int64) * width + np.searchsorted(times, history.ticks)
        pairs, pair = distinct(series * width + rank)
        last = np.searchsorted(keys, pairs, "right") - 1
        # Each series has a running total of its own, or a large one would swallow the digits of the next.
        totals = pd.DataFrame({"errors": errors, "count": 1.0 * self.known}).groupby(history.series).cumsum()
        total, count = totals.to_numpy()[last].T
        is_own = (last >= 0) & (history.series[last] == pairs // width)
        return np.asarray(np.where(is_own, total / count, np.nan)[pair])

    @np.errstate(invalid="ignore", divide="ignore")
    def at(
        self, n_rows: int, power: int, entities: Entities | None, starts: Array | None, clock: Clock | None
    ) -> tuple[Array, list[Hashable]]:
        """Each row's scale, from the errors to this power that are known at its start; and the series that lack one."""
        history = self.history
        codes = np.zeros(n_rows, int) if entities is None else entities[0]
        series = self._series_of(entities)
        errors = self.errors if power == 1 else self.errors**power
        if history.clock is not None and clock is not None and history.clock.kind != clock.kind:
            raise ValueError("train's times and the forecasts' are of different kinds. Convert one of them.")
        if history.ticks is not None and starts is not None and history.ticks.max() > starts.min():
            scale = self._known_at(errors, series[codes], starts)
        else:
            total, count = (np.add.reduceat(each, history.first, dtype=float) for each in (errors, self.known))
            scale = np.where(series < 0, np.nan, (total / count)[series])[codes]
        is_unscaled = ~(scale > 0)
        scale[is_unscaled] = np.nan
        names = pd.Index(["the series"]) if entities is None else entities[1]
        return scale, names.take(np.unique(codes[is_unscaled])).tolist()
