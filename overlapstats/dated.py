"""Find the dates in integers and in pandas indexes."""

from typing import Any

import numpy as np
import pandas as pd

from overlapstats.inputs import Array


def date_format(values: Array) -> str | None:
    """The format in which all these integers are dates of 1900 to 2100, if there is one."""
    for length in range(1, 6):
        if _in_years(values, 100**length):
            pattern = "%Y" + "%m%d%H%M%S"[: 2 * length]
            parts = (pd.unique(part).astype(str) for part in (values[:200], values))  # the first few usually settle it
            return (
                None
                if any(pd.to_datetime(part, format=pattern, errors="coerce").hasnans for part in parts)
                else pattern
            )
    return None


def _in_years(values: Array, scale: int) -> bool:
    return bool(1900 * scale <= values.min() and values.max() < 2101 * scale)


def read_as_dates(values: Array) -> bool:
    """Whether these integers spell dates, or several years' quarters, weeks or days of the year."""
    return date_format(values) is not None or any(
        _in_years(values, scale) and np.ptp(values // scale) > 0 and ((values - 1) % scale < most).all()
        for scale, most in ((10, 4), (100, 53), (1000, 366))
    )


def is_dated(index: Any) -> bool:
    return isinstance(index, pd.Index) and (
        index.dtype.kind == "M" or index[:9].inferred_type in ("date", "datetime", "period")
    )


def _entities(index: Any, dates: int) -> Any:
    """The first complete level that tells a date's rows apart, or else all other levels together."""
    others = [number for number in range(index.nlevels) if number != dates]
    if len(others) == 1:
        return index.get_level_values(others[0])
    if not others or index.get_level_values(dates).is_unique:
        return None
    for number in others:
        if index.codes[number].min() >= 0 and index.droplevel([each for each in others if each != number]).is_unique:
            return index.get_level_values(number)
    return index.droplevel(dates).to_flat_index()


def split_index(index: Any, strict: bool = True) -> tuple[Any, Any]:
    """The dates of a pandas index, if it has any, and its entities if it has other levels."""
    if not isinstance(index, pd.MultiIndex):
        return (index if is_dated(index) else None), None
    levels = [number for number, level in enumerate(index.levels) if is_dated(level)]
    if len(levels) == 1:
        return index.get_level_values(levels[0]), _entities(index, levels[0])
    if strict and levels:
        raise ValueError(
            f"A MultiIndex may have only one level of dates; {list(index.names)} has {len(levels)}. "
            "Pass labels=Labels(times, ...) instead."
        )
    return None, None
