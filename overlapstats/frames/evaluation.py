"""What `evaluate` returns."""

import html
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.estimate import Estimate
from overlapstats.flags import MIN_STEPS
from overlapstats.frames import describe
from overlapstats.frames.layout import Layout
from overlapstats.frames.page import sections
from overlapstats.frames.scores import Scores, score_models
from overlapstats.frames.source import InMemory, Source
from overlapstats.inputs import choice
from overlapstats.ledger import Family, FamilyAudit
from overlapstats.metrics import Metric
from overlapstats.multiple import ConfidenceSet, adjust_pvalues, bars_for, confidence_set
from overlapstats.multiple.confidence_set import MAX_MODELS
from overlapstats.output import write_text
from overlapstats.report.pages import write_page
from overlapstats.report.tables import table_text
from overlapstats.variance import Method

_FORMS = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}


def _records(scores: dict[str, Scores]) -> list[dict[str, Any]]:
    return [
        {"model": result.name, "metric": key, "baseline": result.baseline}
        | record
        | {"omitted": result.omitted, "naive_standard_error": result.naive_error}
        for key, each in scores.items()
        for estimate in filter(None, (each.own, each.differences))
        for result, record in zip(estimate.results, estimate.records(), strict=True)
    ]


def _frame(records: list[dict[str, Any]]) -> Any:
    return pd.DataFrame(records).assign(baseline=pd.Series([each["baseline"] for each in records], dtype=object))


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Every model's scores and differences from the baseline. Print it, or use `to_frame` or `report`."""

    _scores: dict[str, Scores]
    _layout: Layout
    _source: Source | None
    _metrics: dict[str, Metric]
    _method: Method
    _family: tuple[FamilyAudit, Any] | None = None

    @property
    def models(self) -> list[Any]:
        """The columns that were taken as models."""
        return list(self._layout.models)

    @property
    def scores(self) -> dict[str, Estimate]:
        """For each metric, the estimate of every model."""
        return {key: each.own for key, each in self._scores.items()}

    @property
    def differences(self) -> dict[str, Estimate]:
        """For each metric, the estimate of every other model minus the baseline."""
        return {key: each.differences for key, each in self._scores.items() if each.differences}

    @cached_property
    def confidence_sets(self) -> dict[str, ConfidenceSet]:
        """For each metric that has one, the 90% confidence set, on the rows that all models have."""
        found = {}
        for key, each in self._scores.items():
            usable = tuple(
                r for r in each.common.results if r.influence is not None and r.overlap.independent >= MIN_STEPS
            )
            if 1 < len(usable) <= MAX_MODELS and each.common.question.higher_is_better is not None:
                found[key] = confidence_set(replace(each.common, results=usable))
        return found

    @cached_property
    def _table(self) -> Any:
        table = _frame(_records(self._scores))
        paired, adjusted = table["baseline"].notna(), np.full(len(table), np.nan)
        bars, alpha = adjusted.copy(), 1 - next(iter(self.scores.values())).question.confidence_level
        has_null = table["metric"].map({key: each.own.question.null is not None for key, each in self._scores.items()})
        for family in (paired, ~paired & has_null):
            raw = table["pvalue"][family].to_numpy()
            adjusted[family], bars[family] = adjust_pvalues(raw), alpha * bars_for(raw, len(raw), "holm")
        if self._family:
            recorded = paired if paired.any() else ~paired
            adjusted[recorded], bars[recorded] = self._family[1][["adjusted_pvalue", "threshold"]].to_numpy().T
        sets = {(key, name): False for key, each in self.confidence_sets.items() for name in each.names}
        sets |= {(key, name): True for key, each in self.confidence_sets.items() for name in each.included}
        inside = [
            None if is_pair else sets.get((key, name))
            for is_pair, key, name in zip(paired, table["metric"], table["model"], strict=True)
        ]
        size = np.nan if self._source is None else self._source.summary.independent_labels
        return table.assign(
            adjusted_pvalue=adjusted,
            threshold=bars,
            in_confidence_set=pd.Series(inside, dtype=object),
            labels_effective_n=size,
        )

    def to_frame(self) -> Any:
        """One row per model and metric, and one per difference (where `baseline` is set), with the `Estimate` fields.

        `adjusted_pvalue` is Holm's over all differences, and separately over all tests of no skill.
        `effective_n` is the score's effective sample size, and `labels_effective_n` that of the labels.
        """
        return self._table.copy()

    def by(self, column: str, *, models: list[Any] | None = None) -> Any:
        """The same estimates within each "fold", "entity", forecast "step" or value of a column.

        These p-values are not adjusted. A group too short for an interval keeps its value and gets a flag.
        """
        if not isinstance(column, str):
            raise ValueError(f"column must be one name; got a {type(column).__name__}. Add it to the table first.")
        if not isinstance(self._source, InMemory):
            raise ValueError("by needs the rows in memory. Evaluate a table of predictions, or frame.compute().")
        layout, level = self._layout, next(iter(self.scores.values())).question.confidence_level
        if models is not None:
            layout = replace(
                layout,
                models={name: key for name, key in layout.models.items() if name in (*models, layout.baseline)},
            )
        records, title = [], f"by_{column}" if column in self._table else column
        for group, part in self._source.split(column, layout):
            found = {
                key: score_models(part, each, self._method, level, layout.baseline)
                for key, each in self._metrics.items()
            }
            records += [{title: group} | record for record in _records(found)]
        return _frame(records)

    def record(self, family: Family) -> "Evaluation":
        """Record each difference as a trial, or each score without a baseline. Return the family's verdict."""
        trials = [
            {
                "name": f"{one.names[0]}" + f" ({key})" * (len(self._scores) > 1),
                "result": one,
                "params": {"metric": key, "baseline": self._layout.baseline},
                "attempt": str(one.names[0]),
            }
            for key, each in self._scores.items()
            for one in (each.differences or each.own).each()
        ]
        audit, rows = family.judge(trials)
        note = f"p-values are adjusted for all {audit.n_trials:,} trials of family {audit.family}"
        return replace(self, _family=(audit, rows), _layout=replace(self._layout, notes=(*self._layout.notes, note)))

    def sentence(self) -> str:
        """The verdict on the first metric, as a sentence for a paper."""
        text = describe.verdict(next(iter(self._scores)), self._scores, self._table)
        return text + (f" The {self._layout.notes[-1]}." if self._family else "")

    def to_text(self, format: str = "markdown") -> str:
        """The rows of `to_frame` as "markdown", "latex", "csv" or "json"."""
        return table_text(self._table, format)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write `to_text` to a .md, .tex, .csv or .json file."""
        return write_text(path, self.to_text(_FORMS[choice("The file's ending", Path(path).suffix.lower(), _FORMS)]))

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page."""
        parts = sections(self._scores, self._table, self._layout, self._source, self._method, self.by)
        return write_page(path, "Model evaluation", parts)

    def __repr__(self) -> str:
        return describe.as_text(self._scores, self._table, self._layout, self._source)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
