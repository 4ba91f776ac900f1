"""The arguments of `score` and `compare` as rows, for models with one output or several."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.labels import Labels
from overlapstats.metrics import Metric
from overlapstats.rows.columns import Columns, first_index, paired, read_columns
from overlapstats.rows.history import read_history
from overlapstats.rows.outputs import (
    Outputs,
    Scoring,
    Seen,
    as_levels,
    choose_outputs,
    class_positions,
    classes_in,
    is_other_class,
)
from overlapstats.rows.rows import Rows, in_time_order, labels_for, read_arguments
from overlapstats.rows.scales import Scales, left_out
from overlapstats.rows.wide import Arguments
from overlapstats.support.inputs import Array, Column, Table, distinct, index_of


@dataclass(frozen=True)
class _Name:
    """A model's name with the argument that it came in, since a baseline may share it."""

    role: str
    name: Hashable

    def __repr__(self) -> str:
        return repr(self.name)


def _is_table(values: object) -> bool:
    return isinstance(values, Mapping) or len(getattr(values, "shape", ())) == 2


def _has_tables(values: object) -> bool:
    return isinstance(values, Mapping) and any(map(_is_table, values.values()))


def _is_unnamed(table: object) -> bool:
    return isinstance(table, np.ndarray) or isinstance(getattr(table, "columns", None), pd.RangeIndex)


def _other_classes(predictions: list[Array], actual: Array) -> Array:
    return np.unique(np.concatenate([each[is_other_class(actual, each)] for each in predictions]))


def _read_models(argument: str, values: object, metric: Metric) -> dict[Hashable, Columns]:
    """One table or column for each model. Under a metric of quantiles or draws, a bare table is one model."""
    if isinstance(values, Mapping) and _has_tables(values):
        return {name: read_columns(f"{argument}[{name!r}]", each) for name, each in values.items()}
    read = read_columns(argument, values)
    wanted = metric.reads.outputs
    is_named = bool(metric.reads.names) and set(metric.reads.names or ()) <= set(read.names)
    if read.single or is_named or wanted == "draws" or (wanted != "classes" and as_levels(read.names)):
        return {read.names[0] if read.single else argument: read}
    return {name: replace(read, data=[read.data[i]], names=[name], single=True) for i, name in enumerate(read.names)}


def _stacked(role: str, tables: dict[Hashable, Columns], scoring: Scoring, single: bool) -> Columns:
    """One argument's models, each as the column or the (rows, outputs) array that the metric reads."""
    parts = paired(list(tables.values()))
    data = []
    for name, part in zip(tables, parts, strict=True):
        key = scoring.columns[_Name(role, name)]
        if isinstance(key, int):
            values = part.data[key]
        elif isinstance(part.data, np.ndarray) and key == list(range(len(part.names))):
            values = part.data.T
        else:
            values = np.array([part.data[i] for i in np.asarray(key)]).T
        data.append(values if part.order is None else values[part.order])
    return Columns(role, data, list(tables), single, first_index(parts))


def _with_outputs(metric: Metric, arguments: dict[str, object]) -> tuple[Scoring, dict[str, object]]:
    given: dict[str, Any] = {"prediction": arguments["prediction"]}
    baseline = arguments["baseline"]
    if baseline is not None and not np.isscalar(baseline):
        is_one_model = _has_tables(given["prediction"]) and _is_table(baseline) and not _has_tables(baseline)
        given["baseline"] = {"baseline": baseline} if is_one_model else baseline
    tables = {role: _read_models(role, values, metric) for role, values in given.items()}
    outputs: dict[Hashable, Outputs] = {}
    for role, models in tables.items():
        for name, read in models.items():
            positions: dict[Hashable, Hashable] = {each: i for i, each in enumerate(read.names)}
            source = given[role].get(name) if _has_tables(given[role]) else given[role]
            table = Outputs(None, {None: positions}, is_unnamed=_is_unnamed(source))
            outputs[_Name(role, name)] = Outputs(0) if read.single else table
    y = arguments["y"]
    columns = [read.data[0] for models in tables.values() for read in models.values()]
    scoring = choose_outputs(metric, outputs, Seen(partial(classes_in, y), partial(_other_classes, columns)))
    found = dict(arguments)
    for role, models in tables.items():
        first = next(iter(models.values()))
        is_bare = first.argument == role and not (first.single and _is_table(given[role]))
        found[role] = _stacked(role, models, scoring, len(models) == 1 and is_bare)
    if scoring.classes is not None:
        found["y"] = Columns("y", class_positions(y, scoring.classes)[None], ["y"], True, index_of(y))
    return scoring, found


def prepare_forecasts(
    metric: Metric, arguments: Arguments, train: Column | Table | None, seasonality: int
) -> tuple[Metric, Rows]:
    """The metric as it applies to these arguments, and their rows."""
    arguments = arguments.stacked()
    given = arguments.columns
    levels = None
    if metric.reads.outputs != "point" or metric.reads.names or _has_tables(given["prediction"]):
        scoring, given = _with_outputs(metric, given)
        metric = scoring.metric
        levels = scoring.levels
    columns = read_arguments(given)
    if "baseline" in columns and columns["baseline"].outputs == 1 < columns["prediction"].outputs:
        raise ValueError(f"baseline must be a table of {metric.reads.outputs} like the models'; got one number.")
    labels = labels_for(columns, arguments.horizon, arguments.labels)
    notes: tuple[str, ...] = ()
    if metric.reads.scale_power:
        keys = (labels.entities, labels.start, labels.clock) if isinstance(labels, Labels) else (None, None, None)
        scored = labels.clock.show(distinct(labels.start)[0]) if isinstance(labels, Labels) else None
        scales = Scales.of(read_history(train, metric), seasonality, scored)
        scale, unscaled = scales.at(columns["y"].n_rows, metric.reads.scale_power, *keys)
        notes = left_out(unscaled, may_omit=arguments.omit and not np.isnan(scale).all())
        columns["scale"] = Columns("scale", scale[None], ["scale"], True)
    return metric, replace(in_time_order(columns, labels, arguments.omit, levels), notes=notes)
