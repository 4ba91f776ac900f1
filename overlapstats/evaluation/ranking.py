"""A leaderboard: each model's skill from its matches with the others, and the ranks that the data allow."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from overlapstats.engine.derived import difference
from overlapstats.engine.entries import objects
from overlapstats.engine.fit import CONSTANT, solve
from overlapstats.engine.influence import Influence
from overlapstats.engine.question import Quantity
from overlapstats.engine.solution import Solution
from overlapstats.evaluation.matches import (
    Matches,
    Unranked,
    each_pair,
    is_of_rows,
    matches_by_pair,
    matches_by_row,
    of_logs,
)
from overlapstats.evaluation.source import Scores
from overlapstats.joint.adjust import adjust_pvalues
from overlapstats.metrics import Metric
from overlapstats.multiple.ranks import ROUNDING, rank_limits
from overlapstats.support.inputs import Array, choice
from overlapstats.support.output import listed

MAX_MODELS = 1000  # the pairs' tests then take about a minute for 2,500 steps
MAX_MODELS_BY_PAIR = 100  # for metrics that need a pass over the rows for each model
FIELD = "the field"
_NOISE = 1e-10  # a gap's series that is below this share of the scores' size is rounding error


@dataclass(frozen=True, eq=False)
class Ranking:
    """The models that have any rows, in the table's order.

    Attributes:
        places: Their positions among all of the table's models.
        levels: What their pairs are tested on: their own scores if all have the same rows, or else their mean gaps.
        skills: Each against the baseline, or against the field, as a ratio or a difference.
        is_tested: Which have enough steps for a claim.
    """

    scores: Scores
    average: str
    places: Array
    levels: Solution
    skills: Solution
    is_tested: Array
    win_rate: Array

    @cached_property
    def rank(self) -> Array:
        """Ties share the better rank."""
        merit = self.skills.question.sign * self.skills.figures.value
        return np.asarray(1 + (merit > merit[:, None] + ROUNDING * np.abs(merit).max()).sum(axis=1))

    @property
    def order(self) -> list[int]:
        """The positions of all the table's models, best first."""
        ranked = self.places[np.argsort(self.rank, kind="stable")].tolist()
        return [*ranked, *(each for each in range(len(self.scores.own)) if each not in ranked)]

    @cached_property
    def table(self) -> pd.DataFrame:
        own = self.scores.own
        best, worst = rank_limits(self.levels, self.is_tested)
        figures = self.skills.figures
        columns = {"rank": self.rank, "best_rank": best, "worst_rank": worst}
        columns |= {"value": figures.value, "low": figures.low, "high": figures.high, "win_rate": self.win_rate}
        table = pd.DataFrame(columns, self.places).reindex(range(len(own)))
        table.insert(0, "model", own.entries.name)
        table["share"] = own.entries.n / self.scores.timeline.n_rows
        return table.take(self.order).reset_index(drop=True)


def _metric(scores: Scores, average: str) -> Metric:
    metric = scores.source.scorings[scores.metric].metric
    question = scores.own.question
    if not question.has_direction:
        raise Unranked(f"{metric.name} has no better side, so it has no ranks. For scores, pass higher_is_better=.")
    if question.sampling.by_row or metric.form.statistic:
        raise Unranked("Ranks need a score for each step. Use the default method and a named metric or a loss.")
    most = MAX_MODELS if is_of_rows(metric) else MAX_MODELS_BY_PAIR
    if not 1 < len(scores.own) <= most:
        raise Unranked(f"Ranks on {metric.name} take 2 to {most:,} models; got {len(scores.own):,}. Pass models=.")
    return of_logs(metric) if choice("average", average, ("arithmetic", "geometric")) == "geometric" else metric


def _check_connected(meets: Array, names: Array) -> None:
    count, group = connected_components(meets)
    if len(names) < 2:
        raise Unranked(f"Ranks need two models with a score; got {list(names)}.")
    if count > 1:
        is_apart = group != np.bincount(group).argmax()
        apart, others = (listed(list(names[which]), 6) for which in (is_apart, ~is_apart))
        raise Unranked(f"No rows link {apart} with {others}, even through other models. Rank them apart, with models=.")


def _mean_gaps(own: Solution, scores: Scores, matches: Matches, places: Array) -> Influence:
    """Each model's mean gap to those that it meets, itself included. It keeps the refusal of its own score."""
    met = matches.meets.sum(axis=1)[places]
    overlap = scores.timeline.spans()[0].overlap
    quantity = Quantity(own.question.quantity.name, higher_is_better=own.question.quantity.higher_is_better)
    quantity = replace(quantity, fitted=own.question.quantity.fitted)
    is_refused = ~own.figures.answered & ~own.figures.refused_as(CONSTANT.flag)
    entries = replace(own.entries, refusal=np.where(is_refused, own.figures.problem, np.array(None)))
    entries = replace(entries, is_loss=np.zeros(len(own), bool), position=np.arange(len(own)))
    size = 1 if matches.are_logs else np.abs(own.figures.value).max()
    return Influence(
        replace(own.question, quantity=quantity),
        entries,
        matches.gaps.sum(axis=1)[places] / met,
        matches.series[places] / met[:, None],
        overlap,
        np.full(len(own), _NOISE * size),
        weights=None if len(own.fits) > 1 else own.fits[0].influence.take([0]).weights,
        cover=own.steps / overlap.n,
    )


def _skills(gaps: Influence, levels: Solution | None, baseline: int | None, are_logs: bool) -> Influence:
    """Against the baseline if there is one. A ratio is tested as the difference of `levels`, if those are given."""
    name: Hashable = FIELD if baseline is None else gaps.entries.name[baseline]
    tested = gaps if baseline is None else difference(gaps, gaps.take([baseline]))
    entries = replace(tested.entries, baseline=objects([name] * len(gaps.value)))
    quantity = replace(gaps.question.quantity, against="difference")
    tested = replace(tested, entries=entries, question=replace(gaps.question, quantity=quantity))
    if not are_logs:
        return tested
    ratio = np.exp(tested.value)
    excess = tested
    if levels is not None and baseline is not None:
        series = np.vstack([levels.influence_at(each).series for each in range(len(levels))])
        value = levels.figures.value
        noise = _NOISE * np.abs(value)
        excess = replace(tested, value=value - value[baseline], series=series - series[baseline], noise=noise)
    question = replace(gaps.question, quantity=replace(quantity, against="ratio", null=1.0, bounds=(0, np.inf)))
    return replace(tested, question=question, value=ratio, series=ratio[:, None] * tested.series, excess=excess)


def rank(scores: Scores, average: str = "arithmetic") -> Ranking:
    metric = _metric(scores, average)
    parts = scores.source.rows.parts(scores.source.scorings[scores.metric])
    if is_of_rows(metric):
        matches = matches_by_row(scores, metric, parts, are_logs=average == "geometric")
    else:
        matches = matches_by_pair(scores, metric, parts)
    places = np.flatnonzero(matches.meets.diagonal())
    own = scores.own.take(places)
    _check_connected(matches.meets[np.ix_(places, places)], own.entries.name)
    gaps = _mean_gaps(own, scores, matches, places)
    is_plain = average == "arithmetic" and scores.is_even and (own.steps == gaps.overlap.n).all()
    baseline = scores.source.roles.baseline
    position = own.names.index(baseline) if baseline in own.names else None
    skills = _skills(gaps, own if is_plain else None, position, matches.are_logs)
    rivals = matches.meets & ~np.eye(len(matches.meets), dtype=bool)
    win_rate = np.where(rivals, matches.wins, 0).sum(axis=1)[places] / rivals.sum(axis=1)[places]
    is_tested = np.array([refusal is None for refusal in gaps.entries.refusal])
    levels = own if is_plain else Solution.of([solve(gaps)])
    return Ranking(scores, average, places, levels, Solution.of([solve(skills)]), is_tested, win_rate)


def pairs_table(ranking: Ranking) -> pd.DataFrame:
    """Each model against each that ranks below it."""
    scores = ranking.scores
    metric = _metric(scores, ranking.average)
    is_geometric = ranking.average == "geometric"
    against = "difference" if is_geometric else ranking.skills.question.quantity.against
    parts = scores.source.rows.parts(scores.source.scorings[scores.metric])
    order = ranking.order[: len(ranking.places)]
    frames = []
    for found in each_pair(scores, metric, parts, order, against):
        figures = {name: getattr(found.figures, name) for name in ("value", "low", "high")}
        figures = {name: np.exp(each) if is_geometric else each for name, each in figures.items()}
        names = {"model": found.entries.name, "other": found.entries.baseline}
        frames.append(pd.DataFrame(names | figures | {"pvalue": found.figures.pvalue, "n": found.entries.n}))
    table = pd.concat(frames).sort_index(kind="stable").reset_index(drop=True)
    table.insert(6, "adjusted_pvalue", adjust_pvalues(table["pvalue"].dropna()))
    return table
