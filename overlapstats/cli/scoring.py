"""The commands that score a table of predictions."""

import math
import sys
from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import overlapstats as ovs
from overlapstats.cli import options as o
from overlapstats.support.output import check_target, plain

if TYPE_CHECKING:
    from overlapstats.multiple.winner import Winner
    from overlapstats.tables.delimited import Dialect

_EXIT_CODES = {"undecided": 0, "better": 3, "above": 3, "worse": 4, "below": 4}


class Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


Outcome = Annotated[list[str] | None, o.column("--y", "The outcomes. Repeatable, with a --horizon each.  [default: y]")]
Horizons = Annotated[list[int] | None, Option(metavar="N", help="Each label's length in steps. Give this or --end.")]
Models = Annotated[list[str] | None, o.column("--model", "Repeatable; by default every column that can be one.")]
Metrics = Annotated[
    list[str] | None, Option(metavar="NAME", help="Repeatable: mse (the default), mase, wis, rank_ic, ...")
]
Baseline = Annotated[str | None, o.column("--baseline", "The model to compare the others with.")]
HoldsScores = Annotated[bool, Option("--scores", help="The columns hold scores per step, not predictions.")]
Direction = Annotated[Better | None, Option(help="With --scores, which way is better.")]
Align = Annotated[str | None, Option(metavar="time|end", help="How series with whole-number cutoffs line up.")]
Weights = Annotated[str | None, o.column("--weights", "Each row's weight.")]
ModelColumn = Annotated[str | None, o.column("--model-column", "In a long table, each row's model.")]
Prediction = Annotated[str | None, o.column("--prediction", "In a long table, the models' values.")]
QuantileColumn = Annotated[str | None, o.column("--quantile-column", "In a long table, the levels.")]
Relative = Annotated[bool, Option("--relative", help="Ratios to the baseline, not differences.")]
Train = Annotated[str | None, Option(metavar="FILE", help="The series' history, for scaled metrics.")]
Seasonality = Annotated[int, Option(metavar="N", help="The lag of the naive forecast in their scale.")]
LedgerFile = Annotated[str | None, Option(metavar="FILE", help="Record the trials in this ledger.")]
FamilyName = Annotated[str, Option(metavar="NAME", help="The ledger's family.")]


def _one_or_all(values: list[Any] | None) -> Any:
    return values[0] if values and len(values) == 1 else values or None


def _evaluate(file: str, dialect: Dialect, scores: bool, better: Better | None, **given: Any) -> ovs.Evaluation:
    from overlapstats.cli.reading import in_memory, read_calendar
    from overlapstats.tables.advice import Unclear
    from overlapstats.tables.files import read_rows

    names = [*(given["entity"] or ()), given.get("model_column")]
    table = read_rows(file, dialect, given["time"], given["end"], names)
    if given.get("train"):
        given["train"] = in_memory(read_rows(given["train"], dialect, None, given["end"] or given["time"], names))
    given |= {name: _one_or_all(given[name]) for name in ("y", "horizon", "entity")}
    given["calendar"] = read_calendar(given["calendar"], dialect)
    given["higher_is_better"] = None if better is None else better is Better.HIGHER
    stated = {name: value for name, value in given.items() if value is not None and (name != "models" or value)}
    if scores:
        stated["y"] = None
    if given["time"] == "none" and "none" not in table.columns:
        stated["time"] = None
    try:
        return ovs.evaluate(table, **stated)
    except Unclear as unclear:
        raise ValueError("\n".join([*unclear.doubts, *o.command_with(unclear.arguments)])) from None


def _check_needs(needed: str, is_given: object, flags: Mapping[str, object]) -> None:
    for flag, is_set in flags.items():
        if is_set and not is_given:
            raise ValueError(f"{flag} has no effect without {needed}. Add that, or leave it out.")


def _tested(found: ovs.Evaluation) -> ovs.Estimate:
    return next(iter((found.differences or found.scores).values()))


@o.reads_files
def evaluate(
    dialect: Dialect,
    file: o.File,
    y: Outcome = None,
    time: o.Time = None,
    horizon: Horizons = None,
    end: o.End = None,
    entity: o.Entity = None,
    fold: Annotated[str | None, o.column("--fold", "Each row's fold.")] = None,
    weights: Weights = None,
    model: Models = None,
    model_column: ModelColumn = None,
    prediction: Prediction = None,
    quantile_column: QuantileColumn = None,
    metric: Metrics = None,
    baseline: Baseline = None,
    relative: Relative = False,
    nested: Annotated[
        bool, Option("--nested", help="Clark and West's test, of models that contain the baseline.")
    ] = False,
    train: Train = None,
    seasonality: Seasonality = 1,
    over: Annotated[str, Option(metavar="time|entity|COL", help="What the verdict generalises over.")] = "time",
    scores: HoldsScores = False,
    better: Direction = None,
    test_size: Annotated[
        int | None, Option(metavar="N", help="Each row holds the scores of a fold of N steps.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="step|year|fold|entity|COL", help="Break the results down. Twice, with --table."),
    ] = None,
    contrast: Annotated[str | None, o.column("--contrast", "Test each group's score against the first's.")] = None,
    across: Annotated[bool, Option("--across", help="With --by: better in any group, and in every group?")] = False,
    table: Annotated[str | None, Option(metavar="intervals|stars", help="Print a small table for a paper.")] = None,
    unadjusted: Annotated[bool, Option("--unadjusted", help="With --table: stars for each test alone.")] = False,
    decimals: Annotated[int | None, Option(metavar="N", help="With --table: fixed decimals.")] = None,
    require: Annotated[str | None, Option(metavar="MODEL", help="Exit with 1 unless it is better.")] = None,
    margin: Annotated[float, Option(metavar="M", help="With --require: no worse than this also passes.")] = 0,
    leaderboard: Annotated[bool, Option("--leaderboard", help="Rank the models, on the first metric.")] = False,
    average: Annotated[str, Option(metavar="arithmetic|geometric", help="Of the leaderboard's ratios.")] = "arithmetic",
    confidence_level: o.Level = 0.95,
    calendar: o.Calendar = None,
    closed: o.Closed = None,
    align: Align = None,
    format: o.Format = o.Form.table,
    report: o.Report = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")] = None,
    ledger: LedgerFile = None,
    family: FamilyName = "default",
) -> None:
    """Score every model in a table, or in a folder of Parquet files.

    \b
    Examples:
      overlapstats evaluate preds.csv --y y --time date --horizon 20 --baseline naive --report report.html
      overlapstats evaluate panel.parquet --end end --entity asset --metric rank_ic --format json
      overlapstats evaluate cv.csv --metric mase --train history.csv --seasonality 12 --over entity
      overlapstats evaluate daily_ic.csv --scores --better higher --horizon 5
      overlapstats evaluate folds.csv --test-size 250 --horizon 20
    """
    from overlapstats.cli.views import View, model_named
    from overlapstats.evaluation.answer import decision_text
    from overlapstats.evaluation.result import findings_of, write_report

    view = View(by or [], contrast, across, table, not unadjusted, decimals, leaderboard, average)
    if report and average != "arithmetic":
        raise ValueError("A report's verdict is on arithmetic means. Leave out --report or --average.")
    _check_needs("--leaderboard", leaderboard, {"--average": average != "arithmetic"})
    _check_needs("--require", require, {"--margin": margin})
    _check_needs("--report", report, {"--title": title})
    styles = {"--unadjusted": unadjusted, "--decimals": decimals is not None, "A second --by": len(by or ()) > 1}
    _check_needs("--table", table, styles)
    if report:
        check_target(report, [0 if file == "-" else file, *filter(None, (ledger, train, calendar))])
    with o.working("Evaluating"):
        found = _evaluate(
            file,
            dialect,
            scores,
            better,
            y=y,
            time=time,
            horizon=horizon,
            end=end,
            entity=entity,
            fold=fold,
            weights=weights,
            models=model,
            metrics=metric or None,
            baseline=baseline,
            model_column=model_column,
            prediction=prediction,
            quantile_column=quantile_column,
            relative=relative,
            nested=nested,
            train=train,
            seasonality=seasonality,
            over=over,
            closed=closed,
            align=align,
            test_size=test_size,
            confidence_level=confidence_level,
            calendar=calendar,
        )
        # Before the ledger, so that a mistake here records nothing.
        text, rows = view.of(found)
        required = None if require is None else model_named(found, require)
        decision = None if require is None else found.decide(required, margin)
        if ledger:
            with ovs.Ledger(ledger) as opened:
                found = found.record(opened.family(family))
            text, rows = view.of(found)
            decision = decision and found.decide(required, margin)
        remark = decision_text(findings_of(found), required, margin) if decision else ""
        if report:
            write_report(findings_of(found), report, title, remark)
    if table and format is not o.Form.table:
        sys.stdout.write(rows.to_text(format))
    else:
        o.show(text, rows, format)
    if format is not o.Form.table:
        print(plain(f"models: {', '.join(map(str, found.models))}"), file=sys.stderr)
    if report:
        print(plain(f"wrote {report}"), file=sys.stderr)
    if decision:
        print(remark, file=sys.stderr)
        raise Exit(0 if decision in ("better", "no worse") else 1)


@o.reads_files
def regress(
    dialect: Dialect,
    file: o.File,
    x: Annotated[list[str], o.column("--x", "A regressor. Repeatable.")],
    y: Annotated[list[str] | None, o.column("--y", "An outcome. Repeatable.  [default: y]")] = None,
    time: o.Time = None,
    horizon: o.Horizon = None,
    end: o.End = None,
    entity: o.Entity = None,
    weights: Weights = None,
    intercept: Annotated[bool, Option(help="Fit a constant.")] = True,
    per_date: Annotated[bool, Option("--per-date", help="Fama-MacBeth: fit each date, and average.")] = False,
    joint: Annotated[str | None, Option(metavar="VALUES", help="Test all coefficients at once, as in 0,1.")] = None,
    confidence_level: o.Level = 0.95,
    calendar: o.Calendar = None,
    closed: o.Closed = None,
    format: o.Format = o.Form.table,
) -> None:
    """Least squares with errors that allow for overlap. Rows with missing values are left out.

    \b
    Examples:
      overlapstats regress returns.csv --y strategy --x market --x value --horizon 1
      overlapstats regress panel.parquet --x momentum --entity asset --horizon 20 --per-date
    """
    from overlapstats.cli.reading import in_memory, labels_of
    from overlapstats.support.frames import Frame
    from overlapstats.tables.files import read_rows

    y = y or ["y"]
    table = in_memory(read_rows(file, dialect, time, end, entity or ()))
    labels = labels_of(table, dialect, time, horizon, end, entity, calendar, closed, y[0])
    frame = Frame(table)
    outcomes = {name: frame[frame.column("--y", name)] for name in y}
    found = ovs.regress(
        outcomes if len(outcomes) > 1 else outcomes[y[0]],
        {name: frame[frame.column("--x", name)] for name in x},
        weights=weights and frame[frame.column("--weights", weights)],
        intercept=intercept,
        per_date=per_date,
        labels=labels,
        confidence_level=confidence_level,
        nan_policy="omit",
    )
    tested = joint and found.joint_test(_one_or_all([float(each) for each in joint.split(",")]))
    o.show(found, found.to_frame(), format)
    if tested:
        print(tested, file=sys.stdout if format is o.Form.table else sys.stderr)


@o.reads_files
def monitor(
    dialect: Dialect,
    file: o.File,
    y: Outcome = None,
    time: o.Time = None,
    horizon: Horizons = None,
    end: o.End = None,
    entity: o.Entity = None,
    model: Annotated[str | None, o.column("--model", "The live model, if the table has several.")] = None,
    baseline: Baseline = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="By default mse.")] = None,
    weights: Weights = None,
    model_column: ModelColumn = None,
    prediction: Prediction = None,
    quantile_column: QuantileColumn = None,
    relative: Relative = False,
    train: Train = None,
    seasonality: Seasonality = 1,
    scores: HoldsScores = False,
    better: Direction = None,
    planned_steps: Annotated[int | None, Option(metavar="N", help="The step at which you will stop.")] = None,
    backtest: Annotated[str | None, Option(metavar="FILE", help="The backtest, with the same columns.")] = None,
    confidence_level: o.Level = 0.95,
    calendar: o.Calendar = None,
    closed: o.Closed = None,
    align: Align = None,
    format: o.Format = o.Form.table,
    ledger: LedgerFile = None,
    family: FamilyName = "default",
) -> None:
    """Print the state of a live comparison. Run it as often as you like. Exits with 3 if better, 4 if worse.

    \b
    Examples:
      overlapstats monitor live.csv --horizon 5 --model challenger --baseline champion
      overlapstats monitor live.csv --horizon 5 --baseline champion --planned-steps 500 --backtest backtest.csv
    """
    roles: dict[str, Any] = {"y": y, "time": time, "horizon": horizon, "end": end, "entity": entity, "weights": weights}
    roles |= {"model_column": model_column, "prediction": prediction, "quantile_column": quantile_column}
    roles |= {"baseline": baseline, "metrics": metric, "relative": relative, "train": train, "seasonality": seasonality}
    roles |= {"calendar": calendar, "closed": closed, "align": align, "confidence_level": confidence_level}
    live = _tested(_evaluate(file, dialect, scores, better, models=model, **roles))
    if len(live.names) > 1:
        raise ValueError(f"The table has the models {live.names[:8]}. Choose the live one with --model.")
    expected: ovs.Estimate | Winner | None = None
    if backtest:
        tried = _evaluate(backtest, dialect, scores, better, **roles)
        candidates = _tested(tried)
        if live.names[0] not in candidates.names:
            raise ValueError(f"The backtest lacks the model {live.names[0]!r}; it has {candidates.names[:8]}.")
        best = ovs.winner(candidates) if len(candidates.names) > 1 and tried.confidence_sets else None
        expected = best if best and best.name == live.names[0] else candidates[live.names[0]]
    watch = ovs.monitor(live, planned_steps, backtest=expected)
    if ledger and watch.looks:
        with ovs.Ledger(ledger) as opened:
            opened.family(family).record(str(live.names[0]), watch)
    looks = watch.to_frame()
    decided_by = watch.decision.steps if watch.decision else math.inf
    looks["decision"] = [watch.outcome if steps >= decided_by else "undecided" for steps in looks["steps"]]
    if looks.empty:
        looks = looks.reindex([0]).assign(decision=watch.outcome)
    o.show(watch, looks, format)
    raise Exit(_EXIT_CODES[watch.outcome])
