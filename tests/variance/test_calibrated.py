import numpy as np
import pytest
from scipy import fft, linalg, special

import overlapstats as ovs
from overlapstats.variance.calibrated.shapes import cosine_terms, shapes_for, term_variances
from validation.scenarios import garch_label, label


def test_term_variances_against_dense_matrices():
    autocovariance = np.maximum(1 - np.arange(37) / 6, 0) + 0.8 ** np.arange(37)
    basis = fft.dct(np.eye(37), norm="ortho", axis=0)
    assert term_variances(autocovariance[None], 36)[0] == pytest.approx(
        np.diag(basis @ linalg.toeplitz(autocovariance) @ basis.T)
    )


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
    assert (low > 0).mean() > 0.9  # rarely just the end of the range
    events = np.zeros(500)
    events[77] = 1
    assert ovs.mean(events, horizon=1).low > 0
    assert ovs.score(np.ones(500), 1 - events, "accuracy", horizon=1).high <= 1


def test_a_comparison_has_the_test_of_its_loss_differences_and_reaches_further_from_zero(rng):
    y, noise = label(rng, 500, 10, 2).T
    paired = ovs.compare(y, 0.3 * y + noise, noise, "mae", horizon=10)
    plain = ovs.mean(np.abs(0.7 * y - noise) - np.abs(y - noise), horizon=10)
    assert (paired.standard_error, paired.pvalue, paired.high) == pytest.approx(
        (plain.standard_error, plain.pvalue, plain.high)
    )
    assert paired.low < plain.low < 0


def test_effective_size_above_n_is_flagged():
    for found in (ovs.mean([0, 1] * 4, horizon=1, method=ovs.NeweyWest(1)), ovs.mean([0, 1] * 40, horizon=1)):
        assert found.effective_n > found.n
        assert "effective-above-n" in found.flags
    short = ovs.mean([0, 1] * 4, horizon=1)  # too little evidence for the default to claim more
    assert short.effective_n == pytest.approx(8)


def test_a_very_long_series_has_the_terms_of_the_full_transform(rng):
    x = label(rng, 300_007, 20, 1).T
    exact = fft.dct(x, norm="ortho")[:, 1:129]
    assert cosine_terms(x, 128) == pytest.approx(exact, abs=0.01 * exact.std())


def test_the_scaled_t_has_the_mixtures_log_moments(rng):
    x = label(rng, 200, 10, 1)[:, 0]
    found = ovs.mean(x, horizon=10)
    shapes = shapes_for(found.linear().overlap)
    q, terms = shapes.count, fft.dct(x, norm="ortho")[1 : shapes.count + 1]
    s2 = (terms**2 @ shapes.precision) / q
    weight = np.exp(shapes.log_prior) * shapes.precision.prod(axis=0) ** 0.5 * s2 ** (-q / 2)
    mixture = np.log(rng.choice(s2, 10**6, p=weight / weight.sum()) * q / rng.chisquare(q, 10**6))
    collapsed = np.log(200 * found.standard_error**2 * found.df / rng.chisquare(found.df, 10**6))
    assert (collapsed.mean(), collapsed.std()) == pytest.approx((mixture.mean(), mixture.std()), abs=0.004)


def test_each_fitted_moment_costs_one_independent_step(rng):
    found = ovs.score(*label(rng, 200, 10, 2).T, "pearson", horizon=10)
    plain = ovs.mean(found.linear().influence[0], horizon=10)
    assert (found.standard_error / plain.standard_error) ** 2 == pytest.approx(
        1 + 4 / ovs.effective_sample_size(200, 10)
    )


@pytest.mark.parametrize(("loss", "truth"), [(np.abs, (2 / np.pi) ** 0.5), (np.square, 1)])
def test_a_skewed_score_keeps_its_far_tail(rng, loss, truth):
    found = ovs.mean(loss(label(rng, 60, 5, 20_000)) - truth, horizon=5, alternative="less")
    assert (found.pvalue < 0.001).sum() < 50  # 20 ± 4.5 at the nominal rate


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_interval_inverts_its_test(rng, sign):
    x = sign * label(rng, 300, 10, 1)[:, 0] ** 2
    found = ovs.mean(x, horizon=10, confidence_level=0.99)
    assert sign * (found.high + found.low - 2 * found.value) > found.standard_error
    assert [ovs.mean(x - limit, horizon=10).pvalue for limit in (found.low, found.high)] == pytest.approx([0.01] * 2)


@pytest.mark.parametrize(("n", "horizon"), [(150, 5), (300, 5), (600, 20)])
@pytest.mark.parametrize("power", [1, 2])
def test_fresh_noise_in_a_loss_is_not_taken_for_drift(rng, n, horizon, power):
    losses = np.abs(rng.normal(size=(n, 400))) ** power
    found = ovs.mean(losses, horizon=horizon)
    assert np.quantile(found.high - found.low, 0.9) < 2.3 * 3.92 * losses.mean(axis=0).std()


@pytest.mark.parametrize("decay", [0.05, 0.1, 0.2, 0.6])
def test_an_interval_far_wider_than_newey_wests_says_why(rng, decay):
    scores = rng.normal(size=(8000, 60)) + np.linspace(decay, -decay, 8000)[:, None]
    found, plain = (ovs.mean(scores, horizon=1, method=method) for method in (None, ovs.NeweyWest()))
    wide = np.flatnonzero(found.high - found.low > 2 * (plain.high - plain.low))
    assert len(wide) and all({"slow-change", "drift", "long-persistence"} & set(found.flags[each]) for each in wide)


@pytest.mark.parametrize("quantile", [0.05, 0.9])
def test_a_quantile_losses_bursts_are_not_taken_for_drift(rng, quantile):
    error = label(rng, 2500, 20, 200) - special.ndtri(quantile)
    losses = error * (quantile - (error < 0))
    found = ovs.mean(losses, horizon=20)
    assert np.median(found.high - found.low) < 2 * 3.92 * losses.mean(axis=0).std()
