"""Metrics made of ranks. Tied values share their mean rank."""

from collections.abc import Callable, Iterator

import numpy as np

from overlapstats.labels.steps import Steps
from overlapstats.metrics.batch import Batch
from overlapstats.metrics.classes import scored_classes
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


def _shares(rows: Batch) -> Array:
    weights = np.ones(rows.steps.n_rows) if rows.weights is None else rows.weights[0]
    return np.asarray(weights / weights.sum())


def _auc(ranking: _Ranking, is_positive: Array, share: Array) -> tuple[Array, Array]:
    """Each row's AUC plus its influence value, from DeLong's placements; and its rank."""
    positive = share * is_positive
    negative = share * ~is_positive
    below = ranking.below(negative), ranking.below(positive)
    beats = below[0] / negative.sum()
    beaten = 1 - below[1] / positive.sum()
    value = positive @ beats / positive.sum()
    influence = np.where(is_positive, (beats - value) / positive.sum(), (beaten - value) / negative.sum())
    return value + influence, below[0] + below[1]


def _average_precision(ranking: _Ranking, is_positive: Array, share: Array) -> tuple[Array, Array]:
    """Each row's average precision plus its influence value, with its effect on the precision at lower cut-offs."""
    positive = share * is_positive
    ties = ranking.ties
    hits = ties.sum(positive[ranking.order])
    rows = ties.sum(share[ranking.order])
    above = np.maximum(rows[::-1].cumsum()[::-1], 1e-300)
    precision = hits[::-1].cumsum()[::-1] / above
    value = hits @ precision / hits.sum()
    if_hit = precision - value + (hits / above).cumsum()
    always = -(hits * precision / above).cumsum()
    scores = np.empty(len(share))
    scores[ranking.order] = (
        value + (is_positive[ranking.order] * ties.to_rows(if_hit) + ties.to_rows(always)) / hits.sum()
    )
    return scores, np.zeros(len(share))


def _against_the_rest(
    rows: Batch, name: str, of_class: Callable[[_Ranking, Array, Array], tuple[Array, Array]]
) -> list[Array]:
    """A metric of two classes, or its mean over several, each against the rest. See `mean_ranks` and `squares`."""
    y = rows.y[0]
    share = _shares(rows)
    classes = scored_classes(rows)
    forecasts = rows.prediction[..., None] if rows.prediction.ndim == 2 else rows.prediction[..., -len(classes) :]
    if forecasts.shape[2] != len(classes):
        raise ValueError(
            f"{name} needs y to hold two classes, or a probability for each class; got {len(classes):,} values. "
            "For a continuous outcome use spearman."
        )
    scores, ranks, rank_squares = np.zeros((3, *rows.prediction.shape[:2]))
    outcome, outcome_squares = np.zeros((2, *rows.y.shape))
    for k, each in enumerate(classes):
        for model, forecast in enumerate(forecasts):
            found, ranks[model] = of_class(_Ranking(forecast[:, k]), y == each, share)
            scores[model] += found / len(classes)
        rate = share @ (y == each)
        outcome[0] = ((y == each) - rate) / (rate * (1 - rate))
        outcome_squares += (outcome / len(classes)) ** 2
        rank_squares += (ranks - 0.5) ** 2 / len(classes)
    if len(classes) > 1:  # no one pair of factors stands for their mean
        outcome[:] = 0
    return [*rows.average(scores), *map(rows.total, (ranks, outcome, outcome_squares, rank_squares))]


def auc(rows: Batch) -> list[Array]:
    return _against_the_rest(rows, "auc", _auc)


def average_precision(rows: Batch) -> list[Array]:
    return _against_the_rest(rows, "average_precision", _average_precision)


def spearman(rows: Batch) -> list[Array]:
    """Each row's score is the correlation plus its influence value, including its effect on others' ranks."""
    share = _shares(rows)
    y_ranking = _Ranking(rows.y[0])
    a = y_ranking.below(share) - 0.5
    scores, ranks = np.zeros((2, *rows.prediction.shape))
    for prediction, out, rank in zip(rows.prediction, scores, ranks, strict=True):
        ranking = _Ranking(prediction)
        b = ranking.below(share) - 0.5
        aa = share @ a**2
        bb = share @ b**2
        if min(aa, bb) < 1e-18:
            out[:] = np.nan
            continue
        scale = np.sqrt(aa * bb)
        value = share @ (a * b) / scale
        rank[:] = b / scale
        by_a = b / scale - value * a / aa
        by_b = a / scale - value * b / bb
        influence = (a * by_a + b * by_b) / 2 - y_ranking.below(share * by_a) - ranking.below(share * by_b)
        out[:] = value + influence - share @ influence
    return [*rows.average(scores), *map(rows.total, (ranks, a[None], a[None] ** 2, ranks**2))]


def mean_ranks(terms: list[Array]) -> tuple[Array, Array]:
    """Each step's mean predictor and outcome, from the sums of `auc` or `spearman`."""
    return terms[2] / terms[0], terms[3] / terms[0]


def squares(terms: list[Array]) -> list[Array]:
    """Each step's squares of the outcome and of the predictor, from those sums."""
    return terms[4:]


def _batches(steps: Steps) -> Iterator[tuple[Array, Array | slice, Array | None]]:
    """Cache-sized batches of steps of like size: the steps, their rows, and which cells of the table those fill."""
    assert steps.first is not None
    order = np.argsort(-steps.sizes, kind="stable")
    sizes = steps.sizes[order]
    done = 0
    while done < len(order) and sizes[done] > 1:
        width = sizes[done]
        batch = order[done : done + max(2**15 // width, 1)]
        done += len(batch)
        first = steps.first[batch]
        cells = np.arange(width)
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
        unsorted = (ordered[:, 1:] < ordered[:, :-1]).any(axis=1)
        if unsorted.any():  # they differed only in those bits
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


def rank_ic(rows: Batch) -> list[Array]:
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
    return rows.per_step(values, np.isfinite(values))


def rank_ic_by_step(rows: Batch) -> list[Array]:
    """Each step's weight and its rank IC."""
    weight, weighted = rank_ic(rows)
    return [weight, weighted / np.where(weight > 0, weight, 1)]


def spread(rows: Batch, groups: int) -> list[Array]:
    """Within each step, the mean outcome of the top group of predictions less that of the bottom one.

    The groups are those of `pandas.qcut`. Tied predictions stay together, in the group of their mean rank.
    The highest prediction is always in the top group and the lowest in the bottom one, however many rows share it.
    """
    values = np.full((len(rows.prediction), rows.steps.n), np.nan)
    for batch, taken, filled in _batches(rows.steps) if rows.steps.first is not None else ():
        sizes = rows.steps.sizes[batch]
        y = _table(rows.y[0, taken], len(batch), filled, 0.0)
        weights = _table(
            np.ones(sizes.sum()) if rows.weights is None else rows.weights[0, taken], len(batch), filled, 0.0
        )
        edge = ((sizes - 1) * (0.5 - 1 / groups))[:, None]
        for prediction, out in zip(rows.prediction, values, strict=True):
            ranks = _ranks(prediction[taken], sizes, filled)
            highest = ranks.max(axis=1, keepdims=True)
            lowest = ranks.min(axis=1, keepdims=True)
            top = weights * ((ranks > edge + 1e-9) | (ranks == highest))
            bottom = weights * ((ranks <= 1e-9 - edge) | (ranks == lowest))
            gap = np.vecdot(top, y) / top.sum(axis=1) - np.vecdot(bottom, y) / bottom.sum(axis=1)
            out[batch] = np.where((sizes >= groups) & (highest > lowest)[:, 0], gap, np.nan)
    return rows.per_step(values, np.isfinite(values))


def _weigh(ranks: Array, root: Array | None) -> Array:
    if root is None:
        return ranks
    deviations = ranks - (np.vecdot(ranks, root**2) / np.vecdot(root, root))[:, None]
    return np.asarray(root * np.where(np.abs(deviations) < 1e-9, 0, deviations))
