"""Options that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "no_args_is_help": True,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
}


class Form(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


def column(flag: str, meaning: str) -> Any:
    return Option(flag, metavar="COL", help=meaning, show_default=False)


File = Annotated[str, Argument(help="CSV, TSV, gzip or Parquet; - for standard input.", show_default=False)]
Format = Annotated[Form, Option("--format", help="json and csv print the rows and nothing else.")]
Report = Annotated[str | None, Option(metavar="FILE", help="Write a self-contained HTML report.")]
Time = Annotated[str, column("--time", "Each row's decision time.  [default: date]")]
Horizon = Annotated[int | None, Option(metavar="N", help="Each label's length in steps. Give this or --end.")]
End = Annotated[str | None, column("--end", "Each label's end.")]
Entity = Annotated[str | None, column("--entity", "Each row's asset or series.")]
Closed = Annotated[str | None, Option(metavar="right|both", help="both: a label includes its start.")]
Sep = Annotated[str | None, Option(metavar="CHAR", help="The separator; by default comma, tab, ; or |.")]
Decimal = Annotated[str, Option(metavar="CHAR", help="The decimal mark.")]
Thousands = Annotated[str | None, Option(metavar="CHAR", help="The thousands separator.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The text encoding.")]
SkipRows = Annotated[int, Option(metavar="N", min=0, help="Lines to skip above the header.")]
SkipFooter = Annotated[int, Option(metavar="N", min=0, help="Rows to drop at the end, such as totals.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y; or excel, or steps.")]


def short(cell: Any) -> Any:
    return cell if not isinstance(cell, float) else f"{cell:.4g}" if cell == cell else None


def show(result: Any, frame: Any, form: Form) -> None:
    """Print a result for a person, or its rows for a program."""
    from overlapstats.report.tables import table_text

    sys.stdout.write(f"{result}\n" if form is Form.table else table_text(frame, form))


@contextmanager
def working(message: str) -> Iterator[None]:
    """Show a spinner on standard error, if a person is watching it."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(message):
        yield
