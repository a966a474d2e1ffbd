"""One call of each method beyond the summary as the first of a new process, beside Polars.

Each tool's import is counted. The shape is drawn from the seed that is given, so that no code
was tuned to it: ``python -m tests.benchmarks.first_calls 7``.
"""

import compileall
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.timing import ms, print_header, print_row

LEVELS = {0.1: "low", 0.5: "p", 0.9: "high"}
X = ["p", "a", "b"]
ROUNDS = 3


def make(seed):
    rng = np.random.default_rng(seed)
    rows, groups = int(rng.integers(3, 9)) * 1_000_000, int(10 ** rng.uniform(1, 4))
    names = pd.array([f"shop {number}" for number in range(groups)], "str")
    frame = pd.DataFrame({"shop": names.take(rng.integers(0, groups, rows))})
    frame["a"], frame["b"] = rng.normal(size=(2, rows))
    frame["p"] = rng.gamma(4, 10, rows)
    frame["y"] = frame["p"] + frame["a"] + rng.normal(0, 5, rows)
    frame["low"], frame["high"] = frame["p"] - 6, frame["p"] + 6
    frame["event"] = (frame["y"] > 50).astype(float)
    return frame, groups


def our_calls(frame):
    from pandas_fitstats import metrics

    fit = frame.groupby("shop").fit
    bands = {"metrics": ["wis", metrics.coverage(0.8)], "quantiles": LEVELS}
    return {
        "score": lambda: fit.score("y", "p", metric="wape"),
        "transform": lambda: fit.transform("y", "p", metric="pearson"),
        "transform, window": lambda: fit.transform("y", "p", metric="pearson", window=30),
        "corr": lambda: fit.corr(["y", *X], wide=True),
        "ols": lambda: fit.ols("y", X),
        "residuals": lambda: fit.residuals("y", X),
        "wis and coverage": lambda: fit.summary("y", "p", **bands),
        "auc": lambda: fit.score("event", "p", metric="auc"),
    }


def polars_calls(frame):
    import polars as pl

    y, p, event = pl.col("y"), pl.col("p"), pl.col("event")

    def rows(*columns):
        return pl.from_pandas(frame[["shop", *columns]], nan_to_null=False).lazy()

    def by_shop(columns, **scores):
        return rows(*columns).group_by("shop").agg(**scores).sort("shop").collect().to_pandas()

    def on_rows(columns, score):
        return rows(*columns).select(score.over("shop")).collect().to_pandas()

    def regression(**options):
        import polars_ds

        return polars_ds.lin_reg(*X, target="y", add_bias=True, **options)

    def pinball(level, name):
        return pl.max_horizontal(level * (y - pl.col(name)), (level - 1) * (y - pl.col(name)))

    ones, variables = event.sum(), ["y", *X]
    wins = (p.rank() * event).sum() - ones * (ones + 1) / 2
    pairs = {a + b: pl.corr(a, b) for a in variables for b in variables if a < b}
    return {
        "score": lambda: by_shop(["y", "p"], wape=(p - y).abs().sum() / y.abs().sum()),
        "transform": lambda: on_rows(["y", "p"], pl.corr(y, p)),
        "transform, window": lambda: on_rows(["y", "p"], pl.rolling_corr(y, p, window_size=30)),
        "corr": lambda: by_shop(variables, **pairs),
        "ols": lambda: by_shop(variables, fit=regression()),
        "residuals": lambda: on_rows(variables, regression(return_pred=True).struct["resid"]),
        "wis and coverage": lambda: by_shop(
            ["y", *LEVELS.values()],
            wis=sum(pinball(*level) for level in LEVELS.items()).mean() * 2 / len(LEVELS),
            coverage=y.is_between("low", "high").mean(),
        ),
        "auc": lambda: by_shop(["event", "p"], auc=wins / ones / (pl.len() - ones)),
    }


def time_here(seed, tool, name):
    frame, _ = make(int(seed))
    start = time.perf_counter()
    (our_calls if tool == "df.fit" else polars_calls)(frame)[name]()
    print(time.perf_counter() - start)


def main(seed):
    compileall.compile_dir(Path(__file__).parents[2] / "pandas_fitstats", quiet=1)
    frame, groups = make(int(seed))
    calls = our_calls(frame)
    calls["score"]()  # fills the cache of compiled code
    print_header(f"{len(frame):,} rows, {groups:,} groups of text, ms", "df.fit", "Polars", "lead")
    for name in calls:
        best = {"df.fit": np.inf, "Polars": np.inf}
        for tool in list(best) * ROUNDS:
            command = [sys.executable, "-m", __spec__.name, seed, tool, name]
            best[tool] = min(best[tool], float(subprocess.check_output(command)))
        print_row(name, *map(ms, best.values()), f"{best['Polars'] / best['df.fit']:.1f}×")


if __name__ == "__main__":
    arguments = sys.argv[1:] or ["0"]
    (main if len(arguments) == 1 else time_here)(*arguments)
