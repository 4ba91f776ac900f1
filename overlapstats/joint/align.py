"""Put the series of entries that cover different steps on the same ones."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from overlapstats.engine.influence import Influence
from overlapstats.engine.solution import Solution
from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, distinct, row_of

_AT_ONCE = 2**17  # values in a batch of series, so that it stays in the cache


def common_steps(overlaps: list[Overlap]) -> tuple[Overlap, dict[Overlap, Array]]:
    """The steps that any of some samples has, and where each sample's own steps lie among them."""
    overlaps = list(dict.fromkeys(overlaps))
    if len(overlaps) == 1:
        return overlaps[0], {}
    if len({each.clock.kind for each in overlaps}) > 1:
        raise ValueError("The models' times are of different kinds, so they cannot be paired. Score them alike.")
    keys = {each: each.starts if each.ticks is None else each.ticks for each in overlaps}
    ticks = distinct(np.concatenate(list(keys.values())))[0]
    shared = Overlap(len(ticks), math.ceil(max(each.horizon for each in overlaps)), None, ticks, overlaps[0].clock)
    return shared, {each: np.searchsorted(ticks, key) for each, key in keys.items()}


def _shares(influence: Influence, rows: Array) -> Array:
    if influence.shares is not None:
        return row_of(influence.shares, rows)
    return np.ones((1, influence.overlap.n)) if influence.weights is None else row_of(influence.weights, rows) ** 2


class Aligned:
    """The entries of some solutions, in order, on the steps of all. A series is zero where its entry has no score.

    Attributes:
        overlap: Those steps.
        in_order: Whether their order matters, as it does for times and not for entities or long folds.
    """

    def __init__(self, solutions: list[Solution]) -> None:
        self._influences: list[Influence] = []
        owners = []
        for each in solutions:
            if not each.has_series.all():
                name = each.names[each.has_series.argmin()]
                raise ValueError(f"Model {name!r} has no score per step. Leave it out, or use the default method.")
            owner = np.empty(len(each), int)
            for positions, fit, _ in each.members():
                owner[positions] = len(self._influences)
                self._influences.append(fit.influence)
            owners.append(owner)
        self._owner = np.concatenate(owners)
        self._row = np.concatenate([each.row for each in solutions])
        self.overlap, self._places = common_steps([each.overlap for each in self._influences])
        self.in_order = any(each.question.in_order for each in solutions)

    def __len__(self) -> int:
        return len(self._owner)

    def batches(self, count: int | None = None) -> Iterator[slice]:
        """Runs of the entries, or of `count` other things, whose series are best handled together."""
        size = max(_AT_ONCE // self.overlap.n, 1)
        return (slice(first, first + size) for first in range(0, len(self) if count is None else count, size))

    def _placed(self, entries: Array | slice, values_of: Callable[[Influence, Array], Array], power: int) -> Array:
        """Some entries' values on all the steps. A mean over more steps needs them that much larger, to a power."""
        owner = self._owner[entries]
        rows = self._row[entries]
        numbers = np.unique(owner)
        if len(numbers) == 1 and not self._places:
            return values_of(self._influences[numbers[0]], rows)
        found = np.zeros((len(rows), self.overlap.n))
        for number in numbers:
            influence = self._influences[number]
            mine = np.flatnonzero(owner == number)
            own = values_of(influence, rows[mine]) * (self.overlap.n / influence.overlap.n) ** power
            found[np.ix_(mine, self._places[influence.overlap]) if self._places else mine] = own
        return found

    def series(self, entries: Array | slice = slice(None)) -> Array:
        """The influence series of some entries."""
        return self._placed(entries, lambda influence, rows: influence.series[rows], power=1)

    @property
    def has_shares(self) -> bool:
        """Whether some steps carry more than others of some entry, as they do if it lacks the others."""
        return any(each.shares is not None or each.overlap.n < self.overlap.n for each in self._influences)

    def shares(self, entries: Array | slice = slice(None)) -> Array:
        """Each step's part in the variance of some entries."""
        return self._placed(entries, _shares, power=2)

    @property
    def weights(self) -> Array | None:
        """The steps' mean weights over the entries, as one row, if the entries share their steps and have any."""
        weighted = [each.weights for each in self._influences if each.weights is not None]
        if not weighted or any(each.shape[1] != self.overlap.n for each in weighted):
            return None
        return np.asarray(np.concatenate(weighted).mean(axis=0, keepdims=True))
