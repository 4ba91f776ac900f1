"""Tables with several rows for one outcome: spread them out, or refuse to pool over them."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from overlapstats.labels import Labels
from overlapstats.support.frames import Derived, Frame, key_of
from overlapstats.support.inputs import Array, distinct, floats
from overlapstats.tables.columns import LEVEL_COLUMN, MODEL_COLUMN, output_keys
from overlapstats.tables.roles import Roles

_METRIC_COLUMN = re.compile(r"metric(_name)?|measure")
_DATES_TRIED = 20  # enough to tell outcomes that repeat by design from those that do by chance


class Repeated(ValueError):
    """Some rows would count one outcome twice."""


def _is_settled(codes: Array, count: int, keys: Array) -> bool:
    """Whether rows with the same key have the same code."""
    of_key = np.empty(count, codes.dtype)
    of_key[keys] = codes
    return bool((of_key[keys] == codes).all())


def row_keys(frame: Frame, names: list[Hashable]) -> tuple[int, Array]:
    """How many distinct combinations some columns have, and each row's.

    Keys that lie close together are numbered far faster, so the columns with the fewest values go first.
    """
    count = 1
    keys = np.zeros(frame.n_rows, np.int64)
    for codes, values in sorted((frame.codes([name]) for name in names), key=lambda each: len(each[1])):
        width = len(values) + 1  # one more for -1, the code of a missing value
        would_spread = count * width > frame.n_rows
        if would_spread and _is_settled(codes, count, keys):  # as a label's end is by its start and entity
            continue
        keys *= width
        keys += codes
        kinds, keys = distinct(keys)
        count = len(kinds)
    return count, keys


def _remedy(name: Hashable) -> str:
    if LEVEL_COLUMN.fullmatch(key_of(name)):
        return f"Pass quantile_column={name!r}, with prediction= for the column of values"
    if _METRIC_COLUMN.fullmatch(key_of(name)):
        return "Keep the rows of one metric, or pass y=None if the columns hold scores"
    stacked = f"model_column={name!r}, with prediction= for the column of values"
    return f"Pass {stacked}" if MODEL_COLUMN.fullmatch(key_of(name)) else f"Add it to entity=, or pass {stacked}"


def _refuse_duplicates(frame: Frame, roles: Roles, names: list[Hashable]) -> None:
    count, keys = row_keys(frame, names)
    if count == frame.n_rows:
        return
    row = int(pd.Series(keys).duplicated().argmax())
    where = ", ".join(f"{name} {frame[name].iloc[row : row + 1].astype(str).item()!r}" for name in names)
    others = [name for name in (*roles.unused, roles.fold) if name is not None]
    apart = [name for name in others if frame[name][keys == keys[row]].astype(str).is_unique]
    apart.sort(key=lambda name: frame[name].astype(str).nunique())
    remedy = "Drop them, or average them if they come from several folds"
    if apart and apart[0] != roles.fold:
        remedy = f"Column {apart[0]!r} tells them apart. {_remedy(apart[0])}"
    raise Repeated(f"frame has {frame.n_rows - count:,} duplicated rows, first {where} (row {row}). {remedy}.")


def repeats_outcomes(frame: Frame, outcome: Hashable, time: Hashable, name: Hashable, rows: Array) -> bool:
    """Whether, on every date tried, each value of a column has the same outcomes as the others."""
    y = pd.Series(floats("y", frame[outcome].take(rows)))
    by = [frame[column].take(rows).astype(str).to_numpy() for column in (time, name)]
    sums = y.groupby(by).agg(["sum", "count"]).groupby(level=0)
    several = sums.size() > 1
    spread = (sums.max() - sums.min())[several] / (sums.max().abs()[several] + 1e-300)
    return bool(several.sum() > 2 and y.nunique() > 2 and (spread < 1e-9).all(axis=None))


def check_repeats(frame: Frame, roles: Roles, labels: Labels | None) -> None:
    """Refuse rows that would count an outcome twice. `labels` are theirs, if they are scored over time."""
    keys = roles.keys
    if keys.time is None or roles.stacking:  # without times rows cannot be told apart, and spreading has checked
        return
    if keys.entity:
        if labels is None or labels.may_repeat():
            _refuse_duplicates(frame, roles, keys.columns)
        return
    if not roles.unused or labels is None:
        return
    step = labels.step
    steps = distinct(step)[0]
    if len(steps) == len(step):
        return
    rows = np.flatnonzero(np.isin(step, steps[:: max(len(steps) // _DATES_TRIED, 1)]))
    for name in roles.unused:
        if any(each.fullmatch(key_of(name)) for each in (MODEL_COLUMN, LEVEL_COLUMN, _METRIC_COLUMN)):
            tells_apart = frame[name].groupby(step).nunique().max() > 1
        else:
            is_key = not frame.is_numeric(name) or frame[name].take(rows).nunique() < len(rows) / _DATES_TRIED
            tells_apart = is_key and roles.y is not None and repeats_outcomes(frame, roles.y, keys.time, name, rows)
        if tells_apart:
            raise Repeated(
                f"Column {name!r} tells apart rows that repeat one outcome, so they are not pooled. {_remedy(name)}."
            )


class _SpreadOut(Derived):
    """A row for each outcome. `row` says which that is for each of the long table's rows, which must agree."""

    def __init__(self, long: Frame, outputs: dict[Hashable, Array], row: Array, last: Array, roles: Roles) -> None:
        super().__init__(long, outputs, last)
        self._row = row
        self._roles = roles

    def _fetch(self, name: Hashable) -> object:
        if name in self._added or name in self._roles.keys.columns:
            return super()._fetch(name)
        assert self._rows is not None
        column = self._base[name]
        values = column.to_numpy() if column.dtype.kind == "f" else self._base.codes([name])[0]
        is_known = column.notna().to_numpy()
        source = self._rows
        if not is_known.all():
            source = source.copy()
            source[self._row[is_known]] = np.flatnonzero(is_known)
        differs = is_known & (values[source][self._row] != values)
        if differs.any():
            raise ValueError(
                f"The models' rows disagree about {'y' if name == self._roles.y else repr(name)} at row "
                f"{differs.argmax()}, but one outcome has one value. Name the columns that tell outcomes apart "
                "with entity= and end=, or correct the table."
            )
        return column.take(source)


def _check_whole(frame: Frame, roles: Roles, name: Hashable, kind: str | None) -> None:
    table = roles.models[name].tables[kind]
    known = np.array([frame[key].notna() for key in table.values()])
    is_partial = known.any(axis=0) & ~known.all(axis=0)
    if is_partial.any():
        row = int(is_partial.argmax())
        missing = [level for level, has in zip(table, known[:, row], strict=True) if not has]
        where = ", ".join(f"{key} {frame[key].iloc[row]}" for key in roles.keys.columns)
        raise ValueError(
            f"Model {name!r} is missing the {kind} {missing[:8]} at {where}. "
            "Add them, or drop that forecast, or keep only the levels that every forecast has."
        )


def _outcomes(frame: Frame, names: list[Hashable], n_columns: int) -> tuple[int, Array]:
    """`row_keys` of a long table. In a stack of like tables, as `melt` and `concat` make, the first one shows them."""
    size, left_over = divmod(frame.n_rows, n_columns)
    columns = (frame[name].array for name in names)
    if not left_over and all(column[size:].equals(column[:-size]) for column in columns):
        first = Frame({name: frame[name].iloc[:size] for name in names})
        if row_keys(first, names)[0] == size:
            return size, np.tile(np.arange(size), n_columns)
    return row_keys(frame, names)


def spread_out(frame: Frame, roles: Roles) -> Frame:
    """A long table with a row for each outcome, and a column for each model's output."""
    stacking = roles.stacking
    assert stacking is not None
    n_columns, column = row_keys(frame, stacking.columns)
    n_rows, row = _outcomes(frame, roles.keys.columns, n_columns)
    source = np.full((n_columns, n_rows), -1)
    source[column, row] = np.arange(frame.n_rows)
    if np.count_nonzero(source >= 0) < frame.n_rows:
        _refuse_duplicates(frame, roles, roles.keys.columns + stacking.columns)
    examples = pd.DataFrame({name: frame[name].take(source.max(axis=1)) for name in stacking.columns})
    values = np.append(frame.numbers(stacking.value), np.nan)  # a cell without a row, -1, takes that NaN
    found = dict(zip(output_keys(stacking, examples), values[source], strict=True))
    empty = np.full(n_rows, np.nan)
    outputs = {key: found.get(key, empty) for each in roles.models.values() for key in each.columns}  # type: ignore[call-overload]
    wide = _SpreadOut(frame, outputs, row, source.max(axis=0), roles)
    for name, each in roles.models.items():
        for kind in each.tables:
            _check_whole(wide, roles, name, kind)
    return wide
