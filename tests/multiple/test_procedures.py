import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import overlapstats as ovs
from overlapstats.multiple.elimination import count_beyond, elimination_levels
from validation.scenarios import label


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_two_passes_equal_elimination_one_by_one(seed, count):
    rng = np.random.default_rng(seed)
    means, draws = np.sort(rng.normal(size=count)), rng.normal(size=(50, count)).astype(np.float32)
    inverse = np.triu(rng.lognormal(size=(count, count)), 1).astype(np.float32)
    inverse += inverse.T
    left, expected = list(range(count)), {0: (0, 50)}
    while len(left) > 1:
        pairs = np.ix_(left, left)
        t = (np.subtract.outer(means, means) * inverse)[pairs]
        ranges = np.array([np.abs(np.subtract.outer(draw, draw) * inverse)[pairs].max() for draw in draws])
        expected[left.pop(t.max(axis=1).argmax())] = t.max(), (ranges >= t.max()).sum()
    levels, _ = elimination_levels(means, inverse)
    order = np.argsort(levels)
    beyond = count_beyond(levels[order], draws[:, order], inverse[np.ix_(order, order)])
    assert np.c_[levels[order], beyond] == pytest.approx(np.array([expected[model] for model in order]))


def test_step_down_finds_the_better_models_and_uses_their_dependence(rng):
    losses = label(rng, 1000, 5, 6) - [0.6, 0.2, 0, 0, 0, -0.6]
    found = ovs.step_down(losses, 0, horizon=5)
    alone = ovs.mean(losses, horizon=5, alternative="less")
    assert list(found.rejected[[0, 2, 3, 4, 5]]) == [True, False, False, False, False]
    assert (found.adjusted_pvalues >= alone.pvalue - 1e-12).all()
    assert found.pvalue <= 1 / 2000
    assert (found.high > alone.high).all()
    weak = losses[:, [2]] - losses[:, 2].mean() - 0.15
    single, copies = (ovs.step_down(np.tile(weak, count), 0, horizon=5).pvalue for count in (1, 50))
    assert copies == pytest.approx(single)
    assert ovs.step_down(weak, 0, horizon=5, n_trials=3).pvalue == pytest.approx(3 * single)


def test_step_down_on_independent_models_is_sidak(rng):
    losses = rng.normal(size=(4000, 20))
    losses = np.linalg.qr(losses - losses.mean(axis=0))[0] * 4000**0.5 - np.r_[2.6 / 4000**0.5, np.zeros(19)]
    assert ovs.step_down(losses, 0, horizon=1).pvalue == pytest.approx(1 - stats.norm.cdf(2.6) ** 20, abs=0.06)


@given(st.integers(0, 10**6), st.integers(1, 30), st.booleans())
def test_step_downs_limits_agree_with_its_test(seed, count, higher_is_better):
    rng = np.random.default_rng(seed)
    scores = label(rng, 200, 4, count) ** 2 - rng.uniform(0.3, 1.7, count)
    found = ovs.step_down(scores, 0, horizon=4, higher_is_better=higher_is_better)
    assert list(found.rejected) == list(found.low > 0 if higher_is_better else found.high < 0)


@given(st.integers(0, 10**6), st.integers(2, 8))
@settings(max_examples=20)
def test_a_verdict_across_entities_does_not_depend_on_their_names(seed, count):
    rng = np.random.default_rng(seed)
    size = np.sort(rng.lognormal(size=(60, 1)), axis=0)
    losses = pd.DataFrame(size * rng.lognormal(np.linspace(0, 0.3, count), 0.3, (60, count))).add_prefix("m")
    options = {"y": None, "higher_is_better": False, "over": "entity", "entity": "item", "baseline": "m1"}
    first, second = (ovs.evaluate(losses.assign(item=names), **options) for names in (range(60), rng.permutation(60)))
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), atol=1e-3)
    assert first.winner().value == pytest.approx(second.winner().value, abs=1e-6)


def test_a_joint_test_of_25_means_keeps_its_level_and_its_power(rng):
    pvalues = np.array(
        [
            [ovs.mean(rng.normal(mean, 1, (600, 25)), horizon=1).joint_test().pvalue for mean in (0, 0.06)]
            for _ in range(200)
        ]
    )
    false, found = (pvalues < 0.05).sum(axis=0)
    assert false <= 18  # 10 ± 3.1 at the nominal rate
    assert found >= 170


def test_a_copy_of_the_baseline_is_not_tested(rng):
    losses = rng.normal(size=(200, 2))
    found = ovs.step_down(losses, losses[:, 0], horizon=1)
    assert list(np.isnan(found.adjusted_pvalues)) == [True, False]
    assert "no test" in repr(found)


def test_duplicates_tie_and_the_set_is_never_empty(rng):
    x = rng.normal(size=200)
    assert ovs.confidence_set(np.c_[x, x], horizon=2).included == [0, 1]
    found = ovs.confidence_set(pd.DataFrame({"worse": x + 1, "a": x, "b": x}), horizon=2)
    assert (found.included, found.excluded) == (["a", "b"], ["worse"])
    assert "2 of 3" in repr(found)


def test_the_metrics_direction_decides(panel):
    labels, models = ovs.Labels(panel.date, horizon=5), panel[["noise", "good"]]
    for metric in ("rank_ic", "mse"):
        assert ovs.confidence_set(ovs.score(panel.y, models, metric, labels=labels)).included == ["good"]
    assert list(ovs.step_down(ovs.score(panel.y, models, "rank_ic", labels=labels)).rejected) == [False, True]
    with pytest.raises(ValueError, match="higher_is_better"):
        ovs.confidence_set(ovs.mean(models, labels=labels))


def test_refusals():
    with pytest.raises(ValueError, match="one row per step"):
        ovs.confidence_set([[0.2, 0.5, 0.3]], horizon=1)
    with pytest.raises(ValueError, match="10,000 models"):
        ovs.confidence_set(np.zeros((5, 10_001)), horizon=1)
    with pytest.raises(ValueError, match="baseline"):
        ovs.step_down(np.eye(9), horizon=1)


def test_deflated_sharpe_by_its_formula(rng):
    returns = label(rng, 1000, 10, 40) + 0.1
    found, sharpe = ovs.deflated_sharpe(returns, horizon=10), returns.mean(axis=0) / returns.std(axis=0)
    assert found.expected_maximum == pytest.approx(sharpe.std(ddof=1) * 2.1608, rel=0.02)  # the tabulated maximum of 40
    best = ovs.score(returns[:, sharpe.argmax()], np.ones(1000), "sharpe", horizon=10)
    assert found.probability == pytest.approx(
        stats.t.cdf((sharpe.max() - found.expected_maximum) / best.standard_error, best.df)
    )
    assert ovs.deflated_sharpe(returns, horizon=10, n_trials=4000).probability < found.probability


def test_overfitting_against_a_plain_loop(rng):
    losses, steps, ranks = label(rng, 120, 6, 7), np.arange(120), []
    for blocks in itertools.combinations(range(6), 3):
        test = np.isin(steps // 20, blocks)
        train = np.abs(steps[:, None] - steps[test]).min(axis=1) >= 6
        ranks.append(stats.rankdata(-losses[test].mean(axis=0))[losses[train].mean(axis=0).argmin()] / 8)
    found = ovs.overfitting_probability(losses, horizon=6, n_blocks=6)
    assert found.ranks == pytest.approx(ranks)
    assert found.probability == pytest.approx(np.mean(np.sign(0.5 - np.array(ranks)) + 1) / 2)


def test_models_with_different_steps_are_paired_by_time(rng):
    common, own = rng.normal(size=(400, 1)), rng.normal(size=(400, 2))
    losses = pd.DataFrame(common + 0.1 * own + [0, 0.2], pd.date_range("2020", periods=400))
    losses.iloc[:2, 1] = np.nan
    # Shifted by those two steps, the common part would not cancel and the gap would be lost in it.
    assert ovs.confidence_set(ovs.mean(losses, horizon=1, nan_policy="omit"), higher_is_better=False).pvalues[1] < 0.001


def test_p_values_follow_the_order_of_elimination(rng):
    noise = rng.normal(size=(2000, 30))
    losses = noise - noise.mean(axis=0) - 0.05  # equally good, so the first step decides for all
    assert np.ptp(ovs.step_down(losses, 0, horizon=1).adjusted_pvalues) < 0.1
    losses[:, 0] -= 0.09
    found = ovs.confidence_set(losses, horizon=1)
    assert (np.diff(found.pvalues[found.ranking]) <= 0).all()


def test_one_persistent_model_is_not_carried_by_the_others(rng):
    losses = np.c_[label(rng, 2000, 15, 1), rng.normal(size=(2000, 50))]
    losses[:, 0] -= losses[:, 0].mean() + 0.12
    alone = ovs.mean(losses[:, 0], horizon=1, alternative="less").pvalue
    assert ovs.step_down(losses, 0, horizon=1).adjusted_pvalues[0] >= alone * (1 - 1e-9) > 0.02


def test_the_luckiest_of_many_skewed_scores_is_not_a_finding(rng):
    errors = np.zeros(2)
    for run in range(300):
        losses = np.abs(label(rng, 60, 5, 101)) - (2 / np.pi) ** 0.5
        found = ovs.step_down(losses[:, 1:] + 0.7 * losses[:, :1], 0, horizon=5, n_resamples=99, rng=run)
        errors += found.rejected.any(), (found.high < 0).any()
    assert errors.max() <= 22  # 15 ± 3.8 at the nominal rate


def test_deflated_sharpe_of_an_unbalanced_panel_is_that_of_its_steps(panel):
    returns = panel.set_index(["date", "asset"])[["good", "noise"]][(panel.index >= 450) | (panel.index % 6 == 0)]
    by_step = returns.groupby("date").mean()
    assert ovs.deflated_sharpe(returns, horizon=1).sharpe == pytest.approx((by_step.mean() / by_step.std(ddof=0)).max())
    with pytest.raises(ValueError, match="unbalanced"):
        ovs.deflated_sharpe(ovs.mean(returns, horizon=1))


def test_a_beaten_baseline_is_never_the_whole_best_set(rng):
    losses = pd.DataFrame(rng.normal([10.3, 9.7, 10], 1, (2000, 3)), columns=["a", "b", "base"])
    losses.loc[1700:, "a"] -= 1.5
    losses.loc[:1699, "b"] = np.nan
    found = ovs.evaluate(losses, y=None, time=None, horizon=1, higher_is_better=False, baseline="base")
    assert "base" not in found.confidence_sets["mean"].included
