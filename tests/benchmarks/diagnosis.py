"""How often slices and change are right on simulated data, and how fast they are.

Name some of null, planted, alarms, peer and scale to run only those. The peer comes with
``pip install sliceline``, and is left out if it is absent.
"""

import sys
import tracemalloc
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd

import pandas_fitstats  # noqa: F401
from tests.benchmarks.timing import best_times, ms, print_header, print_row

FEATURES = ["shop", "kind", "rare", "price", "age", "day"]
DAYS = 100

CASES = {
    "normal errors": {},
    "t(3) errors": {"errors": "t"},
    "lognormal errors": {"errors": "lognormal"},
    "lognormal weights": {"weighted": True},
    "t(3) errors, lognormal weights": {"errors": "t", "weighted": True},
    "errors shared within a day": {"daily": "shift"},
    "a lognormal scale for each day": {"daily": "scale"},
}


def simulated(rng, rows, errors="normal", weighted=False, daily=None):
    """Give a frame of two equally good models whose errors ignore the features, and its options."""
    day = rng.integers(0, DAYS, rows)

    def noise():
        draws = {
            "normal": rng.normal,
            "t": lambda size: rng.standard_t(3, size),
            "lognormal": rng.lognormal,
        }
        values = draws[errors](size=rows)
        if daily == "shift":
            return values + rng.normal(size=DAYS)[day]
        return values * rng.lognormal(0, 0.5, DAYS)[day] if daily else values

    frame = pd.DataFrame(
        {
            "shop": pd.Categorical.from_codes(rng.integers(0, 7, rows), list("abcdefg")),
            "kind": pd.Categorical.from_codes(rng.integers(0, 4, rows), list("wxyz")),
            "rare": rng.random(rows) < 0.02,
            "price": rng.lognormal(size=rows),
            "age": rng.normal(size=rows),
            "day": day,
            "w": rng.lognormal(size=rows),
            "y": 0.0,
            "p": noise(),
            "q": noise(),
        }
    )
    return frame, {"weights": "w" if weighted else None, "cluster": "day" if daily else None}


def false_verdicts(seed, searches, rows=2000, features=FEATURES, baseline=None, **case):
    """Give the share of searches with any verdict, where no slice is truly worse."""
    rng, count = np.random.default_rng(seed), 0
    for _ in range(searches):
        frame, options = simulated(rng, rows, **case)
        found = frame.fit.slices("y", "p", features=features, baseline=baseline, ci=0.95, **options)
        count += (found["verdict"] == "worse").any()
    return count / searches


def recovery(seed, searches, rows=10_000, depth=2, **case):
    """Triple the errors of 3% of the rows. Give how often exactly those come first, how often
    with a verdict, and how often any other slice gets one."""
    rng, counts = np.random.default_rng(seed), np.zeros(3)
    for _ in range(searches):
        frame, options = simulated(rng, rows, **case)
        planted = (frame["shop"] == "c") & (frame["price"] > frame["price"].quantile(0.8))
        frame.loc[planted, "p"] *= 3
        found = frame.fit.slices("y", "p", features=FEATURES, depth=depth, ci=0.95, **options)
        exact = frame.eval(found["slice"][0]).equals(planted)
        worse = found["verdict"] == "worse"
        counts += [exact, exact and worse[0], worse[1:].any()]
    return counts / searches


def false_alarms(
    seed, groups=2000, before=200, after=200, errors="normal", weighted=False, clusters=None
):
    """Give the share of unchanged groups for which change has p < 0.05."""
    rng, rows = np.random.default_rng(seed), before + after
    shape = groups, rows
    error = rng.standard_t(5, shape) if errors == "t" else rng.normal(size=shape)
    cluster = np.arange(rows) % 20 if clusters == "shared" else np.arange(rows) // 10
    if clusters:
        error += rng.normal(size=shape)[:, cluster]
    columns = {"g": np.arange(groups)[:, None], "late": np.arange(rows) >= before, "c": cluster}
    columns |= {"y": 0.0, "p": error, "w": rng.lognormal(size=shape)}
    frame = pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})
    options = {"weights": "w" if weighted else None, "cluster": "c" if clusters else None}
    result = frame.fit.change(
        "y", "p", on="late", before=False, after=True, by="g", ci=0.95, **options
    )
    return (result["p_value"][:-1] < 0.05).mean()


CHANGES = {
    "normal errors": {},
    "t(5) errors": {"errors": "t"},
    "lognormal weights": {"weighted": True},
    "20 clusters on each side": {"clusters": "apart"},
    "20 clusters on both sides": {"clusters": "shared"},
    "30 rows a side": {"before": 30, "after": 30},
    "400 rows before and 30 after": {"before": 400, "after": 30},
    "400 rows before and 30 after, t(5) errors": {"before": 400, "after": 30, "errors": "t"},
}


def percent(*shares):
    return [f"{share:.1%}" for share in shares]


def report_null(searches=500):
    print_header("false verdicts", "six features", "one rare flag", "six, with a baseline")
    for seed, (name, case) in enumerate(CASES.items()):
        variants = [{}, {"features": "rare"}, {"baseline": "q"}]
        print_row(name, *percent(*(false_verdicts(seed, searches, **x, **case) for x in variants)))


def report_planted(searches=200):
    print_header("10,000 rows", "first, exactly", "and with a verdict", "another verdict")
    cases = CASES | {"2,000 rows": {"rows": 2000}, "depth 3": {"depth": 3}}
    for seed, (name, case) in enumerate(cases.items()):
        print_row(name, *percent(*recovery(seed, searches, **case)))


def report_alarms():
    print_header("2,000 groups of 200 rows a side", "false alarms")
    for seed, (name, case) in enumerate(CHANGES.items()):
        print_row(name, *percent(false_alarms(seed, **case)))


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
    "null": report_null,
    "planted": report_planted,
    "alarms": report_alarms,
    "peer": report_peer,
    "scale": report_scale,
}

if __name__ == "__main__":
    for report in sys.argv[1:] or REPORTS:
        REPORTS[report]()
