"""A Dask table, which answers the same questions about its columns as one in memory."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array, Column


def _assigned(part: pd.DataFrame, function: Callable[[Frame], Mapping[str, object]]) -> pd.DataFrame:
    return part.assign(**{name: np.asarray(values) for name, values in function(Frame(part)).items()})


def _kept(part: pd.DataFrame, test: Callable[[Frame], Column]) -> pd.DataFrame:
    return part[np.asarray(test(Frame(part)), bool)]


class Partitioned(Frame):
    """Questions that the first partition cannot settle are put to all of them."""

    def __init__(self, table: Any) -> None:
        self.table = table.copy() if table.index.name in (None, *table.columns) else table.reset_index()
        self._empty = self.table._meta  # Dask documents this empty frame of the types
        super().__init__(self._empty.reset_index(drop=True))
        if table.index.name is not None and table.index.dtype.kind == "M":
            self.index_time = table.index.name

    @cached_property
    def _first(self) -> pd.DataFrame:
        parts = (part.compute() for part in self.table.partitions)
        return next((part for part in parts if len(part)), self._empty).reset_index(drop=True)

    def map[Result](self, function: Callable[[pd.DataFrame], Result], *names: Hashable) -> list[Result]:
        """A function of each partition's part of some columns."""
        import dask

        parts = self.table[list(dict.fromkeys(names))].to_delayed()
        return list(dask.compute(*(dask.delayed(function, pure=False)(part) for part in parts)))

    def head(self, name: Hashable) -> pd.Series:
        return self._first[name].iloc[:1000]

    def is_numeric(self, name: Hashable) -> bool:
        return bool(self.table[name].dtype.kind in "fiub")

    def any(self, name: Hashable, test: Callable[[pd.Series], Column]) -> bool:
        return bool(np.any(test(self._first[name])) or any(self.map(lambda part: np.any(test(part[name])), name)))

    def distinct(self, *names: Hashable) -> pd.DataFrame:
        return pd.concat(self.map(pd.DataFrame.drop_duplicates, *names), ignore_index=True).drop_duplicates()

    def counts(self, name: Hashable) -> pd.Series:
        return self.table[name].value_counts().compute()

    def in_memory(self) -> Frame:
        return Frame(self._first)

    def assign(self, function: Callable[[Frame], Mapping[str, object]]) -> Frame:
        return Partitioned(self.table.map_partitions(_assigned, function, meta=_assigned(self._first, function)[:0]))

    def where(self, test: Callable[[Frame], Column]) -> Frame:
        return Partitioned(self.table.map_partitions(_kept, test, meta=self._empty))

    def changed(self, columns: Mapping[Hashable, object], rows: Array | None = None) -> Frame:
        raise ValueError(
            "This shape of table needs its rows in memory. Pass frame.compute(), or name its time= and end=."
        )

    def __getitem__(self, name: Hashable) -> pd.Series:
        return self.changed({})


def is_dask(table: object) -> bool:
    return hasattr(type(table), "to_delayed")


def as_frame(table: object) -> Frame:
    return Partitioned(table) if is_dask(table) else Frame(table)
