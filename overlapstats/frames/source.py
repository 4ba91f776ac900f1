"""The rows under evaluation, wherever they are."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from overlapstats.frames.layout import Layout, Table, column
from overlapstats.frames.reduction import ModelSums, empty_models, read_data, reduce_models
from overlapstats.inputs import Array
from overlapstats.labels import Labels
from overlapstats.metrics import Metric
from overlapstats.scoring.data import Data
from overlapstats.steps import Overlap


@dataclass(frozen=True)
class Summary:
    """`independent_labels` is the labels' effective sample size, from their overlap alone."""

    rows: int
    overlap: Overlap
    entities: int | None
    lengths: tuple[int, int]
    independent_labels: float


class Source(Protocol):
    @property
    def summary(self) -> Summary: ...

    def sums(self, metric: Metric) -> Iterator[ModelSums]: ...


@dataclass(frozen=True, eq=False)
class InMemory:
    table: Table
    layout: Layout
    labels: Labels
    nan_policy: str

    @cached_property
    def data(self) -> Data:
        return read_data(self.table, self.layout, self.labels, self.nan_policy)

    @cached_property
    def summary(self) -> Summary:
        labels, entity = self.labels, self.labels.entity_codes
        lengths = (labels.stop - labels.step)[slice(None) if labels.known is None else labels.known]
        entities = None if entity is None else int(np.count_nonzero(np.bincount(entity)))
        span = int(lengths.min()), int(lengths.max())
        return Summary(len(labels), self.data.overlap, entities, span, labels.effective_sample_size())

    def sums(self, metric: Metric) -> Iterator[ModelSums]:
        return reduce_models(metric, self.data, empty_models(self.data))

    def _groups(self, by: str) -> Any:
        if by == "step" and "step" not in self.table:  # how many steps ahead of its start each forecast is
            start, end, _ = self.labels.ticks
            entity = np.zeros(len(start)) if self.labels.entity_codes is None else self.labels.entity_codes
            return pd.Series(end).groupby([start, entity]).rank(method="dense").astype(int)
        name = {"fold": self.layout.fold, "entity": self.layout.entity}.get(by) or by
        return pd.Series(np.asarray(self.table[column(self.table, "by", name)]))

    def split(self, by: str, layout: Layout) -> Iterator[tuple[Any, "InMemory"]]:
        """The rows of each fold, entity, forecast step or value of a column, with `layout`'s models."""
        groups = self._groups(by)
        values = {
            key: np.asarray(self.table[key])
            for key in (layout.y, layout.weights, *layout.models.values())
            if key is not None
        }
        for group, rows in groups.groupby(groups, dropna=False).indices.items():
            yield (
                group,
                InMemory({key: each[rows] for key, each in values.items()}, layout, self.labels[rows], self.nan_policy),
            )

    def fingerprint(self) -> str:
        """SHA-256 of the label intervals, outcomes and predictions, in the table's row order."""
        digest = hashlib.sha256()
        arrays: list[Array] = [
            *self.labels.ticks[:2],
            *(x for each in self.data.columns.values() for x in each.data),
        ]
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
