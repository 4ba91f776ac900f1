"""An evaluation's report, in the order that a reviewer reads it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from overlapstats.estimate import Estimate
from overlapstats.flags import GLOSSARY, episode
from overlapstats.frames import describe
from overlapstats.frames.layout import Layout
from overlapstats.frames.scores import Scores
from overlapstats.frames.source import InMemory, Source
from overlapstats.output import digits, p_text, plain
from overlapstats.report import plots
from overlapstats.report.pages import figure, versions
from overlapstats.scoring import sensitivity
from overlapstats.variance import Method

_NOT_CHECKED = [
    "Leakage. A standard error cannot see it: audit the splits and check the features for look-ahead.",
    "Trials outside this table. The adjustment counts only the models and metrics shown; a ledger counts the rest.",
    "Retraining. The intervals describe these predictions, not what another training sample would give.",
    "Whether the stated horizon or ends are the labels' true ones.",
]


def _method_parts(best: Estimate) -> list[Any]:
    table, rows = sensitivity(best), []
    for row in table.itertuples():
        low, high, error = digits([row.low, row.high, row.standard_error], best.standard_error)
        limits = {"standard error": error, "interval": low and f"[{low}, {high}]", "p": p_text(row.pvalue, "")}
        rows.append({"method": row.method, **limits, "verdict": row.verdict + " (changed)" * row.changed})
    changed = int(table["changed"].sum())
    outcome = f"changes under {changed} of {len(table) - 1}" if changed else f"is the same under {len(table) - 1}"
    effect = digits([best.detectable_effect()], best.standard_error)[0]
    return [
        plain(f"For {best.names[0]}, before adjustment, the verdict {outcome} other methods.")
        * (best.question.null is not None),
        f"The smallest true effect that this sample finds four times in five is about {effect}.",
        rows,
        figure(plots.autocorrelation, best, half=True),
        figure(plots.bandwidth, best, half=True),
    ]


def _concentration(best: Estimate) -> str:
    result = best.results[0]
    assert result.influence is not None
    start, window, share = episode(result.influence[None], result.overlap.horizon)
    first, last = (
        str(each).removesuffix(" 00:00:00") for each in result.overlap.times[[start[0], start[0] + window - 1]]
    )
    return plain(
        f"For {result.name}, the most volatile {window:,} of {result.overlap.n:,} steps ({first} to {last}) hold "
        f"{share[0]:.1%} of the squared deviations."
    )


def sections(
    scores: dict[str, Scores],
    table: Any,
    layout: Layout,
    source: Source | None,
    method: Method,
    by: Callable[..., Any],
) -> dict[str, list[Any]]:
    key = next(iter(scores))
    main = describe.tested(scores[key])
    order = describe.rows_of(table, key, main)
    ranked = [main.results[i] for i in order.index]
    named = [main.results[i] for i in describe.leaders(scores[key], order)]
    leaders = [each for each in named if each.influence is not None][:1]
    best = replace(main, results=tuple(leaders), single=True) if leaders else None
    rows = source if isinstance(source, InMemory) else None
    verdicts: list[Any] = []
    trials: list[Any] = []
    for name, each in scores.items():
        height = 1.3 + 0.27 * min(len(each.own.results), 30)
        drawn = [one for one in (describe.tested(each), each.own) if np.isfinite(one.value).any()][:1]
        verdicts += [
            describe.verdict(name, scores, table),
            *(figure(plots.intervals, one, height=height) for one in drawn),
        ]
        for estimate in filter(None, (each.own, each.differences)):
            trials += [
                describe.title(estimate),
                describe.result_rows(describe.rows_of(table, name, estimate), estimate),
            ]
    if best:
        verdicts[1:1] = [plain(f"Caution for {best.names[0]}: {GLOSSARY[flag]} ({flag}).") for flag in best.flags]
    level, shown = main.question.confidence_level, [each.name for each in ranked[:6]]
    family = table[table["baseline"].notna() == (scores[key].differences is not None)]
    omitted = table["omitted"].max()
    sizes = f"Up to {omitted:,} rows were omitted for a model." if omitted else "No row was omitted."
    if best and best.effective_n > 0:
        sizes += plain(
            f" The score of {best.names[0]} is worth {best.effective_n:,.0f} independent steps: "
            "that many would give its error."
        )
    return {
        "Verdict": verdicts,
        "Data": [
            *describe.data_lines(scores, layout, source, 8),
            sizes,
            rows and figure(plots.live, rows.labels, height=1.8),
        ],
        "Method": [f"Variance method: {main.method or 'none applies'}.", *(_method_parts(best) if best else [])],
        "Concentration in time": [
            _concentration(best) if best else "There is no series of scores to show.",
            best and figure(plots.cumulative, main),
            rows and layout.fold is not None and figure(plots.folds, by("fold", models=shown), models=shown),
        ],
        "Every trial": [
            *trials,
            *describe.legend(table),
            family["adjusted_pvalue"].notna().any() and figure(plots.pvalues, family, confidence_level=level),
        ],
        "Not checked": list(_NOT_CHECKED),
        "Provenance": [
            versions(),
            f"Seed: 0 for the confidence set and the sensitivity bootstrap. Method: {method!r}.",
            f"SHA-256 of the labels, outcomes and predictions: {rows.fingerprint()}"
            if rows
            else "The input was not hashed.",
        ],
    }
