"""Why a value or an interval is undefined."""

import numpy as np

# In the order of precedence: the first that applies is reported.
_OF_VALUES = {
    "negative_weight": "A row has a weight below zero; correct that weight or leave the row out.",
    "infinite_value": (
        "A row has an infinite value or weight; correct it, or replace it with NaN to drop the row."
    ),
    "no_rows": (
        "No row has all its values; look at the missing values in this group, "
        'and with several models use missing="pairwise".'
    ),
    "zero_weight": "Every complete row has a weight of zero; give some row a positive weight.",
    "too_few_rows": (
        "There are fewer usable rows than the metric or min_n needs; use larger groups."
    ),
    "constant_actual": (
        "The actual values are all equal, so there is no variance to explain; use rmse or mae."
    ),
    "constant_predicted": (
        "The predictions are all equal, so they have no correlation or slope; use r2 or rmse."
    ),
    "constant_y": "The values of y are all equal, so nothing explains them; look at that column.",
    "constant_x": (
        "The values of x are all equal, or under within= equal in each of its values, so they "
        "explain nothing; look at that column."
    ),
    "collinear": (
        "Some columns of x are so nearly a sum of the others that their coefficients cannot be "
        "told apart; leave one out, such as one of a set of dummies, or centre x before its powers."
    ),
    "absent_category": (
        "The group has no usable row of this category, so its term is left out of the fit; "
        "read the other terms."
    ),
    "reference_category": (
        "The group lacks the first category, so its other terms are differences from this one; "
        "reorder the categories to begin with one that every group has."
    ),
    "perfect_baseline": "The baseline has no error, so nothing can improve on it; use rmse.",
    "zero_actual": (
        "The metric divides by an actual value of zero; use wape, or mae if all of them are zero."
    ),
    "zero_mean": (
        "The metric divides by a mean of zero, as in centred data; use rmse, bias or r2."
    ),
    "zero_scale": (
        "A row's scale is zero or less, as for a series that has no past or never changed; "
        "use mae, or replace that scale with NaN to drop its rows."
    ),
    "out_of_domain": (
        "A row has a value for which the metric is not defined, such as a probability above 1 or "
        "a negative count; correct such rows, leave them out, or use rmse or mae."
    ),
    "crossed_quantiles": (
        "A row's upper quantile lies below its lower one; sort each row's quantiles, or use wis."
    ),
    "no_groups": (
        "The metric is undefined for every group that is averaged; score with by= to see why."
    ),
    "near_perfect_fit": (
        "The fit is so close that one pass over the rows cannot tell its residuals from "
        "rounding; fit it in memory, or subtract a rough fit from y first."
    ),
    "out_of_range": "The true value is too large for float64; rescale the columns.",
}
_OF_INTERVALS = {
    "no_interval": (
        "No sound interval is known for this metric; use one such as error_quantile(0.95)."
    ),
    "too_few_units": (
        "There are too few independent rows, clusters or times to measure the uncertainty; "
        "use larger groups or finer units."
    ),
    "same_column": "A column is paired with itself, which is no test; read the other pairs.",
    "unstable": (
        "Without one row or cluster the metric is undefined, perfect or out of range, or none of "
        "them changes it; look at the rows, and do not rely on the value."
    ),
}

REASONS = _OF_VALUES | _OF_INTERVALS

# Inside, a reason is its position in REASONS.
CODE = {reason: code for code, reason in enumerate(REASONS)}
DEFINED = -1


def first_reason(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Give the reason that takes precedence. Read as unsigned, DEFINED is the last."""
    return np.minimum(one.view(np.uint8), other.view(np.uint8)).view(np.int8)
