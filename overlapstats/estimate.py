"""The result of every scoring call."""

import html
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.flags import FEW_STEPS, GLOSSARY, NoAnswer, diagnose
from overlapstats.inputs import Array, choice, probability
from overlapstats.output import digits, p_text, plain, text_table
from overlapstats.steps import Overlap, Period

FIELDS = ("value", "standard_error", "low", "high", "pvalue", "df", "n", "effective_n", "method")
_UNNAMED = ("values", "prediction", "scores")


@dataclass(frozen=True)
class Question:
    """What was estimated, and how it is tested. `null` is None where no value means "no skill".

    `fitted` is the metric's count of estimated means and variances. `between_models` marks a difference of
    an unbounded metric, whose noise grows with its size.
    """

    metric: str
    higher_is_better: bool | None = None
    null: float | None = 0.0
    bounds: tuple[float, float] = (-math.inf, math.inf)
    confidence_level: float = 0.95
    alternative: str = "two-sided"
    fold_horizon: float | None = None
    notes: tuple[str, ...] = ()
    fitted: int = 0
    between_models: bool = False
    settings: dict[str, Any] | None = None
    period: Period | None = None

    def __post_init__(self) -> None:
        probability("confidence_level", self.confidence_level)
        choice("alternative", self.alternative, ("two-sided", "less", "greater"))

    @property
    def sign(self) -> int:
        """-1 if lower is better, and else 1: a score times it is higher when better."""
        return -1 if self.higher_is_better is False else 1

    @property
    def of_folds(self) -> bool:
        """Whether the rows are folds, whose labels were `fold_horizon` steps long."""
        return self.fold_horizon is not None

    @property
    def interval(self) -> str:
        return f"{100 * self.confidence_level:g}% {'' if self.alternative == 'two-sided' else 'one-sided '}interval"


class Result(NamedTuple):
    """One model's answer. `influence` is its score's deviation at each step of `overlap`."""

    name: Any
    baseline: Any
    n: int
    omitted: int
    overlap: Overlap
    value: float = math.nan
    standard_error: float = math.nan
    low: float = math.nan
    high: float = math.nan
    pvalue: float = math.nan
    statistic: float = math.nan
    df: float = math.nan
    effective_n: float = math.nan
    method: str = ""
    assumed_independent: bool = False
    influence: Array | None = None
    problem: NoAnswer | None = None

    @property
    def naive_error(self) -> float:
        """The standard error if steps were independent."""
        return self.standard_error * math.sqrt(self.effective_n / max(self.overlap.n, 1))


def _field(name: str, meaning: str) -> Any:
    return property(lambda self: self._gather([getattr(each, name) for each in self.results]), doc=meaning)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """A score with its standard error, interval and p-value.

    For 2-D input each field is an array with one entry per model, and `estimate[name]` picks one model.
    """

    question: Question
    results: tuple[Result, ...]
    single: bool = True

    value = _field("value", "The score, or the score minus the baseline's.")
    standard_error = _field("standard_error", "The standard error of `value`.")
    low = _field("low", "The interval's lower limit.")
    high = _field("high", "The interval's upper limit.")
    pvalue = _field("pvalue", "For no skill or no difference. NaN if the metric has no no-skill value.")
    statistic = _field("statistic", "The t statistic behind `pvalue`, after the method's corrections.")
    df = _field("df", "The degrees of freedom of the reference t distribution.")
    n = _field("n", "The number of rows used.")
    omitted = _field("omitted", "The number of rows left out.")
    effective_n = _field("effective_n", "How many independent steps would give this standard error.")

    def _gather(self, values: list[Any]) -> Any:
        return values[0] if self.single else np.array(values)

    @property
    def names(self) -> list[Any]:
        """The models' names."""
        return [each.name for each in self.results]

    @property
    def method(self) -> str:
        """The variance method, with the settings that it used."""
        return "; ".join(dict.fromkeys(each.method for each in self.results if each.method))

    def __getitem__(self, model: Any) -> "Estimate":
        names = self.names
        if model not in names and not (isinstance(model, int | np.integer) and -len(names) <= model < len(names)):
            raise (IndexError if isinstance(model, int) else KeyError)(f"no model {model!r} among {names[:20]}")
        return replace(self, results=(self.results[names.index(model) if model in names else model],), single=True)

    def each(self) -> list["Estimate"]:
        """One estimate for each model."""
        singles = [replace(self, results=(result,), single=True) for result in self.results]
        for single, flags in zip(singles, self._flags, strict=True):
            vars(single)["_flags"] = [flags]  # they are far cheaper worked out together
        return singles

    @cached_property
    def _flags(self) -> list[tuple[str, ...]]:
        found: list[list[str]] = []
        alike: dict[Overlap, list[tuple[int, Array]]] = {}
        for number, each in enumerate(self.results):
            steps, answered = each.overlap.n, each.problem is None
            by_step = answered and not self.question.of_folds
            raised = {
                "omitted-rows": each.omitted > 0,
                "assumed-independent": each.assumed_independent,
                "few-steps": by_step and each.overlap.independent < FEW_STEPS,
                # The slack allows for a variance that divides by n, not n - 1.
                "effective-above-n": by_step and each.effective_n * (steps - 1) > steps**2 * (1 + 1e-9),
            }
            found.append([each.problem.flag] if each.problem else [])
            found[-1] += [flag for flag, is_raised in raised.items() if is_raised]
            if answered and each.influence is not None:
                alike.setdefault(each.overlap, []).append((number, each.influence))
        for overlap, members in alike.items():
            size = max(2**17 // overlap.n, 1)
            for part in (members[i : i + size] for i in range(0, len(members), size)):
                series = np.array([influence / self.results[i].standard_error for i, influence in part])
                for flag, rows in diagnose(series, overlap.horizon).items():
                    for row in np.flatnonzero(rows):
                        found[part[row][0]].append(flag)
        return [tuple(each) for each in found]

    @property
    def flags(self) -> Any:
        """Names of the warnings that apply: a tuple, or one tuple per model. They are worked out when read."""
        return self._flags[0] if self.single else tuple(self._flags)

    def _better(self, result: Result) -> Any:
        direction = self.question.higher_is_better
        if result.baseline is None or direction is None or not abs(result.value) > 0:
            return None
        return result.name if (result.value > 0) == direction else result.baseline

    @property
    def better(self) -> Any:
        """In a comparison, the name of the side that scored better; `pvalue` says if that could be chance."""
        return self._gather([self._better(each) for each in self.results])

    def detectable_effect(self, power: float = 0.8) -> Any:
        """The smallest true effect that this test finds with probability `power`, at this standard error."""
        alpha = (1 - self.question.confidence_level) / (2 if self.question.alternative == "two-sided" else 1)
        reach = special.stdtrit(self.df, 1 - alpha) + special.stdtrit(self.df, probability("power", power))
        return reach * self.standard_error

    def steps_needed(self, effect: float, power: float = 0.8) -> Any:
        """About how many steps of such data it takes to find a true `effect` with probability `power`."""
        if not 0 < abs(effect) < math.inf:
            raise ValueError(f"effect must be finite and not zero; got {effect!r}.")
        steps = self._gather([each.overlap.n for each in self.results])
        return np.ceil(steps * (self.detectable_effect(power) / effect) ** 2)

    def to_frame(self) -> Any:
        """One row per model: its name, the fields, and the flags joined by commas."""
        return pd.DataFrame(self.records())

    def records(self) -> list[dict[str, Any]]:
        """The rows of `to_frame`, as dicts."""
        return [
            {"model": each.name, **{name: getattr(each, name) for name in FIELDS}, "flags": ", ".join(flags)}
            for each, flags in zip(self.results, self._flags, strict=True)
        ]

    def _title(self, result: Result) -> str:
        if result.baseline is not None:
            return plain(f"{self.question.metric}, {result.name} - {result.baseline}")
        return plain(self.question.metric + ("" if result.name in _UNNAMED else f", {result.name}"))

    def _verdict(self, result: Result) -> str:
        if (better := self._better(result)) is None or result.problem:
            return ""
        if result.pvalue <= 1 - self.question.confidence_level:
            return plain(f"{better} is better")
        return plain(f"{better} scored better, but this test does not establish it")

    def sentence(self) -> str:
        """The result as one sentence for a paper, or one line per model."""
        lines = []
        for each in self.results:
            of = "" if each.name in _UNNAMED else f" of {each.name}"
            of += "" if each.baseline is None else f" minus that of {each.baseline}"
            value, low, high = digits([each.value, each.low, each.high], each.standard_error)
            details = [f"{self.question.interval} {low} to {high}", p_text(each.pvalue), f"method: {each.method}"]
            support = (
                f"no interval: {GLOSSARY[each.problem.flag]}" if each.problem else "; ".join(filter(None, details))
            )
            lines.append(plain(f"The {self.question.metric}{of} was {value} ({support}) on {self._sample(each)}."))
        return "\n".join(lines)

    def _sample(self, result: Result) -> str:
        if self.question.of_folds:
            return f"{result.n:,} folds"
        text = f"{result.n:,} rows" + (f" ({result.omitted:,} omitted)" if result.omitted else "")
        if result.influence is None and result.assumed_independent:
            return f"{text} taken as independent"
        worth = f", worth {result.effective_n:,.0f} independent steps for this score"
        return f"{text} on {result.overlap.n:,} steps" + (worth if result.effective_n > 0 else "")

    def _one(self, result: Result) -> list[str]:
        value, low, high, error = digits(
            [result.value, result.low, result.high, result.standard_error], result.standard_error
        )
        if result.problem:
            return [f"{self._title(result)}  {value}  no interval", str(result.problem)]
        ratio = result.standard_error / result.naive_error
        inflation = f" ({ratio:.1f}x the independent-steps figure)" if ratio > 0 else ""
        return [
            f"{self._title(result)}  {value}  {self.question.interval} [{low}, {high}]  {p_text(result.pvalue)}",
            self._verdict(result),
            f"standard error {error}{inflation}, {result.method}, {result.df:,.0f} df",
            self._sample(result),
        ]

    def _many(self) -> list[str]:
        first, rows = self.results[0], []
        for each, flags in zip(self.results[:40], self._flags, strict=False):
            value, low, high, error = digits(
                [each.value, each.low, each.high, each.standard_error], each.standard_error
            )
            rows.append(
                {
                    "model": each.name,
                    "value": value,
                    self.question.interval: "" if each.problem else f"[{low}, {high}]",
                    "standard error": error,
                    "p": p_text(each.pvalue, ""),
                    "independent steps": f"{each.effective_n:,.0f}" if each.effective_n > 0 else "",
                    "scored better": self._better(each),
                    "flags": ", ".join(flags),
                }
            )
        more = len(self.results) - len(rows)
        return [
            plain(self.question.metric + ("" if first.baseline is None else f", each model - {first.baseline}")),
            text_table(rows),
            f"... and {more:,} more models: see to_frame()" if more else "",
            f"up to {max(each.n for each in self.results):,} {'folds' if self.question.of_folds else 'rows'}; "
            f"{self.method}; p-values are not adjusted for the number of models",
        ]

    def __repr__(self) -> str:
        lines = self._one(self.results[0]) if self.single else self._many()
        flags = dict.fromkeys(flag for each in self._flags for flag in each)
        lines += [*self.question.notes, *(f"flag {flag}: {GLOSSARY[flag]}" for flag in flags)]
        return "\n".join(line.rstrip() for line in lines if line)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
