"""The mean over series against utilsforecast, and ``long`` against a pivot.

Run it with ``python -m tests.benchmarks.backtests``, or add ``over`` or ``long`` for one part.
"""

import sys

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401
from tests.benchmarks.timing import best_times, ms, print_header, print_row

MODELS = [f"model_{i}" for i in range(5)]
METRICS = ["rmse", "mae", "mape", "smape"]


def forecasts(series, days, cutoffs=1):
    """A row per series, cutoff and day, sorted, with a column per model."""
    rng, each = np.random.default_rng(0), days * cutoffs
    start = pd.Timestamp("2024-01-01")
    y = rng.lognormal(3, 1, series).repeat(each) * rng.lognormal(0, 0.3, series * each)
    return pd.DataFrame(
        {
            "unique_id": pd.Index([f"item_{i:05}" for i in range(series)]).repeat(each),
            "cutoff": np.tile(pd.date_range(start, periods=cutoffs).repeat(days), series),
            "ds": np.tile(pd.date_range(start, periods=each), series),
            "y": y,
            **{name: y * rng.lognormal(0, 0.2 + i / 50, len(y)) for i, name in enumerate(MODELS)},
        }
    )


def report(case, times):
    print_row(case, ms(times["ours"]), ms(times["peer"]), f"{times['peer'] / times['ours']:.1f}×")


def over():
    import polars as pl
    from utilsforecast import losses
    from utilsforecast.evaluation import evaluate

    print_header("30,490 series × 28 days × 5 models", "`over`, ms", "utilsforecast, ms", "Ratio")
    frame = forecasts(30_490, 28).drop(columns="cutoff")
    functions = [getattr(losses, name) for name in METRICS]
    shuffled = frame.sample(frac=1, random_state=0, ignore_index=True)
    for case, rows, convert in [
        ("Ids as Python strings", frame.astype({"unique_id": object}), pd.DataFrame),
        ("Ids as Arrow strings", frame, pd.DataFrame),
        ("Categorical ids", frame.astype({"unique_id": "category"}), pd.DataFrame),
        ("Arrow strings, shuffled", shuffled, pd.DataFrame),
        ("Arrow strings, the peer on Polars", frame, pl.from_pandas),
    ]:
        theirs = convert(rows)
        calls = {
            "ours": lambda x=rows: x.fit.summary("y", MODELS, over="unique_id", metrics=METRICS),
            "peer": lambda x=theirs: evaluate(x, functions, MODELS, agg_fn="mean"),
        }
        want = pd.DataFrame(calls["peer"]()[MODELS].to_numpy(), METRICS).copy()
        want.loc["smape"] *= 2  # theirs runs from 0 to 1
        np.testing.assert_allclose(calls["ours"]()["value"], want.T.to_numpy().ravel(), rtol=1e-9)
        report(case, best_times(calls, rounds=7))


def long():
    print_header("10,000,000 rows, 5 models", "`long`, ms", "`pivot` and the call, ms", "Ratio")
    ids = ["unique_id", "cutoff", "ds"]
    log = forecasts(20_000, 25, 4).melt([*ids, "y"], var_name="model", value_name="forecast")

    def pivoted(log):
        wide = log.pivot(index=ids, columns="model", values=["y", "forecast"])
        return wide["forecast"].fit.summary(wide["y", MODELS[0]].rename("y"), MODELS)

    for case, arrange in {
        "Model by model": lambda: log,
        "Shuffled": lambda: log.sample(frac=1, random_state=0, ignore_index=True),
    }.items():
        rows = arrange()
        calls = {
            "ours": lambda x=rows: x.fit.long(model="model", id=ids).summary("y", "forecast"),
            "peer": lambda x=rows: pivoted(x),
        }
        pd.testing.assert_frame_equal(calls["ours"](), calls["peer"](), rtol=1e-9)
        report(case, best_times(calls, rounds=2))


if __name__ == "__main__":
    for part in (over, long):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
