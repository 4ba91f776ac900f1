"""The commands that read a table of rows, and the demo."""

import sys
from dataclasses import fields
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

import overlapstats as ovs
from overlapstats.cli import options as o
from overlapstats.output import check_target, plain, text_table


def _read(arguments: dict[str, Any]) -> Any:
    from overlapstats.frames.delimited import Dialect
    from overlapstats.frames.files import read_rows

    dialect = Dialect(**{field.name: arguments[field.name] for field in fields(Dialect)})
    return read_rows(arguments["file"], dialect, arguments["time"], arguments["end"], arguments["entity"])


def _labels(arguments: dict[str, Any]) -> Any:
    from overlapstats.frames.cluster import is_on_cluster
    from overlapstats.frames.layout import Layout, as_table, index_roles, recognise

    frame = _read(arguments)
    table = as_table(frame.compute() if is_on_cluster(frame) else frame)
    time, horizon, end, entity = (arguments[name] for name in ("time", "horizon", "end", "entity"))
    return recognise(
        table, Layout(None, time, horizon, end, entity, None, arguments["closed"]), index_roles(frame)
    ).labels(table, omit=True)


def demo(
    report: Annotated[str, Option(metavar="FILE", help="Where to write the report.")] = "overlapstats-demo.html",
) -> None:
    """Evaluate volatility forecasts of the S&P 500, audit them, and write a report."""
    with o.working("Forecasting"):
        from overlapstats.frames.demo import run

        text = run(report)
    print(text)


def evaluate(
    context: Context,
    file: o.File,
    y: Annotated[str, o.column("--y", "The outcomes.  [default: y]")] = "y",
    time: o.Time = "date",
    horizon: o.Horizon = None,
    end: o.End = None,
    entity: o.Entity = None,
    fold: Annotated[str | None, o.column("--fold", "Each row's fold.")] = None,
    model: Annotated[
        list[str] | None, o.column("--model", "Repeatable; by default every other numeric column.")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable: mse (the default), mae, r2, rank_ic, auc, ...")
    ] = None,
    baseline: Annotated[str | None, o.column("--baseline", "The model to compare the others with.")] = None,
    scores: Annotated[bool, Option("--scores", help="The columns hold scores per step, not predictions.")] = False,
    test_size: Annotated[
        int | None, Option(metavar="N", help="Each row holds the scores of a fold of N steps.")
    ] = None,
    by: Annotated[str | None, Option(metavar="fold|entity|step|COL", help="Break the results down.")] = None,
    confidence_level: Annotated[float, Option(metavar="LEVEL", help="Of the intervals.")] = 0.95,
    closed: o.Closed = None,
    format: o.Format = o.Form.table,
    report: o.Report = None,
    ledger: Annotated[str | None, Option(metavar="FILE", help="Record the trials in this ledger.")] = None,
    family: Annotated[str, Option(metavar="NAME", help="The ledger's family.")] = "default",
    sep: o.Sep = None,
    decimal: o.Decimal = ".",
    thousands: o.Thousands = None,
    encoding: o.Encoding = "utf-8-sig",
    skip_rows: o.SkipRows = 0,
    skip_footer: o.SkipFooter = 0,
    date_format: o.DateFormat = None,
) -> None:
    """Score every model in a table, or in a folder of Parquet files.

    \b
    Examples:
      overlapstats evaluate preds.csv --y y --time date --horizon 20 --baseline naive --report report.html
      overlapstats evaluate panel.parquet --end end --entity asset --metric rank_ic --format json
      overlapstats evaluate daily_ic.csv --scores --time date --horizon 5
      overlapstats evaluate folds.csv --test-size 250 --horizon 20
    """
    inputs = (0 if file == "-" else file, *([ledger] if ledger else []))
    if report:
        check_target(report, inputs)
    with o.working("Evaluating"):
        found = ovs.evaluate(
            _read(context.params | ({} if test_size is None else {"time": None})),
            None if scores else y,
            time,
            horizon,
            end,
            entity,
            fold,
            model or None,
            metric or None,
            baseline,
            test_size=test_size,
            closed=closed,
            confidence_level=confidence_level,
        )
        frame = found.to_frame() if by is None else found.by(by)
        if ledger:
            with ovs.Ledger(ledger) as opened:
                found = found.record(opened.family(family))
            frame = found.to_frame() if by is None else frame
        if report:
            found.report(report)
    shown = frame.drop(columns=["df", "method", "naive_standard_error"]).map(o.short).to_dict("records") if by else None
    o.show(found if shown is None else text_table(shown), frame, format)
    if format is not o.Form.table:
        print(plain(f"models: {', '.join(map(str, found.models))}"), file=sys.stderr)
    if report:
        print(plain(f"wrote {report}"), file=sys.stderr)


def ess(
    context: Context,
    file: Annotated[str | None, Argument(help="A table of label times; or give --n.", show_default=False)] = None,
    n: Annotated[int | None, Option("--n", metavar="N", help="The number of consecutive labels.")] = None,
    time: o.Time = "date",
    horizon: o.Horizon = None,
    end: o.End = None,
    entity: o.Entity = None,
    closed: o.Closed = None,
    format: o.Format = o.Form.table,
    sep: o.Sep = None,
    decimal: o.Decimal = ".",
    thousands: o.Thousands = None,
    encoding: o.Encoding = "utf-8-sig",
    skip_rows: o.SkipRows = 0,
    skip_footer: o.SkipFooter = 0,
    date_format: o.DateFormat = None,
) -> None:
    """The effective sample size of overlapping labels.

    \b
    Examples:
      overlapstats ess --n 1500 --horizon 20
      overlapstats ess events.csv --time date --end end
    """
    import pandas as pd

    if file is not None and n is None:
        labels = _labels(context.params)
        known = labels if labels.known is None else labels[labels.known]
        n, size, text = len(known), known.effective_sample_size(), repr(known)
        text += f"; {len(labels) - n:,} rows with no end are left out" * (n < len(labels))
    elif file is None and n is not None and horizon is not None:
        size = ovs.effective_sample_size(n, horizon + (closed == "both"))
        text = f"{n:,} labels of {horizon:,} steps, worth {size:,.1f} independent labels (overlap alone)"
    else:
        raise ValueError("ess needs either a FILE, or --n and --horizon.")
    text += (
        f"\nthe error of their mean is {(n / size) ** 0.5:.1f}x the independent-rows figure; a score's own may differ"
    )
    o.show(text, pd.DataFrame({"n": [n], "effective_sample_size": [size]}), format)


def splits(
    context: Context,
    file: o.File,
    time: o.Time = "date",
    horizon: o.Horizon = None,
    end: o.End = None,
    entity: o.Entity = None,
    closed: o.Closed = None,
    kind: Annotated[str, Option(metavar="walk-forward|purged|combinatorial", help="The splitter.")] = "walk-forward",
    n_splits: Annotated[int | None, Option(metavar="N", help="The folds; the groups, if combinatorial.")] = None,
    n_test_groups: Annotated[int, Option(metavar="N", help="Combinatorial only.")] = 2,
    test_size: Annotated[int | None, Option(metavar="N", help="Walk-forward only, in steps.")] = None,
    min_train_size: Annotated[int | None, Option(metavar="N", help="Walk-forward only, in steps.")] = None,
    max_train_size: Annotated[int | None, Option(metavar="N", help="Walk-forward only: a rolling window.")] = None,
    embargo: Annotated[int, Option(metavar="N", help="Steps dropped after each test block.")] = 0,
    lookback: Annotated[int | None, Option(metavar="N", help="The longest feature window, to check.")] = None,
    format: o.Format = o.Form.table,
    sep: o.Sep = None,
    decimal: o.Decimal = ".",
    thousands: o.Thousands = None,
    encoding: o.Encoding = "utf-8-sig",
    skip_rows: o.SkipRows = 0,
    skip_footer: o.SkipFooter = 0,
    date_format: o.DateFormat = None,
) -> None:
    """Make and audit purged splits. Exits with 1 if they leak.

    \b
    Examples:
      overlapstats splits rows.csv --time date --horizon 20 --n-splits 5
      overlapstats splits rows.csv --end end --kind purged --embargo 60 --lookback 60 --format csv
    """
    from overlapstats.inputs import choice

    labels = _labels(context.params)
    cv: Any
    if choice("--kind", kind, ("walk-forward", "purged", "combinatorial")) == "walk-forward":
        cv = ovs.WalkForward(
            n_splits,
            test_size=test_size,
            min_train_size=min_train_size,
            max_train_size=max_train_size,
            labels=labels,
        )
    elif (test_size, min_train_size, max_train_size) != (None, None, None):
        raise ValueError(f"--test-size and the training sizes are for walk-forward; got --kind {kind}.")
    elif kind == "purged":
        cv = ovs.PurgedKFold(5 if n_splits is None else n_splits, embargo=embargo, labels=labels)
    else:
        cv = ovs.CombinatorialPurgedKFold(
            6 if n_splits is None else n_splits, n_test_groups, embargo=embargo, labels=labels
        )
    audit = ovs.audit_splitter(labels, cv, embargo=embargo, lookback=lookback)
    o.show(audit, None if format is o.Form.table else audit.to_frame(), format)
    raise Exit(0 if audit.passed else 1)
