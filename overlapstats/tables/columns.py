"""Which columns are models. That follows from their names and from facts about whole columns, never a few rows."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.labels.clock import UnreadableTimes, read_times
from overlapstats.rows.outputs import Models, Outputs
from overlapstats.support.frames import Frame, key_of
from overlapstats.support.inputs import Array, UnreadableCell, floats
from overlapstats.support.output import listed
from overlapstats.tables.roles import Roles, Stacking

MODEL_COLUMN = re.compile(r"(model|method|algorithm|algo|forecaster|estimator|variable|variant|approach)(_?(id|name))?")
LEVEL_COLUMN = re.compile(r"quantiles?(_level)?|q|tau|output_type_id|sample_id|draw")
# The hubs' names for kinds of output, and ours.
KINDS = {"quantile": "quantiles", "sample": "draws", "mean": "mean", "median": "median", "point": "point"}

_INDEX = re.compile(r"unnamed:_.*|index|level_\d|_.*_|")
_BOOKKEEPING = re.compile(
    r"fold|end|t1|cutoff|(sample_)?weights?|factor_quantile|label\d+|(fit|pred|score)_time|(\d+(d|h|ms|us|ns|m|s))+"
)
# Beside an outcome of whole numbers, their type cannot give these away.
KEY_COLUMN = re.compile(
    r"(.*_)?(id|nbr|no|code)|year|quarter|month|week|day|hour|weekday|era|h|horizon|step|lead|bars|permno|gvkey|"
    r"store|item|sku|dept|group|sector|regime|seed|window|run|n|n_.*|count"
)
# Other outputs of a model, as statsforecast, neuralforecast, Prophet and others name them.
_LIMIT = re.compile(r"(?P<model>.+)-(?P<side>lo|hi)-(?P<level>\d+\.?\d*)")
_QUANTILE = re.compile(r"(?P<model>.+)(?:[-_]ql?[-_]?(?P<level>0\.\d+)(?:_d[\d.]+)?|-median)")
_PARAMETER = re.compile(
    r"(?P<model>.+)(?:-(?:loc|scale|df|logits|total_count|log_mu|beta_[lr]|(?:weight|lambda|mu|std|probs|total_count)-\d+"
    r"|(?:spline_knot|spline_height|quantile_knot)_\d+))"
)
_UNLEVELLED = re.compile(
    r"(?P<model>.+)[-_](?:(?P<lower>lower|lo|low)|(?P<upper>upper|hi|high)|std|sd|se)(?:_bound)?", re.IGNORECASE
)


def _numbers(cells: pd.Series) -> Array:
    return floats(f"column {cells.name!r}", cells)


def is_fractional(frame: Frame, name: Hashable) -> bool:
    def has_fraction(cells: pd.Series) -> Array:
        values = _numbers(cells)
        return np.asarray((np.floor(values) < values) | np.isinf(values))

    return frame.is_numeric(name) and frame.any(name, has_fraction)


def is_measured(frame: Frame, name: Hashable) -> bool:
    """Whether a column holds fractions, and no text."""
    try:
        return is_fractional(frame, name)
    except UnreadableCell:
        return False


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


def _range(frame: Frame, name: Hashable) -> tuple[float, float]:
    values = _numbers(frame.distinct(name)[name])
    return float(np.nanmin(values)), float(np.nanmax(values))


def _holds_counts(frame: Frame, name: Hashable) -> bool:
    return frame.any(name, lambda cells: np.abs(_numbers(cells)) > 1)


def _is_among_scores(frame: Frame, name: Hashable, scores: list[Hashable]) -> bool:
    """Whole numbers are scores if they lie among the other scores, or if those are ranks, which ties make halves."""
    if not any(frame.any(each, lambda cells: _numbers(cells) % 0.5 > 0) for each in scores):
        return True
    least, most = _range(frame, name)
    return any(low <= most and least <= high for low, high in (_range(frame, each) for each in scores))


def _is_whole_model(frame: Frame, roles: Roles, name: Hashable, fractional: list[Hashable]) -> bool:
    """Whether a column of whole numbers is a model, beside the `fractional` ones."""
    if KEY_COLUMN.fullmatch(key_of(name)):
        return False
    if _is_constant_forecast(frame, name):
        return True
    if roles.y is None:
        return roles.of_forecasts or _is_among_scores(frame, name, fractional)
    if is_fractional(frame, roles.y):
        return False
    # Beside classes such as 0 and 1 or -1, 0 and 1, a count is neither a class nor a score.
    return roles.of_forecasts or _holds_counts(frame, roles.y) or not _holds_counts(frame, name)


def _other_output(name: str, names: set[str]) -> tuple[str, str | None, Hashable] | None:
    """If a column is not a point forecast: its model, and the kind and level of output, if it is one that is scored."""
    match = _LIMIT.fullmatch(name)
    if match:
        half = float(match["level"]) / 200
        return match["model"], "quantiles", round(0.5 + half if match["side"] == "hi" else 0.5 - half, 9)
    match = _QUANTILE.fullmatch(name)
    if match:
        return match["model"], "quantiles", float(match["level"] or 0.5)
    if "pred" in names and re.fullmatch(r"q_0\.\d+", name):  # skforecast
        return "pred", "quantiles", float(name[2:])
    if "pred" in names and name.startswith("pred_boot_"):
        return "pred", "draws", name
    match = _UNLEVELLED.fullmatch(f"pred_{name}" if name in ("lower_bound", "upper_bound") else name)
    if match and match["model"] in names:
        side = "lower" if match["lower"] else "upper" if match["upper"] else None
        return match["model"], side and "limits", side
    match = _PARAMETER.fullmatch(name)
    return (match["model"], None, None) if match and match["model"] in names else None


def _wide_models(columns: list[Hashable]) -> Models:
    names = set(map(str, columns))
    names |= {found[0] for found in (_other_output(name, set()) for name in names) if found}
    models: dict[Hashable, Outputs] = {}
    for column in columns:
        model, kind, level = _other_output(str(column), names) or (column, "point", None)
        if kind:
            models[model] = models.get(model, Outputs()).adding(kind, level, column)
    return models


def output_keys(stacking: Stacking, rows: pd.DataFrame) -> list[tuple[Hashable, str, Hashable]]:
    """The (model, kind, level) of some rows of a long table."""
    keys = []
    for row in rows.to_dict("records"):
        level = row.get(stacking.level)
        kind = KINDS[row[stacking.kind]] if stacking.kind else "point" if pd.isna(level) else stacking.usual_kind
        keys.append((row.get(stacking.model, stacking.value), kind, level if kind in ("quantiles", "draws") else None))
    return keys


def _stacked_models(frame: Frame, stacking: Stacking) -> Models:
    tables: dict[Hashable, dict[str | None, dict[Hashable, Hashable]]] = {}
    for key in output_keys(stacking, frame.distinct(*stacking.columns)):
        name, kind, level = key
        tables.setdefault(name, {}).setdefault(kind, {})[level] = key
    models = {}
    for name in sorted(tables, key=str):
        point = tables[name].pop("point", {}).get(None)
        models[name] = Outputs(point, tables[name])
    return models


def _named(frame: Frame, role: str, name: Hashable, offered: Models, is_long: bool) -> Outputs:
    matches = [name] if name in offered else [each for each in offered if key_of(each) == key_of(name)]
    if len(matches) == 1:
        return offered[matches[0]]
    if is_long:
        raise ValueError(f"{role} must name one of the models {list(offered)[:30]}; got {name!r}.")
    return Outputs(frame.column(role, name))


def _has_values(frame: Frame, outputs: Outputs) -> bool:
    return any(frame.any(key, pd.notna) for key in outputs.columns)


def _likely_models(frame: Frame, roles: Roles, offered: Models) -> Models:
    filled = {name: each for name, each in offered.items() if _has_values(frame, each)}
    if offered and not filled:
        raise ValueError(f"There are no values to evaluate: every cell of {listed(list(offered), 8)} is empty.")
    whole = [name for name, each in filled.items() if not each.tables and not is_fractional(frame, each.point)]
    fractional = [each.point for name, each in filled.items() if name not in whole and not each.tables]
    return {
        name: each
        for name, each in filled.items()
        if name not in whole or _is_whole_model(frame, roles, each.point, fractional)
    }


def is_bookkeeping(name: Hashable) -> bool:
    return bool(_INDEX.fullmatch(key_of(name)) or _BOOKKEEPING.fullmatch(key_of(name)))


def choose_models(frame: Frame, roles: Roles, named: list[Hashable] | None, reserved: tuple[Hashable, ...]) -> Roles:
    """Take the named models, or else every column that can be one, and say which columns were passed over."""
    taken = {*roles.columns, roles.fold}
    free = [name for name in frame.names if name not in taken]
    is_long = roles.stacking is not None
    if roles.stacking:
        offered = _stacked_models(frame, roles.stacking)
    else:
        offered = _wide_models([n for n in free if n not in reserved and not is_bookkeeping(n) and frame.is_numeric(n)])
    if named is not None:
        models = {name: _named(frame, "models", name, offered, is_long) for name in named}
    else:
        models = dict(offered if is_long else _likely_models(frame, roles, offered))
    if roles.baseline is not None:
        base = _named(frame, "baseline", roles.baseline, offered, is_long)
        models = {roles.baseline if each == base else name: each for name, each in models.items()}
        models[roles.baseline] = base
    if not models or (roles.y is not None and any(each.point == roles.y for each in models.values())):
        raise ValueError(
            f"No column can be taken as a model of y: the others are {free[:30]}. Whole numbers beside a continuous "
            "outcome are passed over, so name those with models=. For a long table, pass model_column= and prediction=."
        )
    models = {name: replace(each, is_central=roles.of_forecasts) for name, each in models.items()}
    used = {key for each in models.values() for key in each.columns}
    unused = tuple(name for name in free if name not in used and not _INDEX.fullmatch(key_of(name)))
    empty = frozenset(name for name, each in models.items() if not is_long and not _has_values(frame, each))
    passed = [name for name in unused if name not in reserved or (roles.outcome is None and not is_long)]
    notes: tuple[str, ...] = (f"not taken as models: {listed(passed, 6)}",) if passed and named is None else ()
    others = [key for each in models.values() for key in each.columns if key != each.point]
    if others and not is_long and not roles.of_forecasts:
        notes += (f"taken as limits or quantiles of a model, unless models= names them: {listed(others, 6)}",)
    return replace(roles, models=models, unused=unused, empty=empty, notes=roles.notes + notes)
