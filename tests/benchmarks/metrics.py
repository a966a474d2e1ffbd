"""Percentage errors, ranks and medians against Polars and DuckDB, on five million rows."""

from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow

import pandas_fitstats  # noqa: F401
from tests.benchmarks.peers import POLARS_ENGINES, to_polars
from tests.benchmarks.shapes import Shape, make
from tests.benchmarks.timing import best_times, ms, print_header, print_row

Y, P = pl.col("y"), pl.col("p0")
ERROR = (P - Y).abs()

# Each metric as Polars and as DuckDB would have it.
CASES = [
    {
        "mape": ((ERROR / Y.abs()).mean(), "avg(abs(p0 - y) / abs(y))"),
        "smape": (
            (2 * ERROR / (Y.abs() + P.abs())).mean(),
            "avg(2 * abs(p0 - y) / (abs(y) + abs(p0)))",
        ),
        "wape": (ERROR.sum() / Y.abs().sum(), "sum(abs(p0 - y)) / sum(abs(y))"),
    },
    {"spearman": (pl.corr(Y, P, method="spearman"), "corr(y, p0)")},
    {"median_ae": (ERROR.median(), "median(abs(p0 - y))")},
]
# These values have no ties, so DuckDB is spared mid-ranks.
RANKED = """(SELECT a, rank() OVER (PARTITION BY a ORDER BY y) AS y,
    rank() OVER (PARTITION BY a ORDER BY p0) AS p0 FROM rows)"""


def with_polars(frame, case, engine):
    columns = {name: expression for name, (expression, _) in case.items()}
    query = to_polars(frame).lazy().group_by("a").agg(**columns).sort("a")
    return query.collect(engine=engine).to_pandas()


def with_duckdb(frame, case, arrow):
    rows = pyarrow.Table.from_pandas(frame, preserve_index=False) if arrow else frame  # noqa: F841
    columns = ", ".join(f"{sql} AS {name}" for name, (_, sql) in case.items())
    source = RANKED if "spearman" in case else "rows"
    return duckdb.sql(f"SELECT a, {columns} FROM {source} GROUP BY a ORDER BY a").df()


def main():
    print_header("5,000,000 rows, ms", "groups", "df.fit", "Polars", "DuckDB", "speed-up")
    for case in CASES:
        for groups in (5, 1000, 200_000):
            frame = make(Shape(groups, weighted=False), 5_000_000)[0]
            ours = partial(frame.fit.summary, "y", "p0", by="a", metrics=list(case))
            peers = {("Polars", x): partial(with_polars, frame, case, x) for x in POLARS_ENGINES}
            peers |= {("DuckDB", x): partial(with_duckdb, frame, case, x) for x in (False, True)}
            for peer in peers.values():
                np.testing.assert_allclose(ours()["value"], peer()[list(case)].to_numpy().ravel())
            times = best_times({("ours", None): ours, **peers}, rounds=3)
            own, *others = (
                min(time for (tool, _), time in times.items() if tool == name)
                for name in ("ours", "Polars", "DuckDB")
            )
            cells = map(ms, (own, *others))
            print_row(", ".join(case), f"{groups:,}", *cells, f"{min(others) / own:.1f}×")


if __name__ == "__main__":
    main()
