"""Models, memory and growth, each in a process of its own. It needs Linux and 8 GB of memory."""

import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pandas_fitstats
from tests.benchmarks.shapes import GRID, Shape, make
from tests.benchmarks.timing import best_times, ms, print_header, print_row

CALL = {"actual": "y", "predicted": "p0", "by": "a", "weights": "w"}


def megabytes(field):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
    )


def importing():
    code = "import pandas, timeit; print(timeit.timeit('import pandas_fitstats', number=1))"
    best = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print_row("import, after pandas", f"{ms(best)} ms")


def models():
    """Many models, also with the odd values that must not change their cost."""
    frame, _, names = make(Shape(models=300), 500_000)
    infinite = frame.assign(p7=frame["p7"].mask(frame.index == 5, np.inf))
    constant = frame.assign(y=frame["y"].mask(frame["a"] == 3, 1.0))
    cases = {"ten": (frame, names[:10]), "300": (frame, names)}
    cases |= {"one infinity": (infinite, names), "one constant group": (constant, names)}
    times = best_times(
        {k: partial(x.fit.summary, **CALL | {"predicted": own}) for k, (x, own) in cases.items()}, 3
    )
    print_row(
        "time per model at 300 models against ten", f"{times['300'] / times['ten'] / 30:.2f}×"
    )
    for name in ("one infinity", "one constant group"):
        print_row(f"300 models with {name}", f"{times[name] / times['300']:.2f}× the time")


def tiny_value():
    frame = make(Shape(), 5_000_000)[0].assign(y=1.0)
    tiny = frame.assign(p0=frame["p0"].mask(frame.index == 5, 1e-70))
    plain, odd = best_times(
        {i: partial(x.fit.summary, **CALL) for i, x in enumerate([frame, tiny])}
    ).values()
    print_row("constant groups with one prediction of 1e-70", f"{odd / plain:.2f}× the time")


def extra_memory(case):
    frame = make(GRID[case], 10_000_000)[0]
    frame[:600_000].fit.summary(**CALL)
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before = megabytes("VmRSS")
    frame.fit.summary(**CALL)
    extra, columns = max(megabytes("VmHWM") - before, 0), frame.memory_usage().sum() / 1e6
    print_row(
        f"extra memory at 10M rows, {case}", f"{extra:.0f} MB, {extra / columns:.0%} of the columns"
    )


def growth():
    frames = {rows: make(Shape(), rows)[0] for rows in (10**7, 10**8)}
    times = best_times({rows: partial(frame.fit.summary, **CALL) for rows, frame in frames.items()})
    print_row("time per row at 100M rows against 10M", f"{times[10**8] / times[10**7] / 10:.2f}×")


def chunks(millions):
    source = (make(Shape(), 1_000_000, seed)[0] for seed in range(millions))
    result = pandas_fitstats.from_chunks(source).summary(**CALL)
    assert result["n"].sum() == 3 * millions * 10**6
    print_row(
        f"peak of the process, from_chunks on {millions}M rows", f"{megabytes('VmHWM'):.0f} MB"
    )


def parquet():
    import dask.dataframe as dd

    import pandas_fitstats.dask  # noqa: F401
    from tests.benchmarks import peers

    job = peers.Job(["a"], ["p0"])
    with TemporaryDirectory() as folder:
        for part in range(20):
            make(Shape(models=3), 2_000_000, part)[0].to_parquet(f"{folder}/{part}.parquet")
        ddf = dd.read_parquet(folder)

        def by_hand():
            terms = peers.products(ddf.__getitem__, job)
            sums = ddf[["a"]].assign(**terms).groupby("a").sum().compute()
            return peers.metrics(sums.sort_index().reset_index(), job)

        calls = {
            "ours": lambda: ddf.fit.summary(**CALL).compute(),
            "by hand": by_hand,
            "read": lambda: ddf[["y", "p0", "w", "a"]].map_partitions(len).compute(),
        }
        peers.assert_agree(calls["ours"](), by_hand())
        own, hand, read = best_times(calls).values()
    print_row("ddf.fit on 40M rows of Parquet", f"{ms(own)} ms")
    print_row("a Dask groupby of raw sums on them", f"{ms(hand)} ms, {hand / own:.1f}× as long")
    print_row("only reading their columns", f"{ms(read)} ms; ddf.fit takes {own / read:.2f}× that")


if __name__ == "__main__":
    cases = ["1,000 integer keys (base)", "Arrow UUIDs"]
    steps = [
        importing,
        models,
        tiny_value,
        *(partial(extra_memory, case) for case in cases),
        growth,
        partial(chunks, 20),
        partial(chunks, 200),
        parquet,
    ]
    print_header("", "measured")
    for step in steps:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(step).result()
