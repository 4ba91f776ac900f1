"""How much of the best backtest is selection."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from overlapstats.inference.align import Aligned
from overlapstats.inference.data import prepare
from overlapstats.inference.engine import estimate_rows, gather, solve
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.influence import linearise
from overlapstats.inference.question import Question
from overlapstats.labels import Labels
from overlapstats.labels.steps import Steps
from overlapstats.metrics import METRICS, of_scores
from overlapstats.multiple.candidates import read_losses, refuse_walks
from overlapstats.support.inputs import Array, whole
from overlapstats.support.output import plain


@dataclass(frozen=True, repr=False)
class DeflatedSharpe:
    """The best trial's Sharpe ratio, against the best that `n_trials` without skill would show."""

    name: Any
    sharpe: float
    standard_error: float
    expected_maximum: float
    probability: float
    n_trials: int
    per: str

    def __repr__(self) -> str:
        return (
            f"deflated Sharpe ratio {self.probability:.3f} (0.95 or more is the usual bar)\n"
            f"best of {self.n_trials:,} trials: {plain(self.name)}, Sharpe ratio {self.sharpe:.3g} per {self.per} "
            f"with standard error {self.standard_error:.2g}; selection alone gives about {self.expected_maximum:.3g}"
        )


_SHARPE = Question(of_scores(METRICS["sharpe"]), alternative="greater")


def _of_means(means: Estimate) -> Estimate:
    """The Sharpe ratios of the returns per step that an estimate of their means holds."""
    parts = []
    for positions, block, rows in means.blocks():
        linear, names = block.linear.take(rows), means.entries.name[positions]
        if linear.weights is not None or (means.entries.n[positions] % linear.overlap.n).any():
            raise ValueError(
                f"The mean of {names[0]!r} is of an unbalanced panel, so it does not hold each step's return. "
                "Pass the returns, or an estimate of their Sharpe ratios."
            )
        terms = [np.ones((1, linear.overlap.n)), linear.scores]
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios = linearise(_SHARPE, [terms], False, linear.overlap)
        parts += solve(_SHARPE, ratios, name=names, position=positions)
    return gather(_SHARPE, parts)


def _period(best: Estimate) -> str:
    """What the Sharpe ratio is per."""
    if best.question.periods_per_year:
        return "year"
    length = float(np.mean(best.entries.block[0].linear.overlap.length))
    return "step" if length == 1 else f"label of {length:.3g} steps"


def deflated_sharpe(
    returns: Any,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    n_trials: int | None = None,
    nan_policy: str = "raise",
) -> DeflatedSharpe:
    """Bailey and Lopez de Prado's deflated Sharpe ratio, with the calibrated standard error.

    It is `P(t < (best - expected_maximum) / standard_error)`. The expected maximum of `n_trials` normal
    variables is scaled by the trials' spread of Sharpe ratios. Trials whose returns are not given are taken to
    spread by the standard error, where that is larger.

    Args:
        returns: Per-row returns, one column per trial; or an `Estimate` of their means or Sharpe ratios.
        n_trials: The size of the family, if it holds trials without returns.
        horizon: As in `mean`.
        labels: As in `mean`.
        nan_policy: As in `mean`.

    Returns:
        A result whose `probability` is the deflated Sharpe ratio.

    References:
        Bailey and Lopez de Prado (2014). The deflated Sharpe ratio.

    Examples:
        >>> noise = np.random.default_rng(0).normal(size=(500, 50))
        >>> deflated_sharpe(noise, horizon=1).probability < 0.95
        True
    """
    if isinstance(returns, Estimate):
        found = read_losses(returns, None, horizon, labels, True, nan_policy)
    else:
        found = estimate_rows(_SHARPE, prepare({"prediction": returns}, horizon, labels, nan_policy, "returns"))
    metric, count = found.question.metric, len(found.entries)
    if metric.key not in ("mean", "sharpe"):
        raise ValueError(f"returns must be returns or their Sharpe ratios; got an estimate of {metric.name}.")
    n_trials = count if n_trials is None else whole("n_trials", n_trials, count)
    found = _of_means(found.take(found.has_series)) if metric.key == "mean" and found.has_series.any() else found
    if not (usable := found.entries.value[found.entries.answered]).size or found.question.metric.key != "sharpe":
        raise ValueError(f"No trial has a Sharpe ratio with an error. {found.entries.problem[0] or ''}")
    best = found.take([int(np.where(found.entries.answered, found.entries.value, -np.inf).argmax())], single=True)
    spread = float(np.std(usable, ddof=1)) if len(usable) > 1 else 0.0
    unseen = 1 - len(usable) / n_trials
    spread = math.sqrt((1 - unseen) * spread**2 + unseen * max(spread, best.standard_error) ** 2)
    quantiles = -special.ndtri([1 / n_trials, 1 / (n_trials * math.e)])
    expected = spread * float(quantiles @ [1 - np.euler_gamma, np.euler_gamma]) if n_trials > 1 else 0.0
    chance = float(special.stdtr(best.df, (best.value - expected) / best.standard_error))
    return DeflatedSharpe(best.names[0], best.value, best.standard_error, expected, chance, n_trials, _period(best))


@dataclass(frozen=True, repr=False, eq=False)
class Overfitting:
    """`ranks` holds, for each split, the in-sample winner's out-of-sample rank: near 1 is best, near 0 worst."""

    probability: float
    ranks: Array
    n_blocks: int
    n_models: int

    def __repr__(self) -> str:
        return (
            f"probability of backtest overfitting {self.probability:.2f} (selection among equals gives about 0.5)\n"
            f"{self.n_models:,} models with scores, {len(self.ranks):,} splits of {self.n_blocks} purged blocks"
        )


def overfitting_probability(
    losses: Any,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    higher_is_better: bool | None = None,
    nan_policy: str = "raise",
    n_blocks: int | None = None,
) -> Overfitting:
    """How often the best model on half of the blocks is below the median on the other half.

    In-sample steps whose labels overlap an out-of-sample block are purged. A rank at the median counts half.

    Args:
        losses: As in `confidence_set`.
        n_blocks: An even number up to 20. By default up to 16, each at least four labels long.
        horizon: As in `mean`.
        labels: As in `mean`.
        higher_is_better: As in `confidence_set`.
        nan_policy: As in `mean`.

    Returns:
        A result with that `probability`.

    References:
        Bailey, Borwein, Lopez de Prado and Zhu (2017). The probability of backtest overfitting.

    Examples:
        >>> losses = np.random.default_rng(0).normal(size=(400, 5)) - [0, 0, 0, 0, 1]
        >>> overfitting_probability(losses, horizon=5).probability
        0.0
    """
    found = read_losses(losses, None, horizon, labels, higher_is_better, nan_policy)
    refuse_walks(found)
    aligned = Aligned([found])
    overlap = aligned.overlap
    series = (aligned.series() + found.value[:, None]) * found.question.sign
    starts, stops = overlap.starts, overlap.starts + overlap.length
    fitting = int(min(max(overlap.n / overlap.horizon / 8, 2), 8)) * 2
    count = fitting if n_blocks is None else whole("n_blocks", n_blocks, 2, 20)
    if count % 2 or len(series) < 2 or count > overlap.n:
        raise ValueError(
            f"This needs an even n_blocks, within the steps, and two models; got {count} and {len(series)}."
        )
    first = np.arange(count) * overlap.n // count
    blocks = Steps(overlap.n, first)
    # Bit b of `touched` is set if a step's label overlaps block b. Steps with the same bits are purged together.
    last_stops = np.maximum.reduceat(stops, first)
    touched = sum(((stops > starts[first[b]]) & (starts < last_stops[b])).astype(np.int64) << b for b in range(count))
    runs = Steps.of(np.asarray(touched))
    outside = np.array(list(combinations(range(count), count // 2)))
    run_sums, block_sums, ranks = runs.sum(series).T, blocks.sum(series).T, []
    for part in np.array_split(outside, math.ceil(len(outside) * (len(series) + len(run_sums)) / 2**18)):
        inside = runs.leading(np.asarray(touched)) & (1 << part).sum(axis=1, keepdims=True) == 0
        if not inside.any(axis=1).all():
            raise ValueError(
                f"{count} blocks of {overlap.n:,} steps leave nothing after purging. Use fewer, or more data."
            )
        scores = (part[:, :, None] == np.arange(count)).sum(axis=1) @ block_sums
        winner = np.take_along_axis(scores, (inside @ run_sums).argmax(axis=1, keepdims=True), axis=1)
        ranks.append(((scores < winner).sum(axis=1) + (scores <= winner).sum(axis=1) + 1) / 2 / (len(series) + 1))
    rank = np.concatenate(ranks)
    return Overfitting(float(np.mean((rank < 0.5) + (rank == 0.5) / 2)), rank, count, len(series))
