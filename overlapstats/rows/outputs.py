"""Choose what a metric reads of each model: its point forecast, some quantiles, its classes or its draws."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from overlapstats.metrics import Metric
from overlapstats.metrics.catalogue import one_sided_coverage, with_predicted_classes
from overlapstats.metrics.classes import counts
from overlapstats.support.inputs import Array, floats

MAX_OUTPUTS = {"quantiles": 1000, "classes": 1000, "draws": 100_000}
_DIGITS = 6  # of a quantile level; single precision holds no more


class Lacks(ValueError):
    """A model does not give what the metric reads."""

    def __init__(self, model: Hashable, message: str) -> None:
        super().__init__(f"Model {model!r} {message}")
        self.model = model


@dataclass(frozen=True)
class Outputs:
    """What a model gives, as keys of columns.

    Attributes:
        point: Its one forecast.
        tables: Its other columns, by kind and then by level, class or draw. The kinds are "quantiles", "classes",
            "draws", "mean", "median", "limits" of an interval whose level is unknown, and None for a table that may be
            any of the first three.
        is_central: Its point forecast is known not to be a limit, such as a value at risk.
        is_unnamed: Its table's columns have only their positions for names.
    """

    point: Hashable = None
    tables: Mapping[str | None, Mapping[Hashable, Hashable]] = field(default_factory=dict)
    is_central: bool = False
    is_unnamed: bool = False

    @property
    def columns(self) -> list[Hashable]:
        others = [key for table in self.tables.values() for key in table.values()]
        return others if self.point is None else [self.point, *others]

    def of_kind(self, kind: str) -> Mapping[Hashable, Hashable]:
        return self.tables.get(kind) or self.tables.get(None, {})

    def adding(self, kind: str | None, level: Hashable, key: Hashable) -> Outputs:
        if kind == "point":
            return replace(self, point=key)
        return replace(self, tables={**self.tables, kind: {**self.tables.get(kind, {}), level: key}})


type Models = Mapping[Hashable, Outputs]


class Seen(NamedTuple):
    """Gives, if they are needed, the outcomes' classes, and the predicted classes that are not among some."""

    outcomes: Callable[[], Array]
    others: Callable[[Array], Array]


@dataclass(frozen=True)
class Scoring:
    """A metric as it applies to some models, with the column or list of columns that it reads of each.

    Attributes:
        levels: The quantile levels or the classes, as the metric sees them.
        classes: If the models give a probability for each class, those classes. The metric sees their positions.
        lacking: The models that do not give what it reads, and so get no score.
        smaller: The column of a model that the others contain, if it reads that.
    """

    metric: Metric
    columns: Mapping[Hashable, Hashable | list[Hashable]]
    levels: Array | None = None
    classes: Array | None = None
    lacking: frozenset[Hashable] = frozenset()
    smaller: Hashable | list[Hashable] = None


def as_levels(names: Iterable[object]) -> list[float] | None:
    """Columns' names as quantile levels; None if they are not. A bare 0 and 1 are more likely positions."""
    try:
        levels = [round(float(str(name)), _DIGITS) for name in names]
    except ValueError:
        return None
    return levels if all(0 <= level <= 1 for level in levels) and any(level % 1 for level in levels) else None


def _levels(name: Hashable, outputs: Outputs) -> dict[float, Hashable]:
    table = outputs.of_kind("quantiles")
    levels = as_levels(table) if table else []
    if levels is None:
        raise ValueError(
            f"The columns of model {name!r} must be quantile levels from 0 to 1, such as 0.05; "
            f"got {list(table)[:8]}. Rename them."
        )
    return dict(zip(levels, table.values(), strict=True))


def _quantiles(metric: Metric, name: Hashable, outputs: Outputs, wanted: tuple[float, ...]) -> list[Hashable]:
    levels = _levels(name, outputs)
    limits = outputs.tables.get("limits", {})
    if not levels and len(limits) == len(metric.reads.levels) == 2:  # the metric states their level
        return [limits["lower"], limits["upper"]]
    missing = [level for level in wanted if round(level, _DIGITS) not in levels]
    if missing:
        raise Lacks(
            name,
            f"is missing the quantiles {missing}, which {metric.name} needs; it has {sorted(levels)}. "
            "Add them, choose another level, or leave the model out.",
        )
    return [levels[round(level, _DIGITS)] for level in wanted]


def _point(metric: Metric, name: Hashable, outputs: Outputs) -> Hashable:
    """A quantile loss reads that quantile. Other metrics read the point forecast, or else the mean or the median."""
    if outputs.point is not None and not metric.reads.levels:
        return outputs.point
    levels = _levels(name, outputs)
    wanted = metric.reads.levels or (0.5,)
    if wanted != (0.5,):
        return _quantiles(metric, name, outputs, wanted)[0] if levels or outputs.point is None else outputs.point
    mean = outputs.tables.get("mean", {}).get(None)
    median = outputs.tables.get("median", {}).get(None, levels.get(0.5))
    for key in (median, outputs.point, mean) if metric.reads.centre == "median" else (mean, median):
        if key is not None:
            return key
    raise Lacks(name, f"has no point forecast, mean or median (quantile 0.5), which {metric.name} needs. Add one.")


def _check_count(metric: Metric, count: int) -> None:
    kind = metric.reads.outputs
    if count > MAX_OUTPUTS.get(kind, math.inf):
        raise ValueError(f"{metric.name} takes at most {MAX_OUTPUTS[kind]:,} {kind}; got {count:,}. Use fewer.")


def _of_class_columns(metric: Metric, models: Models, seen: Seen) -> Scoring:
    """For models that give one class, or one probability, for each row."""
    actual = seen.outcomes()
    if metric.sums is counts:
        _check_count(metric, len(actual))
        others = seen.others(actual)
        _check_count(metric, len(actual) + len(others))
        metric = with_predicted_classes(metric, len(actual), others) if len(others) else metric
    bounds = (0, 1) if metric.key == "brier" else metric.bounds
    return Scoring(replace(metric, bounds=bounds), {name: each.point for name, each in models.items()}, actual)


def _of_classes(metric: Metric, models: Models, seen: Seen) -> Scoring:
    tables = {name: each.of_kind("classes") for name, each in models.items() if each.of_kind("classes")}
    if not tables:
        return _of_class_columns(metric, models, seen)
    classes = pd.Index(list(next(iter(tables.values())))).sort_values().tolist()
    for name, each in models.items():
        if set(tables.get(name, ())) != set(classes):
            raise ValueError(f"Model {name!r} must have a probability for each of the classes {classes[:8]}. Add them.")
        if each.is_unnamed and len(seen.outcomes()) < len(classes):
            raise ValueError(
                f"Model {name!r} has {len(classes):,} unnamed probabilities, but y holds only the classes "
                f"{seen.outcomes()[:8].tolist()}. Name them, as with pd.DataFrame(table, columns=model.classes_)."
            )
    columns = {name: [table[each] for each in classes] for name, table in tables.items()}
    return Scoring(metric, columns, np.arange(len(classes)), np.array(classes))


def _of_draws(metric: Metric, models: Models) -> Scoring:
    columns = {name: list(each.of_kind("draws").values()) for name, each in models.items()}
    for name, keys in columns.items():
        if len(keys) < 2:
            raise Lacks(name, f"has no table of draws, which {metric.name} needs. For quantiles use wis.")
    sizes = sorted(set(map(len, columns.values())))
    if len(sizes) > 1 and metric.key == "crps":
        raise ValueError(
            f"The models have from {sizes[0]:,} to {sizes[-1]:,} draws, and plain CRPS favours more draws. "
            "Use the metric crps:fair, which does not."
        )
    return Scoring(metric, columns, np.arange(sizes[-1]))


def _of_points(metric: Metric, models: Models) -> Scoring:
    wanted = metric.reads.levels
    if wanted not in ((), (0.5,)) and any(_levels(name, each) for name, each in models.items()):
        # Beside real quantiles, a bare column is a point forecast.
        return Scoring(metric, {name: _quantiles(metric, name, each, wanted)[0] for name, each in models.items()})
    return Scoring(metric, {name: _point(metric, name, each) for name, each in models.items()})


def _of_named(metric: Metric, models: Models) -> Scoring:
    """For a user's loss of several outputs."""
    tables = {name: each.of_kind("quantiles") for name, each in models.items()}
    names = list(metric.reads.names or next(filter(None, tables.values())))
    for name, table in tables.items():
        if not set(names) <= set(table):
            raise Lacks(name, f"must have the outputs {names[:8]}, which {metric.name} reads; got {list(table)[:8]}.")
    return Scoring(metric, {name: [table[each] for each in names] for name, table in tables.items()})


def _of_quantiles(metric: Metric, models: Models) -> Scoring:
    given = sorted({level for name, each in models.items() for level in _levels(name, each)})
    has_limits = any("limits" in each.tables for each in models.values())
    is_bare = not given and not has_limits and not any(each.is_central for each in models.values())
    one_limit = one_sided_coverage(metric, given, is_bare) if metric.key == "coverage" else None
    if one_limit:
        return _of_points(one_limit, models)
    if not given and not (has_limits and metric.reads.levels):
        raise ValueError(
            f"{metric.name} needs quantiles, and model {next(iter(models))!r} has none. Pass {{name: table}} with "
            "the quantile levels as the table's columns, or give evaluate a quantile_column=."
        )
    levels = metric.reads.levels or tuple(given)
    columns = {name: _quantiles(metric, name, each, levels) for name, each in models.items()}
    return Scoring(metric, columns, np.array(levels))


def choose_outputs(metric: Metric, models: Models, seen: Seen) -> Scoring:
    reads = metric.reads
    has_bare_tables = any(None in each.tables for each in models.values())
    if reads.names or (reads.names is not None and has_bare_tables):
        scoring = _of_named(metric, models)
    elif reads.outputs == "classes":
        scoring = _of_classes(metric, models, seen)
    else:
        scoring = {"draws": _of_draws, "quantiles": _of_quantiles}.get(reads.outputs, _of_points)(metric, models)
    _check_count(metric, max(len(each) if isinstance(each, list) else 1 for each in scoring.columns.values()))
    return scoring


def is_other_class(actual: Array, predictions: object) -> Array:
    """Which predictions are whole numbers that are no outcome's class."""
    values = floats("prediction", predictions)
    return np.asarray((values == np.floor(values)) & ~np.isin(values, actual))


def classes_in(y: object) -> Array:
    """The distinct outcomes. Where only 0 or only 1 occurs, the other is still a class."""
    found = np.sort(pd.unique(floats("y", y).ravel()))
    found = found[~np.isnan(found)]
    return np.array([0.0, 1.0]) if np.isin(found, (0, 1)).all() else found


def class_positions(y: object, classes: Array) -> Array:
    """Each outcome's position among the classes, or NaN where it is missing."""
    values = np.asarray(y)
    found = pd.Index(classes).get_indexer(values.astype(classes.dtype) if values.dtype == bool else values)
    unknown = (found < 0) & ~pd.isna(values)
    if unknown.any():
        raise ValueError(
            f"y holds the class {values[unknown][:1].tolist()[0]!r}, but the models have probabilities for "
            f"{classes.tolist()[:8]}. Name each table's columns after the classes."
        )
    return np.asarray(np.where(found < 0, np.nan, found))
