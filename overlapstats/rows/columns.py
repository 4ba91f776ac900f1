"""An argument's lists, arrays, Series or frames, as columns of floats whose rows can be paired."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from overlapstats.support.inputs import Array, floats, index_of, positions_in

_TRANSPOSED_AT_ONCE = 2**17  # NumPy transposes faster in pieces that fit the cache


def _gather(column: Array, order: Array, out: Array) -> None:
    if column.flags.c_contiguous and column.dtype == out.dtype:
        column.take(order, axis=0, out=out, mode="clip")  # only in this mode does NumPy write straight to `out`
    else:
        out[...] = column[order]


@dataclass(frozen=True)
class Columns:
    """One argument as equally long columns.

    `data` is a (columns, rows) array or a list of arrays. One of those is (rows, outputs) for a model with several.
    """

    argument: str
    data: Array | list[Array]
    names: list[Hashable]
    single: bool
    index: pd.Index | None = None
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
                _gather(column, order, out)
            return block
        if len(part) == 1:
            view: Array = part[0][None, rows]
            return view if view.ndim > 2 else np.ascontiguousarray(view)  # several outputs serve in either layout
        if isinstance(part, list):
            return np.array([column[rows] for column in part])
        source = part[:, rows]
        block = np.empty(source.shape)
        size = max(_TRANSPOSED_AT_ONCE // len(source), 512)
        for first in range(0, source.shape[-1], size):
            block[:, first : first + size] = source[:, first : first + size]
        return block

    def in_order(self) -> Columns:
        """The same columns, with `order` applied once."""
        if self.order is None:
            return self
        return replace(self, data=self.block(slice(None)), order=None, applied=self.order)

    def take(self, rows: Array | None) -> Columns:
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
        return Columns(argument, [part.block(slice(1))[0] for part in parts], list(values), False, first_index(parts))
    is_plain = index is not None or isinstance(values, np.ndarray)
    frame = None if is_plain else nw.from_native(values, eager_only=True, pass_through=True)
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


def first_index(arguments: Iterable[Columns]) -> pd.Index | None:
    return next((each.index for each in arguments if each.index is not None), None)


def paired(arguments: list[Columns]) -> list[Columns]:
    """Put all arguments in the row order of the first that has an index."""
    index = first_index(arguments)
    for each in arguments:
        if each.n_rows != arguments[0].n_rows:
            raise ValueError(
                f"{each.argument} has {each.n_rows:,} rows but {arguments[0].argument} has "
                f"{arguments[0].n_rows:,}. Pass the same rows in both."
            )
    return [
        each if each.index is None else each.take(positions_in(each.argument, each.index, index)) for each in arguments
    ]
