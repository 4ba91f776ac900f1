import json
from pathlib import Path

import numpy as np
import pytest

OTHERS = json.loads((Path(__file__).parents[1] / "data" / "extensions.json").read_text())


@pytest.fixture
def given():
    """The seeded inputs on which other libraries were run."""
    return {key: {name: np.array(each) for name, each in group.items()} for key, group in OTHERS["inputs"].items()}


@pytest.fixture
def theirs():
    """What those libraries gave. The file names each one and its version."""
    return {key: case["outputs"] for key, case in OTHERS["cases"].items()}
