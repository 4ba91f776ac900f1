"""Metrics made of ranks. Tied values share their mean rank."""

from collections.abc import Iterator

import numpy as np

from overlapstats.labels.steps import Steps
from overlapstats.metrics.base import Rows
from overlapstats.metrics.moments import per_step
from overlapstats.support.inputs import Array


class _Ranking:
    """One sort of some values, reused for sums over the rows below each."""

    def __init__(self, values: Array) -> None:
        self.order = np.argsort(values)
        self.ties = Steps.of(values[self.order])

    def below(self, amounts: Array) -> Array:
        """For each row, the sum of `amounts` over smaller values plus half that over equal ones."""
        tied = self.ties.sum(amounts[self.order])
        result = np.empty(len(amounts))
        result[self.order] = self.ties.to_rows(tied.cumsum() - tied / 2)
        return result


def _shares(rows: Rows) -> Array:
    weights = np.ones(rows.steps.n_rows) if rows.weights is None else rows.weights[0]
    return np.asarray(weights / weights.sum())


def auc(rows: Rows) -> list[Array]:
    """Each row's score is the AUC plus its influence value, from DeLong's placements."""
    y, share = rows.y[0], _shares(rows)
    is_positive = y == y.max()
    if not (is_positive | (y == y.min())).all():
        raise ValueError(f"auc needs y to hold two classes; got {len(np.unique(y)):,} values. Use spearman.")
    positive, negative = share * is_positive, share * ~is_positive
    scores = np.empty(rows.prediction.shape)
    for prediction, out in zip(rows.prediction, scores, strict=True):
        ranking = _Ranking(prediction)
        beats, beaten = ranking.below(negative) / negative.sum(), 1 - ranking.below(positive) / positive.sum()
        value = positive @ beats / positive.sum()
        out[:] = value + np.where(is_positive, (beats - value) / positive.sum(), (beaten - value) / negative.sum())
    return rows.average(scores)


def spearman(rows: Rows) -> list[Array]:
    """Each row's score is the correlation plus its influence value, including its effect on others' ranks."""
    share, y_ranking = _shares(rows), _Ranking(rows.y[0])
    a = y_ranking.below(share) - 0.5
    scores = np.empty(rows.prediction.shape)
    for prediction, out in zip(rows.prediction, scores, strict=True):
        ranking = _Ranking(prediction)
        b = ranking.below(share) - 0.5
        aa, bb = share @ a**2, share @ b**2
        if min(aa, bb) < 1e-18:
            out[:] = np.nan
            continue
        scale = np.sqrt(aa * bb)
        value = share @ (a * b) / scale
        by_a, by_b = b / scale - value * a / aa, a / scale - value * b / bb
        influence = (a * by_a + b * by_b) / 2 - y_ranking.below(share * by_a) - ranking.below(share * by_b)
        out[:] = value + influence - share @ influence
    return rows.average(scores)


def _batches(steps: Steps) -> Iterator[tuple[Array, Array | slice, Array | None]]:
    """Cache-sized batches of steps of like size: the steps, their rows, and which cells of the table those fill."""
    assert steps.first is not None
    order = np.argsort(-steps.sizes, kind="stable")
    sizes, done = steps.sizes[order], 0
    while done < len(order) and (width := sizes[done]) > 1:
        batch = order[done : done + max(2**15 // width, 1)]
        done += len(batch)
        first, cells = steps.first[batch], np.arange(width)
        filled = None if sizes[done - 1] == width else cells < steps.sizes[batch, None]
        if filled is None and first[-1] - first[0] == width * (len(batch) - 1):
            yield batch, slice(first[0], first[-1] + width), None
        else:
            yield (
                batch,
                (first[:, None] + cells).ravel() if filled is None else (first[:, None] + cells)[filled],
                filled,
            )


def _table(values: Array, n_steps: int, filled: Array | None, padding: float) -> Array:
    if filled is None:
        return values.reshape(n_steps, -1)
    table = np.full(filled.shape, padding)
    table[filled] = values
    return table


def _sort(table: Array) -> tuple[Array, Array]:
    """For each row of a table: the flat positions that sort it, and which sorted values equal the next."""
    width = table.shape[1]
    # Sorting values whose last bits hold their position is several times faster than argsort.
    low = (1 << (width - 1).bit_length()) - 1
    keys = (table + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0
    keys &= ~low
    keys |= np.arange(width)
    keys.view(float).sort(axis=1)
    offsets = np.arange(0, table.size, width)[:, None]
    order = (keys & low) + offsets
    keys |= low
    tied = keys[:, 1:] == keys[:, :-1]
    if tied.any():
        ordered = table.take(order)
        if (unsorted := (ordered[:, 1:] < ordered[:, :-1]).any(axis=1)).any():  # they differed only in those bits
            order[unsorted] = table[unsorted].argsort(axis=1) + offsets[unsorted]
            ordered = table.take(order)
        tied = ordered[:, 1:] == ordered[:, :-1]
    return order, tied


def _ranks(values: Array, sizes: Array, filled: Array | None) -> Array:
    """Centred ranks within each step, as a table with zeros for padding."""
    order, tied = _sort(_table(values, len(sizes), filled, np.finfo(float).max))
    ranks = np.arange(order.shape[1]) - (sizes[:, None] - 1) / 2
    if filled is not None:
        ranks *= filled
        tied &= filled[:, 1:]
    if tied.any():
        opens = np.ones(ranks.shape, bool)
        np.logical_not(tied, out=opens[:, 1:])
        first = np.flatnonzero(opens)
        means = ranks.take(first) + (np.diff(first, append=ranks.size) - 1) / 2
        ranks = means.take(opens.cumsum() - 1)
    result = np.empty(order.size)
    result[order.ravel()] = ranks.ravel()
    return result.reshape(order.shape)


def rank_ic(rows: Rows) -> list[Array]:
    """Spearman's correlation within each step. Weights enter the correlation, not the ranks."""
    values = np.full((len(rows.prediction), len(rows.steps.sizes)), np.nan)
    for batch, taken, filled in _batches(rows.steps) if rows.steps.first is not None else ():
        sizes = rows.steps.sizes[batch]
        root = None if rows.weights is None else _table(np.sqrt(rows.weights[0, taken]), len(batch), filled, 0.0)
        a = _weigh(_ranks(rows.y[0, taken], sizes, filled), root)
        aa = np.vecdot(a, a)
        for prediction, out in zip(rows.prediction, values, strict=True):
            b = _weigh(_ranks(prediction[taken], sizes, filled), root)
            out[batch] = np.vecdot(a, b) / np.sqrt(aa * np.vecdot(b, b))
    return per_step(rows, values, np.isfinite(values))


def _weigh(ranks: Array, root: Array | None) -> Array:
    if root is None:
        return ranks
    deviations = ranks - (np.vecdot(ranks, root**2) / np.vecdot(root, root))[:, None]
    return np.asarray(root * np.where(np.abs(deviations) < 1e-9, 0, deviations))
