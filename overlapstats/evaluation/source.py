"""A task's rows, wherever they are, and the estimates of its models."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.evaluation.cluster import OnCluster
from overlapstats.evaluation.partition import ModelSums, Partition, Reading, Reduction, Whole
from overlapstats.inference.engine import Estimator, estimate_sums, wants_rows
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.folds import name_method
from overlapstats.inference.forecasts import choose_outputs, classes_in
from overlapstats.inference.question import Question, find_method
from overlapstats.inference.scales import Scales
from overlapstats.labels import Labels
from overlapstats.labels.timeline import Span, Timeline
from overlapstats.metrics import Metric
from overlapstats.support.inputs import Array
from overlapstats.tables.layout import Task
from overlapstats.tables.partitioned import Partitioned
from overlapstats.variance import AcrossEntities, Method


@dataclass(frozen=True)
class Settings:
    """The arguments of `evaluate` that are not about columns."""

    method: Method | None
    confidence_level: float
    relative: bool
    omit: bool
    calendar: Any
    train: Any
    seasonality: int


@dataclass(frozen=True)
class Scores:
    """One metric's estimates: each model's own, against the baseline, and on the rows that all models have.

    In a breakdown each has an entry for every group and model, and `groups` names the groups.
    """

    metric: str
    source: "Source"
    own: Estimate
    differences: Estimate | None
    common: Estimate
    groups: pd.Index | None = None

    @property
    def tested(self) -> Estimate:
        return self.differences or self.own

    @property
    def key(self) -> str:
        outcome = self.source.layout.outcome
        return self.metric if outcome is None else f"{self.metric}, {outcome}"


def _flagged(estimate: Estimate, flag: str, where: Array | bool) -> Estimate:
    if not np.any(where):
        return estimate
    raised = estimate.entries.raised.copy()
    for row in np.flatnonzero(np.broadcast_to(where, raised.shape)):
        raised[row] += (flag,)
    return replace(estimate, entries=replace(estimate.entries, raised=raised))


class Source:
    """Attributes:
    rows: The one partition in memory, or those on a cluster.
    timeline: The labels' counts, once the rows have been scored as a whole.
    n_entities: Known from then on too.
    """

    def __init__(self, task: Task, settings: Settings, labels: Labels | None = None) -> None:
        self.layout, self.settings, frame = task.layout, settings, task.frame
        layout = self.layout

        @cache
        def classes() -> Array:
            return classes_in(frame.distinct(layout.y)[layout.y])

        self._readings = {key: self._reading(metric, classes) for key, metric in task.metrics.items()}
        scales = None
        if scaled := [metric for metric in task.metrics.values() if metric.scale_power]:
            names = {
                "y": [layout.y],
                "time": [layout.known_end or layout.end, layout.time],
                "entity": list(layout.entity),
            }
            scales = Scales.of(settings.train, settings.seasonality, scaled[0], names)
        whole = Whole(settings.omit, settings.calendar, scales)
        self.rows: Partition | OnCluster = (
            OnCluster(frame, layout, whole)
            if isinstance(frame, Partitioned)
            else Partition(frame, layout, whole, None if layout.clusters else labels)
        )
        self.timeline: Timeline
        self.n_entities: int | None = None

    def _reading(self, metric: Metric, classes: Any) -> Reading:
        if self.layout.clusters and metric.unit == "step":
            raise ValueError(
                f"over={self.layout.over!r} needs a metric of rows; {metric.name} is of whole dates. Use over='time'."
            )
        metric, columns, levels = choose_outputs(metric, self.layout.models, classes)
        return Reading(metric, columns, levels, wants_rows(self._question(metric)) and not self.layout.folds)

    def _question(self, metric: Metric) -> Question:
        layout, method = self.layout, self.settings.method
        question = Question(metric, confidence_level=self.settings.confidence_level, one_series=layout.one_series)
        if layout.folds:
            return layout.folds.ask(question, method, "equal" if layout.weights is None else "given")
        if layout.clusters:
            return replace(
                question, method=AcrossEntities() if method is None else find_method(method), over=str(layout.over)
            )
        return replace(question, method=find_method(method))

    def _estimates(self, question: Question, sums: ModelSums, spans: list[Span]) -> list[Estimate | None]:
        baseline = self.layout.baseline
        own, paired = Estimator(question, spans), None
        # A metric with a target, such as bias, has no better side, so its difference says nothing.
        if baseline is not None and len(self.layout.models) > 1 and not question.metric.has_target:
            relative = self.settings.relative and (question.metric.bounds[0] >= 0 or len(self._readings) == 1)
            paired = Estimator(replace(question, against="ratio" if relative else "difference"), spans)
        base = None if paired is None or sums.paired else sums.baseline(baseline)
        while sums.own:  # each block is let go once used, since for one long series it is as large as the input
            own.add(block := sums.own.pop(0))
            if paired:
                paired.add(sums.paired.pop(0) if base is None else block.against(base))  # type: ignore[union-attr]
        differences = paired.estimate() if paired else None
        if differences:
            differences = differences.take(np.array([name != baseline for name in differences.names]))
        return [own.estimate(), differences, estimate_sums(question, sums.common, spans) if sums.common else None]

    def _annotated(self, estimate: Estimate, reduction: Reduction) -> Estimate:
        if self.layout.folds:
            estimate = name_method(estimate, "equal" if self.layout.weights is None else "given")
        if screens := reduction.screens:
            estimate = _flagged(estimate, "probable-leak", np.array([name in screens.leaks for name in estimate.names]))
            estimate = _flagged(estimate, "few-series", screens.is_dominated(estimate.question.metric))
        return estimate

    def score(self, by: Hashable = None) -> list[Scores]:
        """Every metric's estimates, as a whole or within each group."""
        reduction, found = self.rows.reduce(self._readings, by), []
        timeline = reduction.timeline
        if reduction.screens:
            self.timeline = timeline
            self.n_entities = None if reduction.screens.errors is None else len(reduction.screens.errors)
        spans = timeline.spans()
        for key, reading in self._readings.items():
            by_row = reading.by_row and len(timeline.step) < timeline.n_rows
            question = replace(self._question(reading.metric), by_row=by_row)
            estimates = self._estimates(
                question, reduction.sums.pop(key), timeline.by_row().spans() if by_row else spans
            )
            own, differences, common = (each and self._annotated(each, reduction) for each in estimates)
            assert own is not None
            found.append(Scores(key, self, own, differences, common or own, timeline.groups))
        return found
