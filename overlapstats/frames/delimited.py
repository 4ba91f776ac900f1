"""Read CSV or TSV as people save it. What is ambiguous is refused, with its line and the flag that settles it."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_MISSING = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat"]
_TOTAL = re.compile(r"(grand )?(total|sum|mean|average|overall)s?:?", re.IGNORECASE)
# Only for tables without times: elsewhere these may be tickers.
_SUMMARY = re.compile(
    r"(grand|total|sum|mean|average|avg|overall|all|median|min|max|sd|se|sem|std|stdev|standard|count)(?![a-z])",
    re.IGNORECASE,
)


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

    def __post_init__(self) -> None:
        if self.decimal == self.thousands:
            raise ValueError(f"--thousands and --decimal must differ; both are {self.decimal!r}. Pass both flags.")


def _header(lines: list[str], dialect: Dialect) -> tuple[str, int, list[list[str]]]:
    """The separator, the header's position, and the rows from it on. A title above it has fewer cells."""
    for sep in ("\t", ";", "|", ",") if dialect.sep is None else (dialect.sep.replace("\\t", "\t"),):
        if len(sep) != 1:
            raise ValueError(f"--sep must be one character; got {sep!r}.")
        rows = [next(csv.reader([line], delimiter=sep, skipinitialspace=True), []) for line in lines]
        width = Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]
        if width > 1:
            break
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    position = next(i for i, count in enumerate(filled) if count >= min(max(filled), max(2, 0.6 * max(filled))))
    return sep, position, [[cell.strip() for cell in row] for row in rows[position:]]


def _check_sample(rows: list[list[str]], line: int, dialect: Dialect, is_first: bool) -> None:
    """Refuse what pandas would read without complaint, and wrongly."""
    names = list(filter(None, rows[0]))
    numbered = is_first and len(names) > 1 and names == [str(number) for number in range(len(names))]
    if all(re.fullmatch(r"[-+]?[\d.,/:e -]*\d", name) for name in names) and not numbered:
        raise ValueError(f"Line {line} holds numbers, not column names. Add a header, or pass --sep ';' --decimal ,")
    for name, *cells in zip(*(row for row in rows if len(row) == len(rows[0])), strict=True):
        # Written with decimals, 1.020 would not stand beside 980.
        grouped = all(re.fullmatch(r"(-?([1-9]\d{0,2}(\.\d{3})*|0))?", cell) for cell in cells)
        dotted = [cell for cell in cells if "." in cell]
        if (
            grouped
            and dialect.thousands is None
            and len(dotted) >= 3
            and any(re.fullmatch(r"-?\d{3}", c) for c in cells)
        ):
            raise ValueError(
                f"Line {line + 1 + cells.index(dotted[0])}: {dotted[0]!r} in column {name!r} may have a thousands "
                "separator. Pass --thousands . --decimal , if it does, and --thousands , if not."
            )


def _total_rows(frame: Any, has_keys: bool) -> int:
    """How many rows at the end sum up the others."""
    totals = [cell for cell in frame.iloc[-1, :3] if _TOTAL.fullmatch(str(cell).strip())]
    named = bool(totals) and not frame.iloc[:-1, :3].isin(totals).any(axis=None)  # an entity may be called Total
    if has_keys:
        return int(named)
    # Fold scores have no times whose absence would give a summary away, so their first column must.
    first = frame.iloc[:, 0]
    cells = first.astype(object).where(first.notna(), "").astype(str).str.strip()
    if first.dtype.kind == "f" and (first.dropna() % 1 != 0).any():  # scores, not the folds' numbers
        return int(named)
    summary = cells.map(_SUMMARY.match).notna() | (cells == "")[::-1].cummin()[::-1]
    return int(named) if summary.iloc[0] else int(summary.cummax().sum()) or int(named)


def _check_rows(text: str, sep: str, frame: Any, keys: list[str]) -> None:
    """Refuse rows that pandas pads or merges without complaint, which shifts or loses their cells."""
    for name in keys:
        if broken := [cell for cell in frame[name].dropna().unique() if "\n" in cell]:
            line = (frame[name] == broken[0]).idxmax()
            raise ValueError(f"Line {line}: a quote in column {name!r} runs on over several lines. Close or remove it.")
    named = [number for number, name in enumerate(frame, 1) if not name.startswith("Unnamed: ")]
    if named and (suspects := set(frame.index[frame.iloc[:, named[-1] - 1].isna()])):
        for line, row in enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=sep, skipinitialspace=True), 1):
            if len(row) < named[-1] and line in suspects:
                raise ValueError(
                    f"Line {line} has {len(row)} cells, but the header has {named[-1]}. Give an empty cell its "
                    "separator, or drop notes at the end with --skip-footer."
                )


def _numbers(name: str, text: Any, dialect: Dialect) -> Any:
    """A column that pandas left as text: as numbers if that is what it holds, and unchanged if it is text."""
    codes, uniques = pd.factorize(text)
    cells = pd.Series(uniques).astype(str).str.strip()
    present = ~cells.str.lower().isin(_MISSING)
    if present.any() and cells[present].str.lower().isin(["true", "false"]).all():
        return pd.Series(
            np.append((cells.str.lower() == "true").astype(float).where(present), np.nan)[codes], text.index
        )
    looks = cells.str.fullmatch(r"[-+\u2212(]?[$€£]?\s?[-+]?[\d.,'\s\u00a0\u202f]*\d[.,]?([eE][-+]?\d+)?\s?[%$€£)-]?")
    if present.any() and (looks[present].mean() <= 0.5 or cells[present].str.fullmatch(r"\d+\.\d+\.\d+").all()):
        return pd.Series(cells.array.take(codes, allow_fill=True), text.index)
    plain = (
        cells.str.replace("\u2212", "-")
        .str.replace(dialect.thousands or "", "", regex=False)
        .str.replace(dialect.decimal, ".", regex=False)
    )
    numbers = pd.to_numeric(plain.str.removesuffix("%").where(present), errors="coerce").astype(float)
    numbers /= np.where(cells.str.endswith("%"), 100, 1)
    if (bad := np.append(present & numbers.isna(), False)[codes]).any():
        cell = text.iloc[bad.argmax()]
        remedy = "Write it as a plain number, such as -0.5, or leave it empty"
        if re.fullmatch(r"[-+\u2212]?\d+([,.'\s]\d+)+([eE][-+]?\d+)?\s?%?", str(cell).strip()):
            remedy = "Pass --decimal , for a decimal comma, or --thousands with the thousands separator"
        raise ValueError(
            f"Line {text.index[bad.argmax()]}: column {name!r} holds {cell!r}, which is not a number. {remedy}."
        )
    return pd.Series(np.append(numbers, np.nan)[codes], text.index)


def read_delimited(data: bytes, dialect: Dialect, text_columns: list[str]) -> Any:
    try:
        text = data.decode(dialect.encoding)
    except LookupError:
        raise ValueError(f"--encoding must name a text encoding, such as cp1252; got {dialect.encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} is not {error.encoding} text. Pass --encoding, such as cp1252 or utf-16."
        ) from None
    lines = text[: 2**20].splitlines()[dialect.skip_rows :][:50]
    if "\0" in text[:1000] or not any(line.strip(' \t,;|"') for line in lines):
        raise ValueError("The file has no values, or is not text. For UTF-16, pass --encoding utf-16-le.")
    sep, position, rows = _header(lines, dialect)
    names = rows[0]
    header_line = dialect.skip_rows + position + 1
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise ValueError(
            f"Line {header_line}: several columns are named {repeated[0]!r}. Rename them, or pass --skip-rows."
        )
    _check_sample(rows, header_line, dialect, position == 0)
    names = [name or f"Unnamed: {number}" + ".1" * (f"Unnamed: {number}" in names) for number, name in enumerate(names)]
    as_text = [name for name in names if name.casefold() in text_columns]
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            frame = pd.read_csv(
                io.BytesIO(data),
                encoding=dialect.encoding,
                sep=sep,
                names=names,
                skiprows=header_line,
                index_col=False,
                dtype=dict.fromkeys(as_text, str),
                decimal=dialect.decimal,
                thousands=dialect.thousands,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,  # NA is a ticker
                na_values=[""],
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
            raise ValueError(
                f"The rows do not match the header on line {header_line} ({cause}). Check --sep and --skip-rows."
            ) from None
    frame.index += header_line + 1
    frame = frame.dropna(how="all")
    frame = frame.iloc[: max(len(frame) - dialect.skip_footer, 0)]
    if len(frame) > 1 and (count := _total_rows(frame, bool(as_text))):
        raise ValueError(
            f"Line {frame.index[-count]} is a total or summary, not an observation. Pass --skip-footer {count}."
        )
    _check_rows(text, sep, frame, as_text)
    for name in frame.columns[[dtype.kind not in "fiub" for dtype in frame.dtypes]]:
        frame[name] = frame[name].str.strip() if name in as_text else _numbers(name, frame[name], dialect)
    return frame.rename_axis(None)
