"""The arguments of `score` and `compare` as rows, for models with one output or several."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from overlapstats.labels import Labels
from overlapstats.metrics import Metric
from overlapstats.rows.columns import Columns, first_index, paired, read_columns
from overlapstats.rows.outputs import Outputs, Scoring, as_levels, choose_outputs, class_positions, classes_in
from overlapstats.rows.rows import Rows, in_time_order, labels_for, read_arguments
from overlapstats.rows.scales import Scales
from overlapstats.rows.wide import Arguments
from overlapstats.support.inputs import Column, Table, index_of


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


def _read_models(argument: str, values: object, metric: Metric) -> dict[Hashable, Columns]:
    """One table or column for each model. Under a metric of quantiles or draws, a bare table is one model."""
    if isinstance(values, Mapping) and _has_tables(values):
        return {name: read_columns(f"{argument}[{name!r}]", each) for name, each in values.items()}
    read = read_columns(argument, values)
    wanted = metric.reads.outputs
    if read.single or wanted == "draws" or (wanted != "classes" and as_levels(read.names)):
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
    given = {"prediction": arguments["prediction"]}
    baseline = arguments["baseline"]
    if baseline is not None and not np.isscalar(baseline):
        is_one_model = _has_tables(given["prediction"]) and _is_table(baseline) and not _has_tables(baseline)
        given["baseline"] = {"baseline": baseline} if is_one_model else baseline
    tables = {role: _read_models(role, values, metric) for role, values in given.items()}
    outputs: dict[Hashable, Outputs] = {}
    for role, models in tables.items():
        for name, read in models.items():
            positions: dict[Hashable, Hashable] = {each: i for i, each in enumerate(read.names)}
            outputs[_Name(role, name)] = Outputs(0) if read.single else Outputs(None, {None: positions})
    y = arguments["y"]
    scoring = choose_outputs(metric, outputs, lambda: classes_in(y))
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
    if metric.reads.outputs != "point" or _has_tables(given["prediction"]):
        scoring, given = _with_outputs(metric, given)
        metric = scoring.metric
        levels = scoring.levels
    columns = read_arguments(given)
    if "baseline" in columns and columns["baseline"].outputs == 1 < columns["prediction"].outputs:
        raise ValueError(f"baseline must be a table of {metric.reads.outputs} like the models'; got one number.")
    labels = labels_for(columns, arguments.horizon, arguments.labels)
    if metric.reads.scale_power:
        keys = (labels.entities, labels.start, labels.clock) if isinstance(labels, Labels) else (None, None, None)
        scale = Scales.of(train, seasonality, metric).at(columns["y"].n_rows, metric.reads.scale_power, *keys)
        columns["scale"] = Columns("scale", scale[None], ["scale"], True)
    return metric, in_time_order(columns, labels, arguments.omit, levels)
