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


SAME = {
    "clean": (csv, ""),
    "semicolons": (lambda f: csv(f, sep=";"), ""),
    "tabs, gzip": (lambda f: gzip.compress(csv(f, sep="\t")), ""),
    "parquet": (lambda f: f.to_parquet(), ""),
    "mark, CRLF, quotes": (lambda f: b"\xef\xbb\xbf" + csv(f, lineterminator="\r\n", quoting=1), ""),
    "header case and spaces": (lambda f: csv(f.rename(columns=lambda name: f" {name.upper()} ")), ""),
    "empty rows": (lambda f: b"\n" + csv(f).replace(b"\n2020-02", b"\n\n,,,,,,\n2020-02"), ""),
    "newest first, saved index": (lambda f: csv(f[::-1], index=True), ""),
    "title": (lambda f: b"Results, final\n\n" + csv(f), ""),
    "YYYYMMDD": (lambda f: csv(f, date_format="%Y%m%d"), ""),
    "YYYYMM": (lambda f: csv(f.assign(date=200001 + f.index // 72 * 100 + f.index // 6 % 12)), ""),
    "integer steps": (lambda f: csv(f.assign(date=20000 + f.index // 6)), ""),
    "day first": (lambda f: csv(f, date_format="%d/%m/%Y"), ""),
    "month first": (lambda f: csv(f, date_format="%m/%d/%Y"), ""),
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
    Path("f").write_bytes(write(panel))
    if flag:
        code, _, message = run(COMMAND)
        assert code == 2
        assert "Line " in message and flag.split()[0] in message
    row, expected = (
        json.loads(run(COMMAND + flag)[1])[0],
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
