"""``line`` and ``corr`` beside other tools, and how often their tests reject a true null.

Name some of the parts to run only those: line, groups10, groups100, whole10, whole100, tests.
"""

import sys
from functools import partial
from itertools import combinations, combinations_with_replacement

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
    """Give the share of p < 0.05 in line and both corr, where x changes only the variance of y."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, groups * rows))
    if "cluster" in options:
        x, noise = (own + rng.normal(size=len(own) // 10).repeat(10) for own in (x, noise))
    row = np.arange(groups * rows)
    frame = pd.DataFrame({"g": row // rows, "c": row % rows // 10, "x": x, "y": abs(x) * noise})
    frame["w"] = rng.lognormal(size=len(row))
    methods = frame.fit.line, frame.fit.corr, partial(frame.fit.corr, method="spearman")
    results = (method("y", "x", by="g", ci=0.95, **options) for method in methods)
    return [(result["p_value"] < 0.05).mean() for result in results]


def print_race(job, calls, rounds):
    times = best_times(calls, rounds)
    ours = times.pop("ours")
    others = ", ".join(f"{name} {ms(seconds)}" for name, seconds in times.items())
    print_row(job, ms(ours), others, f"{min(times.values()) / ours:.1f}×")


def in_polars(frame, statistics):
    """Give its own functions, and raw sums, which are faster but cancel under an offset.

    Both run on the streaming engine, which is the faster one for each.
    """
    import polars as pl

    rows = pl.from_pandas(frame).lazy()
    pairs = combinations_with_replacement(frame.columns.drop("g"), 2)
    products = rows.with_columns(**{f"{a} {b}": pl.col(a) * pl.col(b) for a, b in pairs})
    queries = {
        "Polars": rows.group_by("g").agg(statistics),
        "Polars' raw sums": products.group_by("g").agg(pl.all().sum(), pl.len()),
    }
    return {
        name: partial(query.sort("g").collect, engine="streaming")
        for name, query in queries.items()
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
    slope = pl.cov("x", "y") / pl.var("x")
    line = {
        "slope": slope,
        "intercept": pl.mean("y") - slope * pl.mean("x"),
        "r": pl.corr("x", "y"),
    }
    calls = {
        "ours": lambda: frame.fit.line("y", "x", by="g"),
        "DuckDB": lambda: database.sql(sql).df(),
        **in_polars(frame, [value.alias(name) for name, value in line.items()]),
    }
    print_race("`line`, 10 million rows, 1,000 groups", calls, 5)


def normal_columns(count, rows=1_000_000):
    rng = np.random.default_rng(0)
    return pd.DataFrame({f"c{i}": rng.normal(i, size=rows) for i in range(count)})


def race_in_groups(columns, rounds):
    import polars as pl

    frame = normal_columns(columns)
    pairs = [pl.corr(a, b).alias(f"{a} {b}") for a, b in combinations(frame, 2)]
    frame["g"] = np.random.default_rng(1).integers(GROUPS, size=len(frame))
    calls = {
        "ours": lambda: frame.fit.corr(by="g"),
        "pandas": lambda: frame.groupby("g").corr(),
        **in_polars(frame, pairs),
    }
    if columns > 10:  # thousands of products are slower, and take gigabytes
        del calls["Polars' raw sums"]
    print_race(f"`corr`, {columns} columns, 1 million rows, 1,000 groups", calls, rounds)


def race_whole(columns, rounds):
    frame = normal_columns(columns)
    calls = {"ours": frame.fit.corr, "pandas": frame.corr}
    print_race(f"`corr`, {columns} columns, 1 million rows", calls, rounds)


RACES = {
    "line": race_lines,
    "groups10": partial(race_in_groups, 10, rounds=7),
    "groups100": partial(race_in_groups, 100, rounds=1),
    "whole10": partial(race_whole, 10, rounds=7),
    "whole100": partial(race_whole, 100, rounds=1),
}


def main(parts):
    if races := [race for name, race in RACES.items() if name in parts]:
        print_header("job", "ms", "others, in ms", "lead")
    for race in races:
        race()
    if "tests" in parts:
        print_header("errors", "`line`", "Pearson", "Spearman")
        for name, options in NULL_CASES.items():
            print_row(name, *(f"{share:.1%}" for share in rejections(options)))


if __name__ == "__main__":
    main(sys.argv[1:] or [*RACES, "tests"])
