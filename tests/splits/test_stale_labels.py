"""Labels that no longer describe their rows, and splits at scale."""

import subprocess
import sys

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import overlapstats as ovs

DAYS = pd.bdate_range("2015-01-01", periods=2000)


def test_labels_from_before_a_sort_do_not_split_the_sorted_rows():
    panel = pd.DataFrame({"date": DAYS[:500].repeat(10), "asset": list("ABCDEFGHIJ") * 500})
    cv = ovs.PurgedKFold(5, labels=ovs.Labels(panel["date"], horizon=20))
    panel = panel.sort_values(["asset", "date"], ignore_index=True)
    with pytest.raises(ValueError, match="date"):
        list(cv.split(panel))


def test_inner_folds_purge_a_suspended_entity():
    index = pd.MultiIndex.from_product([DAYS[:1000], list("ABC")], names=["date", "asset"])
    X = pd.DataFrame({"x": 0.0}, index).query("asset != 'C' or not @DAYS[300] <= date < @DAYS[785]")
    labels = ovs.Labels(X.index, horizon=20)
    for outer, _ in ovs.WalkForward(4, horizon=20).split(X):
        for train, test in ovs.WalkForward(3, horizon=20).split(X.iloc[outer]):
            assert not len(ovs.audit_split(labels, outer[train], outer[test]).purged)


def test_an_audit_of_daily_folds_fits_in_memory():
    script = (
        "import numpy, overlapstats as ovs, tracemalloc\ntracemalloc.start()\n"
        "labels = ovs.Labels(numpy.arange(2500).repeat(20), horizon=5)\n"
        "assert ovs.audit_splitter(labels, ovs.WalkForward(test_size=1, min_train_size=500, labels=labels)).passed\n"
        "print(tracemalloc.get_traced_memory()[1] // 2**20)"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 150


def test_the_names_of_two_classes_do_not_change_the_score(rng):
    X = pd.DataFrame({"x": rng.normal(size=2000)}, DAYS)
    up = X["x"] + rng.normal(size=2000) > 0
    found = [
        ovs.cross_predict({"m": LogisticRegression()}, X, y, ovs.WalkForward(horizon=5)) for y in (up * 1, up * 2 - 1)
    ]
    first, second = (ovs.score(each["y"], each["m"], "auc", labels=each.labels).value for each in found)
    assert first == pytest.approx(second)
