"""Stored trials as one solution again."""

import json
import math
import zlib
from dataclasses import replace
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from scipy import special

from overlapstats.engine.solution import Solution
from overlapstats.engine.stored import Data, Stored, restore
from overlapstats.labels.clock import Clock
from overlapstats.labels.steps import Overlap
from overlapstats.ledger.plan import Facts
from overlapstats.ledger.store import Entry
from overlapstats.metrics import MEAN, METRICS
from overlapstats.support.inputs import Array

_REMEDY = "Use audit(), or record each question in a family of its own."
_FIGURES = ("standard_error", "low", "high", "pvalue", "statistic", "df", "effective_n", "method")
_ROUNDING = 2e-13


@lru_cache(maxsize=64)
def _unpack(packed: bytes, dated: bool, zone: str | None, last_length: int) -> Overlap:
    table: Array = np.frombuffer(zlib.decompress(packed), "<i8").reshape(3, -1).cumsum(axis=1)
    positions, lengths, ticks = table
    overlap = Overlap.of(positions, lengths, ticks, Clock(dated, ZoneInfo(zone) if zone else None))
    return replace(overlap, ends=ticks + last_length)


@lru_cache(maxsize=64)
def _in_unit(overlap: Overlap, unit: int | None) -> Overlap:
    return replace(overlap, unit=unit)


def stored_overlap(entry: Entry, facts: Facts) -> Overlap:
    """Trials on the same steps get the same object, so that they are solved together."""
    packed = entry.scores[8 * facts["steps"] * len(facts.get("series", ["influence"])) :]
    if facts["fold_horizon"] is not None:
        return _in_unit(_unpack(packed, dated=False, zone=None, last_length=1), 1)
    zone = (facts.get("zone") or "UTC") if "zoned" in facts["times"] else None
    overlap = _unpack(packed, "dates" in facts["times"], zone, facts["last_end"] - facts["last_start"])
    return _in_unit(overlap, facts.get("lag_unit", overlap.unit))


def _upgraded(facts: Facts) -> Data:
    """The record of an entry that releases before 0.3 wrote. Their default is gone, so its figures stand."""
    keys = {metric.name: metric.key for metric in (MEAN, *METRICS.values())}
    against = "nothing" if facts["baseline"] is None else "difference"
    quantity = {"name": facts["metric"], "key": keys.get(facts["metric"], ""), "against": against}
    declared = ("key", "against", "higher_is_better", "null", "bounds", "fitted", "nested", "periods_per_year")
    quantity |= {name: facts[name] for name in declared if name in facts}
    quantity["power"] = facts.get("power", 1) if quantity["against"] == "nothing" else 1
    if facts.get("excess") is not None and quantity["against"] == "nothing":
        quantity |= {"by_chance": True, "null": None}
    quantity["is_plain_mean"] = quantity["key"] == "mean" and facts.get("excess") is None
    is_two_sided = facts["alternative"] == "two-sided"
    pvalue = facts["pvalue"] if is_two_sided else 2 * min(facts["pvalue"], 1 - facts["pvalue"])
    above = pvalue / 2 if facts["statistic"] > 0 else 1 - pvalue / 2
    below = pvalue / 2 if facts["statistic"] < 0 else 1 - pvalue / 2
    pvalues = {"two-sided": pvalue, "greater": above, "less": below}
    t = -special.stdtrit(facts["df"], (1 - facts["confidence_level"]) / 2)

    def scores(value: float, error: float) -> Data:
        known = {"value": value, "standard_error": error, "df": facts["df"], "pvalues": pvalues}
        known |= {"trials": None, "least_error": 0.0}
        return known | {"noise": _ROUNDING * abs(value), "bias": 0.0, "reach": [-t * error, t * error], "problem": None}

    own = scores(facts["value"], facts["standard_error"]) | {"bias": facts.get("bias") or 0.0}
    if is_two_sided:
        own["reach"] = [facts["low"] - facts["value"], facts["high"] - facts["value"]]
    if math.isnan(facts["low"]):
        own["problem"] = ["The trial was recorded without an interval.", facts["flags"][0]]
    gap = facts.get("excess")
    return {
        **{name: facts[name] for name in ("confidence_level", "alternative")},
        "quantity": quantity,
        "sampling": {name: facts[name] for name in ("over", "one_series", "fold_horizon") if name in facts},
        "settings": facts.get("settings", {"name": "Calibrated"}),
        "notes": [],
        "can_be_solved": False,
        "entry": {name: facts.get(name) for name in ("baseline", "n", "omitted", "baseline_value")}
        | {"is_loss": False, "crossed": 0},
        "flags": [],
        "figures": {name: facts[name] for name in _FIGURES},
        "own": own,
        "excess": None if gap is None else scores(gap, abs(gap / (facts["statistic"] or math.nan))),
    }


def _stored(entry: Entry, facts: Facts) -> Stored:
    names = facts.get("series", ["influence"])
    arrays = np.frombuffer(entry.scores, "<f8", facts["steps"] * len(names)).reshape(len(names), -1)
    data = facts["record"] if "record" in facts else _upgraded(facts)
    if isinstance(data["entry"]["baseline"], list):  # JSON has no tuples
        data["entry"]["baseline"] = tuple(data["entry"]["baseline"])
    return Stored(entry.name, data, stored_overlap(entry, facts), dict(zip(names, arrays, strict=True)))


def _question_of(data: Data) -> Data:
    """Trials can be joined only if they agree in these."""
    quantity = data["quantity"]
    found = {"metric": quantity["name"], "baseline": data["entry"]["baseline"]}
    found |= {name: quantity.get(name) for name in ("against", "higher_is_better", "periods_per_year")}
    found |= {name: data[name] for name in ("confidence_level", "alternative")}
    return found | {"fold_horizon": data["sampling"]["fold_horizon"], "over": data["sampling"].get("over", "time")}


def _check_alike(stored: list[Stored]) -> None:
    questions = [_question_of(each.data) for each in stored]
    for name in questions[0]:
        found = list(dict.fromkeys(question[name] for question in questions))
        if len(found) > 1:
            raise ValueError(
                f"Trials can be joined only if they share their {name}; the family has {found[:6]}. {_REMEDY}"
            )
    seen: dict[tuple[Overlap, int], float] = {}
    for each in stored:  # unnamed baselines share a name, but on the same rows their scores tell them apart
        value = each.data["entry"]["baseline_value"]
        if value is None or math.isnan(value):
            continue
        other = seen.setdefault((each.overlap, each.data["entry"]["n"]), value)
        if not math.isclose(value, other, rel_tol=1e-6):
            raise ValueError(
                f"Trials can be joined only if they share their baseline; on the same steps, theirs score "
                f"{other:.6g} and {value:.6g}. {_REMEDY}"
            )


def solution_from(entries: list[Entry]) -> Solution:
    if not entries:
        raise ValueError("The family has no stored scores. Record Estimates in it, not bare p-values.")
    stored = [_stored(entry, json.loads(entry.details)["estimate"]) for entry in entries]
    _check_alike(stored)
    return restore(stored)
