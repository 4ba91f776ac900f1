"""The commands about labels alone, and the demo."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import overlapstats as ovs
from overlapstats.cli import options as o

if TYPE_CHECKING:
    from overlapstats.tables.delimited import Dialect


def _read_labels(
    file: str,
    dialect: Dialect,
    time: str | None,
    horizon: int | None,
    end: str | None,
    entity: list[str] | None,
    calendar: str | None,
    closed: str | None,
) -> ovs.Labels:
    from overlapstats.cli.reading import in_memory, labels_of
    from overlapstats.tables.files import read_rows

    table = in_memory(read_rows(file, dialect, time, end, entity or ()))
    return labels_of(table, dialect, time, horizon, end, entity, calendar, closed)


def demo(
    report: Annotated[str, Option(metavar="FILE", help="Where to write the report.")] = "overlapstats-demo.html",
) -> None:
    """Evaluate volatility forecasts of the S&P 500, audit them, and write a report."""
    with o.working("Forecasting"):
        from overlapstats.cli.demo import run

        text = run(report)
    print(text)


@o.reads_files
def ess(
    dialect: Dialect,
    file: Annotated[str | None, Argument(help="A table of label times; or give --n.", show_default=False)] = None,
    n: Annotated[int | None, Option("--n", metavar="N", help="The number of consecutive labels.")] = None,
    time: o.Time = None,
    horizon: o.Horizon = None,
    end: o.End = None,
    entity: o.Entity = None,
    calendar: o.Calendar = None,
    closed: o.Closed = None,
    format: o.Format = o.Form.table,
) -> None:
    """The effective sample size of overlapping labels.

    \b
    Examples:
      overlapstats ess --n 1500 --horizon 20
      overlapstats ess events.csv --time date --end end
    """
    import pandas as pd

    if file is not None and n is None:
        labels = _read_labels(file, dialect, time, horizon, end, entity, calendar, closed)
        known = labels if labels.known is None else labels[labels.known]
        n = len(known)
        size = known.effective_sample_size()
        text = repr(known)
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


@o.reads_files
def splits(
    dialect: Dialect,
    file: o.File,
    time: o.Time = None,
    horizon: o.Horizon = None,
    end: o.End = None,
    entity: o.Entity = None,
    calendar: o.Calendar = None,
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
) -> None:
    """Make and audit purged splits. Exits with 1 if they leak.

    \b
    Examples:
      overlapstats splits rows.csv --time date --horizon 20 --n-splits 5
      overlapstats splits rows.csv --end end --kind purged --embargo 60 --lookback 60 --format csv
    """
    from overlapstats.support.inputs import choice

    labels = _read_labels(file, dialect, time, horizon, end, entity, calendar, closed)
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
