"""One entry's influence as plain data and arrays, and many such records as a solution again."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from overlapstats import variance
from overlapstats.engine.entries import Entries, Figures, objects
from overlapstats.engine.fit import Fit, sample_of, solve
from overlapstats.engine.influence import Influence
from overlapstats.engine.linearise import excess_question
from overlapstats.engine.question import ALTERNATIVES, Quantity, Question, Sampling
from overlapstats.engine.solution import Solution
from overlapstats.labels.steps import Overlap, Period
from overlapstats.support.inputs import Array
from overlapstats.variance import NoAnswer, Spread
from overlapstats.variance.base import settings_of

type Data = dict[str, Any]

_FIGURES = ("standard_error", "low", "high", "pvalue", "statistic", "df", "effective_n")
_ENTRIES = ("baseline", "n", "omitted", "baseline_value", "is_loss", "crossed")


@dataclass(frozen=True)
class Stored:
    """One score's record: what `data_of` gives, its steps, and what `arrays_of` gives."""

    name: str
    data: Data
    overlap: Overlap
    arrays: dict[str, Array]


@dataclass(frozen=True, kw_only=True)
class _Recorded(Spread):
    """A spread that cannot be made again. Student's t carries on its recorded limits and p-value."""

    alpha: float
    reach: Array
    effect: Array
    pvalues: dict[str, Array]

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        tail = alpha / 2 if alternative == "two-sided" else alpha
        below, above = self.reach * np.nan_to_num(self.critical(tail) / self.critical(self.alpha / 2), nan=1)
        return below, above

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        statistic, pvalue = super().test(effect, alternative)
        return statistic, np.where(np.isclose(effect, self.effect, atol=0), self.pvalues[alternative], pvalue)


@lru_cache(maxsize=4)
def _limits_and_tests(fit: Fit) -> tuple[Array, dict[str, Array]]:
    reach = fit.reach(np.full(len(fit.problems), fit.influence.question.alpha), "two-sided")
    return reach, {alternative: fit.test(alternative)[1] for alternative in ALTERNATIVES}


def _of_row(fit: Fit, row: int) -> Data:
    influence = fit.influence
    reach, pvalues = _limits_and_tests(fit)
    problem = fit.problems[row]
    return {
        "value": influence.value.item(row),
        "noise": influence.noise.item(row),
        "bias": 0.0 if influence.bias is None else influence.bias.item(row),
        "least_error": 0.0 if influence.least_error is None else influence.least_error.item(row),
        "trials": None if influence.trials is None else influence.trials[row].tolist(),
        "problem": problem and [str(problem), problem.flag],
        "standard_error": fit.figures.standard_error.item(row),
        "df": fit.figures.df.item(row),
        "reach": reach[:, row].tolist(),
        "pvalues": {alternative: each.item(row) for alternative, each in pvalues.items()},
    }


def data_of(one: Solution) -> Data:
    """All of one entry's record but its arrays."""
    question = one.question
    fit = one.fits[one.owner[0]]
    settings = settings_of(question.method)
    period = question.sampling.period
    resamples_formula = hasattr(question.method, "spread_of") and fit.influence.formula is not None
    is_seeded = isinstance(settings.get("rng", 0), int)
    is_ours = getattr(variance, str(settings["name"]), None) is type(question.method)
    return {
        "quantity": vars(question.quantity),
        "sampling": vars(question.sampling) | {"period": period and vars(period)},
        "confidence_level": question.confidence_level,
        "alternative": question.alternative,
        "settings": settings,
        "notes": question.notes,
        "can_be_solved": is_ours and is_seeded and not resamples_formula,
        "entry": {name: getattr(one.entries, name).item(0) for name in _ENTRIES},
        "flags": one.entries.flags[0],
        "figures": {name: getattr(one.figures, name).item(0) for name in (*_FIGURES, "method")},
        "own": _of_row(fit, one.row[0]),
        "excess": fit.excess and _of_row(fit.excess, one.row[0]),
    }


def arrays_of(one: Solution) -> dict[str, Array]:
    """One entry's arrays, with a value for each step."""
    if not one.has_series[0]:
        return {}
    influence = one.fits[one.owner[0]].influence
    found = {"influence": influence.series, "weights": influence.weights, "shares": influence.shares}
    found["excess"] = None if influence.excess is None else influence.excess.series
    return {name: each[one.row[0] if len(each) > 1 else 0] for name, each in found.items() if each is not None}


def _question(data: Data) -> Question:
    quantity = Quantity(**data["quantity"] | {"bounds": tuple(data["quantity"]["bounds"])})
    period = data["sampling"].get("period")
    sampling = Sampling(**data["sampling"] | {"period": period and Period(**period)})
    settings = dict(data["settings"])
    name = settings.pop("name")
    if not isinstance(settings.get("rng", 0), int):
        settings["rng"] = 0
    method = getattr(variance, name)(**settings) if name in variance.__all__ else _TheUsers(name)
    return Question(quantity, data["confidence_level"], data["alternative"], method, sampling, tuple(data["notes"]))


@dataclass(frozen=True)
class _TheUsers:
    """Stands for a method of the user's own, where other series need one, as the pairs of a confidence set do."""

    name: str

    def spread(self, sample: variance.Sample) -> Spread:
        return variance.Calibrated().spread(sample)


def _column(records: list[Data], name: str) -> Array:
    return np.array([record[name] for record in records])


def _influence(question: Question, entries: Entries, stored: list[Stored], side: str) -> Influence:
    rows = [each.data[side] for each in stored]
    series = np.array([each.arrays["influence" if side == "own" else "excess"] for each in stored])
    weights, shares = (
        np.array([each.arrays[name] for each in stored]) if name in stored[0].arrays else None
        for name in ("weights", "shares")
    )
    trials = None if rows[0]["trials"] is None else _column(rows, "trials")
    refusals = objects([row["problem"] and NoAnswer(*row["problem"]) for row in rows])
    tested = excess_question(question) if "excess" in stored[0].arrays else None
    return Influence(
        question,
        replace(entries, refusal=refusals),
        _column(rows, "value"),
        series,
        stored[0].overlap,
        _column(rows, "noise"),
        weights,
        _column(rows, "bias"),
        trials,
        _influence(tested, entries, stored, "excess") if tested else None,
        shares=shares,
        least_error=_column(rows, "least_error"),
    )


def _as_recorded(influence: Influence, stored: list[Stored], side: str) -> Fit:
    rows = [each.data[side] for each in stored]
    sample, unit = sample_of(influence)
    spread = _Recorded(
        _column(rows, "standard_error") / unit,
        _column(rows, "df"),
        [each.data["figures"]["method"] for each in stored],
        alpha=influence.question.alpha,
        reach=_column(rows, "reach").T / unit,
        effect=(influence.value - influence.null) / unit,
        pvalues={name: _column([row["pvalues"] for row in rows], name) for name in ALTERNATIVES},
    )
    excess = _as_recorded(influence.excess, stored, "excess") if influence.excess else None
    return Fit(influence, [(slice(None), spread)], influence.entries.refusal, unit, sample.deviation, excess)


def _fit(stored: list[Stored], positions: list[int]) -> Fit:
    """Of records with the same steps, arrays and question."""
    known = [each.data["entry"] for each in stored]
    entries = replace(
        Entries.of([each.name for each in stored], _column(known, "n"), _column(known, "omitted")),
        baseline=objects([each["baseline"] for each in known]),
        position=np.array(positions),
        baseline_value=_column(known, "baseline_value").astype(float),
        is_loss=_column(known, "is_loss"),
        crossed=_column(known, "crossed"),
        flags=objects([tuple(each.data["flags"]) for each in stored]),
    )
    influence = _influence(_question(stored[0].data), entries, stored, "own")
    return solve(influence) if stored[0].data["can_be_solved"] else _as_recorded(influence, stored, "own")


def restore(stored: list[Stored]) -> Solution:
    """Some records as one solution. Its figures are the recorded ones, to the last digit."""
    members: dict[tuple[Overlap, str], list[int]] = {}
    for position, each in enumerate(stored):
        kind = [list(each.arrays), *(each.data[name] for name in ("quantity", "settings", "can_be_solved"))]
        kind.append(np.isnan(each.data["own"]["standard_error"]))  # a rate without events has a spread of its own
        members.setdefault((each.overlap, repr(kind)), []).append(position)
    found = Solution.of([_fit([stored[each] for each in positions], positions) for positions in members.values()])
    recorded = [each.data["figures"] for each in stored]
    figures: Figures = replace(
        found.figures,
        method=objects([each["method"] for each in recorded]),
        **{name: _column(recorded, name) for name in _FIGURES},
    )
    return replace(found, figures=figures)
