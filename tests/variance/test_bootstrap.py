import itertools

import numpy as np
import pytest
from arch.bootstrap import StationaryBootstrap

import overlapstats as ovs

X = np.array([1.0, 4, 2, 9, 3, 0, 7, 5])


@pytest.mark.parametrize(("kind", "starts"), [("circular", 8), ("moving", 6)])
def test_against_full_enumeration(kind, starts):
    means = [X[(np.add.outer(s, range(3)) % 8).ravel()[:8]].mean() for s in itertools.product(range(starts), repeat=3)]
    found = ovs.mean(X, horizon=1, method=ovs.BlockBootstrap(kind, 3, 200_000))
    assert found.standard_error == pytest.approx(np.std(means), rel=0.007)  # four Monte Carlo errors


def test_stationary_against_arch(rng):
    x = rng.normal(size=120).cumsum()
    theirs = StationaryBootstrap(9, x, seed=1).apply(np.mean, 10_000).std()
    assert ovs.mean(x, horizon=1, method=ovs.BlockBootstrap("stationary", 9)).standard_error == pytest.approx(
        theirs, rel=0.04
    )


@pytest.mark.parametrize("kind", ["circular", "moving", "stationary"])
@pytest.mark.parametrize(
    ("metric", "function"),
    [("pearson", lambda y, p: np.corrcoef(y, p)[0, 1]), ("mae", lambda y, p: np.abs(y - p).mean())],
)
def test_prefix_sums_equal_resampling_whole_dates(panel, kind, metric, function):
    panel = panel.sample(frac=0.8, random_state=0)
    options = {"labels": ovs.Labels(panel.date, horizon=5), "method": ovs.BlockBootstrap(kind, 11, 99)}
    fast = ovs.compare(panel.y, panel.good, panel.noise, metric, **options)
    slow = ovs.compare(panel.y, panel.good, panel.noise, function, **options)
    assert (fast.value, fast.standard_error, fast.low) == pytest.approx((slow.value, slow.standard_error, slow.low))


@pytest.mark.parametrize("block", [0, 8, 20])
def test_unusable_blocks(block):
    with pytest.raises(ValueError, match="block_length"):
        ovs.mean(X, horizon=1, method=ovs.BlockBootstrap(block_length=block))


def test_a_p_value_is_never_zero(rng):
    assert ovs.mean(rng.normal(50, 1, 200), horizon=1, method=ovs.BlockBootstrap(n_resamples=99)).pvalue == 0.01


def test_seeds(rng):
    def run(method):
        return ovs.mean(X, horizon=1, method=method).low

    method = ovs.BlockBootstrap(rng=rng)
    assert run(method) == run(method) == run(ovs.BlockBootstrap()) != run(ovs.BlockBootstrap(rng=1))


def test_limits():
    with pytest.raises(ValueError, match="1,000,000"):
        ovs.BlockBootstrap(n_resamples=10**9)
    with pytest.raises(ValueError, match="n_resamples must be at least"):
        ovs.mean(X, horizon=1, method=ovs.BlockBootstrap(n_resamples=99), confidence_level=0.999)
    with pytest.raises(ValueError, match="BlockBootstrap"):
        ovs.score(X, X[::-1], ovs.Metric.from_statistic(lambda y, p: np.median(y - p)), horizon=1)


def test_the_interval_has_the_fixed_b_width(rng):
    x = rng.normal(size=2000)
    found = [
        ovs.mean(x, horizon=1, method=method)
        for method in (ovs.BlockBootstrap("circular", 200, 50_000), ovs.NeweyWest(199))
    ]
    drawn, exact = ((each.high - each.value) / each.standard_error for each in found)
    assert drawn == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("block", [60, 99])
def test_a_block_nearly_as_long_as_the_sample_still_covers(rng, block):
    found = ovs.mean(rng.normal(size=(100, 500)), horizon=1, method=ovs.BlockBootstrap("circular", block, 499))
    assert np.mean(found.pvalue > 0.05) > 0.92


def test_long_moving_blocks_hold_their_level(rng):
    found = ovs.mean(rng.normal(size=(120, 4000)), horizon=1, method=ovs.BlockBootstrap("moving", 40, 499))
    assert (found.pvalue <= 0.05).mean() < 0.07  # one Monte Carlo error is 0.004
