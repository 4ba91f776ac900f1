"""Reduce rows to a metric's sums per step. Each step needs only its own rows, so the work splits by date."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from overlapstats.inputs import Array
from overlapstats.metrics import Metric, Rows
from overlapstats.scoring.data import Block
from overlapstats.steps import Steps


@dataclass(frozen=True)
class Sums:
    """For some models: the rows at each step, and the metric's terms for them and for their baseline.

    Every array has shape (models, steps), or (1, steps) where the models share it.
    `spare` sums are read once, so arrays that own their memory may be overwritten.
    """

    names: list[Any]
    baseline_names: list[Any]
    rows: Array
    sides: list[list[Array]]
    spare: bool = False

    @classmethod
    def join(cls, parts: list["Sums"], order: Array) -> "Sums":
        """Put together sums over separate steps."""

        def joined(arrays: list[Array]) -> Array:
            height = max(map(len, arrays))
            return np.hstack([np.broadcast_to(each, (height, each.shape[1])) for each in arrays])[:, order]

        first = parts[0]
        sides = [
            [joined([part.sides[side][term] for part in parts]) for term in range(len(terms))]
            for side, terms in enumerate(first.sides)
        ]
        return cls(first.names, first.baseline_names, joined([part.rows for part in parts]), sides)


def row_of(array: Array, rows: Any) -> Array:
    """Some models' part of an array that they may share."""
    return array if len(array) == 1 else array[rows]


@np.errstate(invalid="ignore", divide="ignore")
def reduce_rows(metric: Metric, block: Block, steps: Steps) -> Sums:
    sides = [block.prediction] if block.baseline is None else [block.prediction, block.baseline]
    if block.usable is None:
        terms = [metric.sums(Rows(block.y, side, block.weights, steps)) for side in sides]
        return Sums(block.names, block.baseline_names, steps.sizes[None], terms)
    usable = np.broadcast_to(block.usable, block.prediction.shape)
    rows = steps.sum(usable.astype(np.int64))
    step = steps.to_rows(np.arange(rows.shape[1]))
    full: list[list[Array]] = [[] for _ in sides]
    for models in alike(usable):
        kept = np.flatnonzero(usable[models[0]])
        weights = None if block.weights is None else block.weights[:, kept]
        for side, terms_of_side in zip(sides, full, strict=True):
            if len(kept):
                part = Rows(block.y[:, kept], row_of(side, models)[:, kept], weights, Steps.of(step[kept]))
            else:  # placeholder rows still tell how many terms the metric has
                part = Rows(np.ones((1, 2)), np.ones((1, 2)), None, Steps(2))
            found = metric.sums(part)
            terms_of_side += [np.zeros(rows.shape) for _ in range(len(found) - len(terms_of_side))]
            for target, term in zip(terms_of_side, found if len(kept) else (), strict=False):
                target[np.ix_(models, rows[models[0]] > 0)] = term
    return Sums(block.names, block.baseline_names, rows, full)


def alike(masks: Array) -> list[Array]:
    """Group the rows of a boolean array that are equal."""
    groups: dict[bytes, list[int]] = {}
    for number, packed in enumerate(np.packbits(masks, axis=1)):
        groups.setdefault(packed.tobytes(), []).append(number)
    return [np.array(group) for group in groups.values()]
