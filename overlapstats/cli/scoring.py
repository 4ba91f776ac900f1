"""The commands that score a table of predictions."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import overlapstats as ovs
from overlapstats.cli import options as o
from overlapstats.cli.reading import in_memory, read_calendar
from overlapstats.support.output import check_target, plain

if TYPE_CHECKING:
    from overlapstats.tables.delimited import Dialect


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
LedgerFile = Annotated[str | None, Option(metavar="FILE", help="Record the trials in this ledger.")]
FamilyName = Annotated[str, Option(metavar="NAME", help="The ledger's family.")]


def _one_or_all(values: list[Any] | None) -> Any:
    return values[0] if values and len(values) == 1 else values or None


def _evaluate(file: str, dialect: "Dialect", scores: bool, better: Better | None, **given: Any) -> "ovs.Evaluation":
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
    return ovs.evaluate(table, **stated)


@o.reads_files
def evaluate(
    dialect: "Dialect",
    file: o.File,
    y: Outcome = None,
    time: o.Time = None,
    horizon: Horizons = None,
    end: o.End = None,
    entity: o.Entity = None,
    fold: Annotated[str | None, o.column("--fold", "Each row's fold.")] = None,
    weights: Annotated[str | None, o.column("--weights", "Each row's weight.")] = None,
    model: Models = None,
    model_column: Annotated[str | None, o.column("--model-column", "In a long table, each row's model.")] = None,
    prediction: Annotated[str | None, o.column("--prediction", "In a long table, the models' values.")] = None,
    quantile_column: Annotated[str | None, o.column("--quantile-column", "In a long table, the levels.")] = None,
    metric: Metrics = None,
    baseline: Baseline = None,
    relative: Annotated[bool, Option("--relative", help="Ratios to the baseline, not differences.")] = False,
    train: Annotated[str | None, Option(metavar="FILE", help="The series' history, for mase and rmsse.")] = None,
    seasonality: Annotated[int, Option(metavar="N", help="The lag of the naive forecast in their scale.")] = 1,
    over: Annotated[str, Option(metavar="time|entity|COL", help="What the verdict generalises over.")] = "time",
    scores: HoldsScores = False,
    better: Direction = None,
    test_size: Annotated[
        int | None, Option(metavar="N", help="Each row holds the scores of a fold of N steps.")
    ] = None,
    by: Annotated[str | None, Option(metavar="step|year|fold|entity|COL", help="Break the results down.")] = None,
    confidence_level: o.Level = 0.95,
    calendar: o.Calendar = None,
    closed: o.Closed = None,
    format: o.Format = o.Form.table,
    report: o.Report = None,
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
    from overlapstats.report.summary import breakdown_text

    if report:
        check_target(report, [0 if file == "-" else file, *filter(None, (ledger, train, calendar))])
    with o.working("Evaluating"):
        found = _evaluate(
            file,
            dialect,
            scores,
            better,
            **{"y": y, "time": time, "horizon": horizon, "end": end, "entity": entity, "fold": fold},
            **{"weights": weights, "models": model, "metrics": metric or None, "baseline": baseline},
            **{"model_column": model_column, "prediction": prediction, "quantile_column": quantile_column},
            **{"relative": relative, "train": train, "seasonality": seasonality, "over": over, "closed": closed},
            **{"test_size": test_size, "confidence_level": confidence_level, "calendar": calendar},
        )
        groups = None if by is None else found.by(by)
        if ledger:
            with ovs.Ledger(ledger) as opened:
                found = found.record(opened.family(family))
        if report:
            found.report(report)
    o.show(found if groups is None else breakdown_text(groups), found.to_frame() if groups is None else groups, format)
    if format is not o.Form.table:
        print(plain(f"models: {', '.join(map(str, found.models))}"), file=sys.stderr)
    if report:
        print(plain(f"wrote {report}"), file=sys.stderr)
