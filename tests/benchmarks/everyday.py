"""``score`` and ``transform`` beside Polars and pandas, on five million rows and on a thousand."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import pandas_fitstats  # noqa: F401
from tests.benchmarks.timing import best_times, ms, print_header, print_row


def make(rows, groups):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.integers(0, groups, rows), "y": rng.normal(50, 9, rows)})
    return frame.assign(p=frame["y"] + rng.normal(0, 3, rows))


def calls(frame, window):
    """Give each tool's correlation of a row's group, or of its window."""
    ours = partial(frame.fit.transform, "y", "p", metric="pearson", by="g", window=window)

    def with_polars():
        of_rows = pl.rolling_corr("y", "p", window_size=window) if window else pl.corr("y", "p")
        return pl.from_pandas(frame, nan_to_null=False).select(of_rows.over("g")).to_pandas()["y"]

    def with_pandas():
        y, p = frame["y"], frame["p"]
        sums = frame.assign(yy=y * y, pp=p * p, yp=y * p).groupby("g")
        means = sums.rolling(window).mean().droplevel(0) if window else sums.transform("mean")
        covariance = means["yp"] - means["y"] * means["p"]
        variances = (means["yy"] - means["y"] ** 2) * (means["pp"] - means["p"] ** 2)
        return (covariance / np.sqrt(variances)).reindex(frame.index)

    return {"df.fit": ours, "Polars": with_polars, "pandas": with_pandas}


def scores(frame):
    def with_polars():
        rows = pl.from_pandas(frame, nan_to_null=False).lazy()
        mae = rows.group_by("g").agg((pl.col("p") - pl.col("y")).abs().mean()).sort("g")
        return mae.collect().to_pandas().set_index("g")["p"]

    return {
        "df.fit": partial(frame.fit.score, "y", "p", metric="mae", by="g"),
        "Polars": with_polars,
        "pandas": lambda: (frame["p"] - frame["y"]).abs().groupby(frame["g"]).mean(),
    }


def main():
    print_header("ms", "rows", "groups", "df.fit", "Polars", "pandas", "speed-up")
    for rows, groups in [(5_000_000, 1000), (5_000_000, 200_000), (1000, 10)]:
        frame = make(rows, groups)
        cases = {"score": scores(frame), "transform": calls(frame, None)}
        cases["transform, window of 20"] = calls(frame, 20)
        if groups == 200_000:  # pandas takes seconds for each round
            del cases["transform, window of 20"]["pandas"]
        for name, tools in cases.items():
            np.testing.assert_allclose(tools["df.fit"](), tools["Polars"](), atol=1e-6)
            times = best_times(tools, rounds=3)
            ours = times.pop("df.fit")
            peers = [ms(times[tool]) if tool in times else "" for tool in ("Polars", "pandas")]
            lead = min(times.values()) / ours
            print_row(name, f"{rows:,}", f"{groups:,}", ms(ours), *peers, f"{lead:.1f}×")


if __name__ == "__main__":
    main()
