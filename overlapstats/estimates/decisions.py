"""From an interval to a decision, and what an undecided one still leaves open."""

import math
from numbers import Real

import numpy as np
from scipy import special

from overlapstats.engine.solution import Solution
from overlapstats.support.inputs import Array
from overlapstats.support.output import digits

POWER = 0.8


def can_decide(solution: Solution) -> bool:
    question = solution.question
    return solution.is_tested and question.has_direction and not question.quantity.nested


def check_decidable(solution: Solution, margin: float) -> None:
    quantity = solution.question.quantity
    if not isinstance(margin, Real) or not 0 <= margin < math.inf:
        raise ValueError(f"margin must be a number of at least 0, in the estimate's units; got {margin!r}.")
    if quantity.nested:
        raise ValueError("Clark and West's test does not say which model is better. Decide without nested=True.")
    if not solution.question.has_direction:
        remedy = "Score it with higher_is_better=" if quantity.given else "Read its interval and pvalue"
        raise ValueError(f"A decision needs a better side, and {quantity.name} has none. {remedy}.")
    if not solution.is_tested:
        raise ValueError(f"A decision on {quantity.name} needs something to compare with. Pass baseline=.")


def gain_limits(solution: Solution, limits: Array) -> Array:
    """The least and the most that each entry may lie on the better side of its null."""
    return np.sort(solution.question.sign * (limits - solution.figures.null), axis=0)


def decide(is_better: Array, is_worse: Array, least_gain: Array, margin: float) -> Array:
    """The first that holds, for each entry."""
    conditions = [is_better, least_gain > -margin if margin else np.zeros_like(is_better), is_worse]
    return np.select(conditions, ["better", "no worse", "worse"], "undecided").astype(object)


def steps_to_settle(one: Solution, alpha: float) -> float:
    """About how many more steps it takes to find an effect of the size seen, at this two-sided level."""
    tested = one.tested_by
    figures = tested.figures
    reach = special.stdtrit(figures.df[0], [1 - alpha / 2, POWER]).sum() * figures.standard_error[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(tested.steps[0] * max((reach / tested.gains[0]) ** 2 - 1, 0))


def gaps_in_words(one: Solution, values: list[float], precision: float) -> list[str]:
    """How far each value lies from the null, in per cent for a ratio."""
    is_ratio = one.question.quantity.against == "ratio"
    scale, unit = (100, "%") if is_ratio else (1, "")
    gaps = scale * (np.array(values) - one.figures.null[0])
    return [size + unit for size in digits(np.abs(gaps), scale * precision)]


def margin_in_words(solution: Solution, margin: float) -> str:
    quantity = solution.question.quantity
    return f"{100 * margin:g}%" if quantity.against == "ratio" else f"{margin:g} in the units of {quantity.name}"


def side_of(one: Solution, value: float) -> str:
    return "lower" if value < one.figures.null[0] else "higher"


def still_open(one: Solution, alpha: float) -> str:
    """What the interval at this level still allows, and how much more data would settle it."""
    question = one.question
    # At its own level, the printed limits serve. A winner's are wider than its fit's.
    low, high = np.r_[one.figures.low, one.figures.high] if alpha == question.alpha else one.limits(alpha)[:, 0]
    lowest, highest = gaps_in_words(one, [low, high], high - low)
    reference = "" if question.paired else f" than {one.figures.null[0]:.3g}"
    text = f"anything from {lowest} {side_of(one, low)} to {highest} {side_of(one, high)}{reference} is still possible"
    more = steps_to_settle(one, alpha)
    if not 0 < more < math.inf:
        return text
    unit = "series" if question.sampling.over != "time" else "folds" if question.sampling.of_folds else "steps"
    count = max(float(f"{more:.2g}"), 1)
    side = "gain" if one.gains[0] > 0 else "loss"
    return f"{text}, and about {count:,.0f} more {unit} would settle a {side} of the size seen"
