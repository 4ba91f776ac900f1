"""The figures of an estimate, as arrays with one place for each model."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from overlapstats.inference.influence import Linear
from overlapstats.support.inputs import Array
from overlapstats.variance import Spread


@dataclass(frozen=True, eq=False)
class Block:
    """Scores on the same steps, with the spread that gives their limits at any level. It is measured in `unit`."""

    linear: Linear
    spread: Spread | None = None
    unit: Array | float = 1.0


@dataclass(frozen=True, eq=False)
class Entries:
    """Most fields are those of `Estimate`.

    Attributes:
        group: The entry's group, in a breakdown.
        position: Its model's place among those of the call.
        baseline_value: The baseline's own score on the same rows.
        problem: Why it has no interval, or None.
        raised: Flags that were raised while it was estimated.
        block: Its `Block`.
        row: Its row in that block.
    """

    name: Array
    baseline: Array
    group: Array
    position: Array
    n: Array
    omitted: Array
    value: Array
    standard_error: Array
    low: Array
    high: Array
    pvalue: Array
    statistic: Array
    df: Array
    effective_n: Array
    null: Array
    baseline_value: Array
    method: Array
    problem: Array
    raised: Array
    block: Array
    row: Array

    @classmethod
    def of(cls, count: int, **given: Any) -> "Entries":
        """Entries with these fields, each an array or one value for all. Other fields are left empty."""
        arrays: dict[str, Array] = {}
        for name, (empty, kind) in _EMPTY.items():
            value = given.get(name, empty)
            if isinstance(value, np.ndarray) and value.shape == (count,):
                arrays[name] = value.astype(kind, copy=False)
            elif isinstance(value, list):
                arrays[name] = np.fromiter(value, kind, count)
            else:
                arrays[name] = np.empty(count, kind)
                arrays[name].fill(value[0] if isinstance(value, np.ndarray) and value.ndim else value)
        return cls(**arrays)

    @classmethod
    def join(cls, parts: list["Entries"]) -> "Entries":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in _EMPTY))

    def take(self, rows: Array | slice | list[int]) -> "Entries":
        return Entries(*(getattr(self, name)[rows] for name in _EMPTY))

    def __len__(self) -> int:
        return len(self.value)

    def refused_as(self, flag: str) -> Array:
        """Which entries have no interval for this reason."""
        return np.array([problem is not None and problem.flag == flag for problem in self.problem], bool)

    @property
    def answered(self) -> Array:
        return np.equal(self.problem, None)  # type: ignore[call-overload, no-any-return]


_EMPTY: dict[str, tuple[object, type]] = {each.name: (math.nan, float) for each in fields(Entries)}
_EMPTY |= dict.fromkeys(("group", "position", "n", "omitted", "row"), (0, int))
_EMPTY |= dict.fromkeys(("name", "baseline", "problem", "block"), (None, object))
_EMPTY |= {"method": ("", object), "raised": ((), object)}
