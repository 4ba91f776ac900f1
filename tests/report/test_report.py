import io
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.figure import Figure

import overlapstats as ovs
from overlapstats.estimates.estimate import solution_of

NAME = "=<script>document.title='run'</script> $\\bad{$ _|&%"


@pytest.fixture
def found(panel):
    return ovs.evaluate(panel.rename(columns={"good": NAME}), horizon=5, entity="asset", baseline="noise")


def test_the_page_in_a_browser(found, tmp_path):
    page = found.report(tmp_path / "r.html")
    assert not re.search(r"(src|href)=\"(?!data:)", page.read_text("utf-8"))
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    flags = (
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --dump-dom"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    order = ["What to expect", "Data", "Method", "Concentration in time", "Every trial", "Not checked", "Provenance"]
    assert re.findall("<h2>(.*?)</h2>", dom) == order
    assert "<script" not in dom and "&lt;script&gt;" in dom
    assert dom.partition("<details")[0].count("<img") == 2 and "Live labels" not in dom


def test_exports_keep_names_as_text(found, tmp_path):
    assert json.loads(found.to_text("json"))[0]["model"] == NAME
    table = pd.read_csv(io.StringIO(found.to_text("csv")))
    assert (table["model"][0], list(table["value"])) == (
        "'" + NAME,
        pytest.approx(list(found.to_frame()["value"]), rel=1e-14),
    )
    assert r"\<script\>" in found.export(tmp_path / "t.md").read_text()
    assert r"\$\textbackslash{}bad\{\$ \_\textbar{}\&\%" in found.export(tmp_path / "t.tex").read_text()


def test_plots_take_and_return_axes(found, panel):
    estimate, labels = found.differences["mse"], ovs.Labels(panel.date, horizon=5)
    subjects = dict.fromkeys(["intervals", "cumulative", "autocorrelation", "bandwidth"], estimate)
    subjects |= {"live": labels, "folds": found.by("fold"), "pvalues": found.to_frame()}
    subjects["splits"] = ovs.audit_splitter(labels, ovs.PurgedKFold(labels=labels))
    limits = {f"good-{side}-80": panel.good + shift for side, shift in (("lo", -2), ("hi", 2))}
    backtest = ovs.evaluate(panel.assign(**limits), end="end", entity="asset", models="good", metrics="coverage:80")
    subjects |= {"coverage": backtest, "horizons": backtest, "monitor": ovs.monitor(next(iter(estimate)))}
    subjects["leaderboard"] = found
    axes = {name: Figure().subplots() for name in ovs.plots.__all__}
    for name, ax in axes.items():
        assert getattr(ovs.plots, name)(subjects[name], ax) is ax
        ax.figure.savefig(io.BytesIO())
    assert axes["intervals"].collections[0].get_segments()[0][:, 0] == pytest.approx(
        [estimate.low[0], estimate.high[0]]
    )
    assert axes["cumulative"].lines[0].get_ydata()[-1] == pytest.approx(150 * estimate.value[0])
    assert axes["bandwidth"].lines[0].get_ydata()[0] == pytest.approx(
        solution_of(estimate).naive_error[0] * (149 / 150) ** 0.5
    )


def test_long_names_stay_distinct_in_plots(rng):
    names = [f"{'gradient_boosting_' * 3}{depth}{'_all_features' * 3}" for depth in range(3)]
    ax = ovs.plots.intervals(
        ovs.mean(pd.DataFrame(rng.normal(size=(50, 3)), columns=names), horizon=1), Figure().subplots()
    )
    assert len({label.get_text() for label in ax.get_yticklabels()}) == 3


def test_a_family_has_a_report_that_never_replaces_its_ledger(tmp_path):
    with ovs.Ledger(tmp_path / "l.db") as ledger:
        ledger.family(NAME).record(NAME, 0.01)
        audit = ledger.family(NAME).audit()
    text = audit.report(tmp_path / "r.html").read_text("utf-8")
    assert "1 of 1 trials survive" in text and "<script" not in text
    with pytest.raises(ValueError, match="not replaced"):
        audit.report(tmp_path / "l.db")


def test_the_page_examines_the_model_that_the_verdict_names(panel, tmp_path):
    uneven = panel.assign(good=panel.y / 2, noise=(0 * panel.y).where(panel.y.abs() < 1))
    text = ovs.evaluate(uneven, horizon=5).report(tmp_path / "r.html").read_text("utf-8")
    assert "the best is good" in text and "For good, the most volatile" in text


def test_long_names_stay_distinct_beside_a_short_one(rng):
    names = ["naive", *(f"gbm_long_name_shared_by_all_depth={i}_lr=0.1_seed=1234567890" for i in range(5))]
    estimate = ovs.mean(pd.DataFrame(rng.normal(size=(100, 6)), columns=names), horizon=2)
    assert len({each.get_text() for each in ovs.plots.intervals(estimate, Figure().subplots()).get_yticklabels()}) == 6
