"""Totals, windows, intervals and plots, each against what it should cost."""

import os
from functools import partial
from io import BytesIO

import numpy as np
import polars as pl
from scipy import stats

import pandas_fitstats  # noqa: F401
from tests.benchmarks import peers
from tests.benchmarks.shapes import START, Shape, make
from tests.benchmarks.timing import best_times, ms, print_header, print_row


def report(name, ours, others, rounds=5, scale=1):
    """Print our time beside the fastest of the others, times ``scale``."""
    times = best_times({"ours": ours, **others}, rounds)
    own, other = times.pop("ours"), min(times, key=times.get)
    theirs = times[other] * scale
    ratio = (
        f"{theirs / own:,.1f}× as fast" if theirs > own * 1.1 else f"{own / theirs:.2f}× the time"
    )
    print_row(name, ms(own), other, ms(theirs), ratio)


def totals():
    frame = make(Shape(), 10_000_000)[0]
    call = partial(frame.fit.summary, "y", "p0", by="a", weights="w")
    report("totals, 10M rows, 1,000 groups", partial(call, totals=True), {"no totals": call}, 30)


def rolling():
    frame = make(Shape(groups=100), 10_000_000)[0]
    frame["t"] = START + np.random.default_rng(1).integers(0, 1000, len(frame)).astype("m8[D]")
    job = peers.Job(["a", "t"], ["p0"])

    def with_pandas():
        days = peers.pandas_sums(frame, job).set_index("t")
        sums = days.groupby("a")[days.columns.drop("a")].rolling("28D").sum()
        return peers.metrics(sums.reset_index(), job)

    def with_polars():
        days = peers.polars_sums(peers.to_polars(frame), job)
        sums = days.with_columns(pl.exclude("a", "t").rolling_sum_by("t", "28d").over("a"))
        return peers.metrics(sums.collect().to_pandas(), job)

    call = partial(frame.fit.rolling, "y", "p0", on="t", by="a", weights="w")
    for other in (with_pandas, with_polars):
        peers.assert_agree(call(window="28D"), other())
    short = partial(call, window="28D")
    report(
        "rolling 28 days, 10M rows, 100 groups, 1,000 days",
        short,
        {"pandas": with_pandas, "Polars": with_polars},
    )
    report("the same over 896 days", partial(call, window=896), {"28 days": short})


def intervals():
    frame = make(Shape(weighted=False), 1_000_000)[0]
    frame["c"] = np.random.default_rng(1).integers(0, 100, len(frame))
    sample = [
        (rows["y"].to_numpy(), rows["p0"].to_numpy())
        for _, rows in frame[frame["a"] < 20].groupby("a")
    ]

    def r2(y, p, axis=-1):
        return 1 - np.mean((p - y) ** 2, axis) / np.var(y, axis)

    def bootstrap():
        options = {"paired": True, "n_resamples": 1000, "method": "percentile", "rng": 0}
        return [stats.bootstrap(rows, r2, **options).confidence_interval for rows in sample]

    call = partial(frame.fit.r2, "y", "p0", by="a", ci=0.95)
    np.testing.assert_allclose(call()[["ci_low", "ci_high"]][:20], bootstrap(), atol=0.006)
    report("R² intervals, 1M rows, 1,000 groups", call, {"SciPy bootstrap": bootstrap}, scale=50)
    summary = partial(frame.fit.summary, "y", "p0")
    clustered = partial(summary, by="a", ci=0.95, cluster="c")
    report(
        "summary with 100 clusters",
        clustered,
        {"by key and cluster": partial(summary, by=["a", "c"])},
    )


def numpy_alone():
    frame, by, models = make(Shape(weighted=False), 1_000_000)
    others = {
        "groupby.apply": partial(peers.groupby_apply, frame, peers.Job(by, models, False, False))
    }
    os.environ["PANDAS_FITSTATS_ENGINE"] = "numpy"
    report(
        "R² without Numba, 1M rows, 1,000 groups", partial(frame.fit.r2, "y", "p0", by="a"), others
    )
    frame, by, models = make(Shape(), 1_000_000)
    others = {"groupby.apply": partial(peers.groupby_apply, frame, peers.Job(by, models))}
    report(
        "weighted summary, likewise",
        partial(frame.fit.summary, "y", "p0", by="a", weights="w"),
        others,
    )
    del os.environ["PANDAS_FITSTATS_ENGINE"]


def plots():
    frame = make(Shape(groups=4), 10_000_000)[0]
    times = best_times({"plot": lambda: frame.fit.plot("y", "p0", by="a").savefig(BytesIO())}, 2)
    print_row("scatter plot as PNG, 10M rows, 4 groups", ms(times["plot"]), "", "", "")


if __name__ == "__main__":
    print_header("", "ms", "against", "ms", "ratio")
    for benchmark in (totals, rolling, intervals, numpy_alone, plots):
        benchmark()
