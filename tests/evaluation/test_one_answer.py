"""One question has one answer, whatever the route, the row order, the units or the kind of times."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import overlapstats as ovs
from overlapstats.estimates.estimate import solution_of

FIELDS = ["value", "standard_error", "low", "high", "pvalue", "n", "omitted"]
SEEDS = st.integers(0, 10**6)
# Each metric with the power of the outcome's units that it has.
UNITS = {"mse": 2, "rmse": 1, "mae": 1, "r2": 0, "pearson": 0, "ic": 0, "rank_ic": 0, "sharpe": 0, "hit_rate": 0}


def table(seed, messy=True):
    rng, step = np.random.default_rng(seed), np.arange(80).repeat(5)
    y = rng.normal(size=400)
    frame = pd.DataFrame({"date": step, "end": step + rng.integers(1, 4, 400), "asset": list("ABCDE") * 80, "y": y})
    frame = frame.assign(
        a=0.4 * y + rng.normal(size=400), b=rng.normal(size=400), regime=np.where(step % 20 < 9, "x", "z")
    )
    if messy:
        frame = frame.assign(a=frame.a.mask(rng.random(400) < 0.05))[rng.random(400) < 0.9].reset_index(drop=True)
    return frame


def same(first, second):
    np.testing.assert_allclose(first[FIELDS].to_numpy(float), second[FIELDS].to_numpy(float), rtol=1e-7, atol=1e-12)


@settings(max_examples=20)
@given(SEEDS, st.sampled_from(list(UNITS)), st.integers(1, 5), st.booleans(), st.sampled_from(["date", "asset"]))
def test_route_and_partitions(seed, metric, partitions, has_ends, order):
    frame, overlap = table(seed), {"end": "end"} if has_ends else {"horizon": 3}
    options = {"entity": "asset", "models": ["a"], "baseline": "b", "metrics": metric} | overlap
    here = ovs.evaluate(frame, **options)
    there = ovs.evaluate(dd.from_pandas(frame.sort_values(order, ignore_index=True), partitions), **options)
    same(here.to_frame(), there.to_frame())
    same(here.by("regime"), there.by("regime"))
    same(here.to_frame(), ovs.evaluate(pl.from_pandas(frame), **options).to_frame())
    labels = ovs.Labels(frame.date, entity=frame.asset, **({"end": frame.end} if has_ends else overlap))
    calm = frame[frame.regime == "x"]
    for rows, found in ((frame, here.to_frame()), (calm, here.by("regime"))):
        direct = ovs.compare(rows.y, rows.a, rows.b, metric, labels=labels, nan_policy="omit")
        same(found[2:3], direct.to_frame().assign(omitted=direct.omitted))


@given(SEEDS, st.sampled_from(list(UNITS)), st.sampled_from([1e-80, 1e-8, 1e60]))
def test_row_order_units_and_dates(seed, metric, unit):
    frame, days = table(seed), pd.bdate_range("2020", periods=90)
    options = {"end": "end", "entity": "asset", "baseline": "b", "metrics": metric}
    other = frame.assign(date=days[frame.date], end=days[frame.end], **{name: frame[name] * unit for name in "yab"})
    found = ovs.evaluate(other.sample(frac=1, random_state=0), **options).to_frame()
    found[FIELDS[:4]] /= unit ** UNITS[metric]
    same(ovs.evaluate(frame, **options).to_frame(), found)


@given(SEEDS)
def test_the_metrics_name(seed):
    frame = table(seed, messy=False)
    labels, losses = ovs.Labels(frame.date, horizon=3), frame[["a", "b"]].sub(frame.y, axis=0).abs()
    for baseline, lost in ((None, None), (frame.b, losses.b)):
        found = [
            ovs.mean(losses.a, baseline=lost, labels=labels),
            ovs.score(frame.y, frame.a, "mae", baseline=baseline, labels=labels),
            ovs.score(frame.y, frame.a, lambda y, p: abs(y - p), baseline=baseline, labels=labels),
        ]
        assert [(each.low, each.high) for each in found[1:]] == [pytest.approx((found[0].low, found[0].high))] * 2


def test_an_estimate_holds_its_series_and_limits(rng):
    frame = table(0)
    options = {"labels": ovs.Labels(frame.date, horizon=3), "nan_policy": "omit"}
    found = ovs.score(frame.y, frame[["a", "b"]], "rmse", **options)
    expected = (frame[["a", "b"]].sub(frame.y, axis=0) ** 2).groupby(frame.date).mean() ** 0.5
    pd.testing.assert_frame_equal(found.series, expected, check_names=False)
    other = ovs.score(frame.y, frame[["a", "b"]], "rmse", confidence_level=0.8, **options)
    assert solution_of(found).limits(0.2) == pytest.approx(np.array([other.low, other.high]))
    custom = ovs.score(frame.y, frame.b, lambda y, p: abs(y - p), **options)
    assert repr(pickle.loads(pickle.dumps(custom))) == repr(custom)


def test_pieces_of_a_long_table_add_up(rng):
    y, p = rng.normal(size=(2, 300_000))
    p[123_456] = np.nan
    labels = ovs.Labels(np.sort(rng.integers(0, 3000, 300_000)), horizon=4)
    named, whole = (
        ovs.score(y, p, each, labels=labels, nan_policy="omit") for each in ("mse", lambda y, p: (y - p) ** 2)
    )
    assert (named.value, named.high, named.n) == pytest.approx((whole.value, whole.high, 299_999))


def test_reports_from_several_threads(panel, tmp_path):
    found, before = ovs.evaluate(panel, horizon=5, baseline="noise"), dict(matplotlib.rcParams)
    with ThreadPoolExecutor(3) as pool:
        pages = set(pool.map(lambda number: found.report(tmp_path / f"{number}.html").read_bytes(), range(3)))
    assert (len(pages), dict(matplotlib.rcParams)) == (1, before)
