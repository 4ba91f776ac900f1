"""Options that several commands share."""

import annotationlib
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from itertools import pairwise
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


File = Annotated[
    str,
    Argument(help="CSV, TSV, Parquet, Feather, JSON Lines or Excel; - for CSV on standard input.", show_default=False),
]
Format = Annotated[Form, Option("--format", help="json and csv print the rows and nothing else.")]
Report = Annotated[str | None, Option(metavar="FILE", help="Write a self-contained HTML report.")]
Time = Annotated[
    str | None, column("--time", "Each row's decision time, or none for one series in time order.  [default: date]")
]
Horizon = Annotated[int | None, Option(metavar="N", help="Each label's length in steps. Give this or --end.")]
End = Annotated[str | None, column("--end", "Each label's end.")]
Entity = Annotated[list[str] | None, column("--entity", "Each row's asset or series. Repeatable.")]
Calendar = Annotated[str | None, Option(metavar="FILE", help="A table whose first column lists every step.")]
Level = Annotated[float, Option(metavar="LEVEL", help="Of the intervals.")]
Closed = Annotated[str | None, Option(metavar="right|both", help="both: a label includes its start.")]
_READING: dict[str, tuple[Any, Any, Any]] = {
    "sep": (str | None, None, Option(metavar="CHAR", help="The separator; by default comma, tab, ; or |.")),
    "decimal": (str, ".", Option(metavar="CHAR", help="The decimal mark.")),
    "thousands": (str | None, None, Option(metavar="CHAR", help="The thousands separator.")),
    "encoding": (str, "utf-8-sig", Option(metavar="NAME", help="The text encoding.")),
    "skip_rows": (int, 0, Option(metavar="N", min=0, help="Lines to skip above the header.")),
    "skip_footer": (int, 0, Option(metavar="N", min=0, help="Rows to drop at the end, such as totals.")),
    "date_format": (str | None, None, Option(metavar="FORMAT", help="Such as %d/%m/%Y; or excel, or steps.")),
    "sheet": (str | None, None, Option(metavar="NAME", help="The workbook's sheet.")),
}
_WITHOUT_VALUE = {"--y": ["--scores"], "--time": ["--time", "none"]}
_KEYWORDS = (
    "time|end|y|entity|horizon|model_column|prediction|quantile_column|over|train|test_size|calendar|baseline|align"
)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags for reading a file. It receives them as its first argument, a `Dialect`."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        from overlapstats.tables.delimited import Dialect

        command(Dialect(**{name: arguments.pop(name) for name in _READING}), **arguments)

    # `Dialect` is not imported yet, since pandas would slow --help down.
    declared = signature(command, annotation_format=annotationlib.Format.FORWARDREF)
    own = list(declared.parameters.values())[1:]
    flags = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
        for name, (kind, default, option) in _READING.items()
    ]
    with_flags.__signature__ = Signature(own + flags)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in own + flags}
    return with_flags


def command_with(arguments: Mapping[str, object]) -> list[str]:
    """The command that is running, with the flags for some more arguments of `evaluate`, as lines of a message."""
    flags = {f"--{name.replace('_', '-')}": value for name, value in arguments.items()}
    if "higher_is_better" in arguments:
        flags["--better"] = "higher" if flags.pop("--higher-is-better") else "lower"
    words = ["overlapstats"]
    for previous, word in pairwise(sys.argv):
        is_replaced = previous in flags or word.partition("=")[0] in flags
        if not is_replaced:
            words.append(word)
    for flag, value in flags.items():
        for each in value if isinstance(value, list) else [value]:
            words += _WITHOUT_VALUE.get(flag, []) if each is None else [flag, str(each)]
    return ["Check this command, and try it:", f"  {shlex.join(words)}"] if arguments else []


def as_flags(message: str) -> str:
    """A refusal with the arguments that it suggests written as the command line's flags."""
    for keyword, flag in {"y=None": "--scores", "models=": "--model", "higher_is_better=": "--better"}.items():
        message = message.replace(keyword, flag)

    def flag_for(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}" + (f" {shlex.quote(match[2])}" if match[2] else "")

    message = re.sub(rf"(?<![\w(])({_KEYWORDS})=(?:'([^']*)'|(?![\w]))", flag_for, message)
    return re.sub(r"(--\S+ \S+), (?=--)", r"\1 ", message)  # flags have no commas between them


def short(cell: object) -> object:
    return cell if not isinstance(cell, float) else f"{cell:.4g}" if cell == cell else None


def show(result: object, frame: object, form: Form) -> None:
    """Print a result for a person, or its rows for a program."""
    from overlapstats.estimates.formats import table_text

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
