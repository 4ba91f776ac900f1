"""A call's arguments, paired row by row and put in time order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from overlapstats.inputs import Array, Columns, choice, paired, read_columns, whole
from overlapstats.labels import find_labels
from overlapstats.steps import Overlap, Steps

ONE_SERIES = "assumed one series in time order"
_BLOCK = 2**21  # NumPy maps arrays of 4 MB or more to huge pages, which are several times cheaper to fill


def both(first: Array | None, second: Array | None) -> Array | None:
    """The rows under two masks, where None stands for all rows."""
    return first if second is None else second if first is None else first & second


@dataclass(frozen=True)
class Block:
    """Some models' columns with the rows' other values, as (columns, rows) arrays. `usable` is None if all are."""

    names: list[Any]
    baseline_names: list[Any]
    y: Array
    prediction: Array
    baseline: Array | None
    weights: Array | None
    usable: Array | None


@dataclass(frozen=True)
class Data:
    """`columns` holds "prediction" and any of "y", "baseline" and "weights"."""

    columns: dict[str, Columns]
    steps: Steps
    overlap: Overlap
    omit: bool
    known: Array | None = None
    notes: tuple[str, ...] = ()

    def _read(self, role: str, part: slice) -> tuple[Array, Array | None]:
        columns = self.columns[role]
        values = columns.block(part)
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(np.vdot(values, values)):
                return values, None
        finite = np.isfinite(values)
        bad = np.isinf(values) if self.omit else ~finite
        if self.known is not None:
            bad &= self.known
        if bad.any():
            column, row = np.argwhere(bad)[0]
            remedy = "Drop it, or pass nan_policy='omit'" if np.isnan(values[column, row]) else "Correct or drop it"
            where = columns.locate(column + part.start, row)
            raise ValueError(f"{columns.argument} must be finite; got {values[column, row]} at {where}. {remedy}.")
        return values, finite

    def blocks(self, max_columns: int = _BLOCK) -> Iterator[Block]:
        """The models, a block at a time."""
        names = self.columns["prediction"].names
        size = max(min(_BLOCK // self.steps.n_rows, max_columns), 1)
        read: dict[str, tuple[Array, Array | None]] = {}
        for first in range(0, len(names), size):
            part = slice(first, first + size)
            for role, columns in self.columns.items():
                if role not in read or len(columns.names) > 1:
                    read[role] = self._read(role, part)
            usable = None if self.known is None else self.known[None]
            for _, finite in read.values():
                usable = both(usable, finite)
            values = {role: array for role, (array, _) in read.items()}
            others = self.columns["baseline"].names if "baseline" in values else [None]
            yield Block(
                names[part],
                others * len(names[part]) if len(others) == 1 else others[part],
                values.get("y", values["prediction"][:1]),
                values["prediction"],
                values.get("baseline"),
                values.get("weights"),
                usable,
            )


def _check_shapes(columns: dict[str, Columns]) -> None:
    n_models = len(columns["prediction"].names)
    for role, each in columns.items():
        if role != "prediction" and len(each.names) not in (1, n_models if role == "baseline" else 1):
            allowed = "one column" + (f" or one per model ({n_models})" if role == "baseline" else "")
            raise ValueError(f"{each.argument} must be {allowed}; got {len(each.names)} columns.")
    if "weights" in columns:
        weights = columns["weights"].data[0]
        if (weights < 0).any() or not (weights > 0).any():
            raise ValueError(f"weights must be zero or more, and not all zero; the least is {np.nanmin(weights):g}.")


def prepare(
    arguments: dict[str, Any], horizon: Any, labels: Any, nan_policy: str, prediction_name: str = "prediction"
) -> Data:
    """Read and pair the arguments, which are keyed by role. A baseline may be one number."""
    omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    columns: dict[str, Columns] = {}
    for role, values in arguments.items():
        if isinstance(values, Columns):
            columns[role] = values
        elif role == "baseline" and isinstance(values, int | float | np.number):
            constant = np.broadcast_to(float(values), (1, columns["prediction"].n_rows))
            columns[role] = Columns(role, constant, [f"the constant {values:g}"], True)
        elif values is not None or role in ("y", "prediction"):
            columns[role] = read_columns(prediction_name if role == "prediction" else role, values)
    _check_shapes(columns)
    if (
        (base := columns.get("baseline"))
        and len(names := columns["prediction"].names) == len(set(base.names)) > 1
        and base.names != names
        and set(base.names) == set(names)
    ):
        columns["baseline"] = replace(base, data=[base.data[base.names.index(name)] for name in names], names=names)
    columns = dict(zip(columns, paired(list(columns.values())), strict=True))
    n_rows = columns["prediction"].n_rows
    index = next((each.index for each in columns.values() if each.index is not None), None)
    found = find_labels(horizon, labels, n_rows, index)
    if found is None:
        overlap = Overlap(n_rows, whole("horizon, for rows without dates,", horizon))
        return Data(columns, Steps(n_rows), overlap, omit, notes=(ONE_SERIES,))
    order, steps, overlap = found.by_step()
    known = found.known if found.known is None or order is None else found.known[order]
    return Data({role: each.take(order) for role, each in columns.items()}, steps, overlap, omit, known)
