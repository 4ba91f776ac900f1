"""One question gets one answer by every route."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs


def test_every_method_ranks_models_on_the_rows_that_all_have(sums):
    y = sums(300, 1, 1)[:, 0]
    frame = pd.DataFrame({"date": range(300), "y": y, "good": y / 2, "picky": np.where(abs(y) < 0.3, 0, np.nan)})
    assert "good" in ovs.evaluate(frame, horizon=1, method=ovs.Independent()).sentence()


def test_a_candidate_does_not_win_by_failing_the_hard_fold():
    good = np.array([-0.5, 0.3, 0.32, 0.31, 0.29, 0.33])
    folds = pd.DataFrame({"crashes": good - 0.03 + [np.nan, 0.002, -0.001, 0.001, -0.002, 0], "good": good})
    table = ovs.evaluate(folds, horizon=1, test_size=150, metrics="r2").to_frame()
    assert list(table["in_confidence_set"]) == [False, True]


@pytest.mark.parametrize(("unknown_ends", "partitions"), [(0, 20), (80, 4), (80, 20)])
def test_dask_agrees_with_memory(rng, sums, unknown_ends, partitions):
    days = pd.bdate_range("2020", periods=420)[np.sort(rng.choice(420, 400, replace=False))]
    y, noise = sums(380, 20, 2).T
    frame = pd.DataFrame({"date": days[:380], "end": days[20:], "y": y, "m": 0.3 * y + noise})
    frame["end"] = frame["end"].mask(frame.index >= 380 - unknown_ends)
    here, there = (ovs.evaluate(each, end="end").to_frame() for each in (frame, dd.from_pandas(frame, partitions)))
    for column in ("standard_error", "labels_effective_n"):
        assert there[column][0] == pytest.approx(here[column][0], rel=1e-9)


def test_integer_times_agree_with_dates(sums):
    cutoff = np.arange(20).repeat(7) * 7
    frame = pd.DataFrame({"unique_id": "a", "cutoff": cutoff, "ds": cutoff + np.tile(np.arange(1, 8), 20)})
    frame = frame.assign(y=sums(140, 7, 1), model=0.0)
    dated = frame.assign(**{name: pd.to_datetime(frame[name], unit="D") for name in ("cutoff", "ds")})
    first, second = (ovs.evaluate(each).to_frame()["labels_effective_n"][0] for each in (frame, dated))
    assert first == pytest.approx(second)


def test_a_significantly_worse_model_is_called_that(sums):
    y, noise = sums(500, 1, 2).T
    frame = pd.DataFrame({"date": range(500), "y": y, "wild": noise, "zero": 0.0})
    assert "significantly worse" in ovs.evaluate(frame, horizon=1, baseline="zero").sentence()
