"""A table's solutions, with their adjusted p-values and best sets. An `Evaluation` is its public face."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from overlapstats.engine.solution import Solution
from overlapstats.engine.walks import RANDOM_WALK
from overlapstats.estimates.decisions import can_decide, check_decidable, decide, gain_limits
from overlapstats.evaluation.matches import Unranked
from overlapstats.evaluation.ranking import Ranking, rank
from overlapstats.evaluation.source import Scores, Source
from overlapstats.joint.adjust import adjust_pvalues, bars_for
from overlapstats.joint.family import joint_pvalues, thresholds
from overlapstats.ledger import Family, FamilyAudit
from overlapstats.multiple.confidence_set import MAX_MODELS, ConfidenceSet, best_set, with_verdict
from overlapstats.multiple.winner import Choice, choose
from overlapstats.support.inputs import Array, choice
from overlapstats.variance.base import MIN_STEPS

_DRAWS = 1999


@dataclass(frozen=True)
class Adjusted:
    """Each entry's adjusted p-value, and the bar that its raw p-value is thereby held to."""

    pvalues: Array
    thresholds: Array


def _by_solution(family: list[Solution], pvalues: Array, bars: Array) -> dict[Solution, Adjusted]:
    edges = np.cumsum([len(each) for each in family])[:-1]
    adjusted = map(Adjusted, np.split(pvalues, edges), np.split(bars, edges), strict=True)
    return dict(zip(family, adjusted, strict=True))


def adjust(family: list[Solution], other_trials: int | None = None) -> dict[Solution, Adjusted]:
    """By the joint test; or, beside the `other_trials` of a ledger's family, by Holm's method as its audit does."""
    if not family:
        return {}
    raw = np.concatenate([each.figures.pvalue for each in family])
    alpha = family[0].question.alpha
    if other_trials is None:
        adjusted = joint_pvalues(family)
        return _by_solution(family, adjusted, thresholds(raw, adjusted, alpha))
    n_trials = len(raw) + other_trials
    return _by_solution(family, adjust_pvalues(raw, n_trials=n_trials), alpha * bars_for(raw, n_trials, "holm"))


@dataclass(frozen=True, eq=False)
class Findings:
    """Attributes:
    parts: The solutions of each metric and outcome. In a breakdown they have an entry for each group and model.
    audit: That of the family that they were recorded in, or None.
    recorded: The family's own adjustment of them, if they are its trials.
    other_trials: How many trials the family has besides those that were recorded.
    """

    parts: list[Scores]
    audit: FamilyAudit | None = None
    recorded: dict[Solution, Adjusted] = field(default_factory=dict)
    other_trials: int | None = None
    _rankings: dict[tuple[Scores, str], Ranking] = field(default_factory=dict)
    _ratios: dict[tuple[Scores, Hashable], Solution] = field(default_factory=dict)
    _breakdowns: dict[Hashable, Findings] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(each.source for each in self.parts))

    def part(self, metric: str | None) -> Scores:
        parts = {each.key: each for each in self.parts}
        return self.parts[0] if metric is None else parts[choice("metric", metric, parts)]

    def others_for(self, paired: bool) -> int | None:
        """The family's other trials, if it holds this table's differences, or its scores."""
        return self.other_trials if any(each.tested.question.paired == paired for each in self.parts) else None

    @cached_property
    def adjusted(self) -> dict[Solution, Adjusted]:
        """Over all differences, and separately over all tests of no skill."""
        differences = [each.differences for each in self.parts if each.differences]
        scores = [each.own for each in self.parts if each.own.is_tested]
        return adjust(differences, self.others_for(True)) | adjust(scores, self.others_for(False)) | self.recorded

    def pvalues(self, solution: Solution) -> Array:
        found = self.adjusted.get(solution)
        return np.full(len(solution), np.nan) if found is None else found.pvalues

    def decided(self, solution: Solution) -> tuple[Array, Array]:
        """Which entries are significantly better than their null after adjustment, and which are worse."""
        significant = self.pvalues(solution) <= solution.question.alpha
        return significant & (solution.gains > 0), significant & (solution.gains < 0)

    def family_size(self, solution: Solution) -> int:
        """How many tests a solution's p-values are adjusted for."""
        paired = solution.question.paired
        family = [each for other, each in self.adjusted.items() if other.question.paired == paired]
        return sum(len(each.pvalues) for each in family) + (self.others_for(paired) or 0)

    def strictest_level(self, solution: Solution) -> float:
        """The error at which the intervals of all the tests in a solution's family hold at once."""
        return solution.question.alpha / self.family_size(solution)

    def decisions(self, scores: Scores, margin: float) -> dict[Hashable, str]:
        solution = scores.shown
        check_decidable(solution, margin)
        least_gain = np.full(len(solution), -np.inf)
        if margin:
            least_gain, _ = gain_limits(solution, solution.limits(self.strictest_level(solution)))
        return dict(zip(solution.names, decide(*self.decided(solution), least_gain, margin), strict=True))

    def ratio(self, scores: Scores, model: Hashable) -> Solution:
        """One model over the baseline, from their rows."""
        if (scores, model) not in self._ratios:
            self._ratios[scores, model] = scores.source.narrowed(scores.metric, model, relative=True).score()[0].tested
        return self._ratios[scores, model]

    def ranking(self, scores: Scores, average: str = "arithmetic") -> Ranking:
        if (scores, average) not in self._rankings:
            self._rankings[scores, average] = rank(scores, average)
        return self._rankings[scores, average]

    @cached_property
    def uneven(self) -> dict[Scores, Ranking]:
        """The rankings of the metrics whose models cover different rows, so that their own scores do not compare."""
        found = {}
        for each in self.parts:
            if each.groups is None and not each.is_even:
                with suppress(Unranked):
                    found[each] = self.ranking(each)
        return found

    def leaderboard(self, scores: Scores, average: str) -> pd.DataFrame:
        table = self.ranking(scores, average).table.copy()
        best = self.best_sets[scores] if average == "arithmetic" else None
        if best is None:
            return table
        is_inside = np.array([name in best.included for name in table["model"]])
        table.loc[is_inside, "best_rank"] = 1
        # The verdict's findings have errors of their own, which the ranks cannot add to theirs.
        by_verdict = [scores.source.roles.baseline]
        if scores.differences is not None:
            by_verdict += list(scores.differences.entries.name[self.decided(scores.differences)[1]])
        is_outside = np.array([name in best.excluded and name not in by_verdict for name in table["model"]])
        table.loc[is_outside & (table["rank"] > 1), "best_rank"] = table["best_rank"].clip(lower=2)
        if (table["best_rank"][1:] > 1).all():
            table.loc[0, "worst_rank"] = 1
        return table

    def best_set(self, scores: Scores, group: int = 0) -> ConfidenceSet | None:
        """A group's confidence set of the models that have enough steps, if the metric has a direction.

        The verdict decides every pair with the baseline, so the baseline is out exactly if a model beats it.
        """
        ranking = self.uneven.get(scores)
        if ranking is None:
            return self._set_of(scores, scores.common.take(scores.common.entries.group == group), group)
        found = self._set_of(scores, ranking.levels.take(ranking.is_tested), group)
        return None if found is None else replace(found, value=ranking.skill[ranking.is_tested])

    def _set_of(self, scores: Scores, common: Solution, group: int) -> ConfidenceSet | None:
        common = common.take(common.has_series & ~common.figures.refused_as(RANDOM_WALK.flag))
        common = common.take(common.gather(lambda fit: fit.influence.overlap.independent) >= MIN_STEPS)
        level = common.question.confidence_level
        if not 1 < len(common) <= MAX_MODELS or not common.question.has_direction:
            return None
        baseline = scores.source.roles.baseline
        differences = scores.differences
        if differences is None or differences.question.quantity.nested or baseline not in common.names:
            return best_set(common, level, _DRAWS, rng=0)
        names = pd.Index(differences.entries.name, tupleize_cols=False)
        tests = pd.DataFrame({"adjusted": self.pvalues(differences), "gain": differences.gains}, names)
        tests = tests[differences.entries.group == group].reindex(pd.Index(common.names, tupleize_cols=False))
        position = common.names.index(baseline)
        found = best_set(common, level, _DRAWS, rng=0, spared=position)
        return with_verdict(found, position, tests["adjusted"].to_numpy(), tests["gain"].to_numpy())

    @cached_property
    def best_sets(self) -> dict[Scores, ConfidenceSet | None]:
        return {each: self.best_set(each) for each in self.parts}

    def candidates(self, scores: Scores) -> Solution:
        """What the winner is chosen on."""
        if scores.shown.question.paired and can_decide(scores.shown):
            return scores.shown
        return self.uneven[scores].skills if scores in self.uneven else scores.common

    def winner(self, scores: Scores) -> Choice:
        candidates = self.candidates(scores)
        n_trials = max(len(candidates), 0 if self.audit is None else self.audit.n_trials)
        adjusted = self.adjusted.get(candidates)
        merit = None
        if scores in self.uneven:
            places = {name: place for place, name in enumerate(scores.own.entries.name[self.uneven[scores].order])}
            merit = -np.array([places[name] for name in candidates.names])
        return choose(candidates.directed(None), n_trials, None if adjusted is None else adjusted.pvalues, merit)

    def by(self, column: str | tuple[str, ...]) -> Findings:
        """The same within each group. The family's other trials still count."""
        if not all(isinstance(each, str) for each in (column if isinstance(column, tuple) else [column])):
            raise ValueError(f"column must be one name; got a {type(column).__name__}. Add it to the table first.")
        if self.parts[0].own.question.sampling.of_folds:
            raise ValueError("by needs a table of predictions; each row of this one is a whole fold.")
        if column not in self._breakdowns:
            parts = [scores for source in self.sources for scores in source.score(column)]
            self._breakdowns[column] = Findings(parts, self.audit, other_trials=self.other_trials)
        return self._breakdowns[column]

    def record(self, family: Family) -> Findings:
        trials = [
            {
                "name": f"{one.names[0]} ({each.key})" if len(self.parts) > 1 else str(one.names[0]),
                "result": one,
                "params": {"metric": each.key, "baseline": each.source.roles.baseline},
                # The name changes when a metric is added, but the attempt does not.
                "attempt": str(one.names[0]) + each.key.removeprefix(each.metric),
            }
            for each in self.parts
            for one in each.tested.each()
        ]
        audit, rows = family.judge(trials)
        tested = [each.tested for each in self.parts]
        recorded = _by_solution(tested, rows["adjusted_pvalue"].to_numpy(), rows["threshold"].to_numpy())
        others = max(audit.n_trials - len(trials), 0)
        return replace(self, audit=audit, recorded=recorded, other_trials=others, _breakdowns={})
