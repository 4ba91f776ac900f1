"""The result of every scoring call."""

import html
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.engine.derived import of_outcomes
from overlapstats.engine.question import BY_OUTCOME
from overlapstats.engine.solution import Solution
from overlapstats.estimates import words
from overlapstats.estimates.decisions import check_decidable, decide, gain_limits
from overlapstats.estimates.paper import Style, paper_table, regressions_table
from overlapstats.estimates.stability import Stability
from overlapstats.joint.wald import JointTest, joint_test
from overlapstats.support.inputs import Array, Column, probability, whole

_FIGURES = ("value", "standard_error", "low", "high", "pvalue", "df")


def frame_of(solution: Solution) -> pd.DataFrame:
    """One row per entry: its name, its figures, its flags joined by commas, and what was assumed."""
    figures = solution.figures
    columns = {"model": solution.names} | {name: getattr(figures, name) for name in _FIGURES}
    columns |= {"n": solution.entries.n, "effective_n": figures.effective_n, "method": figures.method.tolist()}
    columns["flags"] = list(map(", ".join, solution.flags))
    if solution.entries.crossed.any():
        columns["crossed"] = solution.entries.crossed
    if solution.question.quantity.by_chance:
        columns["null"] = figures.null
    frame = pd.DataFrame(columns)
    assumed = words.assumption(solution.question)
    return frame.assign(assumption=assumed) if assumed else frame


def detectable_effect(solution: Solution, power: float) -> Array:
    question = solution.question
    tail = question.alpha / 2 if question.alternative == "two-sided" else question.alpha
    reach = special.stdtrit(solution.figures.df, [[1 - tail], [probability("power", power)]]).sum(axis=0)
    return np.asarray(reach * solution.figures.standard_error)


def _field(values_of: Callable[[Solution], Array], meaning: str) -> Any:
    return property(lambda self: self._shaped(values_of(self._solution)), doc=meaning)


class Estimate:
    """A score with its standard error, interval and p-value.

    For several models each field is an array with one entry per model, `estimate[name]` picks one model,
    and iterating gives each in turn.
    """

    def __init__(self, solution: Solution, single: bool = False) -> None:
        self._solution = solution
        self._single = single

    value = _field(lambda found: found.figures.value, "The score, or the score set against the baseline's.")
    standard_error = _field(lambda found: found.figures.standard_error, "The sampling error of `value`.")
    low = _field(lambda found: found.figures.low, "The interval's lower limit.")
    high = _field(lambda found: found.figures.high, "The interval's upper limit.")
    null = _field(lambda found: found.figures.null, "The value that `pvalue` tests, or NaN if there is none.")
    pvalue = _field(lambda found: found.figures.pvalue, "For no skill or no difference; NaN if there is no null.")
    statistic = _field(lambda found: found.figures.statistic, "The t statistic behind `pvalue`.")
    df = _field(lambda found: found.figures.df, "The degrees of freedom of the reference t distribution.")
    n = _field(lambda found: found.entries.n, "The number of rows used.")
    omitted = _field(lambda found: found.entries.omitted, "The number of rows left out.")
    effective_n = _field(lambda found: found.figures.effective_n, "How many independent steps give this error.")
    better = _field(lambda found: found.better, "In a comparison, the name of the side that scored better.")

    def _shaped(self, values: Array) -> Any:
        return values.item(0) if self._single else values.copy()

    @property
    def names(self) -> list[Hashable]:
        """The models' names."""
        return self._solution.names

    @property
    def method(self) -> str:
        """The variance method, with the settings that it used."""
        return self._solution.method

    @property
    def flags(self) -> tuple[str, ...] | tuple[tuple[str, ...], ...]:
        """Names of the warnings that apply: a tuple, or one tuple per model. They are worked out when read."""
        flags = self._solution.flags
        return flags[0] if self._single else tuple(flags)

    def __getitem__(self, model: Hashable) -> Estimate:
        names = self.names
        if model in names:
            return Estimate(self._solution.take([names.index(model)]), single=True)
        if isinstance(model, int | np.integer) and -len(names) <= model < len(names):
            return Estimate(self._solution.take([int(model)]), single=True)
        raise (IndexError if isinstance(model, int) else KeyError)(f"no model {model!r} among {names[:20]}")

    def __iter__(self) -> Iterator[Estimate]:
        return (Estimate(one, single=True) for one in self._solution.each())

    def coefficient(self, name: Hashable) -> Estimate:
        """One coefficient of a regression, with an entry for each outcome if there are several.

        Args:
            name: A regressor's name, or "intercept".

        Examples:
            >>> import overlapstats as ovs
            >>> market, first, second = np.random.default_rng(0).normal(size=(3, 500))
            >>> funds = {"a": market + first, "b": market + second}
            >>> ovs.regress(funds, market, horizon=1).coefficient("intercept").names
            ['a', 'b']
        """
        entry = self._solution.question.quantity.entry
        is_of_one = entry == "coefficient"
        if not is_of_one and not (entry == BY_OUTCOME and isinstance(self.names[0], tuple)):
            raise ValueError(
                "coefficient needs what regress returned. In a ledger, record that coefficient's estimate."
            )
        pairs: list[Any] = [(None, each) for each in self.names] if is_of_one else self.names
        chosen = np.array([coefficient == name for _, coefficient in pairs])
        if not chosen.any():
            known = list(dict.fromkeys(coefficient for _, coefficient in pairs))
            raise ValueError(f"name must be one of the coefficients {known[:20]}; got {name!r}.")
        if is_of_one:
            return self[name]
        return Estimate(of_outcomes(self._solution.take(chosen), name))

    @property
    def series(self) -> pd.Series | pd.DataFrame:
        """The score at each step, indexed by time: a Series, or a frame with a column per model.

        For a metric that is not a mean, such as a correlation, it is each step's contribution, whose mean is the score.
        """
        solution = self._solution
        usable = np.flatnonzero(solution.has_series)
        if not len(usable):
            raise ValueError("This estimate has no score per step. Use the default method and a named metric.")
        power = solution.question.quantity.power
        parts = []
        for positions, fit, rows in solution.take(usable).members():
            influence = fit.influence.take(rows)
            scores = influence.scores
            if power != 1:
                value = influence.value[:, None]
                scores = value * np.maximum(1 + power * (scores / value - 1), 0) ** (1 / power)
            parts.append(pd.DataFrame(scores.T, influence.overlap.times, usable[positions]))
        frame = pd.concat(parts, axis=1, sort=True).reindex(columns=range(len(solution)))
        frame = frame.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)
        frame = frame.rename_axis(solution.question.sampling.over)
        return frame.iloc[:, 0] if self._single else frame

    def decide(self, margin: float = 0) -> Any:
        """The first of "better", "no worse" and "worse" that the interval shows, or else "undecided".

        It does not allow for other models. For that, use `Evaluation.decide`.

        Args:
            margin: "no worse" rules out being worse by more than this. It is in the estimate's units, so 0.02 is 2%
                for a ratio.

        Returns:
            The decision, or an array with one for each model.

        Examples:
            >>> import overlapstats as ovs
            >>> gains = ovs.mean(np.random.default_rng(0).normal(size=900), horizon=1, higher_is_better=True)
            >>> gains.decide(), gains.decide(margin=0.2)
            ('undecided', 'no worse')
        """
        solution = self._solution
        check_decidable(solution, margin)
        least, most = gain_limits(solution, np.array([solution.figures.low, solution.figures.high]))
        return self._shaped(decide(least > 0, most < 0, least, margin))

    def stability(self) -> Stability:
        """Test whether the score is steady through time, with no break date to choose.

        For the `q` cosine terms `c` of the default method, the statistic is `sum(c^2 / j^2) / sum(c^2)`. A trend or a
        break makes the slowest terms large, and with them this ratio.

        Returns:
            A `Stability`, with its `pvalue`, and its moving average in `to_frame()`.

        Examples:
            >>> import overlapstats as ovs
            >>> faded = np.random.default_rng(0).normal(np.repeat([0.6, 0], 300))
            >>> ovs.mean(faded, horizon=1).stability().pvalue < 0.01
            True
        """
        return Stability(self._solution, self._single)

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
        low, high = self._solution.future_limits(whole("steps", steps), self._solution.question.alpha)
        return self._shaped(low), self._shaped(high)

    def detectable_effect(self, power: float = 0.8) -> Any:
        """The smallest true effect that this test would find, at this standard error.

        Args:
            power: The probability of finding it.

        Returns:
            `(t(level) + t(power)) * standard_error`, for each model.
        """
        return self._shaped(detectable_effect(self._solution, power))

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
        return self._shaped(np.ceil(self._solution.steps * (detectable_effect(self._solution, power) / effect) ** 2))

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
        return joint_test(self._solution, null)

    def table(
        self,
        cells: str = "intervals",
        *,
        adjusted: bool = True,
        decimals: int | None = None,
        beside: Mapping[str, Estimate] | None = None,
    ) -> pd.DataFrame:
        """A small frame of formatted cells for a paper, with `to_latex`, `to_markdown` and `export`.

        A regression of several outcomes has a column for each, with its R-squared and its rows.

        Args:
            cells: "intervals", or "stars" at 10%, 5% and 1%. The table's `note` says what those allow for.
            adjusted: Adjust p-values for the number of models. Coefficients are never adjusted.
            decimals: A fixed number of decimals, in place of as many as each interval supports.
            beside: Further regressions by name, for a column each after this one's, "(1)".
        """
        style = Style.of(cells, adjusted, decimals)
        if beside is None and self._solution.question.quantity.entry != BY_OUTCOME:
            return paper_table(self._solution, style)
        if not isinstance(beside, Mapping | None):
            raise ValueError("beside must name each regression, as in {'(2)': second}.")
        others = {name: solution_of(each, "beside") for name, each in (beside or {}).items()}
        return regressions_table([("(1)", self._solution), *others.items()], style)

    def to_frame(self) -> pd.DataFrame:
        """One row per model: its name, the fields, the flags joined by commas, and what was assumed."""
        return frame_of(self._solution)

    def sentence(self) -> str:
        """The result as one sentence for a paper, or one line per model."""
        return "\n".join(map(words.sentence, self._solution.each()))

    def __repr__(self) -> str:
        return words.printout(self._solution, self._single)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def solution_of(estimate: object, argument: str = "estimate") -> Solution:
    """What lies behind an estimate that the user passed."""
    if not isinstance(estimate, Estimate):
        raise ValueError(f"{argument} must be an Estimate, as score gives; got a {type(estimate).__name__.lower()}.")
    return estimate._solution


def is_single(estimate: Estimate) -> bool:
    return estimate._single
