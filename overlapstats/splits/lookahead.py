"""Find features or predictions that depend on the future."""

import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.labels.clock import read_times
from overlapstats.labels.indexes import dates_of
from overlapstats.support.inputs import Array, Seed, index_of, levels_like
from overlapstats.support.output import plain


@dataclass(frozen=True, repr=False)
class LookaheadCheck:
    """The earliest output that changed when later data did. The fields are None if none changed.

    Attributes:
        row: The position of that output's row.
        column: Its column.
        time: Its time.
        deadline: The time after which the data was changed.
        change: "perturbed" or "truncated".
    """

    n_deadlines: int
    row: int | None = None
    column: Hashable = None
    time: pd.Timestamp | int | None = None
    deadline: pd.Timestamp | int | None = None
    change: str | None = None

    @property
    def passed(self) -> bool:
        return self.row is None

    def raise_for_leaks(self) -> None:
        """Raise a ValueError with the verdict unless the check passed."""
        if not self.passed:
            raise ValueError(repr(self))

    def __repr__(self) -> str:
        if self.passed:
            return f"PASSED: no earlier output changed at {self.n_deadlines} deadlines, perturbed or truncated"
        return plain(
            f"LOOK-AHEAD: column {self.column!r} at {self.time} (row {self.row}) changed when the data "
            f"after {self.deadline} was {self.change}"
        )


def _perturb(data: Any, later: Array, fixed: str | None, rng: np.random.Generator) -> Any:
    """Rescale later floats, keeping their sign, and shuffle later integers."""
    if not isinstance(data, pd.DataFrame):
        values = np.array(data)
        if values.dtype.kind == "f":
            values[later] *= rng.uniform(0.5, 3, values[later].shape)
        elif values.dtype.kind in "iub":
            values[later] = rng.permutation(values[later])
        return pd.Series(values, data.index, data.dtype, data.name) if isinstance(data, pd.Series) else values
    frame = data.copy()
    for position, (name, column) in enumerate(data.items()):
        if column.dtype.kind == "f" and name != fixed:  # integer columns may be keys
            frame.isetitem(position, _perturb(column, later, None, rng))
    return frame


def _outputs(function: Callable[[Any], Any], time: str | None, data: Any) -> Any:
    """The function's output as a frame indexed by row position."""
    output = function(data.copy())
    index = index_of(data)
    frame = pd.DataFrame(output.to_pandas() if hasattr(output, "to_pandas") else output)
    if index is not None and index_of(output) is not None and not frame.index.equals(index) and index.is_unique:
        # A grouped window puts its keys in front of the data's own index.
        own = levels_like(frame.index.droplevel(list(range(frame.index.nlevels - index.nlevels))), index)
        is_own = own.names == index.names or frame.index.nlevels == index.nlevels
        if is_own and own.is_unique and ((positions := index.get_indexer(own)) >= 0).all():
            return frame.set_axis(positions).reindex(range(len(data)))
    if len(frame) != len(data):
        raise ValueError(f"function must keep the data's index, or return all {len(data):,} rows; got {len(frame):,}.")
    if time in frame and frame[time].dtype == data[time].dtype:
        found = pd.Index(frame[time])
        given = pd.Index(data[time])
        if not found.equals(given) and found.sort_values().equals(given.sort_values()):
            raise ValueError("function reorders the rows and keeps no index. Sort data in that order first.")
    return frame.reset_index(drop=True)


def _deadlines(data: Any, ticks: Array, steps: Array) -> Array:
    """Five across the sample, five at missing values, and one at a gap of each column that those miss."""
    missing = pd.DataFrame(data).isna().to_numpy()
    pooled = np.intersect1d(ticks[missing.any(axis=1)], steps)
    found = {
        t for each in (steps, pooled) if len(each) for t in each[(np.linspace(0.2, 0.95, 5) * len(each)).astype(int)]
    }
    for absent in missing.T[missing.any(axis=0)]:
        gaps = np.unique(ticks[absent & (ticks < ticks[~absent].max(initial=steps[0]))])
        if len(gaps) and len(found) < 50 and found.isdisjoint(gaps):
            found.add(gaps[-1])
    # A window's warm-up that was filled backward shows only at the start. That goes last, as it explains least.
    return np.array([*sorted(found - {steps[0]}), steps[0]])


def _differences(expected: pd.DataFrame, found: pd.DataFrame) -> Array:
    found = found if found.columns.equals(expected.columns) else found.reindex(columns=expected.columns)
    changed = np.zeros(expected.shape, bool)
    for position in range(expected.shape[1]):
        a = expected.iloc[:, position]
        b = found.iloc[:, position]
        if a.dtype.kind in "fiub" and b.dtype.kind in "fiub":
            a, b = (each.to_numpy(float, na_value=np.nan) for each in (a, b))
            noise = 1e-10 * np.abs(a[np.isfinite(a)]).max(initial=0)
            changed[:, position] = ~np.isclose(a, b, rtol=1e-9, atol=noise, equal_nan=True)
        else:
            changed[:, position] = a.astype(str).fillna("").to_numpy() != b.astype(str).fillna("").to_numpy()
    return changed


def check_lookahead(
    function: Callable[[Any], Any], data: Any, *, time: Any = None, deadline: Any = None, rng: Seed = 0
) -> LookaheadCheck:
    """Perturb the data after a deadline, and separately cut it off there: no earlier output may change.

    A pass is evidence, not proof: only the deadlines tried are checked.

    Args:
        function: Turns `data` into features or predictions, one row per row. It must be deterministic.
        data: An array, or a pandas, Polars or Arrow table.
        time: Each row's time, or the column that holds it. By default a date index, or else row order.
        deadline: The last time left unchanged. By default five across the sample, and more where a
            backward fill shows: at the first step and at each column's missing values.
        rng: A seed or a NumPy generator.

    Returns:
        A `LookaheadCheck`. Print it for the first output that changed.

    Examples:
        >>> prices = np.arange(50.0)
        >>> check_lookahead(lambda x: x - x.mean(), prices).passed, check_lookahead(np.cumsum, prices).passed
        (False, True)
    """
    library = type(data).__module__.partition(".")[0]
    if library == "polars" or hasattr(type(data), "column_names"):
        restore = (
            sys.modules[library].from_pandas if library == "polars" else partial(data.from_pandas, preserve_index=False)
        )
        given = function
        data = data.to_pandas()
        function = lambda frame: given(restore(frame))  # noqa: E731
    data = data if isinstance(data, pd.Series | pd.DataFrame) else np.asarray(data)
    fixed = time if isinstance(time, str) else None
    if fixed is not None and fixed not in getattr(data, "columns", ()):
        raise ValueError(f"time must be a column of data, or one time per row; got {time!r}.")
    times = dates_of(index_of(data)) if time is None else time if fixed is None else data[fixed]
    ticks, clock = read_times("time", range(len(data)) if times is None else times)
    steps = np.unique(ticks)[:-1]
    if len(ticks) != len(data) or not len(steps):
        raise ValueError(f"time must give each of the {len(data):,} rows a time, and hold at least two distinct ones.")
    if deadline is None:
        deadlines = _deadlines(data, ticks, steps)
    elif not steps[0] <= (deadlines := clock.read("deadline", [deadline]))[0] < ticks.max():
        raise ValueError(f"deadline must leave data on both sides; got {deadline!r}.")
    generator = np.random.default_rng(rng)
    run = partial(_outputs, function, fixed)
    expected = run(data)
    if _differences(expected, run(data)).any():
        raise ValueError("function gave two different outputs for the same data. Seed it, then check again.")
    for cut in deadlines:
        earlier = np.flatnonzero(ticks <= cut)
        found = []
        outputs = {"perturbed": run(_perturb(data, ticks > cut, fixed, generator)).iloc[earlier]}
        if deadline is not None or cut >= steps[len(steps) // 5]:  # a shorter sample may not fit the function's windows
            outputs["truncated"] = run(data[ticks <= cut])
        for change, output in outputs.items():
            rows, columns = np.nonzero(_differences(expected.iloc[earlier], output))
            if len(rows):
                first = ticks[earlier[rows]].argmin()
                found.append((ticks[earlier[rows[first]]], int(earlier[rows[first]]), change, columns[first]))
        if found:
            tick, row, change, column = min(found)
            when, until = clock.show(np.array([tick, cut])).tolist()
            return LookaheadCheck(len(deadlines), row, expected.columns.tolist()[column], when, until, change)
    return LookaheadCheck(len(deadlines))
