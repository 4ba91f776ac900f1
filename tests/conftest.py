import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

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
