import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.model_selection import KFold, TimeSeriesSplit

import overlapstats as ovs


def span(first, last):
    return list(range(first, last + 1))


def reasons(labels, test, train=None, **options):
    train = [row for row in range(len(labels)) if row not in test] if train is None else train
    audit = ovs.audit_split(labels, train, test, **options)
    return [list(each) for each in (audit.unavailable, audit.purged, audit.embargoed, audit.kept)]


def test_touching_is_not_overlapping():
    assert reasons(ovs.Labels([2, 5], end=[6, 9]), [1]) == [[], [0], [], []]
    assert reasons(ovs.Labels([2, 6], end=[6, 10]), [1]) == [[], [], [], [0]]
    assert reasons(ovs.Labels([0, 2], end=[3, 4]), [1])[1] == [0]
    assert reasons(ovs.Labels([0, 3], end=[3, 5]), [1])[3] == [0]
    assert reasons(ovs.Labels([2, 2, 8], end=[9, 4, 10]), [2]) == [[], [0], [], [1]]


def test_worked_examples():
    assert reasons(ovs.Labels(range(15), horizon=5), span(6, 8), embargo=3) == [
        [],
        span(2, 5) + span(9, 12),
        [13, 14],
        [0, 1],
    ]
    late = ovs.Labels(range(15), horizon=5, available=[5, 7, *range(7, 20)])
    assert reasons(late, span(6, 8), span(0, 5), forward=True) == [span(1, 5), [], [], [0]]
    closed = ovs.Labels(range(120), horizon=8, closed="both")
    expected = [[], span(52, 59) + span(80, 87), span(88, 91), span(0, 51) + span(92, 119)]
    assert reasons(closed, span(60, 79), embargo=4) == expected
    assert reasons(closed, span(60, 79), span(0, 59), forward=True)[3] == span(0, 51)
    assert reasons(ovs.Labels(range(120), horizon=10), span(100, 119))[1] == span(91, 99)
    assert reasons(ovs.Labels(np.arange(45) // 5, horizon=5), span(30, 44))[3] == span(0, 9)
    assert reasons(ovs.Labels(pd.bdate_range("2024-01-01", periods=10), horizon=2), span(5, 9))[3] == span(0, 3)


def test_publication_delay():
    start, end = pd.to_datetime(["2025-01-01 00:00", "2025-04-15 15:00"]), pd.to_datetime(["2025-03-31", "2025-06-30"])
    for available in (pd.to_datetime(["2025-04-30 10:00", "2025-07-30 10:00"]), pd.Timedelta(days=30)):
        labels = ovs.Labels(start, end=end, available=available)
        assert reasons(labels, [1], forward=True) == [[0], [], [], []]
        assert not ovs.audit_splitter(labels, [([0], [1])]).passed


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(1, 9), st.integers(0, 3), st.booleans()), min_size=2, max_size=30
    ),
    st.integers(0, 6),
    st.booleans(),
)
def test_against_all_pairs(rows, embargo, forward):
    start, length, delay, is_test = np.array(rows).T
    end, test = start + length, [0, *np.flatnonzero(is_test[1:]) + 1]
    train, expected = [row for row in range(len(rows)) if row not in test], [[], [], [], []]
    blocks = {}
    for row in test:
        blocks.setdefault(sum(start[other] < start[row] for other in train), []).append(end[row])
    for row in train:
        checks = [
            forward and end[row] + delay[row] > start[test].min(),
            any(start[row] < end[other] and start[other] < end[row] for other in test),
            any(max(ends) <= start[row] < max(ends) + embargo for ends in blocks.values()),
            True,
        ]
        expected[checks.index(True)].append(row)
    labels = ovs.Labels(start, end=end, available=end + delay)
    assert reasons(labels, test, embargo=embargo, forward=forward) == expected
    audit = ovs.audit_split(labels, train, test)
    assert set(audit.overlaps) <= set(test)
    assert ((start[audit.purged] < end[audit.overlaps]) & (start[audit.overlaps] < end[audit.purged])).all()


def test_other_splitters_are_caught():
    panel = ovs.Labels(np.arange(45) // 3, horizon=5)
    audit = ovs.audit_splitter(panel, TimeSeriesSplit(3, test_size=9, gap=4))
    assert list(audit.folds[0].purged) == span(6, 13)
    assert "forward design" in repr(audit)
    with pytest.raises(ValueError, match="(?s)LEAK in 5 of 5.*retrospective"):
        ovs.audit_splitter(panel, KFold(shuffle=True, random_state=0)).raise_for_leaks()


def test_lookback():
    labels = ovs.Labels(range(100), horizon=5)
    assert "look-back was not checked" in repr(ovs.audit_splitter(labels, ovs.PurgedKFold(labels=labels)))
    short = ovs.audit_splitter(labels, ovs.PurgedKFold(embargo=9, horizon=5), lookback=10)
    assert (short.passed, list(short.folds[0].reaching)) == (False, [33])
    assert ovs.audit_splitter(labels, ovs.PurgedKFold(embargo=10, labels=labels), lookback=10).passed


def test_membership_exports():
    rows = json.loads(ovs.audit_splitter(ovs.Labels(range(4), horizon=2), [([0, 1], [2])]).to_json())
    assert [(r["fold"], r["row"], r["reason"], r["overlaps"]) for r in rows] == [
        (0, 0, "kept", None),
        (0, 1, "purged", 2),
        (0, 2, "test", None),
    ]
