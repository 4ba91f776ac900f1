"""From sums per step to scores and their influence series, by the delta method."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from overlapstats.engine.bias import covariance_bias
from overlapstats.engine.entries import Entries
from overlapstats.engine.influence import Formula, Influence, relative, relative_weights
from overlapstats.engine.question import Against, Quantity, Question
from overlapstats.labels.steps import Overlap
from overlapstats.metrics import Metric
from overlapstats.metrics.base import OfSums, ratio
from overlapstats.support.inputs import Array, is_repeated
from overlapstats.variance.base import independent_steps
from overlapstats.variance.calibrated import least_error

# Relative variation below these is rounding error. A user's own values may sit on a large mean; a metric's values
# carry the rounding of its arithmetic.
_GIVEN_ROUNDING = 2e-13
_METRIC_ROUNDING = 1e-10
_MOVED_AT_ONCE = 256  # so that a metric of a thousand classes needs a dozen calls, in little memory
_TINY_STEP = 1e-20  # along the imaginary axis a step may be this small, and gives a derivative to machine precision


def _mean(question: Question, entries: Entries, sides: list[list[Array]], overlap: Overlap) -> Influence:
    """A weighted mean, or the difference of two."""
    weight, total = sides[0][:2]
    weights = None if is_repeated(weight) else relative_weights(weight)
    mass = weight[:, :1] * overlap.n if is_repeated(weight) else weight.sum(axis=1, keepdims=True)
    whole = total.sum(axis=1, keepdims=True)
    size = np.abs(whole[:, 0])
    if len(sides) == 2:
        size = size + np.abs(sides[1][1]).sum(axis=1)
        total = total - sides[1][1]
        whole = total.sum(axis=1, keepdims=True)
    value = whole / mass
    series = total - (weight[:, :1] if weights is None else weight) * value
    if (mass != overlap.n).any():
        series *= overlap.n / mass
    rounding = _GIVEN_ROUNDING if question.quantity.given else _METRIC_ROUNDING
    return Influence(question, entries, value[:, 0], series, overlap, rounding * size / mass[:, 0], weights)


def _slopes(formula: Formula, terms: list[Array], totals: list[Array]) -> Iterator[Array]:
    """The scores' derivative by each total. Many totals are moved in one call, each in a column of its own."""
    for first in range(0, len(terms), _MOVED_AT_ONCE):
        moved = list(totals)
        steps = []
        batch = range(first, min(first + _MOVED_AT_ONCE, len(terms)))
        for k, column in zip(batch, np.eye(len(batch)), strict=True):
            scale = np.maximum(np.abs(totals[k]), np.abs(terms[k]).max(axis=1, keepdims=True))
            steps.append(_TINY_STEP * np.where(scale > 0, scale, 1e-150))
            moved[k] = totals[k] + 1j * steps[-1] * column
        changes = formula.value(moved).imag
        changes = np.broadcast_to(changes, (len(changes), len(batch)))
        yield from (change[:, None] / step for change, step in zip(changes.T, steps, strict=True))


def _smooth(question: Question, entries: Entries, formula: Formula, overlap: Overlap) -> Influence:
    terms = formula.terms()
    totals = [term.sum(axis=1, keepdims=True, dtype=float) for term in terms]
    value = formula.value(totals)
    series = np.zeros((len(value), overlap.n))
    size = np.abs(value)
    for term, total, slope in zip(terms, totals, _slopes(formula, terms, totals), strict=True):
        series += slope * overlap.n * (term - total / overlap.n)
        size = size + np.abs(slope * total)
    noise = _METRIC_ROUNDING * size[:, 0]
    return Influence(
        question, entries, value[:, 0], series, overlap, noise, relative_weights(terms[0]), formula=formula
    )


def _trials(influence: Influence, trials_of: OfSums, sums: list[Array]) -> Array:
    """A rate rests on no more trials than it counts. A calibrated forecast's misses cluster only as its labels do."""
    quantity = influence.question.quantity
    trials = trials_of(sums)
    fewest = influence.independent if quantity.has_target else 0
    most = np.inf if quantity.given else influence.entries.n * trials.sum(axis=1) / sums[0].sum(axis=1)
    # A rate of exactly 0 or 1 does not show how its trials cluster, so only its independent steps count.
    without_events = np.minimum(independent_steps(influence.overlap, trials), np.count_nonzero(trials, axis=1))
    return np.column_stack([np.broadcast_to(each, len(influence.value)) for each in (fewest, most, without_events)])


def _with_shares(influence: Influence, metric: Metric, sides: list[list[Array]]) -> Influence:
    """The shares of whichever outcome or predictor the fewest steps carry."""
    assert metric.form.squares is not None
    overlap = influence.overlap
    pooled = [metric.form.pool(side) for side in sides]
    squares = [each for terms in pooled for each in metric.form.squares(terms)]
    mass = pooled[0][0]
    candidates = [relative(mass * relative(each)) for each in squares]
    shares = candidates[0]
    for each in candidates[1:]:
        is_fewer = independent_steps(overlap, each) < independent_steps(overlap, shares)
        shares = np.where(is_fewer[:, None], each, shares)
    if len(sides) == 2 or metric.no_skill is None:
        return replace(influence, shares=shares)
    # The score is then a covariance, whose error for unrelated rows follows from the two sides' sizes.
    outcome, predictor = (each.sum(axis=1) / mass.sum(axis=1) for each in squares)
    correlation = (influence.value - metric.no_skill) / (metric.bounds[1] - metric.no_skill)
    plain = (1 - correlation**2) * np.sqrt(outcome * predictor / influence.entries.n)
    return replace(influence, shares=shares, least_error=least_error(plain, candidates[0], candidates[1], overlap))


def _above_chance(value: OfSums, chance: OfSums, totals: list[Array]) -> Array:
    return np.asarray(value(totals) - chance(totals))


def excess_question(question: Question) -> Question | None:
    """The question whose test of zero serves this one, if its own null is not a fixed number on its own scale."""
    quantity = question.quantity
    if not (quantity.against == "ratio" or quantity.by_chance or quantity.of_roots):
        return None
    against: Against = "difference" if question.paired else "nothing"
    name = f"squared {quantity.name}" if quantity.of_roots else quantity.name
    excess = Quantity(name, "", against, quantity.higher_is_better, given=quantity.given, fitted=quantity.fitted)
    return replace(question, quantity=excess)


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def linearise(
    metric: Metric, question: Question, entries: Entries, sides: list[list[Array]], overlap: Overlap
) -> Influence:
    """The metric of one side, or of one against the other."""
    against = question.quantity.against
    form = metric.form
    if len(sides) == 2:
        baseline = metric.value([term.sum(axis=1) for term in form.pool(sides[1])])
        entries = replace(entries, baseline_value=np.full(len(entries.name), baseline))
    if question.quantity.given and not question.quantity.is_plain_mean:
        sides = [[np.array(term) for term in side] for side in sides]  # they are kept, and may be the user's own memory
    formula = Formula(metric, against, sides)
    if metric.is_mean and against in ("nothing", "difference"):
        found = _mean(question, entries, [form.pool(side) for side in sides], overlap)
    else:
        found = _smooth(question, entries, formula, overlap)
    if against == "ratio" and ((found.value < 0).any() or (entries.baseline_value < 0).any()):
        raise ValueError("relative=True needs positive scores; got a negative one. Use the difference.")
    if form.trials or metric.unit == "sample":  # their sums hold more than the series does
        found = replace(found, formula=formula)
    if against == "nothing" and form.trials:
        found = replace(found, trials=_trials(found, form.trials, sides[0]))
    if form.squares and found.trials is None:
        found = _with_shares(found, metric, sides)
    if against == "nothing" and form.factors and not form.chance and question.in_time:
        found = replace(found, bias=covariance_bias(*form.factors(formula.terms()), overlap.horizon))
    tested = excess_question(question)
    if tested is None:
        return found
    if form.chance and against == "nothing":
        above = partial(_above_chance, metric.value, form.chance)
        metric = replace(metric, value=above, form=replace(form, chance=None, trials=None))
    if question.quantity.of_roots:
        metric = replace(metric, value=ratio, form=replace(form, power=1))
    return replace(found, excess=linearise(metric, tested, entries, sides, overlap))
