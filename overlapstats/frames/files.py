"""Read a file or folder of any kind as a table, with its times."""

import gzip
import io
import re
import sys
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.frames.cluster import index_as_column, is_on_cluster
from overlapstats.frames.dates import read_dates
from overlapstats.frames.delimited import Dialect, read_delimited
from overlapstats.frames.layout import lookup
from overlapstats.inputs import require


def _read_folder(path: str) -> Any:
    names = re.compile(r"[^._].*\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd|zst|brotli|lz4))?", re.IGNORECASE)
    parts = sorted(part for part in Path(path).rglob("*") if names.fullmatch(part.name) and part.is_file())
    if not parts:
        raise ValueError(f"The folder {path} holds no Parquet files. Pass a file, or a folder of them.")
    dask, parquet = require("dask.dataframe", "dask"), require("pyarrow.parquet", "dask")
    first = set(parquet.read_schema(parts[0]).names)
    for part in parts[1:]:  # Dask would take the first file's columns for all
        if odd := sorted(first.symmetric_difference(parquet.read_schema(part).names) - {"__index_level_0__"}):
            raise ValueError(f"{parts[0]} and {part} differ in column {odd[0]!r}. Give every file the same columns.")
    return index_as_column(dask.read_parquet(path, parquet_file_extension=tuple({part.suffix for part in parts})))


def read_table(path: str, dialect: Dialect, text_columns: tuple[str | None, ...] = ()) -> Any:
    """Read CSV, TSV, gzip, Parquet or "-" for standard input; a folder of Parquet files becomes a Dask table.

    A text file's index is its line numbers. `text_columns` are left as text.
    """
    if path != "-" and Path(path).is_dir():
        return _read_folder(path)
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if data.startswith(b"PAR1"):
        require("pyarrow", "parquet")
        return pd.read_parquet(io.BytesIO(data))
    if data.startswith(b"PK\x03\x04"):
        raise ValueError(f"{path} is a workbook or a zip archive. Save the table as CSV.")
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (zlib.error, EOFError) as error:
        raise ValueError(f"{path} is a damaged gzip file ({error}). Restore a copy.") from None
    return read_delimited(data, dialect, [name.strip().casefold() for name in text_columns if name])


def _translate(times: Any, cells: Any) -> Any:
    return times.reindex(np.asarray(cells)).set_axis(cells.index).rename(cells.name)


def read_rows(path: str, dialect: Dialect, time: str | None, end: str | None, entity: str | None) -> Any:
    """A table of labelled rows, with its times read."""
    frame = read_table(path, dialect, (time, end, entity, "cutoff", "ds"))
    table = dict.fromkeys(frame.columns)
    starts = {lookup(table, name) for name in (time, "cutoff", "datetime") if time} - {None}
    ends = {lookup(table, name) for name in (end, "t1", "ds" if lookup(table, "cutoff") else None)} - {None}
    if is_on_cluster(frame):
        for name in starts | ends:
            if frame[name].dtype.kind != "M":  # one reading for all partitions, from the distinct values
                cells = np.asarray(frame[name].dropna().drop_duplicates().compute())
                times = read_dates(pd.Series(cells, name=name), dialect.date_format).set_axis(cells)
                frame[name] = frame[name].map_partitions(partial(_translate, times), meta=(name, times.dtype))
        return frame
    others = frame.drop(columns=[*starts, *ends]).select_dtypes("number")
    if len(frame) == 0 or (others.isna().all(axis=None) and others.shape[1] > 1):
        raise ValueError(
            f"{path} has no values: "
            + (
                f"every cell of {', '.join(map(str, others.columns[:6]))} is empty."
                if len(frame)
                else "it has no rows."
            )
        )
    for name in starts | ends:
        times = frame[name] if name in starts else frame[name].mask(frame[name].isin(["NA", "NaT", "NaN", "null"]))
        frame[name] = read_dates(times, dialect.date_format, may_be_empty=name not in starts)
    return frame.reset_index(drop=True) if frame.index.name is None and frame.index.dtype.kind == "i" else frame
