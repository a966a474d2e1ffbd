"""Every metric against Polars and DuckDB, on five million rows. One with no formula is an error."""

import argparse
import re
from functools import partial
from statistics import NormalDist, geometric_mean

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import sklearn.metrics

import pandas_fitstats
from tests.benchmarks.formulas import CASES, PERCENTS, Totals, quantile_column, untimed
from tests.benchmarks.peers import POLARS_ENGINES, to_polars
from tests.benchmarks.timing import best_against, best_times, ms, print_header, print_row

# Polars is faster with these than with its own SQL.
POLARS_AGGREGATES = {
    "sum({})": lambda name: pl.col(name).sum(),
    "max({})": lambda name: pl.col(name).max(),
    "median({})": lambda name: pl.col(name).median(),
    "quantile_cont({}, 0.9)": lambda name: pl.col(name).quantile(0.9, "linear"),
    "count({})": lambda name: pl.len().alias(name),
    "corr(rank_y, rank_p)": lambda name: pl.corr("y", "p", method="spearman").alias(name),
}

SCIKIT_LEARN = {
    "r2": sklearn.metrics.r2_score,
    "rmse": sklearn.metrics.root_mean_squared_error,
    "mae": sklearn.metrics.mean_absolute_error,
    "mape": sklearn.metrics.mean_absolute_percentage_error,
}


def make(rows):
    rng = np.random.default_rng(0)
    p = rng.gamma(25, 4, rows)
    chance = rng.beta(2, 3, rows)
    columns = {
        "y": p * rng.lognormal(0, 0.08, rows),
        "p": p,
        "b": p * rng.uniform(0.9, 1.1, rows),
        "s": rng.uniform(4, 8, rows),
        "chance": chance,
        "outcome": (rng.random(rows) < chance).astype(np.int64),
    }
    for percent in PERCENTS:
        columns[quantile_column(percent)] = p + 8 * NormalDist().inv_cdf(percent / 100)
    return pd.DataFrame(columns, copy=False)


def with_polars(frame, names, engine):
    columns, aggregates = {}, []
    for (expression, aggregate), name in names.items():
        if expression == "outcome * rank_chance":
            aggregates.append((pl.col("outcome") * pl.col("chance").rank()).sum().alias(name))
            continue
        if expression not in ("", "*"):
            columns[name] = pl.sql_expr(expression)
        aggregates.append(POLARS_AGGREGATES[aggregate](name))
    query = to_polars(frame).lazy().with_columns(**columns).group_by("a").agg(aggregates).sort("a")
    return query.collect(engine=engine).to_pandas()


def with_duckdb(frame, names, arrow):
    """No values are tied, so DuckDB is spared mid-ranks."""
    rows = pyarrow.Table.from_pandas(frame, preserve_index=False) if arrow else frame  # noqa: F841
    totals = ", ".join(f"{total.format(values)} {name}" for (values, total), name in names.items())
    ranks = [
        f"rank() OVER (PARTITION BY a ORDER BY {column}) AS rank_{column}"
        for column in re.findall(r"rank_(\w+)", totals)
    ]
    source = f"(SELECT {', '.join(['*', *ranks])} FROM rows)"
    return duckdb.sql(f"SELECT a, {totals} FROM {source} GROUP BY a ORDER BY a").df()


def finished(aggregate, case, totals):
    totals.answer = aggregate()
    with np.errstate(all="ignore"):
        return np.column_stack([formula(totals) for formula in case.formulas]).ravel()


def measure(frame, case, rounds):
    """Check that all tools agree, then give the times of df.fit, Polars and DuckDB."""
    totals = Totals()
    with np.errstate(all="ignore"):
        for formula in case.formulas:
            formula(totals)
    words = re.findall(r"\w+", str(list(totals.names)).replace("rank_", ""))
    needed = frame[["a", *frame.columns.intersection(words).drop("a", errors="ignore")]]
    aggregates = {
        ("Polars", engine): partial(with_polars, needed, totals.names, engine)
        for engine in POLARS_ENGINES
    }
    for arrow in (False, True):
        aggregates["DuckDB", arrow] = partial(with_duckdb, needed, totals.names, arrow)
    peers = {key: partial(finished, call, case, totals) for key, call in aggregates.items()}
    ours = partial(frame.fit.summary, *case.columns, by="a", metrics=case.metrics, **case.options)

    values = ours()["value"]
    interpolates = "quantile_cont" in str(totals.names)  # where df.fit takes one of the rows

    for peer in peers.values():
        gaps = abs(values - peer()) / (1 + abs(values))
        assert np.nanmedian(gaps) < (0.1 if interpolates else 1e-9)
    times = best_against({("df.fit", None): ours}, peers, rounds)
    return [
        min(time for (tool, _), time in times.items() if tool == name)
        for name in ("df.fit", "Polars", "DuckDB")
    ]


def time_arrays(frame, rounds):
    """Time ``pandas_fitstats.score`` beside scikit-learn's function, on few values and on all."""
    print_header("arrays, ms", "values", "pandas_fitstats.score", "scikit-learn", "speed-up")
    for rows in (1000, len(frame)):
        arrays = [frame[name].to_numpy()[:rows] for name in "yp"]
        for name, function in SCIKIT_LEARN.items():
            ours = partial(pandas_fitstats.score, *arrays, metric=name)
            theirs = partial(function, *arrays)
            assert abs(ours() / theirs() - 1) < 1e-9
            mine, peer = best_times({"ours": ours, "theirs": theirs}, rounds).values()
            print_row(name, f"{rows:,}", ms(mine), ms(peer), f"{peer / mine:.2f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--groups", type=int, nargs="*", default=[5, 1000, 200_000])
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if names := untimed():
        raise SystemExit(f"Add a case to tests/benchmarks/formulas.py for {', '.join(names)}.")

    frame = make(args.rows)
    if re.search(args.only, "arrays"):
        time_arrays(frame, args.rounds)
    for groups in args.groups:
        frame["a"] = np.random.default_rng(1).integers(0, groups, args.rows)
        print_header(f"{groups:,} groups, ms", "df.fit", "Polars", "DuckDB", "speed-up")
        ratios = {}
        for name, case in CASES.items():
            if re.search(args.only, name):
                ours, *peers = measure(frame, case, args.rounds)
                ratios[name] = min(peers) / ours
                print_row(name, *map(ms, (ours, *peers)), f"{ratios[name]:.1f}×")
        worst = min(ratios, key=ratios.get)
        mean = geometric_mean(ratios.values())
        print(f"\nGeometric mean {mean:.1f}×, lowest {ratios[worst]:.2f}× ({worst}).")


if __name__ == "__main__":
    main()
