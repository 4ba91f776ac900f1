"""Read CSV or TSV with pandas. What it would misread is refused, with the line and the flag that settles it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from overlapstats.support.inputs import UnreadableCell

_HEAD = 50  # rows in which to find the header and the separator
_MISSING = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat"]
_NUMBER = "[-+\u2212(]?[$€£]? ?[-+]?[0-9.,' \u00a0\u202f]*[0-9][.,]?(e[-+]?[0-9]+)? ?[%$€£)-]?"
_TOTAL = r"(grand )?(total|sum|mean|average|overall)s?:?"
# Only for tables without times: elsewhere these may be tickers.
_SUMMARY = r"(?:grand|total|sum|mean|average|avg|overall|all|median|min|max|sd|se|sem|std|stdev|standard|count)\b|$"

type Opener = Callable[[], IO[str]]


@dataclass(frozen=True)
class Dialect:
    """The command line's flags for reading a file."""

    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int = 0
    skip_footer: int = 0
    date_format: str | None = None
    sheet: str | None = None


def _header(lines: list[str], dialect: Dialect) -> tuple[str, int, list[list[str]]]:
    """The separator, the header's position, and the rows from it on. A title above it fills only its first cells."""
    for sep in ("\t", ";", "|", ",") if dialect.sep is None else (dialect.sep.replace("\\t", "\t"),):
        if len(sep) != 1:
            raise ValueError(f"--sep must be one character; got {sep!r}.")
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=sep, skipinitialspace=True)]
        if not any(map(any, rows)):
            raise ValueError("The file has no values.")
        if Counter(len(row) for row in rows if any(row)).most_common(1)[0][0] > 1:
            break
    reach = [max((i for i, cell in enumerate(row, 1) if cell), default=0) for row in rows]
    position = next(i for i, each in enumerate(reach) if each > 0.6 * max(reach))
    return sep, position, rows[position:]


def _check_head(rows: list[list[str]], line: int, dialect: Dialect) -> None:
    names = list(filter(None, rows[0]))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Line {line}: several columns are named {repeated[0]!r}. Rename them, or pass --skip-rows.")
    if all(re.fullmatch(r"[-+]?[\d.,/:e -]*\d", name) for name in names) and names != list(map(str, range(len(names)))):
        raise ValueError(f"Line {line} holds numbers, not column names. Add a header, or pass --sep ';' --decimal ,")
    for name, *cells in zip(*(row for row in rows if len(row) == len(rows[0])), strict=True):
        # Written with decimals, 1.020 would not stand beside 980.
        grouped = all(re.fullmatch(r"(-?([1-9]\d{0,2}(\.\d{3})*|0))?", cell) for cell in cells)
        dotted = [cell for cell in cells if "." in cell]
        hundreds = any(re.fullmatch(r"-?\d{3}", c) for c in cells)
        if grouped and hundreds and len(dotted) >= 3 and dialect.thousands is None:
            raise ValueError(
                f"Line {line + 1 + cells.index(dotted[0])}: {dotted[0]!r} in column {name!r} may have a thousands "
                "separator. Pass --thousands . --decimal , if it does, and --thousands , if not."
            )


def _check_totals(frame: pd.DataFrame, has_times: bool) -> None:
    last = frame.iloc[-1, :3]
    totals = list(last[last.astype(str).str.strip().str.fullmatch(_TOTAL, case=False, na=False)])
    count = int(bool(totals) and not frame.iloc[:-1, :3].isin(totals).any(axis=None))  # an entity may be called Total
    first = frame.iloc[:, 0]
    # Fold scores have no times whose absence would give a summary away, so the folds' names must.
    if not has_times and len(frame) < 10_000 and not (first.dtype.kind == "f" and (first.dropna() % 1).any()):
        summary = first.astype(object).fillna("").astype(str).str.strip().str.match(_SUMMARY, case=False)
        count = count if summary.iloc[0] else max(int(summary.cummax().sum()), count)
    if count:
        raise ValueError(
            f"Line {frame.index[-count]} is a total or summary, not an observation. Pass --skip-footer {count}."
        )


def _check_short_rows(opened: Opener, sep: str, frame: pd.DataFrame) -> None:
    """pandas pads a row that has too few cells, which may have shifted the others."""
    width = max((number for number, name in enumerate(frame, 1) if not name.startswith("Unnamed: ")), default=1)
    suspects = set(frame.index[frame.iloc[:, width - 1].isna()])
    if suspects:
        with opened() as file:
            for line, row in enumerate(csv.reader(file, delimiter=sep, skipinitialspace=True), 1):
                if len(row) < width and line in suspects:
                    raise ValueError(
                        f"Line {line} has {len(row)} cells, but the header has {width}. Give an empty cell its "
                        "separator, or drop notes at the end with --skip-footer."
                    )


def _cleaned(text: pd.Series, dialect: Dialect, is_text: bool) -> pd.Series:
    """A column that pandas left as text: as numbers if that is what it holds, such as 1.5%, and else stripped."""
    codes, uniques = pd.factorize(text)
    cells = pd.Series(np.asarray(uniques, object)).astype(str).str.strip()
    broken = cells.str.contains("\n")
    if is_text and broken.any():
        line = text.index[np.argmax(codes == broken.idxmax())]
        raise ValueError(
            f"Line {line}: a quote in column {text.name!r} runs on over several lines. Close or remove it."
        )
    present = ~cells.str.lower().isin(_MISSING)
    plain = cells.str.lower().replace({"true": "1", "false": "0"})
    looks = plain.str.fullmatch(_NUMBER)
    are_dates = present.any() and plain[present].str.fullmatch(r"\d+\.\d+\.\d+").all()
    if is_text or are_dates or looks[present].mean() <= 0.5:
        kinds, names = pd.factorize(cells)
        return pd.Series(pd.Categorical.from_codes(np.append(kinds, -1)[codes], names), text.index)
    for old, new in (("\u2212", "-"), (dialect.thousands or "", ""), (dialect.decimal, ".")):
        plain = plain.str.replace(old, new, regex=False)
    numbers = pd.to_numeric(plain.str.removesuffix("%").where(present), errors="coerce").astype(float)
    column = pd.Series(np.append(numbers / np.where(cells.str.endswith("%"), 100, 1), np.nan)[codes], text.index)
    bad = np.append(present & numbers.isna(), False)[codes]
    if bad.any():
        cell = str(text.iloc[bad.argmax()])
        problem = f"Line {text.index[bad.argmax()]}: column {text.name!r} holds {cell!r}, which is not a number"
        if re.fullmatch(r"[-+\u2212]?\d+([,.'\s]\d+)+([eE][-+]?\d+)?\s?%?", cell.strip()):  # that concerns all columns
            raise ValueError(
                f"{problem}. Pass --decimal , for a decimal comma, or --thousands with the thousands separator."
            )
        column = column.astype(object)
        column.iloc[np.flatnonzero(bad)] = UnreadableCell(
            f"{problem}. Write it as a plain number, such as -0.5, or leave it empty."
        )
    return column


def read_delimited(source: Path | bytes, dialect: Dialect, is_text: Callable[[str], bool]) -> pd.DataFrame:
    """A file, or its bytes. The index is the line numbers."""
    if dialect.decimal == dialect.thousands:
        raise ValueError(f"--thousands and --decimal must differ; both are {dialect.decimal!r}. Pass both flags.")

    def raw() -> Path | io.BytesIO:
        return source if isinstance(source, Path) else io.BytesIO(source)

    def opened(errors: str = "strict") -> IO[str]:
        binary = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
        return io.TextIOWrapper(binary, dialect.encoding, errors, newline="")

    try:
        with opened() as file:
            lines = list(islice(file, dialect.skip_rows, dialect.skip_rows + _HEAD))
        if "\0" in "".join(lines):
            raise UnicodeError("it holds null bytes")
        sep, position, rows = _header(lines, dialect)
        line = dialect.skip_rows + position + 1
        _check_head(rows, line, dialect)
        names = [name or f"Unnamed: {i}" + ".1" * (f"Unnamed: {i}" in rows[0]) for i, name in enumerate(rows[0])]
        text = list(filter(is_text, names))
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                raw(),
                sep=sep,
                names=names,
                skiprows=line,
                index_col=False,
                dtype=dict.fromkeys(text, str),
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,  # NA is a ticker
                na_values=[""],
                **{name: getattr(dialect, name) for name in ("encoding", "decimal", "thousands")},
            )
    except LookupError:
        raise ValueError(f"--encoding must name a text encoding, such as cp1252; got {dialect.encoding!r}.") from None
    except UnicodeError:
        with opened("replace") as file:
            line = next((number for number, each in enumerate(file, 1) if "\ufffd" in each), 1)
        raise ValueError(
            f"Line {line} is not {dialect.encoding} text. Pass --encoding, such as cp1252 or utf-16. A file that is "
            "not plain text needs its usual ending, such as .parquet, .xlsx or .csv.gz."
        ) from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise ValueError(f"The rows do not match the header ({cause}). Check --sep and --skip-rows.") from None
    frame.index += line + 1
    frame = frame.dropna(how="all") if frame.iloc[:, 0].hasnans else frame
    frame = frame.iloc[: max(len(frame) - dialect.skip_footer, 0)]
    if len(frame) > 1:
        _check_totals(frame, bool(text))
    cleaned = {
        name: _cleaned(frame[name], dialect, name in text) for name in frame if frame[name].dtype.kind not in "fiub"
    }
    _check_short_rows(opened, sep, frame)
    return frame.assign(**cleaned)
