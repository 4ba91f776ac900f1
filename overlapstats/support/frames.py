"""Any library's table as pandas columns, converted when they are first used."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.util import find_spec
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from overlapstats.support.inputs import Array, Column, UnreadableCell, distinct, floats

_HEAD = 1000  # a question of the kind "is there any row that" is usually settled by this many


def is_frame(values: object) -> bool:
    return isinstance(nw.from_native(values, pass_through=True), nw.DataFrame | nw.LazyFrame)


def to_series(values: Any) -> pd.Series:
    """A column of any library as a pandas Series without an index. Numbers are not copied."""
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(getattr(values, "array", values), copy=False)
    column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        return pd.Series(values if isinstance(values, list | range) else np.asanyarray(values), copy=False)
    # Arrow keeps zones, and spares text a trip through objects.
    if not column.dtype.is_numeric() and find_spec("pyarrow"):
        return column.to_pandas().reset_index(drop=True)
    series = pd.Series(column.to_numpy(), copy=False)
    zone = getattr(column.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def factorize(values: pd.Series | pd.Index) -> tuple[Array, pd.Index]:
    """Codes in order of appearance, -1 where a value is missing, and the distinct values.

    A table sorted by entity, or a balanced panel sorted by date, shows its codes without hashing every row.
    """
    array = values.array
    n = len(values)
    head, names = pd.factorize(values[: 64 * _HEAD] if isinstance(values, pd.Index) else values.iloc[: 64 * _HEAD])
    if n == len(head):
        return head, pd.Index(names)
    width = len(names)
    if head.min() >= 0 and not values.hasnans:
        if np.array_equal(head, np.arange(len(head)) % width) and array[width:].equals(array[:-width]):
            return np.resize(np.arange(width, dtype=np.int32), n), pd.Index(names)
        if np.count_nonzero(np.diff(head)) < len(head) / 8:
            first = np.flatnonzero(np.r_[True, np.asarray(array[1:] != array[:-1], bool)])
            codes, names = pd.factorize(array.take(first))
            return codes.astype(np.int32).repeat(np.diff(first, append=n)), pd.Index(names)
    codes, names = pd.factorize(values)
    return codes, pd.Index(names)


def key_of(name: object) -> str:
    """A column's name without its letter case and spacing."""
    return re.sub(r"[\s_]+", "_", str(name).strip().casefold())


def _snapshot(table: Any) -> Any:
    """A table that later edits to this one do not reach. From pandas 3 on, a shallow copy is that."""
    if isinstance(table, pd.Series | Mapping):
        return pd.DataFrame(table, copy=True)
    if isinstance(table, pd.DataFrame):
        return table.copy(deep=int(pd.__version__.partition(".")[0]) < 3)
    if not is_frame(table):
        raise ValueError(f"frame must be a pandas, Polars, Arrow or Dask table; got {type(table).__name__}.")
    frame = nw.from_native(table)
    return (frame.collect() if isinstance(frame, nw.LazyFrame) else frame.clone()).to_native()


class Frame:
    """A table's columns by name. The levels of a pandas index count as columns.

    Attributes:
        index_time: The level of that index that holds dates, if just one does.
        index_entity: Its one other level.
    """

    index_time: Hashable = None
    index_entity: Hashable = None

    def __init__(self, table: object) -> None:
        self._table = _snapshot(table)
        self._levels: list[Hashable] = []
        self._numeric: dict[Hashable, bool] = {}
        if isinstance(self._table, pd.DataFrame):
            columns = self._table.columns
            if columns.has_duplicates:
                raise ValueError(f"frame has several columns named {columns[columns.duplicated()][0]!r}. Rename them.")
            self._read_levels(self._table.index)
        else:
            columns = nw.from_native(self._table).schema
            self._numeric = {name: kind.is_numeric() or kind == nw.Boolean for name, kind in columns.items()}
        self._levels = [None if name in columns else name for name in self._levels]
        self._start([*filter(None, self._levels), *columns], len(self._table))
        for name in filter(self._numeric.get, self._numeric):  # Polars and Arrow borrow the memory of NumPy arrays
            self._read[name] = self[name].copy()

    def _start(self, names: list[Hashable], n_rows: int) -> None:
        self.names = names
        self.n_rows = n_rows
        self._by_key: dict[str, list[Hashable]] = {}
        for name in names:
            self._by_key.setdefault(key_of(name), []).append(name)
        self._read: dict[Hashable, pd.Series] = {}
        self._codes: dict[tuple[Hashable, ...], tuple[Array, pd.Index]] = {}

    def _read_levels(self, index: pd.Index) -> None:
        if index.name is None and isinstance(index, pd.RangeIndex) and index.start == 0:
            return
        self._levels = [name or ("index" if index.nlevels == 1 else f"level_{i}") for i, name in enumerate(index.names)]
        dated = [name for i, name in enumerate(self._levels) if is_dated(index[:9].get_level_values(i))]
        others = [name for name in self._levels if name not in dated]
        if len(dated) == 1:
            self.index_time = dated[0]
            self.index_entity = others[0] if len(others) == 1 else None

    def _fetch(self, name: Hashable) -> object:
        if name in self._levels:
            return self._table.index.get_level_values(self._levels.index(name))
        return self._table[name]

    def __getitem__(self, name: Hashable) -> pd.Series:
        if name not in self._read:
            self._read[name] = to_series(self._fetch(name))
            self._read[name].name = name
        return self._read[name]

    def numbers(self, name: Hashable) -> Array:
        return floats(f"column {name!r}", self[name])

    def find(self, name: object) -> Hashable:
        """The column of this name, whatever its letter case and spaces; None if there is none."""
        if (hasattr(name, "__array__") or not isinstance(name, Hashable)) and not isinstance(name, np.generic):
            raise ValueError(f"A column must be given by its name; got a {type(name).__name__}. Put it in the table.")
        matches = [] if name is None else self._by_key.get(key_of(name), [])
        if name in matches:
            return name
        return matches[0] if len(matches) == 1 else None

    def first_of(self, *names: Hashable) -> Hashable:
        """The first of these that `find` finds."""
        return next((found for found in map(self.find, names) if found is not None), None)

    def column(self, role: str, name: object) -> Hashable:
        """As `find`, but a name that is not there is an error."""
        found = self.find(name)
        if found is None and name is not None:
            raise ValueError(f"{role} must name one column; got {name!r}, and the columns are {self.names[:30]}.")
        return found

    def is_numeric(self, name: Hashable) -> bool:
        """Whether a column holds numbers. One stray text cell must not hide that: reading it will name the cell."""
        if name in self._numeric:
            return self._numeric[name]
        if self[name].dtype != object:
            return self[name].dtype.kind in "fiub"
        kinds = self[name].dropna().map(type).value_counts()
        numbers = [issubclass(kind, Number | np.bool_ | UnreadableCell) for kind in kinds.index]
        return bool(2 * kinds[numbers].sum() > kinds.sum())

    def head(self, name: Hashable) -> pd.Series:
        """Some first rows. They may show a column's type, but never decide its role."""
        return self[name].iloc[:_HEAD]

    def assign(self, function: Callable[[Frame], Mapping[str, object]]) -> Frame:
        """This table with the columns that a function of its rows gives."""
        return self.changed(dict(function(self).items()))

    def where(self, test: Callable[[Frame], Column]) -> Frame:
        kept = np.asarray(test(self), bool)
        return self if kept.all() else self.changed({}, np.flatnonzero(kept))

    def any(self, name: Hashable, test: Callable[[pd.Series], Column]) -> bool:
        """Whether any row of a column passes a test."""
        return bool(np.any(test(self.head(name))) or (self.n_rows > _HEAD and np.any(test(self[name]))))

    def distinct(self, *names: Hashable) -> pd.DataFrame:
        """The distinct combinations of some columns."""
        if len(names) == 1:
            column = self[names[0]]
            if column.dtype.kind == "O" and len(column):  # text is slow to compare, and its codes are kept for later
                codes = self.codes(names)[0]
                opens_a_run = np.r_[True, codes[1:] != codes[:-1]]
                column = column[opens_a_run]
            return pd.DataFrame({names[0]: column.drop_duplicates()})
        return pd.DataFrame({name: self[name] for name in names}).drop_duplicates()

    def counts(self, name: Hashable) -> pd.Series:
        """The number of rows with each value of a column."""
        return self[name].value_counts()

    def in_memory(self) -> Frame:
        """These rows, or as many of them as are at hand."""
        return self

    def codes(self, names: Sequence[Hashable]) -> tuple[Array, pd.Index]:
        """A code for each row's combination of some columns, -1 if one is missing, and those combinations."""
        key = tuple(names)
        if key not in self._codes:
            codes, values = factorize(self[key[0]])
            for name in key[1:]:
                more, others = factorize(self[name])
                missing = (codes < 0) | (more < 0)
                pairs, codes = distinct(np.where(missing, 0, codes.astype(np.int64) * len(others) + more))
                parts = values.take(pairs // len(others)), others.take(pairs % len(others))
                values = pd.Index([f"{first}, {second}" for first, second in zip(*parts, strict=True)])
                codes = np.where(missing, -1, codes)
            self._codes[key] = codes, values
        return self._codes[key]

    def changed(self, columns: Mapping[Hashable, object], rows: Array | None = None) -> Frame:
        """This table on some of its rows, with more columns."""
        return Derived(self, columns, rows)


class Derived(Frame):
    def __init__(self, base: Frame, columns: Mapping[Hashable, object], rows: Array | None) -> None:
        self._base = base
        self._added = columns
        self._rows = rows
        self._numeric = {name: numeric for name, numeric in base._numeric.items() if name not in columns}
        self.index_time = base.index_time
        self.index_entity = base.index_entity
        self._start(list(dict.fromkeys([*base.names, *columns])), base.n_rows if rows is None else len(rows))

    def _fetch(self, name: Hashable) -> object:
        if name in self._added:
            return self._added[name]
        return self._base[name] if self._rows is None else self._base[name].take(self._rows)


def is_dated(index: object) -> bool:
    return isinstance(index, pd.Index) and (
        index.dtype.kind == "M" or index[:9].inferred_type in ("date", "datetime", "period")
    )
