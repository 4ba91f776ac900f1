"""Which columns are models. That follows from their names and from facts about whole columns, never a few rows."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.inference.forecasts import Outputs
from overlapstats.labels.clock import UnreadableTimes, read_times
from overlapstats.support.frames import Frame, key_of
from overlapstats.support.inputs import Array, floats
from overlapstats.tables.layout import Layout

_INDEX = re.compile(r"unnamed:_.*|index|level_\d|_.*_|")
_BOOKKEEPING = re.compile(
    r"fold|end|t1|cutoff|(sample_)?weights?|factor_quantile|label\d+|(fit|pred|score)_time|(\d+(d|h|ms|us|ns|m|s))+"
)
# Beside an outcome of whole numbers, their type cannot give these away.
_KEYS = re.compile(
    r"(.*_)?(id|nbr|no|code)|year|quarter|month|week|day|hour|weekday|era|h|horizon|step|lead|bars|permno|gvkey|"
    r"store|item|sku|dept|group|sector|regime|seed|window|run"
)
# Other outputs of a model, as statsforecast, neuralforecast, Prophet and others name them.
_LIMIT = re.compile(r"(?P<model>.+)-(?P<side>lo|hi)-(?P<level>\d+\.?\d*)")
_QUANTILE = re.compile(r"(?P<model>.+)[-_](?:ql?[-_]?(?P<level>0\.\d+)(?:_d[\d.]+)?|median)")
_PARAMETER = re.compile(
    r"(?P<model>.+)(?:-(?:loc|scale|df|logits|total_count|log_mu|beta_[lr]|(?:weight|lambda|mu|std|probs|total_count)-\d+"
    r"|(?:spline_knot|spline_height|quantile_knot)_\d+))"
)
_UNLEVELLED = re.compile(r"(?P<model>.+)[-_](?:lower|upper|lo|hi|low|high|std|sd|se)(?:_bound)?", re.IGNORECASE)


def _numbers(cells: pd.Series) -> Array:
    return floats(f"column {cells.name!r}", cells)


def is_fractional(frame: Frame, name: Hashable) -> bool:
    def has_fraction(cells: pd.Series) -> Array:
        values = _numbers(cells)
        return np.asarray((np.floor(values) < values) | np.isinf(values))

    return frame.is_numeric(name) and frame.any(name, has_fraction)


def holds_times(frame: Frame, name: Hashable) -> bool:
    try:
        read_times("times", frame.head(name))
    except UnreadableTimes:
        return False
    return True


def _is_constant_forecast(frame: Frame, name: Hashable) -> bool:
    """Zero, or another constant that was written as a decimal, is the usual naive baseline."""
    first = float(np.nan_to_num(_numbers(frame.head(name))[0]))
    is_constant = not frame.any(name, lambda cells: np.abs(_numbers(cells) - first) > 0)
    return is_constant and (first == 0 or frame.head(name).dtype.kind == "f")


def _is_whole_model(frame: Frame, layout: Layout, name: Hashable, continuous: bool) -> bool:
    if continuous or _KEYS.fullmatch(key_of(name)):
        return _is_constant_forecast(frame, name) and not _KEYS.fullmatch(key_of(name))
    if layout.y is None:
        return True
    # Beside classes such as 0 and 1 or -1, 0 and 1, a count is neither a class nor a score.
    large = [frame.any(each, lambda cells: np.abs(_numbers(cells)) > 1) for each in (layout.y, name)]
    return large[0] or not large[1]


def _other_output(name: str, names: set[str]) -> tuple[str, str | None, Hashable] | None:
    """If a column is not a point forecast: its model, and the kind and level of output, if it is one that is scored."""
    if match := _LIMIT.fullmatch(name):
        return (
            match["model"],
            "quantiles",
            round(0.5 + float(match["level"]) / (200 if match["side"] == "hi" else -200), 9),
        )
    if match := _QUANTILE.fullmatch(name):
        return match["model"], "quantiles", float(match["level"] or 0.5)
    if "pred" in names:  # skforecast
        if match := re.fullmatch(r"q_(0\.\d+)", name):
            return "pred", "quantiles", float(match[1])
        if name in ("lower_bound", "upper_bound") or name.startswith("pred_boot_"):
            return "pred", "draws" if "boot" in name else None, name
    if (match := _PARAMETER.fullmatch(name) or _UNLEVELLED.fullmatch(name)) and match["model"] in names:
        return match["model"], None, None
    return None


def _group_outputs(columns: list[Hashable]) -> dict[Hashable, Outputs]:
    names, models = set(map(str, columns)), dict[Hashable, Outputs]()
    names |= {found[0] for name in names if (found := _other_output(name, set()))}
    for column in columns:
        model, kind, level = _other_output(str(column), names) or (column, "point", None)
        outputs = models.get(model, Outputs())
        if kind == "point":
            models[model] = replace(outputs, point=column)
        elif kind:
            models[model] = replace(outputs, others={**(outputs.others or {}), level: column}, kind=kind)
    return models


def _stacked_models(frame: Frame, layout: Layout) -> dict[Hashable, Outputs]:
    """In a long table. Once it is spread out, a model's columns have the key (model, level)."""
    keys = [each for each in (layout.model_column, layout.quantile_column) if each is not None]
    found, models = frame.distinct(*keys), dict[Hashable, Outputs]()
    names = found[layout.model_column] if layout.model_column is not None else [layout.prediction] * len(found)
    levels = found[layout.quantile_column] if layout.quantile_column is not None else [None] * len(found)
    for name, level in zip(names, levels, strict=True):
        outputs = models.get(name, Outputs(kind=layout.kind))
        if pd.isna(level):
            models[name] = replace(outputs, point=(name, None))
        else:
            models[name] = replace(outputs, others={**(outputs.others or {}), level: (name, level)})
    return {name: models[name] for name in sorted(models, key=str)}


def _named(frame: Frame, role: str, name: Hashable, offered: dict[Hashable, Outputs], long: bool) -> Outputs:
    matches = [name] if name in offered else [each for each in offered if key_of(each) == key_of(name)]
    if len(matches) == 1:
        return offered[matches[0]]
    if long:
        raise ValueError(f"{role} must name one of the models {list(offered)[:30]}; got {name!r}.")
    return Outputs(frame.column(role, name))


def _has_values(frame: Frame, outputs: Outputs) -> bool:
    return any(frame.any(key, pd.notna) for key in (outputs.point, *(outputs.others or {}).values()) if key is not None)


def _likely_models(frame: Frame, layout: Layout, offered: dict[Hashable, Outputs]) -> dict[Hashable, Outputs]:
    filled = {name: each for name, each in offered.items() if _has_values(frame, each)}
    if offered and not filled:
        raise ValueError(
            f"There are no values to evaluate: every cell of {', '.join(map(str, list(offered)[:8]))} is empty."
        )
    whole = {name for name, each in filled.items() if not each.others and not is_fractional(frame, each.point)}
    continuous = len(whole) < len(filled) if layout.y is None else is_fractional(frame, layout.y)
    if layout.forecasts and layout.entity:  # such a table has no other numbers, and counts are forecast as counts
        whole = {name for name in whole if _KEYS.fullmatch(key_of(name))}
    return {
        name: each
        for name, each in filled.items()
        if name not in whole or _is_whole_model(frame, layout, name, continuous)
    }


def choose_models(frame: Frame, layout: Layout) -> Layout:
    """Take the named models, or else every column that can be one, and say which columns were passed over."""
    long = layout.prediction is not None
    free = [name for name in frame.names if name not in (*layout.roles, layout.fold)]
    if long:
        offered = _stacked_models(frame, layout)
    else:
        likely = (name for name in free if name not in layout.unused and frame.is_numeric(name))
        offered = _group_outputs(
            [name for name in likely if not _INDEX.fullmatch(key_of(name)) and not _BOOKKEEPING.fullmatch(key_of(name))]
        )
    if layout.chosen is not None:
        models = {name: _named(frame, "models", name, offered, long) for name in layout.chosen}
    else:
        models = offered if long else _likely_models(frame, layout, offered)
    if layout.baseline is not None:
        base = _named(frame, "baseline", layout.baseline, offered, long)
        models = {layout.baseline if each == base else name: each for name, each in models.items()}
        models[layout.baseline] = base
    if not models or (layout.y is not None and any(each.point == layout.y for each in models.values())):
        raise ValueError(
            f"No column can be taken as a model of y: the others are {free[:30]}. Whole numbers beside a continuous "
            "outcome are passed over, so name those with models=. For a long table, pass model_column= and prediction=."
        )
    if layout.forecasts:
        models = {name: replace(each, kind=each.kind or "quantiles") for name, each in models.items()}
    used = {key for each in models.values() for key in (each.point, *(each.others or {}).values())}
    unused = tuple(name for name in free if name not in used and not _INDEX.fullmatch(key_of(name)))
    empty = frozenset(name for name, each in models.items() if not long and not _has_values(frame, each))
    passed = [str(name) for name in unused if layout.outcome is None or name not in layout.unused]
    layout = replace(layout, models=models, unused=unused, empty=empty)
    if not passed or layout.chosen is not None:
        return layout
    more = f" and {len(passed) - 6} more" if len(passed) > 6 else ""
    return layout.noted(f"not taken as models: {', '.join(passed[:6])}{more}")
