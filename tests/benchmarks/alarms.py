"""How often each test finds a difference that is not there, and how often one that is."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import pandas_fitstats  # noqa: F401
from docs.examples.flights import load_flights
from tests.benchmarks.timing import print_header, print_row

GROUPS = 2000
# A true difference of so many standard errors is found 80% of the time by one who knows them.
EFFECT = 2.8
KINDS = "normal", "t(5)", "lognormal", "flights"
FILTERS = {
    "independent": ([1], [1]),
    "ρ = 0.6": ([1], [1, -0.6]),
    "7-step": ([1] * 7, [1]),
    "ρ = 0.9": ([1], [1, -0.9]),
}


def share_found(result):
    return (result["p_value"] < 0.05).mean()


def frame_of(**columns):
    """Make a group of each row of the arrays."""
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    columns = {"g": np.arange(shape[0])[:, None], "y": 0.0} | columns
    return pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})


def series(rng, kind, groups, periods):
    return lfilter(*FILTERS[kind], rng.normal(size=(groups, periods + 60)))[:, 60:]


def days(count):
    return pd.date_range("2024-01-01", periods=count).to_numpy()


def two_models(kind, periods, effect, groups):
    """The absolute errors of the models differ by a related series."""
    gap = series(np.random.default_rng(periods), kind, groups, periods)
    gap += effect * gap.mean(axis=1).std()
    return frame_of(day=days(periods), a=100 + gap, b=100.0)


def compare_days(kind, periods, effect=0, groups=GROUPS, unit="cluster", **options):
    frame, options = two_models(kind, periods, effect, groups), {"by": "g"} | options
    if unit == "index":
        frame = frame.set_index("day")
    else:
        options[unit] = "day"
    return frame.fit.compare("y", "a", baseline="b", metric="mae", **options)


def compare_rmse(kind, periods, effect=0, groups=GROUPS, **options):
    """Here the signed errors are the related series, as those of overlapping forecasts are."""
    rng = np.random.default_rng(periods)
    a, b = (series(rng, kind, groups, periods) for _ in "ab")
    log_ratio = np.log((a * a).sum(axis=1) / (b * b).sum(axis=1)) / 2
    frame = frame_of(day=days(periods), a=a * np.exp(effect * log_ratio.std()), b=b)
    return frame.fit.compare("y", "a", baseline="b", by="g", cluster="day", **options)


def best_of_two(kind, periods, effect=0, groups=GROUPS, **options):
    frame = two_models(kind, periods, effect, groups)
    result = frame.fit.compare("y", ["a", "b"], by="g", metric="mae", cluster="day", **options)
    return result[result["verdict"] != "best"]


def change_days(kind, periods, effect=0, groups=GROUPS, after=None, **options):
    """There are so many periods before, and by default as many after."""
    total = periods + (after or periods)
    errors = series(np.random.default_rng(periods), kind, groups, total)
    moves = errors[:, periods:].mean(axis=1) - errors[:, :periods].mean(axis=1)
    errors[:, periods:] += effect * moves.std()
    day = days(total)
    sides = {"before": slice(None, day[periods - 1]), "after": slice(day[periods], None)}
    fit = frame_of(day=day, p=100 + errors).fit
    return fit.change("y", "p", on="day", by="g", metric="mae", ci=0.95, **sides, **options)[:-1]


def last_window(kind, periods, effect=0, groups=GROUPS, **options):
    """An interval that misses the MAE of 100 counts as a finding."""
    fit = two_models(kind, periods, effect, groups).fit
    options |= {"window": periods, "by": "g", "metrics": "mae", "ci": 0.95}
    result = fit.rolling("y", "a", on="day", **options).query("n == @periods")
    return result.assign(p_value=1.0 * result.eval("ci_low < 100 < ci_high"))


ON_DAYS = {
    "`compare(cluster=day)`": compare_days,
    "`compare(over=day)`": partial(compare_days, unit="over"),
    "`compare` on a time index": partial(compare_days, unit="index"),
    "`compare(cluster=day)` by RMSE": compare_rmse,
    "`compare` with no baseline": best_of_two,
    "`change(on=day)`": change_days,
    "`change(on=day)`, to one day": partial(change_days, after=1),
    "`rolling`, misses": partial(last_window, groups=1000),
}


def width_on_independent_days(periods, groups=GROUPS):
    """Give that of the intervals as a multiple of that under serial=False."""
    results = (compare_days("independent", periods, 0, groups, serial=x) for x in (True, False))
    serial, independent = ((result["ci_high"] - result["ci_low"]).mean() for result in results)
    return serial / independent


@cache
def flight_errors():
    flights = load_flights().dropna(subset=["arr_delay", "carried"])
    return flights.assign(y=0.0, p=flights["carried"] - flights["arr_delay"])[["day", "y", "p"]]


def errors_of(rng, kind, shape):
    """Draw errors whose RMSE is 1."""
    if kind == "flights":
        population = flight_errors()["p"].to_numpy()
        return rng.choice(population, shape) / np.mean(population**2) ** 0.5
    if kind == "lognormal":
        return (rng.lognormal(size=shape) - np.e**0.5) / (np.e**2 - np.e) ** 0.5
    if kind == "t(5)":
        return rng.standard_t(5, shape) * 0.6**0.5
    return rng.normal(size=shape)


def compare_tails(kind, other, rows, factor=1.0, groups=GROUPS, metric="rmse", **options):
    """The baseline's errors are of the other kind, and ``factor`` times as large."""
    rng, shape = np.random.default_rng(rows), (groups, rows)
    a, b, y = errors_of(rng, kind, shape), errors_of(rng, other, shape), rng.normal(0, 10, shape)
    frame = frame_of(y=y, a=y + a, b=y + factor * b, cell=np.arange(rows) // 10)
    return frame.fit.compare("y", "a", baseline="b", by="g", metric=metric, **options)


def change_rows(kind, before, after, factor=1.0, groups=GROUPS, clusters=None, metric="rmse"):
    rng, rows = np.random.default_rng(after), np.arange(before + after)
    errors = errors_of(rng, kind, (groups, len(rows)))
    cluster = rows % 20 if clusters == "shared" else rows // 10
    if clusters:
        errors += rng.normal(size=errors.shape)[:, cluster]
    errors[:, before:] *= factor
    fit = frame_of(late=rows >= before, c=cluster, p=errors).fit
    options = {"before": False, "after": True, "cluster": "c" if clusters else None}
    return fit.change("y", "p", on="late", by="g", metric=metric, ci=0.95, **options)[:-1]


def change_flight_days(factor=1.0, groups=400, after=30, **options):
    """Draw 30 days for the first side and so many for the second, with 100 flights of each."""
    rng, flights = np.random.default_rng(0), flight_errors()
    of_days = np.array([rng.choice(day, 100) for _, day in flights.groupby("day")["p"]])
    errors = of_days[rng.integers(len(of_days), size=(groups, 30 + after))].reshape(groups, -1)
    errors[:, 3000:] *= factor
    fit = frame_of(day=days(30 + after).repeat(100), p=errors).fit
    sides = {"before": slice(None, "2024-01-30"), "after": slice("2024-01-31", None)}
    return fit.change("y", "p", on="day", by="g", ci=0.95, **sides, **options)[:-1]


def compare_ratios(factor=1.0, groups=1000):
    """Each of 100 series has six rows."""
    a, b = np.random.default_rng(0).normal(size=(2, groups, 600))
    fit = frame_of(sku=np.arange(600) // 6, a=a, b=factor * b).fit
    return fit.compare("y", "a", baseline="b", by="g", over="sku", metric="relative_mae")


def crossed(factor=1.0, groups=GROUPS, index=False, **options):
    """Twenty series share the bad days among their forty."""
    rng, shape = np.random.default_rng(0), (groups, 20, 40)
    a, b = (
        (rng.normal(size=shape) + rng.normal(size=(groups, 1, 40))).reshape(groups, -1)
        for _ in "ab"
    )
    frame = frame_of(sku=np.arange(20).repeat(40), day=np.tile(days(40), 20), a=a, b=factor * b)
    frame = frame.set_index("day") if index else frame
    return frame.fit.compare("y", "a", baseline="b", by="g", metric="mae", **options)


def ten_models(factor=1.0, groups=GROUPS):
    """A group counts as a finding if any model is called worse."""
    errors = np.random.default_rng(0).normal(size=(10, groups, 100))
    errors[0] *= factor
    models = {f"m{number}": one for number, one in enumerate(errors)}
    result = frame_of(**models).fit.compare("y", list(models), by="g")
    return result.groupby("g").agg(p_value=("p_adjusted", "min"))


def related_series(rho=0.0, groups=GROUPS, **options):
    """Two series of 200 days have a lag-1 autocorrelation of 0.6, and this correlation."""
    rng = np.random.default_rng(0)
    x, noise = (series(rng, "ρ = 0.6", groups, 200) for _ in "xy")
    frame = frame_of(day=days(200), x=x, z=rho * x + (1 - rho * rho) ** 0.5 * noise)
    return frame.set_index("day").fit.corr(["x", "z"], by="g", ci=0.95, **options)


def drifting(shape, periods, groups=GROUPS):
    """One model's lead follows a shape over time, and is three times the noise on average."""
    lead = {
        "ramp": np.linspace(0, 6, periods),
        "season": 3 - 3 * np.cos(np.linspace(0, 2 * np.pi, periods)),
    }
    gap = lead[shape] + np.random.default_rng(0).normal(size=(groups, periods))
    fit = frame_of(day=days(periods), a=100 + gap, b=100.0).fit
    return fit.compare("y", "a", baseline="b", by="g", metric="mae", cluster="day")


def covered_difference(kind, rows, factor, shared, groups=GROUPS):
    """Give how often the interval of ``diff`` holds the truth, where the errors share this part."""
    a, other = errors_of(np.random.default_rng(0), kind, (2, groups, rows))
    b = factor * (shared * a + (1 - shared**2) ** 0.5 * other)
    result = frame_of(a=a, b=b).fit.compare("y", "a", baseline="b", by="g")
    return result.eval("ci_low < 1 - @factor < ci_high").mean()


# Each takes the factor by which the errors of one model or side are larger.
ON_ROWS = {
    **{
        f"`compare`, {kind} against {other} errors, {rows} rows": (
            partial(compare_tails, kind, other, rows),
            2,
        )
        for kind, other in [*((kind, kind) for kind in KINDS), ("lognormal", "normal")]
        for rows in (10, 30, 200)
    },
    "The best of ten models, 100 rows": (ten_models, 1.5),
    '20 series that share 40 days, `cluster=["sku", "day"]`': (
        partial(crossed, cluster=["sku", "day"]),
        1.5,
    ),
    'The same with `over="sku"` on an index of days': (
        partial(crossed, index=True, over="sku"),
        1.5,
    ),
    'The same with `over="sku"` alone': (partial(crossed, over="sku"), 1.5),
    **{
        f"`change`, {kind} errors, {before} rows to {after}": (
            partial(change_rows, kind, before, after),
            factor,
        )
        for kind in KINDS
        for before, after, factor in [(200, 200, 2), (400, 30, 2), (400, 7, 2), (400, 1, 4)]
    },
    "`change`, 20 clusters on each side": (
        partial(change_rows, "normal", 200, 200, clusters="apart"),
        1.5,
    ),
    "`change`, 20 clusters on both sides": (
        partial(change_rows, "normal", 200, 200, clusters="shared"),
        1.5,
    ),
    "`change`, 30 flight days to 30": (change_flight_days, 1.5),
    "`change`, 30 flight days to 7": (partial(change_flight_days, after=7), 1.5),
    "`change`, 30 flight days to 1": (partial(change_flight_days, after=1), 2),
    "`change`, 30 flight days to 30, with `serial=False`": (
        partial(change_flight_days, serial=False),
        1.5,
    ),
    '`compare(metric="relative_mae", over=sku)`': (compare_ratios, 1.15),
}


def rates(call, effect):
    return f"{share_found(call()):.1%} / {share_found(call(effect)):.0%}"


def main():
    for periods in (28, 100):
        print_header(f"{periods} periods: false alarms / power", *FILTERS)
        calls = ON_DAYS | {"`compare(serial=False)`": partial(compare_days, serial=False)}
        for name, call in calls.items():
            print_row(name, *(rates(partial(call, kind, periods), EFFECT) for kind in FILTERS))

    print_header("Periods", "width, if independent", *FILTERS)
    for periods in (6, 12, 28, 100, 365):
        found = (rates(partial(compare_days, kind, periods), EFFECT) for kind in FILTERS)
        print_row(periods, f"{width_on_independent_days(periods):.2f}×", *found)

    print_header("Call", "false alarms / power", "at errors larger by")
    for name, (call, factor) in ON_ROWS.items():
        print_row(name, rates(call, factor), f"{factor}×")

    print_header("`corr` on an index of times", "false alarms / power at r = 0.3")
    for serial in (None, False):
        print_row(f"serial={serial}", rates(partial(related_series, serial=serial), 0.3))

    print_header(
        "Power for a lead that is a", *(f"{periods} periods" for periods in (28, 128, 365))
    )
    for shape in ("ramp", "season"):
        print_row(shape, *(f"{share_found(drifting(shape, n)):.0%}" for n in (28, 128, 365)))

    cases = [(rows, shared) for rows in (30, 200) for shared in (0, 0.9)]
    print_header("Coverage of `diff` at twice the RMSE", *(f"{n} rows, r = {r}" for n, r in cases))
    for kind in KINDS[:3]:
        print_row(kind, *(f"{covered_difference(kind, n, 2, r):.1%}" for n, r in cases))


if __name__ == "__main__":
    main()
