import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import overlapstats as ovs
from validation.scenarios import label


@pytest.mark.parametrize(("count", "expected_maximum"), [(2, 0.5642), (5, 1.1630), (20, 1.8675)])
def test_the_luck_of_tied_models_is_the_expected_maximum_of_normals(count, expected_maximum):
    orthogonal = np.cos(np.pi * np.outer(np.arange(4096) + 0.5, range(1, count + 1)) / 4096)
    found = ovs.winner(ovs.mean(orthogonal, horizon=1, method=ovs.Independent(), higher_is_better=True))
    assert (found.raw.value - found.value) / found.standard_error == pytest.approx(expected_maximum, abs=0.07)


@given(st.integers(0, 10_000), st.integers(2, 20), st.floats(0.5, 1.2), st.booleans())
def test_the_winner_tells_the_same_story_as_the_verdict(seed, models, scale, relative):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(scale * label(rng, 200, 3, models)).add_prefix("m")
    table = table.assign(y=0.0, base=label(rng, 200, 3, 1))
    evaluation = ovs.evaluate(table, time=None, horizon=3, metrics="mae", baseline="base", relative=relative)
    rows = evaluation.to_frame().dropna(subset="baseline").set_index("model")
    best = evaluation.winner()
    assert best.pvalue == rows["adjusted_pvalue"][best.name]
    assert (best.pvalue <= 0.05) == (not best.low <= best.null <= best.high)
    assert (best.better == "base") == (best.raw.value > best.null)
    beaten = ((rows["adjusted_pvalue"] <= 0.05) & (rows["value"] < best.null)).any()
    assert beaten == ("base" not in evaluation.confidence_sets["mae"].included)


def test_a_clear_winner_keeps_its_value_and_a_loss_is_mirrored(rng):
    scores = label(rng, 800, 5, 20) + np.r_[2, np.zeros(19)]
    found = ovs.winner(ovs.mean(scores, horizon=5, higher_is_better=True))
    assert (found.value, found.high) == (found.raw.value, found.raw.high)
    mirrored = ovs.winner(ovs.mean(-scores, horizon=5), higher_is_better=False)
    assert (mirrored.low, mirrored.high) == pytest.approx((-found.high, -found.low))


def test_trials_without_scores_widen_a_familys_winner(rng, tmp_path):
    estimate = ovs.mean(label(rng, 800, 5, 5) + np.r_[0.25, np.zeros(4)], horizon=5, higher_is_better=True)
    with ovs.Ledger(tmp_path / "l.db") as ledger:
        family = ledger.family("f")
        for each in estimate:
            family.record(str(each.names[0]), each)
        alone = family.winner()
        for trial in range(200):
            family.record(f"other {trial}", 0.5)
        assert family.winner().low < alone.low == pytest.approx(ovs.winner(estimate).low, abs=0.01)


def test_a_prediction_interval_adds_the_future_periods_own_error(rng):
    found = ovs.mean(rng.normal(size=4000), horizon=1, method=ovs.Independent())
    low, high = found.prediction_interval(1000)
    assert (high - low) / (found.high - found.low) == pytest.approx(np.sqrt(1 + 4000 / 1000), rel=0.002)
    with pytest.raises(ValueError, match="steps"):
        found.prediction_interval(0)


@pytest.mark.parametrize("metric", ["mse", "rmse", "r2", "pearson", "rank_ic", "hit_rate", "icir"])
def test_every_metric_has_a_prediction_interval_that_shrinks_towards_its_own(panel, metric):
    labels = ovs.Labels(panel.date, horizon=5)
    estimates = [ovs.score(panel.y, panel.good, metric, labels=labels, **({"baseline": 0} if metric == "r2" else {}))]
    if metric in ("mse", "rmse"):
        estimates += [ovs.compare(panel.y, panel.good, 0, metric, labels=labels, relative=flag) for flag in (0, 1)]
    for found in estimates:
        (low, high), (near_low, near_high) = found.prediction_interval(50), found.prediction_interval(5000)
        assert low < near_low < found.value < near_high < high


@given(st.integers(0, 10_000), st.integers(1, 10**5), st.sampled_from(["mae", "rmse", "hit_rate", "pearson"]))
def test_a_prediction_interval_holds_the_confidence_interval(seed, steps, metric):
    y, prediction = np.random.default_rng(seed).standard_t(3, (2, 150))
    if metric == "pearson":  # a spike that carries it alone would be refused
        y, prediction = np.clip([y, prediction], -5, 5)
    found = ovs.score(y, prediction, metric, horizon=3)
    low, high = found.prediction_interval(steps)
    assert low <= found.low < found.high <= high


def test_a_live_score_that_goes_on_as_before_stays_in_range_at_all_looks(rng):
    alarms = 0
    for _ in range(60):
        backtest, live = label(rng, 600, 5, 2).T
        watch = ovs.monitor(ovs.mean(live, horizon=5), backtest=ovs.mean(backtest, horizon=5))
        alarms += watch.left_range
    assert alarms <= 5  # 3 ± 1.7 at the nominal rate


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(100, 500), st.sampled_from([None, 600]), st.sampled_from(["mse", "rmse"]))
def test_more_data_never_changes_an_earlier_look(seed, steps, planned, metric):
    y, a, b = label(np.random.default_rng(seed), 600, 5, 3).T
    early, late = (
        ovs.monitor(ovs.compare(y[:n], a[:n], b[:n], metric, horizon=5), planned_steps=planned).to_frame()
        for n in (steps, 600)
    )
    assert len(early) > 10
    pd.testing.assert_frame_equal(early, late.iloc[: len(early)], rtol=1e-7)


def test_a_look_is_dated_by_when_its_labels_matured(rng):
    found = ovs.monitor(ovs.mean(label(rng, 300, 10, 1)[:, 0], labels=ovs.Labels(np.arange(300), horizon=10)))
    looks = found.to_frame()
    assert (looks.time == looks.steps - 1 + 10).all()


def test_a_monitor_decides_and_is_held_against_its_backtest(rng):
    backtest, live = (ovs.mean(label(rng, 500, 5, 1)[:, 0] + shift, horizon=5) for shift in (0, 1))
    found = ovs.monitor(live, backtest=backtest)
    assert found.decided_at is not None and found.left_range
    quiet = ovs.monitor(backtest, backtest=backtest)
    assert quiet.decided_at is None and not quiet.left_range


def test_a_ledger_counts_a_monitor_once(rng, tmp_path):
    scores = label(rng, 400, 5, 1)[:, 0] + 1
    with ovs.Ledger(tmp_path / "l.db") as ledger:
        for steps in (60, 100, 200, 400, 400):
            ledger.family("f").record("live", ovs.monitor(ovs.mean(scores[:steps], horizon=5)))
        audit = ledger.family("f").audit()
    assert audit.n_trials == 1 and "1 of 1" in repr(audit)


@given(st.integers(0, 10_000), st.integers(2, 30), st.floats(0.001, 0.05))
def test_near_copies_of_one_model_cost_its_value_almost_nothing(seed, models, noise):
    scores = label(np.random.default_rng(seed), 400, 5, models + 1)
    found = ovs.winner(ovs.mean(scores[:, :1] + noise * scores[:, 1:], horizon=5, higher_is_better=True))
    assert 0 <= found.raw.value - found.value < 0.4 * found.standard_error
    assert found.low < found.raw.value < found.high


@given(st.integers(0, 10_000), st.floats(0.5, 2))
def test_the_choice_never_raises_the_winners_lower_limit(seed, scale):
    shared, own = label(np.random.default_rng(seed), 400, 5, 2).T
    found = ovs.winner(ovs.mean(np.c_[shared, scale * shared + 0.01 * own], horizon=5, higher_is_better=True))
    assert found.low <= found.raw.low + 1e-9 and found.value <= found.raw.value


def test_scores_that_later_rows_would_change_are_not_monitored(rng):
    y, x = rng.normal(size=(2, 300))
    for estimate in (ovs.regress(y, x, horizon=1)[1], ovs.score(y, x, "spearman", horizon=1)):
        with pytest.raises(ValueError, match="later rows"):
            ovs.monitor(estimate)


def test_a_score_that_left_the_range_and_came_back_is_still_reported(rng):
    live = rng.normal(size=600) + np.repeat([-1, 1, 0], [100, 100, 400])
    watch = ovs.monitor(ovs.mean(live, horizon=1), backtest=ovs.mean(rng.normal(size=1000), horizon=1))
    assert watch.predicted[0] < live.mean() < watch.predicted[1]
    assert watch.left_range


@given(st.integers(0, 1000), st.floats(3, 15))
def test_a_rival_that_blew_up_does_not_take_the_winners_value(seed, power):
    losses = np.random.default_rng(seed).lognormal(size=(300, 3)) * [0.5, 1, 1]
    losses[7, 2] = 10**power
    found = ovs.winner(ovs.mean(losses, horizon=1), higher_is_better=False)
    assert 0 <= found.value - found.raw.value < 0.5 * found.standard_error


def test_a_perfect_rate_can_win(rng):
    y = 1.0 * (rng.random(300) < 0.5)
    models = {"perfect": y, "fair": np.where(rng.random(300) < 0.8, y, 1 - y)}
    found = ovs.winner(ovs.score(y, models, "accuracy", horizon=1))
    assert (found.name, found.value) == ("perfect", 1)
    assert found.low < found.raw.low


@given(st.integers(0, 1000), st.integers(0, 900))
@settings(max_examples=20)
def test_the_winners_limits_hold_its_raw_ones_whatever_rows_the_models_cover(seed, missing):
    table = pd.DataFrame(np.random.default_rng(seed).normal([0.2, -0.1], 1, (1000, 2)), columns=["a", "b"])
    table.loc[:missing, "b"] = np.nan
    found = ovs.evaluate(table, y=None, time=None, horizon=1, higher_is_better=True).winner()
    assert found.low <= found.raw.low + 1e-12
    assert found.raw.high <= found.high + 1e-12


def test_a_later_score_changes_no_earlier_look(sums):
    a, b = sums(1000, 5, 2).T ** 2
    a[-1] = -1e-9
    early, late = (ovs.monitor(ovs.mean(a[:n], baseline=1.5 * b[:n], horizon=5)).to_frame() for n in (999, 1000))
    assert list(late["low"][: len(early)]) == pytest.approx(list(early["low"]))


def test_a_winner_is_not_monitored_on_the_steps_that_chose_it(rng):
    with pytest.raises(ValueError, match="winner"):
        ovs.monitor(ovs.winner(ovs.sharpe(rng.normal(size=(150, 200)), horizon=1)), 150)


def test_a_backtest_in_other_units_is_refused(rng):
    yearly, monthly = (ovs.sharpe(rng.normal(0.1, 1, 1000), periods_per_year=k, horizon=1) for k in (252, 12))
    with pytest.raises(ValueError, match="backtest"):
        ovs.monitor(yearly, backtest=monthly)
