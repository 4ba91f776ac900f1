"""Weighted sums of autocovariances."""

import math
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass

import numpy as np

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, choice, floats, whole
from overlapstats.variance.base import NoAnswer, Sample, Spread, check_enough, default_window, fixed_b

_CHUNK = 2**16
_RUN = 16
_SHARED = np.ravel(_RUN - np.maximum.outer(np.arange(_RUN), np.arange(_RUN))).astype(float)


def _span(overlap: Overlap, lags: int) -> int:
    """The length of the sample, counting no gap for more than the lags can see."""
    spacing = overlap.grid[0]
    span = overlap.n if spacing is None else int(np.minimum(spacing, lags + 1).sum()) + 1
    if lags >= span:
        raise NoAnswer(f"lags must be fewer than the sample's {span:,} steps; got {lags:,}. Use fewer lags.")
    return span


def _places(overlap: Overlap, lags: int, unit: int = 1) -> Array:
    """Each step's place within that span, in this many lags."""
    spacing = overlap.grid[0]
    if spacing is None:
        return np.arange(overlap.n)
    return np.insert(np.maximum(np.minimum(spacing, lags + 1) // unit, 1).cumsum(), 0, 0)


def _fill_changes(out: Array, rows: Array, first: int, window: int) -> None:
    """How each moving sum from `first` on differs from the one before: the value that enters less that which leaves."""
    entering = rows[:, first : first + out.shape[1]]
    wait = max(window - first, 0)
    leaving = rows[:, max(first - window, 0) : max(first + out.shape[1] - window, 0)]
    have = entering.shape[1]
    both = max(have - wait, 0)
    out[:, have:] = 0
    out[:, : min(wait, have)] = entering[:, :wait]
    np.subtract(entering[:, wait:], leaving[:, :both], out=out[:, wait:have])
    out[:, wait + both : wait + leaving.shape[1]] -= leaving[:, both:]


def _across_gaps(series: Array, places: Array, window: int) -> Array:
    """A moving sum changes only where a value enters or leaves, so empty steps cost nothing."""
    edges = np.r_[places, places + window]
    order = np.argsort(edges, kind="stable")
    sums = np.cumsum(np.hstack([series, -series]).take(order[:-1], axis=1), axis=1)
    return np.asarray(sums**2 @ (np.diff(edges[order]) / window))


def _bartlett(sample: Sample, lags: int) -> Array:
    """The Bartlett-weighted sum of cross products, which is the mean square of moving sums: O(n) at any lag."""
    series = sample.influence
    if sample.overlap.grid[0] is not None:
        return _across_gaps(series, _places(sample.overlap, lags), lags + 1)
    window = lags + 1
    length = _RUN * math.ceil((series.shape[1] + lags) / _RUN)
    width = min(length, _CHUNK)
    buffer = np.empty((_CHUNK // width, width))
    total = np.zeros(len(series))
    for top in range(0, len(series), len(buffer)):
        rows = series[top : top + len(buffer)]
        last = np.zeros(len(rows))
        changes = buffer[: len(rows)]
        runs = changes.reshape(len(rows), -1, _RUN)
        for first in range(0, length, width):
            _fill_changes(changes, rows, first, window)
            changes[:, 0] += last
            # A running total is serial and slow, so take it only between short runs. Within a run, the squares
            # of its partial sums are a quadratic form.
            ends = (changes.reshape(-1, _RUN) @ np.ones(_RUN)).reshape(len(rows), -1).cumsum(axis=1)
            runs[:, 1:, 0] += ends[:, :-1]
            total[top : top + len(rows)] += (runs.mT @ runs).reshape(len(rows), -1) @ _SHARED
            last = ends[:, -1]
    return total / window


def _root(total: Array, sample: Sample) -> Array:
    n = sample.overlap.n
    return np.asarray(np.sqrt(np.where(total > 1e-12 * n * sample.deviation**2, total, np.nan)) / n)


@dataclass(frozen=True)
class NeweyWest:
    """Newey and West's error: autocovariances weighted by `1 - k / (lags + 1)`.

    There is no prewhitening and no `n / (n - 1)` factor. Gaps keep their place in time.

    Args:
        lags: By default the larger of three horizons and `1.3 * sqrt(n)`, at most half the sample.
        critical_values: "fixed-b" allows for the noise and bias of the error; "normal" matches other software.

    References:
        Newey and West (1987), and for the critical values Kiefer and Vogelsang (2005).

    Examples:
        >>> import overlapstats as ovs
        >>> ovs.mean([1, 2, 3, 4], horizon=2, method=NeweyWest(1)).standard_error
        0.625
    """

    lags: int | None = None
    _: KW_ONLY
    critical_values: str = "fixed-b"

    def __post_init__(self) -> None:
        choice("critical_values", self.critical_values, ("fixed-b", "normal"))
        if self.lags is not None:
            whole("lags", self.lags, 0)

    def spread(self, sample: Sample) -> Spread:
        overlap = sample.overlap
        if self.lags is None:
            check_enough(overlap, sample.weights)
            reach = max(overlap.grid[1], overlap.usual_gap) - 1
            lags = math.ceil(default_window(overlap) * _span(overlap, reach) / overlap.n) - 1
        else:
            lags = int(self.lags)
        span = _span(overlap, lags)
        df, scale = fixed_b((lags + 1) / span) if self.critical_values == "fixed-b" else (math.inf, 1.0)
        name = (
            f"Newey-West (Bartlett kernel, {lags} lags, no small-sample factor, {self.critical_values} critical values)"
        )
        return Spread(_root(_bartlett(sample, lags), sample), df, name, scale, lags < overlap.usual_gap)


@dataclass(frozen=True)
class HansenHodrick:
    """Hansen and Hodrick's error: the first `horizon - 1` autocovariances, unweighted. It can be negative.

    The interval uses Harvey, Leybourne and Newbold's factor and t(n - 1), so `compare(..., method=HansenHodrick())`
    has the `statistic` and `pvalue` of R's `forecast::dm.test`.

    Args:
        kernel: "bartlett" weights those lags by `1 - k / horizon`, as `varestimator="bartlett"` does in R.

    References:
        Hansen and Hodrick (1980), with the factor of Harvey, Leybourne and Newbold (1997).
    """

    kernel: str = "truncated"

    def __post_init__(self) -> None:
        choice("kernel", self.kernel, ("truncated", "bartlett"))

    def spread(self, sample: Sample) -> Spread:
        h = sample.overlap.grid[1]
        n = _span(sample.overlap, h - 1)
        if h >= n:
            raise NoAnswer(f"horizon must be shorter than the sample's {n:,} steps; got {h:,}. Use more data.")
        total = _bartlett(sample, h - 1)
        if self.kernel == "truncated" and h > 1:  # a rectangle is the difference of two triangles
            total = h * total - (h - 1) * _bartlett(sample, h - 2)
        harvey = math.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / n)
        name = f"Hansen-Hodrick ({self.kernel} kernel, {h - 1} lags, Harvey's factor, t critical values)"
        return Spread(_root(total, sample), sample.overlap.n - 1, name, 1 / harvey)


@dataclass(frozen=True)
class Kernel:
    """Any kernel of `arch.covariance`, with normal critical values. It does not know the horizon.

    Args:
        kernel: The name of arch's class, such as "Bartlett", "Parzen" or "QuadraticSpectral".
        bandwidth: In arch's convention. By default it is chosen by `bandwidth_method`, and then counts
            the usual gaps between scores, not steps.
        bandwidth_method: "newey-west" or "andrews".
        prewhiten: Filter by a first-order autoregression first.

    References:
        Andrews (1991), Andrews and Monahan (1992), and Newey and West (1994).
    """

    kernel: str = "Bartlett"
    _: KW_ONLY
    bandwidth: float | None = None
    bandwidth_method: str = "newey-west"
    prewhiten: bool = False

    def __post_init__(self) -> None:
        if self.bandwidth is not None and not 0 <= floats("bandwidth", self.bandwidth) < math.inf:
            raise ValueError(f"bandwidth must be finite and not negative; got {self.bandwidth!r}.")

    def spread(self, sample: Sample) -> Spread:
        from arch.covariance import kernel, var

        names = [name for name in kernel.__all__ if not name.startswith("Covariance") and name[0].isupper()]
        estimator = getattr(kernel, choice("kernel", self.kernel, names))
        settings = {"bandwidth": self.bandwidth, "bandwidth_method": self.bandwidth_method}
        if self.prewhiten:
            estimator = var.PreWhitenedRecolored
            settings = settings | {"lags": 1, "kernel": self.kernel}
        overlap = sample.overlap
        lags = int(self.bandwidth or 0)
        _span(overlap, lags)
        # Among mostly empty steps, automatic bandwidths and prewhitening would see no dependence at all.
        unit = overlap.usual_gap if self.bandwidth is None else 1
        places = _places(overlap, max(lags, min(overlap.grid[1], overlap.n * unit) - 1), unit)
        fits = [estimator(np.bincount(places, row), **settings) for row in sample.influence / sample.deviation[:, None]]
        total = np.full(len(fits), np.nan)
        for row, fit in enumerate(fits):
            with suppress(ValueError):  # arch refuses to prewhiten a unit root
                total[row] = fit.cov.long_run.item() * (places[-1] + 1) * sample.deviation[row] ** 2
        how = "prewhitened, " * self.prewhiten + "normal critical values"
        described = [f"{self.kernel} kernel (bandwidth {fit.bandwidth:.4g}, {how})" for fit in fits]
        blind = self.bandwidth is not None and self.bandwidth <= overlap.usual_gap - 1
        return Spread(_root(total, sample), math.inf, described, assumes_independence=blind)
