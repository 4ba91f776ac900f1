"""Numbers and users' names as text, and files written safely."""

import math
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd  # the command line's help imports this module, and must not wait for pandas

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMERIC = re.compile(r"(?:[-+\d.,e\[\] %x]|inf)*")
_FORMULA = re.compile(r"^(?=['=+\-@\t\r])")


def plain(name: object) -> str:
    """A name with its control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(name))


def digits(values: Iterable[float], precision: float) -> list[str]:
    """Format values to the second significant digit of `precision`. NaN is left blank."""
    places = 1 - math.floor(math.log10(precision)) if 0 < precision < math.inf else 99
    form = f"z,.{max(places, 0)}f" if -7 <= places <= 5 else ".4g" if places == 99 else ".2e"
    values = list(values)
    if form == ".2e" and abs(values[0]) > 100 * precision:
        form = f".{min(math.ceil(math.log10(abs(values[0]) / precision)), 15)}e"
    return ["" if math.isnan(value) else format(value, form) for value in values]


def p_text(pvalue: float, prefix: str = "p = ") -> str:
    """Two significant digits. Just above a usual level it rounds up, so that it never reads as significant."""
    if math.isnan(pvalue):
        return ""
    shown = float(f"{pvalue:.2g}")
    shown *= 1.1 if shown in (0.1, 0.01) and pvalue > shown else 1.02 if shown == 0.05 and pvalue > shown else 1
    return f"{prefix}{shown:#.2g}" if shown >= 1e-4 else f"{prefix}{shown:.1e}"


def listed(names: Sequence[object], most: int) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def date_text(time: object) -> str:
    return str(time).removesuffix(" 00:00:00")


def cell_text(cell: object) -> str:
    return "" if cell is None else plain(cell)


def table_columns(rows: Sequence[Mapping[str, object]]) -> list[tuple[str, bool]]:
    """The columns that are not empty, and whether each holds numbers."""
    columns = {key: [cell_text(row[key]) for row in rows] for key in (rows[0] if rows else ())}
    return [(key, all(map(_NUMERIC.fullmatch, cells))) for key, cells in columns.items() if any(cells)]


def text_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Aligned columns for a terminal."""
    columns = []
    for key, numeric in table_columns(rows):
        cells = [plain(key), *(cell_text(row[key]) for row in rows)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def csv_text(frame: pd.DataFrame) -> str:
    """A frame as CSV. Text that a spreadsheet would run as a formula, or that starts with ', gets a leading '."""

    def guard(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    safe = frame.rename(columns=guard)
    for name in safe.columns[[dtype.kind in "OUT" for dtype in safe.dtypes]]:
        safe[name] = safe[name].astype(object).map(guard)
    # With CRLF line ends the writer also quotes a lone carriage return.
    return str(safe.to_csv(index=False, lineterminator="\r\n"))


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`, removed afterwards."""
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: its folder does not exist. Create it first.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def check_target(path: str | os.PathLike[str], inputs: Iterable[str | int] = ()) -> Path:
    """Refuse to write over a database, or over or inside one of `inputs` (paths or file descriptors)."""
    target = Path(path).resolve()
    clash = any(
        isinstance(each, str) and target.is_relative_to(Path(each).resolve()) and target.suffix != ".html"
        for each in inputs
    )
    if target.is_file():
        with target.open("rb") as file:
            clash |= file.read(15) == b"SQLite format 3"
        clash |= any(os.path.exists(each) and os.path.samefile(target, each) for each in inputs)
    if clash:
        raise ValueError(f"{path} is an input or a ledger, so it is not replaced. Choose another output file.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is not a regular file. Name a new file.")
    return target


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    """Write a file whole or not at all."""
    target = check_target(path)
    with draft_of(target) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
        draft.replace(target)
    return Path(path)
