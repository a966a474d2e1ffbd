"""The speed of ``wis``, ``auc`` and a hub's file, and how often the intervals hold.

Run it with ``python -m tests.benchmarks.forecasts``, or add ``wis``, ``auc``, ``hub``, ``history``
or ``intervals`` for one part.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from pandas_fitstats import metrics as made
from tests.benchmarks.timing import best_times, ms, print_header, print_row

ROWS, GROUPS = 5_000_000, 1000
HUB_LEVELS = [0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99]


def report(case, calls, rounds=5):
    """Check that the peers agree, and then time them all."""
    ours, *theirs = (np.asarray(call(), float) for call in calls.values())
    for values in theirs:
        np.testing.assert_allclose(values, ours, rtol=1e-9)
    ours, *theirs = best_times(calls, rounds).values()
    print_row(case, *map(ms, [ours, *theirs]), f"{min(theirs) / ours:.1f}×")


def with_peers(frame, metric, in_polars, sql, **options):
    import duckdb
    import polars as pl

    def by_polars():
        return in_polars(pl.from_pandas(frame).lazy()).sort("g").collect().to_pandas()["value"]

    connection = duckdb.connect()
    connection.register("frame", frame)
    return {
        "ours": lambda: frame.fit.summary("y", "p", by="g", metrics=metric, **options)["value"],
        "polars": by_polars,
        "duckdb": lambda: connection.sql(f"{sql} group by g order by g").df()["value"],
    }


def wis():
    import polars as pl

    print_header("5,000,000 rows, 1,000 groups", "`wis`, ms", "Polars", "DuckDB", "Ratio")
    rng = np.random.default_rng(0)
    y, error = rng.normal(size=(2, ROWS))
    for levels in ([0.1, 0.5, 0.9], HUB_LEVELS):
        labels = {level: f"q{position}" for position, level in enumerate(levels)}
        columns = {label: y + error + special.ndtri(level) for level, label in labels.items()}
        columns |= {"g": rng.integers(0, GROUPS, ROWS), "y": y, "p": y + error}
        frame, factor = pd.DataFrame(columns, copy=False), 2 / len(levels)
        errors = {level: pl.col("y") - pl.col(label) for level, label in labels.items()}
        loss = pl.sum_horizontal(q * e - e.clip(upper_bound=0) for q, e in errors.items()) * factor
        terms = " + ".join(
            f"{q}::double * (y - {x}) - least(y - {x}, 0)" for q, x in labels.items()
        )
        calls = with_peers(
            frame,
            "wis",
            lambda rows, loss=loss: rows.select("g", value=loss).group_by("g").mean(),
            f"select g, {factor}::double * avg({terms}) as value from frame",
            quantiles=labels,
        )
        report(f"{len(levels)} levels", calls, rounds=3)


def auc():
    import polars as pl

    print_header("5,000,000 rows, 1,000 groups", "`auc`, ms", "Polars", "DuckDB", "Ratio")
    rng = np.random.default_rng(0)
    chance = special.expit(rng.normal(-1, 1, ROWS))
    columns = {"g": rng.integers(0, GROUPS, ROWS), "y": 1 * (rng.random(ROWS) < chance)}
    ones = pl.col("y").sum()
    won = (pl.col("p").rank() * pl.col("y")).sum() - ones * (ones + 1) / 2
    sql = """
        select g, (sum(y * mid_rank) - sum(y) * (sum(y) + 1) / 2) / sum(y) / sum(1 - y) as value
        from (
            select g, y, (rank() over ordered + count(*) over ordered) / 2 as mid_rank
            from frame window ordered as (partition by g order by p)
        )"""
    for case, scores in {
        "Probabilities": chance,
        "Rounded to 0.01": chance.round(2),
        "Scores of both signs": special.logit(chance),
    }.items():
        calls = with_peers(
            pd.DataFrame({**columns, "p": scores}),
            "auc",
            lambda rows: rows.group_by("g").agg(value=won / ones / (pl.len() - ones)),
            sql,
        )
        report(case, calls, rounds=3)


def hub_file(models=10, places=52, weeks=209, horizons=4):
    """Ten million rows, model by model, with the levels of a forecast next to each other."""
    rng = np.random.default_rng(0)
    keys = {
        "model": [f"team_{number}-model" for number in range(models)],
        "week": pd.date_range("2020-01-06", periods=weeks, freq="7D"),
        "location": [f"{number:02}" for number in range(places)],
        "horizon": range(1, horizons + 1),
        "level": HUB_LEVELS,
    }
    hub = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    y = np.tile(rng.lognormal(5, 1, weeks * places * horizons), models)
    medians = (y * rng.lognormal(0, 0.3, len(y)))[:, None]
    quantiles = medians * np.exp(0.3 * special.ndtri(HUB_LEVELS))
    return hub.assign(y=y.repeat(len(HUB_LEVELS)), value=quantiles.ravel())


def hub():
    print_header("10,000,000 rows, 23 levels", "`long`, ms", "`pivot` and the call, ms", "Ratio")
    ids, in_order = ["week", "location", "horizon"], hub_file()

    def ours(rows):
        fit = rows.fit.long("model", ids, quantile="level")
        return fit.summary("y", "value", metrics="wis")["value"]

    def pivoted(rows):
        wide = rows.pivot(index=["model", *ids, "y"], columns="level", values="value").reset_index()
        levels = {level: level for level in HUB_LEVELS}
        return wide.fit.summary("y", 0.5, by="model", metrics="wis", quantiles=levels)["value"]

    for case, arrange in {
        "Model by model": lambda: in_order,
        "Shuffled": lambda: in_order.sample(frac=1, random_state=0, ignore_index=True),
    }.items():
        rows = arrange()
        report(case, {"ours": lambda x=rows: ours(x), "pivot": lambda x=rows: pivoted(x)}, rounds=1)


def history():
    from utilsforecast import losses

    from tests.benchmarks.backtests import MODELS, forecasts

    print_header("10,000 series × 500 days", "`mase(history=)`, ms", "utilsforecast, ms", "Ratio")
    frame = forecasts(10_000, 500).drop(columns="cutoff")
    is_test = frame["ds"] > frame["ds"].max() - pd.Timedelta(days=28)
    train, test = frame.loc[~is_test, ["unique_id", "ds", "y"]], frame[is_test]

    def ours():
        metric = made.mase(history=train, id="unique_id", on="ds", season=7)
        return test.fit.score("y", MODELS, by="unique_id", metric=metric)

    calls = {"ours": ours, "peer": lambda: losses.mase(test, MODELS, 7, train)[MODELS]}
    report("Five models", calls, rounds=2)


def _bands(rng, rows, noise):
    frame = pd.DataFrame({"y": noise(rng, rows), "p": 0.0, "width": rng.uniform(0.7, 1.3, rows)})
    quantiles = {level: f"q{level}" for level in (0.025, 0.1, 0.5, 0.9, 0.975)}
    for level, label in quantiles.items():
        frame[label] = frame["width"] * special.ndtri(level)
    metrics = ["wis", made.coverage(0.8), made.coverage(0.95), made.interval_score(0.8)]
    return frame, {"quantiles": quantiles, "metrics": [*metrics, made.interval_width(0.8)]}


def _outcomes(rng, rows, centre, spread):
    chance = special.expit(rng.normal(centre, spread, rows))
    frame = pd.DataFrame({"y": rng.random(rows) < chance, "p": chance})
    return frame, {"metrics": ["auc", "brier", "log_loss"]}


CASES = {
    "Normal errors": lambda *size: _bands(*size, lambda rng, rows: rng.normal(size=rows)),
    "Skewed errors": lambda *size: _bands(*size, lambda rng, rows: rng.exponential(size=rows) - 1),
    "Half are 1s": lambda *size: _outcomes(*size, 0, 1.5),
    "Half are 1s, AUC 0.95": lambda *size: _outcomes(*size, 0, 4),
    "A tenth are 1s": lambda *size: _outcomes(*size, -2.6, 1.1),
}


def shares_covered(case, groups=4000, population=4_000_000, rows=200):
    """Give for each metric the share of its 95% intervals that hold its true value."""
    rng = np.random.default_rng(0)
    everyone, options = CASES[case](rng, population)
    truth = everyone.fit.summary("y", "p", **options).set_index("metric")["value"]
    sample, _ = CASES[case](rng, groups * rows)
    result = sample.fit.summary("y", "p", by=sample.index // rows, ci=0.95, **options)
    covered = result["metric"].astype(str).map(truth).between(result["ci_low"], result["ci_high"])
    return covered.groupby(result["metric"], observed=True).mean()


def intervals():
    print_header("4,000 groups of 200 rows", "Metric", "Coverage")
    for case in CASES:
        for name, share in shares_covered(case).items():
            print_row(case, name, f"{share:.1%}")


if __name__ == "__main__":
    for part in (wis, auc, hub, history, intervals):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
