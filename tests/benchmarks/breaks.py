"""How often the search for a break gives a verdict at ci=0.95, and how its time grows.

python -m tests.benchmarks.breaks [simulated] [intermittent] [flights] [times]
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import pandas_fitstats  # noqa: F401 (adds df.fit)

REPEATS = 300


def daily(rng, days, rho, factor=1, rows=20):
    """Draw errors whose size varies by day, and is ``factor`` times as large in the last third."""
    level = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=days + 50))[50:]
    size = np.exp(0.2 * level) * np.where(np.arange(days) < days * 2 // 3, 1, factor)
    errors = size.repeat(rows) * rng.normal(size=days * rows)
    return pd.DataFrame({"day": np.arange(days).repeat(rows), "y": 0, "p": errors})


def has_verdict(frame, **options):
    result = frame.fit.change("y", "p", on="day", ci=0.95, **options)
    return result["verdict"].isin(["better", "worse"]).any()


def simulated():
    rng = np.random.default_rng(0)
    cases = {"unrelated": (0, 1), "rho 0.6": (0.6, 1), "rho 0.9": (0.9, 1), "doubled": (0, 2)}
    for days in (30, 90, 365):
        for name, case in cases.items():
            rate = np.mean([has_verdict(daily(rng, days, *case)) for _ in range(REPEATS)])
            print(f"{days} days, {name}: {rate:.1%}")


def intermittent():
    """300 products each sell on one day in ten, and are forecast by exponential smoothing."""
    rng = np.random.default_rng(0)

    def demand(days):
        sold = pd.DataFrame(rng.poisson(0.1, (days + 30, 300)))
        forecast = sold.ewm(alpha=0.05).mean().shift() + 0.01
        frame = pd.DataFrame({"y": sold[30:].stack(), "p": forecast[30:].stack()})
        return frame.rename_axis(["day", "product"]).reset_index()

    for days in (60, 365):
        frames = (demand(days) for _ in range(REPEATS // 3))
        rates = np.mean([(has_verdict(f), has_verdict(f, by="product")) for f in frames], axis=0)
        print(f"intermittent, {days} days: {rates[0]:.1%} in total, {rates[1]:.1%} by product")


def flights():
    """Real days in random order have no break. Whole weeks keep their spells of bad weather."""
    from docs.examples.flights import load_flights

    real = load_flights().query("day < '2013-12-31'")
    real = pd.DataFrame(
        {
            "day": real["day"].dt.day_of_year - 1,
            "carrier": real["carrier"].astype("category"),
            "y": real["arr_delay"],
            "p": real["adjusted"],
        }
    )
    rng = np.random.default_rng(0)

    def shuffled(block, factor=1):
        blocks, within = np.divmod(real["day"], block)
        day = rng.permutation(364 // block)[blocks] * block + within
        is_broken = (day >= 304) & (real["carrier"] == "UA")
        errors = (real["p"] - real["y"]) * np.where(is_broken, factor, 1)
        return real.assign(day=day, p=real["y"] + errors)

    cases = {"days": (1, 1), "weeks": (7, 1), "weeks, UA doubled for 60 days": (7, 2)}
    for name, case in cases.items():
        frames = (shuffled(*case) for _ in range(REPEATS))
        rates = np.mean([(has_verdict(f), has_verdict(f, by="carrier")) for f in frames], axis=0)
        print(f"shuffled {name}: {rates[0]:.1%} in total, {rates[1]:.1%} by carrier")


def times():
    rng = np.random.default_rng(0)
    has_verdict(daily(rng, 200_000, 0, rows=1))
    for days in (10_000, 100_000, 1_000_000):
        frame = daily(rng, days, 0, rows=1)
        start = time.perf_counter()
        has_verdict(frame)
        print(f"{days:,} times: {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, intermittent, flights, times)}
    for name in sys.argv[1:] or parts:
        parts[name]()
