"""Two checks that need the rows: a model that is the outcome again, and a few series that decide a loss."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from overlapstats.labels import Labels
from overlapstats.metrics import Metric
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array
from overlapstats.tables.roles import Roles

_ROWS_FOR_LEAKS = 5000  # a leak shows in any rows
_ROWS_FOR_SHARES = 200_003  # a prime, so that every series of a balanced panel is sampled
_ROWS_A_SERIES = 20  # with fewer, chance alone would put most of the loss on a few series
# A real forecast cannot err by under this share of the outcome's change from one row to the next. Without entities
# that change may be from one series to another, and far larger.
_LEAK_SHARE = {True: 0.05, False: 0.02}
_FEW_SERIES = 0.05
_LARGEST_ERROR = 1e150  # its square is still a float


@dataclass(frozen=True)
class Screens:
    """Attributes:
    leaks: The models that all but equal the outcome.
    errors: A row for each entity, and a column (power, model) of its absolute errors' total to that power.
    """

    leaks: frozenset[Hashable]
    errors: pd.DataFrame | None

    @classmethod
    def join(cls, parts: list[Screens]) -> Screens:
        errors = [part.errors for part in parts if part.errors is not None]
        votes = Counter(name for part in parts for name in part.leaks)
        leaks = frozenset(name for name, count in votes.items() if count > len(parts) / 2)
        return cls(leaks, pd.concat(errors).groupby(level=0).sum() if errors else None)

    def dominated(self, metric: Metric, n_models: int) -> Array:
        """For each model, whether the largest twentieth of the series hold over half of the loss left to chance."""
        power = metric.reads.unit_power
        if not power or self.errors is None or len(self.errors) < 2 or not self.errors.shape[1]:
            return np.zeros(n_models, bool)
        losses = np.sort(self.errors.loc[:, [power]].to_numpy(), axis=0)
        few = math.ceil(_FEW_SERIES * len(losses))
        return np.asarray(losses[-few:].sum(axis=0) > (0.5 + 0.5 * few / len(losses)) * losses.sum(axis=0))


def _is_leak(y: Array, prediction: Array, share: float) -> bool:
    """Whether a line through the predictions gives the outcomes, as it would for the outcome in other units."""
    known = np.isfinite(y + prediction)
    if known.sum() < 10 or not np.ptp(y[known]) or not np.ptp(prediction[known]):
        return False
    y = y[known] - y[known].mean()
    y /= np.abs(y).max()
    prediction = prediction[known] - prediction[known].mean()
    prediction /= np.abs(prediction).max()
    residual = y - prediction * (y @ prediction) / (prediction @ prediction)
    return bool(np.abs(residual).mean() < share * np.abs(np.diff(y)).mean())


def _errors_by_entity(y: Array, predictions: list[Array], codes: Array, names: pd.Index) -> pd.DataFrame:
    for_many_series = _ROWS_A_SERIES * len(names) + 1  # like the prime, it shares no factor with their number
    size = min(len(codes), max(_ROWS_FOR_SHARES, for_many_series))
    sampled = np.arange(size) * len(codes) // size
    outcomes = y[sampled]
    entity = codes[sampled].astype(np.intp)
    totals = np.empty((2, len(predictions), len(names)))
    for number, prediction in enumerate(predictions):
        error = np.abs(prediction[sampled] - outcomes)
        error[~(error < _LARGEST_ERROR)] = 0
        totals[0, number] = np.bincount(entity, error, len(names))
        totals[1, number] = np.bincount(entity, error**2, len(names))
    totals *= len(codes) / size  # so that partitions of unequal size add up
    return pd.DataFrame(totals.reshape(-1, len(names)).T, names, np.repeat([1, 2], len(predictions)))


def screen(frame: Frame, roles: Roles, labels: Labels) -> Screens:
    codes, names = frame.codes(roles.keys.entity) if roles.keys.entity else (None, None)
    if roles.y is None or not frame.is_numeric(roles.y):
        return Screens(frozenset(), None if names is None else pd.DataFrame(index=names))
    y = frame.numbers(roles.y)
    middle_columns = [
        each.columns[len(each.columns) // 2 if each.point is None else 0] for each in roles.models.values()
    ]
    predictions = [frame.numbers(key) for key in middle_columns]
    if codes is None or names is None:
        errors = None
        last = min(_ROWS_FOR_LEAKS, len(y)) - 1
        rows = np.flatnonzero(labels.step <= np.partition(labels.step, last)[last])
        rows = rows[np.argsort(labels.step[rows], kind="stable")]
    else:
        errors = _errors_by_entity(y, predictions, codes, names)
        rows = np.flatnonzero(codes < max(len(names) * _ROWS_FOR_LEAKS // len(codes), 1))
        rows = rows[np.lexsort((labels[rows].stop, labels.start[rows], codes[rows]))]
    share = _LEAK_SHARE[codes is not None]
    leaks = [_is_leak(y[rows], prediction[rows], share) for prediction in predictions]
    return Screens(frozenset(compress(roles.models, leaks)), errors)
