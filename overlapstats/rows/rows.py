"""Checked columns, paired row by row and put in time order. Every score and regression starts from these."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels, find_labels
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.labels.timeline import Timeline, TimeOrder, Undated
from overlapstats.rows.columns import Columns, first_index, paired, read_columns
from overlapstats.support.inputs import Array, choice, in_both, whole


class NoRows(ValueError):
    """Too few rows have all their values for a fit."""


@dataclass(frozen=True)
class CompleteRows:
    """The rows that have every value, as a (columns, rows) array for each role, and the steps that they are on."""

    values: dict[str, Array]
    steps: Steps
    overlap: Overlap


@dataclass(frozen=True)
class Rows:
    """Columns by role, in the order of the cells of `timeline`.

    Attributes:
        columns: "prediction" and any of "y", "baseline", "weights" and a metric's further columns.
        steps: The rows of each cell.
        omit: Whether rows with missing values are left out, and not refused.
        usable: A mask of the rows to use, or None for all.
        levels: What the outputs of a model with several stand for.
        notes: What a result must say of these rows.
    """

    columns: dict[str, Columns]
    steps: Steps
    timeline: Timeline | Undated
    omit: bool
    usable: Array | None = None
    levels: Array | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: Mapping[str, Columns], order: TimeOrder, omit: bool, levels: Array | None = None) -> Rows:
        """From columns that are already in that order."""
        if "weights" in columns:
            weights = columns["weights"].data[0]
            if (weights < 0).any() or (weights == 0).all():
                raise ValueError(
                    f"weights must be zero or more, and not all zero; the least is {np.nanmin(weights):g}."
                )
        return cls(dict(columns), order.steps, order.timeline, omit, order.known, levels)

    def read(self, role: str, models: slice, rows: slice) -> tuple[Array, Array | None]:
        """A (columns, rows) block, with the mask of its complete rows if any is not."""
        columns = self.columns[role]
        values = columns.block(models, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            # One sum is far quicker than a test of each value, and is finite only if they all are.
            total = np.vdot(values, values) if values.ndim == 2 else (values @ np.ones(values.shape[2])).sum()
        if np.isfinite(total):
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

    def complete(self) -> CompleteRows:
        """The rows that have a value in every column, and a weight above zero."""
        values = {}
        usable = self.usable
        for role in self.columns:
            values[role], finite = self.read(role, slice(0, None), slice(0, None))
            usable = in_both(usable, None if finite is None else np.asarray(finite.all(axis=0)))
        if "weights" in values and not values["weights"].all():
            usable = in_both(usable, values["weights"][0] > 0)
        overlap = self.timeline.spans()[0].overlap
        if usable is None:
            return CompleteRows(values, self.steps, overlap)
        if not usable.any():
            raise NoRows("No row has all of its values, so there is nothing to fit. Check for an empty column.")
        step = self.steps.to_rows(np.arange(self.steps.n))[usable]
        occupied = np.bincount(step, minlength=self.steps.n) > 0
        values = {role: each[:, usable] for role, each in values.items()}
        return CompleteRows(values, Steps.of(step), overlap.take(occupied))

    def groups(self) -> Iterator[tuple[slice, Steps]]:
        """The rows and cells of each group."""
        group = getattr(self.timeline, "group", None)
        return self.steps.cut(np.zeros(1, int) if group is None else np.flatnonzero(np.diff(group, prepend=-1)))

    def by_row(self) -> Rows:
        """The same rows, each as a cell of its own."""
        assert isinstance(self.timeline, Timeline)
        return replace(self, steps=Steps(self.steps.n_rows), timeline=self.timeline.by_row())


def omits(nan_policy: str) -> bool:
    return choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"


def read_arguments(arguments: Mapping[str, object], prediction_name: str = "prediction") -> dict[str, Columns]:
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
    names = columns["prediction"].names
    for role, each in columns.items():
        if role != "prediction" and len(each.names) not in (1, len(names) if role == "baseline" else 1):
            allowed = "one column" + (f" or one per model ({len(names)})" if role == "baseline" else "")
            raise ValueError(f"{each.argument} must be {allowed}; got {len(each.names)} columns.")
    base = columns.get("baseline")
    if base and base.names != names and len(names) == len(set(base.names)) > 1 and set(base.names) == set(names):
        columns["baseline"] = replace(base, data=[base.data[base.names.index(name)] for name in names], names=names)
    return dict(zip(columns, paired(list(columns.values())), strict=True))


def labels_for(columns: Mapping[str, Columns], horizon: Size | None, labels: Labels | None) -> Labels | Undated:
    n_rows = columns["prediction"].n_rows
    found = find_labels(horizon, labels, n_rows, first_index(columns.values()))
    return Undated(n_rows, whole("horizon, for rows without dates,", horizon)) if found is None else found


def in_time_order(
    columns: Mapping[str, Columns], labels: Labels | Undated, omit: bool, levels: Array | None = None
) -> Rows:
    order = labels.by_step()
    return Rows.of({role: each.take(order.rows) for role, each in columns.items()}, order, omit, levels)


def prepare(
    arguments: Mapping[str, object], name: str, horizon: Size | None, labels: Labels | None, nan_policy: str
) -> Rows:
    """`name` is what the user calls the argument with the role "prediction"."""
    columns = read_arguments(arguments, name)
    return in_time_order(columns, labels_for(columns, horizon, labels), omits(nan_policy))
