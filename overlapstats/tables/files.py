"""Read a file or a folder as a table, with its times. The file's ending says how."""

import re
import sys
import zipfile
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from overlapstats.support.frames import Frame, key_of
from overlapstats.support.inputs import require
from overlapstats.tables.delimited import Dialect, read_delimited
from overlapstats.tables.times import read_dates

_PARQUET = re.compile(r".*\.(parquet|parq|pq)(\.\w+)?", re.IGNORECASE)
_KEY = re.compile(r"([^=]+)=(.*)")
# Columns that other libraries' tables have. Only a start must never be empty.
_STARTS = ("cutoff", "datetime")
_OTHER_TIMES = ("t1", "ds", "forecast_date", "reference_date", "origin_date", "target_end_date")
_NAMES = ("unique_id", "location")


def _read_part(part: tuple[Path, dict[str, str]], columns: list[str] | None = None) -> pd.DataFrame:
    """One file of a folder. Its folders' keys stay text, unless the file holds them too."""
    file = require("pyarrow.parquet", "dask").ParquetFile(part[0])
    held = None if columns is None else [name for name in columns if name in file.schema_arrow.names]
    frame = file.read(held, use_pandas_metadata=True).to_pandas(split_blocks=True)
    frame = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind != "M")
    keys = {name: None if key == "__HIVE_DEFAULT_PARTITION__" else key for name, key in part[1].items()}
    frame = frame.assign(
        **{name: pd.array([key], "string").repeat(len(frame)) for name, key in keys.items() if name not in frame}
    )
    return frame if columns is None else frame[columns]


def _read_folder(folder: Path) -> Any:
    inside = (
        path.relative_to(folder)
        for path in sorted(folder.rglob("*"))
        if _PARQUET.fullmatch(path.name) and path.is_file()
    )
    parts = [
        (folder / path, {unquote(key): unquote(value) for name in path.parts[:-1] for key, value in _KEY.findall(name)})
        for path in inside
        if not any(name.startswith(("_", ".")) for name in path.parts)
    ]
    if not parts:
        raise ValueError(f"The folder {folder} holds no Parquet files. Pass a file, or a folder of them.")
    dask, parquet = require("dask.dataframe", "dask"), require("pyarrow.parquet", "dask")
    names = [{*parquet.read_schema(path).names, *keys} - {"__index_level_0__"} for path, keys in parts]
    for (path, _), own in zip(parts, names, strict=True):
        if odd := sorted(own ^ names[0]):
            raise ValueError(f"{parts[0][0]} and {path} differ in column {odd[0]!r}. Give every file the same columns.")
    return dask.from_map(_read_part, parts, meta=_read_part(parts[0])[:0], enforce_metadata=False)


def _sheet_as_csv(path: str, sheet: str | None) -> bytes:
    require("openpyxl", "excel")
    sheets = {
        name: each
        for name, each in pd.read_excel(path, None, header=None, dtype=object, na_filter=False).items()
        if len(each)
    }
    if sheet not in sheets and (sheet is not None or len(sheets) != 1):
        raise ValueError(f"{path} has the sheets {list(sheets)}. Choose one with --sheet.")
    return str(sheets[sheet or next(iter(sheets))].to_csv(header=False, index=False)).encode()


def read_table(path: str, dialect: Dialect, text_columns: Sequence[Hashable] = ()) -> Any:
    """A pandas table, or for a folder a Dask one. In text files and sheets, `text_columns` are left as text."""
    name, text = path.lower(), {key_of(each) for each in text_columns if each}
    read_text = partial(read_delimited, is_text=lambda column: key_of(column) in text)
    try:
        if path == "-":
            return read_text(sys.stdin.buffer.read(), dialect)
        if Path(path).resolve(strict=True).is_dir():  # this also keeps pandas from taking the path for an address
            return _read_folder(Path(path))
        if _PARQUET.fullmatch(name) or name.endswith((".feather", ".arrow")):
            require("pyarrow", "parquet")
            return pd.read_parquet(path) if _PARQUET.fullmatch(name) else pd.read_feather(path)
        if re.search(r"\.(jsonl|ndjson)(\.\w+)?$", name):
            return pd.read_json(
                path,
                lines=True,
                dtype=False,
                precise_float=True,
                convert_dates=[*text_columns, *_STARTS, *_OTHER_TIMES],
            )
        if name.endswith((".xlsx", ".xlsm")):
            return read_text(_sheet_as_csv(path, dialect.sheet), replace(dialect, sep=",", encoding="utf-8"))
        return read_text(path, dialect)
    except (zlib.error, zipfile.BadZipFile, EOFError) as error:
        raise ValueError(f"{path} is damaged ({error}). Restore a copy.") from None


def _translate(times: pd.Series, cells: pd.Series) -> pd.Series:
    return times.reindex(np.asarray(cells)).set_axis(cells.index).rename(cells.name)


def read_rows(path: str, dialect: Dialect, time: str | None, end: str | None, names: Sequence[str | None] = ()) -> Any:
    """A table of labelled rows, with its times read. `names` are further columns that hold text, such as entities."""
    starts, others = ([time] if time else ["date", *_STARTS]), [end, *_OTHER_TIMES]
    table = read_table(path, dialect, [name for name in (*starts, *others, *names, *_NAMES) if name])
    on_cluster = not isinstance(table, pd.DataFrame)
    found = Frame(pd.DataFrame(columns=table.columns))
    starts = [found.find(name) for name in starts if found.find(name) is not None]  # type: ignore[misc]
    saved_index = "Unnamed: 0" in table.columns and table["Unnamed: 0"].dtype.kind not in "fiu"
    if not starts and saved_index and table["Unnamed: 0"].astype(str).str.contains(r"\d[-/.QM ]+\w").all():
        starts = ["Unnamed: 0"]
    numbers = [] if on_cluster else list(table.select_dtypes("number"))
    if not on_cluster and (not len(table) or (len(numbers) > 1 and all(table[name].isna().all() for name in numbers))):
        cause = f"every cell of {', '.join(map(str, numbers[:6]))} is empty" if len(table) else "it has no rows"
        raise ValueError(f"{path} has no values: {cause}.")
    for name in {*starts, *map(found.find, others)} - {None}:
        if table[name].dtype.kind == "M":
            continue
        if on_cluster:  # one reading for all partitions, from the distinct values
            cells = np.asarray(table[name].dropna().drop_duplicates().compute())
            times = read_dates(pd.Series(cells, name=name), dialect.date_format).set_axis(cells)
            table[name] = table[name].map_partitions(partial(_translate, times), meta=(name, times.dtype))
        else:
            table[name] = read_dates(table[name], dialect.date_format, may_be_empty=name not in starts)
    is_bare = not on_cluster and table.index.names == [None] and table.index.dtype.kind == "i"
    return table.reset_index(drop=True) if is_bare else table
