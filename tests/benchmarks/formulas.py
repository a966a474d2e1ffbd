"""Every metric as a peer would have it: raw sums in SQL, finished with NumPy.

A formula takes ``Totals``, which gives the aggregate of any expression in each group. The columns
are y, p and the baseline b, a scale s, the quantiles q5 to q95, and an outcome with its chance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pandas_fitstats import metrics
from pandas_fitstats.metrics.table import METRICS

PERCENTS = [1, 2.5, *range(5, 100, 5), 97.5, 99]  # the 23 levels of the forecasting hubs
BAND = [10, 50, 90]


class Totals:
    """Lists the aggregates that a formula asks for, and gives them once a peer has answered."""

    def __init__(self):
        self.names, self.answer = {}, None

    def __call__(self, expression, aggregate="sum({})"):
        name = self.names.setdefault((expression, aggregate), f"t{len(self.names)}")
        return np.ones(1) if self.answer is None else self.answer[name].to_numpy(float)

    @property
    def n(self):
        return self("*", "count({})")

    def mean(self, expression):
        return self(expression) / self.n

    def centred(self, a, b):
        return self(f"({a}) * ({b})") - self(a) * self(b) / self.n


class Case(NamedTuple):
    metrics: list  # as summary takes them
    formulas: list[Callable]
    options: dict
    columns: tuple[str, str] = ("y", "p")


def quantile_column(percent):
    return f"q{percent}".replace(".", "_")


def sse(t):
    return t("(p - y) * (p - y)")


def r2(t):
    return 1 - sse(t) / syy(t)


def syy(t):
    return t.centred("y", "y")


def spp(t):
    return t.centred("p", "p")


def syp(t):
    return t.centred("y", "p")


def pearson(t):
    return syp(t) / np.sqrt(syy(t) * spp(t))


def bias_loss(t):
    return t("p - y") ** 2 / t.n / syy(t)


def kge(t, spread_ratio):
    return 1 - np.sqrt(sum((x - 1) ** 2 for x in (pearson(t), spread_ratio, t("p") / t("y"))))


def pinball(q, column):
    return f"greatest({q} * (y - {column}), {1 - q} * ({column} - y))"


def wis(percents):
    losses = " + ".join(pinball(x / 100, quantile_column(x)) for x in percents)
    return lambda t: 2 * t.mean(losses) / len(percents)


def auc(t):
    hits = t("outcome")
    return (t("outcome * rank_chance") - hits * (hits + 1) / 2) / hits / (t.n - hits)


def shortfall(y, p):
    return np.maximum(y - p, 0)


def quantiles(percents):
    return {"quantiles": {x / 100: quantile_column(x) for x in percents}}


def case(metric, formula, columns=("y", "p"), **options):
    return Case([metric], [formula], options, columns)


OF_Y_AND_P = {
    "r2": r2,
    "nse": r2,
    "r2_within": r2,
    "explained_variance": lambda t: 1 - t.centred("p - y", "p - y") / syy(t),
    "explained_ratio": lambda t: spp(t) / syy(t) + bias_loss(t),
    "rmse": lambda t: np.sqrt(sse(t) / t.n),
    "mse": lambda t: sse(t) / t.n,
    "mae": lambda t: t.mean("abs(p - y)"),
    "bias": lambda t: t.mean("p - y"),
    "sse": sse,
    "median_ae": lambda t: t("abs(p - y)", "median({})"),
    "max_error": lambda t: t("abs(p - y)", "max({})"),
    "error_sd": lambda t: np.sqrt(t.centred("p - y", "p - y") / (t.n - 1)),
    "mape": lambda t: t.mean("abs(p - y) / abs(y)"),
    "smape": lambda t: 2 * t.mean("abs(p - y) / (abs(y) + abs(p))"),
    "wape": lambda t: t("abs(p - y)") / t("abs(y)"),
    "relative_bias": lambda t: t("p - y") / abs(t("y")),
    "forecast_accuracy": lambda t: 1 - t("abs(p - y)") / t("abs(y)"),
    "plan_variance": lambda t: t("y - p"),
    "relative_plan_variance": lambda t: t("y - p") / abs(t("p")),
    "nrmse": lambda t: np.sqrt(sse(t) / t.n) / abs(t.mean("y")),
    "rmsle": lambda t: np.sqrt(t.mean("pow(ln((1 + p) / (1 + y)), 2)")),
    "pearson": pearson,
    "pearson_squared": lambda t: pearson(t) ** 2,
    "spearman": lambda t: t("", "corr(rank_y, rank_p)"),
    "ccc": lambda t: 2 * syp(t) / (syy(t) + spp(t) + (t("p") - t("y")) ** 2 / t.n),
    "kge": lambda t: kge(t, np.sqrt(spp(t) / syy(t))),
    "kge_2012": lambda t: kge(t, np.sqrt(spp(t) / syy(t)) * t("y") / t("p")),
    "slope": lambda t: syp(t) / spp(t),
    "intercept": lambda t: t.mean("y") - syp(t) / spp(t) * t.mean("p"),
    "sd_ratio": lambda t: np.sqrt(spp(t) / syy(t)),
    "bias_loss": bias_loss,
    "slope_loss": lambda t: (1 - syp(t) / spp(t)) ** 2 * spp(t) / syy(t),
    "actual_mean": lambda t: t.mean("y"),
    "predicted_mean": lambda t: t.mean("p"),
    "actual_sum": lambda t: t("y"),
    "predicted_sum": lambda t: t("p"),
    "error_sum": lambda t: t("p - y"),
}
CHANCES = ("outcome", "chance")
PERCENTAGES = ["mape", "smape", "wape"]
HUBER = "least(abs(p - y), 5) * (abs(p - y) - least(abs(p - y), 5) / 2)"
WINKLER = "q90 - q10 + 10 * greatest(q10 - y, y - q90, 0)"
TWEEDIE = "pow(p, -0.3) * (y / 0.3 + p / 0.7) - pow(y, 0.7) / 0.21"
SURPRISE = "-(outcome * ln(chance) + (1 - outcome) * ln(1 - chance))"

# Each name starts with that of a metric, or of the function that makes it.
# fmt: off
CASES = {name: case(name, formula) for name, formula in OF_Y_AND_P.items()} | {
    "mape smape wape": Case(PERCENTAGES, [OF_Y_AND_P[name] for name in PERCENTAGES], {}),
    "r2_adjusted": case("r2_adjusted", lambda t: 1 - (1 - r2(t)) * (t.n - 1) / (t.n - 2),
                        n_params=2),
    "residual_se": case("residual_se", lambda t: np.sqrt(sse(t) / (t.n - 2)), n_params=2),
    "r2_baseline": case("r2_baseline", lambda t: 1 - sse(t) / t("(b - y) * (b - y)"), baseline="b"),
    "relative_mae": case("relative_mae", lambda t: t("abs(p - y)") / t("abs(b - y)"), baseline="b"),
    "mase": case(metrics.mase("s"), lambda t: t.mean("abs(p - y) / s")),
    "rmsse": case(metrics.rmsse("s"), lambda t: np.sqrt(t.mean("pow((p - y) / s, 2)"))),
    "pinball": case(metrics.pinball(0.9), lambda t: t.mean(pinball(0.9, "p"))),
    "huber": case(metrics.huber(5), lambda t: t.mean(HUBER)),
    "hit_rate": case(metrics.hit_rate(5), lambda t: t.mean("(abs(p - y) <= 5)::int")),
    "hit_rate relative": case(metrics.hit_rate(0.1, relative=True),
                              lambda t: t.mean("(abs(p - y) <= 0.1 * abs(y))::int")),
    "error_quantile": case(metrics.error_quantile(0.9),
                           lambda t: t("abs(p - y)", "quantile_cont({}, 0.9)")),
    "mean_loss": case(metrics.mean_loss(shortfall), lambda t: t.mean("greatest(y - p, 0)")),
    "tweedie 1": case(metrics.tweedie(1), lambda t: 2 * t.mean("y * ln(y / p) - y + p")),
    "tweedie 1.5": case(metrics.tweedie(1.5),
                        lambda t: 4 * t.mean("y / sqrt(p) + sqrt(p) - 2 * sqrt(y)")),
    "tweedie 1.3": case(metrics.tweedie(1.3), lambda t: 2 * t.mean(TWEEDIE)),
    "tweedie 2": case(metrics.tweedie(2), lambda t: 2 * t.mean("ln(p / y) + y / p - 1")),
    "pinball of a quantile": case(metrics.pinball(0.9), lambda t: t.mean(pinball(0.9, "q90")),
                                  **quantiles(BAND)),
    "coverage": case(metrics.coverage(0.8), lambda t: t.mean("(q10 <= y and y <= q90)::int"),
                     **quantiles(BAND)),
    "share_below": case(metrics.share_below(0.9), lambda t: t.mean("(y <= q90)::int"),
                        **quantiles(BAND)),
    "interval_width": case(metrics.interval_width(0.8), lambda t: t.mean("q90 - q10"),
                           **quantiles(BAND)),
    "interval_score": case(metrics.interval_score(0.8), lambda t: t.mean(WINKLER),
                           **quantiles(BAND)),
    "wis of 3": case("wis", wis(BAND), **quantiles(BAND)),
    "wis of 23": case("wis", wis(PERCENTS), **quantiles(PERCENTS)),
    "brier": case("brier", lambda t: t.mean("(chance - outcome) * (chance - outcome)"), CHANCES),
    "log_loss": case("log_loss", lambda t: t.mean(SURPRISE), CHANCES),
    "auc": case("auc", auc, CHANCES),
}
# fmt: on


def untimed():
    """Name the metrics, and the functions that make one, that have no case."""
    makers = set(metrics.__all__) - {"Metric"}
    return sorted((METRICS.keys() | makers) - {name.split()[0] for name in CASES})
