"""Reduce rows to a metric's sums per step. A step needs only its own rows, so sums of separate steps can be joined."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from overlapstats.inference.data import Data, both
from overlapstats.labels.steps import Steps
from overlapstats.metrics import BadRow, Metric, Rows
from overlapstats.support.inputs import Array, alike

_BLOCK = 2**21  # NumPy maps arrays of 4 MB or more to huge pages, which are several times cheaper to fill
_PIECE = 2**17  # this many values, and the arrays worked out from them, stay in the processor's cache
_LEAST_PIECE = 2**13  # in shorter pieces, Python's own work would outweigh that


@dataclass(frozen=True)
class StepSums:
    """For some models: the rows used at each step, and the metric's terms for them and for their baseline.

    Every array has shape (models, steps), or (1, steps) where the models share it.

    Attributes:
        complete: No row was left out.
        plain: Besides, each step is one row of weight one.
    """

    names: list[Hashable]
    baselines: list[Hashable]
    rows: Array
    sides: list[list[Array]]
    complete: bool = False
    plain: bool = False

    @classmethod
    def join(cls, parts: list["StepSums"], order: Array | None = None) -> "StepSums":
        """Put together sums over separate steps."""

        def joined(arrays: list[Array]) -> Array:
            if len(heights := set(map(len, arrays))) > 1:
                arrays = [np.broadcast_to(each, (max(heights), each.shape[1])) for each in arrays]
            whole = np.concatenate(arrays, axis=1)
            return whole if order is None else whole.take(order, axis=1)

        def counts(arrays: list[Array]) -> Array:
            """Plain counts are all one. Held for each model, they would take twice the memory of one long series."""
            ones = np.broadcast_to(arrays[0][:1, :1].copy(), (1, sum(each.shape[1] for each in arrays)))
            return ones if plain else joined(arrays)

        first, plain = parts[0], all(part.plain for part in parts)
        sides = [
            [(joined if term else counts)([part.sides[side][term] for part in parts]) for term in range(len(terms))]
            for side, terms in enumerate(first.sides)
        ]
        complete = all(part.complete for part in parts)
        return cls(first.names, first.baselines, counts([part.rows for part in parts]), sides, complete, plain)

    def model(self, name: Hashable) -> "StepSums":
        rows = [self.names.index(name)]
        sides = [[row_of(term, rows) for term in side] for side in self.sides]
        return replace(self, names=[name], baselines=[None], rows=row_of(self.rows, rows), sides=sides)

    def against(self, baseline: "StepSums") -> "StepSums":
        """These models paired with one that was summed on the same rows."""
        return replace(self, baselines=baseline.names * len(self.names), sides=self.sides + baseline.sides)


def row_of(array: Array, rows: Array | slice | list[int]) -> Array:
    """Some models' part of an array that they may share."""
    return array if len(array) == 1 else array[rows]


def _with_gaps(metric: Metric, rows: Rows, usable: Array) -> list[Array]:
    """The terms of rows of which some are left out. Models that lack the same rows are summed together."""
    step, terms = rows.steps.to_rows(np.arange(rows.steps.n)), list[Array]()
    for models in alike(np.packbits(usable, axis=1)):
        if len(kept := np.flatnonzero(usable[models[0]])):
            steps = Steps.of(step[kept])
            try:
                found = metric.sums(rows.take(models, kept, steps))
            except BadRow as error:
                raise BadRow(error.rule, int(models[error.model]), int(kept[error.row]), error.of_outcome) from None
            terms = terms or [np.zeros((len(usable), rows.steps.n), np.result_type(each, float)) for each in found]
            for target, term in zip(terms, found, strict=True):
                target[np.ix_(models, steps.leading(step[kept]))] = term
    return terms or [np.zeros((1, rows.steps.n))] * len(metric.sums(rows.placeholder()))


@np.errstate(invalid="ignore", divide="ignore")
def _sum_piece(metric: Metric, data: Data, models: slice, part: slice, steps: Steps) -> StepSums:
    values, usable = {}, None if data.usable is None else data.usable[None, part]
    for role in data.columns:
        values[role], finite = data.read(role, models, part)
        usable = both(usable, finite)
    sides = {role: values.pop(role) for role in ("prediction", "baseline") if role in values}
    y, weights = values.pop("y", sides["prediction"][:1]), values.pop("weights", None)
    if usable is not None:
        usable = np.broadcast_to(usable, sides["prediction"].shape[:2])
    terms, plain = [], steps.first is None and weights is None and usable is None
    for role, prediction in sides.items():
        rows = Rows(y, prediction, weights, steps, data.levels, values)
        try:
            terms.append(metric.sums(rows) if usable is None else _with_gaps(metric, rows, usable))
        except BadRow as error:
            columns = data.columns["y" if error.of_outcome else role]
            where = columns.locate(models.start + error.model, part.start + error.row)
            raise ValueError(error.rule.replace("{where}", where)) from None
        plain = plain and terms[-1][0] is rows.mass
    names = data.columns["prediction"].names[models]
    others = data.columns["baseline"].names if "baseline" in sides else [None]
    baselines = others * len(names) if len(others) == 1 else others[models]
    used = steps.sizes[None] if usable is None else steps.sum(usable.astype(np.int64))
    return StepSums(names, baselines, used, terms, usable is None, plain)


def sum_by_step(metric: Metric, data: Data, at_once: int | None = None) -> Iterator[StepSums]:
    """The sums of every model, a block of `at_once` models at a time."""
    prediction = data.columns["prediction"]
    n_models, outputs = len(prediction.names), prediction.outputs
    if at_once is None:
        held = data.steps.n if metric.in_pieces else data.steps.n_rows
        at_once = 1 if outputs > 1 else max(_BLOCK // held, 1)
    if at_once < n_models:  # put the shared columns in order once, not once a block
        shared = {role: each.in_order() for role, each in data.columns.items() if len(each.names) == 1}
        data = replace(data, columns=data.columns | shared)
    if metric.unit == "sample":
        pieces = list(data.groups())
    elif metric.in_pieces:
        pieces = list(data.pieces(max(_PIECE // min(at_once, n_models), _LEAST_PIECE) // outputs + 1))
    else:
        pieces = [(slice(0, data.steps.n_rows), data.steps)]
    for first in range(0, n_models, at_once):
        parts = [_sum_piece(metric, data, slice(first, first + at_once), *piece) for piece in pieces]
        yield parts[0] if len(parts) == 1 else StepSums.join(parts)
