"""Forecast hubs' tables."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs

WEEKS = pd.date_range("2023-10-14", periods=70, freq="7D")


QUANTILES = [("quantile", 0.05, -9), ("quantile", 0.5, 0), ("quantile", 0.95, 9)]


def values(evaluation):
    return evaluation.to_frame().drop_duplicates("model").set_index("model")["value"].to_dict()


@pytest.fixture
def hub(rng):
    """A hub's table, in which each output lies this far from the last known value."""
    level = 200 + rng.normal(0, 5, 70).cumsum()
    names = "model_id reference_date location horizon target_end_date output_type output_type_id value oracle_value"

    def make(horizons=(1, 2), outputs=QUANTILES, models="AB"):
        rows = [
            (model, WEEKS[t], "US", h, WEEKS[t + h], kind, which, level[t - 2] + gap + k, level[t + h])
            for k, model in enumerate(models)
            for t in range(2, 65)
            for h in horizons
            for kind, which, gap in outputs
        ]
        return pd.DataFrame(rows, columns=names.split())

    return make


def test_a_hubs_horizons_of_zero_and_less(hub):
    assert list(ovs.evaluate(hub(range(-1, 4), models="A")).by("step")["step"]) == [-1, 0, 1, 2, 3]


def test_a_hubs_means_are_what_mse_scores(hub):
    table = hub(outputs=[*QUANTILES, ("mean", np.nan, 10)], models="A")
    means = table[table["output_type"] == "mean"]
    expected = ((means["value"] - means["oracle_value"]) ** 2).mean()
    assert values(ovs.evaluate(table, metrics="mse")) == pytest.approx({"A": expected})


def test_a_model_that_sends_only_medians(hub):
    table = pd.concat([hub(models="A"), hub(outputs=[("median", np.nan, 0)], models="B")])
    assert set(values(ovs.evaluate(table, metrics="mae"))) == {"A", "B"}


def test_a_hubs_draws(hub):
    found = ovs.evaluate(hub(outputs=[("sample", k, k - 4) for k in range(1, 9)]), metrics="crps")
    assert np.isfinite(found.to_frame()["value"]).all()


def test_a_column_that_describes_the_model_does_not_name_a_series(hub):
    table = hub()
    with_team = ovs.evaluate(table.assign(team=table["model_id"] + " lab"), baseline="B")
    assert with_team.sentence() == ovs.evaluate(table, baseline="B").sentence()


def test_sunday_and_monday_forecasts_are_one_round(hub):
    table = hub().rename(columns={"reference_date": "forecast_date", "model_id": "model"})
    table["forecast_date"] += pd.to_timedelta(np.where(table["model"] == "A", 2, 1), "D")
    table["target"] = table.pop("horizon").astype(str) + " wk ahead inc case"
    assert ovs.evaluate(table, baseline="B").to_frame()["n"].iloc[-1] == 126


def test_levels_in_single_precision(hub):
    table = hub()
    single = table.astype({"output_type_id": "float32"})
    assert values(ovs.evaluate(single, metrics="coverage:90")) == values(ovs.evaluate(table, metrics="coverage:90"))


def test_outputs_that_no_metric_reads_are_counted_and_a_model_without_quantiles_is_named(hub):
    table = pd.concat(
        [hub(outputs=[*QUANTILES, ("pmf", "large", 0)], models="A"), hub(outputs=[("median", None, 0)], models="B")]
    )
    found = ovs.evaluate(table)
    assert found.models == ["A", "B"]
    assert "126 rows of pmf" in str(
        found
    ) and "no weighted interval score, for lack of the outputs that it reads: B" in str(found)
    assert values(found)["A"] == pytest.approx(values(ovs.evaluate(hub(models="A")))["A"])


def test_each_metric_reads_the_output_that_it_needs(hub):
    draws = [("sample", f"s{k}", k - 2) for k in range(4)]
    table = hub(outputs=[*QUANTILES, ("mean", None, 10), ("median", None, 3), *draws], models="A")
    found = ovs.evaluate(table, metrics=["mae", "crps", "wis"]).to_frame().set_index("metric")["value"]
    medians = table[table["output_type"] == "median"]
    assert found["mae"] == pytest.approx((medians["value"] - medians["oracle_value"]).abs().mean())
    assert found["crps"] == pytest.approx(values(ovs.evaluate(hub(outputs=draws, models="A")))["A"])
    assert found["wis"] == pytest.approx(values(ovs.evaluate(hub(models="A")))["A"])


def test_draws_may_be_numbered_across_forecasts(hub):
    table = hub(outputs=[("sample", k, k - 4) for k in range(8)])
    assert values(ovs.evaluate(table.assign(output_type_id=table.index))) == values(ovs.evaluate(table))


def test_a_hub_on_dask_and_from_a_file(hub, tmp_path, command):
    table = hub(range(-1, 3), [*QUANTILES, ("pmf", "large", 0)]).astype({"output_type_id": str})
    table.to_csv(tmp_path / "hub.csv", index=False)
    expected = ovs.evaluate(table).to_frame()["high"].tolist()
    assert ovs.evaluate(dd.from_pandas(table, 3)).to_frame()["high"].tolist() == pytest.approx(expected)
    assert command(tmp_path / "hub.csv")["high"].tolist() == pytest.approx(expected)


def test_outcomes_that_are_not_joined(hub):
    with pytest.raises(ValueError, match="not joined"):
        ovs.evaluate(hub().drop(columns="oracle_value"))


def test_levels_of_zero_and_one(hub):
    assert np.isfinite(values(ovs.evaluate(hub(outputs=[("quantile", 0, -30), *QUANTILES, ("quantile", 1, 30)])))["A"])


def test_an_unreported_week_lengthens_every_label_by_whole_weeks(hub):
    first, shifted = (ovs.evaluate(hub(each, models="A")).to_frame() for each in ([1, 2], [-1, 0]))
    assert shifted["labels_effective_n"].item() == pytest.approx(first["labels_effective_n"].item(), rel=0.02)
    assert "labels of 1 to 2 steps" in str(ovs.evaluate(hub([-1, 0], models="A")))


@pytest.mark.parametrize(
    ("outputs", "metric"), [([("quantile", 0.5, 0)], "wis"), ([("sample", 1, 0), ("sample", 2, 1)], "mae")]
)
def test_a_model_that_lacks_an_output_stops_no_other(hub, outputs, metric):
    table = pd.concat([hub(models="A"), hub(outputs=outputs, models="B")])
    found = values(ovs.evaluate(table, metrics=metric))
    assert found["A"] == values(ovs.evaluate(hub(models="A"), metrics=metric))["A"] and np.isnan(found["B"])


def test_draws_that_partitions_split(hub):
    table = hub(outputs=[("sample", number, number) for number in range(5)])
    assert values(ovs.evaluate(dd.from_pandas(table, 11))) == pytest.approx(values(ovs.evaluate(table)))
