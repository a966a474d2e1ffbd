"""Least squares in exact rational arithmetic."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np


class ExactFit(NamedTuple):
    coefficients: np.ndarray  # all are Fractions
    variances: np.ndarray
    residual_squares: Fraction
    total_squares: Fraction  # about the mean


def fractions(values):
    return np.array([Fraction(value) for value in np.asarray(values, float).tolist()])


def exact_fit(y, columns, intercept=True, weights=None):
    """Solve the normal equations by Gauss and Jordan. Give None if they are singular."""
    y, w = fractions(y), fractions(np.ones(len(y)) if weights is None else weights)
    x = np.array([fractions(column) for column in [np.ones(len(y))] * intercept + list(columns)])
    terms = len(x)
    system = np.hstack([x * w @ x.T, np.array([fractions(row) for row in np.eye(terms)])])
    for term in range(terms):
        if system[term, term] == 0:
            return None
        system[term] /= system[term, term]
        for other in set(range(terms)) - {term}:
            system[other] -= system[other, term] * system[term]
    inverse = system[:, terms:]
    coefficients = inverse @ (x * w @ y)
    squares = w @ (y - coefficients @ x) ** 2
    variances = inverse.diagonal() * squares / max(len(y) - terms, 1)
    return ExactFit(coefficients, variances, squares, w @ (y - w @ y / w.sum()) ** 2)
