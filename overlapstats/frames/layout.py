"""Which column is which, including in the tables that other libraries return."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.dated import is_dated
from overlapstats.inputs import distinct, floats
from overlapstats.labels import Labels

Table = dict[Any, Any]

_FORWARD_RETURN = re.compile(r"(\d+)D", re.IGNORECASE)
_NOT_A_MODEL = re.compile(
    r".*-(lo|hi)-[\d.]+|.*-median|unnamed: .*|index|level_\d|__.*__|fold|end|t1|(sample_)?weights?|factor_quantile|",
    re.IGNORECASE,
)


def _level_names(index: Any) -> list[Any]:
    return [name or ("index" if index.nlevels == 1 else f"level_{i}") for i, name in enumerate(index.names)]


def as_table(frame: Any) -> Table:
    """A table's columns by name, in their own types. The levels of a pandas index count as columns."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if isinstance(frame, Mapping):
        frame = pd.DataFrame(frame)
    frame = frame.collect() if hasattr(type(frame), "collect") else frame
    if not hasattr(frame, "columns"):
        raise ValueError(f"frame must be a pandas, Polars, Arrow or Dask table; got {type(frame).__name__}.")
    names = list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    if len(set(names)) < len(names):
        raise ValueError(
            f"frame has several columns named {next(n for n in names if names.count(n) > 1)!r}. Rename them."
        )
    if not len(frame):
        raise ValueError("frame has no rows, so there are no values to evaluate.")
    if not isinstance(frame, pd.DataFrame):
        return {name: frame[name] for name in names}
    levels = {
        name: frame.index.get_level_values(number)
        for number, name in enumerate(_level_names(frame.index))
        if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex)
    }
    return levels | {name: pd.Index(column, copy=False) for name, column in frame.items()}


def index_roles(frame: Any) -> dict[str, Any]:
    """The names, as `as_table` gives them, of a pandas index's level of dates and of its one other level."""
    index = getattr(frame, "index", None)
    if not isinstance(index, pd.Index):
        return {}
    names = _level_names(index)
    dated = [name for i, name in enumerate(names) if is_dated(index[:1].get_level_values(i))]
    others = [name for name in names if name not in dated]
    return {} if len(dated) != 1 else {"time": dated[0], "entity": others[0] if len(others) == 1 else None}


def _key(name: Any) -> str:
    return re.sub(r"[\s_]+", "_", str(name).strip().casefold())


def lookup(table: Table, name: Any) -> Any:
    """The column of this name, whatever its letter case and spaces; None if there is none."""
    if (hasattr(name, "__array__") or isinstance(name, list)) and not isinstance(name, np.generic):
        raise ValueError(f"A column must be given by its name; got a {type(name).__name__}. Put it in the table.")
    matches = [name] if name is None or name in table else [each for each in table if _key(each) == _key(name)]
    return matches[0] if len(matches) == 1 else None


def column(table: Table, role: str, name: Any) -> Any:
    if name is not None and lookup(table, name) is None:
        raise ValueError(f"{role} must name one column; got {name!r}, and the columns are {list(table)[:30]}.")
    return lookup(table, name)


def _kind(values: Any) -> str:
    kind = getattr(getattr(values, "dtype", None), "kind", None) or np.asarray(values[:100]).dtype.kind
    if kind == "O":  # a stray text cell must not hide a column of numbers: reading it will name that cell
        cells = np.asarray(values[:: max(len(values) // 200, 1)])
        held = [isinstance(cell, Number | np.bool_) for cell in cells[~pd.isna(cells)]]
        return "f" if 2 * sum(held) > len(held) else "O"
    return str(kind)


@dataclass(frozen=True)
class Layout:
    """The columns' roles. Once chosen, `models` maps each model's name to its column."""

    y: Any
    time: Any
    horizon: Any
    end: Any
    entity: Any
    fold: Any
    closed: str | None
    metric: str = "mse"
    notes: tuple[str, ...] = ()
    weights: Any = None
    models: Any = None
    baseline: Any = None

    def labels(self, table: Table, calendar: Any = None, omit: bool = False) -> Labels:
        return Labels(
            table[self.time],
            end=table.get(self.end),
            horizon=self.horizon,
            entity=table.get(self.entity),
            calendar=calendar,
            closed=self.closed or "right",
            nan_policy="omit" if omit else "raise",
        )


def recognise(table: Table, layout: Layout, index: dict[str, Any]) -> Layout:
    """Fill in what another library's shape implies, and find every role's column."""

    def has(*names: Any) -> bool:
        return None not in [lookup(table, name) for name in names]

    def note(text: str, **changes: Any) -> Layout:
        return replace(layout, notes=(*layout.notes, text), **changes)

    has(layout.y, layout.time, layout.end, layout.entity)  # refuses arrays in place of names
    unstated = layout.horizon is None and layout.end is None
    default_time = layout.time == "date" and not has("date")
    if has("cutoff", "ds") and (default_time or _key(layout.time) == "cutoff"):
        entity = layout.entity or lookup(table, "unique_id")
        text = "Nixtla table: each label is (cutoff, ds], and each cutoff is one step, however many rows it has"
        text += "; horizon is not used" * (layout.horizon is not None)
        layout = note(text, time="cutoff", end=layout.end or "ds", horizon=None, entity=entity)
    elif default_time and (index or has("datetime")):
        layout = replace(layout, time=index.get("time", "datetime"))
    if layout.entity is None and layout.time == index.get("time"):
        layout = replace(layout, entity=index["entity"])
    returns = [name for name in table if _FORWARD_RETURN.fullmatch(str(name))]
    if returns and layout.y == "y" and not has("y"):
        if len(returns) > 1:
            raise ValueError(f"y must choose one of the forward returns {returns}, such as y={returns[0]!r}.")
        layout = replace(layout, y=returns[0])
    if (match := _FORWARD_RETURN.fullmatch(str(layout.y))) and layout.end is None:
        if not unstated and not (isinstance(layout.horizon, int) and layout.horizon >= int(match[1])):
            raise ValueError(
                f"y={layout.y!r} is {match[1]} trading steps long; got horizon={layout.horizon!r}. Leave it out."
            )
        layout = note(
            f"alphalens table: {layout.y} is {match[1]} trading steps",
            horizon=layout.horizon or int(match[1]),
            metric="rank_ic",
        )
    elif has("LABEL0") and (_key(layout.y) == "label0" or (layout.y == "y" and not has("y"))):
        layout = replace(layout, y="LABEL0", metric="rank_ic", entity=layout.entity or lookup(table, "instrument"))
        if unstated:
            layout = note("qlib table: assumed the usual label, (t+1, t+2], so the horizon is 2", horizon=2)
    elif has("t1") and (unstated or layout.end == "t1"):
        layout = note("mlfinlab table: t1 ends closed intervals", end="t1", closed=layout.closed or "both")
    roles = {
        role: column(table, role, getattr(layout, role)) for role in ("y", "time", "end", "entity", "fold", "weights")
    }
    if (layout.horizon is None) == (layout.end is None):
        raise ValueError(
            "Give exactly one of horizon (each label's length in steps; 1 if labels do not overlap) and end "
            f"(the column of label ends); got {'neither' if layout.end is None else 'both'}."
        )
    return replace(layout, **roles | {"fold": roles["fold"] or lookup(table, "fold")})


def choose_models(table: Table, layout: Layout) -> Layout:
    """Take the named models, or else every numeric column that has no other role, and say which were passed over."""
    models, baseline = layout.models, layout.baseline
    roles = {layout.y, layout.time, layout.end, layout.entity, layout.fold, layout.weights}
    if layout.y is not None:
        floats(f"y, column {layout.y!r},", table[layout.y][:1000])
    if models is not None:
        chosen = {name: column(table, "models", name) for name in ([models] if isinstance(models, str) else models)}
    else:
        others = [name for name in table if name not in roles]
        chosen = {name: name for name in others if _is_model(table, layout, name)}
        # A saved index is not worth a mention.
        if passed := [
            str(name) for name in others if name not in chosen and not re.match(r"Unnamed: |index$|$", str(name))
        ]:
            shown = ", ".join(passed[:6]) + f" and {len(passed) - 6} more" * (len(passed) > 6)
            layout = replace(layout, notes=(*layout.notes, f"not taken as models: {shown}"))
    if (base := column(table, "baseline", baseline)) is not None:
        chosen = {baseline if each == base else name: each for name, each in chosen.items()} | {baseline: base}
    if not chosen or layout.y in chosen.values():
        raise ValueError(f"models must name numeric columns other than y; got {list(chosen)} among {list(table)[:30]}.")
    return replace(layout, models=chosen)


def _is_model(table: Table, layout: Layout, name: Any) -> bool:
    kind = _kind(table[name])
    if (
        kind not in "fiub"
        or _NOT_A_MODEL.fullmatch(str(name))
        or re.fullmatch(r"\d+D|LABEL\d+", str(name), re.IGNORECASE)
    ):
        return False
    if layout.y is None or not np.isin(floats("y", table[layout.y][:1000]), (0, 1)).all():
        return True
    values = floats(str(name), table[name][:1000])  # a count beside a 0/1 outcome is neither a class nor a score
    return not ((values == np.floor(values)).all() and np.abs(values).max() > 1)


def check_duplicates(table: Table, layout: Layout, labels: Labels) -> None:
    """Refuse an entity with two rows for one label, which would count an outcome twice."""
    if (entity := labels.entity_codes) is None:
        return
    keys = distinct(labels.step)[1] * (entity.max() + 1) + entity
    if len(distinct(keys)[0]) < len(keys):
        repeated = pd.DataFrame({"key": keys, "start": labels.ticks.start, "end": labels.ticks.end}).duplicated()
        if repeated.any():
            row = int(repeated.argmax())
            raise ValueError(
                f"frame has {repeated.sum():,} duplicated (time, entity) rows, first {table[layout.entity][row]!r} at "
                f"{table[layout.time][row]} (row {row}). Drop them, or average them if they come from several folds."
            )
