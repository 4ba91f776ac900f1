"""The state of a family's reserved period, worked out from its entries each time it is read."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.labels.clock import UNKNOWN, Clock, read_times
from overlapstats.labels.steps import Overlap
from overlapstats.ledger.plan import Facts, Plan, limits_of
from overlapstats.ledger.restore import stored_overlap
from overlapstats.ledger.store import Entry
from overlapstats.support.output import listed, p_text

# A look at less of the period than this says so, since stopping early is a way to choose its result.
_WHOLE_LOOK = 0.9


@dataclass(frozen=True)
class Holdout:
    """What is known of the reserved period.

    Attributes:
        spent: Why it can confirm nothing any more, or None.
        look: The first look in words, or None.
        passed_by: The trial whose look passed, or None.
        undated: The trials that have a result but no dates, and so may have seen it.
    """

    spent: str | None
    look: str | None
    passed_by: str | None
    undated: tuple[str, ...]

    def __str__(self) -> str:
        if self.spent:
            return f"spent: {self.spent}" + (f"; the first look {self.look}" if self.look else "")
        return self.look or "unused"


def reaches(plan: Plan, facts: Facts, end: str = "last_end") -> bool:
    """Whether a trial's labels reach into the reserved period."""
    limits = limits_of(plan, "holdout", facts)
    if limits is None or facts["first_start"] > limits[1]:
        return False
    if "end_before_gap" in facts:  # its later labels start after the period, so its last end says nothing
        return bool(facts["end_before_gap"] > limits[0])
    return bool(facts[end] > limits[0])


def around_holdout(plan: Plan, overlap: Overlap, facts: Facts) -> Facts:
    """For labels that start on both sides of the reserved period's end, when the earlier ones end."""
    limits = limits_of(plan, "holdout", facts)
    if limits is None or overlap.ticks is None or facts["fold_horizon"] is not None:
        return {}
    if not facts["first_start"] <= limits[1] < facts["last_start"]:
        return {}
    return {"end_before_gap": overlap.take(overlap.ticks <= limits[1]).period.last_end}


def check_clear(plan: Plan, facts: Facts) -> None:
    """Refuse labels that holidays past the sample's last date could carry into the reserved period."""
    if reaches(plan, facts, "last_end_at_most") and not reaches(plan, facts):
        raise ValueError(
            f"This trial's last label ends after its last date, and may reach the holdout at {plan['holdout'][0]}. "
            "Give its Labels a calendar= that runs into the holdout, or end the trial earlier."
        )


def _earliest_end(entry: Entry, facts: Facts) -> int:
    """The earliest that a stored trial's labels can end, from its own steps."""
    if not entry.scores or facts["fold_horizon"] is not None:
        return int(facts["last_start"]) + 1
    overlap = stored_overlap(entry, facts)
    assert overlap.ticks is not None
    if not overlap.clock.dated or overlap.positions is not None:
        return int((overlap.ticks + overlap.length).max())
    clock = Clock(True, overlap.clock.zone, overlap.ticks)
    stop = int((np.arange(overlap.n) + overlap.length).max())
    if clock.latest(stop) == UNKNOWN:
        return int(clock.time(np.array([stop]))[0])
    ahead = stop - overlap.n + 1  # holidays are unknown, so take the quickest run of that many steps
    return int(overlap.ticks[-1] + (overlap.ticks[ahead:] - overlap.ticks[:-ahead]).min())


def _facts(entry: Entry) -> Facts:
    details = json.loads(entry.details)
    facts: Facts = details["estimate"]
    if details["version"] == "0.1.0" and "times" in facts:  # it stored some ends too early, and no dates for folds
        facts["times"] = facts["times"] if facts["fold_horizon"] is None else "rows"
        facts["last_end"] = max(facts["last_end"], _earliest_end(entry, facts))
    return facts


def _alike(look: Facts, claims: list[Facts]) -> list[Facts]:
    return [each for each in claims if all(each.get(name) == look[name] for name in ("metric", "baseline"))]


def check_confirms(name: str, look: Facts, attempts: pd.DataFrame, claims: list[Facts]) -> None:
    """Refuse a look that has no finding to confirm. `claims` are the facts of the trials of its name."""
    scored = attempts["name"][attempts["value"].notna() | attempts["pvalue"].notna()].unique().tolist()
    if name not in scored:
        raise ValueError(
            f"name must be a trial with a result, for the holdout to confirm; got {name!r}, "
            f"and the family has: {listed(scored, 8) or 'none'}."
        )
    estimates = [each for each in claims if each.get("null") is not None]
    if estimates and not _alike(look, estimates):
        tried, got = (f"{each['metric']} against {each['baseline'] or 'no baseline'}" for each in (estimates[-1], look))
        raise ValueError(f"The holdout must confirm what trial {name!r} found, the {tried}; got the {got}.")


def reverses(look: Facts, claims: list[Facts]) -> bool:
    """Whether the latest claim about the look's quantity lies on the other side of the null."""
    alike = _alike(look, claims)
    if not alike or look["null"] is None:
        return False
    return bool((alike[-1]["value"] - (alike[-1]["null"] or 0)) * (look["value"] - look["null"]) < 0)


def read_holdout(
    plan: Plan, trials: list[Entry], attempts: pd.DataFrame, looks: list[Entry], refused: list[Entry]
) -> Holdout:
    """The state, from all trial entries, the table of attempts, the looks, and the looks that were refused."""
    facts = {entry.key: _facts(entry) for entry in trials}
    reasons = [entry.name for entry in refused]
    reasons += [f"the labels of trial {each.name!r} reach into it" for each in trials if reaches(plan, facts[each.key])]
    looks = sorted(looks, key=lambda entry: entry.time)
    reasons += [f"{entry.name!r} took a second look" for entry in looks[1:]]
    scored = attempts[attempts["value"].notna() | attempts["pvalue"].notna()]
    undated = tuple(
        name
        for name, key in zip(scored["name"], scored["key"], strict=True)
        if limits_of(plan, "holdout", facts[key]) is None
    )
    spent = reasons[0] if reasons else None
    if not looks:
        return Holdout(spent, None, None, undated)
    look = looks[0]
    seen = _facts(looks[0])
    standing = scored[(scored["name"] == look.name) & (scored["status"] == "complete")].sort_values("time")
    passed = (
        look.status == "passed"
        and look.name in set(attempts["name"])
        and not reverses(seen, [facts[key] for key in standing["key"]])
    )
    first, last = read_times("holdout", plan["holdout"])[0].tolist()
    share = (seen["last_end"] - seen["first_start"]) / max(last - first, 1)
    part = f", on only {share:.0%} of the period" if share < _WHOLE_LOOK else ""
    test = p_text(math.nan if look.pvalue is None else look.pvalue) or "no test"
    words = f"{'passed' if passed else 'failed'} ({look.name}, {test}{part})"
    return Holdout(spent, words, look.name if passed else None, undated)
