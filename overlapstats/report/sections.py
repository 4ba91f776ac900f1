"""An evaluation's report, in the order that a reviewer reads it."""

from dataclasses import replace
from typing import Any

import numpy as np

from overlapstats.evaluation import Evaluation
from overlapstats.evaluation.partition import Partition
from overlapstats.inference import Estimate, sensitivity
from overlapstats.inference.flags import GLOSSARY, episode
from overlapstats.report import plots, summary, verdicts
from overlapstats.report.html import figure, versions
from overlapstats.report.live import future_text, winner_text
from overlapstats.report.paper import MAX_COLUMNS
from overlapstats.support.output import date_text, digits, p_text, plain

Section = list[Any]

_MOST_DRAWN, _MOST_COLUMNS = 30, 6
_PURPOSE = (
    "Each interval is for the score to expect of these predictions in a period like the one tested. "
    "A loss moves with the times, so a ratio or a difference from a baseline is the steadier figure."
)
_PURPOSE_ACROSS = "Each interval is for the average score over many series like these, in this same period."


def _verdict(evaluation: Evaluation, best: Estimate | None) -> Section:
    parts: Section = []
    for each in evaluation.parts:
        parts.append(verdicts.verdict(evaluation, each))
        drawn = each.tested if np.isfinite(each.tested.entries.value).any() else each.own
        if np.isfinite(drawn.entries.value).any():
            adjusted = evaluation.adjusted.get(drawn)
            height = 1.3 + 0.27 * min(len(each.own.entries), _MOST_DRAWN)
            parts.append(figure(plots.intervals, drawn, height=height, alpha=adjusted and adjusted.thresholds))
    if sum(each.own.question.metric.key == "coverage" for each in evaluation.parts) > 1:
        parts.append(figure(plots.coverage, evaluation, half=True, height=4))
    if best:
        parts[1:1] = [plain(f"Caution for {best.names[0]}: {GLOSSARY[flag]} ({flag}).") for flag in best.flags]
    return [*parts, _PURPOSE if evaluation.parts[0].own.question.over == "time" else _PURPOSE_ACROSS]


def _expectation(evaluation: Evaluation, best: Estimate | None) -> Section:
    found = verdicts.chosen(evaluation)
    ahead = found or best
    return [
        found and winner_text(found),
        ahead and ahead.question.in_time and not ahead.question.of_folds and future_text(ahead),
    ]


def _by_horizon(evaluation: Evaluation) -> Section:
    layout = evaluation.parts[0].source.layout
    if layout.outcome is not None:
        return [figure(plots.horizons, evaluation)]
    if not layout.forecasts or layout.end is None:
        return []
    groups, question = evaluation.breakdown("step")[0].groups, evaluation.parts[0].tested.question
    if groups is None or not 1 < len(groups) <= MAX_COLUMNS:
        return []
    cells = replace(
        evaluation, parts=evaluation.parts[:1], _breakdowns={"step": evaluation.breakdown("step")[:1]}
    ).table("step")
    parts: Section = [
        plain(f"{summary.title(evaluation.parts[0], evaluation.parts[0].tested)}, at each number of steps ahead."),
        figure(plots.horizons, evaluation),
        cells.head(_MOST_COLUMNS).T.rename_axis("steps ahead").reset_index().to_dict("records"),
    ]
    if question.tested and question.higher_is_better is not None:
        rows = [
            {
                "model": row.model,
                "metric": row.metric,
                "significantly better at": f"{row.better_in} of {row.groups}",
                "p, better at any": p_text(row.any_pvalue, ""),
                "p, better at every": p_text(row.every_pvalue, ""),
            }
            for row in evaluation.across().itertuples()
        ]
        parts.append(rows)
    return parts


def _data(evaluation: Evaluation, rows: Partition | None) -> Section:
    omitted = max(each.tested.entries.omitted.max() for each in evaluation.parts)
    sizes = f"Up to {omitted:,} rows were omitted for a model." if omitted else "No row was omitted."
    return [*summary.data_lines(evaluation), sizes, rows and figure(plots.live, rows.labels, height=1.8)]


def _method(best: Estimate) -> Section:
    table, rows = sensitivity(best), []
    for row in table.itertuples():
        low, high, error = digits([row.low, row.high, row.standard_error], best.standard_error)
        limits = {"standard error": error, "interval": low and f"[{low}, {high}]", "p": p_text(row.pvalue, "")}
        rows.append({"method": row.method, **limits, "verdict": row.verdict + " (changed)" * row.changed})
    changed = int(table["changed"].sum())
    outcome = f"changes under {changed} of {len(table) - 1}" if changed else f"is the same under {len(table) - 1}"
    effect = digits([best.detectable_effect()], best.standard_error)[0]
    return [
        best.question.tested and plain(f"For {best.names[0]}, before adjustment, the verdict {outcome} other methods."),
        f"The smallest true effect that this sample finds four times in five is about {effect}.",
        rows,
        *(figure(plot, best, half=True) for plot in (plots.autocorrelation, plots.bandwidth) if best.question.in_time),
    ]


def _concentration(evaluation: Evaluation, best: Estimate | None) -> Section:
    if best is None or (linear := best.linear()) is None or not best.question.in_time:
        return ["There is no series of scores to show."]
    start, window, share = episode(linear.influence / best.standard_error, linear.overlap.horizon)
    first, last = map(date_text, linear.overlap.times[[start[0], start[0] + window - 1]])
    main, layout = evaluation.parts[0].tested, evaluation.parts[0].source.layout
    shown = list(summary.best_first(evaluation.rows[main], main)["model"][:6])
    by_fold = layout.fold is not None and not layout.folds and layout.prediction is None
    return [
        plain(
            f"For {best.names[0]}, the most volatile {window:,} of {linear.overlap.n:,} steps ({first} to {last}) "
            f"hold {share[0]:.1%} of the squared deviations."
        ),
        figure(plots.cumulative, main),
        by_fold and figure(plots.folds, evaluation.by("fold", models=shown), models=shown),
    ]


def _trials(evaluation: Evaluation) -> Section:
    parts: Section = []
    for each in evaluation.parts:
        for estimate in filter(None, (each.own, each.differences)):
            rows = summary.best_first(evaluation.rows[estimate], estimate)
            parts += [summary.title(each, estimate), summary.result_rows(rows, estimate)]
    table, question = evaluation.to_frame(), evaluation.parts[0].tested.question
    family = table[table["baseline"].notna() == question.paired]
    tested = family["adjusted_pvalue"].notna().any()
    plot = tested and figure(plots.pvalues, family, confidence_level=question.confidence_level)
    return [*parts, *summary.legend(table, question.in_time), plot]


def _not_checked(evaluation: Evaluation) -> Section:
    counted = (
        "Trials outside this table. The adjustment counts only the models and metrics shown; a ledger counts the rest."
    )
    if evaluation.audit:
        counted = plain(f"Trials that were never recorded in family {evaluation.audit.family}.")
    return [
        "Leakage. A standard error cannot see it: audit the splits and check the features for look-ahead.",
        counted,
        "Retraining. The intervals describe these predictions, not what another training sample would give.",
        "Whether the stated horizon or ends are the labels' true ones.",
    ]


def sections(evaluation: Evaluation) -> dict[str, Section]:
    first = evaluation.parts[0]
    position, main = verdicts.leader(evaluation, first), first.tested
    examined = position is not None and main.has_series[position] and main.entries.standard_error[position] > 0
    best = main.take([position], single=True) if examined and position is not None else None
    rows = first.source.rows if isinstance(first.source.rows, Partition) else None
    dated = main.question.over == "time" and not main.question.of_folds
    return {
        "Verdict": _verdict(evaluation, best) + _expectation(evaluation, best),
        "By horizon": _by_horizon(evaluation),
        "Data": _data(evaluation, rows if dated else None),
        "Method": [f"Variance method: {main.method or 'none applies'}.", *(_method(best) if best else [])],
        "Concentration in time": _concentration(evaluation, best),
        "Every trial": _trials(evaluation),
        "Not checked": _not_checked(evaluation),
        "Provenance": [
            versions(),
            f"Seed: 0 for the joint tests and the sensitivity bootstrap. Method: {main.question.method!r}.",
            f"SHA-256 of the labels, outcomes and predictions: {rows.fingerprint}"
            if rows
            else "The input was not hashed.",
        ],
    }
