"""How often 95% intervals hold the true value, how wide they are, and how often tests are right."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401
from docs.examples.flights import load_flights
from tests.benchmarks.timing import print_header, print_row

GROUPS = 2000
# The signal and every simulated error have variance 1, so these hold in each case.
TRUTH = [0.5, 0.5**0.5, 1.0]
UNEQUAL = [2, 3, 5, 8, 12, 17, 23, 30, 40, 60]

_AT_EVERY_SIZE = {
    "normal errors": {},
    "t(5) errors": {"errors": "t"},
    "lognormal errors": {"errors": "lognormal"},
    "unequal variance": {"errors": "unequal"},
    "lognormal weights": {"weighted": True},
    "flights": {"errors": "flights"},
}
CASES = {
    **_AT_EVERY_SIZE,
    "ρ = 0.7, ten clusters": {"errors": "serial", "clusters": [20] * 10},
    "ρ = 0.7, five clusters": {"errors": "serial", "clusters": [40] * 5},
    "ρ = 0.7, ten clusters of 2 to 60 rows": {"errors": "serial", "clusters": UNEQUAL},
    "ρ = 0.7, not clustered": {"errors": "serial"},
    **{
        f"{rows} rows, {name}": {"rows": rows, **options}
        for rows in (30, 10)
        for name, options in _AT_EVERY_SIZE.items()
    },
    "6 rows, normal errors": {"rows": 6},
}


class Outcome(NamedTuple):
    coverage: list[float]  # of R², r and RMSE
    widths: list[float]  # of r's interval over Fisher's, in z: the median and the 90th percentile
    false_alarms: float  # the share of groups in which compare has p < 0.05
    power: float  # the same where the errors of one model are twice as large


@cache
def delays():
    """Give the flights' actual and predicted delays, and their true scores."""
    y, p = load_flights()[["arr_delay", "carried"]].dropna().to_numpy().T
    mse = np.mean((p - y) ** 2)
    return y, p, [1 - mse / y.var(), np.corrcoef(y, p)[0, 1], mse**0.5]


def noise(rng, errors, shape):
    if errors == "t":
        return rng.standard_t(5, shape) * 0.6**0.5
    if errors == "lognormal":
        return (rng.lognormal(size=shape) - np.e**0.5) / (np.e**2 - np.e) ** 0.5
    if errors == "flights":
        y, p, _ = delays()
        return rng.choice(p - y, shape)
    values = rng.normal(size=shape)
    for i in range(1, shape[1] if errors == "serial" else 0):
        values[:, i] = 0.7 * values[:, i - 1] + 0.51**0.5 * values[:, i]
    return values


def simulate(seed, rows=200, errors="normal", weighted=False, clusters=None, groups=GROUPS):
    rng, shape = np.random.default_rng(seed), (groups, rows)
    p = noise(rng, errors if errors == "serial" else "normal", shape)
    spread = abs(p) if errors == "unequal" else 1
    y, truth = p + spread * noise(rng, errors, shape), TRUTH
    if errors == "flights":
        *population, truth = delays()
        y, p = np.array(population)[:, rng.integers(len(population[0]), size=shape)]
    columns = {"g": np.arange(groups)[:, None], "y": y, "p": p, "w": rng.lognormal(size=shape)}
    columns |= {name: y + spread * noise(rng, errors, shape) for name in "ab"}  # equally good
    columns["c"] = np.repeat(range(len(clusters)), clusters) if clusters else 0
    frame = pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})

    options = {
        "by": "g",
        "weights": "w" if weighted else None,
        "cluster": "c" if clusters else None,
    }
    result = frame.fit.summary("y", "p", ci=0.95, **options)
    result = result.assign(truth=truth * groups).dropna(subset="ci_low")
    covered = result["truth"].between(result["ci_low"], result["ci_high"])
    z = np.arctanh(result.loc[result["metric"] == "pearson", ["ci_low", "ci_high"]])
    widths = (z["ci_high"] - z["ci_low"]) / (2 * 1.96 / (rows - 3) ** 0.5)
    models = {"equal": frame["a"], "worse": 2 * frame["a"] - frame["y"]}
    tests = frame.fit.compare("y", models, baseline="b", **options).dropna(subset="p_value")
    found = (tests["p_value"] < 0.05).groupby(tests["predicted"], observed=True).mean()
    return Outcome(
        covered.groupby(result["metric"], observed=True).mean().tolist(),
        widths.quantile([0.5, 0.9]).tolist(),
        found["equal"],
        found["worse"],
    )


def main():
    names = "R²", "r", "RMSE", "median width", "wide", "false alarms", "power"
    print_header("2,000 groups of 200 rows", *names)
    for seed, (name, options) in enumerate(CASES.items()):
        coverage, widths, false_alarms, power = simulate(seed, **options)
        shares = [f"{share:.1%}" for share in coverage]
        multiples = [f"{width:.1f}×" for width in widths]
        print_row(name, *shares, *multiples, f"{false_alarms:.1%}", f"{power:.0%}")


if __name__ == "__main__":
    main()
