"""df.fit against Polars, DuckDB and pandas on every shape, from pandas frame to pandas frame."""

import argparse
import os
from functools import partial
from statistics import geometric_mean

import numpy as np

import pandas_fitstats  # noqa: F401
from pandas_fitstats.support.threads import in_threads, thread_count
from tests.benchmarks import peers
from tests.benchmarks.shapes import GRID, MIXED, drawn, make
from tests.benchmarks.timing import best_against, best_times, ms, print_header, print_row


def ours(frame, shape, by, models):
    options = {"weights": "w" if shape.weighted else None}
    if shape.through_groupby:
        return getattr(frame.groupby(by).fit, shape.method)("y", models, **options)
    return getattr(frame.fit, shape.method)("y", models, by=by, **options)


def measure(shape, rows, context=False, with_pandas=True):
    """Check that all tools agree, then give their times. On many rows, pandas is the slowest."""
    frame, by, models = make(shape, rows)
    job = peers.Job(by, models, shape.weighted, shape.method == "summary", shape.missing > 0)
    calls = {
        "df.fit": partial(ours, frame, shape, by, models),
        "Polars": partial(peers.polars, frame, job),
        "DuckDB": partial(peers.duckdb_sql, frame, job),
        "DuckDB on Arrow": partial(peers.duckdb_arrow, frame, job),
    }
    if with_pandas:
        calls["pandas"] = partial(peers.pandas_by_hand, frame, job)
    peer_names = [name for name in calls if name != "df.fit"]
    if context:
        calls["native"] = partial(peers.polars_native, peers.to_polars(frame), job)
    result = calls["df.fit"]()
    for name in calls.keys() - {"df.fit"}:
        peers.assert_agree(result, calls[name]())
    if context:
        parts = np.array_split(np.ones(frame.memory_usage().sum() // 8), thread_count())
        calls["read"] = partial(in_threads, np.max, parts)
    competitors = {name: calls.pop(name) for name in peer_names}
    times = best_against(calls, competitors, rounds=4)
    times["DuckDB"] = min(times["DuckDB"], times.pop("DuckDB on Arrow"))
    if context and shape.groups <= 1000:
        apply = {"apply": partial(peers.groupby_apply, frame, job)}
        times |= best_times(apply, rounds=1, at_least=0)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000])
    parser.add_argument(
        "--only", nargs="+", default=[""], help="cases whose name holds any of these"
    )
    parser.add_argument("--mixed", action="store_true", help="the cases that change several things")
    parser.add_argument("--draw", type=int, metavar="SEED", help="cases drawn at random")
    parser.add_argument("--numpy", action="store_true", help="without Numba, against pandas alone")
    parser.add_argument("--context", action="store_true", help="add three times that are not peers")
    args = parser.parse_args()
    if args.numpy:
        os.environ["PANDAS_FITSTATS_ENGINE"] = "numpy"
    competitors = ["pandas"] if args.numpy else ["Polars", "DuckDB", "pandas"]
    context = {"native": "Polars, own frame", "apply": "groupby.apply", "read": "read only"}
    context = context if args.context else {}

    cases = MIXED if args.mixed else GRID if args.draw is None else drawn(args.draw)

    for rows in args.rows:
        print_header(f"{rows:,} rows, ms", "df.fit", *competitors, "speed-up", *context.values())
        ratios = {}
        for name, shape in cases.items():
            if any(part in name for part in args.only):
                times = measure(shape, rows, args.context)
                ratios[name] = (
                    min(times[competitor] for competitor in competitors) / times["df.fit"]
                )
                timed = [ms(times[tool]) for tool in ["df.fit", *competitors]]
                beside = [ms(times[tool]) if tool in times else "" for tool in context]
                print_row(name, *timed, f"{ratios[name]:.1f}×", *beside)
        worst = min(ratios, key=ratios.get)
        mean = geometric_mean(ratios.values())
        print(f"\nGeometric mean {mean:.1f}×, lowest {ratios[worst]:.2f}× ({worst}).")


if __name__ == "__main__":
    main()
