import os
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import pandas_fitstats  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
# For a longer search with fresh seeds: pytest --hypothesis-profile=thorough
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep compiled code out of the user's own cache."""
    folder = config.rootpath / ".pytest_cache" / "kernels"
    os.environ.setdefault("PANDAS_FITSTATS_CACHE", str(folder))


@pytest.fixture(params=["numpy", "numba"])
def engine(request, monkeypatch):
    """Run the test on each loop."""
    if not find_spec(request.param):
        pytest.skip("Numba is not installed")
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", request.param)
    return request.param


@pytest.fixture
def sales():
    """Ordinary data, in no order: 600 rows of six stores over 40 days."""
    rng = np.random.default_rng(1)
    store = rng.integers(0, 6, 600)
    y = rng.normal(50 + 10 * store, 8)
    return pd.DataFrame(
        {
            "region": np.where(store < 2, "west", "east"),
            "store": store,
            "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 40, 600), "D"),
            "y": y,
            "p": y + rng.normal(1, 4, 600),
            "q": 0.9 * y + rng.normal(0, 6, 600),
            "w": rng.uniform(0.5, 3, 600),
        }
    )
