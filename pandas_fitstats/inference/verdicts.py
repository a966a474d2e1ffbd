"""What many tests conclude together, by Holm's (1979) or Benjamini and Hochberg's (1995) method."""

import numpy as np

VERDICTS = ("better", "worse", "inconclusive", "best")
BETTER, WORSE, INCONCLUSIVE, BEST = range(len(VERDICTS))

_NAMES = {"holm": "Holm's method", "fdr": "Benjamini and Hochberg's method"}


def adjusted(p_values: np.ndarray, method: str | None, all_pairs: bool = False) -> np.ndarray:
    """Allow for the number of tests. Each family lies along the last axis, and a NaN is no test.

    Tests against a best model that was chosen from the data count as ``all_pairs`` of the models.
    """
    if method is None:
        return p_values.copy()
    order = np.argsort(p_values)
    ascending = np.take_along_axis(p_values, order, -1)
    tests = np.count_nonzero(~np.isnan(p_values), axis=-1, keepdims=True)
    smaller = np.arange(p_values.shape[-1])
    counted = tests - smaller if method == "holm" else tests
    if all_pairs:
        counted = counted * (counted + 1) // 2
    if method == "holm":
        steps = np.maximum.accumulate(ascending * counted, axis=-1)
    else:
        descending = np.flip(ascending * counted / (smaller + 1), -1)
        steps = np.flip(np.fmin.accumulate(descending, axis=-1), -1)
    result = np.empty_like(p_values)
    np.put_along_axis(result, order, np.minimum(steps, 1), -1)
    return result


def adjustment_phrase(method: str | None) -> str:
    """End the sentence that says what was done."""
    return "" if method is None else f"; p-values adjusted by {_NAMES[method]}"


def verdicts(p_adjusted: np.ndarray, worse: np.ndarray | bool, level: float) -> np.ndarray:
    """Give the codes of the verdicts. ``worse`` says which way each estimate points."""
    direction = np.where(worse, WORSE, BETTER)
    return np.where(p_adjusted < 1 - level, direction, INCONCLUSIVE).astype(np.int8)
