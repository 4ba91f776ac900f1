"""Repeated rows are found, and long tables are spread out, whichever shortcut the order of the rows allows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import overlapstats as ovs
from overlapstats.support.frames import Frame
from overlapstats.tables.long import row_keys

ORDERS = st.sampled_from([["date", "asset", "end"], ["asset", "date", "end"], ["y"]])


def table_of(rng, share, aheads):
    date, asset, ahead = np.mgrid[:40, :3, 1 : aheads + 1].reshape(3, -1)
    days = pd.date_range("2020-01-01", periods=50)
    table = pd.DataFrame({"date": days[date], "asset": np.array(["a", "b", "c"])[asset], "end": days[date + ahead]})
    table[["y", "first", "second"]] = rng.normal(size=(len(table), 3))
    return table[rng.random(len(table)) <= share]


@given(st.integers(0, 10**6), st.lists(st.integers(1, 30), min_size=1, max_size=4))
def test_row_keys_group_rows_as_pandas_does(seed, widths):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({number: rng.integers(width, size=60) for number, width in enumerate(widths)})
    table = table.where(rng.random(table.shape) > 0.1).assign(settled=lambda rows: rows[0] // 2)
    expected = table.groupby(list(table), dropna=False, sort=False).ngroup()
    count, keys = row_keys(Frame(table), list(table))
    assert count == expected.nunique() == keys.max() + 1
    assert np.array_equal(pd.factorize(keys)[0], pd.factorize(expected)[0])


@given(st.integers(0, 10**6), ORDERS, st.sampled_from([0.7, 1]), st.booleans())
def test_a_repeated_row_is_refused_in_any_order(seed, order, share, has_ends):
    rng = np.random.default_rng(seed)
    table = table_of(rng, share, 2 if has_ends else 1)
    options = {"entity": "asset", "models": "first"} | ({"end": "end"} if has_ends else {"horizon": 2})
    assert ovs.evaluate(table.sort_values(order), **options).to_frame()["n"][0] == len(table)
    with pytest.raises(ValueError, match="1 duplicated"):
        ovs.evaluate(pd.concat([table, table.sample(random_state=seed)]).sort_values(order), **options)


@given(st.integers(0, 10**6), ORDERS, st.booleans())
def test_a_long_table_gives_the_wide_one_s_figures(seed, order, is_shuffled):
    wide = table_of(np.random.default_rng(seed), 0.8, 2).sort_values(order)
    long = wide.melt(["date", "asset", "end", "y"], var_name="model")
    long = long.sample(frac=1, random_state=seed) if is_shuffled else long
    options = {"entity": "asset", "end": "end", "baseline": "first"}
    found = ovs.evaluate(long, model_column="model", prediction="value", **options).differences["mse"]["second"]
    expected = ovs.evaluate(wide, **options).differences["mse"]["second"]
    assert [found.value, found.low, found.high] == pytest.approx([expected.value, expected.low, expected.high])


def test_a_row_that_every_stacked_table_repeats_is_refused(rng):
    wide = table_of(rng, 1, 1)
    long = pd.concat([wide, wide[:1]]).melt(["date", "asset", "end", "y"], var_name="model")
    with pytest.raises(ValueError, match="2 duplicated"):
        ovs.evaluate(long, model_column="model", prediction="value", entity="asset", end="end")


@given(st.permutations("abcd"), st.integers(0, 10**6), st.sampled_from(["entity", "asset"]))
def test_groups_keep_their_names_whatever_the_order_of_categories(categories, seed, by):
    table = table_of(np.random.default_rng(seed), 1, 1).sample(frac=1, random_state=seed)
    expected = (table["first"] - table["y"]).abs().groupby(table["asset"]).mean()
    table["asset"] = pd.Categorical(table["asset"], list(categories))
    found = ovs.evaluate(table, entity="asset", end="end", models="first", metrics="mae").by(by)
    assert dict(zip(found[by], found["value"], strict=True)) == pytest.approx(expected.to_dict())
