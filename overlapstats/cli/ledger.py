"""The ledger commands."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Exit, Option

import overlapstats as ovs
from overlapstats.cli import options as o
from overlapstats.support.output import plain, text_table

if TYPE_CHECKING:
    from overlapstats.tables.delimited import Dialect

app = typer.Typer(
    help="Record and audit trials.",
    epilog="\b\nExamples:\n  overlapstats ledger record trials.db ridge-1 --family momentum --pvalue 0.008\n"
    "  overlapstats ledger import trials.db optuna_trials.csv --family momentum\n"
    "  overlapstats ledger audit trials.db --require ridge-1\n  overlapstats ledger verify trials.db",
    **o.SETTINGS,
)
LedgerPath = Annotated[str, Argument(metavar="LEDGER", help="The ledger file.", show_default=False)]
FamilyName = Annotated[str | None, Option("--family", metavar="NAME", help="Needed if the ledger has several.")]
Window = Annotated[
    tuple[str, str] | None, Option(metavar="FIRST LAST", help="The first start and last end that were scored.")
]


def _window(window: tuple[str, str] | None) -> list[int | str] | None:
    return None if window is None else [int(each) if each.lstrip("-").isdecimal() else each for each in window]


def _family(ledger: ovs.Ledger, name: str | None) -> ovs.Family:
    names = ledger.families()
    if name is None and len(names) != 1:
        raise ValueError(f"Choose one of {names} with --family." if names else "The ledger is empty: it has no trials.")
    return ledger.family(names[0] if name is None else name)


@app.command("list")
def list_(path: LedgerPath, family: FamilyName = None, format: o.Format = o.Form.table) -> None:
    """List the families, or with --family its trials."""
    import pandas as pd

    with ovs.Ledger(path, create=False) as ledger:
        if family is None:
            families = map(ledger.family, ledger.families())
            rows = [(each.name, each.n_attempts, each.holdout, json.dumps(each.plan)) for each in families]
            frame = shown = pd.DataFrame(rows, columns=["family", "trials", "holdout", "plan"])
        else:
            frame = ledger.family(family).to_frame()
            shown = frame.filter(["name", "status", "value", "pvalue", "basis", "time"])
    o.show(text_table(shown.map(o.short).to_dict("records")) or "nothing is recorded", frame, format)


@app.command()
def record(
    path: LedgerPath,
    name: Annotated[str, Argument(help="The trial's name.", show_default=False)],
    family: Annotated[str, Option(metavar="NAME", help="The trial's family.")] = "default",
    pvalue: Annotated[float | None, Option(metavar="P", help="Its raw p-value.")] = None,
    value: Annotated[float | None, Option(metavar="X", help="Its score. With neither, it counts as failed.")] = None,
    params: Annotated[str, Option(metavar="JSON", help="Its parameters.")] = "{}",
    window: Window = None,
) -> None:
    """Record one trial."""
    from overlapstats.ledger.entries import trial_entry

    try:
        parameters = json.loads(params)
    except ValueError as error:
        raise ValueError(f'--params must be JSON, such as {{"alpha": 1}}; got {params!r} ({error}).') from None
    trial_entry(family, name, pvalue, parameters, value)  # so that a mistake creates no file
    with ovs.Ledger(path) as ledger:
        ledger.family(family).record(name, pvalue, value=value, params=parameters, window=_window(window))
    print(plain(f"recorded {name} in family {family}"))


@app.command("import")
@o.reads_files
def import_(
    dialect: Dialect,
    path: LedgerPath,
    file: Annotated[str, Argument(help="A ledger export; or, with --family, a table of trials.", show_default=False)],
    family: Annotated[str | None, Option(metavar="NAME", help="The family for a table of trials.")] = None,
    window: Window = None,
) -> None:
    """Import an export, Optuna's trials table, or a table with name and pvalue."""
    import pandas as pd

    from overlapstats.tables.files import read_table

    if family is None:
        Path(file).stat()
        with ovs.Ledger(path) as ledger:
            added = ledger.import_file(file)
    else:
        table = (
            pd.DataFrame(json.loads(Path(file).read_bytes()))
            if file.endswith(".json")
            else read_table(file, dialect, names=["name"])
        )
        with ovs.Ledger(path) as ledger:
            added = ledger.family(family).record_many(table, window=_window(window))
    print(f"imported {added:,} new entries")


@app.command()
def audit(
    path: LedgerPath,
    family: FamilyName = None,
    method: Annotated[str, Option(metavar="NAME", help="holm, bonferroni, hochberg, bh or by.")] = "holm",
    require: Annotated[
        list[str] | None, Option(metavar="NAME", help="Exit with 1 unless it survives, in an intact ledger.")
    ] = None,
    format: o.Format = o.Form.table,
    report: o.Report = None,
) -> None:
    """Adjust a family's p-values for every attempt."""
    with ovs.Ledger(path, create=False) as ledger:
        found = _family(ledger, family).audit(method)
        objection = require and (ledger.verify().problem or found.objection(require))
    if report:
        found.report(report)
    o.show(found, found.to_frame(), format)
    if objection:
        print(plain(f"required, but {objection}"), file=sys.stderr)
        raise Exit(1)


@app.command()
def verify(
    path: LedgerPath, head: Annotated[str | None, Option(metavar="DIGEST", help="A head kept earlier.")] = None
) -> None:
    """Check the hash chain. Exits with 1 if it is broken."""
    with ovs.Ledger(path, create=False) as ledger:
        found = ledger.verify(head)
    print(found)
    raise Exit(0 if found else 1)


@app.command()
def export(path: LedgerPath, file: Annotated[str, Argument(help="A .csv or .json file.", show_default=False)]) -> None:
    """Write every entry to a file that import reads back whole."""
    with ovs.Ledger(path, create=False) as ledger:
        print(plain(f"wrote {ledger.export(file)}"))
