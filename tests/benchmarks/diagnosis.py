"""How often slices is right on simulated data, and how fast it is.

Name some of errors, times, baselines, metrics, peer and scale to run only those. The peer
comes with ``pip install sliceline``, and is left out if it is absent.
"""

import sys
import tracemalloc
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import signal, stats

from pandas_fitstats import metrics
from tests.benchmarks.timing import best_times, ms, print_header, print_row

FEATURES = ["shop", "kind", "rare", "price", "age", "day"]
DAYS = 100
LEVELS = (0.1, 0.9)
QUANTILES = dict(zip(LEVELS, ["{model}-lo", "{model}-hi"], strict=True))

CASES = {
    "normal errors": {},
    "t(3) errors": {"errors": "t"},
    "lognormal errors": {"errors": "lognormal"},
    "lognormal weights": {"weighted": True},
    "t(3) errors, lognormal weights": {"errors": "t", "weighted": True},
    "errors shared within a day": {"daily": "shift"},
    "a lognormal scale for each day": {"daily": "scale"},
}
# Each of these has dates as its clusters, or times as its index.
IN_TIME = {
    "unrelated days": {"daily": "shift", "related": 0},
    "days related by 0.6": {"daily": "shift", "related": 0.6},
    "days related by 0.9": {"daily": "shift", "related": 0.9},
    "daily scales related by 0.6": {"daily": "scale", "related": 0.6},
    "rows related by 0.6": {"related": 0.6},
    "rows related by 0.95": {"related": 0.95},
}
# The model's errors are normal, and the baseline's have the same mean square.
OTHER_TAILS = {
    "a baseline with t(3) errors": {"baseline_errors": "t"},
    "a baseline with lognormal errors": {"baseline_errors": "lognormal"},
    "a baseline with rare bad days": {"baseline_errors": "bad days"},
}
BY_METRIC = {
    "wape, products of very different sizes": {"metric": "wape"},
    "wape, with t(3) errors": {"metric": "wape", "errors": "t"},
    "bias": {"metric": "bias"},
    "bias, lognormal errors": {"metric": "bias", "errors": "lognormal"},
    "bias, days related by 0.6": {"metric": "bias", "daily": "shift", "related": 0.6},
    "relative_bias": {"metric": "relative_bias"},
    "coverage(0.8)": {"metric": "coverage"},
    "coverage(0.8), errors shared within a day": {"metric": "coverage", "daily": "shift"},
}
ROOT_MEAN_SQUARE = {"t": np.sqrt(3), "lognormal": np.e}


def draws(rng, kind, size):
    if kind == "t":
        return rng.standard_t(3, size)
    return rng.lognormal(size=size) if kind == "lognormal" else rng.normal(size=size)


def autoregression(rng, size, rho):
    """Give a series of variance 1, whose neighbours have this correlation."""
    shocks = rng.normal(size=size)
    if not rho:
        return shocks
    shocks[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


def simulated(
    rng, rows, errors="normal", weighted=False, daily=None, related=None, baseline_errors=None
):
    """Give a frame of two equally good models whose errors ignore the features, and its options."""
    day = rng.integers(0, DAYS, rows)
    rows_are_times = related is not None and not daily

    def noise():
        if rows_are_times:
            return autoregression(rng, rows, related)
        values = draws(rng, errors, rows)
        if daily == "shift":
            return values + autoregression(rng, DAYS, related)[day]
        return values * np.exp(autoregression(rng, DAYS, related) / 2)[day] if daily else values

    frame = pd.DataFrame(
        {
            "shop": pd.Categorical.from_codes(rng.integers(0, 7, rows), list("abcdefg")),
            "kind": pd.Categorical.from_codes(rng.integers(0, 4, rows), list("wxyz")),
            "rare": rng.random(rows) < 0.02,
            "price": rng.lognormal(size=rows),
            "age": rng.normal(size=rows),
            "day": np.sort(day) if rows_are_times else day,
            "w": rng.lognormal(size=rows),
            "y": 0.0,
            "p": noise(),
            "q": noise(),
        }
    )
    options = {"weights": "w" if weighted else None, "cluster": "day" if daily else None}
    if baseline_errors == "bad days":
        frame["q"] *= rng.lognormal(-0.49, 0.7, DAYS)[day]
        options["cluster"] = "day"
    elif baseline_errors:
        frame["q"] = draws(rng, baseline_errors, rows) / ROOT_MEAN_SQUARE[baseline_errors]
    if rows_are_times:
        frame.index = pd.date_range("2024-01-01", periods=rows, freq="h")
    elif related is not None:
        frame["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
        options["cluster"] = "date"
    return frame, options


def demand(frame, growth=1):
    """Give a demand that runs over orders of magnitude, and errors that grow as a power of it."""
    actual = 100 * frame["price"] ** 1.5
    spread = 20 * (actual / 100) ** growth
    return frame.assign(y=actual, p=actual + spread * frame["p"], q=actual + spread * frame["q"])


def searched(rng, rows, plant, metric="rmse", features=FEATURES, baseline=None, depth=2, **case):
    """Give the slices of a new frame, and mark the 3% of its rows that were made worse if asked.

    Their errors are tripled, or for a bias moved by one standard deviation.
    """
    frame, options = simulated(rng, rows, **case)
    planted = (frame["shop"] == "c") & (frame["price"] > frame["price"].quantile(0.8))
    spread = frame["p"].std()
    if metric.endswith("bias"):
        frame["p"] -= np.exp(0.5) if case.get("errors") == "lognormal" else 0
        frame.loc[planted & plant, "p"] -= spread
    else:
        frame.loc[planted & plant, "p"] *= 3
    if metric in ("wape", "relative_bias"):
        frame = demand(frame)
    if metric == "coverage":
        reach = stats.norm.ppf(LEVELS[1]) * np.sqrt(2 if case.get("daily") else 1)
        frame = frame.assign(**{"p-lo": frame["p"] - reach, "p-hi": frame["p"] + reach})
        metric, options["quantiles"] = metrics.coverage(0.8), QUANTILES
    options |= {"features": features, "metric": metric, "baseline": baseline, "depth": depth}
    found = frame.fit.slices("y", "p", ci=0.95, **options)
    return frame, found, planted


def false_verdicts(seed, searches, rows=2000, **case):
    """Give the share of searches with any verdict, where no slice is truly worse."""
    rng, count = np.random.default_rng(seed), 0
    for _ in range(searches):
        _, found, _ = searched(rng, rows, plant=False, **case)
        count += (found["verdict"] == "worse").any()
    return count / searches


def recovery(seed, searches, rows=10_000, **case):
    """Give how often exactly the planted rows come first, how often with a verdict, and how often
    any other slice gets one."""
    rng, counts = np.random.default_rng(seed), np.zeros(3)
    for _ in range(searches):
        frame, found, planted = searched(rng, rows, plant=True, **case)
        exact = frame.eval(found["slice"][0]).equals(planted)
        worse = found["verdict"] == "worse"
        counts += [exact, exact and worse[0], worse[1:].any()]
    return counts / searches


def percent(*shares):
    return [f"{share:.1%}" for share in shares]


def report_verdicts(cases, lone_feature, searches=200, **options):
    """Give the false verdicts on 2,000 rows, and the power on 10,000 with half as many runs."""
    lone = f"false, by {lone_feature} alone"
    print_header("", "false, six features", lone, "found first", "with a verdict", "and another")
    for seed, (name, case) in enumerate(cases.items()):
        case = case | options
        false = [
            false_verdicts(seed, searches, features=features, **case)
            for features in (FEATURES, lone_feature)
        ]
        print_row(name, *percent(*false, *recovery(seed, searches // 2, **case)))


def report_baselines():
    names = ["normal errors", "lognormal errors", "errors shared within a day"]
    alike = {name: CASES[name] for name in names} | {
        "days related by 0.6": IN_TIME["days related by 0.6"]
    }
    report_verdicts(alike | OTHER_TAILS, "shop", baseline="q")


def ten_features(rows, kind):
    rng = np.random.default_rng(0)

    def categories(count):
        return pd.Categorical.from_codes(
            rng.integers(0, count, rows), [f"v{i}" for i in range(count)]
        )

    columns = {
        f"x{i}": rng.normal(size=rows)
        if kind == "numbers" or (kind != "categories" and i >= 5)
        else categories(5 + i % 3)
        for i in range(10)
    }
    if kind == "a key of 100,000 values":
        columns["x0"] = categories(100_000)
    y = rng.normal(size=rows)
    frame = pd.DataFrame(columns | {"y": y, "p": y + rng.normal(size=rows)})
    return frame, list(columns)


def sliceline_call(frame, features):
    """Its best form: the features are binned and coded beforehand, and it keeps ten slices."""
    from sliceline.slicefinder import Slicefinder

    coded = [
        pd.qcut(x, 5, labels=False) if x.dtype == float else x.cat.codes
        for _, x in frame[features].items()
    ]
    codes, losses = np.column_stack(coded), ((frame["p"] - frame["y"]) ** 2).to_numpy()
    return lambda: Slicefinder(alpha=0.95, k=10, max_l=2, min_sup=30, verbose=False).fit(
        codes, losses
    )


def report_peer():
    if not find_spec("sliceline"):
        print("\nsliceline is not installed, so it is left out.")
        return
    print_header("200,000 rows, ten features", "slices, ms", "sliceline, ms", "ratio")
    for kind in ("categories", "half and half", "numbers"):
        frame, features = ten_features(200_000, kind)
        calls = {"ours": lambda: frame.fit.slices("y", "p", features=features)}  # noqa: B023
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            best = best_times(calls | {"peer": sliceline_call(frame, features)}, rounds=2)
        print_row(kind, ms(best["ours"]), ms(best["peer"]), f"{best['peer'] / best['ours']:.0f}×")


def report_scale(rows=10_000_000):
    print_header("ten million rows, ten features", "seconds", "peak memory, MB", "columns read, MB")
    for kind in ("categories", "numbers", "a key of 100,000 values"):
        frame, features = ten_features(rows, kind)
        calls = {"ours": lambda: frame.fit.slices("y", "p", features=features)}  # noqa: B023
        seconds = best_times(calls, rounds=1)["ours"]
        tracemalloc.start()
        calls["ours"]()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(
            kind, f"{seconds:.1f}", f"{peak / 1e6:.0f}", f"{frame.memory_usage().sum() / 1e6:.0f}"
        )


REPORTS = {
    "errors": lambda: report_verdicts(CASES, "rare"),
    "times": lambda: report_verdicts(IN_TIME, "day"),
    "baselines": report_baselines,
    "metrics": lambda: report_verdicts(BY_METRIC, "rare"),
    "peer": report_peer,
    "scale": report_scale,
}

if __name__ == "__main__":
    for report in sys.argv[1:] or REPORTS:
        REPORTS[report]()
