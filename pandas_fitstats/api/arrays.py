"""Scores of arrays that lie in no frame: ``score``, and ``scorer`` for scikit-learn."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_fitstats.api.accessor import FitAccessor
from pandas_fitstats.api.signatures import takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.metrics import MetricLike, MetricList, one_metric, parse_metric
from pandas_fitstats.arguments.options import Options, checked_options
from pandas_fitstats.arguments.quantile_levels import quantiles_read
from pandas_fitstats.metrics.metric import LOWER, Metric
from pandas_fitstats.support.checks import as_list, is_label

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OF_ROWS = ("over", "weights", "baseline")  # the options of a scorer that have a value per row


@takes(option_sets.SCORE)
def score(
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metric: MetricList = "r2",
    **options: Unpack[Options],
) -> Any:
    """A metric of arrays, lists or Series, as ``df.fit.score`` gives it of columns.

    Examples
    --------
    >>> score([1, 2, 3, 6], [2, 3, 3, 2], metric="mae")
    1.5

    Parameters
    ----------
    actual, predicted : array, list or Series, or a dict or frame of them
        Series are aligned on the index of the first one, and all else goes by position.
    metric : str or Metric, or a list of them, default "r2"
    {options}
    """
    actual, predicted = _as_array(actual), _as_array(predicted)
    columns = [_first_column(one) for one in (actual, predicted, *options.values())]
    if not pd.api.types.is_list_like(columns[0]):
        raise TypeError(
            f"actual must hold values, not {columns[0]!r}. For labels, call df.fit.score."
        )
    indexed = [one.index for one in columns if isinstance(one, pd.Series | pd.DataFrame)]
    frame = _without_columns(indexed[0] if indexed else pd.RangeIndex(len(columns[0])))
    return FitAccessor(frame).score(actual, predicted, metric=metric, **options)


def _as_array(given: Any) -> Any:
    """As in scikit-learn, a tuple is no label, and nested lists are rows and not columns."""
    is_nested = isinstance(given, list) and given and isinstance(given[0], list | tuple)
    return np.array(given) if is_nested or isinstance(given, tuple) else given


def _first_column(given: Any) -> Any:
    if isinstance(given, Mapping):
        given = list(given.values())
    lists_columns = isinstance(given, list) and given and pd.api.types.is_list_like(given[0])
    return given[0] if lists_columns else given


def _without_columns(index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(np.empty((len(index), 0)), index, copy=False)


@takes(option_sets.SCORER)
def scorer(metric: MetricLike, **options: Unpack[Options]) -> Scorer:
    """A metric as scikit-learn takes it for ``scoring``, turned so that higher is better.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = pd.DataFrame({"store": list("aaab")}), [1, 1, 1, 9]
    >>> scorer("mae", over="store")(DummyRegressor().fit(X, y), X, y)
    -4.0

    ``over``, ``weights`` and ``baseline`` name columns of X, or are Series aligned on its index.
    Without ``weights``, any ``sample_weight`` that scikit-learn passes on is used.

    Parameters
    ----------
    metric : str or Metric
        An error is negated, and a metric with an ideal, such as "bias", gives minus its distance
        from it. "auc", "brier" and "log_loss" score a classifier's probabilities.
    {options}
    """
    if isinstance(metric, str) and one_metric(plain := metric.removeprefix("neg_")).better == LOWER:
        metric = plain
    chosen = parse_metric(metric, checked_options(options, option_sets.SCORER))
    if quantiles_read(chosen):
        raise ValueError(f"{chosen.name} needs several quantiles. Score one with pinball(0.9).")
    if chosen.describes:
        raise ValueError(f"metric={metric!r} describes a column. Choose one such as 'mae'.")
    for name in _OF_ROWS:
        for given in as_list(options.get(name)):
            if not (is_label(given) or isinstance(given, pd.Series | pd.Grouper)):
                raise TypeError(
                    f"{name} must name a column of X or be a Series, to follow the folds."
                )
    return Scorer(metric, {"missing": "raise", **options})


class Scorer:
    """What ``scorer`` gives. It holds a metric of the table by name, so that it can be pickled."""

    def __init__(self, metric: MetricLike, options: dict[str, Any]) -> None:
        self._metric, self._options = metric, options

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric, options = one_metric(self._metric), dict(self._options)
        if isinstance(X, pd.DataFrame):
            frame = X
        elif all(options.get(name) is None for name in _OF_ROWS):
            frame = _without_columns(pd.RangeIndex(len(y)))
        else:
            raise TypeError("over, weights and baseline need X to be a pandas DataFrame.")
        if options.get("weights") is None and sample_weight is not None:
            options["weights"] = np.asarray(sample_weight)

        actual = y.set_axis(frame.index) if isinstance(y, pd.Series) else np.asarray(y)
        if metric.of_probabilities and hasattr(estimator, "classes_"):
            predicted = _of_second_class(estimator, X, metric)
            actual = actual == estimator.classes_[1]
        else:
            predicted = np.asarray(estimator.predict(X))
        value = FitAccessor(frame).score(actual, predicted, metric=metric, **options)
        return metric.better * value if metric.better else -abs(value - metric.ideal)

    def _accept_sample_weight(self) -> bool:
        return True  # scikit-learn asks this of each scorer in a dict

    def __repr__(self) -> str:
        return f"scorer({self._metric!r})"


def _of_second_class(classifier: Any, X: Any, metric: Metric) -> np.ndarray:
    """Give its probability, or any score where only the order matters."""
    if len(classifier.classes_) != 2:
        raise ValueError(f"{metric.name} needs two classes, not {len(classifier.classes_)}.")
    if metric.order is not None and hasattr(classifier, "decision_function"):
        return np.asarray(classifier.decision_function(X))
    return np.asarray(classifier.predict_proba(X))[:, 1]
