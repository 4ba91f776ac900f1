"""A small table of formatted cells, for a paper."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.evaluation import Evaluation
from overlapstats.evaluation.tabulate import adjust
from overlapstats.inference import Estimate
from overlapstats.multiple.joint import joint_pvalues
from overlapstats.report.estimates import interval_name
from overlapstats.report.tables import export, table_text
from overlapstats.support.inputs import Array, choice
from overlapstats.support.output import digits, p_text

_PAGE_WIDTH = 72  # characters that fit between a LaTeX article's margins at 10 points, with two between columns
_STARS = (0.1, 0.05, 0.01)
MAX_COLUMNS = 200


class PaperTable(pd.DataFrame):  # type: ignore[misc]
    """A frame of text. Its exports escape every cell, and break a wide table into parts that fit a page."""

    @property
    def _constructor(self) -> type["PaperTable"]:
        return PaperTable

    def _parts(self) -> list[pd.DataFrame]:
        widths = [2 + max(map(len, map(str, [name, *cells]))) for name, cells in self.items()]
        names = 2 + max(map(len, map(str, [self.index.name, *self.index])))
        edges, used = [0], names
        for number, width in enumerate(widths):
            if used + width > _PAGE_WIDTH and number > edges[-1]:
                edges, used = [*edges, number], names
            used += width
        return [pd.DataFrame(self.iloc[:, a:b]).reset_index() for a, b in zip(edges, [*edges[1:], None], strict=True)]

    def to_text(self, format: str = "markdown") -> str:
        """The table as "markdown", "latex", "csv" or "json"."""
        parts = self._parts() if format in ("markdown", "latex") else [pd.DataFrame(self).reset_index()]
        return "\n".join(table_text(part, format, right_from=1) for part in parts)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """Escaped tabulars that fit a page. With arguments it is pandas' own method."""
        return super().to_latex(*arguments, **options) if arguments or options else self.to_text("latex")

    def to_markdown(self, *arguments: Any, **options: Any) -> Any:
        """Escaped tables that fit a page. With arguments it is pandas' own method."""
        return super().to_markdown(*arguments, **options) if arguments or options else self.to_text("markdown")

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the table to a .tex, .md, .csv or .json file."""
        return export(path, self.to_text)


def _cells(estimate: Estimate, adjusted: Array | None, stars: bool) -> list[str]:
    entries, cells = estimate.entries, []
    for i, figures in enumerate(np.c_[entries.value, entries.low, entries.high]):
        value, low, high = digits(figures, np.fmax(entries.standard_error[i], (figures[2] - figures[1]) / 8))
        marks = "" if adjusted is None else "*" * sum(adjusted[i] <= level for level in _STARS)
        cells.append(value + marks if stars else f"{value} [{low}, {high}]" if low else value)
    return cells


def _wants_stars(cells: str) -> bool:
    return choice("cells", cells, ("intervals", "stars")) == "stars"


def of_estimate(estimate: Estimate, cells: str) -> PaperTable:
    adjusted = joint_pvalues([estimate]) if estimate.question.entry == "model" else estimate.entries.pvalue
    stars, name = _wants_stars(cells), estimate.question.metric.name
    columns = {name if stars else f"{name} [{interval_name(estimate.question)}]": _cells(estimate, adjusted, stars)}
    if not stars and np.isfinite(adjusted).any():
        is_adjusted = estimate.question.entry == "model" and len(adjusted) > 1
        columns["adjusted p" if is_adjusted else "p"] = [p_text(each, "") for each in adjusted]
    return PaperTable(columns, pd.Index(list(map(str, estimate.names)), name=estimate.question.entry))


def of_evaluation(evaluation: Evaluation, by: str | None, cells: str) -> PaperTable:
    parts = evaluation.parts if by is None else evaluation.breakdown(by)
    adjusted, stars = evaluation.adjusted if by is None else adjust(parts), _wants_stars(cells)
    columns: dict[Hashable, dict[str, str]] = {}
    for each in parts:
        question = each.tested.question
        if each.groups is not None and len(each.groups) > MAX_COLUMNS:
            raise ValueError(f"A table takes at most {MAX_COLUMNS} groups; {by!r} has {len(each.groups):,}. Use by().")
        name = question.metric.name + ("" if each.source.layout.outcome is None else f", {each.source.layout.outcome}")
        shown = [each.tested] if by else list(filter(None, (each.own, each.differences)))
        for estimate in shown:
            found = adjusted.get(estimate)
            against = (
                f" {'/' if question.against == 'ratio' else '-'} {estimate.entries.baseline[0]}"
                if estimate.question.paired
                else ""
            )
            for row, cell in enumerate(_cells(estimate, found.pvalues if found else None, stars)):
                title: Hashable = name + against
                if each.groups is not None:
                    group = each.groups[estimate.entries.group[row]]
                    title = group if len(parts) == 1 else f"{name}, {group}"
                columns.setdefault(title, {})[str(estimate.entries.name[row])] = cell
    table = pd.DataFrame(columns).fillna("").rename_axis(index="model", columns=by)
    return PaperTable(table)
