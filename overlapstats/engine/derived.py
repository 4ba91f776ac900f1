"""Records that follow from other records: their first steps, their differences, and the same under another method."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from overlapstats.engine.entries import objects
from overlapstats.engine.fit import solve
from overlapstats.engine.influence import Influence, relative, relative_weights
from overlapstats.engine.linearise import linearise
from overlapstats.engine.question import Quantity
from overlapstats.engine.solution import Solution
from overlapstats.labels.steps import Overlap
from overlapstats.variance import Method
from overlapstats.variance.calibrated import least_error


def under(influence: Influence, method: Method) -> Influence:
    """The same series for another method, which sees no more than that."""
    excess = influence.excess and under(influence.excess, method)
    return replace(influence, question=replace(influence.question, method=method), excess=excess, formula=None)


def first_steps(influence: Influence, overlap: Overlap) -> Influence:
    """The scores as they stood when the steps of `overlap`, which are their first ones, were all that there was."""
    n = overlap.n
    entries = replace(influence.entries, n=np.round(influence.entries.n * n / influence.overlap.n).astype(int))
    formula = influence.formula
    if formula is not None:
        sides = [[term[:, :n] for term in side] for side in formula.sides]
        return linearise(formula.metric, influence.question, entries, sides, overlap)
    weights = None if influence.weights is None else relative_weights(influence.weights[:, :n])
    factor = 1 if weights is None else weights
    deviations = influence.deviations[:, :n]
    shift = (deviations * factor).mean(axis=1, keepdims=True)
    return replace(
        influence,
        entries=entries,
        value=influence.value + shift[:, 0],
        series=(deviations - shift) * factor,
        overlap=overlap,
        weights=weights,
    )


def of_outcomes(found: Solution, coefficient: Hashable) -> Solution:
    """Entries (outcome, coefficient) of one coefficient, as scores whose models are the outcomes."""
    title = str(coefficient) if coefficient == "intercept" else f"coefficient of {coefficient}"
    quantity = replace(found.question.quantity, name=title, entry="model")
    fits = []
    for _, fit, rows in found.members():
        influence = fit.influence.take(rows) if len(rows) < len(fit.problems) else fit.influence
        names = objects([outcome for outcome, _ in influence.entries.name])
        sampling = replace(influence.question.sampling, n_models=len(found))
        question = replace(influence.question, quantity=quantity, sampling=sampling)
        influence = replace(influence, question=question, entries=replace(influence.entries, name=names))
        fits.append(solve(influence) if len(rows) < len(fit.problems) else replace(fit, influence=influence))
    return Solution.of(fits)


def ratio_of(own: Influence, baseline: Influence, gap: Influence) -> Influence:
    """One score over another on the same rows, which is tested as their difference, `gap`."""
    ratio = own.value / baseline.value
    series = (own.series - ratio * baseline.series) / baseline.value
    quantity = replace(gap.question.quantity, against="ratio", null=1.0, bounds=(0, np.inf), is_plain_mean=False)
    question = replace(gap.question, quantity=quantity)
    noise = gap.noise / baseline.value
    excess = gap.excess or gap
    return replace(gap, question=question, value=ratio, series=series, noise=noise, excess=excess, formula=None)


def squared(roots: Solution) -> Solution:
    """The means whose square roots some scores are."""
    question = replace(roots.question, quantity=replace(roots.question.quantity, power=1))

    def square(influence: Influence) -> Influence:
        slope = 2 * influence.value
        series = influence.series * slope[:, None]
        noise = influence.noise * slope
        return replace(influence, question=question, value=influence.value**2, series=series, noise=noise, formula=None)

    fits = [solve(square(fit.influence)) for fit in roots.fits]
    figures = replace(roots.figures, value=roots.figures.value**2)
    return replace(roots, question=question, figures=figures, fits=fits)


def difference(scores: Influence, other: Influence) -> Influence:
    """Some scores less one on the same steps. Each has either's refusal."""
    refusal = objects([own or other.entries.refusal[0] for own in scores.entries.refusal])
    return replace(
        scores,
        entries=replace(scores.entries, refusal=refusal),
        value=scores.value - other.value,
        series=scores.series - other.series,
        shares=None if scores.shares is None or other.shares is None else scores.shares + other.shares,
    )


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def contrast(group: Influence, first: Influence) -> Influence:
    """One group's score less another's, on the steps of both. They may share dates, interleave or lie apart."""
    steps, places = np.unique(np.r_[group.overlap.starts, first.overlap.starts], return_inverse=True)
    series, weights, shares, squares = np.zeros((4, 1, len(steps)))
    length, ticks = np.ones((2, len(steps)), np.int64)
    for sign, each, place in zip((1, -1), (group, first), np.split(places, [group.overlap.n]), strict=True):
        if not each.has_series:
            continue
        stretch = len(steps) / each.overlap.n
        own_weights = 1 if each.weights is None else each.weights
        series[:, place] += sign * stretch * each.series
        weights[:, place] += stretch / 2 * own_weights
        shares[:, place] += stretch**2 * (own_weights**2 if each.shares is None else relative(each.shares))
        squares[:, place] += each.series**2
        length[place] = np.maximum(length[place], each.overlap.length)
        ticks[place] = np.asarray(each.overlap.ticks)
    overlap = Overlap.of(steps, length, ticks, group.overlap.clock) if len(steps) else group.overlap
    # The two groups' means are both fitted, where one score has one.
    quantity = Quantity(group.question.quantity.name, fitted=2 * group.question.quantity.fitted + 1)
    entries = replace(group.entries, n=group.entries.n + first.entries.n, omitted=np.zeros(1, int))
    entries = replace(entries, is_loss=np.zeros(1, bool))
    question = replace(group.question, quantity=quantity)
    found = Influence(question, entries, group.value - first.value, series, overlap, group.noise + first.noise, weights)
    if not (group.has_series and first.has_series):
        return found
    plain = np.sqrt(squares.sum() / len(places) * (1 / group.overlap.n + 1 / first.overlap.n))
    floor = least_error(np.asarray(plain), relative(shares), relative(squares), overlap)
    return replace(found, shares=shares, least_error=floor)
