"""The command line: arguments and exit codes only. Commands import their work when run, so that help opens at once."""

import sys
from typing import Annotated

import typer

from overlapstats import __version__
from overlapstats.cli import commands, ledger, scoring
from overlapstats.cli.options import SETTINGS, as_flags
from overlapstats.support.output import plain

app = typer.Typer(
    help="Honest standard errors for scores on overlapping labels.",
    epilog="\b\nExamples:\n  overlapstats demo\n"
    "  overlapstats evaluate preds.csv --y y --time date --horizon 20 --baseline naive\n"
    "  overlapstats ess --n 1500 --horizon 20\n\n"
    "Exit codes: 0 done, 1 a check failed, 2 a mistake in the input, 3 or 4 a monitor finds better or worse.",
    **SETTINGS,
)
for command in (commands.demo, scoring.evaluate, scoring.regress, scoring.monitor, commands.ess, commands.splits):
    app.command()(command)
app.add_typer(ledger.app, name="ledger")


def _version(asked: bool) -> None:
    if asked:
        print(f"overlapstats {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        print("Error:", "\n".join(map(plain, as_flags(str(error)).splitlines())), file=sys.stderr)
        sys.exit(2)
