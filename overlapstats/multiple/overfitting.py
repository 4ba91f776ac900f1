"""How much of the best backtest is selection."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from overlapstats.engine.fit import solve
from overlapstats.engine.linearise import linearise
from overlapstats.engine.question import Quantity, Question
from overlapstats.engine.reduce import solve_rows
from overlapstats.engine.solution import Solution
from overlapstats.estimates.estimate import Estimate
from overlapstats.joint.align import Aligned
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.labels.steps import Overlap, Steps
from overlapstats.multiple.candidates import read_losses, refuse_walks
from overlapstats.rows.rows import prepare
from overlapstats.scoring.returns import SHARPE
from overlapstats.support.inputs import Array, Table, whole
from overlapstats.support.output import plain


@dataclass(frozen=True, repr=False)
class DeflatedSharpe:
    """The best trial's Sharpe ratio, against the best that `n_trials` without skill would show."""

    name: Hashable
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


_IS_POSITIVE = Question(Quantity.of(SHARPE), alternative="greater")


def _of_means(means: Solution) -> Solution:
    """The Sharpe ratios of the returns per step that a solution of their means holds."""
    fits = []
    for _, fit, rows in means.members():
        returns = fit.influence.take(rows)
        n = returns.overlap.n
        if returns.weights is not None or (returns.entries.n % n).any():
            raise ValueError(
                f"The mean of {returns.entries.name[0]!r} is of an unbalanced panel, so it does not hold each step's "
                "return. Pass the returns, or an estimate of their Sharpe ratios."
            )
        sums = [np.ones((1, n)), returns.scores]
        fits.append(solve(linearise(SHARPE, _IS_POSITIVE, returns.entries, [sums], returns.overlap)))
    return Solution.of(fits)


def _period(best: Solution) -> str:
    """What the Sharpe ratio is per."""
    if best.question.quantity.periods_per_year:
        return "year"
    length = float(np.mean(best.influence_at().overlap.length))
    return "step" if length == 1 else f"label of {length:.3g} steps"


def deflated_sharpe(
    returns: Table | Estimate,
    *,
    horizon: Size | None = None,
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
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.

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
        found = solve_rows(
            SHARPE, _IS_POSITIVE, prepare({"prediction": returns}, "returns", horizon, labels, nan_policy)
        )
    quantity = found.question.quantity
    if quantity.key not in ("mean", "sharpe"):
        raise ValueError(f"returns must be returns or their Sharpe ratios; got an estimate of {quantity.name}.")
    n_trials = len(found) if n_trials is None else whole("n_trials", n_trials, len(found))
    if quantity.key == "mean" and found.has_series.any():
        found = _of_means(found.take(found.has_series))
    if not found.figures.answered.any() or found.question.quantity.key != "sharpe":
        raise ValueError(f"No trial has a Sharpe ratio with an error. {found.figures.problem[0] or ''}")
    found = found.take(found.figures.answered)
    ratios = found.figures.value
    best = found.take([int(ratios.argmax())])
    error = best.figures.standard_error.item()
    spread = float(np.std(ratios, ddof=1)) if len(ratios) > 1 else 0.0
    unseen = 1 - len(ratios) / n_trials
    spread = math.sqrt((1 - unseen) * spread**2 + unseen * max(spread, error) ** 2)
    quantiles = -special.ndtri([1 / n_trials, 1 / (n_trials * math.e)])
    expected = spread * float(quantiles @ [1 - np.euler_gamma, np.euler_gamma]) if n_trials > 1 else 0.0
    chance = float(special.stdtr(best.figures.df[0], (ratios.max() - expected) / error))
    return DeflatedSharpe(best.names[0], float(ratios.max()), error, expected, chance, n_trials, _period(best))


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


def _winners_ranks(series: Array, overlap: Overlap, count: int) -> Array:
    """For each choice of half the blocks: the rank, on them, of the model that is best on the purged rest."""
    starts = overlap.starts
    stops = starts + overlap.length
    first = np.arange(count) * overlap.n // count
    last_stops = np.maximum.reduceat(stops, first)
    # Bit b of `touched` is set if a step's label overlaps block b. Steps with the same bits are purged together.
    touched = ((stops[:, None] > starts[first]) & (starts[:, None] < last_stops)) @ (1 << np.arange(count))
    runs = Steps.of(touched)
    run_sums = runs.sum(series).T
    block_sums = Steps(overlap.n, first).sum(series).T
    choices = np.array(list(combinations(range(count), count // 2)))
    ranks = []
    for outside in np.array_split(choices, math.ceil(len(choices) * (len(series) + len(run_sums)) / 2**18)):
        inside = runs.leading(touched) & (1 << outside).sum(axis=1, keepdims=True) == 0
        if not inside.any(axis=1).all():
            raise ValueError(
                f"{count} blocks of {overlap.n:,} steps leave nothing after purging. Use fewer, or more data."
            )
        scores = (outside[:, :, None] == np.arange(count)).sum(axis=1) @ block_sums
        winner = np.take_along_axis(scores, (inside @ run_sums).argmax(axis=1, keepdims=True), axis=1)
        ranks.append(((scores < winner).sum(axis=1) + (scores <= winner).sum(axis=1) + 1) / 2 / (len(series) + 1))
    return np.concatenate(ranks)


def overfitting_probability(
    losses: Table | Estimate,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    higher_is_better: bool | None = None,
    nan_policy: str = "raise",
    n_blocks: int | None = None,
) -> Overfitting:
    """How often the best model on half of the blocks is below the median on the other half.

    In-sample steps whose labels overlap an out-of-sample block are purged. A rank at the median counts half.

    Args:
        losses: Per-row losses, one column per model; or an `Estimate` of many models, which has its own direction.
        n_blocks: An even number up to 20. By default up to 16, each at least four labels long.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        higher_is_better: True if the columns are scores, not losses.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.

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
    series = (aligned.series() + found.figures.value[:, None]) * found.question.sign
    fitting = int(min(max(overlap.n / overlap.horizon / 8, 2), 8)) * 2
    count = fitting if n_blocks is None else whole("n_blocks", n_blocks, 2, 20)
    if count % 2 or len(series) < 2 or count > overlap.n:
        raise ValueError(
            f"This needs an even n_blocks, within the steps, and two models; got {count} and {len(series)}."
        )
    ranks = _winners_ranks(series, overlap, count)
    return Overfitting(float(np.mean((ranks < 0.5) + (ranks == 0.5) / 2)), ranks, count, len(series))
