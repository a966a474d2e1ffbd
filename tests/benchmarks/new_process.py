"""Ten different calls in a new process, as in a new notebook. Each tool's import is counted."""

import compileall
import importlib
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.benchmarks.timing import ms, print_header, print_row

TOOLS = ["pandas_fitstats", "polars", "duckdb"]

# Keys, models, whether it is weighted, and whether it is a summary or R² alone.
MIXES = {
    "sales by shop, product and week": [
        ([], ["old"], False, False),
        ([], ["old", "new", "small"], True, True),
        (["shop"], ["old"], False, False),
        (["shop"], ["old", "new"], True, True),
        (["chain"], ["small"], False, True),
        (["horizon"], ["new"], False, False),
        (["horizon", "chain"], ["new"], True, True),
        (["product"], ["new"], True, False),
        (["week"], ["old", "new"], False, True),
        (["shop", "horizon"], ["small"], False, False),
    ],
    "one model, drilling down": [
        (keys, ["new"], weighted, True)
        for keys in ([], ["chain"], ["week"], ["chain", "week"], ["customer"])
        for weighted in (False, True)
    ],
}


def make(rows):
    rng = np.random.default_rng(1)
    y, shop = rng.negative_binomial(4, 0.1, rows), rng.integers(0, 500, rows)
    keys = {
        "shop": pd.array([f"shop {i}" for i in range(500)], "string[pyarrow]").take(shop),
        "chain": pd.Categorical.from_codes(shop % 6, list("ABCDEF")),
        "horizon": rng.geometric(0.2, rows),
        "product": 10**12 + 7919 * rng.integers(0, 2000, rows) ** 2,
        "week": np.datetime64("2024-01-01", "us") + np.arange(rows) * 104 // rows * 604_800 * 10**6,
        "customer": rng.integers(0, rows // 200, rows),
    }
    models = {name: y + rng.normal(0, 5, rows) for name in ("old", "new", "small")}
    frame = pd.DataFrame(keys | models).assign(y=y, w=rng.lognormal(size=rows))
    return frame.astype({"small": "float32"})


def in_this_process(tool, mix, rows):
    frame, start = make(rows), time.perf_counter()
    importlib.import_module(tool)
    if tool != "pandas_fitstats":
        importing = time.perf_counter() - start
        peers = importlib.import_module("tests.benchmarks.peers")
        start = time.perf_counter() - importing
    for by, models, weighted, summary in MIXES[mix]:
        if tool == "pandas_fitstats":
            method = frame.fit.summary if summary else frame.fit.r2
            method("y", models, by=by, weights="w" if weighted else None)
        else:
            peer = peers.polars if tool == "polars" else peers.duckdb_arrow
            peer(frame[[*by, "y", "w", *models]], peers.Job(by, models, weighted, summary))
    return time.perf_counter() - start


def in_a_new_process(tool, mix, rows, cache):
    command = [sys.executable, "-m", __spec__.name, tool, mix, str(rows)]
    return float(
        subprocess.check_output(command, env=os.environ | {"PANDAS_FITSTATS_CACHE": cache})
    )


def main(sizes=(10**6, 10**7)):
    # An installer does this, as it did for the peers. A checkout may have no bytecode.
    compileall.compile_dir(find_spec(TOOLS[0]).submodule_search_locations[0], quiet=1)
    with TemporaryDirectory() as cache:
        first = in_a_new_process(TOOLS[0], next(iter(MIXES)), 10**6, cache)
        print(f"With an empty cache, on a million rows: {first:.1f} s")
        print_header("Ten calls, ms", "rows", "df.fit", "Polars", "DuckDB", "speed-up")
        for mix in MIXES:
            for rows in sizes:
                runs = [[in_a_new_process(x, mix, rows, cache) for x in TOOLS] for _ in range(2)]
                ours, *peers = np.min(runs, axis=0)
                print_row(mix, f"{rows:,}", *map(ms, (ours, *peers)), f"{min(peers) / ours:.1f}×")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(in_this_process(sys.argv[1], sys.argv[2], int(sys.argv[3])))
    else:
        main()
