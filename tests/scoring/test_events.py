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
