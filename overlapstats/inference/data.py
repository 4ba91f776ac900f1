"""A call's arguments, paired row by row and put in time order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels, find_labels
from overlapstats.labels.steps import Steps
from overlapstats.labels.timeline import Timeline, Undated
from overlapstats.support.inputs import Array, Columns, choice, paired, read_columns, whole


def both(first: Array | None, second: Array | None) -> Array | None:
    """The rows under two masks, where None stands for all rows."""
    return first if second is None else second if first is None else first & second


@dataclass(frozen=True)
class Data:
    """Columns by role, in the order of the cells of `timeline`.

    Attributes:
        columns: "prediction" and any of "y", "baseline", "weights" and a metric's further columns.
        steps: The rows of each cell.
        omit: Whether rows with missing values are left out, and not refused.
        usable: A mask of the rows to use, or None for all.
        levels: What the outputs of a model with several stand for.
    """

    columns: dict[str, Columns]
    steps: Steps
    timeline: Timeline | Undated
    omit: bool
    usable: Array | None = None
    levels: Array | None = None

    def read(self, role: str, models: slice, rows: slice) -> tuple[Array, Array | None]:
        """A (columns, rows) block, with the mask of its complete rows if any is not."""
        columns = self.columns[role]
        values = columns.block(models, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(np.vdot(values, values) if values.ndim == 2 else (values @ np.ones(values.shape[2])).sum()):
                return values, None
        outputs = tuple(range(2, values.ndim))
        finite = np.asarray(np.isfinite(values).all(axis=outputs))
        bad = np.isinf(values).any(axis=outputs) if self.omit else ~finite
        if self.usable is not None:
            bad &= self.usable[rows]
        if bad.any():
            column, row = np.argwhere(bad)[0]
            got = next(each for each in np.ravel(values[column, row]) if not np.isfinite(each))
            remedy = "Drop it, or pass nan_policy='omit'" if np.isnan(got) else "Correct or drop it"
            where = columns.locate(column + models.start, row + rows.start)
            raise ValueError(f"{columns.argument} must be finite; got {got} at {where}. {remedy}.")
        return values, None if finite.all() else finite

    def pieces(self, size: int) -> Iterator[tuple[slice, Steps]]:
        """Runs of whole cells, of about `size` rows."""
        return self.steps.cut(np.unique(self.steps.containing(np.arange(0, self.steps.n_rows, size))))

    def groups(self) -> Iterator[tuple[slice, Steps]]:
        """The rows and cells of each group."""
        group = getattr(self.timeline, "group", None)
        return self.steps.cut(np.zeros(1, int) if group is None else np.flatnonzero(np.diff(group, prepend=-1)))

    def by_row(self) -> "Data":
        """The same rows, each as a cell of its own."""
        assert isinstance(self.timeline, Timeline)
        return replace(self, steps=Steps(self.steps.n_rows), timeline=self.timeline.by_row())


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


def read_arguments(arguments: dict[str, Any], prediction_name: str = "prediction") -> dict[str, Columns]:
    """Read the arguments, which are keyed by role, and pair their rows. A baseline may be one number."""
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
    names, base = columns["prediction"].names, columns.get("baseline")
    if base and base.names != names and len(names) == len(set(base.names)) > 1 and set(base.names) == set(names):
        columns["baseline"] = replace(base, data=[base.data[base.names.index(name)] for name in names], names=names)
    return dict(zip(columns, paired(list(columns.values())), strict=True))


def omits(nan_policy: str) -> bool:
    return choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"


def labels_for(columns: dict[str, Columns], horizon: Size | None, labels: Labels | None) -> Labels | Undated:
    n_rows = columns["prediction"].n_rows
    index = next((each.index for each in columns.values() if each.index is not None), None)
    found = find_labels(horizon, labels, n_rows, index)
    return Undated(n_rows, whole("horizon, for rows without dates,", horizon)) if found is None else found


def in_time_order(
    columns: dict[str, Columns], labels: Labels | Undated, omit: bool, groups: pd.Series | None = None
) -> Data:
    if isinstance(labels, Undated):
        return Data(columns, Steps(labels.n), labels, omit)
    order, steps, timeline = labels.by_step(groups)
    known = labels.known if labels.known is None or order is None else labels.known[order]
    return Data({role: each.take(order) for role, each in columns.items()}, steps, timeline, omit, known)


def prepare(
    arguments: dict[str, Any], horizon: Size | None, labels: Labels | None, nan_policy: str, name: str = "prediction"
) -> Data:
    """`name` is what the user calls the argument with the role "prediction"."""
    omit, columns = omits(nan_policy), read_arguments(arguments, name)
    return in_time_order(columns, labels_for(columns, horizon, labels), omit)
