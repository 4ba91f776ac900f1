"""Files as other programs save them."""

import pandas as pd
import polars as pl
import pytest

import overlapstats as ovs

DAYS = pd.bdate_range("2020-01-01", periods=300)


@pytest.fixture
def plain(sums):
    y, a, b = sums(300, 5, 3).T
    return pd.DataFrame({"date": DAYS, "y": y, "a": 0.2 * y + 0.3 * a, "b": 0.3 * b})


@pytest.fixture
def panel(rng):
    return pd.DataFrame({"date": DAYS[:60].repeat(4), "asset": list("ABCD") * 60}).assign(
        y=rng.normal(size=240), m=rng.normal(size=240)
    )


def test_a_saved_series_keeps_its_header_and_first_row(tmp_path, command):
    pd.Series([0.41, 0.58, 0.61, 0.57, 0.6, 0.59], [f"fold_{i}" for i in range(6)], name="auc").to_csv(
        tmp_path / "s.csv"
    )
    table = command(tmp_path / "s.csv", "--test-size", "250", "--horizon", "5", "--metric", "auc")
    assert table["value"].to_dict() == pytest.approx({"auc": 0.56})


def test_a_saved_date_index_is_the_time(tmp_path, plain, command):
    plain.set_index("date").rename_axis(None).to_csv(tmp_path / "s.csv")
    assert list(command(tmp_path / "s.csv", "--horizon", "5").index) == ["a", "b"]


def test_a_wrapped_header_cell(tmp_path, plain, command):
    plain.rename(columns={"b": "ridge\n(tuned)"}).to_csv(tmp_path / "s.csv", index=False)
    assert "tuned" in command(tmp_path / "s.csv", "--horizon", "5").index[1]


@pytest.mark.parametrize("suffix", ["xlsx", "feather", "csv.zip"])
def test_other_usual_formats(tmp_path, plain, command, suffix):
    path = tmp_path / f"s.{suffix}"
    {"xlsx": plain.to_excel, "feather": plain.to_feather, "csv.zip": plain.to_csv}[suffix](path)
    assert list(command(path, "--horizon", "5").index) == ["a", "b"]


def test_a_folder_of_unfinished_files_is_passed_over(tmp_path, panel, command):
    (tmp_path / "_temporary").mkdir()
    panel.to_parquet(tmp_path / "0.parquet")
    panel[:120].assign(m=9.0).to_parquet(tmp_path / "_temporary/0.parquet")
    assert command(tmp_path, "--horizon", "3")["n"]["m"] == 240


def test_partitions_that_polars_wrote(tmp_path, panel, command):
    pl.from_pandas(panel).write_parquet(tmp_path / "p", partition_by="asset")
    assert command(tmp_path / "p", "--horizon", "3", "--entity", "asset")["n"]["m"] == 240


def test_a_folder_indexed_by_date_and_asset(tmp_path, panel, command):
    for start in (0, 120):
        panel.set_index(["date", "asset"])[start : start + 120].to_parquet(tmp_path / f"{start}.parquet")
    assert command(tmp_path, "--horizon", "3", "--entity", "asset")["n"]["m"] == 240


def test_partition_names_stay_text(tmp_path, panel, command):
    panel.replace({"A": "007", "B": "7", "C": "8", "D": "9"}).to_parquet(tmp_path / "p", partition_cols=["asset"])
    assert command(tmp_path / "p", "--horizon", "3", "--entity", "asset")["n"]["m"] == 240


def test_numbers_in_a_workbook_are_already_numbers(tmp_path, plain, command):
    plain.to_excel(tmp_path / "a.xlsx", index=False)
    found = command(tmp_path / "a.xlsx", "--horizon", "5", "--decimal", ",", "--thousands", ".")
    assert found["value"]["a"] == pytest.approx(((plain["y"] - plain["a"]) ** 2).mean())


def test_a_workbooks_error_cell_is_refused(tmp_path, plain, run):
    plain.astype({"a": object}).assign(a=lambda rows: rows["a"].mask(rows.index == 5, "#DIV/0!")).to_excel(
        "a.xlsx", index=False
    )
    code, _, message = run("evaluate a.xlsx --horizon 5")
    assert (code, "Line 7" in message, "#DIV/0!" in message) == (2, True, True)
    assert run("evaluate a.xlsx --horizon 5 --model b")[0] == 0


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "epoch"])
def test_dates_in_json_lines(tmp_path, plain, command, spelling):
    dates = (
        plain["date"].dt.as_unit("ms").astype("int64") if spelling == "epoch" else plain["date"].dt.strftime(spelling)
    )
    plain.assign(date=dates)[::-1].to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    expected = ovs.evaluate(plain, horizon=5).to_frame()["high"].tolist()
    assert command(tmp_path / "a.jsonl", "--horizon", "5")["high"].tolist() == pytest.approx(expected)
