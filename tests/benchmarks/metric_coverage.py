"""How often each metric's 95% interval holds its true value, at 200 rows with normal errors."""

import numpy as np
import pandas as pd

from pandas_fitstats import metrics as made
from tests.benchmarks.timing import print_header, print_row
from tests.reference import POINT_METRICS

ROWS = 200
MADE = [
    made.mase("scale"),
    made.rmsse("scale"),
    made.pinball(0.9),
    made.huber(1.5),
    made.tweedie(1.5),
    made.hit_rate(2),
    made.error_quantile(0.9),
    made.mean_loss(lambda y, p: abs(p - y) ** 1.5, name="mean_loss"),
]


def draw(rng, rows):
    """A model with some bias and too low a slope, so that no metric lies at an end of its range."""
    y = rng.normal(20, 3, rows)
    columns = {"y": y, "p": 0.6 * y + rng.normal(9, 1, rows), "q": y + rng.normal(0, 3, rows)}
    return pd.DataFrame(columns).assign(scale=rng.uniform(1, 2, rows), g=np.arange(rows) // ROWS)


def coverage(groups=4000, population=20_000_000):
    rng = np.random.default_rng(0)
    metrics = [metric for metric in (*POINT_METRICS.values(), *MADE) if metric.interval]
    options = {"metrics": metrics, "baseline": "q", "n_params": 2}
    truth = draw(rng, population).fit.summary("y", "p", **options).set_index("metric")["value"]
    truth[[metric.name for metric in metrics if metric.is_sum]] *= ROWS / population
    result = draw(rng, groups * ROWS).fit.summary("y", "p", by="g", ci=0.95, **options)
    covered = result["metric"].astype(str).map(truth).between(result["ci_low"], result["ci_high"])
    return covered.groupby(result["metric"], observed=True).mean()


if __name__ == "__main__":
    print_header("4,000 groups of 200 rows", "coverage")
    for name, share in coverage().items():
        print_row(name, f"{share:.1%}")
