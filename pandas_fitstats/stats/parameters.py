"""The checks that the makers of metrics share."""

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from numbers import Real

import numpy as np

from pandas_fitstats.stats.metric import Metric


def as_number(value: object) -> float:
    """Give NaN for anything but a number. A float32 is the short decimal that it prints as."""
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return float(value)
    return math.nan


def parameter(
    metric: str, argument: str, value: object, allowed: Callable[[float], bool], meaning: str
) -> tuple[float, str]:
    """Check a number, and give it beside its text, in which 1 − 0.975 reads as 0.025."""
    number = as_number(value)
    if not (math.isfinite(number) and allowed(number)):
        raise ValueError(f"{metric}: {argument} must be a number {meaning}, not {value!r:.80}.")
    return number, f"{number:.12g}"


def fraction(metric: str, argument: str, value: object, note: str = "") -> tuple[float, str]:
    """Check a number between 0 and 1. The error turns a percentage into its example."""
    meaning = f"between 0 and 1, such as {example_of_fraction(value)}{note}"
    return parameter(metric, argument, value, lambda number: 0 < number < 1, meaning)


def example_of_fraction(wrong: object) -> str:
    number = as_number(wrong)
    return f"{number / 100:g} for {number:g}%" if 1 < number < 100 else "0.9"


def named(metric: Metric, name: object) -> Metric:
    """Give a metric the name that the user chose, if any, also as its title."""
    if name is None:
        return metric
    if not isinstance(name, str) or not name:
        raise ValueError(f"name must be a text that is not empty, not {name!r:.80}.")
    return replace(metric, name=name, title=name)
