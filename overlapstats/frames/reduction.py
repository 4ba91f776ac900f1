"""A table's models as sums per step. Memory and cluster run this same code, on whole dates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from overlapstats.frames.layout import Layout, Table
from overlapstats.inputs import Array, Columns, floats, is_empty
from overlapstats.labels import Labels
from overlapstats.metrics import Metric
from overlapstats.scoring.data import Block, Data, both, prepare
from overlapstats.scoring.sums import Sums, reduce_rows


class ModelSums(NamedTuple):
    """Some models' sums on their own rows, on those shared with the baseline, and on those that all models have."""

    own: Sums
    paired: Sums | None
    common: Sums | None


def read_data(table: Table, layout: Layout, labels: Labels, nan_policy: str) -> Data:
    def read(role: str, names: dict[object, object]) -> Columns:
        return Columns(
            role, [floats(f"column {name!r}", table[key]) for name, key in names.items()], list(names), False
        )

    arguments = {"prediction": read("models", layout.models)}
    arguments |= {
        role: read(role, {key: key}) for role, key in (("y", layout.y), ("weights", layout.weights)) if key is not None
    }
    if layout.baseline is not None:
        arguments["baseline"] = read("baseline", {layout.baseline: layout.models[layout.baseline]})
    return prepare(arguments, None, labels, nan_policy)


def _common_rows(data: Data, absent: frozenset[object]) -> Array | None:
    """The rows on which every model that has any prediction has one; None if that is all of them."""
    models, common = data.columns["prediction"], None
    for name, values in zip(models.names, models.data, strict=True):
        if name not in absent and np.isnan(values.sum()):
            common = both(common, ~np.isnan(values))
    return None if common is None else (common if models.order is None else common[models.order])[None]


def empty_models(data: Data) -> frozenset[object]:
    models = data.columns["prediction"]
    return frozenset(name for name, x in zip(models.names, models.data, strict=True) if is_empty(x))


def reduce_models(metric: Metric, data: Data, absent: frozenset[object], at_once: int = 128) -> Iterator[ModelSums]:
    """Where no value is missing, each model's rows are summed once and serve all three uses."""
    alone = replace(data, columns={role: each for role, each in data.columns.items() if role != "baseline"})
    common, base, base_sums = _common_rows(data, absent), None, None
    if "baseline" in data.columns:
        base = next(replace(alone, columns=alone.columns | {"prediction": data.columns["baseline"]}).blocks())
        base_sums = reduce_rows(metric, base, data.steps)

    def pair(block: Block, own: Sums) -> Sums | None:
        if base is None or base_sums is None:
            return None
        names = base.names * len(block.names)
        if block.usable is None and base.usable is None:
            return replace(own, baseline_names=names, sides=own.sides + base_sums.sides)
        shared = replace(block, baseline=base.prediction, baseline_names=names, usable=both(block.usable, base.usable))
        return reduce_rows(metric, shared, data.steps)

    for block in alone.blocks(at_once):
        own = reduce_rows(metric, block, data.steps)
        shared = (
            None
            if common is None
            else reduce_rows(metric, replace(block, usable=both(block.usable, common)), data.steps)
        )
        yield ModelSums(own, pair(block, own), shared)
