import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import overlapstats as ovs
from validation.scenarios import label

METHODS = [
    None,
    ovs.NeweyWest(),
    ovs.HansenHodrick(),
    ovs.Analytic(),
    ovs.BlockBootstrap(n_resamples=199),
    ovs.Kernel(),
]
A, B = [1, 3, 2, 4, 3, 5, 2, 4], [2, 1, 1, 2, 3, 2, 1, 3]


def fields(estimate):
    return np.array([estimate.value, estimate.standard_error, estimate.low, estimate.high, estimate.pvalue])


def test_a_comparison_names_the_better_model():
    def run(alternative):
        a, b = pd.Series(A, name="a"), pd.Series(B, name="b")
        return ovs.compare([0] * 8, a, b, "mse", horizon=1, method=ovs.HansenHodrick(), alternative=alternative)

    found = run("two-sided")
    assert (found.statistic, found.pvalue) == pytest.approx((2.3856793756, 0.0484756829), abs=1e-10)
    assert found.better == "b"
    assert "b is better" in repr(found)
    assert (run("greater").pvalue, run("less").pvalue) == pytest.approx((found.pvalue / 2, 1 - found.pvalue / 2))
    assert (run("greater").high, run("less").low) == (np.inf, -np.inf)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_the_interval_and_p_value_agree(rng, method, alternative):
    x = label(rng, 200, 5, 100)
    found = ovs.mean(
        np.c_[x + 0.2, x**2 - 1.3, 0.8 - x**2], horizon=5, method=method, alternative=alternative, confidence_level=0.9
    )
    excluded = (found.low > 0) | (found.high < 0)
    assert 0 < excluded.sum() < 300
    assert (excluded == (found.pvalue <= 0.1)).all()


@pytest.mark.parametrize("method", METHODS)
def test_columns_units_and_labels_do_not_matter(rng, method):
    x = label(rng, 300, 5, 3) ** [1, 2, 3]
    together = fields(ovs.mean(x, horizon=5, method=method))
    for column in range(3):
        alone = ovs.mean(x[:, column], labels=ovs.Labels(range(7, 307), horizon=5), method=method)
        assert fields(alone) == pytest.approx(together[:, column])
    for unit in (1e-200, 1e200):
        assert fields(ovs.mean(x * unit, horizon=5, method=method))[:4] / unit == pytest.approx(together[:4])


@pytest.mark.parametrize(
    "wrap", [pd.DataFrame, pl.DataFrame, pa.table, dict, lambda d: pd.DataFrame(d).convert_dtypes()]
)
def test_containers(wrap):
    found = ovs.mean(wrap({"a": [*A, None], "b": [*B, 1]}), horizon=1, nan_policy="omit")
    assert found.names == ["a", "b"]
    assert fields(found["a"]) == pytest.approx(fields(ovs.mean(A, horizon=1)))
    assert list(found.to_frame()["n"]) == [8, 9]


def test_pandas_pairs_by_index_and_input_is_untouched(panel):
    before, labels = panel.copy(), ovs.Labels(panel.date, horizon=5, entity=panel.asset)
    expected = fields(ovs.score(panel.y, panel.good, "rank_ic", labels=labels))
    assert fields(ovs.score(panel.y[::-1], panel.good, "rank_ic", labels=labels)) == pytest.approx(expected)
    stacked = panel.set_index(["asset", "date"]).sort_index()
    assert fields(ovs.score(stacked.y, stacked.good[::-1], "rank_ic", horizon=5)) == pytest.approx(expected)
    pd.testing.assert_frame_equal(panel, before)


def test_rows_without_times_say_so():
    assert "assumed one series in time order" in repr(ovs.mean(A, horizon=1))
    assert "assumed one" in repr(ovs.mean(pd.Series(A, pd.MultiIndex.from_arrays([A, B])), horizon=1))
    assert "assumed" not in repr(ovs.mean(pd.Series(A, pd.date_range("2020", periods=8)), horizon=1))


def test_a_comparison_uses_the_rows_that_both_have(panel):
    good, noise = panel.good.mask(panel.index % 7 == 0), panel.noise.mask(panel.index < 30)
    labels, both = ovs.Labels(panel.date, horizon=5), good.notna() & noise.notna()
    for metric in ("mse", "rank_ic", "spearman"):
        found = ovs.compare(panel.y, good, noise, metric, labels=labels, nan_policy="omit")
        assert fields(found) == pytest.approx(
            fields(ovs.compare(panel.y[both], good[both], noise[both], metric, labels=labels))
        )
        assert (found.n, found.omitted, "omitted-rows" in found.flags) == (both.sum(), 900 - both.sum(), True)


def test_one_bad_column_among_many_gets_a_flag(rng):
    x = np.c_[rng.normal(size=50), np.full(50, 0.1), np.full(50, np.nan), np.r_[1, 2, np.full(48, np.nan)]]
    found = ovs.mean(x, horizon=1, nan_policy="omit")
    assert [flags[:1] for flags in found.flags[1:]] == [("constant",), ("undefined",), ("too-few-steps",)]
    assert np.isnan(fields(found)[1:, 1:]).all()
    assert fields(found[0]) == pytest.approx(fields(ovs.mean(x[:, 0], horizon=1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ovs.mean(A), "exactly one of horizon"),
        (lambda: ovs.mean([1, 2, np.nan, 4], horizon=1), "nan at row 2"),
        (lambda: ovs.mean([1, 2, np.inf, 4], horizon=1, nan_policy="omit"), "inf at row 2"),
        (lambda: ovs.mean(["a"] * 8, horizon=1), "real numbers"),
        (lambda: ovs.mean([], horizon=1), "not empty"),
        (lambda: ovs.mean(A, horizon=1, weights=[-1] * 8), "weights"),
        (lambda: ovs.mean(A, horizon=1, confidence_level=95), "0.95"),
        (lambda: ovs.mean(A, horizon=1, method="nw"), "method"),
        (lambda: ovs.mean(A, labels=ovs.Labels(range(9), horizon=1)), "9 rows"),
        (lambda: ovs.mean(A, horizon=1, baseline=B[1:]), "7 rows"),
        (lambda: ovs.mean(pd.Series(A), horizon=1, baseline=pd.Series(B, range(1, 9))), "index of baseline"),
        (lambda: ovs.compare([0] * 7, [0.3] * 7, [0.1] * 7, "mse", horizon=1), "constant"),
        (lambda: ovs.compare(A, np.add(A, 0.3), np.add(A, 0.1), "mse", horizon=1), "constant"),
        (lambda: ovs.compare(A, B, B, "pearson", horizon=1), "constant"),
        (lambda: ovs.score(A, [0.1] * 8, "pearson", horizon=1), "no value"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_sensitivity_marks_a_changed_verdict():
    table = ovs.sensitivity(
        ovs.mean(np.repeat([1, -1, 2, 0, 1, 3], 5), horizon=5), [ovs.Independent(), ovs.NeweyWest(14)]
    )
    assert list(table["changed"]) == list(table["pvalue"] <= 0.05)
    assert list(table["changed"][:2]) == [False, True]


def test_detectable_effect_has_its_power(rng):
    found = ovs.mean(rng.normal(size=100), horizon=1, method=ovs.Independent())
    effect = found.detectable_effect(0.9)
    assert stats.nct.sf(stats.t.ppf(0.975, 99), 99, effect / found.standard_error) == pytest.approx(0.9, abs=0.002)
    assert found.steps_needed(effect / 2, 0.9) == pytest.approx(400, abs=1)


def test_names_stay_text():
    found = ovs.mean({"<b>\x1b[31m": A, "b": B}, horizon=1)
    assert "\x1b" not in repr(found) + found.sentence()
    assert "<b>" not in found._repr_html_()


def test_mean_loads_no_heavy_library():
    code = "import sys, overlapstats as o; print(o.mean(range(50), horizon=2));"
    code += "print(*{m.split('.')[0] for m in sys.modules})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.splitlines()[-1]
    assert {"arch", "statsmodels", "sklearn", "matplotlib", "numpy"} & set(loaded.split()) == {"numpy"}


def test_baselines_pair_by_name_and_dates_as_instants(panel):
    models, options = panel[["good", "noise"]], {"horizon": 5}
    expected = ovs.compare(panel.y, models, 2 * models, "mse", **options).value
    assert ovs.compare(panel.y, models, 2 * models[["noise", "good"]], "mse", **options).value == pytest.approx(
        expected
    )
    dated = panel.set_index("date")
    expected = ovs.score(dated.y, dated.good, "mse", **options).high
    zoned = dated.tz_localize("UTC")
    assert ovs.score(zoned.y, zoned.good.tz_convert("Asia/Tokyo"), "mse", **options).high == pytest.approx(expected)
    for index in (pd.Index(dated.index.date), dated.index.astype("timestamp[ns][pyarrow]")):
        assert ovs.score(dated.y.set_axis(index), dated.good.to_numpy(), "mse", **options).high == pytest.approx(
            expected
        )
    with pytest.raises(ValueError, match="only 0 and 1"):
        ovs.score(panel.y > 0, panel.good.abs(), "hit_rate", **options)


@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_are_never_modified(rng, order):
    x = np.array(rng.normal(5, 1, (60, 3)), order=order)
    one, before = x[:, 0].copy(), x.copy()
    for values in (x, one, {"a": one}, {"a": one, "b": one}, pd.DataFrame(x, copy=False)):
        ovs.mean(values, horizon=2)
        ovs.score(one + 1, values, lambda y, p: p, horizon=2)
    assert (x == before).all() and (one == before[:, 0]).all()


def test_rounding_noise_in_a_demeaned_panel_is_not_a_finding(panel):
    ranks = panel.groupby("date").y.rank(pct=True) - 7 / 12
    with pytest.raises(ValueError, match="constant"):
        ovs.mean(ranks, labels=ovs.Labels(panel.date, horizon=5))


def test_a_constant_column_leaves_the_others_bootstrap_alone(rng):
    (y, p), options = rng.normal(size=(2, 200)), {"horizon": 3, "method": ovs.BlockBootstrap(n_resamples=99)}
    assert ovs.score(y, np.c_[p, 0 * p], "sharpe", **options).high[0] == pytest.approx(
        ovs.score(y, p, "sharpe", **options).high
    )


def test_index_levels_pair_by_name_and_dates_are_not_scores(rng, panel):
    y = pd.Series(rng.normal(size=100), pd.MultiIndex.from_product([range(10)] * 2, names=["t", "id"]))
    with pytest.raises(ValueError, match="constant"):
        ovs.mean(y, baseline=y.swaplevel().sort_index(), horizon=1)
    with pytest.raises(ValueError, match="real numbers"):
        ovs.mean(pl.from_pandas(panel[["date", "y"]]), horizon=5)


def test_sensitivity_at_a_very_high_level(rng):
    table = ovs.sensitivity(ovs.mean(rng.normal(size=100), horizon=2, confidence_level=0.9999))
    assert table["method"].str.contains("200,00").any()
