"""Check arguments, and read users' arrays and frames as columns of floats."""

import importlib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Column: TypeAlias = ArrayLike | pd.Series  # or a Polars or Arrow column
Table: TypeAlias = pd.DataFrame | Mapping[Any, Any]  # or a 2-D array, or a Polars or Arrow table
Seed: TypeAlias = int | np.random.Generator | None


def whole(name: str, value: Any, minimum: int = 1, maximum: int = 2**62) -> int:
    """Return `value` as an int, or refuse it."""
    is_number = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)
    if not is_number or not minimum <= value <= maximum or value != int(value):
        limit = f"of at least {minimum}" if maximum == 2**62 else f"from {minimum} to {maximum:,}"
        raise ValueError(f"{name} must be a whole number {limit}; got {value!r}.")
    return int(value)


def probability(name: str, value: Any) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value!r}. Write 95% as 0.95.")
    return float(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}; got {value!r}.")
    return value


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. In your clone of overlapstats, run: pip install ".[{extra}]"'
        ) from error


def index_of(values: Any) -> Any:
    """The pandas index of `values`, or None."""
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def floats(name: str, values: Any) -> Array:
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
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold real numbers ({error}). Code classes as numbers; correct or drop other text."
        ) from None


@dataclass(frozen=True)
class Columns:
    """One argument as equally long columns.

    `data` is a (columns, rows) array or a list of arrays. One of those is (rows, outputs) for a model with several.
    """

    argument: str
    data: Any
    names: list[Any]
    single: bool
    index: Any = None
    order: Array | None = None
    applied: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.data[0])

    @property
    def outputs(self) -> int:
        return int(self.data[0][0].size)

    def block(self, columns: slice, rows: slice = slice(None)) -> Array:
        """Some columns as one contiguous array, rows in `order`. A lone column pairs with every block."""
        part = self.data if len(self.names) == 1 else self.data[columns]
        if self.order is not None:
            order = self.order[rows]
            block = np.empty((len(part), len(order), *part[0].shape[1:]))
            for column, out in zip(part, block, strict=True):
                out[...] = column[order]
            return block
        if len(part) == 1:
            view: Array = part[0][None, rows]
            return view if view.ndim > 2 else np.ascontiguousarray(view)  # several outputs serve in either layout
        if isinstance(part, list):
            return np.array([column[rows] for column in part])
        source = part[:, rows]
        # NumPy transposes faster in pieces that fit the cache.
        block, size = np.empty(source.shape), max(2**17 // len(source), 512)
        for first in range(0, block.shape[1], size):
            block[:, first : first + size] = source[:, first : first + size]
        return block

    def in_order(self) -> "Columns":
        """The same columns, with `order` applied once."""
        if self.order is None:
            return self
        return replace(self, data=self.block(slice(None)), order=None, applied=self.order)

    def take(self, rows: Array | None) -> "Columns":
        if rows is None:
            return self
        return replace(self, order=rows if self.order is None else self.order[rows])

    def locate(self, column: int, row: int) -> str:
        """Name a cell of a block as the user knows it."""
        order = self.applied if self.order is None else self.order
        row = row if order is None else int(order[row])
        where = f"row {row}" if self.index is None else f"row {row} (index {self.index[row]})"
        return where if self.single else f"{where} of column {self.names[column % len(self.names)]!r}"


def read_columns(argument: str, values: Any) -> Columns:
    """Read a list, array, Series, frame, Arrow table or dict of columns."""
    index = index_of(values)
    if isinstance(values, Mapping):
        parts = paired([read_columns(f"{argument}[{key!r}]", column) for key, column in values.items()])
        if not parts or not all(part.single for part in parts):
            raise ValueError(f"{argument} must map each name to one column; got keys {list(values)}.")
        index = next((part.index for part in parts if part.index is not None), None)
        return Columns(argument, [part.block(slice(1))[0] for part in parts], list(values), False, index)
    frame = None if index is not None else nw.from_native(values, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):  # as one array, a column of dates would turn into numbers
        return read_columns(argument, {name: frame[name].to_numpy() for name in frame.columns})
    array = floats(argument, values)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(
            f"{argument} must be a column, or a table with one column per model, and not empty; "
            f"got shape {array.shape}."
        )
    if array.ndim == 1:
        name = getattr(values, "name", None)
        return Columns(argument, array[None], [argument if name in (None, "") else name], True, index)
    return Columns(argument, array.T, list(getattr(values, "columns", range(array.shape[1]))), False, index)


def levels_like(index: Any, other: Any) -> Any:
    """`index` with its named levels in the order of the other's."""
    names = set(index.names)
    swapped = index.names != other.names and names == set(other.names) and len(names) == index.nlevels == other.nlevels
    return index.reorder_levels(other.names) if swapped else index


def positions_in(name: str, index: Any, wanted: Any) -> Array | None:
    """Where each entry of `wanted` sits in `index`; None if they already agree."""
    index, wanted = (each.tz_convert("UTC") if getattr(each, "tz", None) else each for each in (index, wanted))
    if (index := levels_like(index, wanted)).equals(wanted):
        return None
    remedy = "Align them first, or pass arrays to pair by position."
    if not index.is_unique or not wanted.is_unique:
        raise ValueError(f"The index of {name} differs from the other rows' and has duplicates. {remedy}")
    found: Array = index.get_indexer(wanted) if index.nlevels == wanted.nlevels else np.full(len(wanted), -1)
    if (found < 0).any():
        absent = wanted[found < 0]
        raise ValueError(f"The index of {name} lacks {len(absent):,} rows, first {absent[0]!r}. {remedy}")
    return found


def paired(arguments: list[Columns]) -> list[Columns]:
    """Put all arguments in the row order of the first that has an index."""
    index = next((each.index for each in arguments if each.index is not None), None)
    for each in arguments:
        if each.n_rows != arguments[0].n_rows:
            raise ValueError(
                f"{each.argument} has {each.n_rows:,} rows but {arguments[0].argument} has "
                f"{arguments[0].n_rows:,}. Pass the same rows in both."
            )
    return [
        each if each.index is None else each.take(positions_in(each.argument, each.index, index)) for each in arguments
    ]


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
