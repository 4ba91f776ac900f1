"""Times are never guessed, and no model vanishes."""

import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs

DAYS = pd.bdate_range("2020-01-01", periods=300)


def values(evaluation):
    return evaluation.to_frame().drop_duplicates("model").set_index("model")["value"].to_dict()


@pytest.fixture
def plain(rng):
    return pd.DataFrame({"date": DAYS, "y": rng.normal(size=300).round(3), "m": rng.normal(size=300).round(3)})


def test_alphalens_on_monthly_dates_needs_the_horizon(rng):
    """It calls twelve months' return 12D, and so it does twelve days' return of a monthly factor."""
    index = pd.MultiIndex.from_product(
        [pd.date_range("2000", periods=240, freq="ME"), range(9)], names=["date", "asset"]
    )
    table = pd.DataFrame(rng.normal(size=(2160, 2)), index, ["12D", "factor"])
    with pytest.raises(ValueError, match="horizon"):
        ovs.evaluate(table)
    assert ovs.evaluate(table, horizon=12).to_frame()["labels_effective_n"][0] == pytest.approx(20, rel=0.05)


def test_outcomes_named_for_months_are_not_minutes(rng):
    factor, month, quarter = (pd.DataFrame(rng.normal(size=(300, 9)), DAYS) for _ in range(3))
    with pytest.raises(ValueError, match="horizon"):
        ovs.evaluate({"factor": factor}, y={"1m": month, "3m": quarter}, metrics="rank_ic")


def test_whole_number_cutoffs_that_end_apart_need_align(ledger, rng):
    series, cutoff = np.mgrid[:5, :300].reshape(2, -1)
    table = pd.DataFrame({"unique_id": series, "cutoff": cutoff, "ds": cutoff + 1, "zero": 0.0})
    table = table.assign(y=rng.normal(size=1500), m=rng.normal(size=1500)).drop(299)
    with pytest.raises(ValueError, match="align"):
        ovs.evaluate(table, baseline="zero")
    family = ledger.family("f", holdout=(250, 300))
    ovs.evaluate(table, baseline="zero", align="time", family=family)
    assert "spent" in str(family.holdout)


@pytest.mark.parametrize(("every", "horizons"), [(3, [3, 6, 12]), (6, [1, 4])])
def test_steps_ahead_with_sparse_cutoffs(rng, every, horizons):
    months = pd.date_range("2000", periods=260, freq="MS")
    cutoff, ahead = (each.ravel() for each in np.meshgrid(np.arange(0, 240, every), horizons))
    table = pd.DataFrame({"cutoff": months[cutoff], "ds": months[cutoff + ahead], "m": 0.0})
    assert list(ovs.evaluate(table.assign(y=rng.normal(size=len(table)))).by("step")["step"]) == horizons


def test_a_model_whose_name_ends_in_median(plain):
    assert ovs.evaluate(plain.assign(m_median=plain["y"] / 2), horizon=1).models == ["m", "m_median"]


def test_scores_that_are_whole_numbers_are_models(rng):
    scores = pd.DataFrame(rng.normal([0, 1, 2, 3], 0.5, (40, 4)), columns=list("abcd"))
    scores.iloc[0] = [0, 1, 5, 5]
    ranks = scores.rank(axis=1).assign(task=[f"t{i}" for i in range(40)])
    assert ovs.evaluate(ranks, y=None, entity="task", over="entity", higher_is_better=False).models == list("abcd")


def test_weights_that_differ_by_model_are_refused(plain, rng):
    table = plain.assign(other=0.0).melt(["date", "y"], var_name="model").assign(weight=rng.random(600))
    with pytest.raises(ValueError, match="weight"):
        ovs.evaluate(table, horizon=1, model_column="model", prediction="value", weights="weight")


def test_two_sktime_results(rng):
    cutoffs = pd.period_range("2005-01", periods=40, freq="M")
    table = pd.DataFrame({"fit_time": rng.random(40), "pred_time": rng.random(40), "cutoff": cutoffs})
    tables = {name: table.assign(test_MeanAbsoluteError=low + rng.random(40)) for name, low in {"a": 1, "b": 5}.items()}
    stacked = pd.concat(each.assign(model=name) for name, each in tables.items())
    for each in (tables, stacked):
        assert values(ovs.evaluate(each, horizon=1)) == pytest.approx({"a": 1.5, "b": 5.5}, abs=0.2)


def test_a_stated_horizon_is_not_dropped(rng):
    """skforecast's table does not show a gap of 20 between training and its one-step folds."""
    table = pd.DataFrame({"fold": range(300), "pred": rng.normal(size=300), "y": rng.normal(size=300)}, DAYS)
    assert ovs.evaluate(table, horizon=21).to_frame()["labels_effective_n"][0] == pytest.approx(300 / 21, rel=0.1)


def test_skforecasts_other_columns(rng):
    table = pd.DataFrame(rng.normal(size=(300, 5)), DAYS, ["y", "pred", "lag_1", "loc", "scale"])
    assert ovs.evaluate(table.assign(fold=np.arange(300) // 4)).models == ["pred"]


def test_prophets_other_columns(rng):
    table = pd.DataFrame(rng.normal(size=(300, 4)), columns=["y", "yhat", "trend", "weekly"])
    table = table.assign(cutoff=DAYS, ds=DAYS + pd.Timedelta(days=1), yhat_lower=-2.0, yhat_upper=2.0)
    assert ovs.evaluate(table).models == ["yhat"]


def test_a_fold_and_a_prediction_do_not_make_row_order_the_time(plain):
    table = plain.rename(columns={"date": "timestamp", "m": "pred"}).assign(fold=np.arange(300) // 12)
    for each in (table, table.sample(frac=1, random_state=0)):
        with pytest.raises(ValueError, match="time='timestamp'"):
            ovs.evaluate(each)


def test_skforecasts_integer_index_is_its_time(rng, tmp_path, command):
    index = (np.arange(150, 270, 2)[:, None] + np.arange(5)).ravel()
    table = pd.DataFrame({"fold": np.arange(300) // 5, "pred": rng.normal(size=300), "y": rng.normal(size=300)}, index)
    table.to_parquet(tmp_path / "t.parquet")
    assert command(tmp_path / "t.parquet")["high"].item() == pytest.approx(ovs.evaluate(table).scores["mse"].high)
    assert "(149 to 444)" in str(ovs.evaluate(table.set_axis(pd.RangeIndex(150, 450))))
    with pytest.raises(ValueError, match="same outcomes"):
        ovs.evaluate(pd.concat([table.assign(level="a"), table.assign(level="b")]))


def test_columns_that_are_taken_as_limits_are_named(plain):
    assert "m_low, m_high" in str(ovs.evaluate(plain.assign(m_low=-1.5, m_high=1.5), horizon=1))


def test_a_backtests_features_are_no_models(plain):
    table = plain.assign(cutoff=DAYS, ds=DAYS + pd.Timedelta(days=1), unique_id="a", trend=range(300), lag_1=plain.m)
    assert ovs.evaluate(table.drop(columns="date")).models == ["m"]


def test_a_model_that_always_ranks_first_is_kept(rng):
    second = rng.choice([2, 2.5, 3], 300)
    ranks = pd.DataFrame({"date": DAYS, "best": 1, "b": second, "c": 5 - second, "worst": 4})
    assert ovs.evaluate(ranks, y=None, horizon=1, higher_is_better=False).models == ["best", "b", "c", "worst"]


@pytest.mark.parametrize(
    ("change", "options", "remedy"),
    [
        (lambda t: t.assign(model=np.repeat(["a", "b"], 150)), {"horizon": 1}, "model_column='model'"),
        (lambda t: t.assign(b=0.5), {"horizon": 1, "prediction": "m", "models": "b"}, "only one"),
        (lambda t: t.assign(stamp=DAYS.strftime("%d.%m.%Y")).drop(columns="date"), {}, "time='stamp'"),
        (lambda t: t.assign(year=DAYS.year, month=DAYS.month).drop(columns="date"), {}, "Join the year"),
        (lambda t: t.set_index("date").rename(columns={"y": "3m"}), {}, "horizon=63"),
        (
            lambda t: t.drop(columns="date").assign(cutoff=np.arange(300) // 3, ds=np.arange(300) // 3 + 1),
            {},
            "entity=",
        ),
    ],
)
def test_what_would_be_a_guess_is_refused_with_its_remedy(plain, change, options, remedy):
    with pytest.raises(ValueError, match=remedy):
        ovs.evaluate(change(plain), **options)


def test_a_column_of_horizons_tells_quarters_from_months(rng):
    quarters = pd.period_range("1980", periods=130, freq="Q")
    origin, h = (each.ravel() for each in np.meshgrid(np.arange(120), [1, 2, 4, 8]))
    table = pd.DataFrame({"cutoff": quarters[origin], "ds": quarters[origin + h], "h": h, "m": 0.0})
    assert list(ovs.evaluate(table.assign(y=rng.normal(size=480))).by("step")["step"]) == [1, 2, 4, 8]
