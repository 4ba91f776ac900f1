"""Choose what a metric reads of each model: its point forecast, some quantiles, its classes or its draws."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.inference.data import Data, in_time_order, labels_for, omits, read_arguments
from overlapstats.inference.scales import Scales
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import Metric
from overlapstats.metrics.catalogue import one_sided_coverage
from overlapstats.support.inputs import Array, Column, Columns, Table, floats, index_of, paired, read_columns

MAX_OUTPUTS = {"quantiles": 1000, "classes": 1000, "draws": 100_000}


@dataclass(frozen=True)
class Outputs:
    """What a model gives, as keys of columns: a point forecast, and columns by quantile level, class or draw."""

    point: Hashable | None = None
    others: Mapping[Hashable, Hashable] | None = None
    kind: str | None = None


def _levels(name: Hashable, outputs: Outputs) -> dict[float, Hashable]:
    if outputs.kind not in (None, "quantiles"):
        return {}
    try:
        levels = {round(float(level), 9): key for level, key in (outputs.others or {}).items()}  # type: ignore[arg-type]
    except (TypeError, ValueError):
        levels = {-1.0: None}
    if not all(0 < level < 1 for level in levels):
        raise ValueError(
            f"The columns of model {name!r} must be quantile levels between 0 and 1, such as 0.05; "
            f"got {list(outputs.others or ())[:8]}. Rename them."
        )
    return dict(sorted(levels.items()))


def _quantiles(metric: Metric, name: Hashable, outputs: Outputs, wanted: tuple[float, ...]) -> list[Hashable]:
    levels = _levels(name, outputs)
    if missing := [level for level in wanted if round(level, 9) not in levels]:
        raise ValueError(
            f"Model {name!r} is missing the quantiles {missing}, which {metric.name} needs; it has {list(levels)}. "
            "Add them, choose another level, or leave the model out."
        )
    return [levels[round(level, 9)] for level in wanted]


def _point(metric: Metric, name: Hashable, outputs: Outputs) -> Hashable:
    """A quantile loss reads that quantile. Other metrics read the point forecast, or else the median."""
    wanted = metric.levels or (0.5,)
    if outputs.point is not None and not (metric.levels and _levels(name, outputs)):
        return outputs.point
    if outputs.point is not None and wanted == (0.5,) and 0.5 not in _levels(name, outputs):
        return outputs.point
    return _quantiles(metric, name, outputs, wanted)[0]


def _classes(models: Mapping[Hashable, Outputs], seen: Callable[[], Array]) -> tuple[dict[Hashable, Any], Array]:
    tables = {name: each.others for name, each in models.items() if each.others and each.kind in (None, "classes")}
    if not tables:
        return {name: each.point for name, each in models.items()}, seen()
    classes = sorted(next(iter(tables.values())))  # type: ignore[type-var]
    if odd := [name for name in models if set(tables.get(name, ())) != set(classes)]:
        raise ValueError(f"Model {odd[0]!r} must have a probability for each of the classes {classes[:8]}. Add them.")
    return {name: [table[each] for each in classes] for name, table in tables.items()}, np.array(classes)


def choose_outputs(
    metric: Metric, models: Mapping[Hashable, Outputs], classes: Callable[[], Array]
) -> tuple[Metric, dict[Hashable, Any], Array | None]:
    """The metric as it applies here, each model's column or list of columns, and what those stand for."""
    if metric.outputs == "point":
        return metric, {name: _point(metric, name, each) for name, each in models.items()}, None
    if metric.outputs == "classes":
        keys, levels = _classes(models, classes)
        if not isinstance(next(iter(keys.values())), list):  # the metric itself says if these are too many
            one_column = (0, 1) if metric.key == "brier" else metric.bounds
            return replace(metric, bounds=one_column), keys, levels
    elif metric.outputs == "draws":
        keys = {name: list((each.others or {}).values()) for name, each in models.items()}
        if odd := [name for name, each in models.items() if len(keys[name]) < 2 or each.kind not in (None, "draws")]:
            raise ValueError(f"{metric.name} needs a table of draws; model {odd[0]!r} has none. For quantiles use wis.")
        levels = np.arange(max(map(len, keys.values())))
    else:
        given = sorted({level for name, each in models.items() for level in _levels(name, each)})
        bare = not given and all(each.kind is None for each in models.values())
        if metric.key == "coverage" and (limit := one_sided_coverage(metric, given, bare)):
            return choose_outputs(limit, models, classes)
        if not given:
            raise ValueError(
                f"{metric.name} needs quantiles, and model {next(iter(models))!r} has none. Pass {{name: table}} with "
                "the quantile levels as the table's columns, or give evaluate a quantile_column=."
            )
        levels = np.array(metric.levels or given)
        keys = {name: _quantiles(metric, name, each, tuple(levels.tolist())) for name, each in models.items()}
    if len(levels) > (most := MAX_OUTPUTS[metric.outputs]):
        raise ValueError(f"{metric.name} takes at most {most:,} {metric.outputs}; got {len(levels):,}. Use fewer.")
    return metric, keys, levels


def classes_in(y: Column) -> Array:
    """The distinct outcomes. Where only 0 or only 1 occurs, the other is still a class."""
    found = np.sort(pd.unique(floats("y", y).ravel()))
    found = found[~np.isnan(found)]
    return np.array([0.0, 1.0]) if np.isin(found, (0, 1)).all() else found


def class_positions(y: Column, classes: Array) -> Array:
    """Each outcome's position among the classes, or NaN where it is missing."""
    values = np.asarray(y)
    found = pd.Index(classes).get_indexer(values.astype(classes.dtype) if values.dtype == bool else values)
    if (unknown := (found < 0) & ~pd.isna(values)).any():
        raise ValueError(
            f"y holds the class {values[unknown][:1].tolist()[0]!r}, but the models have probabilities for "
            f"{classes.tolist()[:8]}. Name each table's columns after the classes."
        )
    return np.where(found < 0, np.nan, found)


def _is_level(name: object) -> bool:
    return str(name).startswith("0.") and str(name)[2:].isdecimal()


def _is_table(values: object) -> bool:
    return isinstance(values, Mapping) or len(getattr(values, "shape", ())) == 2


def _has_tables(values: object) -> bool:
    return isinstance(values, Mapping) and any(map(_is_table, values.values()))


def _read_models(argument: str, values: Any, metric: Metric) -> dict[Hashable, Columns]:
    """One table or column for each model. Under a metric of quantiles or draws, a bare table is one model."""
    if _has_tables(values):
        return {name: read_columns(f"{argument}[{name!r}]", each) for name, each in values.items()}
    read = read_columns(argument, values)
    is_one = metric.outputs == "draws" or (metric.outputs != "classes" and all(map(_is_level, read.names)))
    if read.single or is_one:
        return {read.names[0] if read.single else argument: read}
    return {name: replace(read, data=[read.data[i]], names=[name], single=True) for i, name in enumerate(read.names)}


def _stacked(argument: str, tables: dict[Hashable, Columns], keys: dict[Hashable, Any], single: bool) -> Columns:
    parts, data = paired(list(tables.values())), []
    for key, part in zip(keys.values(), parts, strict=True):
        if not isinstance(key, list):
            values = part.data[key]
        elif isinstance(part.data, np.ndarray) and key == list(range(len(part.names))):
            values = part.data.T
        else:
            values = np.array([part.data[i] for i in key]).T
        data.append(values if part.order is None else values[part.order])
    index = next((part.index for part in parts if part.index is not None), None)
    return Columns(argument, data, list(keys), single, index)


def _with_outputs(metric: Metric, arguments: dict[str, Any]) -> tuple[Metric, dict[str, Any], Array | None]:
    given = {
        role: arguments[role]
        for role in ("prediction", "baseline")
        if arguments[role] is not None and not np.isscalar(arguments[role])
    }
    if _has_tables(given["prediction"]) and _is_table(given.get("baseline")) and not _has_tables(given["baseline"]):
        given["baseline"] = {"baseline": given["baseline"]}
    tables = {role: _read_models(role, values, metric) for role, values in given.items()}
    outputs = {
        (role, name): Outputs(0) if read.single else Outputs(None, {each: i for i, each in enumerate(read.names)})
        for role, models in tables.items()
        for name, read in models.items()
    }
    named: dict[Hashable, Outputs] = {_Name(*key): each for key, each in outputs.items()}
    y = arguments["y"]
    metric, keys, levels = choose_outputs(metric, named, lambda: classes_in(y))
    for role, models in tables.items():
        first = next(iter(models.values()))
        single = len(models) == 1 and first.argument == role and (not first.single or np.ndim(given[role]) == 1)
        arguments[role] = _stacked(role, models, {name: keys[_Name(role, name)] for name in models}, single)
    if metric.outputs == "classes" and arguments["prediction"].outputs > 1:
        assert levels is not None
        arguments["y"] = Columns("y", class_positions(y, levels)[None], ["y"], True, index_of(y))
        levels = np.arange(len(levels))
    return metric, arguments, levels


@dataclass(frozen=True)
class _Name:
    """A model's name with the argument that it came in, since a baseline may share it."""

    role: str
    name: Hashable

    def __repr__(self) -> str:
        return repr(self.name)


def is_wide(y: object) -> bool:
    return isinstance(y, pd.DataFrame) and y.shape[1] > 1


def stack_wide(name: str, values: Any, like: pd.DataFrame) -> Any:
    """Frames of dates by assets as columns with a row for each cell of `like`. Other values stay as they are."""
    if isinstance(values, Mapping):
        return {key: stack_wide(f"{name}[{key!r}]", each, like) for key, each in values.items()}
    if values is None or np.isscalar(values):
        return values
    shared = isinstance(values, pd.DataFrame) and values.columns.isin(like.columns).any()
    if not shared or not values.index.isin(like.index).any():
        raise ValueError(
            f"y is a frame of dates by assets, so {name} must be one too, with the same dates and columns, or a dict "
            f"of them. Otherwise y must be one column; got {like.shape[1]} columns."
        )
    return floats(name, values.reindex(index=like.index, columns=like.columns)).ravel()


def wide_labels(like: pd.DataFrame, horizon: Size | None, labels: Labels | None) -> Labels:
    """The labels of every cell of a frame of dates by assets, row by row."""
    dates = Labels(like.index, horizon=horizon) if labels is None else labels.select(len(like), like.index)
    cells = dates[np.arange(len(like)).repeat(like.shape[1])]
    cells.index = None
    return cells


def prepare_forecasts(
    metric: Metric,
    arguments: dict[str, Any],
    horizon: Size | None,
    labels: Labels | None,
    nan_policy: str,
    train: Column | Table | None,
    seasonality: int,
) -> tuple[Metric, Data]:
    """The metric as it applies to these arguments, and their rows."""
    omit, levels = omits(nan_policy), None
    if is_wide(like := arguments["y"]):  # assets come and go, so empty cells are expected
        arguments = {role: stack_wide(role, each, like) for role, each in arguments.items()}
        horizon, labels, omit = None, wide_labels(like, horizon, labels), True
    if metric.outputs != "point" or _has_tables(arguments["prediction"]):
        metric, arguments, levels = _with_outputs(metric, dict(arguments))
    columns = read_arguments(arguments)
    if "baseline" in columns and columns["baseline"].outputs == 1 < columns["prediction"].outputs:
        raise ValueError(f"baseline must be a table of {metric.outputs} like the models'; got one number.")
    found = labels_for(columns, horizon, labels)
    if metric.scale_power:
        rows = (found.entities, found.start, found.clock) if isinstance(found, Labels) else (None, None, None)
        scale = Scales.of(train, seasonality, metric).at(columns["y"].n_rows, metric.scale_power, *rows)
        columns["scale"] = Columns("scale", scale[None], ["scale"], True)
    return metric, replace(in_time_order(columns, found, omit), levels=levels)
