"""The jackknife by brute force: drop a unit, compute from the remaining rows, repeat."""

from itertools import pairwise

import numpy as np
from scipy import fft, linalg, signal, stats

from pandas_fitstats import metrics

SCALES = {
    "r2": (lambda v: -np.log(1 - v), lambda z: 1 - np.exp(-z)),
    "pearson": (np.arctanh, np.tanh),
    "rmse": (np.log, np.exp),
    "bias": (np.asarray, np.asarray),
}
SCALES["r2_baseline"] = SCALES["r2_within"] = SCALES["r2"]


def _absolute_error(actual, predicted):
    return abs(predicted - actual)


# The MAE on the plain scale, where the jackknife's tests are the textbook's.
PLAIN_MAE = metrics.mean_loss(_absolute_error, name="plain_mae")


def direct(metric, rows, predicted="p"):
    """``rows`` maps y, p, q (the baseline), w and cell (the finest group) to arrays."""
    y, p, w = rows["y"], rows[predicted], rows["w"]

    def centred(x, own=slice(None)):
        x = x[own] - x[own][0]
        return x - np.average(x, weights=w[own])

    sse, syy = w @ (p - y) ** 2, w @ centred(y) ** 2
    if metric == "r2_within":
        cells = [rows["cell"] == cell for cell in set(rows["cell"])]
        return 1 - sse / sum(w[own] @ centred(y, own) ** 2 for own in cells)
    return {
        "r2": 1 - sse / syy,
        "pearson": w @ (centred(y) * centred(p)) / np.sqrt(syy * (w @ centred(p) ** 2)),
        "rmse": np.sqrt(sse / w.sum()),
        "bias": w @ (p - y) / w.sum(),
        "r2_baseline": 1 - sse / (w @ (rows["q"] - y) ** 2),
    }[metric]


def jackknife(statistic, frame, cluster):
    """Give the estimate, its error, degrees of freedom and skew, or None for too few units."""
    rows = {name: frame[name].to_numpy() for name in ("y", "p", "q", "w", "cell") if name in frame}
    unit = frame[cluster].to_numpy() if cluster else np.arange(len(frame))
    units = np.unique(unit)
    if len(units) < 5:
        return None
    left = np.array([statistic({k: x[unit != u] for k, x in rows.items()}) for u in units])
    weight = np.array([rows["w"][unit == u].sum() for u in units])
    count, deviation = len(units), left - left.mean()
    kurtosis = np.mean(deviation**4) / np.mean(deviation**2) ** 2 - 3
    kurtosis = 3 + ((count + 1) * kurtosis + 6) * (count - 1) / ((count - 2) * (count - 3))
    by_tails = max(2 * count / max(kurtosis - 1, 1e-9), 5)
    freedom = max(min(weight.sum() ** 2 / (weight @ weight) - 1, by_tails), 1)
    skew = -np.sum(deviation**3) / np.sum(deviation**2) ** 1.5 * 1.25 * (1 - 5 / count)
    return statistic(rows), np.sqrt((count - 1) * np.mean(deviation**2)), freedom, skew


def related_error(values):
    """Give the standard error of the mean of a related series, and its degrees of freedom.

    The series must have light tails.
    """
    u = np.asarray(values) - np.mean(values)
    count = min(len(u), 48)
    edges = [block * len(u) // count for block in range(count + 1)]
    blocks = np.array([u[a:b].sum() for a, b in pairwise(edges)])
    cosines = min(max(int(0.7 * count ** (2 / 3)), 3), count - 1)
    r = blocks[1:] @ blocks[:-1] / (blocks @ blocks)
    rho = np.clip(r + (1 + 4 * r) / count, 0, 0.8)
    _, whitening = signal.freqz([1, -rho], worN=np.pi * np.arange(1, cosines + 1) / count)
    innovations = np.mean(abs(fft.dct(blocks, norm="ortho")[1 : cosines + 1] * whitening) ** 2)
    covariances = innovations / (1 - rho**2) * linalg.toeplitz(rho ** np.arange(count))
    error, independent = np.sqrt(covariances.sum()) / len(u), stats.sem(u)
    return max(error, independent), min(cosines * max(independent / error, 1) ** 4, len(u) - 1)


@np.errstate(all="ignore")
def interval(metric, frame, cluster=None, level=0.95):
    """Give the bounds, or the reason why there are none."""
    forward, back = SCALES[metric]
    found = jackknife(lambda rows: forward(direct(metric, rows)), frame, cluster)
    if found is None:
        return "too_few_units"
    centre, error, freedom, skew = found
    tails = (1 + np.array([-level, level])) / 2
    z = stats.norm.ppf(tails)
    correction = skew * (2 * z**2 + 1) / 6 + skew**2 * 5 * z * (4 * z**2 - 1) / 72
    bounds = back(centre + error * (stats.t.ppf(tails, freedom) + correction))
    return bounds.tolist() if np.isfinite(bounds).all() else "unstable"
