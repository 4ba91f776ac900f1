"""A small table of formatted cells, for a paper."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from overlapstats.engine.solution import Solution
from overlapstats.estimates.formats import export, table_text
from overlapstats.estimates.words import against, interval_name
from overlapstats.joint.family import joint_pvalues
from overlapstats.support.inputs import Array, choice
from overlapstats.support.output import digits, p_text, plain

_PAGE_WIDTH = 72  # characters that fit between a LaTeX article's margins at 10 points, with two between columns
_STARS = (0.1, 0.05, 0.01)


class PaperTable(pd.DataFrame):  # type: ignore[misc]
    """A frame of text. Its exports escape every cell, and break a wide table into parts that fit a page."""

    @property
    def _constructor(self) -> type["PaperTable"]:
        return PaperTable

    def _parts(self) -> list[pd.DataFrame]:
        widths = [2 + max(map(len, map(str, [name, *cells]))) for name, cells in self.items()]
        names = 2 + max(map(len, map(str, [self.index.name, *self.index])))
        edges = [0]
        used = names
        for number, width in enumerate(widths):
            if used + width > _PAGE_WIDTH and number > edges[-1]:
                edges = [*edges, number]
                used = names
            used += width
        return [pd.DataFrame(self.iloc[:, a:b]).reset_index() for a, b in zip(edges, [*edges[1:], None], strict=True)]

    def to_text(self, format: str = "markdown") -> str:
        """The table as "markdown", "latex", "csv" or "json"."""
        parts = self._parts() if format in ("markdown", "latex") else [pd.DataFrame(self).reset_index()]
        return "\n".join(table_text(part, format, right_from=1) for part in parts)

    def to_latex(self, *arguments: object, **options: object) -> object:
        """Escaped tabulars that fit a page. With arguments it is pandas' own method."""
        return super().to_latex(*arguments, **options) if arguments or options else self.to_text("latex")

    def to_markdown(self, *arguments: object, **options: object) -> object:
        """Escaped tables that fit a page. With arguments it is pandas' own method."""
        return super().to_markdown(*arguments, **options) if arguments or options else self.to_text("markdown")

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the table to a .tex, .md, .csv or .json file."""
        return export(path, self.to_text)


def cells_of(solution: Solution, pvalues: Array | None, cells: str) -> list[str]:
    """Each entry's value, with its interval or with the stars of its p-value."""
    wants_stars = choice("cells", cells, ("intervals", "stars")) == "stars"
    figures = solution.figures
    precision = np.fmax(figures.standard_error, (figures.high - figures.low) / 8)
    found = []
    for i, numbers in enumerate(np.c_[figures.value, figures.low, figures.high]):
        value, low, high = digits(numbers, precision[i])
        if wants_stars:
            found.append(value + "*" * sum(pvalues is not None and pvalues[i] <= level for level in _STARS))
        else:
            found.append(f"{value} [{low}, {high}]" if low else value)
    return found


def paper_table(solution: Solution, cells: str) -> PaperTable:
    quantity = solution.question.quantity
    is_adjusted = quantity.entry == "model" and len(solution) > 1
    pvalues = joint_pvalues([solution]) if is_adjusted else solution.figures.pvalue
    name = plain(quantity.name + against(solution, "/", "-"))
    heading = name if cells == "stars" else f"{name} [{interval_name(solution.question)}]"
    columns = {heading: cells_of(solution, pvalues, cells)}
    if cells != "stars" and np.isfinite(pvalues).any():
        columns["adjusted p" if is_adjusted else "p"] = [p_text(each, "") for each in pvalues]
    return PaperTable(columns, pd.Index(list(map(plain, solution.names)), name=quantity.entry))
