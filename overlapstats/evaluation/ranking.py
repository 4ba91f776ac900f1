"""A leaderboard: each model's skill from its matches with the others, and the ranks that the data allow."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from overlapstats.engine.derived import difference
from overlapstats.engine.entries import is_none, objects
from overlapstats.engine.fit import CONSTANT, solve
from overlapstats.engine.influence import Influence
from overlapstats.engine.question import Quantity
from overlapstats.engine.solution import Solution
from overlapstats.estimates.decisions import can_decide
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
from overlapstats.labels.steps import Overlap
from overlapstats.metrics import Metric
from overlapstats.multiple.ranks import ROUNDING, rank_limits
from overlapstats.support.inputs import Array, choice
from overlapstats.support.output import listed
from overlapstats.variance.base import MIN_STEPS, NoAnswer

MAX_MODELS = 1000  # the pairs' tests then take about a minute for 2,500 steps
MAX_MODELS_BY_PAIR = 100  # for metrics that need a pass over the rows for each model
FIELD = "the field"
_NO_LONG_MATCH = NoAnswer(f"It shares fewer than {MIN_STEPS} independent steps with each model that is tested.")
_NOISE = 1e-10  # a gap's series that is below this share of the scores' size is rounding error


@dataclass(frozen=True, eq=False)
class Ranking:
    """The models that have any rows, in the table's order.

    Attributes:
        places: Their positions among all of the table's models.
        levels: What their pairs are tested on: their own scores if all have the same rows, or else their mean gaps.
        skill: Each against the baseline, or against the field, as a ratio or a difference.
        skills: The same with intervals, from the matches that are long enough to test. So are the `levels`.
        is_tested: Which have enough steps for a claim.
    """

    scores: Scores
    average: str
    places: Array
    levels: Solution
    skill: Array
    skills: Solution
    is_tested: Array
    win_rate: Array

    @cached_property
    def rank(self) -> Array:
        """Ties share the better rank."""
        merit = self.skills.question.sign * self.skill
        rounding = ROUNDING * np.maximum(np.abs(merit), np.abs(merit)[:, None])
        return np.asarray(1 + (merit > merit[:, None] + rounding).sum(axis=1))

    @property
    def order(self) -> list[int]:
        """The positions of all the table's models, best first."""
        ranked = self.places[np.argsort(self.rank, kind="stable")].tolist()
        return [*ranked, *(each for each in range(len(self.scores.own)) if each not in ranked)]

    def _direct_limits(self) -> Array:
        """A skill claims no more against the baseline than their own comparison does, so it holds that one's limit."""
        found = np.array([self.skill, self.skill])
        direct = self.scores.differences
        if direct is None or self.scores.is_even or self.average != "arithmetic" or not can_decide(direct):
            return found
        limits = np.array([direct.figures.low, direct.figures.high])
        kinds = (direct.question.quantity.against, self.skills.question.quantity.against)
        if kinds == ("difference", "ratio"):
            limits = np.maximum(1 + limits / direct.entries.baseline_value, 0)
        elif kinds == ("ratio", "difference"):
            limits = (limits - 1) * direct.entries.baseline_value
        null = self.skills.figures.null[0]
        for name, undecided, limit in zip(
            direct.names, direct.figures.pvalue > direct.question.alpha, limits.T, strict=True
        ):
            if undecided and name in self.skills.names:
                place = self.skills.names.index(name)
                side = int(self.skill[place] < null)
                found[side, place] = limit[side]
        return found

    @cached_property
    def table(self) -> pd.DataFrame:
        own = self.scores.own
        best, worst = rank_limits(self.levels, self.is_tested)
        figures = self.skills.figures
        # A match too short to test still moves the skill and its rank, so the limits also hold those around them.
        columns = {
            "rank": self.rank,
            "best_rank": np.minimum(best, self.rank),
            "worst_rank": np.maximum(worst, self.rank),
        }
        limits = np.array([figures.low, figures.high])
        is_ratio = self.skills.question.quantity.against == "ratio"
        moved = limits * (self.skill / figures.value) if is_ratio else limits + (self.skill - figures.value)
        low, high = np.minimum(limits, moved)[0], np.maximum(limits, moved)[1]
        direct_low, direct_high = self._direct_limits()
        columns |= {"value": self.skill, "low": np.minimum(low, direct_low), "high": np.maximum(high, direct_high)}
        columns["win_rate"] = self.win_rate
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


def _steps_held(scores: Scores) -> Array:
    """Which steps each model has."""
    held = np.zeros((len(scores.own), len(scores.timeline.step)), np.float32)
    for positions, fit, _ in scores.own.members():
        held[np.ix_(positions, np.searchsorted(scores.timeline.step, fit.influence.overlap.starts))] = 1
    return held


def _long_matches(scores: Scores, held: Array, overlap: Overlap) -> Array:
    """The pairs that share enough steps to show their error, within the largest group that such pairs link."""
    own = scores.own
    has_answer = own.figures.answered | own.figures.refused_as(CONSTANT.flag)
    is_long = (held @ held.T) * (overlap.independent / overlap.n) >= MIN_STEPS - 1e-6
    is_long &= np.outer(has_answer, has_answer)
    group = connected_components(is_long)[1]
    is_linked = group == np.bincount(group).argmax()
    return np.asarray(is_long & np.outer(is_linked, is_linked))


def _shares(held: Array, is_rival: Array, sizes: Array) -> Array:
    """Each step's part in the variance of each model's mean gap. A step weighs more in a shorter match."""
    rows = held * sizes
    per_row = np.divide(1, rows @ held.T, out=np.zeros(is_rival.shape), where=is_rival)
    return np.asarray((rows * (per_row @ held)) ** 2)


def _mean_gaps(scores: Scores, matches: Matches, held: Array, is_long: Array, overlap: Overlap) -> Influence:
    """Each model's mean gap in its long matches, with itself as one of them."""
    own = scores.own
    is_rival = is_long & matches.meets & ~np.eye(len(own), dtype=bool)
    count = 1 + is_rival.sum(axis=1)
    refusals = objects([None if each > 1 else _NO_LONG_MATCH for each in count])
    declared = own.question.quantity
    quantity = Quantity(declared.name, higher_is_better=declared.higher_is_better, fitted=declared.fitted)
    is_even = (held[count > 1] == 1).all()
    return Influence(
        replace(own.question, quantity=quantity),
        replace(own.entries, is_loss=np.zeros(len(own), bool), refusal=refusals),
        np.vecdot(matches.gaps, is_rival) / count,
        matches.series / count[:, None],
        overlap,
        _NOISE * (np.ones(len(own)) if matches.are_logs else np.abs(own.figures.value)),
        weights=own.influence_at(int(count.argmax())).weights if is_even and count.max() > 1 else None,
        shares=None if is_even else _shares(held, is_rival, scores.timeline.sizes),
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


def _matches(scores: Scores, average: str, is_long: Array) -> Matches:
    metric = _metric(scores, average)
    parts = scores.source.rows.parts(scores.source.scorings[scores.metric])
    if is_of_rows(metric):
        found = matches_by_row(scores, metric, parts, is_long, are_logs=average == "geometric")
        if found.are_logs or metric.is_mean:  # differences of roots are no sums of rows
            return found
    is_loss = metric.higher_is_better is False and metric.bounds[0] >= 0
    return matches_by_pair(scores, metric, parts, is_long, takes_ratios=is_loss)


def rank(scores: Scores, average: str = "arithmetic") -> Ranking:
    _metric(scores, average)
    overlap = scores.timeline.spans()[0].overlap
    held = _steps_held(scores)
    is_long = _long_matches(scores, held, overlap)
    matches = _matches(scores, average, is_long)
    places = np.flatnonzero(matches.meets.diagonal())
    own = scores.own.take(places)
    _check_connected(matches.meets[np.ix_(places, places)], own.entries.name)
    baseline = scores.source.roles.baseline
    position = own.names.index(baseline) if baseline in own.names else None
    met = matches.meets.sum(axis=1)[places]
    skill = matches.gaps.sum(axis=1)[places] / met
    skill -= 0 if position is None else skill[position]
    is_rival = matches.meets & ~np.eye(len(matches.meets), dtype=bool)
    win_rate = np.where(is_rival, matches.wins, 0).sum(axis=1)[places] / (met - 1)
    gaps = _mean_gaps(scores, matches, held, is_long, overlap).take(places)
    is_plain = average == "arithmetic" and scores.is_even and (own.steps == overlap.n).all()
    return Ranking(
        scores,
        average,
        places,
        levels=own if is_plain else Solution.of([solve(gaps)]),
        skill=np.exp(skill) if matches.are_logs else skill,
        skills=Solution.of([solve(_skills(gaps, own if is_plain else None, position, matches.are_logs))]),
        is_tested=is_none(gaps.entries.refusal),
        win_rate=win_rate,
    )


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
