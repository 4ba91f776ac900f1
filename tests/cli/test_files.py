import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

import overlapstats as ovs

COMMAND = "evaluate f --y y --time date --horizon 5 --entity asset --model good --format json "


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options).encode()


def serial(frame):
    return csv(frame.assign(date=(frame.date - pd.Timestamp("1899-12-30")).dt.days))


def monthly(frame):
    return frame.assign(date=pd.date_range("2000", periods=150, freq="MS").repeat(6), end=None)


SAME = {
    "clean": (csv, ""),
    "semicolons": (lambda f: csv(f, sep=";"), ""),
    "tabs, gzip": (lambda f: gzip.compress(csv(f, sep="\t")), ""),
    "parquet": (lambda f: f.to_parquet(), ""),
    "JSON Lines": (lambda f: f.to_json(orient="records", lines=True, date_format="iso").encode(), ""),
    "padded title": (lambda f: b"Results,,,,,,\n" + csv(f), ""),
    "mark, CRLF, quotes": (lambda f: b"\xef\xbb\xbf" + csv(f, lineterminator="\r\n", quoting=1), ""),
    "header case and spaces": (lambda f: csv(f.rename(columns=lambda name: f" {name.upper()} ")), ""),
    "empty rows": (lambda f: b"\n" + csv(f).replace(b"\n2020-02", b"\n\n,,,,,,\n2020-02"), ""),
    "newest first, saved index": (lambda f: csv(f[::-1], index=True), ""),
    "title": (lambda f: b"Results, final\n\n" + csv(f), ""),
    "YYYYMMDD": (lambda f: csv(f, date_format="%Y%m%d"), ""),
    "YYYYMM": (lambda f: csv(f.assign(date=200001 + f.index // 72 * 100 + f.index // 6 % 12)), ""),
    "YYYYMMDDHH": (lambda f: csv(f.assign(date=2021010410 + f.index // 36 * 100 + f.index // 6 % 6)), ""),
    "YYMM": (lambda f: csv(f.assign(date=7001 + f.index // 72 * 100 + f.index // 6 % 12)), "--date-format %y%m"),
    "quarters": (lambda f: csv(f.assign(date=pd.period_range("1970", periods=150, freq="Q").repeat(6))), ""),
    "month names": (lambda f: csv(monthly(f), date_format="%b %Y"), ""),
    "months with a slash": (lambda f: csv(monthly(f), date_format="%m/%Y"), ""),
    "twelve-hour clock": (lambda f: csv(f, date_format="%m/%d/%Y %I:%M %p"), ""),
    "integer steps": (lambda f: csv(f.assign(date=20000 + f.index // 6)), ""),
    "day first": (lambda f: csv(f, date_format="%d/%m/%Y"), ""),
    "month first": (lambda f: csv(f, date_format="%m/%d/%Y"), ""),
    "minus signs": (lambda f: csv(f.assign(y=f.y.astype(str).str.replace("-", "\u2212"))), ""),
    "per cent": (lambda f: csv(f.assign(y=(100 * f.y).astype(str) + "%")), ""),
    "decimal comma": (lambda f: csv(f, sep=";", decimal=","), "--decimal ,"),
    "serial dates": (serial, "--date-format excel"),
    "total": (lambda f: csv(f) + b"Total,,,,1,2,3\n", "--skip-footer 1"),
    "UTF-16": (lambda f: csv(f).decode().encode("utf-16"), "--encoding utf-16"),
    "two-digit years": (lambda f: csv(f, date_format="%d/%m/%y"), "--date-format %d/%m/%y"),
    "thousands": (lambda f: csv(f.assign(noise=(1e4 * f.noise).map("{:,.2f}".format))), "--thousands ,"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_clean_result_or_a_message_with_the_line_and_flag(run, panel, name):
    write, flag = SAME[name]
    file = {"tabs, gzip": "f.tsv.gz", "parquet": "f.parquet", "JSON Lines": "f.jsonl"}.get(name, "f")
    Path(file).write_bytes(write(panel))
    command = COMMAND.replace(" f ", f" {file} ")
    if flag:
        code, _, message = run(command)
        assert code == 2
        assert "Line " in message and flag.split()[0] in message
    row, expected = (
        json.loads(run(command + flag)[1])[0],
        ovs.score(panel.y, panel.good, "mse", labels=ovs.Labels(panel.date, horizon=5)),
    )
    assert (row["model"], row["n"], row["value"], row["high"]) == (
        "good",
        900,
        pytest.approx(expected.value),
        pytest.approx(expected.high),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,asset,y,good\n01/02/2020,a,1,2\n01/03/2020,a,2,1\n", "Line 2.*ambiguous.*--date-format"),
        ("date,asset,y,good\n1,a,1,2\n2,a,1,3\n\n3,a,oops,4\n4,a,2,1", "Line 5: column 'y' holds 'oops'"),
        ("date,asset,y,good\n1,a,1,2\n,a,1,3\n", "Line 3: column 'date' is empty"),
        ("date,asset,y,good\n1,a,1,2\n2,a,1,3,9\n3,a,1,1\n", "line 3"),
        ("date,asset,y,good\n1,a,980,1\n2,a,1.020,1\n3,a,1.100,1\n4,a,2.345,1\n", "Line 3.*--thousands"),
        ("date,asset,y,good\n011995,a,1,2\n121995,a,2,1\n", "Line 2.*--date-format"),
        ("0.1,0.5\n0.2,0.4\n", "Line 1 holds numbers"),
        ("fold,r2\n0,0.1\n1,0.2\n,0.3\n", "Line 4 is a total"),
        ("fold,r2\nFold 1,0.1\nFold 2,0.2\nMean,0.15\nStd,0.1\n", "Line 4 is a total.*--skip-footer 2"),
        ("fold,r2\nf1,0.1\nholdout,0.2\nMean (n=2),0.15\n95% CI,0.1\n", "Line 4 is a total.*--skip-footer 2"),
        ("fold,r2\nearly,0.1\nlate,0.2\nAvg,0.15\n", "Line 4 is a total"),
        ("fold,r2\n0,0.1\n1,0.2\n,0.15\n,0.1\n", "Line 4 is a total.*--skip-footer 2"),
        ("date,asset,y,good\n1,a,1,2\n2,a,3\n3,a,1,\n", "Line 3 has 3 cells"),
        ('date,asset,y,good\n1,"a,1,2\n2,"a,1,3\n3,a,1,1\n', "Line 2: a quote"),
        ("date,asset,y,good\n202151,a,1,2\n202152,a,1,3\n202201,a,2,1\n", "read as dates"),
        ("date,asset,y,good\n1,a,up,up\n2,a,down,up\n", "y, column 'y'.*classes as numbers"),
        ("date,asset,y,good\n1,a,1,2\n2,a,(0.5),1\n", "Line 3.*plain number"),
        ("date,y,y\n1,2,3\n", "several columns"),
        ("\ufefftrade_date,ic,ic_mean\n2023-04-21,,\n", "no values"),
        ("date,asset,y,good\n", "no values"),
        ("", "no values"),
    ],
)
def test_refusals(run, text, message):
    Path("f").write_text(text, "utf-8")
    code, output, error = run(COMMAND)
    assert (code, output) == (2, "")
    assert pd.Series([error]).str.contains(message)[0], error


def test_a_model_of_true_and_false_survives_an_empty_row(run, panel):
    Path("f").write_bytes(csv(panel.assign(y=panel.y > 0, good=panel.good > 0).drop(columns="noise")) + b"\n")
    (row,) = json.loads(run("evaluate f --horizon 5 --metric accuracy --format json")[1])
    assert row["value"] == pytest.approx(((panel.y > 0) == (panel.good > 0)).mean())


def test_an_empty_last_cell_is_a_missing_value(run, panel):
    Path("f").write_bytes(csv(panel.assign(good=panel.good.mask(panel.index == 7)).drop(columns="noise")))
    assert json.loads(run(COMMAND)[1])[0]["n"] == 899


def test_a_folder_is_read_whole_or_refused(run, panel):
    Path("f").mkdir()
    digits = panel.assign(date=panel.date.dt.strftime("%Y%m%d").astype(int))
    digits[:400].to_parquet("f/a.parquet")
    digits[400:600].to_parquet("f/b.PARQUET")
    digits[600:].to_parquet("f/c.parquet.gzip")
    expected = ovs.score(panel.y, panel.good, "mse", labels=ovs.Labels(panel.date, horizon=5))
    assert json.loads(run(COMMAND)[1])[0]["high"] == pytest.approx(expected.high)
    digits[:400].drop(columns="noise").to_parquet("f/a.parquet")
    assert "differ in column 'noise'" in run(COMMAND)[2]
    digits[:180].to_parquet("hive", partition_cols=["date"])
    assert json.loads(run(COMMAND.replace(" f ", " hive "))[1])[0]["n"] == 180


def test_labels_with_no_end_are_left_out_of_sizes_and_splits(run, panel):
    Path("f").write_bytes(csv(panel.assign(end=panel.end.mask(panel.index >= 870))))
    (row,) = json.loads(run("ess f --end end --format json")[1])
    assert row == {"n": 870, "effective_sample_size": pytest.approx(ovs.effective_sample_size(145, 5))}
    assert run("splits f --end end")[0] == 0
