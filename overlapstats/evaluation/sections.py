"""An evaluation's report, in the order that a reviewer reads it."""

from dataclasses import replace

import numpy as np

from overlapstats.engine.flags import GLOSSARY, episode
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate, detectable_effect
from overlapstats.evaluation import charts, summary, verdicts
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.groups import across_table
from overlapstats.evaluation.partition import Partition
from overlapstats.evaluation.tabulate import MAX_COLUMNS, breakdown_table, paper_table, whole_table
from overlapstats.report import charts as plots
from overlapstats.report.html import Section, figure, versions
from overlapstats.scoring.sensitivity import sensitivity
from overlapstats.support.output import date_text, digits, p_text, plain

_MOST_DRAWN = 30
_MOST_COLUMNS = 6
_PURPOSE = (
    "Each interval is for the score to expect of these predictions in a period like the one tested. "
    "A loss moves with the times, so a ratio or a difference from a baseline is the steadier figure."
)
_PURPOSE_ACROSS = "Each interval is for the average score over many series like these, in this same period."


def _verdict(findings: Findings, best: Solution | None) -> Section:
    parts: Section = []
    for each in findings.parts:
        parts.append(verdicts.verdict(findings, each))
        drawn = each.tested if np.isfinite(each.tested.figures.value).any() else each.own
        if np.isfinite(drawn.figures.value).any():
            adjusted = findings.adjusted.get(drawn)
            height = 1.3 + 0.27 * min(len(each.own), _MOST_DRAWN)
            parts.append(
                figure(plots.intervals, Estimate(drawn), height=height, alpha=adjusted and adjusted.thresholds)
            )
    if sum(each.own.question.quantity.key == "coverage" for each in findings.parts) > 1:
        parts.append(figure(charts.coverage, findings, half=True, height=4))
    if best:
        parts[1:1] = [plain(f"Caution for {best.names[0]}: {GLOSSARY[flag]} ({flag}).") for flag in best.flags[0]]
    return [*parts, _PURPOSE if findings.parts[0].own.question.sampling.over == "time" else _PURPOSE_ACROSS]


def _expectation(findings: Findings, best: Solution | None) -> Section:
    found = verdicts.chosen(findings)
    if best is None or not best.question.in_time or best.question.sampling.of_folds:
        return [found and verdicts.winner_text(found)]
    steps = max(int(best.steps[0]) // 2, 1)
    limits = (found or best).future_limits(steps, best.question.alpha)
    low, high = digits(limits.ravel(), best.figures.standard_error[0])
    ahead = (
        f"Over the next {steps:,} steps, expect {best.names[0]} to score from {low} to {high} "
        f"({100 * best.question.confidence_level:g}% prediction interval). That is wider than the interval for its "
        "expected value, since those steps have their own luck."
    )
    return [found and verdicts.winner_text(found), plain(ahead)]


def _by_horizon(findings: Findings) -> Section:
    roles = findings.parts[0].source.roles
    if roles.outcome is not None:
        return [figure(charts.horizons, findings)]
    if not roles.of_forecasts or roles.keys.end is None:
        return []
    groups = findings.by("step").parts[0].groups
    question = findings.parts[0].tested.question
    if groups is None or not 1 < len(groups) <= MAX_COLUMNS:
        return []
    cells = paper_table(replace(findings.by("step"), parts=findings.by("step").parts[:1]), "step", "intervals")
    parts: Section = [
        plain(f"{summary.title(findings.parts[0], findings.parts[0].tested)}, at each number of steps ahead."),
        figure(charts.horizons, findings),
        cells.head(_MOST_COLUMNS).T.rename_axis("steps ahead").reset_index().to_dict("records"),
    ]
    if findings.parts[0].tested.is_tested and question.has_direction:
        rows = [
            {
                "model": row.model,
                "metric": row.metric,
                "significantly better at": f"{row.better_in} of {row.groups}",
                "p, better at any": p_text(row.any_pvalue, ""),
                "p, better at every": p_text(row.every_pvalue, ""),
            }
            for row in across_table(findings.by("step")).itertuples()
        ]
        parts.append(rows)
    return parts


def _data(findings: Findings, rows: Partition | None) -> Section:
    omitted = max(each.tested.entries.omitted.max() for each in findings.parts)
    sizes = f"Up to {omitted:,} rows were omitted for a model." if omitted else "No row was omitted."
    return [*summary.data_lines(findings), sizes, rows and figure(plots.live, rows.labels, height=1.8)]


def _method(best: Solution) -> Section:
    table = sensitivity(Estimate(best))
    rows = []
    for row in table.itertuples():
        low, high, error = digits([row.low, row.high, row.standard_error], best.figures.standard_error[0])
        limits = {"standard error": error, "interval": low and f"[{low}, {high}]", "p": p_text(row.pvalue, "")}
        rows.append({"method": row.method, **limits, "verdict": row.verdict + " (changed)" * row.changed})
    changed = int(table["changed"].sum())
    outcome = f"changes under {changed} of {len(table) - 1}" if changed else f"is the same under {len(table) - 1}"
    effect = digits(detectable_effect(best, 0.8), best.figures.standard_error[0])[0]
    return [
        best.is_tested and plain(f"For {best.names[0]}, before adjustment, the verdict {outcome} other methods."),
        f"The smallest true effect that this sample finds four times in five is about {effect}.",
        rows,
        *(
            figure(plot, Estimate(best), half=True)
            for plot in (plots.autocorrelation, plots.bandwidth)
            if best.question.in_time
        ),
    ]


def _concentration(findings: Findings, best: Solution | None) -> Section:
    if best is None or not best.question.in_time:
        return ["There is no series of scores to show."]
    influence = best.influence_at()
    start, window, share = episode(influence.series / best.figures.standard_error, influence.overlap.horizon)
    first, last = map(date_text, influence.overlap.times[[start[0], start[0] + window - 1]])
    main = findings.parts[0].tested
    roles = findings.parts[0].source.roles
    shown = list(summary.in_order(findings, findings.parts[0], main)["model"][:6])
    by_fold = roles.fold is not None and not roles.keys.timing.folds and roles.stacking is None
    return [
        plain(
            f"For {best.names[0]}, the most volatile {window:,} of {influence.overlap.n:,} steps ({first} to {last}) "
            f"hold {share[0]:.1%} of the squared deviations."
        ),
        figure(plots.cumulative, Estimate(main)),
        by_fold and figure(plots.folds, breakdown_table(findings.by("fold"), "fold"), models=shown),
    ]


def _trials(findings: Findings) -> Section:
    parts: Section = []
    for each in findings.parts:
        for solution in each.solutions:
            rows = summary.in_order(findings, each, solution)
            parts += [summary.title(each, solution), summary.result_rows(rows, solution)]
    table = whole_table(findings)
    question = findings.parts[0].tested.question
    family = table[table["baseline"].notna() == question.paired]
    tested = family["adjusted_pvalue"].notna().any()
    plot = tested and figure(plots.pvalues, family, confidence_level=question.confidence_level)
    return [*parts, *summary.legend(table, question.in_time), plot]


def _not_checked(findings: Findings) -> Section:
    counted = (
        "Trials outside this table. The adjustment counts only the models and metrics shown; a ledger counts the rest."
    )
    if findings.audit:
        counted = plain(f"Trials that were never recorded in family {findings.audit.family}.")
    return [
        "Leakage. A standard error cannot see it: audit the splits and check the features for look-ahead.",
        counted,
        "Retraining. The intervals describe these predictions, not what another training sample would give.",
        "Whether the stated horizon or ends are the labels' true ones.",
    ]


def sections(findings: Findings) -> dict[str, Section]:
    first = findings.parts[0]
    position = verdicts.leader(findings, first)
    main = first.tested
    examined = position is not None and main.has_series[position] and main.figures.standard_error[position] > 0
    best = main.take([position]) if examined and position is not None else None
    rows = first.source.rows if isinstance(first.source.rows, Partition) else None
    dated = main.question.sampling.over == "time" and not main.question.sampling.of_folds
    return {
        "Verdict": _verdict(findings, best) + _expectation(findings, best),
        "By horizon": _by_horizon(findings),
        "Data": _data(findings, rows if dated else None),
        "Method": [f"Variance method: {main.method or 'none applies'}.", *(_method(best) if best else [])],
        "Concentration in time": _concentration(findings, best),
        "Every trial": _trials(findings),
        "Not checked": _not_checked(findings),
        "Provenance": [
            versions(),
            f"Seed: 0 for the joint tests and the sensitivity bootstrap. Method: {main.question.method!r}.",
            f"SHA-256 of the labels, outcomes and predictions: {rows.fingerprint}"
            if rows
            else "The input was not hashed.",
        ],
    }
