"""Two checks that need the rows: a model that is the outcome again, and a few series that decide a loss."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.metrics import Metric
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array, floats
from overlapstats.tables.layout import Layout

_ROWS_FOR_LEAKS = 5000  # a leak shows in any rows
_ROWS_FOR_SHARES = 200_003  # a prime, so that every series of a balanced panel is sampled
# A real forecast cannot err by under this share of the outcome's change from one row to the next. Without entities
# that change may be from one series to another, and far larger.
_LEAK_SHARE = {True: 0.05, False: 0.02}
_FEW_SERIES = 0.05


@dataclass(frozen=True)
class Screens:
    """`errors` has each entity's total absolute and squared error, in columns 1 and 2, under the first model."""

    leaks: frozenset[Hashable]
    errors: pd.DataFrame | None

    @classmethod
    def join(cls, parts: list["Screens"]) -> "Screens":
        errors = [part.errors for part in parts if part.errors is not None]
        leaks = pd.Series([name for part in parts for name in part.leaks], dtype=object).value_counts()
        return cls(
            frozenset(leaks.index[leaks > len(parts) / 2]), pd.concat(errors).groupby(level=0).sum() if errors else None
        )

    def is_dominated(self, metric: Metric) -> bool:
        """Whether the largest twentieth of the series hold over half of the loss that the others leave room for."""
        if not metric.in_units or self.errors is None or len(self.errors) < 2:
            return False
        losses = np.sort(self.errors[2 if metric.key in ("mse", "rmse") else 1].to_numpy())
        few = math.ceil(_FEW_SERIES * len(losses))
        return bool(losses[-few:].sum() > (0.5 + 0.5 * few / len(losses)) * losses.sum())


def _is_leak(y: Array, prediction: Array, share: float) -> bool:
    """Whether a line through the predictions gives the outcomes, as it would for the outcome in other units."""
    known = np.isfinite(y + prediction)
    if known.sum() < 10 or not np.ptp(y[known]) or not np.ptp(prediction[known]):
        return False
    y, prediction = (
        each / np.abs(each).max() for each in (y[known] - y[known].mean(), prediction[known] - prediction[known].mean())
    )
    residual = y - prediction * (y @ prediction) / (prediction @ prediction)
    return bool(np.abs(residual).mean() < share * np.abs(np.diff(y)).mean())


def screen(frame: Frame, layout: Layout) -> Screens:
    def values(key: Hashable, rows: Array | slice) -> Array:
        return floats(f"column {key!r}", frame[key].iloc[rows])

    codes, names = frame.codes(layout.entity) if layout.entity else (None, None)
    if layout.y is None:
        return Screens(frozenset(), None if names is None else pd.DataFrame(0.0, names, [1, 2]))
    points = {
        name: each.point if each.point is not None else list(each.others.values())[len(each.others) // 2]  # type: ignore[union-attr, arg-type]
        for name, each in layout.models.items()
    }
    rows: Array | slice = slice(_ROWS_FOR_LEAKS)
    errors = None
    if codes is not None and names is not None:
        some = (
            slice(None)
            if len(codes) <= _ROWS_FOR_SHARES
            else np.arange(_ROWS_FOR_SHARES) * len(codes) // _ROWS_FOR_SHARES
        )
        error = np.nan_to_num(np.abs(values(next(iter(points.values())), some) - values(layout.y, some)), posinf=0)
        error /= 1 if error.max() < 1e100 else error.max()
        errors = pd.DataFrame({power: np.bincount(codes[some], error**power, len(names)) for power in (1, 2)}, names)
        rows = np.flatnonzero(codes < max(len(names) * _ROWS_FOR_LEAKS // len(codes), 1))
        rows = rows[np.argsort(codes[rows], kind="stable")]
    y, share = values(layout.y, rows), _LEAK_SHARE[codes is not None]
    return Screens(frozenset(name for name, key in points.items() if _is_leak(y, values(key, rows), share)), errors)
