"""The options that the methods share: their types, defaults and documentation."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar, cast

from pandas_fitstats.request.call import DEFAULTS
from pandas_fitstats.support.labels import suggestion

if TYPE_CHECKING:
    from pandas_fitstats.api.front import Column, Columns

F = TypeVar("F", bound=Callable[..., Any])
Keys: TypeAlias = "Column | Mapping[Any, Any] | list[Any]"  # a Grouper or function is Hashable


class _Shared(TypedDict, total=False):
    by: Keys
    weights: Column | list[float]
    missing: Literal["common", "pairwise", "raise"]
    min_n: int
    dropna: bool
    sort: bool


class _Weighted(_Shared, total=False):
    weight_kind: Literal["sampling", "frequency"]


class _Intervals(TypedDict, total=False):
    ci: float | None
    cluster: Keys


class _Averages(TypedDict, total=False):
    over: Keys
    average: Literal["equal", "weighted"]


class _Scores(_Weighted, total=False):
    n_params: int | None
    totals: bool


class ReportOptions(_Scores, _Averages, _Intervals, total=False):
    baseline: Columns


class ScoreOptions(ReportOptions, total=False):
    wide: bool


class CompareOptions(_Scores, _Averages, total=False):
    cluster: Keys


class RollingOptions(_Scores, total=False):
    baseline: Columns
    ci: float | None
    wide: bool


class SlicesOptions(_Weighted, _Intervals, total=False):
    baseline: Columns


class ChangeOptions(SlicesOptions, total=False):
    n_params: int | None


class CorrOptions(_Weighted, _Intervals, total=False):
    totals: bool
    robust: bool


class LineOptions(_Shared, _Intervals, total=False):
    weight_kind: Literal["sampling", "frequency", "precision"]
    totals: bool
    robust: bool


_COLUMNS = """\
actual, predicted : label, Series or array, or a list or dict of them
    True values and predictions. One ``actual`` goes with every ``predicted``; two
    lists of equal length pair up. A Series is aligned on the index, an array goes by
    position, and a dict gives them names."""

_DOCS = {
    "by": """key or list of keys, optional
    As ``DataFrame.groupby`` takes them: column labels, index level names,
    ``pd.Grouper``, Series or arrays.""",
    "over": """key or list of keys, optional
    Score each of its values (series, folds, dates) apart, and average the scores.
    Intervals and tests then take those values as their units.""",
    "average": """{"equal", "weighted"}, default "equal"
    With "weighted", a value of ``over`` counts by its weight, or else by its rows.""",
    "weights": """label, Series or array, optional
    A weight for each row. A Series is aligned on the index.""",
    "weight_kind": """{"sampling", "frequency"}, default "sampling"
    With sampling weights only their ratios matter. Frequency weights are whole
    numbers, and act like repeating the rows.""",
    "missing": """{"common", "pairwise", "raise"}, default "common"
    Rows with a missing value are dropped and counted. "common" scores all
    predictions of one actual on the same rows, "pairwise" each on its own.""",
    "min_n": """int, default 1
    A group with fewer usable rows reports ``too_few_rows``.""",
    "n_params": """int, optional
    Fitted parameters with the intercept, for ``r2_adjusted`` and ``residual_se``.""",
    "dropna": """bool, default False
    Leave out rows with a missing key. Otherwise they form a group.""",
    "sort": """bool, default True
    Sort the groups by key. Otherwise they come in the order of their first rows.""",
    "totals": """bool, default False
    Add subtotals and the grand total, pooled from the rows, and a column ``level``.""",
    "baseline": """label, Series or array, optional
    Reference predictions, scored on the same rows, for ``r2_baseline``.""",
    "ci": """float, optional
    A confidence level such as 0.95. Adds ``ci_low``, ``ci_high`` and ``ci_reason``.""",
    "cluster": """key or list of keys, optional
    Rows that share it (a day, a customer) have related errors and count as one
    unit in intervals and tests. Rows where it is missing are dropped.""",
    "wide": """bool, default False
    Give a column per metric, and one row per group and pair of columns.""",
}

_AVERAGING = "It belongs to r2, pearson, rmse, summary, explain, compare, table and plot."
_ELSEWHERE = {
    "over": _AVERAGING,
    "average": _AVERAGING,
    "wide": "It belongs to r2, pearson, rmse, summary, explain and rolling.",
}


def takes(
    options: type, docs: Mapping[str, str] | None = None, **own_defaults: Any
) -> Callable[[F], F]:
    """Spell a method's ``**options`` out in its signature and docstring, and refuse all others.

    The docstring marks the places with lines that hold ``{columns}`` and ``{options}``. A method
    may describe an option in its own words, and give it another default.
    """
    defaults = {name: value for name, value in DEFAULTS.items() if name in options.__annotations__}
    defaults |= own_defaults
    described = {**_DOCS, **(docs or {})}

    def decorate(method: F) -> F:
        signature = inspect.signature(method)
        *own, _ = signature.parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        shared = [
            inspect.Parameter(name, keyword, default=value) for name, value in defaults.items()
        ]
        known = [parameter.name for parameter in own[1:] + shared]

        @functools.wraps(method)
        def checked(*args: Any, **given: Any) -> Any:
            for name in given.keys() - known:
                advice = _ELSEWHERE.get(name) or suggestion(name, known)
                raise TypeError(f"{method.__name__}() has no option {name!r}. {advice}")
            return method(*args, **own_defaults | given)

        documented = "\n".join(f"{name} : {described[name]}" for name in defaults)
        doc = inspect.cleandoc(method.__doc__ or "")
        checked.__doc__ = doc.replace("{columns}", _COLUMNS).replace("{options}", documented)
        checked.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate
