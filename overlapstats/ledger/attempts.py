"""From a family's entries to its attempts. One attempt may have left several entries, in any order."""

import json
from typing import Any

import pandas as pd

_COLUMNS = ["kind", "key", "refers", "name", "status", "basis", "value", "pvalue", "time", "details"]


def _superseded(trials: pd.DataFrame) -> list[int]:
    """The rows that tell less about an Optuna trial than another row does. Its start time identifies it."""
    seen: dict[tuple[str, str], list[Any]] = {}
    for row in trials[trials["details"].notna()].itertuples():
        started = json.loads(row.details)["notes"].get("started")
        if started:
            seen.setdefault((row.name, started), []).append(row)
    dropped = []
    for rows in seen.values():
        estimates = [row for row in rows if row.basis not in ("none", "unverified")]
        finished = {(row.status, f"{row.value:.9g}"): row for row in rows if row.status != "unfinished"}
        kept = {row.Index for row in estimates or finished.values() or rows[:1]}
        dropped += [row.Index for row in rows if row.Index not in kept]
    return dropped


def _withdrawn(entries: pd.DataFrame) -> pd.Series:
    """Which trials came before the latest correction of their name, other than the one that it puts in their place."""
    is_trial = entries["kind"] == "trial"
    corrects = (entries["kind"] == "correction") | (is_trial & (entries["refers"] != ""))
    if not corrects.any():
        return corrects
    ordered = entries.assign(order=entries["time"].astype(str).rank(method="first"))
    ordered["standing"] = ordered["key"].where(is_trial, ordered["refers"])
    latest = ordered[corrects].sort_values("order").groupby("name")[["order", "standing"]].last()
    latest = latest.reindex(entries["name"]).set_axis(entries.index)
    return is_trial & (ordered["order"] < latest["order"]) & (entries["key"] != latest["standing"])


def attempts_of(summaries: list[tuple[object, ...]]) -> pd.DataFrame:
    """One row per attempt: every recorded trial, and every registered one that was never closed."""
    entries = pd.DataFrame(summaries, columns=_COLUMNS, dtype=object).astype({"value": float, "pvalue": float})
    entries.loc[_withdrawn(entries), "status"] = "corrected"
    closed = entries["key"].isin(entries["refers"][entries["kind"] == "close"])
    attempts = entries[entries["kind"].isin(["trial", "start"]) & ~closed]
    return attempts.drop(index=_superseded(attempts), columns=["kind", "refers", "details"]).reset_index(drop=True)
