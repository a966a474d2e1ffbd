"""Time a report as a user waits for it: the first call in a new process, with its imports.

python -m tests.benchmarks.report [rows [models [groups]]]
"""

import sys
import time

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401 (adds df.fit)


def sales(rows, models, groups):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "store": rng.integers(0, groups, rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
            "price": rng.uniform(1, 9, rows),
            "kind": pd.Categorical.from_codes(rng.integers(0, 5, rows), list("abcde")),
            "sold": rng.normal(100, 20, rows),
        }
    )
    for model in range(models):
        frame[f"model {model}"] = frame["sold"] + rng.normal(0, 5 + model / 100, rows)
    return frame


def main(rows=1_000_000, models=3, groups=200):
    frame = sales(rows, models, groups)
    names = [name for name in frame if name.startswith("model")]
    start = time.perf_counter()
    report = frame.fit.report("sold", names, by="store", on="day", features=["price", "kind"])
    size = len(report.to_html().encode())
    seconds = time.perf_counter() - start
    print(
        f"{rows:,} rows, {models} models, {groups:,} groups: {seconds:.2f} s, {size / 1e6:.2f} MB"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
