"""Tests that could reject a true null too often, and limits that could not be used."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import overlapstats as ovs


def test_guessing_up_in_a_rising_market_is_not_skill(rng):
    y, guess = rng.normal(0.6, 1, 2000), rng.normal(0.8, 1, 2000)
    assert ovs.score(y, guess, "hit_rate", horizon=1).pvalue > 0.01


def test_unchanged_outcomes_do_not_hide_skill(rng):
    y = rng.choice([-1, 0, 1], 1500, p=[0.35, 0.3, 0.35])
    guess = np.where(rng.random(1500) < 0.6, 1, -1) * np.where(y == 0, rng.choice([-1, 1], 1500), y)
    assert ovs.score(y, guess, "hit_rate", horizon=1, alternative="greater").pvalue < 0.01


def test_a_few_discontinued_series_do_not_add_independent_steps(rng):
    """100 series share three cutoffs, and ten more ended earlier. A and B are equally good."""
    series, window, ahead = (each.ravel() for each in np.mgrid[:110, :3, 1:13])
    cutoff, found = 240 + 12 * window - 12 * np.maximum(series - 99, 0), 0
    for _ in range(300):
        frame = pd.DataFrame({"unique_id": series, "cutoff": cutoff, "ds": cutoff + ahead, "y": 0.0})
        for model in "AB":
            frame[model] = 0.55 * rng.normal(size=300)[cutoff] + 0.84 * rng.normal(size=len(frame))
        found += ovs.evaluate(frame, baseline="B", metrics="mae", align="time").to_frame()["pvalue"].iloc[-1] < 0.05
    assert found <= 22


def test_a_predictor_that_moves_with_past_returns_is_not_significant(rng):
    """Like a dividend yield: persistent, and its shocks oppose those of returns. It predicts nothing."""
    found = 0
    for _ in range(1000):
        shocks = rng.normal(size=1112)
        x = lfilter([1], [1, -0.99], -0.95 * shocks + 0.312 * rng.normal(size=1112))[500:1100]
        y = np.convolve(shocks, np.ones(12), "valid")[501:1101]
        found += ovs.score(y, x, "pearson", horizon=12).pvalue < 0.05
    assert found <= 70


def test_an_upper_limit_stays_within_the_scores():
    scores = np.exp(lfilter([1], [1, -0.99], np.random.default_rng(1).normal(0, 0.1, (1100, 20)), axis=0))
    assert (ovs.mean(scores, horizon=20).high <= scores.max(axis=0)).all()


def test_a_year_without_an_error_gets_a_limit():
    estimate = ovs.score(np.zeros(250), np.zeros(250), "accuracy", horizon=10)
    assert 0.7 < estimate.low < 0.99


def test_a_panel_stacked_by_asset_is_noticed(sums):
    stacked = (0.8 * sums(500, 20, 1) + 0.6 * sums(500, 20, 30)).T.ravel()
    estimate = ovs.mean(stacked, horizon=20)
    assert "stacked-panel" in estimate.flags
    assert "one series" in estimate.sentence()
