"""Who each score is of, and what was found for it, as arrays with one place for each."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from overlapstats.support.inputs import Array, Selection


class _Arrays:
    """A dataclass whose fields are equally long arrays."""

    def take(self, rows: Selection) -> Self:
        return type(self)(*[each[rows] for each in vars(self).values()])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*[np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])])


def objects(values: Sequence[object]) -> Array:
    """An array in which a tuple is one element."""
    return np.fromiter(values, object, len(values))


@dataclass(frozen=True, eq=False)
class Entries(_Arrays):
    """Attributes:
    position: The model's place among those of the call.
    group: The entry's group, in a breakdown.
    n: The rows that it used.
    omitted: Those that it left out.
    crossed: Those in which its quantiles, or its baseline's, are out of order.
    baseline_value: The baseline's own score on the same rows.
    r_squared: That of the least-squares fit that it is a coefficient of.
    is_loss: It is of the user's own losses, none of which is negative. No model could beat zero, so that is no null.
    flags: Those that the rows raised.
    refusal: Why it can have no interval whatever the method, or None.
    """

    name: Array
    baseline: Array
    position: Array
    group: Array
    n: Array
    omitted: Array
    crossed: Array
    baseline_value: Array
    r_squared: Array
    is_loss: Array
    flags: Array
    refusal: Array

    @classmethod
    def of(cls, names: Sequence[Hashable], n: Array | int = 0, omitted: Array | int = 0) -> Entries:
        """Entries of one group, with no baseline."""
        count = len(names)
        return cls(
            name=objects(names),
            baseline=np.empty(count, object),
            position=np.arange(count),
            group=np.zeros(count, int),
            n=np.full(count, n),
            omitted=np.full(count, omitted),
            crossed=np.zeros(count, int),
            baseline_value=np.full(count, math.nan),
            r_squared=np.full(count, math.nan),
            is_loss=np.zeros(count, bool),
            flags=objects([()] * count),
            refusal=np.empty(count, object),
        )


@dataclass(frozen=True, eq=False)
class Figures(_Arrays):
    """The fields of an `Estimate`. `problem` says why an entry has no interval, or is None."""

    value: Array
    null: Array
    standard_error: Array
    low: Array
    high: Array
    pvalue: Array
    statistic: Array
    df: Array
    effective_n: Array
    method: Array
    problem: Array

    @property
    def answered(self) -> Array:
        return is_none(self.problem)

    def refused_as(self, flag: str) -> Array:
        """Which entries have no interval for this reason."""
        return np.array([problem is not None and problem.flag == flag for problem in self.problem], bool)


def is_none(values: Array) -> Array:
    return np.asarray(np.equal(values, np.array(None)))
