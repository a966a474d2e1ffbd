"""The same metrics in other tools, in their fastest form: raw sums, with no care for rounding.

Each gives a wide pandas frame, sorted by key, with a column such as ``r2_p0`` per metric and model.
"""

from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import r2_score, root_mean_squared_error

_DUCKDB = duckdb.connect()
POLARS_ENGINES = ("in-memory", "streaming")


class Job(NamedTuple):
    by: list
    models: list
    weighted: bool = True
    summary: bool = True  # else R² alone
    has_missing: bool = False  # then in y alone

    @property
    def keys(self):
        return [getattr(key, "key", key) for key in self.by]

    @property
    def daily(self):
        return any(isinstance(key, pd.Grouper) for key in self.by)


def products(column, job):
    """Give the products to sum, from whatever ``column(name)`` gives that can multiply."""
    y = column("y")
    w = column("w") if job.weighted else None
    wy = y if w is None else w * y
    terms = {"y": wy, "yy": wy * y} | ({} if w is None else {"w": w})
    for model in job.models:
        p = column(model)
        if job.summary:
            wp = p if w is None else w * p
            terms |= {model: wp, f"pp_{model}": wp * p, f"yp_{model}": wy * p}
        else:
            e = p - y
            terms[f"ee_{model}"] = e * e if w is None else w * e * e
    return terms


def metrics(sums, job):
    """Finish from a pandas frame of those sums, in which w is the weight or the count."""

    def of(name):
        return sums[name].to_numpy(float)

    w, y, yy = of("w"), of("y"), of("yy")
    result = {key: sums[key] for key in job.keys}
    with np.errstate(all="ignore"):
        syy = yy - y * y / w
        for model in job.models:
            if not job.summary:
                result[f"r2_{model}"] = 1 - of(f"ee_{model}") / syy
                continue
            p, pp, yp = of(model), of(f"pp_{model}"), of(f"yp_{model}")
            sse = yy - 2 * yp + pp
            result[f"r2_{model}"] = 1 - sse / syy
            result[f"pearson_{model}"] = (yp - y * p / w) / np.sqrt(syy * (pp - p * p / w))
            result[f"rmse_{model}"] = np.sqrt(sse / w)
    return pd.DataFrame(result, copy=False)


def polars_sums(frame, job):
    query = frame.lazy()
    if job.has_missing:
        query = query.filter(pl.col("y").is_not_nan())
    keys = [pl.col(key).dt.truncate("1d") if job.daily else pl.col(key) for key in job.keys]
    query = query.select(*keys, **products(lambda name: pl.col(name).cast(pl.Float64), job))
    sums = [pl.all().sum()] + ([] if job.weighted else [pl.len().alias("w")])
    return query.group_by(job.keys).agg(sums).sort(job.keys) if keys else query.select(sums)


def polars_native(frame, job):
    return metrics(polars_sums(frame, job).collect().to_pandas(), job)


def to_polars(frame):
    return pl.from_pandas(frame, nan_to_null=False)


def polars(frame, job):
    return polars_native(to_polars(frame), job)


class _Sql(str):
    def __mul__(self, other):
        return _Sql(f"({self} * {other})")

    def __sub__(self, other):
        return _Sql(f"({self} - {other})")


def duckdb_sql(frame, job):
    """``frame`` is a pandas frame, or an Arrow table, which DuckDB reads faster for some types."""
    terms = products(lambda name: _Sql(f"{name}::DOUBLE"), job)
    keys = [f"date_trunc('day', {key}) AS {key}" if job.daily else key for key in job.keys]
    sums = [f"sum({term}) AS {name}" for name, term in terms.items()]
    sums += [] if job.weighted else ["count(*) AS w"]
    query = f"SELECT {', '.join(keys + sums)} FROM frame"
    query += " WHERE y IS NOT NULL" if job.has_missing else ""
    query += f" GROUP BY ALL ORDER BY {', '.join(job.keys)}" if keys else ""
    return metrics(_DUCKDB.sql(query).df(), job)


def duckdb_arrow(frame, job):
    import pyarrow

    return duckdb_sql(pyarrow.Table.from_pandas(frame, preserve_index=False), job)


def pandas_sums(frame, job):
    if job.has_missing:
        frame = frame[frame["y"].notna()]
    terms = products(lambda name: frame[name].astype(float), job)
    if not job.by:
        return pd.DataFrame(
            [{"w": len(frame)} | {k: x.sum(skipna=False) for k, x in terms.items()}]
        )
    keys = [frame[key].dt.floor("D") if job.daily else frame[key] for key in job.keys]
    grouped = pd.DataFrame(terms, copy=False).groupby(keys, observed=True)
    return (grouped.sum() if job.weighted else grouped.sum().assign(w=grouped.size())).reset_index()


def pandas_by_hand(frame, job):
    return metrics(pandas_sums(frame, job), job)


def groupby_apply(frame, job):
    def score(rows):
        y, result = rows["y"], {}
        w = rows["w"] if job.weighted else None
        for model in job.models:
            result[f"r2_{model}"] = r2_score(y, rows[model], sample_weight=w)
            if job.summary:
                cov = np.cov(y, rows[model], aweights=w)
                result[f"pearson_{model}"] = cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])
                result[f"rmse_{model}"] = root_mean_squared_error(y, rows[model], sample_weight=w)
        return pd.Series(result)

    frame = frame.dropna(subset="y") if job.has_missing else frame
    if not job.by:
        return score(frame).to_frame().T
    columns = ["y", *job.models] + ["w"] * job.weighted
    return frame.groupby(job.by, observed=True)[columns].apply(score).reset_index()


def assert_agree(ours, theirs):
    """Compare where there are enough rows for raw sums to be good to six digits."""
    for (model, metric), rows in ours[ours["n"] > 0].groupby(
        ["predicted", "metric"], observed=True
    ):
        sound = (rows["n"] > 3).to_numpy()
        expected = theirs[f"{metric}_{model}"].to_numpy()[sound]
        np.testing.assert_allclose(rows["value"][sound], expected, rtol=1e-6, atol=1e-6)
