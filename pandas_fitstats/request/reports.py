"""The options of ``table`` and ``plot``, checked."""

from collections.abc import Mapping, Sequence
from typing import Any

from pandas_fitstats.request.checks import choice, whole_number
from pandas_fitstats.stats.metric import Metric

_MOST_DIGITS = 20
_KINDS = ["scatter", "residual", "calibration", "agreement", "line", "metric"]
_SCORING = [kind for kind in _KINDS if kind != "line"]
# The kinds of plot that take each option. Those not named here suit all kinds.
_TAKEN_BY = {
    "metrics": _SCORING,
    "baseline": _SCORING,
    "n_params": _SCORING,
    "over": ["metric", "scatter", "residual", "calibration"],
    "on": ["metric"],
    "window": ["metric"],
    "every": ["metric"],
    "robust": ["line"],
}


def shown_metric(argument: str, given: object, metrics: Sequence[Metric]) -> int:
    """Find the position of a metric by its name, or by the title under which it is shown."""
    name = given.name if isinstance(given, Metric) else given
    names = [metric.name for metric in metrics]
    for known in (names, [metric.title for metric in metrics]):
        if isinstance(name, str) and name in known:
            return known.index(name)
    raise ValueError(
        f"{argument} must name a metric of the table, not {name!r}. "
        f"Choose from {', '.join(map(repr, names))}, or add it to metrics=."
    )


def parse_digits(digits: object, metrics: Sequence[Metric]) -> dict[int, int]:
    """Give the decimals that the call fixes, by the position of their metric."""
    if digits is None:
        return {}
    if not isinstance(digits, Mapping):
        digits = {metric.name: digits for metric in metrics}
    found = {
        shown_metric("digits", metric, metrics): whole_number("digits", count, 0)
        for metric, count in digits.items()
    }
    if (most := max(found.values(), default=0)) > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {most}.")
    return found


def check_kind(kind: object, options: Mapping[str, Any]) -> None:
    """Refuse the options that a kind of plot would ignore. None stands for one left out."""
    choice("kind", kind, _KINDS)
    given = [name for name, value in options.items() if value is not None]
    for name in given:
        if kind not in (kinds := _TAKEN_BY.get(name, _KINDS)):
            raise ValueError(
                f"kind={kind!r} does not take {name}. "
                f"Leave it out, or use kind={' or '.join(map(repr, kinds))}."
            )
    if "window" not in given and ("on" in given or "every" in given):
        raise ValueError(
            "on and every need window=: a count of periods, a duration such as '28D', or None "
            "for all periods so far. With window=1, each period is scored alone."
        )
    for name in ("over", "cluster"):
        if "window" in given and name in given:
            raise ValueError(
                f"window and {name} cannot be combined, as rolling has no {name}. Leave one out."
            )
