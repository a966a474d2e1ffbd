"""The jobs in which the peers come closest, and shapes drawn from a seed, in one table."""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tests.benchmarks import everyday, grid, metrics, relations, streams
from tests.benchmarks.formulas import CASES
from tests.benchmarks.peers import to_polars
from tests.benchmarks.shapes import GRID, Shape, drawn, make
from tests.benchmarks.timing import best_times, ms, print_header, print_row

ROWS = 5_000_000
KEYS = {
    "200,000 texts as keys": Shape(200_000, "Arrow text"),
    "500,000 texts of uneven length": Shape(500_000, "Arrow names"),
    "1,000 sorted texts": Shape(1000, "Arrow text", "sorted"),
    "100,000 sorted UUIDs": Shape(100_000, "Arrow UUIDs", "sorted"),
    "dates, with nullable columns and gaps": Shape(1000, "dates", values="Float64", missing=0.1),
}


def lead(times):
    return min(time for tool, time in times.items() if tool != "df.fit") / times["df.fit"]


def print_times(job, times):
    others = [f"{tool} {ms(time)}" for tool, time in times.items() if tool != "df.fit"]
    print_row(job, ms(times["df.fit"]), ", ".join(others), f"{lead(times):.1f}×")


def print_mean(job, leads):
    print_row(
        job, "", f"from {min(leads):.1f}× to {max(leads):.1f}×", f"{geometric_mean(leads):.1f}×"
    )


def regressions():
    relations.race_regressions(4, 1000, 10)
    relations.race_regressions(4, ROWS, 200_000, rounds=2)


def parquet(files=10):
    with TemporaryDirectory() as folder:
        streams.write_file(Path(folder, "0.parquet"), streams.ROWS_PER_FILE)
        for number in range(1, files):
            Path(folder, f"{number}.parquet").hardlink_to(Path(folder, "0.parquet"))
        for key in ("number", "name"):
            readers = zip(["df.fit", "Polars", "DuckDB"], streams.READERS.values(), strict=True)
            times = best_times({tool: partial(read, folder, key) for tool, read in readers}, 3)
            print_times(f"Parquet, {files * streams.ROWS_PER_FILE:,} rows, by {key}", times)


def losses():
    frame = metrics.make(ROWS)
    for groups in (5, 1000):
        frame["a"] = np.random.default_rng(1).integers(0, groups, ROWS)
        for name in ("mean_loss", "tweedie 1", "wis of 3"):
            times = metrics.measure(frame, CASES[name], rounds=5)
            tools = ["df.fit", "Polars", "DuckDB"]
            print_times(f"{name}, {groups:,} groups", dict(zip(tools, times, strict=True)))


def windows():
    for groups in (1000, 200_000):
        calls = everyday.calls(everyday.make(ROWS, groups), window=20)
        del calls["pandas"]
        np.testing.assert_allclose(calls["df.fit"](), calls["Polars"](), atol=1e-6)
        print_times(f"`transform(window=20)`, {groups:,} groups", best_times(calls, rounds=3))


def intervals():
    """Polars gives the means and standard deviations for a t test, which is less than we do."""
    frame = make(Shape(weighted=False, models=2), ROWS)[0]
    losses = [(pl.col(model) - pl.col("y")) ** 2 for model in ("p0", "p1")]

    def t_test(columns, **values):
        rows = to_polars(frame[["a", "y", *columns]]).lazy().select("a", **values)
        sums = [pl.all().mean(), pl.col("tested").std().alias("sd"), pl.len()]
        return rows.group_by("a").agg(sums).sort("a").collect(engine="streaming").to_pandas()

    interval = partial(frame.fit.rmse, "y", "p0", by="a", ci=0.95)
    calls = {"df.fit": interval, "Polars": partial(t_test, ["p0"], tested=losses[0])}
    print_times("`rmse(ci=0.95)`, 1,000 groups", best_times(calls))
    calls = {
        "df.fit": partial(frame.fit.compare, "y", "p0", baseline="p1", by="a"),
        "Polars": partial(t_test, ["p0", "p1"], loss=losses[0], tested=losses[0] - losses[1]),
    }
    print_times("`compare`, 1,000 groups", best_times(calls))


def keys():
    for name, shape in KEYS.items():
        print_times(name, grid.measure(shape, ROWS, with_pandas=False))


def drawn_shapes(seed):
    leads = []
    for name, shape in drawn(seed).items():
        times = grid.measure(shape, ROWS, with_pandas=False)
        print_times(name, times)
        leads.append(lead(times))
    print_mean(f"**sixteen shapes of the seed {seed}**", leads)


def small_frames():
    shapes, leads = list(GRID.values())[::3], []
    for rows in (700, 5000, 30_000, 150_000, 300_000):
        of_size = [lead(grid.measure(shape, rows)) for shape in shapes]
        print_mean(f"{len(shapes)} shapes of {rows:,} rows", of_size)
        leads += of_size
    print_mean("**700 to 300,000 rows**", leads)


def main():
    parts = [regressions, parquet, losses, windows, intervals, keys, drawn_shapes, small_frames]
    names = [part.__name__ for part in parts]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the drawn shapes")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    print_header(f"{ROWS:,} rows unless it says otherwise", "df.fit, ms", "peers, ms", "lead")
    calls = dict(zip(names, parts, strict=True)) | {
        "drawn_shapes": partial(drawn_shapes, args.seed)
    }
    for name in args.only:
        calls[name]()


if __name__ == "__main__":
    main()
