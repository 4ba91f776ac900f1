"""The range of the score over the next steps."""

from dataclasses import replace

import numpy as np
from scipy import special

from overlapstats.inference.entries import Block
from overlapstats.inference.influence import sample_of
from overlapstats.inference.question import Question
from overlapstats.support.inputs import Array
from overlapstats.variance.calibrated.limits import limits_around
from overlapstats.variance.calibrated.skew import ramp

# With this many independent windows of the wanted length in the sample, their own quantiles take over from the model.
_ENOUGH_WINDOWS = (20, 60)


def _variance_of_mean(steps: int, persistence: Array) -> Array:
    """Over one step's variance, for steps that overlap by `persistence`, which may be fractional."""
    short, long = np.minimum(steps, persistence), np.maximum(steps, persistence)
    return np.asarray((3 * short**2 * long - short**3 + short) / (3 * steps**2 * persistence))


def _windows(block: Block, rows: Array, steps: int, tails: Array) -> Array:
    """The quantiles of the sample's own windows of this length, less its score, as (2, rows)."""
    linear = block.linear.take(rows)

    def sums(values: Array) -> Array:
        total = np.cumsum(np.insert(values, 0, 0, axis=1), axis=1)
        return np.asarray(total[:, steps:] - total[:, :-steps])

    means = sums(linear.influence) / (steps if linear.weights is None else sums(linear.weights))
    return np.transpose([np.quantile(each, [tail, 1 - tail]) for each, tail in zip(means, tails, strict=True)])


def _without_events(block: Block, steps: int, alpha: float) -> Array:
    """As many events as the highest plausible rate gives, in as many independent trials as the steps hold."""
    assert block.spread is not None
    trials = max(round(steps / block.linear.overlap.horizon), 1)
    rate = np.add(*block.spread.limits(alpha, "two-sided"))
    events = np.ceil(special.bdtrik(1 - alpha, trials, np.abs(rate)))
    reach = np.sign(rate) * np.clip(events, 1, trials) / trials
    return np.array([np.minimum(reach, 0), np.maximum(reach, 0)])


def future_reach(question: Question, block: Block, steps: int, alpha: float) -> Array:
    """The lower and upper limit for the next `steps` steps, less the score, for each row of a block."""
    assert block.spread is not None
    error, overlap = block.spread.standard_error, block.linear.overlap
    if np.isnan(error).all():
        return _without_events(block, steps, alpha)
    sample, unit = sample_of(question, block.linear)
    persistence = np.maximum(overlap.n * (error / sample.deviation) ** 2, 1)
    own, ahead = (_variance_of_mean(each, persistence) for each in (overlap.n, steps))
    total = np.hypot(error, np.minimum(error * np.sqrt(ahead / own), sample.deviation))
    df = np.minimum(np.broadcast_to(block.spread.df, error.shape), 1000)
    spread = limits_around(replace(sample, root=None), total, df, "", np.ones(len(error)), ahead=True)
    reach = np.array(spread.limits(alpha, "two-sided"))
    windows = overlap.n / np.maximum(steps, persistence)
    if len(rows := np.flatnonzero(share := np.nan_to_num(ramp(windows, *_ENOUGH_WINDOWS)))):
        seen = _windows(block, rows, steps, np.maximum(alpha / 2 - 0.5 / windows[rows], 0)) / unit[rows]
        reach[:, rows] += share[rows] * (seen - reach[:, rows])
    if sample.root is not None:
        reach = sample.root * (np.sqrt(np.maximum(1 + 2 * reach / sample.root, 0)) - 1)
    return np.asarray(reach * unit)
