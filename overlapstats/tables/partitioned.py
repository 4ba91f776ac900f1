"""A Dask table, which answers the same questions about its columns as one in memory."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array


def _assigned(part: pd.DataFrame, function: Callable[[Frame], Mapping[str, Any]]) -> pd.DataFrame:
    return part.assign(**{name: np.asarray(values) for name, values in function(Frame(part)).items()})


def _kept(part: pd.DataFrame, test: Callable[[Frame], Any]) -> pd.DataFrame:
    return part[np.asarray(test(Frame(part)), bool)]


class Partitioned(Frame):
    """Questions that the first partition cannot settle are put to all of them."""

    def __init__(self, table: Any) -> None:
        self.table = table if table.index.name in (None, *table.columns) else table.reset_index()
        super().__init__(self.table._meta.reset_index(drop=True))  # Dask documents this empty frame of the types
        if table.index.name is not None and table.index.dtype.kind == "M":
            self.index_time = table.index.name

    @cached_property
    def _first(self) -> pd.DataFrame:
        parts = (part.compute() for part in self.table.partitions)
        return next((part for part in parts if len(part)), self.table._meta).reset_index(drop=True)

    def map(self, function: Callable[[pd.DataFrame], Any], *names: Hashable) -> list[Any]:
        """A function of each partition's part of some columns."""
        import dask

        parts = self.table[list(dict.fromkeys(names))].to_delayed()
        return list(dask.compute(*(dask.delayed(function, pure=False)(part) for part in parts)))

    def head(self, name: Hashable) -> pd.Series:
        return self._first[name].iloc[:1000]

    def is_numeric(self, name: Hashable) -> bool:
        return bool(self.table[name].dtype.kind in "fiub")

    def any(self, name: Hashable, test: Callable[[pd.Series], Any]) -> bool:
        return bool(np.any(test(self._first[name])) or any(self.map(lambda part: np.any(test(part[name])), name)))

    def distinct(self, *names: Hashable) -> pd.DataFrame:
        return pd.concat(self.map(pd.DataFrame.drop_duplicates, *names), ignore_index=True).drop_duplicates()

    def assign(self, function: Callable[[Frame], Mapping[str, Any]]) -> Frame:
        return Partitioned(self.table.map_partitions(_assigned, function, meta=_assigned(self._first, function)[:0]))

    def where(self, test: Callable[[Frame], Any]) -> Frame:
        return Partitioned(self.table.map_partitions(_kept, test, meta=self.table._meta))

    def changed(self, columns: Mapping[Hashable, Any], rows: Array | None = None) -> Frame:
        raise ValueError(
            "This shape of table needs its rows in memory. Pass frame.compute(), or name its time= and end=."
        )

    def __getitem__(self, name: Hashable) -> pd.Series:
        return self.changed({})


def as_frame(table: Any) -> Frame:
    return (
        table
        if isinstance(table, Frame)
        else Partitioned(table)
        if hasattr(type(table), "to_delayed")
        else Frame(table)
    )
