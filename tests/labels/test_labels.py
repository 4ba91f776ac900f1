import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import overlapstats as ovs

DAYS = pd.bdate_range("2024-01-01", periods=60)


def ends(labels):
    return list(labels.to_frame()["end"])


@given(
    st.lists(st.tuples(st.integers(-50, 50), st.integers(1, 30)), min_size=1, max_size=30), st.sampled_from([1, 10**15])
)
def test_effective_size_against_all_pairs(rows, scale):
    start, length = np.array(rows).T
    end = start + length
    shared = np.maximum(np.minimum.outer(end, end) - np.maximum.outer(start, start), 0)
    found = ovs.Labels(start * scale, end=end * scale).effective_sample_size()
    assert found == pytest.approx(length.mean() / shared.mean())


@pytest.mark.parametrize(
    "labels",
    [
        lambda: ovs.Labels(range(50), horizon=5),
        lambda: ovs.Labels(range(50), horizon=4, closed="both"),
        lambda: ovs.Labels(DAYS[:50], horizon=5),
        lambda: ovs.Labels(DAYS[:50][::-1], end=DAYS[5:55][::-1]),
        lambda: ovs.Labels(DAYS[:50], end=DAYS[4:54], closed="both"),
        lambda: ovs.Labels(DAYS[:50].as_unit("s"), end=DAYS[5:55].as_unit("ns")),
        lambda: ovs.Labels(DAYS[:50].tz_localize("UTC"), end=DAYS[5:55].tz_localize("UTC").tz_convert("Asia/Tokyo")),
        lambda: ovs.Labels(DAYS[:50], horizon=pd.Timedelta(days=7)),
        lambda: ovs.Labels(DAYS[:50].repeat(3), horizon=5, entity=list("abc") * 50),
        lambda: ovs.Labels(pd.period_range("2000-01", periods=50, freq="M"), horizon=5),
        lambda: ovs.Labels(list(DAYS[:50].strftime("%Y-%m-%d")), horizon=5),
        lambda: ovs.Labels(list(DAYS[:50].date), horizon=5),
        lambda: ovs.Labels(pl.Series(DAYS[:50].to_numpy()).dt.replace_time_zone("UTC"), horizon=5),
        lambda: ovs.Labels(pa.array(DAYS[:50]), horizon=5),
        lambda: ovs.Labels(range(0, 500, 10), horizon=5, calendar=range(0, 500, 10)),
    ],
)
def test_every_spelling_of_a_fixed_horizon_agrees(labels):
    assert labels().effective_sample_size() == pytest.approx(ovs.effective_sample_size(50, 5))


def test_steps():
    assert ends(ovs.Labels([0, 1, 7], horizon=2)) == [2, 3, 9]
    assert ends(ovs.Labels(DAYS[:10], horizon=2)) == list(DAYS[2:12])
    assert ends(ovs.Labels(DAYS[:20:5], horizon=2, calendar=DAYS, entity=["a"] * 4)) == list(DAYS[2:22:5])
    assert ends(ovs.Labels(DAYS[:10], horizon=2)[[0, 9]]) == [DAYS[2], DAYS[11]]


@given(st.lists(st.lists(st.booleans(), min_size=12, max_size=12), min_size=1, max_size=4), st.integers(1, 4))
def test_a_label_ends_at_its_own_entitys_later_step(present, h):
    entity, time = np.nonzero([[True] * 12, *present])
    for row, end in enumerate(ends(ovs.Labels(time, horizon=h, entity=entity))):
        own = time[(entity == entity[row]) & (time >= time[row])]
        assert end == (own[h] if len(own) > h else own[-1] + h - len(own) + 1)


def test_entities_stamped_at_different_times_need_a_calendar():
    start = DAYS[:10].repeat(2) + pd.to_timedelta([9, 16] * 10, unit="h")
    with pytest.raises(ValueError, match="different times of day.*calendar="):
        ovs.Labels(start, horizon=2, entity=["a", "b"] * 10)
    assert ends(ovs.Labels(start, horizon=2, entity=["a", "b"] * 10, calendar=DAYS))[:16] == list(start[4:])


def test_ends_pair_by_index():
    start = pd.Series([0, 1, 2], index=list("abc"))
    assert ends(ovs.Labels(start, end=(start + 3)[::-1])) == [3, 4, 5]


def test_unknown_ends_are_left_out_on_request(rng):
    end = np.r_[np.arange(2.0, 40), np.nan, np.nan]
    labels, x = ovs.Labels(range(40), end=end, nan_policy="omit"), rng.normal(size=40)
    estimate = ovs.mean(x, labels=labels)
    assert (estimate.n, estimate.omitted, estimate.value) == (38, 2, pytest.approx(x[:38].mean()))
    assert max(max(*train, *test) for train, test in ovs.PurgedKFold(labels=labels).split()) == 37


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        ([1, 2], {}, "exactly one"),
        ([1, 2], {"horizon": 0}, "horizon"),
        ([1, 2], {"end": [1, 3]}, "after start; row 0"),
        ([1, 2], {"end": [3, np.nan]}, "unknown"),
        ([1, 2], {"end": [3, 4], "available": [2, 9]}, "available"),
        ([1, 2], {"end": [3]}, "1 rows"),
        ([1.5, 2], {"horizon": 1}, "whole"),
        ([], {"horizon": 1}, "start"),
        ([20240102, 20240103], {"horizon": 20}, "read as dates"),
        ([202401, 202402], {"horizon": 2}, "read as dates"),
        ([0, 5, 10], {"horizon": 2}, "calendar="),
        ([1, 2], {"horizon": pd.Timedelta("1D")}, "needs dates"),
        (["01/02/2024"], {"horizon": 1}, "ISO"),
        (DAYS[:2], {"end": DAYS[2:4].tz_localize("UTC")}, "zoned"),
        (DAYS[:2], {"horizon": 1, "calendar": DAYS[1:]}, "calendar lacks"),
    ],
)
def test_refusals(start, options, message):
    with pytest.raises(ValueError, match=message):
        ovs.Labels(start, **options)


def test_a_few_long_labels_set_the_working_horizon():
    start = np.arange(20_000)
    mixed = ovs.Labels(start, end=start + np.where(start % 10 == 0, 100, 2)).overlap
    assert mixed.horizon == pytest.approx(100 ** (10 / 11.8) * 2 ** (1.8 / 11.8), rel=0.01)
    one_step = ovs.Labels([0, 0], end=[1, 100]).overlap
    assert one_step.length == np.ceil(100 ** (100 / 101))


@pytest.mark.parametrize(
    "times", [[2021010414, 2021010415, 2021010510], [202151, 202152, 202201], [20213, 20214, 20221]]
)
def test_other_dates_in_digits_are_not_steps(times):
    with pytest.raises(ValueError, match="read as dates"):
        ovs.Labels(times, horizon=2)


def test_times_that_daylight_saving_skips():
    noons = pd.date_range("2017-10-10 12:00", periods=10, tz="America/Sao_Paulo")
    assert (ovs.Labels(noons, horizon=2, entity=["a"] * 10).to_frame().end[:-2] == noons[2:]).all()
    hours = pd.date_range("2024-03-09", periods=4, freq="h", tz="America/New_York")
    assert list(ovs.Labels(hours, horizon=pd.DateOffset(days=1)).to_frame().end.dt.hour) == [0, 1, 3, 3]
    night = hours + pd.Timedelta(days=1)
    assert (ovs.Labels(night, horizon=pd.DateOffset(hours=2)).to_frame().end == night + pd.Timedelta("2h")).all()


def test_a_masked_end_is_unknown():
    with pytest.raises(ValueError, match="end"):
        ovs.Labels(np.arange(5), end=np.ma.array([2, 3, 999, 5, 6], mask=[0, 0, 1, 0, 0]))
