"""What `overlapstats evaluate` can show of an evaluation."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from overlapstats.evaluation.result import Evaluation, findings_of
from overlapstats.evaluation.summary import breakdown_text, leaderboard_text
from overlapstats.support.output import text_table


@dataclass(frozen=True)
class View:
    """The options of the same names."""

    by: list[str]
    contrast: str | None
    across: bool
    table: str | None
    adjusted: bool
    decimals: int | None
    leaderboard: bool
    average: str

    def __post_init__(self) -> None:
        chosen = {"--leaderboard": self.leaderboard, "--table": self.table, "--contrast": self.contrast}
        flags = [flag for flag, is_set in (chosen | {"--across": self.across}).items() if is_set]
        if self.by and (self.leaderboard or self.contrast):
            flags.append("--by")
        if len(flags) > 1:
            raise ValueError(f"{' and '.join(flags)} each print a table of their own. Give one of them.")

    def of(self, found: Evaluation) -> tuple[object, pd.DataFrame]:
        """What a terminal shows, and the rows for the other formats."""
        if self.leaderboard:
            return leaderboard_text(findings_of(found), None, self.average), found.leaderboard(average=self.average)
        if self.table:
            table = found.table(self.by or None, self.table, adjusted=self.adjusted, decimals=self.decimals)
            return f"{text_table(table.reset_index().to_dict('records'))}\n{table.note}".rstrip(), table
        if self.contrast:
            rows = found.contrast(self.contrast)
        elif self.across:
            rows = found.across(*self.by)
        elif self.by:
            rows = found.by(*self.by)
        else:
            return found, found.to_frame()
        return breakdown_text(rows), rows


def model_named(found: Evaluation, text: str) -> Hashable:
    """A typed file may name its models by numbers."""
    return next((name for name in found.models if str(name) == text), text)
