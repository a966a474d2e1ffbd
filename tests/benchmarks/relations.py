"""``line`` and ``corr`` beside other tools, and how often their tests reject a true null.

Name some of the parts to run only those: line, corr10, corr100, tests.
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401
from tests.benchmarks.timing import best_times, ms, print_header, print_row

GROUPS = 1000
NULL_CASES = {
    "the textbook's": {},
    "`robust=True`": {"robust": True},
    "lognormal sampling weights": {"weights": "w"},
    "20 clusters of related rows": {"cluster": "c"},
}


def rejections(options, rows=200, groups=2000, seed=0):
    """Give the share of p < 0.05 in line and in corr, where x changes only the variance of y."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, groups * rows))
    if "cluster" in options:
        x, noise = (own + rng.normal(size=len(own) // 10).repeat(10) for own in (x, noise))
    row = np.arange(groups * rows)
    frame = pd.DataFrame({"g": row // rows, "c": row % rows // 10, "x": x, "y": abs(x) * noise})
    frame["w"] = rng.lognormal(size=len(row))
    results = (f("y", "x", by="g", ci=0.95, **options) for f in (frame.fit.line, frame.fit.corr))
    return [(result["p_value"] < 0.05).mean() for result in results]


def print_race(job, calls, rounds):
    times = best_times(calls, rounds)
    ours = times.pop("ours")
    others = ", ".join(f"{name} {ms(seconds)}" for name, seconds in times.items())
    print_row(job, ms(ours), others, f"{min(times.values()) / ours:.1f}×")


def in_polars(query):
    """Which engine is faster depends on the query, so both run."""
    return {
        "Polars": lambda: query.collect(engine="in-memory"),
        "Polars streaming": lambda: query.collect(engine="streaming"),
    }


def race_lines(rows=10_000_000):
    import duckdb
    import polars as pl

    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, rows))
    frame = pd.DataFrame({"g": rng.integers(GROUPS, size=rows), "x": x, "y": 2 * x + noise})
    database = duckdb.connect()
    database.from_df(frame).create("points")
    regressions = ", ".join(f"regr_{name}(y, x)" for name in ("slope", "intercept", "r2", "count"))
    sql = f"select g, {regressions} from points group by g order by g"
    # Raw sums are the fastest form in Polars, though they cancel under an offset.
    x, y = pl.col("x"), pl.col("y")
    products = pl.from_pandas(frame).lazy().with_columns(xx=x * x, xy=x * y, yy=y * y)
    calls = {
        "ours": lambda: frame.fit.line("y", "x", by="g"),
        "DuckDB": lambda: database.sql(sql).df(),
        **in_polars(products.group_by("g").agg(pl.all().sum(), pl.len()).sort("g")),
    }
    print_race("`line`, 10 million rows, 1,000 groups", calls, 5)


def race_correlations(columns, rounds, rows=1_000_000):
    import polars as pl

    rng = np.random.default_rng(0)
    plain = pd.DataFrame({f"c{i}": rng.normal(i, size=rows) for i in range(columns)})
    frame = plain.assign(g=rng.integers(GROUPS, size=rows))
    pairs = [pl.corr(a, b).alias(f"{a} {b}") for a, b in combinations(plain, 2)]
    calls = {
        "ours": lambda: frame.fit.corr(by="g"),
        "pandas": lambda: frame.groupby("g").corr(),
        **in_polars(pl.from_pandas(frame).lazy().group_by("g").agg(pairs).sort("g")),
    }
    job = f"`corr` of {columns} columns, 1 million rows"
    print_race(f"{job}, 1,000 groups", calls, rounds)
    print_race(job, {"ours": plain.fit.corr, "pandas": plain.corr}, rounds)


def main(parts):
    print_header("job", "ms", "others, in ms", "lead")
    if "line" in parts:
        race_lines()
    if "corr10" in parts:
        race_correlations(10, rounds=7)
    if "corr100" in parts:
        race_correlations(100, rounds=1)
    if "tests" in parts:
        print_header("errors", "`line`", "`corr`")
        for name, options in NULL_CASES.items():
            print_row(name, *(f"{share:.1%}" for share in rejections(options)))


if __name__ == "__main__":
    main(sys.argv[1:] or ["line", "corr10", "corr100", "tests"])
