"""Stored trials as one estimate again."""

import json
import math
import zlib
from dataclasses import replace
from functools import lru_cache

import numpy as np

from overlapstats import variance
from overlapstats.inference.engine import gather, solve
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.influence import Linear
from overlapstats.inference.question import Question
from overlapstats.labels.clock import Clock
from overlapstats.labels.steps import Overlap
from overlapstats.ledger.plan import Facts
from overlapstats.ledger.store import Entry
from overlapstats.metrics import MEAN, METRICS
from overlapstats.metrics.base import every_row
from overlapstats.support.inputs import Array

_FIGURES = ("standard_error", "low", "high", "pvalue", "statistic", "df", "effective_n", "null", "method")
# Trials can be joined only if they agree in these.
_ALIKE = ("metric", "baseline", "against", "higher_is_better", "confidence_level", "alternative", "fold_horizon")
_ALIKE += ("over", "periods_per_year")  # type: ignore[assignment]


@lru_cache(maxsize=64)
def _unpack(packed: bytes, times: str) -> Overlap:
    table: Array = np.frombuffer(zlib.decompress(packed), "<i8").reshape(3, -1).cumsum(axis=1)
    return Overlap.of(table[0], table[1], table[2], Clock("dates" in times, "UTC" if "zoned" in times else None))


def stored_overlap(entry: Entry, facts: Facts) -> Overlap:
    packed = entry.scores[8 * facts["steps"] * len(facts.get("series", ["influence"])) :]
    return _unpack(packed, facts["times"] if facts["fold_horizon"] is None else "rows")


def _facts(entry: Entry) -> Facts:
    """An entry's facts, with defaults for those that the first release did not store."""
    facts: Facts = json.loads(entry.details)["estimate"]
    keys = {metric.name: metric.key for metric in (MEAN, *METRICS.values())}
    against = "nothing" if facts["baseline"] is None else "difference"
    defaults = {"against": against, "over": "time", "series": ["influence"], "key": keys.get(facts["metric"], "")}
    return dict.fromkeys(("periods_per_year", "excess", "baseline_value", "bias")) | defaults | facts


def _check_alike(stored: list[Facts]) -> None:
    remedy = "Use audit(), or record each question in a family of its own."
    for name in _ALIKE:
        if len(found := list(dict.fromkeys(facts[name] for facts in stored))) > 1:
            raise ValueError(
                f"Trials can be joined only if they share their {name}; the family has {found[:6]}. {remedy}"
            )
    seen: dict[tuple[str, int], float] = {}
    for facts in stored:  # unnamed baselines share a name, but on the same rows their scores tell them apart
        if (value := facts["baseline_value"]) is not None and not math.isnan(value):
            other = seen.setdefault((facts["split_fingerprint"], facts["n"]), value)
            if not math.isclose(value, other, rel_tol=1e-6):
                raise ValueError(
                    f"Trials can be joined only if they share their baseline; on the same steps, theirs score "
                    f"{other:.6g} and {value:.6g}. {remedy}"
                )


def _question(facts: Facts) -> Question:
    """The stored question. Its method gives limits at other levels, so one that is the user's own is the default."""
    settings = dict(facts.get("settings", {}))
    name = settings.pop("name", "")
    settings |= {"rng": 0} if not isinstance(settings.get("rng", 0), int) else {}
    method = getattr(variance, name)(**settings) if name in variance.__all__ else variance.Calibrated()
    declared = ("higher_is_better", "key", "fitted", "power", "precomputed")
    fields = {name: facts[name] for name in declared if name in facts}
    fields["trials"] = None if facts.get("trials") is None else every_row
    least, most = facts["bounds"]
    bounds = (0, most) if facts["against"] == "difference" else (least, most)
    metric = replace(MEAN, name=facts["metric"], no_skill=facts["null"], bounds=bounds, **fields)
    names = ("against", "confidence_level", "alternative", "fold_horizon", "over", "periods_per_year")
    one_series = facts.get("one_series", False)
    return Question(metric, method=method, one_series=one_series, **{name: facts[name] for name in names})


def _rebuilt(question: Question, entries: list[Entry], stored: list[Facts], value: str, series: str) -> Estimate:
    members: dict[tuple[Overlap, tuple[str, ...]], list[int]] = {}
    for position, (entry, facts) in enumerate(zip(entries, stored, strict=True)):
        members.setdefault((stored_overlap(entry, facts), tuple(facts["series"])), []).append(position)
    parts = []
    for (overlap, names), positions in members.items():
        table = np.array([np.frombuffer(entries[each].scores, "<f8", overlap.n * len(names)) for each in positions])
        found = dict(zip(names, np.split(table, len(names), axis=1), strict=True))
        values, bias = np.array([[stored[each][name] for each in positions] for name in (value, "bias")], float)
        rounding = 2e-13 * np.abs(values)
        linear = Linear(values, found[series], rounding, overlap, found.get("weights"), bias=np.nan_to_num(bias))
        known = {name: [stored[each][name] for each in positions] for name in ("n", "omitted", "baseline")}
        parts += solve(question, linear, position=positions, name=[entries[each].name for each in positions], **known)
    return gather(question, parts)


def restore(entries: list[Entry]) -> Estimate:
    """The stored estimates of some trials, as one. Its figures are the stored ones."""
    if not entries:
        raise ValueError("The family has no stored scores. Record Estimates in it, not bare p-values.")
    stored = [_facts(entry) for entry in entries]
    _check_alike(stored)
    question = _question(stored[0])
    estimate = _rebuilt(question, entries, stored, "value", "influence")
    excess = None
    if all("excess" in facts["series"] for facts in stored):
        gap = replace(
            question, against="difference" if question.paired else "nothing", metric=replace(MEAN, name="excess")
        )
        excess = _rebuilt(gap, entries, stored, "excess", "excess")
    figures = {
        name: np.array([facts[name] for facts in stored], object if name == "method" else float) for name in _FIGURES
    }
    return replace(estimate, entries=replace(estimate.entries, **figures), excess=excess)
