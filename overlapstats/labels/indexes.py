"""Find the dates in integers and in pandas indexes."""

import numpy as np
import pandas as pd

from overlapstats.support.frames import is_dated
from overlapstats.support.inputs import Array

_PATTERNS = {2: "%Y%m", 4: "%Y%m%d", 6: "%Y%m%d%H", 8: "%Y%m%d%H%M", 10: "%Y%m%d%H%M%S"}
_PARTS_OF_A_YEAR = {1: 4, 2: 53, 3: 366}


def _digits_after_year(values: Array) -> int:
    """How many digits follow a year from 1900 to 2100 in all these integers; 0 if they do not start with one."""
    least = int(values.min())
    digits = max(len(str(least)) - 4, 0)
    return digits if 1900 * 10**digits <= least and int(values.max()) < 2101 * 10**digits else 0


def date_format(values: Array) -> str | None:
    """The format in which all these integers are dates of 1900 to 2100, if there is one."""
    pattern = _PATTERNS.get(_digits_after_year(values))
    if pattern is None:
        return None
    for part in (values[:200], values):  # the first few usually settle it
        if pd.to_datetime(pd.unique(part).astype(str), format=pattern, errors="coerce").hasnans:
            return None
    return pattern


def read_as_dates(values: Array) -> bool:
    """Whether these integers spell dates, or several years' quarters, weeks or days of the year."""
    digits = _digits_after_year(values)
    if digits in _PARTS_OF_A_YEAR:
        year, part = np.divmod(values, 10**digits)
        if np.ptp(year) > 0 and 1 <= part.min() <= part.max() <= _PARTS_OF_A_YEAR[digits]:
            return True
    return date_format(values) is not None


def _date_levels(index: pd.MultiIndex) -> list[int]:
    return [number for number, level in enumerate(index.levels) if is_dated(level)]


def dates_of(index: pd.Index | None, strict: bool = True) -> pd.Index | None:
    """The dates of a pandas index; None if it has none."""
    if not isinstance(index, pd.MultiIndex):
        return index if is_dated(index) else None
    levels = _date_levels(index)
    if len(levels) == 1:
        return index.get_level_values(levels[0])
    if strict and levels:
        raise ValueError(
            f"A MultiIndex may have only one level of dates; {list(index.names)} has {len(levels)}. "
            "Pass labels=Labels(times, ...) instead."
        )
    return None


def entities_of(index: pd.MultiIndex) -> pd.Index | None:
    """A dated MultiIndex's first complete level that tells a date's rows apart, or else all others together."""
    (dates,) = _date_levels(index)
    others = [number for number in range(index.nlevels) if number != dates]
    if len(others) == 1:
        return index.get_level_values(others[0])
    if not others or index.get_level_values(dates).is_unique:
        return None
    for number in others:
        if index.codes[number].min() >= 0 and index.droplevel([each for each in others if each != number]).is_unique:
            return index.get_level_values(number)
    return index.droplevel(dates).to_flat_index()
