"""What `evaluate` returns."""

import html
import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from overlapstats.estimates.estimate import Estimate
from overlapstats.estimates.formats import export, table_text
from overlapstats.estimates.paper import Style
from overlapstats.evaluation.answer import first_screen
from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.groups import across_table, contrast_table
from overlapstats.evaluation.printout import printout
from overlapstats.evaluation.ranking import pairs_table
from overlapstats.evaluation.sections import sections
from overlapstats.evaluation.tabulate import breakdown_table, paper_table, whole_table
from overlapstats.evaluation.verdicts import sentence
from overlapstats.ledger import Family, FamilyAudit
from overlapstats.multiple.confidence_set import ConfidenceSet
from overlapstats.multiple.winner import Winner
from overlapstats.report.html import write_page
from overlapstats.support.output import plain


class Evaluation:
    """Every model's scores and differences from the baseline. Print it, or use `to_frame` or `report`.

    Later edits to the table do not reach it, and it can be pickled.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def audit(self) -> FamilyAudit | None:
        """The audit of the family that it was recorded in, or None."""
        return self._findings.audit

    @property
    def models(self) -> list[Hashable]:
        """The names of the models."""
        return list(self._findings.parts[0].source.roles.models)

    @property
    def scores(self) -> dict[str, Estimate]:
        """For each metric, the estimate of every model. With several outcomes a key is "metric, outcome"."""
        return {each.key: Estimate(each.own) for each in self._findings.parts}

    @property
    def differences(self) -> dict[str, Estimate]:
        """For each metric, the estimate of every other model minus the baseline, or over it if `relative`."""
        return {each.key: Estimate(each.differences) for each in self._findings.parts if each.differences}

    @property
    def confidence_sets(self) -> dict[str, ConfidenceSet]:
        """For each metric that has one, the models that cannot be told from the best, at the verdict's level."""
        return {each.key: found for each, found in self._findings.best_sets.items() if found is not None}

    def to_frame(self) -> pd.DataFrame:
        """One row per model and metric, and one per difference (where `baseline` is set), with the `Estimate` fields.

        `against` says whether such a row is a "difference" or a "ratio".
        `adjusted_pvalue` allows for all the differences at once, and separately for all the tests of no skill.
        `effective_n` is the score's effective sample size, and `labels_effective_n` that of the labels.
        """
        return whole_table(self._findings)

    def by(self, column: str, *, models: list[Hashable] | None = None) -> pd.DataFrame:
        """The same estimates within each group, each with its own overlap.

        To ask whether groups differ, use `contrast`: one significant group beside one that is not does not show it.

        Args:
            column: "step" (the distance ahead), "year", "quarter", "month", "fold", "entity", or any column.
            models: Show only these, and the baseline. The adjustment still counts every model.

        Returns:
            The columns of `to_frame`, with the group first. P-values are adjusted over all groups and any other
            trials of the family, and each group has its own confidence set.
            A group too short for an interval keeps its value and gets a flag.
        """
        table = breakdown_table(self._findings.by(column), column)
        if models is None:
            return table
        return table[table["model"].isin([*models, self._findings.part(None).source.roles.baseline])].reset_index(
            drop=True
        )

    def contrast(self, column: str) -> pd.DataFrame:
        """Each group's score minus the first group's, with an interval and a test that they differ.

        Groups may follow one another, interleave in time or share dates.

        Args:
            column: What makes the groups, such as "year" or a column. The first group is the first in sorted order, or
                the first category.

        Returns:
            A row for each later group, model and metric, and one for each difference from the baseline.
            `adjusted_pvalue` allows for their number.
        """
        return contrast_table(self._findings.by(column), column)

    def across(self, column: str = "step") -> pd.DataFrame:
        """Whether each model beats the baseline in any group, and whether it does so in every group.

        Args:
            column: What makes the groups; by default the distance ahead.

        Returns:
            A row for each model and metric. `any_pvalue` is its best group's p-value and `every_pvalue` its weakest
            group's, each adjusted for all groups and models.
        """
        return across_table(self._findings.by(column))

    def table(
        self,
        by: str | Sequence[str] | None = None,
        cells: str = "intervals",
        *,
        adjusted: bool = True,
        decimals: int | None = None,
    ) -> pd.DataFrame:
        """A small frame of formatted cells for a paper, with `to_latex`, `to_markdown` and `export`.

        Args:
            by: What makes the groups, for a column each. With a baseline they hold differences or ratios. Of two
                names, such as `["variable", "step"]`, the first makes blocks of rows.
            cells: "intervals", or "stars" at 10%, 5% and 1%. The table's `note` says what those allow for.
            adjusted: Whether the stars allow for all the table's tests, or are each test's own.
            decimals: A fixed number of decimals, in place of as many as each interval supports.
        """
        groupings = () if by is None else (by,) if isinstance(by, str) else tuple(by)
        if len(groupings) > 2:
            raise ValueError(f"by takes one or two names; got {by!r}. Join columns into one first.")
        findings = self._findings
        if groupings:
            findings = findings.by(groupings if len(groupings) == 2 else groupings[0])
        return paper_table(findings, groupings, Style.of(cells, adjusted, decimals))

    def decide(self, model: Hashable, margin: float = 0, metric: str | None = None) -> str:
        """The first of "better", "no worse" and "worse" that holds against the baseline, or else "undecided".

        It allows for the other models and metrics, and for a family's other trials.

        Args:
            model: The model's name.
            margin: "no worse" rules out being worse by more than this. It is in the metric's units, or with
                `relative=True` a share, so that 0.02 is 2%.
            metric: A key of `scores`; by default the first.

        Examples:
            >>> import numpy as np
            >>> import overlapstats as ovs
            >>> y = np.random.default_rng(0).normal(size=300)
            >>> table = {"date": range(300), "y": y, "half": y / 2, "zero": 0.0}
            >>> ovs.evaluate(table, horizon=1, baseline="zero").decide("half")
            'better'
        """
        decisions = self._findings.decisions(self._findings.part(metric), margin)
        if model not in decisions:
            raise ValueError(f"model must be one of the tested models {list(decisions)[:20]}; got {model!r}.")
        return decisions[model]

    def leaderboard(self, metric: str | None = None, average: str = "arithmetic") -> pd.DataFrame:
        """The models from best to worst, with the best and the worst rank that the data allow each.

        Each pair is compared on the rows that both have, so a model gains nothing by skipping hard rows. A model's
        skill is the geometric mean of its ratios to all that it meets, itself included, over the baseline's. For a
        metric that is not a positive loss, it is the mean of its differences, less the baseline's.

        Args:
            metric: A key of `scores`; by default the first.
            average: "arithmetic" takes the ratio of two models' scores. "geometric" takes the geometric mean of their
                rows' ratios, which suits tasks of different sizes.

        Returns:
            A row for each model: `rank`, `best_rank` and `worst_rank`, which hold for all models at once; its skill's
            `value`, `low` and `high`; its mean `win_rate` against the others; and the `share` of the rows that it has.

        References:
            Mogstad, Romano, Shaikh and Wilhelm (2024). Inference for ranks with applications to mobility across
            neighbourhoods and academic achievement across countries.

        Examples:
            >>> import numpy as np
            >>> import overlapstats as ovs
            >>> y = np.random.default_rng(0).normal(size=300)
            >>> table = {"date": range(300), "y": y, "half": y / 2, "zero": 0.0}
            >>> ovs.evaluate(table, horizon=1, baseline="zero").leaderboard()[["model", "worst_rank", "value"]]
              model  worst_rank  value
            0  half           1   0.25
            1  zero           2   1.00
        """
        return self._findings.leaderboard(self._findings.part(metric), average)

    def pairs(self, metric: str | None = None, average: str = "arithmetic") -> pd.DataFrame:
        """Each model against each that ranks below it, on the rows that both have.

        Args:
            metric: A key of `scores`; by default the first.
            average: "arithmetic" or "geometric", for the ratio of scores or the geometric mean of the rows' ratios.

        Returns:
            A row for each `model` and `other`: their ratio, or for a metric that is not a positive loss their
            difference, with its limits, its p-value, that adjusted for all pairs by Holm's method, and their `n` rows.
        """
        return pairs_table(self._findings.ranking(self._findings.part(metric), average))

    def winner(self, metric: str | None = None) -> Winner:
        """The best-scoring model's value and interval, allowing for its having been chosen.

        Args:
            metric: A key of `scores`; by default the first.

        Returns:
            The `winner` of the differences from the baseline, or else of the scores. If the models cover different
            rows, it is the first on the leaderboard that can be tested, and without a baseline its value is its skill.
            With a family, the choice is taken to be among all of its trials.
        """
        return Winner(self._findings.winner(self._findings.part(metric)))

    def record(self, family: Family) -> Evaluation:
        """Record each difference as a trial, or each score if there is no baseline.

        Args:
            family: The ledger's family.

        Returns:
            This evaluation with the family's verdict, adjusted by Holm's method for all of its trials.
        """
        return Evaluation(self._findings.record(family))

    def sentence(self) -> str:
        """The verdict in words: in full on the first metric, and in brief on any others."""
        return sentence(self._findings)

    def to_text(self, format: str = "markdown") -> str:
        """The rows of `to_frame` as text.

        Args:
            format: "markdown", "latex", "csv" or "json".
        """
        return table_text(self.to_frame(), format)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the rows of `to_frame`. For a table that fits a page, use `table().export`.

        Args:
            path: A .md, .tex, .csv or .json file.
        """
        return export(path, self.to_text)

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> Path:
        """Write one self-contained HTML page: the decision first, and the working folded away below it.

        Args:
            path: The file.
            title: The page's heading.
        """
        return write_report(self._findings, path, title)

    def __repr__(self) -> str:
        return printout(self._findings)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def write_report(findings: Findings, path: str | os.PathLike[str], title: str | None, remark: str = "") -> Path:
    answer = {"Verdict": first_screen(findings, remark)}
    return write_page(path, plain(title or "Model evaluation"), answer, folded=sections(findings))


def findings_of(evaluation: object) -> Findings:
    """What lies behind an evaluation that the user passed."""
    if not isinstance(evaluation, Evaluation):
        raise ValueError(f"evaluation must be what evaluate returned; got a {type(evaluation).__name__}.")
    return evaluation._findings
