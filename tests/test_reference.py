"""Values computed by R and arch. Each case holds the call that made it; docs/migrating.md has the conventions."""

import json
from pathlib import Path

import numpy as np
import pytest

import overlapstats as ovs

REFERENCE = json.loads((Path(__file__).parent / "data" / "reference.json").read_text())


def cases(kind):
    found = [case for case in REFERENCE["cases"] if case["kind"] == kind]
    rows = [
        ([np.array(REFERENCE["series"][name], float) for name in c["input"]], c["params"], c["expected"]) for c in found
    ]
    return pytest.mark.parametrize(("series", "params", "expected"), rows)


def error(x, method, horizon=1):
    return ovs.mean(x, horizon=horizon, method=method).standard_error


@cases("newey_west")
def test_newey_west(series, params, expected):
    assert error(series[0], ovs.NeweyWest(params["lags"])) == pytest.approx(expected["se"], rel=1e-9)


@cases("hansen_hodrick")
def test_hansen_hodrick(series, params, expected):
    if expected["se"] is None:
        with pytest.raises(ValueError, match="negative"):
            error(series[0], ovs.HansenHodrick(), params["h"])
    else:
        assert error(series[0], ovs.HansenHodrick(), params["h"]) == pytest.approx(expected["se"], rel=1e-9)


@cases("diebold_mariano")
def test_diebold_mariano(series, params, expected):
    def run():
        return ovs.compare(
            0 * series[0],
            *series,
            "mse" if params["power"] == 2 else "mae",
            horizon=params["h"],
            alternative=params["alternative"].replace(".", "-"),
            method=ovs.HansenHodrick("bartlett" if params["varestimator"] == "bartlett" else "truncated"),
        )

    if expected["h_used"] != params["h"] or params["h"] >= len(series[0]):
        with pytest.raises(ValueError, match="negative|shorter than the sample"):
            run()
    else:
        assert (run().statistic, run().pvalue) == pytest.approx((expected["statistic"], expected["p_value"]), rel=1e-9)


@cases("driscoll_kraay")
def test_driscoll_kraay(series, params, expected):
    labels = ovs.Labels(np.unique(series[1], return_inverse=True)[1], horizon=1, entity=series[0])
    found = ovs.mean(series[2], labels=labels, method=ovs.NeweyWest(params["lags"]))
    assert (found.value, found.standard_error) == pytest.approx((expected["mean"], expected["se"]), rel=1e-9)


@cases("p_adjust")
def test_adjust(series, params, expected):
    found = ovs.adjust_pvalues(series[0], params["method"], n_trials=params["n"])
    assert found == pytest.approx(np.ravel(expected["adjusted"]), rel=1e-9)


@cases("newey_west_auto")
def test_automatic_newey_west(series, params, expected):
    x = series[0]
    if params["prewhite"]:  # R's pilot lag differs too, so its lag is given; arch's filter has an intercept
        method = ovs.Kernel(bandwidth=expected["lag"], prewhiten=True)
        if np.polyfit(x[:-1], x[1:], 1)[0] < 1:
            assert error(x, method) == pytest.approx(expected["se"], rel=0.05 if len(x) <= 30 else 0.002)
        else:
            with pytest.raises(ValueError, match="prewhitening"):
                error(x, method)
        return
    described = ovs.mean(x, horizon=1, method=ovs.Kernel()).method
    assert f"bandwidth {min(max(expected['bandwidth'] - 1, 0), len(x) - 1):.4g}," in described
    if expected["lag"] < len(x):
        assert error(x, ovs.NeweyWest(expected["lag"])) == pytest.approx(expected["se"], rel=1e-9)


@cases("andrews_qs")
def test_andrews(series, params, expected):
    x, method = series[0], ovs.Kernel("QuadraticSpectral", bandwidth_method="andrews", prewhiten=params["prewhite"])
    if expected["bandwidth"] > len(x) - 1:  # arch caps the bandwidth and R does not
        assert f"bandwidth {len(x) - 1}," in ovs.mean(x, horizon=1, method=method).method
    elif params["prewhite"] and np.polyfit(x[:-1], x[1:], 1)[0] >= 1:
        with pytest.raises(ValueError):
            error(x, method)
    else:
        tolerance = 1e-6 if not params["prewhite"] else 0.007 if len(x) <= 30 else 1e-4
        assert error(x, method) == pytest.approx(expected["se"], rel=tolerance)


@cases("optimal_block_length")
def test_default_block_is_at_least_politis_and_whites(series, params, expected):
    n = len(series[0])
    for kind in ("circular", "stationary"):
        block = min(np.ceil(max(expected[kind], min(max(3, 1.3 * n**0.5), n / 2))), n // 3)
        assert (
            f"blocks of {block:.0f},"
            in ovs.mean(series[0], horizon=1, method=ovs.BlockBootstrap(kind, None, 99)).method
        )
