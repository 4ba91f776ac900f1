"""A file's column of times, as dates or integer steps. Nothing ambiguous is guessed."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from overlapstats.labels.clock import periods_of
from overlapstats.labels.indexes import date_format

EXCEL_EPOCH = pd.Timestamp("1899-12-30")
# Spellings that pandas does not guess.
_UNGUESSED = ["%b %Y", "%B %Y", "%b-%Y", "%m/%Y", "%m-%Y"]
_UNGUESSED += [f"{day}/%Y %I:%M{seconds} %p" for day in ("%m/%d", "%d/%m") for seconds in ("", ":%S")]


def _parse(cells: pd.Series, pattern: str) -> pd.Series:
    has_zone = cells.str.contains(r"\d:\d\d(?:\.\d+)?\s?(?:Z|UTC|[-+]\d\d:?\d*)$")
    zoned = bool(has_zone.any())
    if zoned and not has_zone.all():
        line = has_zone.idxmin()
        raise ValueError(f"Line {line}: {cells[line]!r} has no time zone, but other times do. Add it.")
    return pd.to_datetime(cells, format=pattern, errors="coerce", utc=zoned)


def _of_numbers(name: str, numbers: pd.Series, pattern: str | None) -> pd.Series:
    if pattern == "excel":
        return pd.to_datetime(numbers, unit="D", origin=EXCEL_EPOCH).dt.round("s")
    is_whole = (numbers % 1 == 0).all()
    if pattern == "steps" or not len(numbers):
        return numbers
    digits = numbers.astype("int64").astype(str)
    found = date_format(numbers.to_numpy("int64")) if is_whole else None
    if found:
        return _parse(digits, found)
    # Without gaps, dates and steps give the same answer.
    if not is_whole or np.ptp(numbers) >= numbers.nunique():
        where = f"Line {numbers.index[0]}: column {name!r} holds {numbers.iloc[0]}"
        if numbers.between(10_000, 80_000).all():
            raise ValueError(
                f"{where}, which may be a spreadsheet's serial date. Pass --date-format excel, or --date-format steps."
            )
        for other, width in (("%y%m%d", 6), ("%d%m%Y", 8), ("%m%d%Y", 8), ("%m%Y", 6), ("%y%m", 4)):
            could_be = numbers.min() > 10 ** (width - 4) and numbers.max() > 100
            if could_be and _parse(digits.str.zfill(width), other).notna().all():
                raise ValueError(f"{where}, which may be a date. Pass --date-format {other}, or --date-format steps.")
    return numbers


def _of_text(name: str, cells: pd.Series, pattern: str | None) -> pd.Series:
    periods = periods_of(pd.Index(cells)) if pattern is None else None
    if periods is not None:
        return pd.Series(periods, cells.index)
    if pattern is not None:
        patterns = [pattern]
    elif cells.iloc[0][:4].isdecimal():
        patterns = ["ISO8601", "%Y/%m/%d", "%Y.%m.%d"]
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            guesses = [
                guess_datetime_format(cell, dayfirst) for cell in cells.iloc[[0, -1]] for dayfirst in (False, True)
            ]
        patterns = [each for each in dict.fromkeys(guesses) if each] or _UNGUESSED
    readings = {each: _parse(cells, each) for each in patterns}
    complete = {each: dates for each, dates in readings.items() if dates.notna().all()}
    if not complete:
        line = min(readings.values(), key=lambda dates: dates.isna().sum()).isna().idxmax()
        kind = "like the others" if any(dates.notna().any() for dates in readings.values()) else "in a known format"
        raise ValueError(
            f"Line {line}: column {name!r} holds {cells[line]!r}, which is not a date {kind}. Correct it, "
            "pass --date-format (such as %d/%m/%y), or drop notes at the end with --skip-footer."
        )
    (first, dates), *others = complete.items()
    for other, again in others:
        differs = dates != again
        if differs.any():
            line = differs.idxmax()
            raise ValueError(
                f"Line {line}: {cells[line]!r} in column {name!r} is ambiguous between day and month order. "
                f"Pass --date-format '{first}' or --date-format '{other}'."
            )
    return dates


def read_dates(column: pd.Series, pattern: str | None, may_be_empty: bool = False) -> pd.Series:
    """`pattern` is a `strptime` format, "excel", "steps", or None to accept whatever has one reading."""
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if values.dtype.kind not in "fiu" and pd.api.types.infer_dtype(values) != "string":
        return column
    if may_be_empty:
        column = column.mask(column.isin(["NA", "NaT", "NaN", "null"]))
    if column.isna().any() and not may_be_empty:
        raise ValueError(
            f"Line {column.isna().idxmax()}: column {column.name!r} is empty. Fill it in, or drop a total or notes "
            "at the end with --skip-footer."
        )
    codes, uniques = pd.factorize(column)
    # Each distinct cell once, under the line on which it first stands.
    firsts = np.flatnonzero(codes > np.maximum.accumulate(np.r_[-1, codes[:-1]]))
    cells = pd.Series(np.asarray(uniques), column.index[firsts])
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.notna().all() and pattern in (None, "excel", "steps"):
        times = _of_numbers(column.name, numbers, pattern)
    elif pattern in ("excel", "steps") or (pattern is None and numbers.notna().mean() > 0.5):
        line = numbers.isna().idxmax()
        raise ValueError(
            f"Line {line}: column {column.name!r} holds {cells[line]!r} among numbers. "
            "Correct it, or pass --skip-footer."
        )
    else:
        times = _of_text(
            column.name, (numbers.astype("int64") if column.dtype.kind == "f" else cells).astype(str), pattern
        )
    return pd.Series(times.array.take(codes, allow_fill=True), column.index)
