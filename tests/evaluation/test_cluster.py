import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.linear_model import Ridge

import overlapstats as ovs

METRICS = ["mse", "r2", "pearson", "rank_ic", "ic", "sharpe"]


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, set_as_default=False
    ) as started:
        yield started


def assert_same(frame, partitions, **options):
    options |= {"metrics": METRICS, "baseline": "noise"}
    found = ovs.evaluate(dd.from_pandas(frame.reset_index(drop=True), npartitions=partitions), **options)
    pd.testing.assert_frame_equal(found.to_frame(), ovs.evaluate(frame, **options).to_frame(), rtol=1e-9, atol=1e-12)
    return found


@pytest.mark.parametrize("options", [{"horizon": 5, "entity": "asset"}, {"end": "end"}])
@pytest.mark.parametrize("order", ["date", "asset"])
def test_two_workers_match_memory(client, panel, order, options):
    panel = panel.assign(gappy=panel.good.mask(panel.index < 200)).sample(frac=0.9, random_state=0)
    with client.as_current(), dask.config.set(scheduler=client):
        assert_same(panel.sort_values(order), 7, **options)


def test_the_local_scheduler_integer_times_and_a_report(panel, tmp_path):
    found = assert_same(panel.assign(date=np.arange(900) // 6).drop(columns="end"), 4, horizon=5, entity="asset")
    assert "900 rows on 150 steps" in found.report(tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(ValueError, match="global ranks"):
        ovs.evaluate(dd.from_pandas(panel, npartitions=2), horizon=5, metrics=["spearman"])


def test_fits_run_on_the_cluster(client, panel):
    arguments = Ridge(), panel[["good"]], panel.y, ovs.WalkForward(labels=ovs.Labels(panel.date, horizon=5))
    with joblib.parallel_config(backend="dask", client=client):
        found = ovs.cross_predict(*arguments, n_jobs=2)
    pd.testing.assert_frame_equal(found.table, ovs.cross_predict(*arguments).table)
