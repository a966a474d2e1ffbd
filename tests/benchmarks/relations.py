"""``line``, ``ols`` and ``corr`` beside other tools, and how often their tests reject a true null.

Name some of the parts to run only those: line, ols, ols_shapes, residuals, predict, within,
corr, corr_many, subjects, tests.
"""

import sys
import tracemalloc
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
    "`serial=True`, at an autocorrelation of 0.6": {"serial": True},
}


def rejections(options, effect=0.0, rows=200, groups=2000, seed=0, skewed=False):
    """Give the share of p < 0.05 in line, ols and both corr. The spread of y grows with x."""
    rng = np.random.default_rng(seed)
    draws = rng.normal(size=(3, groups, rows))
    if "cluster" in options:
        draws += rng.normal(size=(3, groups, rows // 10)).repeat(10, axis=2)
    if "serial" in options:
        for day in range(1, rows):
            draws[:, :, day] = 0.6 * draws[:, :, day - 1] + 0.8 * draws[:, :, day]
    x, other, noise = draws.reshape(3, -1)
    if skewed:
        x = np.exp(x)
    row = np.arange(groups * rows)
    frame = pd.DataFrame({"g": row // rows, "c": row % rows // 10, "x": x, "z": x + other})
    frame = frame.assign(y=effect * x * x.std() + abs(x) * noise, w=rng.lognormal(size=len(row)))
    options = {"by": "g", "ci": 0.95, **options}
    results = [
        frame.fit.line("y", "x", **options),
        frame.fit.ols("y", ["x", "z"], **options).query("term == 'x'"),
        frame.fit.corr("y", "x", **options),
        frame.fit.corr("y", "x", method="spearman", **options),
    ]
    return [(result["p_value"] < 0.05).mean() for result in results]


def print_race(job, calls, rounds=5):
    times = best_times(calls, rounds)
    ours = times.pop("ours")
    others = ", ".join(f"{name} {ms(seconds)}" for name, seconds in times.items())
    print_row(job, ms(ours), others, f"{min(times.values()) / ours:.1f}×")


def normal_columns(count, rows, groups=None):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"c{i}": rng.normal(i, size=rows) for i in range(count)})
    return frame if groups is None else frame.assign(g=rng.integers(groups, size=rows))


def in_polars(frame, statistics):
    """The streaming engine is the faster one for each of these queries."""
    import polars as pl

    query = pl.from_pandas(frame).lazy().group_by("g").agg(statistics).sort("g")
    return partial(query.collect, engine="streaming")


def in_duckdb(frame, statistics):
    """The rows are in a table of its own before the clock starts."""
    import duckdb

    database = duckdb.connect()
    database.from_df(frame).create("points")
    sql = f"select g, {', '.join(statistics)} from points group by g order by g"
    return lambda: database.sql(sql).df()


def raw_sums(frame):
    """Give the sums of products alone. They solve nothing, and cancel under an offset."""
    import polars as pl

    columns = frame.columns.drop("g")
    pairs = list(combinations_with_replacement(columns, 2))
    products = {f"{a} {b}": pl.col(a) * pl.col(b) for a, b in pairs}
    query = pl.from_pandas(frame).lazy().with_columns(**products).group_by("g")
    query = query.agg(pl.all().sum(), pl.len()).sort("g")
    sums = [f"sum({a})" for a in columns] + [f"sum({a} * {b})" for a, b in pairs]
    return {
        "Polars' raw sums": partial(query.collect, engine="streaming"),
        "DuckDB's raw sums": in_duckdb(frame, ["count(*)", *sums]),
    }


def described(rows, groups):
    return f"{rows:,} rows" + (f", {groups:,} groups" if groups else "")


def race_lines(rows=10_000_000):
    frame = normal_columns(2, rows, GROUPS)
    regressions = [f"regr_{name}(c0, c1)" for name in ("slope", "intercept", "r2", "count")]
    calls = {
        "ours": lambda: frame.fit.line("c0", "c1", by="g"),
        "DuckDB": in_duckdb(frame, regressions),
        **raw_sums(frame),
    }
    print_race(f"`line`, {described(rows, GROUPS)}", calls)


def race_regressions(count, rows, groups, rounds=5):
    import polars as pl
    import polars_ds

    frame = normal_columns(count + 1, rows, groups)
    y, *x = frame.columns.drop("g")
    query = pl.from_pandas(frame).group_by("g")
    calls = {
        "ours": lambda: frame.fit.ols(y, x, by="g"),
        "polars-ds": lambda: query.agg(polars_ds.lin_reg(*x, target=y, add_bias=True)),
    }
    if count <= 10:  # a thousand products take gigabytes
        calls |= raw_sums(frame)
    if rows <= 10_000:  # converting the frames is most of a small call
        fits = polars_ds.lin_reg(*x, target=y, add_bias=True)
        calls["polars-ds from and to pandas"] = lambda: (
            pl.from_pandas(frame).group_by("g").agg(fits).sort("g").to_pandas()
        )
    print_race(f"`ols`, {count} x, {described(rows, groups)}", calls, rounds)


def race_shapes_of_regressions():
    race_regressions(4, 5_000_000, 200_000, rounds=2)
    race_regressions(50, 1_000_000, GROUPS, rounds=2)
    race_regressions(4, 1000, 10)


def race_rows(method, rows=5_000_000):
    """polars-ds gives predictions and residuals from one call."""
    import polars as pl
    import polars_ds

    frame = normal_columns(5, rows, GROUPS)
    y, *x = frame.columns.drop("g")
    fit = polars_ds.lin_reg(*x, target=y, add_bias=True, return_pred=True)
    calls = {
        "ours": lambda: getattr(frame.fit, method)(y, x, by="g"),
        "polars-ds": partial(pl.from_pandas(frame).select, fit.over("g")),
    }
    print_race(f"`{method}`, 4 x, {described(rows, GROUPS)}", calls, 2)


def less_means(frame):
    return frame.drop(columns="g") - frame.groupby("g").transform("mean")


def fitted_by_hand(frame):
    """Solve the normal equations for the coefficients alone, which is the fastest way."""
    columns = less_means(frame).to_numpy()
    products = columns.T @ columns
    return np.linalg.solve(products[1:, 1:], products[0, 1:])


def race_fixed_effects(rows=5_000_000):
    for values in (GROUPS, 100_000):
        frame = normal_columns(5, rows, values)
        y, *x = frame.columns.drop("g")
        calls = {
            "ours": partial(frame.fit.ols, y, x, within="g"),
            "pandas by hand": partial(fitted_by_hand, frame),
        }
        print_race(f"`ols`, 4 x, {rows:,} rows, `within` {values:,} values", calls, 3)


def race_few_columns():
    for count, rows in ((3, 4_000_000), (6, 4_000_000), (10, 1_000_000)):
        frame = normal_columns(count, rows, GROUPS)
        calls = {"ours": partial(frame.fit.corr, by="g"), **raw_sums(frame)}
        print_race(f"`corr`, {count} columns, {described(rows, GROUPS)}", calls)


def race_many_columns():
    import polars as pl

    for count, rows in ((10, 1_000_000), (100, 200_000)):
        frame = normal_columns(count, rows)
        calls = {"ours": frame.fit.corr, "pandas": frame.corr}
        print_race(f"`corr`, {count} columns, {described(rows, None)}", calls, 2)
    frame = normal_columns(100, 200_000, 200)
    pairs = [pl.corr(a, b).alias(f"{a} {b}") for a, b in combinations(frame.columns[:-1], 2)]
    calls = {
        "ours": partial(frame.fit.corr, by="g"),
        "pandas": lambda: frame.groupby("g").corr(),
        "Polars": in_polars(frame, pairs),
    }
    print_race(f"`corr`, 100 columns, {described(200_000, 200)}", calls, 2)


def centred_by_hand(frame):
    return less_means(frame).corr()


def print_subjects(count=100):
    print_header(f"50,000 rows, {count} columns, 2,000 subjects", "ms", "peak MB")
    frame = normal_columns(count, 50_000, 2000)
    with_gaps = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.01)
    calls = {
        "pandas by hand": partial(centred_by_hand, frame),
        "`within`": partial(frame.fit.corr, within="g"),
        "`within`, with gaps": partial(with_gaps.fit.corr, within="g"),
        "`cluster` and `ci`": partial(frame.fit.corr, cluster="g", ci=0.95),
    }
    for name, seconds in best_times(calls, 1).items():
        tracemalloc.start()
        calls[name]()
        print_row(name, ms(seconds), f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()


def print_tests():
    print_header("errors: false alarms (power)", "`line`", "`ols`", "Pearson", "Spearman")
    cases = {name: partial(rejections, options) for name, options in NULL_CASES.items()}
    skewed = partial(rejections, {"robust": True}, rows=30, skewed=True)
    for name, count in (cases | {"`robust=True`, 30 rows, lognormal x": skewed}).items():
        shares = zip(count(), count(effect=0.4), strict=True)
        print_row(name, *(f"{alarms:.1%} ({power:.0%})" for alarms, power in shares))


RACES = {
    "line": race_lines,
    "ols": partial(race_regressions, 4, 5_000_000, GROUPS),
    "ols_shapes": race_shapes_of_regressions,
    "residuals": partial(race_rows, "residuals"),
    "predict": partial(race_rows, "predict"),
    "within": race_fixed_effects,
    "corr": race_few_columns,
    "corr_many": race_many_columns,
}
TABLES = {"subjects": print_subjects, "tests": print_tests}


def main(parts):
    if races := [race for name, race in RACES.items() if name in parts]:
        print_header("job", "ms", "others, in ms", "lead")
    for run in [*races, *(table for name, table in TABLES.items() if name in parts)]:
        run()


if __name__ == "__main__":
    main(sys.argv[1:] or [*RACES, *TABLES])
