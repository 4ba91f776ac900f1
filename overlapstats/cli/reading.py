"""From the command line's files to the library's arguments."""

from typing import Any

import pandas as pd

from overlapstats.labels import Labels
from overlapstats.support.frames import Frame
from overlapstats.tables.advice import refusal
from overlapstats.tables.delimited import Dialect
from overlapstats.tables.files import read_table
from overlapstats.tables.partitioned import is_dask
from overlapstats.tables.request import TIME, Recognised, Request
from overlapstats.tables.settle import is_unclear, keys_of, with_times
from overlapstats.tables.tasks import recognise
from overlapstats.tables.times import read_dates


def read_calendar(path: str | None, dialect: Dialect) -> pd.Index | pd.Series | None:
    if path is None:
        return None
    table = read_table(path, Dialect(encoding=dialect.encoding))
    return table.index if table.index.dtype.kind == "M" else read_dates(table.iloc[:, 0], dialect.date_format)


def in_memory(table: Any) -> pd.DataFrame:
    return table.compute() if is_dask(table) else table


def labels_of(
    table: pd.DataFrame,
    dialect: Dialect,
    time: str | None,
    horizon: int | None,
    end: str | None,
    entity: list[str] | None,
    calendar: str | None,
    closed: str | None,
    y: str = "y",
) -> Labels:
    frame = Frame(table)
    align = "time" if time else None  # a column that was named as the time is the calendar
    request = Request(frame.find(y), time or TIME, horizon, end, tuple(entity or ()), closed=closed, align=align)
    found = with_times(recognise(Recognised(frame, request))[0])
    if is_unclear(found):
        doubts = refusal(found).doubts
        if any("align=" in doubt for doubt in doubts):
            doubts = ["The cutoffs are whole numbers that end apart. If they are one calendar, pass --time cutoff."]
        raise ValueError("\n".join(doubts))
    return keys_of(found).labels(found.frame, read_calendar(calendar, dialect), omit=True)
