"""What `evaluate` returns."""

import html
import os
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from overlapstats.evaluation.groups import across_table, contrast_table
from overlapstats.evaluation.source import Scores, Source
from overlapstats.evaluation.tabulate import Adjusted, adjust, rows_of, set_of, sets_by_group
from overlapstats.inference.estimate import Estimate
from overlapstats.multiple import ConfidenceSet, Winner
from overlapstats.multiple.winner import choose
from overlapstats.support.inputs import choice

if TYPE_CHECKING:
    from overlapstats.ledger import Family, FamilyAudit


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Every model's scores and differences from the baseline. Print it, or use `to_frame` or `report`.

    Attributes:
        audit: The audit of the family that it was recorded in, or None.
    """

    parts: list[Scores]
    audit: "FamilyAudit | None" = None
    _by_family: dict[Estimate, Adjusted] = field(default_factory=dict)
    _breakdowns: dict[Hashable, list[Scores]] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(each.source for each in self.parts))

    @property
    def models(self) -> list[Hashable]:
        """The names of the models."""
        return list(self.parts[0].source.layout.models)

    @property
    def scores(self) -> dict[str, Estimate]:
        """For each metric, the estimate of every model. With several outcomes a key is "metric, outcome"."""
        return {each.key: each.own for each in self.parts}

    @property
    def differences(self) -> dict[str, Estimate]:
        """For each metric, the estimate of every other model minus the baseline, or over it if `relative`."""
        return {each.key: each.differences for each in self.parts if each.differences}

    @cached_property
    def confidence_sets(self) -> dict[str, ConfidenceSet]:
        """For each metric that has one, the models that cannot be told from the best, at the verdict's level."""
        sets = {each.key: set_of(each, self.adjusted) for each in self.parts}
        return {key: each for key, each in sets.items() if each is not None}

    @cached_property
    def adjusted(self) -> dict[Estimate, Adjusted]:
        return adjust(self.parts) | self._by_family

    @cached_property
    def rows(self) -> dict[Estimate, pd.DataFrame]:
        """Each estimate's rows of `to_frame`."""
        found = {}
        for each in self.parts:
            in_time = each.own.question.over == "time" and not each.own.question.of_folds
            size = each.source.timeline.independent_labels if in_time else np.nan
            for estimate in filter(None, (each.own, each.differences)):
                rows = rows_of(each, estimate, self.adjusted.get(estimate), {0: self.confidence_sets.get(each.key)})
                found[estimate] = rows.assign(labels_effective_n=size)
        return found

    def to_frame(self) -> pd.DataFrame:
        """One row per model and metric, and one per difference (where `baseline` is set), with the `Estimate` fields.

        `adjusted_pvalue` allows for all the differences at once, and separately for all the tests of no skill.
        `effective_n` is the score's effective sample size, and `labels_effective_n` that of the labels.
        """
        return pd.concat(self.rows.values(), ignore_index=True)

    def breakdown(self, column: Hashable) -> list[Scores]:
        if not isinstance(column, str):
            raise ValueError(f"column must be one name; got a {type(column).__name__}. Add it to the table first.")
        if self.parts[0].own.question.of_folds:
            raise ValueError("by needs a table of predictions; each row of this one is a whole fold.")
        if column not in self._breakdowns:
            self._breakdowns[column] = [scores for source in self.sources for scores in source.score(column)]
        return self._breakdowns[column]

    def by(self, column: str, *, models: list[Hashable] | None = None) -> pd.DataFrame:
        """The same estimates within each group, each with its own overlap.

        To ask whether groups differ, use `contrast`: one significant group beside one that is not does not show it.

        Args:
            column: "step" (the distance ahead), "year", "quarter", "month", "fold", "entity", or any column.
            models: Show only these, and the baseline. The adjustment still counts every model.

        Returns:
            The columns of `to_frame`, with the group first. P-values are adjusted over all groups, and each group has
            its own confidence set. A group too short for an interval keeps its value and gets a flag.
        """
        parts = self.breakdown(column)
        adjusted, frames, order = adjust(parts), [], []
        for each in parts:
            assert each.groups is not None
            sets = sets_by_group(each, adjusted)
            for estimate in filter(None, (each.own, each.differences)):
                frame = rows_of(each, estimate, adjusted.get(estimate), sets)
                groups = each.groups.take(estimate.entries.group)
                frame.insert(0, f"by_{column}" if column in frame else column, np.asarray(groups))
                frames.append(frame)
                order.append(estimate.entries.group)
        table = pd.concat(frames, ignore_index=True).take(np.argsort(np.concatenate(order), kind="stable"))
        if models is not None:
            table = table[table["model"].isin([*models, parts[0].source.layout.baseline])]
        return table.reset_index(drop=True)

    def contrast(self, column: str) -> pd.DataFrame:
        """Each group's score minus the first group's, with an interval and a test that they differ.

        Groups may follow one another, interleave in time or share dates.

        Args:
            column: As in `by`. The first group is the first in sorted order, or the first category.

        Returns:
            A row for each later group, model and metric, and one for each difference from the baseline.
            `adjusted_pvalue` allows for their number.
        """
        return contrast_table(self.breakdown(column), column)

    def across(self, column: str = "step") -> pd.DataFrame:
        """Whether each model beats the baseline in any group, and whether it does so in every group.

        Args:
            column: As in `by`; by default the distance ahead.

        Returns:
            A row for each model and metric. `any_pvalue` is its best group's, adjusted for all groups and models.
            `every_pvalue` is its weakest group's, one-sided, and is not adjusted for the number of models.
        """
        return across_table(self.breakdown(column))

    def table(self, by: str | None = None, cells: str = "intervals") -> pd.DataFrame:
        """A small frame of formatted cells for a paper, with `to_latex`, `to_markdown` and `export`.

        Args:
            by: As in `by`, for a column per group. Its cells are the differences or ratios, if there is a baseline.
            cells: "intervals", or "stars" for adjusted p-values of 10%, 5% and 1%.
        """
        from overlapstats.report.paper import of_evaluation

        return of_evaluation(self, by, cells)

    def winner(self, metric: str | None = None) -> Winner:
        """The best-scoring model's value and interval, allowing for its having been chosen.

        Args:
            metric: A key of `scores`; by default the first.

        Returns:
            The `winner` of the differences from the baseline, or else of the scores on the rows that all models have.
            With a family, the choice is taken to be among all of its trials.
        """
        scores = {each.key: each for each in self.parts}[choice("metric", metric or self.parts[0].key, self.scores)]
        candidates = scores.differences or scores.common
        n_trials = max(len(candidates.entries), 0 if self.audit is None else self.audit.n_trials)
        adjusted = self.adjusted.get(candidates)
        return choose(candidates, n_trials, None if adjusted is None else adjusted.pvalues)

    def record(self, family: "Family") -> "Evaluation":
        """Record each difference as a trial, or each score if there is no baseline.

        Args:
            family: The ledger's family.

        Returns:
            This evaluation with the family's verdict, adjusted by Holm's method for all of its trials.
        """
        trials = [
            {
                "name": f"{one.names[0]} ({each.key})" if len(self.parts) > 1 else str(one.names[0]),
                "result": one,
                "params": {"metric": each.key, "baseline": each.source.layout.baseline},
                "attempt": str(one.names[0]),  # the name changes when a metric is added, but the attempt does not
            }
            for each in self.parts
            for one in each.tested
        ]
        audit, rows = family.judge(trials)
        edges = np.cumsum([len(each.tested.entries) for each in self.parts])[:-1]
        columns = (np.split(rows[name].to_numpy(), edges) for name in ("adjusted_pvalue", "threshold"))
        adjusted = dict(zip((each.tested for each in self.parts), map(Adjusted, *columns), strict=True))
        return replace(self, audit=audit, _by_family=adjusted)

    def sentence(self) -> str:
        """The verdict on the first metric, as a sentence for a paper."""
        from overlapstats.report.verdicts import verdict

        return verdict(self, self.parts[0])

    def to_text(self, format: str = "markdown") -> str:
        """The rows of `to_frame` as text.

        Args:
            format: "markdown", "latex", "csv" or "json".
        """
        from overlapstats.report.tables import table_text

        return table_text(self.to_frame(), format)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the rows of `to_frame`. For a table that fits a page, use `table().export`.

        Args:
            path: A .md, .tex, .csv or .json file.
        """
        from overlapstats.report.tables import export

        return export(path, self.to_text)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page for a reviewer.

        Args:
            path: The file.
        """
        from overlapstats.report.html import write_page
        from overlapstats.report.sections import sections

        return write_page(path, "Model evaluation", sections(self))

    def __repr__(self) -> str:
        from overlapstats.report.summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
