"""From a standard error to limits and a test, allowing for skew, a drifting scale and a known bias."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from overlapstats.support.inputs import Array
from overlapstats.variance.base import Sample, Spread
from overlapstats.variance.calibrated import constants
from overlapstats.variance.calibrated.drift import scale_drift
from overlapstats.variance.calibrated.skew import NO_GROWTH, Skewed, log_growth, one_sidedness, ramp, skewness

_EDGE, _Z = 0.025, 1.96  # the usual level, at which the parts of an interval are matched
_FEWEST_FOR_RANGE = 8  # the range of fewer scores misses their mean more than 1% of the time
_WORTH_A_FLAG = 1.5  # a drift that widens the interval this much is named


@dataclass(frozen=True)
class Limits(Skewed):
    """Each field has one entry per score, and is measured from the estimate.

    Attributes:
        tail_df: The degrees of freedom beyond the 5% level.
        growth_of_gap: How much a limit of a difference of losses grows with their drifting scale.
        gap: The estimate, where it is a difference of losses, and else 0.
        outward: How much the limit away from zero is stretched, with the sign of that side.
        bias: The interval spans both the estimate and the estimate less this.
        extremes: The lowest and the highest step's score.
        effect: The estimate less the null.
        root: The estimate, if it is the square root of a mean.
    """

    tail_df: Array | float = np.inf
    growth_of_gap: Array | float = 0.0
    gap: Array | float = 0.0
    outward: Array | float = 0.0
    bias: Array | float = 0.0
    extremes: tuple[Array, Array] | None = None
    effect: Array | None = None
    root: Array | None = None

    def _far_tail(self) -> tuple[Array | float, Array, Array]:
        """The far tail's degrees of freedom, where it begins, and the factor that joins it on there."""
        df, edge = self.tail_df, -special.stdtrit(self.df, _EDGE)
        return df, edge, edge / -special.stdtrit(df, _EDGE)

    def critical(self, tail: Array | float) -> Array:
        if np.min(tail) >= _EDGE:
            return super().critical(tail)
        df, _, joint = self._far_tail()
        return np.where(np.less(tail, _EDGE), -special.stdtrit(df, tail) * joint, super().critical(tail))

    def tail(self, t: Array) -> Array:
        df, edge, joint = self._far_tail()
        return np.where(t > edge, special.stdtr(df, -t / joint), super().tail(t))

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        below, above = super().limits(alpha, alternative)
        below = below * (1 + np.maximum(-self.outward, 0)) - np.maximum(self.bias, 0)
        above = above * (1 + np.maximum(self.outward, 0)) - np.minimum(self.bias, 0)
        # A gap between losses grows with their scale. That moves no limit across zero, so it changes no verdict.
        below = below + self.growth_of_gap * np.minimum(self.gap + below, 0)
        above = above + self.growth_of_gap * np.maximum(self.gap + above, 0)
        if self.extremes is not None:  # but a null that the test does not reject stays inside
            null = 0 if self.effect is None else -self.effect * ((below <= -self.effect) & (-self.effect <= above))
            below = np.maximum(
                below, np.minimum(self.extremes[0], null) * np.where(null < self.extremes[0], 1, 1 - 1e-12)
            )
            above = np.minimum(
                above, np.maximum(self.extremes[1], null) * np.where(null > self.extremes[1], 1, 1 - 1e-12)
            )
        if self.root is not None:
            below, above = (
                self.root * (np.sqrt(np.maximum(1 + 2 * each / self.root, 0)) - 1) for each in (below, above)
            )
        return below, above

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        least, most = np.minimum(effect, effect - self.bias), np.maximum(effect, effect - self.bias)
        weaker = {"less": most, "greater": least, "two-sided": np.clip(0, least, most)}[alternative]
        return super().test(weaker, alternative)


def limits_around(
    sample: Sample, error: Array, df: Array, name: str, lighter: Array | None, ahead: bool = False
) -> Spread:
    """The spread of scores with this standard error.

    `lighter` is how many times `df` the far tail may have. It is None for observations that are not in time order.
    With `ahead`, the limits are for the score of later steps, whose scale may have moved on.
    """
    series, deviation, overlap = sample.influence, sample.deviation, sample.overlap
    below, above = (np.maximum(each / deviation, 1e-12) for each in (-series.min(axis=1), series.max(axis=1)))
    scores, lowest, highest = series, -below * deviation, above * deviation
    if sample.weights is not None:
        scores = series / sample.weights
        lowest, highest = scores.min(axis=1), scores.max(axis=1)
    signed, drift = skewness(series), np.zeros(len(series))
    size, side = np.abs(signed), np.copysign(1, signed)
    near, far = np.where(side > 0, (below, above), (above, below))
    floor, one_sided = np.where(side > 0, lowest, highest), one_sidedness(near, far)
    # A score that hugs one extreme is a loss, measured from there. A difference of losses is measured from zero.
    gap = np.zeros(len(series)) if sample.gap is None else sample.gap
    skewed = one_sided * ramp(size, 0, 0.5)
    is_loss = skewed * ramp(near, *constants.NEAR_EXTREME) * (gap == 0) * sample.may_be_loss
    if lighter is not None and len(rows := np.flatnonzero((is_loss > 0) | (gap != 0))):
        losses = np.abs(scores[rows] - np.where(gap == 0, floor, -gap)[rows, None]) / deviation[rows, None]
        found = scale_drift(losses, overlap.horizon)
        found = constants.FUTURE_DRIFT * np.sqrt(found) if ahead else found
        drift[rows] = found * np.where(gap == 0, is_loss, 1)[rows]
    # On the log scale of that measure, a loss's drift adds to its sampling error.
    t, relative = -special.stdtrit(df, _EDGE), error / np.maximum(np.abs(floor), 1e-12 * deviation)
    scale = np.hypot(1, _Z * drift * (gap == 0) / (t * relative))
    growth = np.maximum(one_sided * log_growth(size, error / deviation, overlap), NO_GROWTH)
    shrink = 1 / special.exprel(-skewed * t * scale * relative)
    reach = min((constants.OUTWARD_STEPS / overlap.independent) ** 0.5, constants.MOST_OUTWARD)
    growth_of_gap = np.expm1(constants.GAP_DRIFT * drift * (gap != 0))
    mild = ramp(size, *constants.MILD_SKEW) * ramp(near, *constants.MILD_EXTREME) * (1 - is_loss / 2)
    return Limits(
        error,
        df,
        name,
        scale,
        flags={"drifting-scale": np.maximum(scale, 1 + growth_of_gap) > _WORTH_A_FLAG},
        side=side,
        growth=growth * (constants.FUTURE_SKEW if ahead else 1),
        shrink=shrink,
        tail_df=df * (1 if lighter is None else lighter) ** (1 - mild) * constants.SKEWED_TAIL**mild,
        growth_of_gap=growth_of_gap,
        gap=gap,
        outward=0.0 if ahead else reach * gap * error / (gap**2 + error**2),
        bias=0.0 if sample.bias is None else sample.bias,
        extremes=(lowest, highest) if overlap.n >= _FEWEST_FOR_RANGE and not ahead else None,
        effect=sample.effect,
        root=sample.root,
    )
