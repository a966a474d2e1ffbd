"""The options of ``table``, ``plot`` and ``report``, checked."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import metric_named
from pandas_fitstats.support.checks import choice, whole_number

_MOST_VALUES = 100_000  # a page of more is too slow to build and to open
_MOST_DIGITS = 20
_MOST_BINS = 200

_KINDS = ["scatter", "series", "residual", "calibration", "agreement", "line", "coverage", "metric"]
_SCORING = [kind for kind in _KINDS if kind != "line"]
_WITH_METRICS = [kind for kind in _SCORING if kind != "coverage"]
# The kinds of plot that take each option. Those not named here suit all kinds.
_TAKEN_BY = {
    "metrics": _WITH_METRICS,
    "n_params": _WITH_METRICS,
    "baseline": _WITH_METRICS,
    "quantiles": _SCORING,
    "over": [kind for kind in _SCORING if kind != "agreement"],
    "on": ["series", "metric"],
    "window": ["metric"],
    "every": ["series", "metric"],
    "robust": ["line"],
    "bins": ["calibration"],
}


class TableOptions(NamedTuple):
    decimals_of_all: int | None = None
    decimals_by_name: Mapping[str, int] = {}
    models_down: bool = False
    sort_by: int | None = None  # the position of a metric
    key_across: int | None = None  # the position of a key
    is_brief: bool = False  # digits that an interval makes meaningless are left out

    def decimals(self, name: str) -> int | None:
        return self.decimals_by_name.get(name, self.decimals_of_all)


class TableArguments(NamedTuple):
    """As they were given. They name metrics and keys, which a call or a result must supply."""

    digits: object
    models: object
    sort_by: object
    columns: object

    def checked(
        self, metrics: Sequence[Metric], keys: Sequence[Sequence[Hashable]], models_down: bool
    ) -> TableOptions:
        """Each key comes as the names that it goes by. ``models_down`` is the default."""
        options = TableOptions(models_down=models_down)
        if isinstance(self.digits, Mapping):
            by_name = {
                metrics[_position_of_metric("digits", metric, metrics)].name: _decimals(count)
                for metric, count in self.digits.items()
            }
            options = options._replace(decimals_by_name=by_name)
        elif self.digits is not None:
            options = options._replace(decimals_of_all=_decimals(self.digits))
        if self.models is not None:
            layout = choice("models", self.models, ["columns", "rows"])
            options = options._replace(models_down=layout == "rows")
        if self.sort_by is not None:
            options = options._replace(
                sort_by=_position_of_metric("sort_by", self.sort_by, metrics)
            )
        if self.columns is not None:
            options = options._replace(key_across=_position_of_key(self.columns, keys))
        return options


def _decimals(given: object) -> int:
    count = whole_number("digits", given, 0)
    if count > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {count}.")
    return count


def _position_of_metric(argument: str, given: object, metrics: Sequence[Metric]) -> int:
    """Find a metric by its name, or by the title under which it is shown."""
    name = given.name if isinstance(given, Metric) else given
    names = [metric.name for metric in metrics]
    for known in (names, [metric.title for metric in metrics]):
        if isinstance(name, str) and name in known:
            return known.index(name)
    if isinstance(name, str) and (spelled := metric_named(name)) and spelled.name in names:
        return names.index(spelled.name)
    raise ValueError(
        f"{argument} must name a metric of the table, not {name!r}. "
        f"Choose from {', '.join(map(repr, names))}, or add it to metrics=."
    )


def _position_of_key(given: object, keys: Sequence[Sequence[Hashable]]) -> int:
    name = given.key if isinstance(given, pd.Grouper) else given  # type: ignore[attr-defined]
    if isinstance(name, pd.Series):
        name = name.name
    if pd.api.types.is_hashable(name):
        for position, names in enumerate(keys):
            if str(name) in names:
                return position
    choices = (
        f"Choose from {', '.join(repr(names[0]) for names in keys)}, or add" if keys else "Add"
    )
    raise ValueError(f"columns must name one key of by, not {name!r:.80}. {choices} it to by=.")


def check_table_size(values: float) -> None:
    if values > _MOST_VALUES:
        raise ValueError(
            f"The table would hold {values:,.0f} values, and the limit is {_MOST_VALUES:,}. "
            "Use fewer groups, or summary."
        )


def check_title(title: object) -> None:
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text, not {type(title).__name__}.")


def parse_bins(bins: Any) -> int | np.ndarray:
    """Read a count of bins of equal weight, or their edges."""
    if not pd.api.types.is_list_like(bins):
        count = whole_number("bins", 10 if bins is None else bins, 1)
        if count > _MOST_BINS:
            raise ValueError(f"bins must be at most {_MOST_BINS}, not {count}.")
        return count
    edges = np.asarray(list(bins))
    are_numbers = edges.ndim == 1 and edges.dtype.kind in "iuf"
    if not (are_numbers and 2 <= len(edges) <= _MOST_BINS + 1 and (edges[1:] > edges[:-1]).all()):
        raise ValueError(
            f"bins must be a count, or from 2 to {_MOST_BINS + 1} rising edges such as "
            f"[0, 0.5, 1], not {bins!r:.80}."
        )
    return edges.astype(float)


def check_kind(kind: object, options: Mapping[str, Any]) -> None:
    """Refuse the options that a kind of plot would ignore. None stands for one left out."""
    choice("kind", kind, _KINDS)
    given = [name for name, value in options.items() if value is not None]
    for name in given:
        kinds = _TAKEN_BY.get(name, _KINDS)
        if kind not in kinds:
            raise ValueError(
                f"kind={kind!r} does not take {name}. "
                f"Leave it out, or use kind={' or '.join(map(repr, kinds))}."
            )
    if kind == "metric" and "window" not in given and ("on" in given or "every" in given):
        raise ValueError(
            "on and every need window=: a count of periods, a duration such as '28D', or None "
            "for all periods so far. With window=1, each period is scored alone."
        )
    for name in ("over", "cluster"):
        if "window" in given and name in given:
            raise ValueError(
                f"window and {name} cannot be combined, as rolling has no {name}. Leave one out."
            )
