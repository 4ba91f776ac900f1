"""An evaluation in words and short tables, for the terminal and the report alike."""

import textwrap
from typing import Any

import numpy as np
from scipy import special

from overlapstats.estimate import Estimate
from overlapstats.flags import GLOSSARY
from overlapstats.frames.layout import Layout
from overlapstats.frames.scores import Scores
from overlapstats.frames.source import Source
from overlapstats.output import digits, p_text, plain, text_table


def rows_of(table: Any, key: str, estimate: Estimate) -> Any:
    """The rows of an evaluation's table that belong to one estimate, best first."""
    rows = table[(table["metric"] == key) & (table["baseline"].notna() == (estimate.results[0].baseline is not None))]
    return rows.reset_index(drop=True).sort_values("value", ascending=estimate.question.sign < 0, kind="stable")


def tested(scores: Scores) -> Estimate:
    return scores.differences or scores.own


def decided(rows: Any, estimate: Estimate) -> tuple[Any, Any]:
    """The rows that are significantly better than the null after adjustment, and those that are worse."""
    question = estimate.question
    gain = (rows["value"] - (question.null or 0)) * question.sign
    significant = rows["adjusted_pvalue"] <= 1 - question.confidence_level
    return rows[significant & (gain > 0)], rows[significant & (gain < 0)]


def _is_uneven(scores: Scores) -> bool:
    return scores.differences is None and scores.common is not scores.own


def leaders(scores: Scores, rows: Any) -> list[int]:
    """The positions of the significant winners, or else of all models with an answer. The verdict names the first."""
    estimate = tested(scores)
    winners = decided(rows, estimate)[0]
    found = (winners if len(winners) else rows[rows["standard_error"].notna()]).index
    if _is_uneven(scores):  # scores on different rows do not compare, so rank by the rows that all models have
        found = found[np.argsort(-estimate.question.sign * scores.common.value[found], kind="stable")]
    return list(found)


def verdict(key: str, scores: dict[str, Scores], table: Any) -> str:
    estimate = tested(scores[key])
    question, rows = estimate.question, rows_of(table, key, estimate)
    answered = rows[rows["standard_error"].notna()]
    if not len(answered):
        if estimate is scores[key].differences and not all(each.problem for each in scores[key].own.results):
            alone = verdict(key, {key: Scores.of(scores[key].own, None)}, table)
            return plain(f"{alone} No difference from {estimate.results[0].baseline} can be tested.")
        return plain(f"No interval or verdict is possible for {question.metric}. {estimate.results[0].problem}")
    winners, losers = decided(rows, estimate)
    n_losers = len(losers)
    row = answered.loc[leaders(scores[key], rows)[0]]
    uneven = " Models cover different rows, and are ranked on those that all have." * _is_uneven(scores[key])
    baseline, word = row["baseline"], "highest" if question.higher_is_better is None else "best"
    value, low, high = digits(row[["value", "low", "high"]], row["standard_error"])
    figures = f"{value} ({question.interval} {low} to {high}{p_text(row['adjusted_pvalue'], ', Holm-adjusted p = ')})"
    figures = figures if baseline is None else f"a difference of {figures}"
    if question.null is None:
        leader = f"{row['model']} has" if len(rows) == 1 else f"the {word} is {row['model']}, with"
        return plain(f"On {question.metric}, {leader} {figures}; without a baseline nothing is tested.{uneven}")
    better, worse = ("above", "below") if question.higher_is_better is None else ("better than", "worse")
    claim = f"significantly {better} {f'the no-skill value of {question.null:g}' if baseline is None else baseline}"
    if len(rows) == 1:
        claim = f"{row['model']} is {'' if len(winners) else 'not '}{claim}{f' (it is {worse})' * bool(n_losers)}, with"
        return plain(f"On {question.metric}, {claim} {figures}.")
    others = f"; {n_losers:,} {'is' if n_losers == 1 else 'are'} significantly {worse}" * bool(n_losers)
    if len(winners) == 1:
        claim = f"1 of {len(rows):,} models is {claim}: {row['model']}"
    elif len(winners):
        claim = f"{len(winners):,} of {len(rows):,} models are {claim}; the {word} of them is {row['model']}"
    else:
        claim = f"none of {len(rows):,} models is {claim}; the {word} is {row['model']}"
    return plain(f"On {question.metric}, {claim}, with {figures}{others}.{uneven}")


def title(estimate: Estimate) -> str:
    baseline, direction = estimate.results[0].baseline, estimate.question.higher_is_better
    which = "" if direction is None else f" ({'higher' if direction else 'lower'} is better)"
    return plain(estimate.question.metric + ("" if baseline is None else f", each model minus {baseline}") + which)


def result_rows(rows: Any, estimate: Estimate) -> list[dict[str, Any]]:
    z, found = special.ndtri((1 + estimate.question.confidence_level) / 2), []
    for row in rows.itertuples():
        naive = z * row.naive_standard_error
        value, low, high, *limits = digits(
            [row.value, row.low, row.high, row.value - naive, row.value + naive], row.standard_error
        )
        found.append(
            {
                "model": row.model,
                "value": value,
                estimate.question.interval: low and f"[{low}, {high}]",
                "naive interval": limits[0] and f"[{limits[0]}, {limits[1]}]",
                "eff. steps": f"{row.effective_n:,.0f}" if row.effective_n > 0 else "",
                "p": p_text(row.pvalue, ""),
                "Holm p": p_text(row.adjusted_pvalue, ""),
                "90% set": {True: "in", False: "out"}.get(row.in_confidence_set),
                "omitted": f"{row.omitted:,}" if row.omitted else "",
                "flags": row.flags,
            }
        )
    return found


def data_lines(scores: dict[str, Scores], layout: Layout, source: Source | None, most: int) -> list[str]:
    names = [str(name) for name in layout.models]
    lines = [
        f"models: {', '.join(names[:most])}" + f" and {len(names) - most:,} more" * (len(names) > most),
        *layout.notes,
    ]
    if source is None:
        own = next(iter(scores.values())).own
        return [plain(line) for line in (f"{max(own.n):,} folds", *own.question.notes, *lines)]
    summary = source.summary
    first, last = (str(each).removesuffix(" 00:00:00") for each in summary.overlap.times[[0, -1]])
    entities = f", {summary.entities:,} entities" if (summary.entities or 1) > 1 else ""
    lengths = " to ".join(f"{each:,}" for each in dict.fromkeys(summary.lengths))
    described = [
        f"{summary.rows:,} rows on {summary.overlap.n:,} steps ({first} to {last}){entities}",
        f"labels of {lengths} step{'s' * (lengths != '1')}, "
        f"worth {summary.independent_labels:,.1f} independent labels by their overlap alone",
    ]
    return [plain(line) for line in (*described, *lines)]


def legend(table: Any) -> list[str]:
    """What the columns and flags in the tables mean."""
    lines = []
    if methods := list(dict.fromkeys(filter(None, table["method"]))):
        lines.append(f"method: {'; '.join(methods[:3])}")
    if np.isfinite(table["effective_n"]).any():
        lines.append(
            "naive interval: as if steps were independent; eff. steps: how many independent steps give the same error"
        )
    if table["in_confidence_set"].notna().any():
        lines.append("90% set: the models that cannot be told from the best, on the rows that all have")
    flags = dict.fromkeys(flag for flags in table["flags"] for flag in flags.split(", ") if flag)
    return lines + [f"flag {flag}: {GLOSSARY[flag]}" for flag in flags]


def as_text(scores: dict[str, Scores], table: Any, layout: Layout, source: Source | None, most: int = 30) -> str:
    def wrapped(lines: list[str]) -> str:
        return "\n".join(textwrap.fill(line, 110, subsequent_indent="  ", break_on_hyphens=False) for line in lines)

    parts = [
        wrapped([verdict(key, scores, table) for key in scores]),
        wrapped(data_lines(scores, layout, source, len(layout.models))),
    ]
    for key, each in scores.items():
        for estimate in filter(None, (each.own, each.differences)):
            rows = rows_of(table, key, estimate)
            more = f"\n... and {len(rows) - most:,} more" * (len(rows) > most)
            parts.append(f"{title(estimate)}\n{text_table(result_rows(rows.head(most), estimate))}{more}")
    return "\n\n".join([*parts, wrapped(legend(table))])
