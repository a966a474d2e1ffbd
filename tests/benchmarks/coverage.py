"""How often 95% intervals hold the true value, and how often compare raises a false alarm."""

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401
from tests.benchmarks.timing import print_header, print_row

GROUPS = 2000
# The signal and every error have variance 1, so these hold in each case.
TRUTH = {"r2": 0.5, "pearson": 0.5**0.5, "rmse": 1.0}
UNEQUAL = [2, 3, 5, 8, 12, 17, 23, 30, 40, 60]

CASES = {
    "normal errors": {},
    "t(5) errors": {"errors": "t"},
    "unequal variance": {"errors": "unequal"},
    "lognormal weights": {"weighted": True},
    "ρ = 0.7, ten clusters": {"errors": "serial", "clusters": [20] * 10},
    "ρ = 0.7, five clusters": {"errors": "serial", "clusters": [40] * 5},
    "ρ = 0.7, ten clusters of 2 to 60 rows": {"errors": "serial", "clusters": UNEQUAL},
    "ρ = 0.7, not clustered": {"errors": "serial"},
    **{
        f"{rows} rows, {name}": {"rows": rows, **options}
        for rows in (30, 10)
        for name, options in {
            "normal errors": {},
            "t(5) errors": {"errors": "t"},
            "unequal variance": {"errors": "unequal"},
            "lognormal weights": {"weighted": True},
        }.items()
    },
}


def simulate(seed, rows=200, errors="normal", weighted=False, clusters=None, groups=GROUPS):
    """Give the coverage of each metric, and the share of groups in which compare has p < 0.05."""
    rng, shape = np.random.default_rng(seed), (groups, rows)

    def noise():
        values = rng.standard_t(5, shape) * 0.6**0.5 if errors == "t" else rng.normal(size=shape)
        for i in range(1, rows if errors == "serial" else 0):
            values[:, i] = 0.7 * values[:, i - 1] + 0.51**0.5 * values[:, i]
        return values

    signal = noise() if errors == "serial" else rng.normal(size=shape)
    spread = abs(signal) if errors == "unequal" else 1
    y = signal + spread * noise()
    columns = {"g": np.arange(groups)[:, None], "y": y, "p": signal, "w": rng.lognormal(size=shape)}
    columns |= {"a": y + spread * noise(), "b": y + spread * noise()}  # two equally good models
    columns["c"] = np.repeat(range(len(clusters)), clusters) if clusters else 0
    frame = pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})

    options = {
        "by": "g",
        "weights": "w" if weighted else None,
        "cluster": "c" if clusters else None,
    }
    result = frame.fit.summary("y", "p", ci=0.95, **options).dropna(subset="ci_low")
    truth = result["metric"].astype(str).map(TRUTH)
    covered = truth.between(result["ci_low"], result["ci_high"]).groupby(
        result["metric"], observed=True
    )
    p_values = frame.fit.compare("y", "a", baseline="b", **options)["p_value"].dropna()
    return covered.mean().tolist(), (p_values < 0.05).mean()


def main():
    print_header("2,000 groups of 200 rows", "R²", "r", "RMSE", "false alarms")
    for seed, (name, options) in enumerate(CASES.items()):
        coverage, false_alarms = simulate(seed, **options)
        print_row(name, *(f"{share:.1%}" for share in [*coverage, false_alarms]))


if __name__ == "__main__":
    main()
