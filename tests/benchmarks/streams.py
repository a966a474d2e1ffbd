"""from_chunks on Parquet files, beside Polars and DuckDB on the same files. It needs Linux.

Each reader runs in a process of its own, whose peak of memory is its figure.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.benchmarks.scale import megabytes
from tests.benchmarks.timing import best_times, ms, print_header, print_row

ROWS_PER_FILE = 2_000_000
FILES = (2, 20)


def write_file(path, rows):
    rng = np.random.default_rng(0)
    store, y = rng.integers(0, 1000, rows), rng.normal(100, 20, rows)
    names = pd.Series([f"store {number:03}" for number in range(1000)]).array.take(store)
    columns = {"number": store, "name": names, "y": y, "p": y + rng.normal(1, 8, rows)}
    pd.DataFrame(columns | {"unused": rng.normal(size=rows)}).to_parquet(path)


def ours(folder, key):
    from pandas_fitstats import from_chunks

    return from_chunks(folder).rmse("y", "p", by=key)["value"]


def by_polars(folder, key):
    import polars as pl

    rmse = ((pl.col("p") - pl.col("y")) ** 2).mean().sqrt().alias("value")
    query = pl.scan_parquet(folder).group_by(key).agg(rmse).sort(key)
    return query.collect(engine="streaming").to_pandas()["value"]


def by_duckdb(folder, key):
    import duckdb

    rows = duckdb.read_parquet(f"{folder}/*.parquet")
    scores = rows.aggregate(f"{key}, sqrt(avg((p - y) * (p - y))) AS value", key)
    return scores.order(key).df()["value"]


READERS = {"from_chunks": ours, "Polars": by_polars, "DuckDB": by_duckdb}


def measured(reader, folder, key):
    values = reader(folder, key)
    seconds = best_times({"call": lambda: reader(folder, key)}, rounds=2)["call"]
    return values, f"{ms(seconds)} ms, {megabytes('VmHWM'):,.0f} MB"


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    print_header("RMSE of 1,000 groups: time, and peak of the process", *READERS)
    with TemporaryDirectory() as scratch:
        original = Path(scratch, "original.parquet")
        write_file(original, ROWS_PER_FILE)
        for files in FILES:
            folder = Path(scratch, str(files))
            folder.mkdir()
            for number in range(files):
                Path(folder, f"{number}.parquet").hardlink_to(original)
            for key in ("number", "name"):
                runs = [in_new_process(measured, x, str(folder), key) for x in READERS.values()]
                values, figures = zip(*runs, strict=True)
                np.testing.assert_allclose(values[1:], [values[0]] * 2, rtol=1e-9)
                print_row(f"{files * ROWS_PER_FILE // 10**6} million rows, by {key}", *figures)
