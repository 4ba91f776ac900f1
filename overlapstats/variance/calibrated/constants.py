"""Every tuned constant of the default interval and of the rotation test, with its reason.

`tests/variance/test_constants.py` switches each off in turn, and shows what then goes wrong.
"""

# Prior weights of the working shapes: how a score's variance may spread over low frequencies.
PRIORS = {
    "overlap": 0.14,  # a label itself
    "fading": 0.50,  # a label times a signal, or a function of one: most scores
    "increments": 0.06,  # a label whose increments are correlated, which matters at short horizons
    "white": 0.05,  # a label times fresh noise
    "noisy": 0.08,  # a label plus fresh noise
    "regime": 0.095,  # a label plus a slow component
    "weak regime": 0.025,  # a fading or white score plus a slow component
    "slow": 0.04,  # a slow component alone
    "longer": 0.004,  # the horizon was understated
    "alternating": 0.003,  # negative autocorrelation
    "cycle": 0.003,  # a weekly or monthly pattern
}
# An error below the independent-steps figure is accepted between these many deviations of evidence. Without this,
# chance would often claim more precision than independent steps have.
EVIDENCE_FOR_SMALLER = (2.0, 3.5)

# A score is one-sided if one extreme is within this many deviations of its mean while the other is beyond these,
# or if one is this many times as far as the other. Symmetric scores with heavy tails are then left alone.
NEAR_EXTREME, FAR_EXTREME, LOPSIDED = (1.9, 1.4), (1.3, 2.3), (2.0, 4.0)
# The share of its skewness that sets the long side's log scale. The drift below supplies the rest.
SKEW_SHARE = 0.9

# The prior probability that a loss's scale is stable. Lower values cover real losses better, and widen stable ones.
STABLE_SCALE = 0.5
# A drifting scale is fractional noise with one of these memories, at one of these odds against white noise.
MEMORIES, DRIFT_ODDS = (0.3, 0.4, 0.47), (3, 10, 40, 150, 500, 2000, 7000, 27_000, 100_000)
DRIFT_TERMS = 256  # with fewer cosine terms of the scale, stable and drifting losses are harder to tell apart
MOST_DRIFT = 1.0  # on the log scale; the data cannot tell larger drifts apart
GAP_DRIFT = 0.5  # the limits of a difference of losses grow by this many deviations of that drift
# The next period's scale differs from the sample's by this times the root of that drift. The root is there because
# real losses that look nearly stable in one window still move by the next.
FUTURE_DRIFT = 0.9
FUTURE_SKEW = 0.55  # the share of a loss's skew that is left to allow for, once that drift is

# Two models that differ more also differ more noisily. The limit away from zero is stretched by up to half of
# `min(sqrt(OUTWARD_STEPS / independent steps), MOST_OUTWARD)`.
OUTWARD_STEPS, MOST_OUTWARD = 60, 1.5

# Averaging over shapes gives a t whose far tail is heavier than most scores' own, which costs findings once p-values
# are adjusted. So beyond the 5% level it moves to the terms' own degrees of freedom, as the odds of a slow component
# fall between these multiples of their prior odds.
NO_SLOW_COMPONENT = (0.5, 0.25)
# A mild skew, as of a sum of two losses, barely moves a 95% limit but fattens the far tail. Between these skewnesses,
# and with the near extreme within these deviations, the far tail's degrees of freedom fall to this share.
MILD_SKEW, MILD_EXTREME, SKEWED_TAIL = (0.2, 0.5), (2.9, 2.4), 0.5

# The rotation test.
MOST_ROTATED = 40  # only the lowest terms rotate, since the shape is surest there
EVIDENCE_POWER = 0.75  # k uncorrelated models count as k to this power in fitting one shape, as none fits them all
CAUTION = 0.3  # the means shrink by this many deviations of the doubt about that shape
# In an evaluation, a score that fits that shape this much worse than it fits the prior's, in logs, is tested alone.
# Otherwise a few persistent scores would borrow the precision of many that are not.
MISFIT = 2.0
# There the caution runs between these values as the odds of a slow component rise between these multiples of their
# prior odds. One value for all would either err on regimes or lose the power that the joint test is for.
JOINT_CAUTION, SLOW_COMPONENT = (0.15, 0.9), (0.4, 1.5)
