import pandas as pd
import pytest

import overlapstats as ovs


def test_events_without_a_calendar_are_sent_to_one(rng):
    days = pd.bdate_range("2000-01-01", periods=5000)
    dates = days[rng.choice(5000, 400, replace=False)]
    returns = rng.normal(size=400)
    with pytest.raises(ValueError, match="If they are events.*calendar="):
        ovs.mean(returns, labels=ovs.Labels(dates, horizon=250))
    labels = ovs.Labels(dates, horizon=250, calendar=days)
    assert labels.effective_sample_size() == pytest.approx(5000 / 250, rel=0.15)
    assert ovs.mean(returns, labels=labels).standard_error > 0
    assert "irregular-dates" in ovs.mean(returns, labels=ovs.Labels(dates, horizon=20)).flags
    assert "irregular-dates" not in ovs.mean(returns, labels=labels).flags


@pytest.mark.parametrize("frequency", ["D", "B", "W", "MS", "QS", "bh"])
def test_a_calendar_s_dates_are_not_taken_for_events(frequency, rng):
    dates = pd.date_range("1950-01-01", periods=400, freq=frequency)[rng.random(400) > 0.04]
    scores = pd.Series(rng.normal(size=len(dates)), dates)
    assert "irregular-dates" not in ovs.mean(scores, horizon=5).flags
    with pytest.raises(ValueError, match="Use a longer sample"):
        ovs.mean(scores, horizon=200)


def test_events_are_flagged_with_entities_and_omitted_rows_but_not_on_a_stated_calendar(rng):
    dates = pd.bdate_range("2000-01-01", periods=5000)[rng.choice(5000, 600, replace=False)].sort_values()
    returns = rng.normal(size=600)
    assets = rng.integers(10, size=600)
    assert "irregular-dates" in ovs.mean(returns, labels=ovs.Labels(dates, horizon=3, entity=assets)).flags
    with pytest.raises(ValueError, match="If they are events"):
        ovs.mean(returns, labels=ovs.Labels(dates, horizon=30, entity=assets))
    assert "irregular-dates" not in ovs.mean(returns, labels=ovs.Labels(dates, horizon=3, calendar=dates)).flags
    returns[7] = float("nan")
    assert "irregular-dates" in ovs.mean(returns, labels=ovs.Labels(dates, horizon=3), nan_policy="omit").flags
