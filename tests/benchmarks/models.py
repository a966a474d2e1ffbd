"""Peak memory and time of ``over`` and ``cluster``, as the models grow in number."""

import time
import tracemalloc

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401
from tests.benchmarks.timing import print_header, print_row

CALLS = {
    "summary(over=)": lambda fit, models: fit.summary("y", models, over="unit"),
    "summary(over=, ci=)": lambda fit, models: fit.summary("y", models, over="unit", ci=0.95),
    "summary(cluster=)": lambda fit, models: fit.summary("y", models, cluster="unit", ci=0.95),
    "compare(over=)": lambda fit, models: fit.compare("y", models, baseline="y", over="unit"),
    "compare(cluster=), no baseline": lambda fit, models: fit.compare("y", models, cluster="unit"),
}


def backtest(rows, units, models):
    rng = np.random.default_rng(0)
    names = [f"m{number}" for number in range(models)]
    frame = pd.DataFrame(rng.random((models, rows)).T, columns=names, copy=False)
    return frame.assign(y=rng.random(rows), unit=np.arange(rows) % units), names


def peak_megabytes(call, frame, models):
    tracemalloc.start()
    call(frame.fit, models)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def seconds(call, frame, models):
    start = time.perf_counter()
    call(frame.fit, models)
    return time.perf_counter() - start


def main():
    frame, models = backtest(400_000, 100_000, 60)
    print_header("400,000 rows in 100,000 units, peak MB", "8 models", "60 models", "ratio")
    for name, call in CALLS.items():
        call(frame.fit, models[:2])
        few, many = (peak_megabytes(call, frame, models[:count]) for count in (8, 60))
        print_row(name, f"{few:.0f}", f"{many:.0f}", f"{many / few:.1f}×")

    frame, models = backtest(200, 20, 3000)
    print_header("200 rows in 20 units, seconds", "300 models", "3,000 models", "ratio")
    for name, call in CALLS.items():
        few, many = (seconds(call, frame, models[:count]) for count in (300, 3000))
        print_row(name, f"{few:.2f}", f"{many:.2f}", f"{many / few:.0f}×")


if __name__ == "__main__":
    main()
