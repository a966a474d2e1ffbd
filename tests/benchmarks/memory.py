"""The peak memory and the time of each method at ten times the rows, groups, models and columns,
and the time that it takes to refuse what is past each limit.

Name ``limits``, or the starts of some methods' names, to run only those.
"""

import re
import sys
import time
import tracemalloc
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

import pandas_fitstats
from tests.benchmarks.timing import ms, print_header, print_row

DAYS = 100
SUBJECTS = 2000


@dataclass(frozen=True)
class Size:
    rows: int = 250_000
    groups: int = 20
    models: int = 3
    columns: int = 4  # that corr, ols and slices relate or search


class Data:
    def __init__(self, size):
        rng, rows = np.random.default_rng(0), size.rows
        y = rng.normal(100, 20, rows)
        self.models = [f"p{i}" for i in range(size.models)]
        self.columns = [f"x{i}" for i in range(size.columns)]
        self.frame = pd.DataFrame(
            {
                "g": rng.integers(0, size.groups, rows),
                "subject": rng.integers(0, SUBJECTS, rows),
                "day": pd.Timestamp("2024-01-01")
                + pd.to_timedelta(rng.integers(0, DAYS, rows), "D"),
                "y": y,
                "naive": y + rng.normal(0, 9, rows),
                **{name: y + rng.normal(1, 8, rows) for name in self.models},
                **{name: rng.normal(size=rows) for name in self.columns},
            }
        )


def of_models(method, **options):
    def call(data):
        return getattr(data.frame.fit, method)("y", data.models, **{"by": "g"} | options)

    return call, ("rows", "groups", "models")


def of_columns(method, /, *first, **options):
    def call(data):
        return getattr(data.frame.fit, method)(*first, data.columns, by="g", **options)

    return call, ("rows", "groups", "columns")


def in_chunks(data):
    chunks = (data.frame[start : start + 250_000] for start in range(0, len(data.frame), 250_000))
    return pandas_fitstats.from_chunks(chunks).summary("y", data.models, by="g")


def slices(data):
    return data.frame.fit.slices("y", data.models, features=data.columns, ci=0.95)


SIDES = {"on": "day", "before": "2024-01", "after": "2024-02"}
METHODS = {
    "summary": of_models("summary"),
    "summary, totals": of_models("summary", totals=True),
    "summary, ranks": of_models("summary", metrics=["spearman", "median_ae"]),
    "summary, ci": of_models("rmse", ci=0.95),
    "summary, cluster": of_models("rmse", ci=0.95, cluster="subject"),
    "summary, over": of_models("rmse", over="subject"),
    "summary, chunks": (in_chunks, ("rows", "groups", "models")),
    "score": of_models("score"),
    "transform": of_models("transform"),
    "transform, window": of_models("transform", window=20),
    "rolling": of_models("rolling", on="day", window=28),
    "rolling, ci": of_models("rolling", on="day", window=28, metrics="rmse", ci=0.95),
    "compare": of_models("compare", baseline="naive"),
    "compare, best": of_models("compare", cluster="day"),
    "change": of_models("change", ci=0.95, **SIDES),
    "slices": (slices, ("rows", "models", "columns")),
    "line": of_columns("line", "y"),
    "ols": of_columns("ols", "y"),
    "residuals": of_columns("residuals", "y"),
    "corr": of_columns("corr"),
    "corr, spearman": of_columns("corr", method="spearman"),
    "corr, within": of_columns("corr", within="subject"),
    "corr, cluster": of_columns("corr", ci=0.95, cluster="day"),
    "table": of_models("table"),
}


@cache
def data_of(size):
    return Data(size)


def measured(call, data):
    """Give the seconds, and the peak of the bytes beyond the result, from a run for each."""
    tracemalloc.start()
    result = call(data)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    start = time.perf_counter()
    call(data)
    return time.perf_counter() - start, peak - kept


def report_growth(names):
    dimensions = ["rows", "groups", "models", "columns"]
    base = Size()
    print_header("ms, and MB beyond the result", str(base), *(f"10× {x}" for x in dimensions))
    for name in names:
        call, grows_with = METHODS[name]
        call(data_of(base))  # imports and compiled code are no part of the growth
        sizes = [base] + [
            replace(base, **{x: 10 * getattr(base, x)}) if x in grows_with else None
            for x in dimensions
        ]
        cells = []
        for size in sizes:
            seconds, peak = measured(call, data_of(size)) if size else (None, None)
            cells.append(f"{ms(seconds)} ms, {peak / 1e6:,.0f} MB" if size else "")
        print_row(name, *cells)


def past_the_limits():
    """Give a call past each limit, on a million rows."""
    frame = Data(Size(rows=1_000_000, columns=30)).frame.assign(row=np.arange(1_000_000))
    fit, features = frame.fit, [f"x{i}" for i in range(30)]
    models = {f"m{i}": "p0" for i in range(200)}
    stray = frame.assign(day=frame["day"].dt.as_unit("s"))
    stray.loc[0, "day"] = pd.Timestamp("9999-12-31")
    wide = pd.DataFrame(np.zeros((10, 20_000)))
    large = frame.assign(y=np.arange(1_000_000) * 2 + 2**60 + 1)
    return {
        "rows of a result": lambda: fit.summary("y", models, by="row"),
        "scores under over": lambda: fit.summary("y", models, over="row"),
        "correlations, in groups": lambda: fit.corr(features, by="row"),
        "correlations, of columns": lambda: wide.fit.corr(),
        "empty periods": lambda: stray.fit.rolling("y", "p0", on="day", window=28, by="g"),
        "calendar periods": lambda: stray.fit.r2("y", "p0", by=pd.Grouper(key="day", freq="B")),
        "intervals over windows": lambda: fit.rolling("y", "p0", on="row", window=None, ci=0.95),
        "cells of a table": lambda: fit.table("y", "p0", by="row", ci=0.95),
        "cells of long": lambda: fit.long(model="subject", id="row").rmse("y", "p0"),
        "integers beyond 2⁵³": lambda: large.fit.rmse("y", "p0"),
        "slices: combinations": lambda: fit.slices("y", "p0", features=features, by="subject"),
        "slices: rows × combinations": lambda: fit.slices("y", "p0", features=features, depth=4),
        "slices: segments": lambda: fit.slices("y", "p0", features=features, bins=100),
    }


def report_limits():
    print_header("past the limit on", "refused after, ms")
    for name, call in past_the_limits().items():
        start = time.perf_counter()
        try:
            call()
        except ValueError as error:
            assert re.search("limit|beyond|more than", str(error)), error
            print_row(name, ms(time.perf_counter() - start))
        else:
            raise AssertionError(f"{name} was not refused")


if __name__ == "__main__":
    wanted = tuple(sys.argv[1:]) or ("limits", *METHODS)
    if names := [name for name in METHODS if name.startswith(wanted)]:
        report_growth(names)
    if "limits" in wanted:
        report_limits()
