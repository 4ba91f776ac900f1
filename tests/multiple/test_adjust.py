import numpy as np
import pytest
from hypothesis import given, strategies as st
from statsmodels.stats.multitest import multipletests

import overlapstats as ovs


def test_worked_examples():
    assert ovs.adjust_pvalues([0.008, 0.019, 0.040], "bonferroni") == pytest.approx([0.024, 0.057, 0.120])
    assert ovs.adjust_pvalues([0.008, 0.019, 0.040]) == pytest.approx([0.024, 0.038, 0.040])
    assert ovs.adjust_pvalues([0.01, np.nan, 0.02]) == pytest.approx([0.03, np.nan, 0.04], nan_ok=True)


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=20),
    st.integers(0, 5),
    st.sampled_from(["holm", "bonferroni", "simes-hochberg", "fdr_bh", "fdr_by"]),
)
def test_failed_and_unlisted_trials_count_as_ones(pvalues, extra, method):
    expected = multipletests(pvalues + [1] * (extra + 1), method=method)[1][: len(pvalues)]
    assert ovs.adjust_pvalues([*pvalues, np.nan], method, n_trials=len(pvalues) + 1 + extra)[:-1] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("pvalues", "options"), [([1.2], {}), ([0.1, 0.2], {"n_trials": 1}), ([0.1], {"method": "x"})])
def test_refusals(pvalues, options):
    with pytest.raises(ValueError, match=next(iter(options), "pvalues")):
        ovs.adjust_pvalues(pvalues, **options)
