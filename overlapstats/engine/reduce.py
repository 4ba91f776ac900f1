"""From rows, or their sums per step, to fits. Arrays, frames, folds, breakdowns and Dask all come through here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from overlapstats.engine.entries import Entries, objects
from overlapstats.engine.fit import Fit, solve
from overlapstats.engine.influence import Influence
from overlapstats.engine.linearise import excess_question, linearise
from overlapstats.engine.question import Question
from overlapstats.engine.solution import Solution
from overlapstats.engine.statistic import resample_statistic
from overlapstats.engine.sums import StepSums, sum_by_step
from overlapstats.engine.walks import refusing_walks
from overlapstats.labels.steps import Overlap
from overlapstats.labels.timeline import Span, Undated
from overlapstats.metrics import Metric
from overlapstats.rows.rows import Rows
from overlapstats.support.inputs import Array, alike, row_of


def _by_group(array: Array, n_models: int, span: Span) -> Array:
    """A (models, cells) array as one row for each model and group."""
    if span.cells is None:
        return array
    return np.broadcast_to(array[:, span.cells], (n_models, *span.cells.shape)).reshape(-1, span.overlap.n)


def _entries(question: Question, sums: StepSums, span: Span) -> Entries:
    """Each model in each group, with all the rows that it could have."""
    quantity = question.quantity
    count = len(sums.names)
    models = Entries.of(sums.names)
    models.position[:] += sums.first
    if question.paired:
        models.baseline[:] = objects(sums.baselines)
    if quantity.given and quantity.against == "nothing" and quantity.higher_is_better is False:
        models.is_loss[:] = (sums.sides[0][1] >= 0).all(axis=1)
    if span.cells is None:
        models.n[:] = span.rows
        return models
    entries = models.take(np.arange(count).repeat(len(span.groups)))
    return replace(entries, group=np.tile(span.groups, count), n=np.tile(span.rows, count))


def _without_value(question: Question, entries: Entries, overlap: Overlap) -> Influence:
    nothing = np.full(len(entries.name), np.nan)
    tested = excess_question(question)
    excess = _without_value(tested, entries, overlap) if tested else None
    return Influence(question, entries, nothing, np.empty((len(nothing), 0)), overlap, nothing, excess=excess)


def _fits(
    metric: Metric, question: Question, entries: Entries, sides: list[list[Array]], overlap: Overlap
) -> list[Fit]:
    if not overlap.n:
        return [solve(_without_value(question, entries, overlap))]
    if metric.form.statistic:
        return [
            resample_statistic(metric, question, entries.take([row]), [row_of(s[1], [row])[0] for s in sides], overlap)
            for row in range(len(entries.name))
        ]
    if metric.reads.outputs == "quantiles":
        crossed = sum(side[-1].sum(axis=1) for side in sides)
        entries = replace(entries, crossed=np.full(len(entries.name), crossed, int))
    influence = linearise(metric, question, entries, sides, overlap)
    return [solve(refusing_walks(influence, sides[0]) if question.quantity.given else influence)]


def _fits_in_span(metric: Metric, question: Question, sums: StepSums, span: Span) -> Iterator[Fit]:
    """Each model in each group, on the steps at which it and its baseline are defined."""
    n_models = len(sums.names)
    sides = [[_by_group(term, n_models, span) for term in side] for side in sums.sides]
    entries = _entries(question, sums, span)
    is_defined = all(side[0].all() for side in sides)
    if sums.complete and is_defined:
        yield from _fits(metric, question, entries, sides, span.overlap)
        return
    rows = _by_group(sums.rows, n_models, span)
    present = np.broadcast_to((sides[0][0] > 0) & (sides[-1][0] > 0), (len(entries.name), span.overlap.n))
    for some in alike(np.packbits(present, axis=1)):
        kept = present[some[0]]
        n = np.full(len(some), row_of(rows, some)[:, kept].sum(axis=1))
        counted = replace(entries.take(some), n=n, omitted=entries.n[some] - n)
        terms = [[row_of(term, some).compress(kept, axis=1) for term in side] for side in sides]
        yield from _fits(metric, question, counted, terms, span.overlap if kept.all() else span.overlap.take(kept))


def fits_of(metric: Metric, question: Question, blocks: Iterable[StepSums], spans: list[Span]) -> list[Fit]:
    return [fit for sums in blocks for span in spans for fit in _fits_in_span(metric, question, sums, span)]


def solve_rows(metric: Metric, question: Question, rows: Rows) -> Solution:
    """Score every model. Those that the data cannot answer for carry their problem."""
    sampling = question.sampling
    by_row = question.wants_rows and metric.unit != "step" and rows.steps.first is not None
    one_series = sampling.one_series if sampling.of_folds else isinstance(rows.timeline, Undated)
    sampling = replace(sampling, by_row=by_row, one_series=one_series, n_models=len(rows.columns["prediction"].names))
    rows = rows.by_row() if by_row else rows
    question = replace(question, sampling=sampling, notes=question.notes + rows.notes)
    return Solution.of(fits_of(metric, question, sum_by_step(metric, rows), rows.timeline.spans()))
