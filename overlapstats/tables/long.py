"""Tables with several rows for one outcome: spread them out, or refuse to pool over them."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from overlapstats.support.frames import Frame, factorize, key_of
from overlapstats.support.inputs import Array, distinct, floats
from overlapstats.tables.layout import Layout

_MODELS = re.compile(r"(model|method|algorithm|algo|forecaster|estimator|variable|variant)(_?(id|name))?")
_OUTPUTS = re.compile(r"quantiles?(_level)?|q|tau|output_type_id|sample_id|draw")
_METRICS = re.compile(r"metric(_name)?|measure")
_DATES_TRIED = 20  # enough to tell outcomes that repeat by design from those that do by chance


def _row_keys(frame: Frame, names: list[Hashable]) -> tuple[int, Array]:
    """How many distinct combinations some columns have, and each row's."""
    count, keys = 1, np.zeros(frame.n_rows, np.int64)
    for name in names:
        codes, values = frame.codes([name])
        if (count := count * (len(values) + 1)) >= 2**62:  # renumber before the keys overflow
            kinds, keys = distinct(keys)
            count = len(kinds) * (len(values) + 1)
        keys = keys * (len(values) + 1) + codes + 1
    kinds, keys = distinct(keys)
    return len(kinds), keys


def _remedy(name: Hashable) -> str:
    if _OUTPUTS.fullmatch(key_of(name)):
        return f"Pass quantile_column={name!r}, with prediction= for the column of values"
    if _METRICS.fullmatch(key_of(name)):
        return "Keep the rows of one metric, or pass y=None if the columns hold scores"
    stacked = f"model_column={name!r}, with prediction= for the column of values"
    return f"Pass {stacked}" if _MODELS.fullmatch(key_of(name)) else f"Add it to entity=, or pass {stacked}"


def _refuse_duplicates(frame: Frame, layout: Layout, names: list[Hashable]) -> None:
    count, keys = _row_keys(frame, names)
    if count == frame.n_rows:
        return
    row = int(pd.Series(keys).duplicated().argmax())
    where = ", ".join(f"{name} {frame[name].iloc[row : row + 1].astype(str).item()!r}" for name in names)
    others = [name for name in (*layout.unused, layout.fold) if name is not None]
    apart = [name for name in others if frame[name][keys == keys[row]].astype(str).is_unique]
    apart.sort(key=lambda name: frame[name].astype(str).nunique())
    remedy = "Drop them, or average them if they come from several folds"
    if apart and apart[0] != layout.fold:
        remedy = f"Column {apart[0]!r} tells them apart. {_remedy(apart[0])}"
    raise ValueError(f"frame has {frame.n_rows - count:,} duplicated rows, first {where} (row {row}). {remedy}.")


def _repeats_outcomes(frame: Frame, layout: Layout, name: Hashable, rows: Array) -> bool:
    """Whether, on every date tried, each value of a column has the same outcomes as the others."""
    y = pd.Series(floats("y", frame[layout.y].take(rows)))
    by = [frame[column].take(rows).astype(str).to_numpy() for column in (layout.time, name)]
    sums = y.groupby(by).agg(["sum", "count"]).groupby(level=0)
    several = sums.size() > 1
    spread = (sums.max() - sums.min())[several] / (sums.max().abs()[several] + 1e-300)
    return bool(several.sum() > 2 and y.nunique() > 2 and (spread < 1e-9).all(axis=None))


def _keys_of(layout: Layout) -> list[Hashable]:
    return [name for name in (layout.time, layout.end, *layout.entity) if name is not None]


def check_repeats(frame: Frame, layout: Layout, step: Array | None) -> None:
    """Refuse rows that would count an outcome twice. `step` is each row's step, if that is known."""
    if layout.time is None:  # without times, an entity's rows cannot be told apart
        return
    if layout.entity:
        if step is not None and layout.end is None:
            entity, names = frame.codes(layout.entity)
            keys = (step - step.min()) * len(names) + entity
            if (keys[1:] > keys[:-1]).all() or len(distinct(keys)[0]) == len(keys):
                return
        return _refuse_duplicates(frame, layout, _keys_of(layout))
    if not layout.unused or step is None or len(steps := distinct(step)[0]) == len(step):
        return
    rows = np.flatnonzero(np.isin(step, steps[:: max(len(steps) // _DATES_TRIED, 1)]))
    for name in layout.unused:
        by_name = any(each.fullmatch(key_of(name)) for each in (_MODELS, _OUTPUTS, _METRICS))
        if by_name and frame[name].groupby(step).nunique().max() < 2:
            continue
        is_key = not frame.is_numeric(name) or frame[name].take(rows).nunique() < len(rows) / _DATES_TRIED
        if by_name or (is_key and layout.y is not None and _repeats_outcomes(frame, layout, name, rows)):
            raise ValueError(
                f"Column {name!r} tells apart rows that repeat one outcome, so they are not pooled. {_remedy(name)}."
            )


def _check_whole(frame: Frame, layout: Layout, name: Hashable, filled: dict[Hashable, Array]) -> None:
    known = np.array([~np.isnan(values) for values in filled.values()])
    if (partial := known.any(axis=0) & ~known.all(axis=0)).any():
        row = int(partial.argmax())
        missing = [level for level, has in zip(filled, known[:, row], strict=True) if not has]
        where = ", ".join(f"{key} {frame[key].iloc[row]}" for key in _keys_of(layout))
        raise ValueError(
            f"Model {name!r} is missing the {layout.kind} {missing[:8]} at {where}. "
            "Add them, or drop that forecast, or keep only the levels that every forecast has."
        )


def spread_out(frame: Frame, layout: Layout) -> Frame:
    """A long table with a row for each outcome, and a column (model, level) for each model's output."""
    stacked = [name for name in (layout.model_column, layout.quantile_column) if name is not None]
    n_rows, row = _row_keys(frame, _keys_of(layout))
    n_columns, column = _row_keys(frame, stacked)
    if len(distinct(row * n_columns + column)[0]) < frame.n_rows:
        _refuse_duplicates(frame, layout, _keys_of(layout) + stacked)
    table = np.full((n_columns, n_rows), np.nan)
    table[column, row] = floats(f"column {layout.prediction!r}", frame[layout.prediction])
    of_row, of_column = np.empty(n_rows, int), np.empty(n_columns, int)
    of_row[row], of_column[column] = np.arange(frame.n_rows), np.arange(frame.n_rows)
    if layout.y is not None:
        outcome = factorize(frame[layout.y])[0]
        known = np.flatnonzero(outcome >= 0)
        of_row[row[known]] = known
        if (differs := outcome[of_row][row[known]] != outcome[known]).any():
            raise ValueError(
                f"The models' rows disagree about y at row {known[differs.argmax()]}, so they are not of the same "
                "outcome. Name the columns that tell outcomes apart with entity= and end=, or correct the table."
            )
    names = (
        [layout.prediction] * n_columns if layout.model_column is None else frame[layout.model_column].take(of_column)
    )
    levels = [None] * n_columns if layout.quantile_column is None else frame[layout.quantile_column].take(of_column)
    found = {
        (name, None if pd.isna(level) else level): each for name, level, each in zip(names, levels, table, strict=True)
    }
    wide, empty = frame.changed({}, of_row), np.full(n_rows, np.nan)
    columns: dict[Hashable, Array] = {}
    for name, outputs in layout.models.items():
        others = {level: found.get(key, empty) for level, key in (outputs.others or {}).items()}  # type: ignore[call-overload]
        if others:
            _check_whole(wide, layout, name, others)
        columns |= {(name, level): values for level, values in others.items()} | {
            (name, None): found.get((name, None), empty)
        }
    return wide.changed(columns)
