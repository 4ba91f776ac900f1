import numpy as np
import pandas as pd
import polars as pl
import pytest

import overlapstats as ovs


@pytest.fixture
def prices(rng):
    series = pd.Series(100 + rng.normal(size=300).cumsum(), pd.bdate_range("2020-01-01", periods=300), name="close")
    return series.mask(np.arange(300) == 37).to_frame()


@pytest.mark.parametrize(
    ("leaky", "causal"),
    [
        (lambda x: (x - x.mean()) / x.std(), lambda x: (x - x.expanding().mean()) / x.expanding().std()),
        (lambda x: x.rolling(5, center=True).mean(), lambda x: x.rolling(5).mean().dropna()),
        (lambda x: x.bfill(), lambda x: x.ffill()),
        (lambda x: x.shift(-1) > x, lambda x: x.shift(1) > x),
    ],
)
def test_catches_leaks_and_passes_their_causal_versions(prices, leaky, causal):
    assert ovs.check_lookahead(causal, prices).passed
    with pytest.raises(ValueError, match="LOOK-AHEAD: column 'close'"):
        ovs.check_lookahead(leaky, prices).raise_for_leaks()


def test_reports_the_first_changed_output(prices):
    found = ovs.check_lookahead(lambda x: x.rolling(5, center=True).mean(), prices, deadline=prices.index[100])
    assert (found.row, found.time) == (99, prices.index[99])


def test_panels_and_randomness(panel):
    assert ovs.check_lookahead(lambda x: x.groupby("date").y.rank(), panel, time="date").passed
    assert not ovs.check_lookahead(lambda x: x.groupby("asset").y.rank(), panel, time="date").passed
    assert not ovs.check_lookahead(lambda x: x.select(pl.col("y").shift(-1)), pl.from_pandas(panel), time="date").passed
    with pytest.raises(ValueError, match="Seed it"):
        ovs.check_lookahead(lambda x: np.random.default_rng().random(len(x)), panel)


def test_a_backward_fill_of_a_warm_up_or_of_one_columns_gaps(rng):
    frame = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    assert not ovs.check_lookahead(lambda f: f.rolling(20).mean().bfill(), frame).passed
    frame.loc[frame.index % 50 > 0, "b"], frame.loc[[50, 500], "a"] = np.nan, np.nan
    assert ovs.check_lookahead(lambda f: f.assign(a=f.a.bfill(), b=f.b.ffill()), frame).column == "a"
    assert ovs.check_lookahead(lambda f: f.ffill(), frame).passed


def test_causal_panel_code_passes_whatever_its_output_order(panel):
    assert ovs.check_lookahead(lambda f: f.groupby("asset").y.rolling(5).mean(), panel, time="date").passed
    assert not ovs.check_lookahead(
        lambda f: f.groupby("asset").y.rolling(5, center=True).mean(), panel, time="date"
    ).passed
    assert ovs.check_lookahead(lambda f: f.swaplevel().sort_index(), panel.set_index(["date", "asset"])).passed
    assert ovs.check_lookahead(lambda t: t.select(["y"]), pl.from_pandas(panel).to_arrow(), time="date").passed
    with pytest.raises(ValueError, match="reorders"):
        ovs.check_lookahead(lambda f: f.sort("asset", "date"), pl.from_pandas(panel), time="date")


def test_a_leading_gap_does_not_cut_the_data_below_a_window(rng):
    frame = pd.DataFrame({"p": 100 + rng.normal(size=300).cumsum()}).assign(ret=lambda f: f.p.pct_change())

    def window(f):
        return np.r_[np.full(19, np.nan), np.lib.stride_tricks.sliding_window_view(f.p, 20).mean(axis=1)]

    assert ovs.check_lookahead(window, frame).passed
