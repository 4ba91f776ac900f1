import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import fft, stats

import overlapstats as ovs
from overlapstats.estimates.estimate import solution_of
from overlapstats.labels.steps import Overlap
from overlapstats.variance.calibrated import cosine_terms
from validation.scenarios import GENERATORS, garch_label, label


def by_hand(x, h, level):
    """The five steps of the methods page, one number at a time."""
    n = len(x)
    mean = sum(x) / n
    q = max(round(min(1.6 * (n / max(h, 6)) ** (2 / 3), n / h)), 3)
    squares = []
    for j in range(1, q + 1):
        w = math.pi * j / n
        term = math.sqrt(2 / n) * sum(math.cos(w * (t + 0.5)) * x[t] for t in range(n))
        squares.append((term / (math.sin(h * w / 2) / (h * math.sin(w / 2)))) ** 2)
    whole = sum(squares) / q
    slow = sum(squares[: q // 2]) / (q // 2)
    error = math.sqrt(max(whole, 2 * slow - whole) / n)
    t = stats.t.ppf((1 + level) / 2, q)
    deviation = math.sqrt(sum((each - mean) ** 2 for each in x) / n)
    skewness = sum((each - mean) ** 3 for each in x) / n / deviation**3
    s = min(abs(skewness) * error / deviation, 0.5)
    far = t * (s * t / 2 + math.sqrt(1 + (s * t / 2) ** 2))
    below, above = (t, far) if skewness > 0 else (far, t)
    return error, q, mean - below * error, mean + above * error


@given(
    st.integers(0, 10**6),
    st.sampled_from(["label", "squared error", "label + regime", "loss difference"]),
    st.integers(1, 25),
    st.integers(4, 30),
    st.sampled_from([0.8, 0.95, 0.999]),
    st.sampled_from([1, -1]),
)
def test_the_default_is_its_five_steps(seed, kind, horizon, horizons, level, sign):
    x = sign * GENERATORS[kind](np.random.default_rng(seed), horizon * horizons + 3, horizon, 1)[:, 0]
    found = ovs.mean(x, horizon=horizon, confidence_level=level)
    assert (found.standard_error, found.df, found.low, found.high) == pytest.approx(by_hand(x, horizon, level))


@pytest.mark.parametrize("horizon", [1, 5, 20])
def test_undoing_the_overlap_gives_every_term_the_variance_of_the_mean(rng, horizon):
    x = label(rng, 400, horizon, 8000).T
    terms = cosine_terms(x, Overlap(400, horizon), 12)
    assert terms.var(axis=0) == pytest.approx(400 * x.mean(axis=1).var(), rel=0.1)


def test_a_very_long_series_has_the_terms_of_the_full_transform(rng):
    x = label(rng, 300_007, 1, 1).T
    exact = fft.dct(x, norm="ortho")[:, 1:129]
    assert cosine_terms(x, Overlap(300_007, 1), 128) == pytest.approx(exact, abs=0.02 * exact.std())


def test_six_independent_values_are_not_significant():
    found = ovs.mean(np.repeat([1, -1, 2, 0, 1, 3], 5), horizon=5)
    assert found.pvalue > 0.05
    assert "few-steps" in found.flags


def test_too_few_steps_are_refused_unless_settings_are_explicit(rng):
    x = rng.normal(size=60)
    for method in (None, ovs.NeweyWest(), ovs.BlockBootstrap()):
        with pytest.raises(ValueError, match="3.4 independent steps"):
            ovs.mean(x, horizon=20, method=method)
    assert ovs.mean(x, horizon=20, method=ovs.NeweyWest(19)).standard_error > 0


@given(st.integers(0, 1000), st.integers(1, 20), st.integers(5, 15), st.booleans())
def test_the_printed_count_of_steps_is_the_one_that_flags_use(seed, horizon, horizons, weighted):
    rng = np.random.default_rng(seed)
    n = horizon * horizons
    weights = rng.uniform(0.5, 1.5, n) if weighted else None
    found = ovs.mean(rng.normal(size=n), horizon=horizon, weights=weights)
    printed = float(repr(found).split("worth ")[1].split()[0])
    assert ("few-steps" in found.flags) == (printed < 12)


@pytest.mark.parametrize("power", [1, 2])
def test_small_changes_never_make_the_answer_jump(rng, power):
    a, b = label(rng, 300, 10, 2).T
    path = np.linspace(0, 1, 2000) * b[:, None] ** 2 + np.linspace(1, 0, 2000) * a[:, None] ** power
    found = ovs.mean(path, horizon=10)
    assert np.abs(np.diff([found.low, found.high])).max() < 0.02 * np.min(found.high - found.low)


def test_limits_respect_the_range(rng):
    errors = garch_label(rng, 500, 20, 300)
    low = ovs.score(np.zeros(500), errors, "mse", horizon=20).low
    assert low.min() >= 0
    events = np.zeros(500)
    events[77] = 1
    assert ovs.mean(events, horizon=1, higher_is_better=False).low >= 0
    assert ovs.score(np.ones(500), 1 - events, "accuracy", horizon=1).high <= 1


def test_a_comparison_is_the_mean_of_its_loss_differences(rng):
    y, noise = label(rng, 500, 10, 2).T
    paired = ovs.compare(y, 0.3 * y + noise, noise, "mae", horizon=10)
    plain = ovs.mean(np.abs(0.7 * y - noise) - np.abs(y - noise), horizon=10)
    for name in ("standard_error", "pvalue", "low", "high"):
        assert getattr(paired, name) == pytest.approx(getattr(plain, name))


def test_effective_size_above_n_is_flagged():
    for found in (ovs.mean([-1, 1] * 40, horizon=1, method=ovs.NeweyWest(1)), ovs.mean([-1, 1] * 40, horizon=1)):
        assert found.effective_n > found.n
        assert "effective-above-n" in found.flags


def test_each_fitted_moment_costs_one_independent_step(rng):
    y, prediction = label(rng, 200, 10, 2).T
    found = ovs.score(y, prediction, "r2", horizon=10)
    plain = ovs.mean(solution_of(found).influence_at().series[0], horizon=10)
    assert (found.standard_error / plain.standard_error) ** 2 == pytest.approx(
        1 + 2 / ovs.effective_sample_size(200, 10)
    )


def test_uneven_weights_follow_their_formulas(rng):
    x, weights = rng.normal(size=300), rng.lognormal(size=300)
    found = ovs.mean(x, weights=weights, horizon=1)
    plain = ovs.mean(solution_of(found).influence_at().series[0], horizon=1)
    m = weights.sum() ** 2 / (weights**2).sum()
    m2 = (weights**2).sum() ** 2 / (weights**4).sum()
    assert (found.standard_error / plain.standard_error) ** 2 == pytest.approx((1 - 1 / 300) / (1 - 1 / m))
    assert 1 / found.df == pytest.approx(1 / plain.df + 1 / (m2 - 1) - 1 / 299)


@pytest.mark.parametrize(("loss", "truth"), [(np.abs, (2 / np.pi) ** 0.5), (np.square, 1)])
def test_the_allowance_for_skew_protects_the_far_tail(rng, loss, truth):
    found = ovs.mean(loss(label(rng, 60, 5, 20_000)) - truth, horizon=5, alternative="less")
    student = stats.t.cdf(found.value / found.standard_error, found.df)
    assert (found.pvalue < 0.001).sum() < 80 < (student < 0.001).sum()  # 20 ± 4.5 at the nominal rate


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_interval_inverts_its_test(rng, sign):
    x = sign * label(rng, 300, 10, 1)[:, 0] ** 2
    found = ovs.mean(x, horizon=10, confidence_level=0.99)
    assert sign * (found.high + found.low - 2 * found.value) > found.standard_error
    assert [ovs.mean(x - limit, horizon=10).pvalue for limit in (found.low, found.high)] == pytest.approx([0.01] * 2)


@pytest.mark.parametrize(("n", "horizon"), [(150, 5), (300, 5), (600, 20)])
@pytest.mark.parametrize("power", [1, 2])
def test_fresh_noise_in_a_loss_keeps_a_narrow_interval(rng, n, horizon, power):
    losses = np.abs(rng.normal(size=(n, 400))) ** power
    found = ovs.mean(losses, horizon=horizon)
    assert np.quantile(found.high - found.low, 0.9) < 2.3 * 3.92 * losses.mean(axis=0).std()


@given(st.integers(0, 1000), st.floats(0.3, 3), st.floats(0.2, 0.8))
def test_an_edge_that_was_once_larger_is_still_found(seed, earlier, share):
    scores = np.random.default_rng(seed).normal(0.3, 1, 1000)
    scores[: int(1000 * share)] += earlier
    assert ovs.mean(scores, horizon=1).pvalue < 0.05


@pytest.mark.parametrize("quantile", [0.05, 0.9])
def test_a_quantile_losses_bursts_keep_a_narrow_interval(rng, quantile):
    error = label(rng, 2500, 20, 200) - stats.norm.ppf(quantile)
    losses = error * (quantile - (error < 0))
    found = ovs.mean(losses, horizon=20)
    assert np.median(found.high - found.low) < 2 * 3.92 * losses.mean(axis=0).std()
