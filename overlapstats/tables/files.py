"""Read a file or a folder as a table, with its times. The file's ending says how."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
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
from overlapstats.tables.times import EXCEL_EPOCH, read_dates

_PARQUET = re.compile(r".*\.(parquet|parq|pq)(\.\w+)?", re.IGNORECASE)
_KEY = re.compile(r"([^=]+)=(.*)")
# Columns that other libraries' tables have. Only a start must never be empty.
_STARTS = ("cutoff", "datetime")
_OTHER_TIMES = ("t1", "ds", "forecast_date", "reference_date", "origin_date", "target_end_date")
_DECOMPRESS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".xz": lzma.decompress}
_MILLISECONDS = 10**11  # pandas writes dates to JSON as milliseconds since 1970, and no count of steps is so large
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
    dask = require("dask.dataframe", "dask")
    parquet = require("pyarrow.parquet", "dask")
    names = [{*parquet.read_schema(path).names, *keys} - {"__index_level_0__"} for path, keys in parts]
    for (path, _), own in zip(parts, names, strict=True):
        odd = sorted(own ^ names[0])
        if odd:
            raise ValueError(f"{parts[0][0]} and {path} differ in column {odd[0]!r}. Give every file the same columns.")
    return dask.from_map(_read_part, parts, meta=_read_part(parts[0])[:0], enforce_metadata=False)


def _typed(cell: object, dialect: Dialect) -> object:
    """A workbook's number or date, spelled as the flags say that its text cells are."""
    if isinstance(cell, float):
        return repr(cell).replace(".", dialect.decimal)
    pattern = dialect.date_format or ""
    if isinstance(cell, datetime.datetime) and pattern == "excel":
        return _typed((cell - EXCEL_EPOCH) / datetime.timedelta(days=1), dialect)
    if isinstance(cell, datetime.datetime) and "%" in pattern:
        if pd.to_datetime(cell.strftime(pattern), format=pattern) != cell:
            raise ValueError(f"The workbook's date {cell} does not fit --date-format {pattern}. Leave the flag out.")
        return cell.strftime(pattern)
    return cell


def _sheet_as_csv(path: Path, dialect: Dialect) -> bytes:
    with path.open("rb") as file:
        book = require("openpyxl", "excel").load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: list(sheet.values) for sheet in book.worksheets}
    sheets = {name: rows for name, rows in sheets.items() if any(cell is not None for row in rows for cell in row)}
    if dialect.sheet not in sheets and (dialect.sheet is not None or len(sheets) != 1):
        raise ValueError(f"{path} has the sheets {list(sheets)}. Choose one with --sheet.")
    rows = sheets[dialect.sheet or next(iter(sheets))]
    width = max(map(len, rows))
    text = io.StringIO()
    csv.writer(text).writerows([_typed(cell, dialect) for cell in row] + [None] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _contents(path: Path) -> Path | bytes:
    """A plain file, or the bytes in a compressed one."""
    ending = path.suffix.lower()
    if ending != ".zip":
        return _DECOMPRESS[ending](path.read_bytes()) if ending in _DECOMPRESS else path
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise ValueError(f"{path} must hold one file; it has {names[:8]}. Unpack it.")
        return archive.read(names[0])


def _json_lines(contents: Path | bytes, text_columns: set[str]) -> pd.DataFrame:
    rows: dict[int, dict[str, object]] = {}
    for number, line in enumerate((contents if isinstance(contents, bytes) else contents.read_bytes()).splitlines(), 1):
        try:
            rows |= {number: dict(json.loads(line))} if line.strip() else {}
        except (TypeError, ValueError) as error:
            raise ValueError(f"Line {number} is not one JSON object ({error}).") from None
    table = pd.DataFrame(list(rows.values()), list(rows))
    for name in table.select_dtypes("number"):
        if key_of(name) in text_columns and table[name].abs().max() > _MILLISECONDS:
            table[name] = pd.to_datetime(table[name], unit="ms")
    return table


def _is_columnar(path: str) -> bool:
    return bool(_PARQUET.fullmatch(path)) or path.lower().endswith((".feather", ".arrow"))


def read_table(path: str, dialect: Dialect, times: Sequence[Hashable] = (), names: Sequence[Hashable] = ()) -> Any:
    """A pandas table, or for a folder a Dask one. In text files and sheets, `times` and `names` are left as text."""
    text = {key_of(each) for each in (*times, *names)}
    read_text = partial(read_delimited, is_text=lambda column: key_of(column) in text)
    if path == "-":
        return read_text(sys.stdin.buffer.read(), dialect)
    file = Path(path)
    name = path.lower()
    if file.resolve(strict=True).is_dir():  # this also keeps pandas from taking the path for an address
        return _read_folder(file)
    if _is_columnar(path):
        require("pyarrow", "parquet")
        return pd.read_parquet(file) if _PARQUET.fullmatch(name) else pd.read_feather(file)
    try:
        if name.endswith((".xlsx", ".xlsm")):
            return read_text(_sheet_as_csv(file, dialect), replace(dialect, sep=",", encoding="utf-8"))
        if re.search(r"\.(jsonl|ndjson)(\.\w+)?$", name):
            return _json_lines(_contents(file), set(map(key_of, times)))
        return read_text(_contents(file), dialect)
    except (zlib.error, zipfile.BadZipFile, lzma.LZMAError, gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{path} is damaged ({error}). Restore a copy.") from None


def _translate(times: pd.Series, cells: pd.Series) -> pd.Series:
    return times.reindex(np.asarray(cells)).set_axis(cells.index).rename(cells.name)


def read_rows(path: str, dialect: Dialect, time: str | None, end: str | None, names: Sequence[str | None] = ()) -> Any:
    """A table of labelled rows, with its times read. `names` are further columns that hold text, such as entities."""
    usual_starts = [time] if time else ["date", *_STARTS]
    others = list(filter(None, [end, *_OTHER_TIMES]))
    table = read_table(path, dialect, [*usual_starts, *others], list(filter(None, [*names, *_NAMES])))
    on_cluster = not isinstance(table, pd.DataFrame)
    found = Frame(pd.DataFrame(columns=table.columns))
    starts = [name for name in map(found.find, usual_starts) if name is not None]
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
    has_line_numbers = not on_cluster and not _is_columnar(path)
    return table.reset_index(drop=True) if has_line_numbers else table
