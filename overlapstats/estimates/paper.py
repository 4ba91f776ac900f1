"""A small table of formatted cells, for a paper."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from overlapstats.engine.question import BY_OUTCOME, Question
from overlapstats.engine.solution import Solution
from overlapstats.estimates.formats import export, note_text, table_text
from overlapstats.estimates.words import against, interval_name
from overlapstats.joint.family import joint_pvalues
from overlapstats.support.inputs import Array, choice, whole
from overlapstats.support.output import digits, p_text, plain

_PAGE_WIDTH = 72  # characters that fit between a LaTeX article's margins at 10 points, with two between columns
_CONSTANTS = ("const", "Intercept")  # as statsmodels names the intercept
_STARS = (0.1, 0.05, 0.01)


class PaperTable(pd.DataFrame):  # type: ignore[misc]
    """A frame of text. Its exports escape every cell, and break a wide table into parts that fit a page."""

    _metadata: ClassVar[list[str]] = ["note"]
    note = ""

    def __repr__(self) -> str:
        return f"{self.to_string()}\n{self.note}".rstrip()

    @property
    def _constructor(self) -> type[PaperTable]:
        return PaperTable

    def _parts(self) -> list[pd.DataFrame]:
        widths = [2 + max(map(len, map(str, [name, *cells]))) for name, cells in self.items()]
        levels = map(self.index.get_level_values, range(self.index.nlevels))
        names = sum(2 + max(map(len, map(str, [level.name, *level]))) for level in levels)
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
        if format not in ("markdown", "latex"):
            return table_text(pd.DataFrame(self).reset_index(), format)
        parts = [table_text(part, format, right_from=self.index.nlevels) for part in self._parts()]
        return "\n".join([*parts, note_text(self.note, format)] if self.note else parts)

    def to_latex(self, *arguments: object, **options: object) -> object:
        """Escaped tabulars that fit a page. With arguments it is pandas' own method."""
        return super().to_latex(*arguments, **options) if arguments or options else self.to_text("latex")

    def to_markdown(self, *arguments: object, **options: object) -> object:
        """Escaped tables that fit a page. With arguments it is pandas' own method."""
        return super().to_markdown(*arguments, **options) if arguments or options else self.to_text("markdown")

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the table to a .tex, .md, .csv or .json file."""
        return export(path, self.to_text)


@dataclass(frozen=True)
class Style:
    """How a table's cells are written."""

    has_stars: bool
    adjusted: bool
    decimals: int | None

    @classmethod
    def of(cls, cells: str, adjusted: bool = True, decimals: int | None = None) -> Style:
        has_stars = choice("cells", cells, ("intervals", "stars")) == "stars"
        return cls(has_stars, adjusted, None if decimals is None else whole("decimals", decimals, 0, 15))

    def numbers(self, values: Array, precision: float) -> list[str]:
        if self.decimals is None:
            return digits(values, precision)
        return ["" if np.isnan(value) else f"{value:z,.{self.decimals}f}" for value in values]

    def cells(self, solution: Solution, pvalues: Array) -> list[str]:
        """Each entry's value, with its interval or with the stars of its p-value."""
        figures = solution.figures
        precision = np.fmax(figures.standard_error, (figures.high - figures.low) / 8)
        found = []
        for i, numbers in enumerate(np.c_[figures.value, figures.low, figures.high]):
            value, low, high = self.numbers(numbers, precision[i])
            if self.has_stars:
                found.append(value + "*" * sum(pvalues[i] <= level for level in _STARS))
            else:
                found.append(f"{value} [{low}, {high}]" if low else value)
        return found

    def noted(self, table: pd.DataFrame, questions: list[Question], tests: str) -> PaperTable:
        """With a note on its stars, if it has any. `tests` are those that its p-values are adjusted for."""
        found = PaperTable(table)
        if self.has_stars:
            question = questions[0]
            kinds = dict.fromkeys("two-sided" if each.alternative == "two-sided" else "one-sided" for each in questions)
            sides = " or ".join(kinds)
            test = f"{sides} Clark-West p-values" if question.quantity.nested else f"{sides} p-values"
            dependence = "dependence through time" if question.in_time else "no dependence"
            allows = f"and for {tests}" if tests else "but not for the number of tests"
            found.note = f"*, ** and *** mark {test} of 10%, 5% and 1%. They allow for {dependence}, {allows}."
        return found


def paper_table(solution: Solution, style: Style) -> PaperTable:
    quantity = solution.question.quantity
    is_adjusted = style.adjusted and quantity.entry == "model" and len(solution) > 1
    pvalues = joint_pvalues([solution]) if is_adjusted else solution.figures.pvalue
    name = plain(quantity.name + against(solution, "/", "-"))
    heading = name if style.has_stars else f"{name} [{interval_name(solution.question)}]"
    columns = {heading: style.cells(solution, pvalues)}
    if not style.has_stars and np.isfinite(pvalues).any():
        columns["adjusted p" if is_adjusted else "p"] = [p_text(each, "") for each in pvalues]
    table = pd.DataFrame(columns, pd.Index(list(map(plain, solution.names)), name=quantity.entry))
    return style.noted(table, [solution.question], f"all {len(solution):,} models" if is_adjusted else "")


def regressions_table(regressions: list[tuple[str, Solution]], style: Style) -> PaperTable:
    """A column for each regression, or for each of its outcomes."""
    columns: dict[str, dict[str, str]] = {}
    footers: dict[str, dict[str, str]] = {}
    for heading, solution in regressions:
        entry = solution.question.quantity.entry
        if entry not in ("coefficient", BY_OUTCOME) or heading in columns:
            raise ValueError(f"beside needs regressions with distinct names; {heading!r} is not one.")
        entries = solution.entries
        for row, cell in enumerate(style.cells(solution, solution.figures.pvalue)):
            column, name = heading, entries.name[row]
            if entry == BY_OUTCOME:
                outcome, name = name
                column = outcome if len(regressions) == 1 else f"{heading} {outcome}"
            columns.setdefault(plain(column), {})["intercept" if name in _CONSTANTS else plain(name)] = cell
            r_squared = style.numbers(entries.r_squared[[row]], precision=0.05)[0]
            footers[plain(column)] = {"R-squared": r_squared, "rows": f"{entries.n[row]:,}"}
    coefficients = list(dict.fromkeys(name for cells in columns.values() for name in cells))
    table = pd.concat([pd.DataFrame(columns, coefficients), pd.DataFrame(footers)]).fillna("")
    return style.noted(table.rename_axis("coefficient"), [solution.question for _, solution in regressions], "")
