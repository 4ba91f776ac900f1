"""A task's rows, wherever they are, and the solutions for its models."""

import copy
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from overlapstats.engine.question import Quantity, Question, Sampling
from overlapstats.engine.reduce import fits_of
from overlapstats.engine.solution import Solution
from overlapstats.evaluation.cluster import OnCluster
from overlapstats.evaluation.partition import ModelSums, Partition, Reduction, TableFacts
from overlapstats.labels import Labels
from overlapstats.labels.timeline import Span, Timeline
from overlapstats.metrics import Metric
from overlapstats.metrics.losses import adjusted_squared_error
from overlapstats.rows.history import read_history
from overlapstats.rows.outputs import Lacks, Scoring, Seen, choose_outputs, classes_in, is_other_class
from overlapstats.rows.scales import Scales, left_out
from overlapstats.scoring.scores import nested_question
from overlapstats.support.inputs import Array, Column, Table
from overlapstats.support.output import listed
from overlapstats.tables.partitioned import Partitioned
from overlapstats.tables.roles import Task
from overlapstats.variance import AcrossEntities, Method

_NESTED = "adjusted mse"  # the key of the sums for Clark and West's test


@dataclass(frozen=True)
class Settings:
    """The arguments of `evaluate` that are not about columns."""

    method: Method | None
    confidence_level: float
    relative: bool
    omit: bool
    calendar: Column | None
    seasonality: int
    nested: bool


@dataclass(frozen=True, eq=False)
class Scores:
    """One metric's solutions: each model's own, against the baseline, and on the rows that all models have.

    In a breakdown each has an entry for every group and model, and `groups` names the groups.

    Attributes:
        n_entities: How many the table has, if it names them and this is no breakdown.
        notes: The series that were left out for lack of a scale.
    """

    metric: str
    source: Source
    own: Solution
    differences: Solution | None
    common: Solution
    timeline: Timeline
    n_entities: int | None
    notes: tuple[str, ...]

    @property
    def groups(self) -> pd.Index:
        return self.timeline.groups

    @property
    def tested(self) -> Solution:
        return self.differences or self.own

    @cached_property
    def shown(self) -> Solution:
        """What a verdict speaks of. A baseline with no value, as a constant has no correlation, says nothing."""
        is_baseline = np.array([name == self.source.roles.baseline for name in self.own.entries.name])
        return self.tested if np.isfinite(self.own.figures.value[is_baseline]).any() else self.own

    @property
    def is_even(self) -> bool:
        """Whether all the models that have any rows have the same ones."""
        counts = self.own.entries.n
        return bool(((counts == self.common.entries.n) | (counts == 0)).all())

    @property
    def solutions(self) -> list[Solution]:
        return [self.own] if self.differences is None else [self.own, self.differences]

    @property
    def key(self) -> str:
        outcome = self.source.roles.outcome
        return self.metric if outcome is None else f"{self.metric}, {outcome}"


class Source:
    """Attributes:
    rows: The one partition in memory, or those on a cluster.
    notes: What was assumed of the table, and what was passed over.
    """

    def __init__(self, task: Task, settings: Settings, train: Column | Table | None, labels: Labels | None) -> None:
        if task.roles.baseline in task.roles.empty:
            raise ValueError(f"baseline {task.roles.baseline!r} has no values. Fill it in, or name another.")
        self.roles = task.roles
        self.notes = list(task.roles.notes)
        self._settings = settings
        self._frame = task.frame
        self.scorings = {key: self._scoring(metric) for key, metric in task.metrics.items()}
        keys = task.roles.keys
        scaled = [metric for metric in task.metrics.values() if metric.reads.scale_power]
        names = {
            "y": [task.roles.y],
            "time": [keys.timing.real_end or keys.end, keys.time],
            "entity": list(keys.entity),
        }
        scales = None
        if scaled:
            history = read_history(train, scaled[0], names, index_is_time=keys.timing.ahead is not None)
            target = keys.end or keys.time
            is_dated = target is not None and history.clock is not None and history.clock.dated
            scales = Scales.of(history, settings.seasonality, task.frame.distinct(target)[target] if is_dated else None)
        by_row = getattr(settings.method, "of_rows", False) and keys.timing.folds is None
        facts = TableFacts(settings.omit, by_row, settings.calendar, scales)
        self.rows: Partition | OnCluster
        if isinstance(task.frame, Partitioned):
            self.rows = OnCluster(task.frame, task.roles, facts)
        else:
            self.rows = Partition(task.frame, task.roles, facts, None if keys.clusters else labels)

    @cached_property
    def _classes(self) -> Array:
        return classes_in(self._frame.distinct(self.roles.y)[self.roles.y])

    def _other_classes(self, actual: Array) -> Array:
        roles = self.roles
        columns = [roles.stacking.value] if roles.stacking else [each.point for each in roles.models.values()]
        is_other = partial(is_other_class, actual)
        found = [self._frame.distinct(name)[name] for name in columns if self._frame.any(name, is_other)]
        return np.unique([value for values in found for value in values[is_other(values)]]).astype(float)

    def _scoring(self, metric: Metric) -> Scoring:
        """In a long table each model sends what it likes. One that lacks what a metric reads does not stop the rest."""
        roles = self.roles
        if roles.keys.clusters and metric.unit == "step":
            raise ValueError(
                f"over={roles.keys.over!r} needs a metric of rows; {metric.name} is of whole dates. Use over='time'."
            )
        models = dict(roles.models)
        while True:
            try:
                scoring = choose_outputs(metric, models, Seen(lambda: self._classes, self._other_classes))
                break
            except Lacks as lack:
                sent = models[lack.model].tables.get(metric.reads.outputs, {})
                sends_others = roles.stacking is not None and len(sent) < 2  # a lone quantile is a median
                if not sends_others or len(models) == 1 or lack.model == roles.baseline:
                    raise
                del models[lack.model]
        lacking = [name for name in roles.models if name not in models]
        if not lacking:
            return scoring
        self.notes.append(f"no {metric.name}, for lack of the outputs that it reads: {listed(lacking, 6)}")
        example = next(iter(scoring.columns.values()))
        nothing = [None] * len(example) if isinstance(example, list) else None
        columns = {name: scoring.columns.get(name, nothing) for name in roles.models}
        return replace(scoring, columns=columns, lacking=frozenset(lacking))  # type: ignore[arg-type]

    def question(self, quantity: Quantity, by_row: bool = False) -> Question:
        roles = self.roles
        timing = roles.keys.timing
        method = self._settings.method
        question = Question.of(quantity, method, self._settings.confidence_level)
        if timing.folds:
            question = timing.folds.ask(question, method, "equal" if roles.weights is None else "given")
        elif roles.keys.clusters:
            question = replace(question, method=method or AcrossEntities(), sampling=Sampling(str(roles.keys.over)))
        else:
            sampling = Sampling(one_series=timing.one_series, is_shifted=timing.real_start is not None)
            question = replace(question, sampling=sampling)
        n_models = max(len(roles.models) - (roles.baseline is not None), 1)
        return replace(question, sampling=replace(question.sampling, by_row=by_row, n_models=n_models))

    def _differences(self, metric: Metric, sums: ModelSums, spans: list[Span], by_row: bool) -> Solution | None:
        baseline = self.roles.baseline
        # A metric with a target, such as bias, has no better side, so its difference says nothing.
        if baseline is None or len(self.roles.models) == 1 or metric.has_target:
            return None
        is_relative = self._settings.relative and (metric.bounds[0] >= 0 or len(self.scorings) == 1)
        question = self.question(Quantity.of(metric, "ratio" if is_relative else "difference"), by_row)
        if self._settings.nested:
            question = nested_question(metric, question)
        found = Solution.of(fits_of(metric, question, sums.against(baseline), spans))
        return found.take(np.array([name != baseline for name in found.names]))

    def _scores(self, key: str, reduction: Reduction, spans: list[Span]) -> Scores:
        metric = self.scorings[key].metric
        timeline = reduction.timeline
        screens = reduction.screens
        sums = reduction.sums.pop(key)
        by_row = self.rows.facts.splits_steps(metric) and len(timeline.step) < timeline.n_rows
        spans = timeline.by_row().spans() if by_row else spans

        def screened(found: Solution) -> Solution:
            if screens is None:
                return found
            found = found.flagged("probable-leak", np.array([name in screens.leaks for name in found.names]))
            return found.flagged(
                "few-series", screens.dominated(metric, len(self.roles.models))[found.entries.position]
            )

        differences = self._differences(metric, reduction.sums.get(_NESTED, sums), spans, by_row)
        quantity = Quantity.of(metric)
        if quantity.given and quantity.higher_is_better is False and self.roles.baseline is not None:
            quantity = replace(quantity, null=None)  # losses are tested against their baseline, and not against zero
        question = self.question(quantity, by_row)
        # Each block is let go once it is used, since for one long series it is as large as the input.
        blocks = (sums.own.pop(0) for _ in range(len(sums.own)))
        own = screened(Solution.of(fits_of(metric, question, blocks, spans)))
        common = screened(Solution.of(fits_of(metric, question, sums.common, spans))) if sums.common else own
        n_entities = None if screens is None or screens.errors is None else len(screens.errors)
        unscaled = reduction.unscaled if metric.reads.scale_power else []
        notes = left_out(unscaled, may_omit=bool(own.entries.n.any()))
        return Scores(key, self, own, differences and screened(differences), common, timeline, n_entities, notes)

    def narrowed(self, key: str, model: Hashable, relative: bool) -> Source:
        """For one metric, and one model with its baseline."""
        scoring = self.scorings[key]
        columns = {name: scoring.columns[name] for name in (model, self.roles.baseline)}
        source = copy.copy(self)
        source.scorings = {key: replace(scoring, columns=columns)}
        source._settings = replace(self._settings, relative=relative)
        return source

    def score(self, by: Hashable = None) -> list[Scores]:
        """Every metric's solutions, as a whole or within each group."""
        scorings = dict(self.scorings)
        if self._settings.nested and "mse" in scorings:
            plain = scorings["mse"]
            adjusted = replace(plain.metric, sums=adjusted_squared_error)
            scorings[_NESTED] = replace(plain, metric=adjusted, smaller=plain.columns[self.roles.baseline])
        reduction = self.rows.reduce(scorings, by)
        spans = reduction.timeline.spans()
        return [self._scores(key, reduction, spans) for key in self.scorings]
