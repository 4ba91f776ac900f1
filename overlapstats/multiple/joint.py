"""Two-sided p-values for many scores at once, which use the dependence between them."""

import numpy as np

from overlapstats.inference.align import common_steps
from overlapstats.inference.estimate import Estimate
from overlapstats.multiple.adjust import adjust_pvalues
from overlapstats.multiple.rotation import rotate
from overlapstats.multiple.step_down import joint_terms, step_down_pvalues
from overlapstats.support.inputs import Array, alike
from overlapstats.variance.base import MIN_STEPS, weight_share
from overlapstats.variance.calibrated.shapes import share_a_shape

_DRAWS = 3999
_MOST_JOINT = 5000  # beyond this many tests, as in a breakdown by entity, Holm's method alone is used
_LEAST_COVER = 0.6  # a score on less of the family's steps than this has too few cosine terms of its own to rotate


def _can_rotate(estimates: list[Estimate]) -> list[Array]:
    """Which entries of each estimate can be tested jointly."""
    found = [each.has_series & (each.entries.standard_error > 0) for each in estimates]
    blocks = [(usable, *block) for each, usable in zip(estimates, found, strict=True) for block in each.blocks()]
    blocks = [each for each in blocks if each[0][each[1]].any()]
    if (
        not blocks
        or (shared := common_steps([block.linear.overlap for _, _, block, _ in blocks])[0]).independent < MIN_STEPS
    ):
        return [np.zeros_like(usable) for usable in found]
    for usable, positions, block, rows in blocks:
        weights, overlap = block.linear.weights, block.linear.overlap
        share = 1.0 if weights is None else weight_share(weights if len(weights) == 1 else weights[rows], overlap)
        usable[positions] &= share * overlap.n >= _LEAST_COVER * shared.n
    return found


def joint_pvalues(estimates: list[Estimate]) -> Array:
    """Adjusted p-values for all the entries of some estimates: the step-down test's, or Holm's where that is lower.

    Entries that cannot join the test count in it as by Bonferroni.
    """
    raw = np.concatenate([each.entries.pvalue for each in estimates])
    adjusted: Array = adjust_pvalues(raw)
    if not 1 < len(raw) <= _MOST_JOINT or not all(
        getattr(each.question.method, "rotates", False) for each in estimates
    ):
        return adjusted
    estimates = [each.excess or each for each in estimates]
    usable = _can_rotate(estimates)
    if (joined := np.concatenate(usable)).sum() < 2:
        return adjusted
    estimates = [each.take(some) for each, some in zip(estimates, usable, strict=True) if some.any()]
    terms, family, overlap = joint_terms(estimates)
    gain = np.concatenate(
        [(each.entries.value - each.entries.null) / each.entries.standard_error for each in estimates]
    )
    statistic = np.concatenate([each.entries.statistic for each in estimates])
    # A skewed score's own test discounts its gain, and so must this one.
    discounted = np.abs([gain, statistic, family.quantile(-gain)]).min(axis=0)
    # Each metric and group has a persistence of its own.
    kinds = np.concatenate([number * len(raw) + each.entries.group for number, each in enumerate(estimates)])
    fits = np.empty(len(kinds), bool)
    for some in alike(kinds[:, None]):
        fits[some] = share_a_shape(terms[some], overlap)
    if fits.sum() < 2:
        return adjusted
    joined[joined] = fits
    rotation = rotate(discounted[fits], terms[fits], overlap, _DRAWS, 0, kinds=kinds[fits])
    stepped = np.maximum(step_down_pvalues(rotation, two_sided=True), raw[joined]) * len(raw) / joined.sum()
    adjusted[joined] = np.minimum(adjusted[joined], stepped)
    return adjusted


def thresholds(raw: Array, adjusted: Array, alpha: float) -> Array:
    """The bar that the adjustment holds each raw p-value to. It lies under that bar exactly if it is significant."""
    bars = np.asarray(alpha * raw / adjusted)
    if (kept := adjusted > alpha).any():  # a p-value that was capped at 1 would otherwise get too high a bar
        bars[kept] = np.minimum(bars[kept], bars[kept][raw[kept].argmin()])
    return bars
