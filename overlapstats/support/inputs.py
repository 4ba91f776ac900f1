"""Check arguments, read numbers, and pair pandas indexes."""

import importlib
import math
from collections.abc import Collection, Mapping
from numbers import Real
from types import ModuleType
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Column = ArrayLike | pd.Series  # or a Polars or Arrow column
type Table = pd.DataFrame | Mapping[Any, Column]  # or a 2-D array, or a Polars or Arrow table
type Selection = Array | slice | list[int]
type Seed = int | np.random.Generator | None


class UnreadableCell(ValueError):
    """Stands in a column of numbers for text that is not one. It is raised only if that column is used."""

    def __float__(self) -> float:
        raise self


def whole(name: str, value: object, minimum: int = 1, maximum: int = 2**62) -> int:
    """Return `value` as an int, or refuse it."""
    is_number = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)
    number = cast(float, value)
    if is_number and minimum <= number <= maximum and number == int(number):
        return int(number)
    limit = f"of at least {minimum}" if maximum == 2**62 else f"from {minimum} to {maximum:,}"
    raise ValueError(f"{name} must be a whole number {limit}; got {value!r}.")


def probability(name: str, value: object) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value!r}. Write 95% as 0.95.")
    return float(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}; got {value!r}.")
    return value


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. In your clone of overlapstats, run: pip install ".[{extra}]"'
        ) from error


def index_of(values: object) -> pd.Index | None:
    """The pandas index of `values`, or None."""
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def floats(name: str, values: object) -> Array:
    """Read numbers as float64, with missing values as NaN. The result may share memory with the input."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        elif array.dtype.kind not in "fiub":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except UnreadableCell:
        raise
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold real numbers ({error}). Code classes as numbers; correct or drop other text."
        ) from None


def levels_like(index: pd.Index, other: pd.Index) -> pd.Index:
    """`index` with its named levels in the order of the other's."""
    names = set(index.names)
    swapped = index.names != other.names and names == set(other.names) and len(names) == index.nlevels == other.nlevels
    return index.reorder_levels(other.names) if swapped else index


def positions_in(name: str, index: pd.Index, wanted: pd.Index) -> Array | None:
    """Where each entry of `wanted` sits in `index`; None if they already agree."""
    index, wanted = (each.tz_convert("UTC") if getattr(each, "tz", None) else each for each in (index, wanted))
    index = levels_like(index, wanted)
    if index.equals(wanted):
        return None
    remedy = "Align them first, or pass arrays to pair by position."
    if not index.is_unique or not wanted.is_unique:
        raise ValueError(f"The index of {name} differs from the other rows' and has duplicates. {remedy}")
    found: Array = index.get_indexer(wanted) if index.nlevels == wanted.nlevels else np.full(len(wanted), -1)
    if (found < 0).any():
        absent = wanted[found < 0]
        raise ValueError(f"The index of {name} lacks {len(absent):,} rows, first {absent[0]!r}. {remedy}")
    return found


def distinct(values: Array) -> tuple[Array, Array]:
    """The sorted distinct integers and each value's position among them, as `np.unique` but in linear time."""
    if (values[1:] >= values[:-1]).all():
        first = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        rank = np.arange(len(first))
        return values[first], rank if len(first) == len(values) else rank.repeat(np.diff(first, append=len(values)))
    low = int(values.min())
    span = int(values.max()) - low
    # Dates are usually a few thousand multiples of a day, which a table counts faster than a hash.
    sample = (value - low for value in values[:: len(values) // 64 + 1].tolist())
    unit = 1 if span <= 4 * len(values) else math.gcd(span, *sample)
    if span < 2**63 and span // unit <= 4 * len(values):
        offsets = values - low
        if unit > 1:
            offsets //= unit
        seen = np.zeros(span // unit + 1, bool)
        seen[offsets] = True
        if unit == 1 or (offsets * unit + low == values).all():
            return np.flatnonzero(seen) * unit + low, (seen.cumsum() - 1).take(offsets)
    codes, uniques = pd.factorize(values, sort=True)
    return uniques, codes


def alike(table: Array) -> list[Array]:
    """Group the rows of an array that are equal."""
    if (table == table[:1]).all():
        return [np.arange(len(table))]
    groups: dict[bytes, list[int]] = {}
    for number, row in enumerate(table):
        groups.setdefault(row.tobytes(), []).append(number)
    return [np.array(group) for group in groups.values()]


def in_both(first: Array | None, second: Array | None) -> Array | None:
    """The rows under two masks, where None stands for all rows."""
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(first & second)


def row_of(array: Array, rows: Selection) -> Array:
    """Some models' rows of an array, or its only row if they share it."""
    return array if len(array) == 1 else array[rows]


def is_repeated(array: Array) -> bool:
    """Whether an array is one value broadcast along its last axis, as the counts of a single series are."""
    return bool(array.strides[-1] == 0)


def one_if_equal(values: Array | float) -> Array | float:
    """The one number that an array repeats, if it does, so that a slow function of it is worked out once."""
    is_one = isinstance(values, np.ndarray) and values.size > 1 and values.min() == values.max()
    return float(np.ravel(values)[0]) if is_one else values


def is_rising(*columns: Array) -> bool:
    """Whether the rows are sorted by these columns, the first one foremost, and no two are equal."""
    is_tied = np.ones(len(columns[0]) - 1, bool)
    for column in columns:
        if (is_tied & (column[1:] < column[:-1])).any():
            return False
        is_tied &= column[1:] == column[:-1]
    return not is_tied.any()
