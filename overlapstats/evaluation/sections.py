"""The working behind a report's verdict, in the order that a reviewer reads it."""

from dataclasses import replace

import numpy as np

from overlapstats.engine.flags import episode
from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import can_decide
from overlapstats.estimates.estimate import Estimate, detectable_effect
from overlapstats.estimates.paper import Style
from overlapstats.estimates.stability import Stability
from overlapstats.estimates.words import against
from overlapstats.evaluation import charts, summary
from overlapstats.evaluation.answer import leading
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.groups import across_table
from overlapstats.evaluation.leaders import best_first, chosen
from overlapstats.evaluation.matches import Unranked
from overlapstats.evaluation.partition import Partition
from overlapstats.evaluation.tabulate import MAX_COLUMNS, breakdown_table, paper_table, whole_table
from overlapstats.evaluation.verdicts import quantity
from overlapstats.labels.steps import live_labels
from overlapstats.labels.timeline import Timeline
from overlapstats.report import charts as plots
from overlapstats.report.html import Section, figure, versions
from overlapstats.scoring.sensitivity import sensitivity
from overlapstats.support.output import date_text, digits, p_text, plain
from overlapstats.variance.base import MIN_STEPS

_FLAT = 1.2
_MOST_COLUMNS = 6
_PURPOSE = (
    "Each interval is for the score to expect of these predictions in a period like the one tested. "
    "A loss moves with the times, so a ratio or a difference from a baseline is the steadier figure."
)
_PURPOSE_ACROSS = "Each interval is for the average score over many series like these, in this same period."


def _expectation(findings: Findings, best: Solution | None) -> Section:
    question = findings.parts[0].own.question
    purpose = _PURPOSE if question.sampling.over == "time" else _PURPOSE_ACROSS
    if best is None or not question.in_time or question.sampling.of_folds or best.question.quantity.nested:
        return [purpose]
    steps = max(int(best.steps[0]) // 2, 1)
    winner = chosen(findings)
    expected = winner or best
    shown = winner.raw if winner else best
    low, high = digits(expected.future_limits(steps, question.alpha).ravel(), shown.figures.standard_error[0])
    ahead = (
        f"Over the next {steps:,} steps, expect {best.names[0]}'s {quantity(findings.parts[0])}{against(shown)} to lie "
        f"from {low} to {high} ({100 * question.confidence_level:g}% prediction interval). That is wider than the "
        "interval for its expected value, since those steps have their own luck."
    )
    return [purpose, plain(ahead)]


def _by_horizon(findings: Findings) -> Section:
    roles = findings.parts[0].source.roles
    if roles.outcome is not None:
        return [figure(charts.horizons, findings)]
    if not roles.of_forecasts or roles.keys.end is None:
        return []
    first = findings.parts[0]
    by_step = findings.by("step")
    if not 1 < len(by_step.parts[0].groups) <= MAX_COLUMNS:
        return []
    cells = paper_table(replace(by_step, parts=by_step.parts[:1]), ("step",), Style.of("intervals"))
    names = [plain(name) for name in best_first(findings, first) if name in first.shown.names]
    part = f" These are the best {_MOST_COLUMNS} of {len(names):,} models." if len(names) > _MOST_COLUMNS else ""
    parts: Section = [
        plain(f"{summary.title(first, first.shown)}, at each number of steps ahead.{part}"),
        figure(charts.horizons, findings),
        [{"steps ahead": step, **column} for step, column in cells.loc[names[:_MOST_COLUMNS]].items()],
    ]
    if can_decide(first.shown):
        rows = [
            {
                "model": row.model,
                "metric": row.metric,
                "significantly better at": f"{row.better_in} of {row.groups}",
                "p, better at any": p_text(row.any_pvalue, ""),
                "p, better at every": p_text(row.every_pvalue, ""),
            }
            for row in across_table(by_step).itertuples()
        ]
        parts.append(rows)
    return parts


def _is_flat(timeline: Timeline) -> bool:
    """Whether about as many labels are live at all times but the first and the last."""
    start = timeline.kinds.to_rows(timeline.step)
    least, most = np.quantile(live_labels(start, start + timeline.length, timeline.count)[1], [0.2, 0.8])
    return bool(most <= _FLAT * least)


def _data(findings: Findings, rows: Partition | None) -> Section:
    omitted = max(each.tested.entries.omitted.max() for each in findings.parts)
    sizes = f"Up to {omitted:,} rows were omitted for a model." if omitted else "No row was omitted."
    is_drawn = rows is not None and not _is_flat(findings.parts[0].timeline)
    chart = figure(plots.live, rows.labels, height=1.8) if rows and is_drawn else None
    return [*summary.data_lines(findings), *summary.notes_of(findings), sizes, chart]


def _leaderboard(findings: Findings) -> Section:
    scores = findings.parts[0]
    if len(scores.own) < 3:
        return []
    try:
        ranking = findings.ranking(scores)
    except Unranked as reason:
        return [plain(reason)]
    heading = f"Skill is {summary.skill_text(ranking)}. The possible ranks hold for all the models at once."
    return [heading, summary.leaderboard_rows(findings, scores)]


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
        *(figure(plot, Estimate(best)) for plot in (plots.autocorrelation, plots.bandwidth) if best.question.in_time),
    ]


def _concentration(findings: Findings, best: Solution | None) -> Section:
    if best is None or not best.question.in_time:
        return []
    influence = best.influence_at()
    start, window, share = episode(influence.series / best.figures.standard_error, influence.overlap.horizon)
    first, last = map(date_text, influence.overlap.times[[start[0], start[0] + window - 1]])
    main = findings.parts[0].shown
    roles = findings.parts[0].source.roles
    shown = list(summary.in_order(findings, findings.parts[0], main)["model"][:6])
    by_fold = roles.fold is not None and not roles.keys.timing.folds and roles.stacking is None
    return [
        best.independent[0] >= MIN_STEPS and repr(Stability(best, single=True)),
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
    main = first.shown
    best = leading(findings)
    rows = first.source.rows if isinstance(first.source.rows, Partition) else None
    dated = main.question.sampling.over == "time" and not main.question.sampling.of_folds
    return {
        "Leaderboard": _leaderboard(findings),
        "What to expect": _expectation(findings, best),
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
