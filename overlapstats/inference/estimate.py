"""The result of every scoring call."""

import html
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.inference.entries import Block, Entries
from overlapstats.inference.excess import chance_limits, ratio_limits
from overlapstats.inference.flags import find_flags
from overlapstats.inference.future import future_reach
from overlapstats.inference.influence import Linear
from overlapstats.inference.question import Question
from overlapstats.inference.wald import JointTest, joint_test
from overlapstats.support.inputs import Array, Column, probability, whole
from overlapstats.variance.base import independent_steps

FIELDS = ("value", "standard_error", "low", "high", "pvalue", "df", "n", "effective_n", "method")


def _field(name: str, meaning: str) -> Any:
    return property(lambda self: self._shaped(getattr(self.entries, name)), doc=meaning)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """A score with its standard error, interval and p-value.

    For several models each field is an array with one entry per model, `estimate[name]` picks one model,
    and iterating gives each in turn.
    """

    question: Question
    entries: Entries
    single: bool = True
    excess: "Estimate | None" = None

    value = _field("value", "The score, or the score set against the baseline's.")
    standard_error = _field("standard_error", "The sampling error of `value`.")
    low = _field("low", "The interval's lower limit.")
    high = _field("high", "The interval's upper limit.")
    null = _field("null", "The value that `pvalue` tests, or NaN if there is none.")
    pvalue = _field("pvalue", "For no skill or no difference. NaN if the metric has no no-skill value.")
    statistic = _field("statistic", "The t statistic behind `pvalue`, after the method's corrections.")
    df = _field("df", "The degrees of freedom of the reference t distribution.")
    n = _field("n", "The number of rows used.")
    omitted = _field("omitted", "The number of rows left out.")
    effective_n = _field("effective_n", "How many independent steps would give this standard error.")

    def _shaped(self, values: Array) -> Any:
        return values.item(0) if self.single else values.copy()

    @property
    def names(self) -> list[Hashable]:
        """The models' names."""
        return list(self.entries.name)

    @property
    def method(self) -> str:
        """The variance method, with the settings that it used."""
        return "; ".join(filter(None, dict.fromkeys(self.entries.method)))

    def take(self, rows: Array | slice | list[int], single: bool = False) -> Self:
        """The entries at some positions."""
        excess = self.excess and self.excess.take(rows, single)
        return replace(self, entries=self.entries.take(rows), single=single, excess=excess)

    def __getitem__(self, model: Hashable) -> Self:
        names = self.names
        if model in names:
            return self.take([names.index(model)], single=True)
        if isinstance(model, int | np.integer) and -len(names) <= model < len(names):
            return self.take([int(model)], single=True)
        raise (IndexError if isinstance(model, int) else KeyError)(f"no model {model!r} among {names[:20]}")

    def __iter__(self) -> Iterator[Self]:
        return iter(self.each())

    def each(self) -> list[Self]:
        """One estimate for each model."""
        singles = [self.take(slice(row, row + 1), single=True) for row in range(len(self.entries))]
        for single, flags in zip(singles, self.all_flags, strict=True):
            vars(single)["all_flags"] = [flags]  # they are far cheaper worked out together
        return singles

    def blocks(self) -> Iterator[tuple[Array, Block, Array]]:
        """The entries that share their steps: their positions, their block and their rows in it."""
        members: dict[Block | None, list[int]] = {}
        for position, block in enumerate(self.entries.block.tolist()):
            members.setdefault(block, []).append(position)
        for block, positions in members.items():
            if block is not None:
                yield np.array(positions), block, self.entries.row[positions]

    def linear(self, position: int = 0) -> Linear | None:
        """One entry's influence series and steps; None if it has none."""
        block, row = self.entries.block[position], self.entries.row[position]
        return block.linear.take(slice(row, row + 1)) if self.has_series[position] else None

    @cached_property
    def has_series(self) -> Array:
        """Which entries have a score at each step."""
        found = np.zeros(len(self.entries), bool)
        for positions, block, _ in self.blocks():
            found[positions] = block.linear.influence.size > 0 and not self.question.by_row
        return np.asarray(found & np.isfinite(self.entries.value))

    @cached_property
    def steps(self) -> Array:
        """The number of steps behind each entry."""
        return np.array([block.linear.overlap.n if block else 0 for block in self.entries.block])

    @cached_property
    def independent(self) -> Array:
        """The independent steps behind each entry, from its labels and weights. Refusals and flags use this count."""
        found = np.full(len(self.entries), np.nan)
        for positions, block, rows in self.blocks():
            found[positions] = independent_steps(block.linear.overlap, block.linear.take_weights(rows))
        return found

    @property
    def naive_error(self) -> Array:
        """Each entry's standard error if steps were independent."""
        return np.asarray(self.entries.standard_error * np.sqrt(self.entries.effective_n / np.maximum(self.steps, 1)))

    @property
    def series(self) -> pd.Series | pd.DataFrame:
        """The score at each step, indexed by time: a Series, or a frame with a column per model.

        For a metric that is not a mean, such as a correlation, it is each step's contribution, whose mean is the score.
        """
        if not self.has_series.any():
            raise ValueError("This estimate has no score per step. Use the default method and a named metric.")
        parts = []
        for positions, block, rows in self.blocks():
            if (kept := self.has_series[positions]).any():
                scores = block.linear.take(rows[kept]).scores
                if (power := self.question.power) != 1:
                    value = block.linear.value[rows[kept], None]
                    scores = value * np.maximum(1 + power * (scores / value - 1), 0) ** (1 / power)
                parts.append(pd.DataFrame(scores.T, block.linear.overlap.times, positions[kept]))
        frame = pd.concat(parts, axis=1, sort=True).reindex(columns=range(len(self.entries)))
        frame = frame.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1).rename_axis(self.question.over)
        return frame.iloc[:, 0] if self.single else frame

    def _reach(self, alpha: Array, alternative: str) -> Array:
        reach = np.full((2, len(alpha)), np.nan)
        for positions, block, rows in self.blocks():
            if block.spread is not None:
                levels = np.full(len(block.linear.value), self.question.alpha)
                levels[rows] = alpha[positions]
                reach[:, positions] = (np.array(block.spread.limits(levels, alternative)) * block.unit)[:, rows]
        return reach

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def limits(self, alpha: float | Array, alternative: str = "two-sided") -> tuple[Array, Array]:
        """Every entry's limits at another level.

        Args:
            alpha: One minus the level: one number, or one per entry.
            alternative: "two-sided", "less" or "greater".

        Returns:
            The arrays of lower and upper limits.
        """
        alpha = np.broadcast_to(np.nan_to_num(alpha, nan=self.question.alpha), len(self.entries))
        return self._around(lambda each: each._reach(alpha, alternative), alternative)

    def _around(self, reach_of: Callable[["Estimate"], Array], alternative: str) -> tuple[Array, Array]:
        value, reach = self.entries.value, reach_of(self)
        if self.question.against == "ratio" and self.excess:
            low, high = ratio_limits(value, reach, self.excess.entries.value, reach_of(self.excess))
        elif self.excess:
            low, high = chance_limits(value, reach, self.excess.entries.value, reach_of(self.excess))
        else:
            low, high = value + reach
        low, high = self.question.within_bounds(low, high, alternative)
        return np.where(self.entries.answered, low, np.nan), np.where(self.entries.answered, high, np.nan)

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def pvalues_for(self, alternative: str) -> Array:
        """Every entry's p-value under an alternative, from the same spread as its `limits`."""
        tested = self.excess or self
        null = tested.question.null
        found = np.full(len(self.entries), np.nan)
        for positions, block, rows in tested.blocks():
            if block.spread is not None and null is not None:
                found[positions] = block.spread.test((block.linear.value - null) / block.unit, alternative)[1][rows]
        # A score that equals its chance level at every step, as "always up" does, has no evidence of skill.
        exact = ~tested.entries.answered & (np.abs(tested.entries.value) < 1e-12)
        return np.where(
            self.entries.answered, np.where(exact, 1.0, np.where(tested.entries.answered, found, np.nan)), np.nan
        )

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def future_limits(self, steps: int, alpha: float) -> tuple[Array, Array]:
        """The limits of `prediction_interval`, at any level."""
        if not self.question.in_time or not self.has_series.any():
            raise ValueError("A prediction interval needs a score for each step in time. Use the default method.")

        def reach_of(estimate: Estimate) -> Array:
            reach = np.full((2, len(estimate.entries)), np.nan)
            for positions, block, rows in estimate.blocks():
                if block.spread is not None:
                    reach[:, positions] = future_reach(estimate.question, block, steps, alpha)[:, rows]
            return reach

        low, high = self._around(reach_of, "two-sided")
        own_low, own_high = self.limits(alpha)
        return np.minimum(low, own_low), np.maximum(high, own_high)

    def prediction_interval(self, steps: int) -> tuple[Any, Any]:
        """The range in which the score over the next steps should fall, at the estimate's confidence level.

        The confidence interval is for the expected score, and shrinks as the sample grows. This one holds it, and adds
        the luck of those steps. It assumes that the model and the data go on as they were.

        Args:
            steps: The length of that period.

        Returns:
            The lower and upper limit: numbers, or arrays with one entry per model.

        References:
            Mueller and Watson (2016). Measuring uncertainty about long-run predictions.

        Examples:
            >>> import overlapstats as ovs
            >>> estimate = ovs.mean(np.random.default_rng(0).normal(size=400), horizon=1)
            >>> estimate.prediction_interval(100)[1] > estimate.high
            True
        """
        low, high = self.future_limits(whole("steps", steps), self.question.alpha)
        return self._shaped(low), self._shaped(high)

    def tested_by(self, excess: "Estimate") -> Self:
        """This estimate with the test of another, which is of its distance from the null."""
        own = self.entries
        if self.question.against == "ratio" and ((own.value < 0).any() or (own.baseline_value < 0).any()):
            raise ValueError("relative=True needs positive scores; got a negative one. Use the difference.")
        null = own.null if self.question.against == "ratio" else own.value - excess.entries.value
        tested = replace(self, excess=excess)
        low, high = tested.limits(self.question.alpha, self.question.alternative)
        pvalue = tested.pvalues_for(self.question.alternative)
        statistic = np.where(excess.entries.answered | np.isnan(pvalue), excess.entries.statistic, 0.0)
        return replace(tested, entries=replace(own, null=null, low=low, high=high, pvalue=pvalue, statistic=statistic))

    @cached_property
    def all_flags(self) -> list[tuple[str, ...]]:
        return find_flags(self)

    @property
    def flags(self) -> Any:
        """Names of the warnings that apply: a tuple, or one tuple per model. They are worked out when read."""
        return self.all_flags[0] if self.single else tuple(self.all_flags)

    @property
    def better(self) -> Any:
        """In a comparison, the name of the side that scored better; `pvalue` says if that could be chance."""
        question, entries = self.question, self.entries
        gain = (entries.value - entries.null) * question.sign
        names = np.where(gain > 0, entries.name, entries.baseline)
        names[~(np.abs(gain) > 0) | (not question.paired or question.nested or question.higher_is_better is None)] = (
            None
        )
        return self._shaped(names)

    def detectable_effect(self, power: float = 0.8) -> Any:
        """The smallest true effect that this test would find, at this standard error.

        Args:
            power: The probability of finding it.

        Returns:
            `(t(level) + t(power)) * standard_error`, for each model.
        """
        alpha = self.question.alpha / (2 if self.question.alternative == "two-sided" else 1)
        reach = special.stdtrit(self.df, 1 - alpha) + special.stdtrit(self.df, probability("power", power))
        return reach * self.standard_error

    def steps_needed(self, effect: float, power: float = 0.8) -> Any:
        """About how many steps of such data it takes to find an effect.

        Args:
            effect: The true distance from the null.
            power: The probability of finding it.

        Returns:
            The number of steps, for each model.
        """
        if not 0 < abs(effect) < math.inf:
            raise ValueError(f"effect must be finite and not zero; got {effect!r}.")
        return np.ceil(self._shaped(self.steps) * (self.detectable_effect(power) / effect) ** 2)

    def joint_test(self, null: Column | float | None = None) -> JointTest:
        """Test that all entries are at their null at once, by Wald's statistic under this estimate's method.

        Args:
            null: One number, or one per entry. By default each entry's own null.

        Returns:
            A `JointTest`, with its `pvalue`.

        Examples:
            >>> import overlapstats as ovs
            >>> forecast = np.sin(np.arange(300))
            >>> y = 0.5 * forecast + np.cos(0.3 * np.arange(300))
            >>> ovs.regress(y, forecast, horizon=1).joint_test([0, 1]).pvalue < 0.05
            True
        """
        return joint_test(self, null)

    def table(self, cells: str = "intervals") -> pd.DataFrame:
        """A small frame of formatted cells for a paper, with `to_latex`, `to_markdown` and `export`.

        Args:
            cells: "intervals", or "stars" at 10%, 5% and 1%. P-values are adjusted for the number of models.
        """
        from overlapstats.report.paper import of_estimate

        return of_estimate(self, cells)

    def to_frame(self) -> pd.DataFrame:
        """One row per model: its name, the fields, the flags joined by commas, and what was assumed."""
        from overlapstats.report.estimates import assumption

        columns = {name: getattr(self.entries, name) for name in FIELDS}
        columns["method"] = columns["method"].tolist()
        frame = pd.DataFrame({"model": self.names, **columns, "flags": list(map(", ".join, self.all_flags))})
        if self.question.metric.chance is not None and not self.question.paired:
            frame["null"] = self.entries.null
        return frame.assign(assumption=text) if (text := assumption(self.question)) else frame

    def sentence(self) -> str:
        """The result as one sentence for a paper, or one line per model."""
        from overlapstats.report.estimates import sentences

        return sentences(self)

    def __repr__(self) -> str:
        from overlapstats.report.estimates import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
