"""Any library's table as pandas columns, converted when they are first used."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.util import find_spec
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from overlapstats.support.inputs import Array, distinct

_HEAD = 1000  # a question of the kind "is there any row that" is usually settled by this many


def is_frame(values: object) -> bool:
    return isinstance(nw.from_native(values, pass_through=True), nw.DataFrame | nw.LazyFrame)


def to_series(values: Any) -> pd.Series:
    """A column of any library as a pandas Series without an index. Numbers are not copied."""
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(getattr(values, "array", values), copy=False)
    if not isinstance(column := nw.from_native(values, series_only=True, pass_through=True), nw.Series):
        return pd.Series(values if isinstance(values, list | range) else np.asanyarray(values), copy=False)
    if not column.dtype.is_numeric() and find_spec(
        "pyarrow"
    ):  # this keeps zones, and spares text a trip through objects
        return column.to_pandas().reset_index(drop=True)
    series = pd.Series(column.to_numpy(), copy=False)
    zone = getattr(column.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def factorize(values: pd.Series | pd.Index) -> tuple[Array, pd.Index]:
    """Codes in order of appearance, -1 where a value is missing, and the distinct values.

    A table sorted by entity, or a balanced panel sorted by date, shows its codes without hashing every row.
    """
    array, n = values.array, len(values)
    head, names = pd.factorize(values[: 64 * _HEAD] if isinstance(values, pd.Index) else values.iloc[: 64 * _HEAD])
    if n == len(head):
        return head, pd.Index(names)
    width = len(names)
    if head.min() >= 0 and not values.hasnans:
        if np.array_equal(head, np.arange(len(head)) % width) and np.asarray(array[width:] == array[:-width]).all():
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


class Frame:
    """A table's columns by name. The levels of a pandas index count as columns.

    Attributes:
        index_time: The level of that index that holds dates, if just one does.
        index_entity: Its one other level.
    """

    def __init__(self, frame: Any) -> None:
        self.index_time: Hashable = None
        self.index_entity: Hashable = None
        self._read: dict[Hashable, Any] = {}
        self._codes: dict[tuple[Hashable, ...], tuple[Array, pd.Index]] = {}
        self._sources: dict[Hashable, Callable[[], Any]] = {}
        frame = pd.DataFrame(frame) if isinstance(frame, pd.Series | Mapping) else frame
        if not is_frame(frame):
            raise ValueError(f"frame must be a pandas, Polars, Arrow or Dask table; got {type(frame).__name__}.")
        if isinstance(frame, pd.DataFrame):
            if frame.columns.has_duplicates:
                name = frame.columns[frame.columns.duplicated()][0]
                raise ValueError(f"frame has several columns named {name!r}. Rename them.")
            self._add_levels(frame.index)
        else:
            frame = nw.from_native(frame)
            frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        self._sources |= {name: (lambda name=name: frame[name]) for name in frame.columns}
        self._schema = {} if isinstance(frame, pd.DataFrame) else frame.schema
        self.n_rows = len(frame)

    def _add_levels(self, index: pd.Index) -> None:
        if index.name is None and isinstance(index, pd.RangeIndex):
            return
        names = [name or ("index" if index.nlevels == 1 else f"level_{i}") for i, name in enumerate(index.names)]
        self._sources |= {name: (lambda i=i: index.get_level_values(i)) for i, name in enumerate(names)}
        dated = [name for i, name in enumerate(names) if is_dated(index[:9].get_level_values(i))]
        if len(dated) == 1:
            others = [name for name in names if name not in dated]
            self.index_time, self.index_entity = dated[0], others[0] if len(others) == 1 else None

    @property
    def names(self) -> list[Hashable]:
        return list(self._sources)

    def __getitem__(self, name: Hashable) -> pd.Series:
        if name not in self._read:
            values = self._sources[name]()
            self._read[name] = to_series(values.to_native() if isinstance(values, nw.Series) else values).rename(name)
        return self._read[name]

    def find(self, name: object) -> Hashable:
        """The column of this name, whatever its letter case and spaces; None if there is none."""
        if (hasattr(name, "__array__") or not isinstance(name, Hashable)) and not isinstance(name, np.generic):
            raise ValueError(f"A column must be given by its name; got a {type(name).__name__}. Put it in the table.")
        if name is None or name in self._sources:
            return name
        matches = [each for each in self._sources if key_of(each) == key_of(name)]
        return matches[0] if len(matches) == 1 else None

    def column(self, role: str, name: object) -> Hashable:
        """As `find`, but a name that is not there is an error."""
        if (found := self.find(name)) is None and name is not None:
            raise ValueError(f"{role} must name one column; got {name!r}, and the columns are {self.names[:30]}.")
        return found

    def is_numeric(self, name: Hashable) -> bool:
        """Whether a column holds numbers. One stray text cell must not hide that: reading it will name the cell."""
        if name in self._schema:
            return bool(self._schema[name].is_numeric() or self._schema[name] == nw.Boolean)
        if self[name].dtype != object:
            return self[name].dtype.kind in "fiub"
        kinds = self[name].dropna().map(type).value_counts()
        numbers = [issubclass(kind, Number | np.bool_) for kind in kinds.index]
        return bool(2 * kinds[numbers].sum() > kinds.sum())

    def head(self, name: Hashable) -> pd.Series:
        """Some first rows. They may show a column's type, but never decide its role."""
        return self[name].iloc[:_HEAD]

    def assign(self, function: Callable[["Frame"], Mapping[str, Any]]) -> "Frame":
        """This table with the columns that a function of its rows gives."""
        return self.changed(dict(function(self).items()))

    def where(self, test: Callable[["Frame"], Any]) -> "Frame":
        kept = np.asarray(test(self), bool)
        return self if kept.all() else self.changed({}, np.flatnonzero(kept))

    def any(self, name: Hashable, test: Callable[[pd.Series], Any]) -> bool:
        """Whether any row of a column passes a test."""
        return bool(np.any(test(self.head(name))) or (self.n_rows > _HEAD and np.any(test(self[name]))))

    def distinct(self, *names: Hashable) -> pd.DataFrame:
        """The distinct combinations of some columns."""
        if len(names) == 1:
            return pd.DataFrame({names[0]: self[names[0]].drop_duplicates()})
        return pd.DataFrame({name: self[name] for name in names}).drop_duplicates()

    def codes(self, names: Sequence[Hashable]) -> tuple[Array, pd.Index]:
        """A code for each row's combination of some columns, -1 if one is missing, and those combinations."""
        if (key := tuple(names)) not in self._codes:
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

    def changed(self, columns: Mapping[Hashable, Any], rows: Array | None = None) -> "Frame":
        """This table on some of its rows, with more columns."""
        frame = Frame(pd.DataFrame())
        frame.n_rows = self.n_rows if rows is None else len(rows)
        frame.index_time, frame.index_entity = self.index_time, self.index_entity
        frame._schema = {name: kind for name, kind in self._schema.items() if name not in columns}
        frame._sources = {
            name: (lambda name=name: self[name] if rows is None else self[name].take(rows))  # type: ignore[misc]
            for name in self._sources
        }
        frame._sources |= {name: (lambda values=values: values) for name, values in columns.items()}
        return frame


def is_dated(index: object) -> bool:
    return isinstance(index, pd.Index) and (
        index.dtype.kind == "M" or index[:9].inferred_type in ("date", "datetime", "period")
    )
