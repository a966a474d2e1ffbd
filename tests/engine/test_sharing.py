"""Threads that share one set of records give the bits of one thread, and the values of NumPy."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("numba")

ROWS = 600_000
METRICS = ["mae", "mape", "max_error", "r2"]


def keys(order, rng):
    if order == "random":
        return rng.integers(0, 50_000, ROWS)
    runs = np.sort(rng.integers(0, 150_000 if order == "short runs" else 30_000, ROWS))
    return rng.permutation(30_000)[runs // 2] if order == "runs that recur" else runs


@pytest.mark.parametrize("order", ["random", "sorted", "short runs", "runs that recur"])
@pytest.mark.parametrize("metrics", [METRICS, ["error_sd", *METRICS]], ids=["terms", "spread"])
def test_many_groups_with_gaps(monkeypatch, order, metrics):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (ROWS, 4)), columns=list("ypqw"))
    frame = frame.mask(rng.random(frame.shape) < 0.05).assign(g=keys(order, rng))

    def scores(engine, threads):
        monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", engine)
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        return frame.fit.summary("y", ["p", "q"], by="g", weights="w", metrics=metrics)

    shared, by_numpy = scores("numba", 2), scores("numpy", 1)
    np.testing.assert_array_equal(shared["value"], scores("numba", 1)["value"])
    np.testing.assert_array_equal(shared[["n", "n_dropped"]], by_numpy[["n", "n_dropped"]])
    np.testing.assert_allclose(shared["value"], by_numpy["value"], rtol=1e-11, atol=1e-11)
