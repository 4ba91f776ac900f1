import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import overlapstats as ovs

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def panel(rng):
    """150 business days of 6 assets with 5-day labels, one useful model and one that is noise."""
    dates = pd.bdate_range("2020-01-01", periods=155)
    y = pd.DataFrame(rng.normal(size=(155, 6))).rolling(5).sum().to_numpy()[5:].ravel()
    return pd.DataFrame(
        {
            "date": dates[:150].repeat(6),
            "end": dates[5:].repeat(6),
            "asset": ["A", "B", "NA", "D", "E", "F"] * 150,
            "fold": np.arange(900) // 300,
            "y": y,
            "good": 0.5 * y + rng.normal(size=900),
            "noise": rng.normal(size=900),
        }
    )


@pytest.fixture
def sums(rng):
    """An (n, k) array of h-step labels with unit variance."""
    return lambda n, h, k: pd.DataFrame(rng.normal(size=(n + h - 1, k))).rolling(h).sum().to_numpy()[h - 1 :] / h**0.5


@pytest.fixture
def ledger(tmp_path):
    with ovs.Ledger(tmp_path / "trials.db") as opened:
        yield opened


@pytest.fixture
def command():
    """The rows that `overlapstats evaluate` prints."""

    def run(path, *flags):
        call = [sys.executable, "-m", "overlapstats", "evaluate", path, *flags, "--format", "csv"]
        done = subprocess.run(call, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-400:]
        return pd.read_csv(io.StringIO(done.stdout)).set_index("model")

    return run
