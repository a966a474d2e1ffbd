"""What many tests conclude together."""

import numpy as np

VERDICTS = ("better", "worse", "inconclusive", "best")
BETTER, WORSE, INCONCLUSIVE, BEST = range(len(VERDICTS))


def adjusted(p_values: np.ndarray, method: str | None) -> np.ndarray:
    """Allow for the number of tests, by Holm's or Benjamini and Hochberg's method.

    Each family of tests lies along the last axis. A NaN is no test.
    """
    if method is None:
        return p_values.copy()
    order = np.argsort(p_values)
    ascending = np.take_along_axis(p_values, order, -1)
    tests = np.count_nonzero(~np.isnan(p_values), axis=-1, keepdims=True)
    smaller = np.arange(p_values.shape[-1])
    if method == "holm":
        steps = np.maximum.accumulate(ascending * (tests - smaller), axis=-1)
    else:
        descending = np.flip(ascending * tests / (smaller + 1), -1)
        steps = np.flip(np.fmin.accumulate(descending, axis=-1), -1)
    result = np.empty_like(p_values)
    np.put_along_axis(result, order, np.minimum(steps, 1), -1)
    return result


def verdicts(p_adjusted: np.ndarray, worse: np.ndarray | bool, level: float) -> np.ndarray:
    """Give the codes of the verdicts. ``worse`` says which way each estimate points."""
    direction = np.where(worse, WORSE, BETTER)
    return np.where(p_adjusted < 1 - level, direction, INCONCLUSIVE).astype(np.int8)


def judged(
    p_values: np.ndarray, worse: np.ndarray, method: str | None, level: float
) -> dict[str, np.ndarray]:
    """Give ``p_adjusted`` and ``verdict``, where all the tests are one family."""
    p_adjusted = adjusted(p_values.ravel(), method).reshape(p_values.shape)
    return {"p_adjusted": p_adjusted, "verdict": verdicts(p_adjusted, worse, level)}
