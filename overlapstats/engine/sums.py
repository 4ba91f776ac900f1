"""Reduce rows to a metric's sums per step. A step needs only its own rows, so sums of separate steps can be joined."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from overlapstats.labels.steps import Steps
from overlapstats.metrics import Metric
from overlapstats.metrics.batch import BadRow, Batch
from overlapstats.rows.rows import Rows
from overlapstats.support.inputs import Array, alike, in_both, is_repeated, row_of

_BLOCK = 2**21  # NumPy maps arrays of 4 MB or more to huge pages, which are several times cheaper to fill
_PIECE = 2**17  # this many values, and the arrays worked out from them, stay in the processor's cache
_LEAST_PIECE = 2**13  # in shorter pieces, Python's own work would outweigh that


def _joined(arrays: list[Array], order: Array | None) -> Array:
    """Sums over separate steps, side by side. One repeated count stays so, which halves the memory."""
    height = max(map(len, arrays))
    first = arrays[0]
    if height == 1 and all(is_repeated(each) and each[0, 0] == first[0, 0] for each in arrays):
        return np.broadcast_to(first[0, 0], (1, sum(each.shape[1] for each in arrays)))
    whole = np.concatenate([each if len(each) == height else each.repeat(height, axis=0) for each in arrays], axis=1)
    return whole if order is None else whole.take(order, axis=1)


@dataclass(frozen=True)
class StepSums:
    """For some models: the rows used at each step, and the metric's terms for them and for their baseline.

    Every array has shape (models, steps), or (1, steps) where the models share it.

    Attributes:
        first: The first model's place among those of the call.
        complete: No row was left out.
    """

    names: list[Hashable]
    baselines: list[Hashable]
    first: int
    rows: Array
    sides: list[list[Array]]
    complete: bool

    @classmethod
    def join(cls, parts: list[StepSums], order: Array | None = None) -> StepSums:
        """Put together sums over separate steps."""
        sides = [
            [_joined(list(terms), order) for terms in zip(*side, strict=True)]
            for side in zip(*(part.sides for part in parts), strict=True)
        ]
        rows = _joined([part.rows for part in parts], order)
        return replace(parts[0], rows=rows, sides=sides, complete=all(part.complete for part in parts))

    def model(self, name: Hashable) -> StepSums:
        rows = [self.names.index(name)]
        sides = [[row_of(term, rows) for term in side] for side in self.sides]
        return replace(self, names=[name], baselines=[None], rows=row_of(self.rows, rows), sides=sides)

    def against(self, baseline: StepSums) -> StepSums:
        """These models paired with one that was summed on the same rows."""
        return replace(self, baselines=baseline.names * len(self.names), sides=self.sides + baseline.sides)


def _weighed_out(batch: Batch, usable: Array) -> Batch:
    """The same rows, where each that is left out has no weight, and the values of one that is not."""
    model, row = np.unravel_index(usable.argmax(), usable.shape)
    is_used = usable.any(axis=0)

    def filled(column: Array) -> Array:
        return np.where(is_used, column, column[0, row])

    prediction = np.broadcast_to(batch.prediction, usable.shape)
    weights = usable.astype(float) if batch.weights is None else usable * filled(batch.weights)
    columns = {name: filled(each) for name, each in batch.columns.items()}
    prediction = np.where(usable, prediction, prediction[model, row])
    return Batch(filled(batch.y), prediction, weights, batch.steps, batch.levels, columns)


def _with_gaps(metric: Metric, batch: Batch, usable: Array) -> list[Array]:
    """The terms of rows of which some are left out. Models that lack the same rows are summed together."""
    if metric.unit == "row" and metric.reads.in_pieces and batch.prediction.ndim == 2 and usable.any():
        with suppress(BadRow):  # the slower way finds where it really is
            return metric.sums(_weighed_out(batch, usable))
    step = batch.steps.to_rows(np.arange(batch.steps.n))
    terms: list[Array] = []
    for models in alike(np.packbits(usable, axis=1)):
        kept = np.flatnonzero(usable[models[0]])
        if not len(kept):
            continue
        steps = Steps.of(step[kept])
        try:
            found = metric.sums(batch.take(models, kept, steps))
        except BadRow as error:
            raise BadRow(error.rule, int(models[error.model]), int(kept[error.row]), error.of_outcome) from None
        terms = terms or [np.zeros((len(usable), batch.steps.n), np.result_type(each, float)) for each in found]
        for target, term in zip(terms, found, strict=True):
            target[np.ix_(models, steps.leading(step[kept]))] = term
    return terms or [np.zeros((1, batch.steps.n))] * len(metric.sums(batch.placeholder()))


@np.errstate(invalid="ignore", divide="ignore")
def _sum_piece(metric: Metric, rows: Rows, models: slice, piece: slice, steps: Steps) -> StepSums:
    values = {}
    usable = None if rows.usable is None else rows.usable[None, piece]
    for role in rows.columns:
        values[role], finite = rows.read(role, models, piece)
        usable = in_both(usable, finite)
    predictions = {role: values.pop(role) for role in ("prediction", "baseline") if role in values}
    y = values.pop("y", predictions["prediction"][:1])
    weights = values.pop("weights", None)
    if usable is not None:
        usable = np.broadcast_to(usable, predictions["prediction"].shape[:2])
    sides = []
    for role, prediction in predictions.items():
        batch = Batch(y, prediction, weights, steps, rows.levels, values)
        try:
            sides.append(metric.sums(batch) if usable is None else _with_gaps(metric, batch, usable))
        except BadRow as error:
            columns = rows.columns["y" if error.of_outcome else role]
            where = columns.locate(models.start + error.model, piece.start + error.row)
            raise ValueError(error.rule.replace("{where}", where)) from None
    names = rows.columns["prediction"].names[models]
    others: list[Hashable] = rows.columns["baseline"].names if "baseline" in predictions else [None]
    baselines = others * len(names) if len(others) == 1 else others[models]
    used = steps.sizes[None] if usable is None else steps.sum(usable.astype(np.int64))
    return StepSums(names, baselines, models.start, used, sides, usable is None)


def sum_by_step(metric: Metric, rows: Rows, at_once: int | None = None) -> Iterator[StepSums]:
    """The sums of every model, a block of `at_once` models at a time."""
    prediction = rows.columns["prediction"]
    n_models = len(prediction.names)
    if prediction.outputs > 1:
        at_once = 1
    elif at_once is None:
        at_once = max(_BLOCK // (rows.steps.n if metric.reads.in_pieces else rows.steps.n_rows), 1)
    if at_once < n_models:  # put the shared columns in order once, not once a block
        shared = {role: each.in_order() for role, each in rows.columns.items() if len(each.names) == 1}
        rows = replace(rows, columns=rows.columns | shared)
    size = rows.steps.n_rows
    # One score for each step is its own sum, and pieces of it would only have to be joined again.
    is_own_sum = metric.reads.outputs == "scores" and n_models == 1 and rows.steps.first is None
    if metric.reads.in_pieces and not is_own_sum:
        size = max(_PIECE // min(at_once, n_models), _LEAST_PIECE) // prediction.outputs + 1
    pieces = list(rows.groups() if metric.unit == "sample" else rows.steps.pieces(size))
    for first in range(0, n_models, at_once):
        parts = [_sum_piece(metric, rows, slice(first, first + at_once), *piece) for piece in pieces]
        yield parts[0] if len(parts) == 1 else StepSums.join(parts)


def sums_by_row(metric: Metric, rows: Rows) -> Iterator[tuple[Steps, Array, Array]]:
    """For a mean of rows, a few steps at a time: their rows' (models, rows) weights and weighted scores."""
    prediction = rows.columns["prediction"]
    n_models = len(prediction.names)
    at_once = n_models if prediction.outputs == 1 else 1
    for piece, steps in rows.steps.pieces(max(_PIECE // (at_once * prediction.outputs), 1)):
        mass, total = np.empty((2, n_models, steps.n_rows))
        for first in range(0, n_models, at_once):
            models = slice(first, first + at_once)
            mass[models], total[models] = _sum_piece(metric, rows, models, piece, Steps(steps.n_rows)).sides[0][:2]
        yield steps, mass, total
