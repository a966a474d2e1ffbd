"""Frames with bands or probabilities, for the metrics that need them."""

import numpy as np
import pandas as pd
from scipy import special

from tests.reference import LEVELS, N_PARAMS, OF_PROBABILITIES, QUANTILE_FORMULAS

QUANTILES = {level: f"{{model}}@{level}" for level in LEVELS}


def with_bands(sales, **spreads):
    """Give each model normal quantiles about its point forecast, of a width that varies by row."""
    return sales.assign(
        **{
            f"{model}@{level}": sales[model] + spread * sales["w"] ** 0.3 * special.ndtri(level)
            for model, spread in spreads.items()
            for level in LEVELS
        }
    )


def suited(metric, sales):
    """Give data and options that suit a metric. Its models are p, q, and the equal bad and same."""
    needed = {"n_params": N_PARAMS, "baseline": "q"}
    sales = sales.assign(bad=0.5 * sales["q"], same=0.5 * sales["q"])
    if metric in QUANTILE_FORMULAS:
        return with_bands(sales, p=4, q=6, bad=20, same=20), {**needed, "quantiles": QUANTILES}
    if metric.name in OF_PROBABILITIES:
        usual = 50 + 10 * sales["store"]
        chances = {name: special.expit((sales[name] - usual) / 5) for name in ("p", "q")}
        wrong = 1 - chances["q"]
        sales = sales.assign(y=(sales["y"] > usual) * 1.0, **chances, bad=wrong, same=wrong)
    return sales, needed


def as_long(wide, shared, quantiles, models=("p", "q")):
    """Give a row per model and observation, and per level if there are quantiles."""
    if quantiles is None:
        return wide.melt(shared, list(models), "model", "forecast")
    parts = [
        wide[shared].assign(model=model, level=level, forecast=wide[label.format(model=model)])
        for model in models
        for level, label in quantiles.items()
    ]
    return pd.concat(parts).iloc[np.random.default_rng(0).permutation(len(wide) * len(parts))]
