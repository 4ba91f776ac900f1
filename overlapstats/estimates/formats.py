"""A table of results as text for other programs."""

import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from overlapstats.support.inputs import choice
from overlapstats.support.output import csv_text, plain, write_text

_FORMS = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {char: "\\" + char for char in "&%$#_{}"}


def _json_cell(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _cells(frame: pd.DataFrame) -> list[list[str]]:
    rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]
    return [[f"{cell:.4g}" if isinstance(cell, float) else plain(cell) for cell in row] for row in rows]


def _in_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def _in_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def note_text(note: str, form: str) -> str:
    """A line under a table in "markdown" or "latex"."""
    return f"{_in_markdown(note)}\n" if form == "markdown" else f"{{\\footnotesize {_in_latex(note)}}}\n"


def table_text(frame: pd.DataFrame, form: str, right_from: int | None = None) -> str:
    """A frame as "json" or "csv" at full precision, or as "markdown" or "latex" to four digits.

    In LaTeX, numbers are set to the right, and so are the columns from position `right_from` on.
    """
    if choice("format", form, ("json", "csv", "markdown", "latex")) == "csv":
        return csv_text(frame)
    if form == "json":
        rows = [{str(key): _json_cell(cell) for key, cell in row.items()} for row in frame.to_dict("records")]
        return json.dumps(rows, indent=1, default=str) + "\n"
    if form == "markdown":
        lines = [" | ".join(map(_in_markdown, row)) for row in _cells(frame)]
        return "".join(f"| {line} |\n" for line in [lines[0], " | ".join(["---"] * frame.shape[1]), *lines[1:]])
    lines = [" & ".join(map(_in_latex, row)) + r" \\" for row in _cells(frame)]
    columns = "".join(
        "r" if dtype.kind in "fi" or i >= (right_from or math.inf) else "l" for i, dtype in enumerate(frame.dtypes)
    )
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", lines[0], r"\hline", *lines[1:], r"\end{tabular}", ""])


def export(path: str | os.PathLike[str], text: Callable[[str], str]) -> Path:
    """Write a table's text in the format that the file's ending names."""
    return write_text(path, text(_FORMS[choice("The file's ending", Path(path).suffix.lower(), _FORMS)]))
