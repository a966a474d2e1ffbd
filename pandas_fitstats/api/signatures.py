"""A method's ``**options``: spelled out in its signature and its help, with advice on others."""

import functools
import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from pandas_fitstats.arguments.options import EVERYDAY, OptionSet
from pandas_fitstats.pipeline.front import FrameFront, Front, Result
from pandas_fitstats.support.checks import nearest

Method = TypeVar("Method", bound=Callable[..., Any])

_COLUMNS = """\
actual, predicted : label, Series or array, or a list or dict of them
    True values and predictions. One ``actual`` goes with every ``predicted``. Two
    lists pair up in order, and two frames or dicts with the same labels by name.
    A Series is aligned on the index, and an array goes by position."""

_AS_SUMMARY = """\
Parameters
----------
{columns}
{options}

Returns
-------
DataFrame
    One row per group, pair of columns and metric. Where ``value`` is NaN, ``reason``
    says why. ``score`` gives the numbers alone."""

_SAME_OPTION = {"metric": "metrics", "metrics": "metric"}
# What other libraries call an argument. The first of its names that the method has is the one.
_ARGUMENTS = {
    ("actual", "y"): "actual y_true true truth obs observed observation target target_col actuals "
    "label labels y endog",
    ("predicted", "x"): "predicted y_pred y_hat yhat y_score y_prob y_proba pred preds prediction "
    "predictions forecast estimate model models simulated sim fitted exog",
    ("on", "predicted"): "x",
    ("by", "over"): "by groupby group_by group groups grouping key keys segment id_col index",
    ("weights",): "sample_weight sample_weights w case_weights",
    ("totals",): "margins subtotals overall grand_total rollup",
    ("ci",): "alpha confidence confidence_level conf_level conf_int level interval bootstrap",
    ("missing",): "skipna na_rm na_action nan_policy ignore_nan",
    ("min_n",): "min_periods min_count min_samples min_rows min_size",
    ("metrics", "metric"): "scoring scorer score scores measure measures stats",
    ("baseline",): "benchmark reference naive against",
    ("on",): "time date time_col date_col",
    ("every",): "freq frequency period rule step",
    ("quantiles",): "lower upper levels intervals bands quantile",
    ("wide",): "pivot matrix unstack",
    ("digits",): "decimals precision round",
    ("intercept",): "fit_intercept add_constant constant",
    ("adjust",): "correction padjust p_adjust multitest",
}

_methods_with: dict[str, list[str]] = defaultdict(list)  # by the name of an argument


class HasFront(Protocol[Result]):
    """The ``self`` of a method: whatever says where its rows come from."""

    @property
    def _front(self) -> Front[Result]: ...


class HasFrame(Protocol):
    """The ``self`` of a method that needs the rows in memory."""

    @property
    def _front(self) -> FrameFront: ...


def takes(options: OptionSet) -> Callable[[Method], Method]:
    """Let a method take these options, and refuse all others.

    Its docstring marks the places for their descriptions with ``{columns}`` and ``{options}``, or
    with ``{as_summary}`` for both and the tidy result.
    """
    everyday = {name: options[name] for name in EVERYDAY if name in options}
    rare = {name: option for name, option in options.items() if name not in everyday}

    def decorate(method: Method) -> Method:
        signature, called = inspect.signature(method), method.__name__
        *parameters, _ = signature.parameters.values()
        positional = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
        for name, option in (everyday | rare).items():
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=option.default))
        known = [parameter.name for parameter in parameters if parameter.name != "self"]
        for name in known:
            _methods_with[name].append(called)

        @functools.wraps(method)
        def checked(*arguments: Any, **given: Any) -> Any:
            if len(arguments) > len(positional):
                raise TypeError(
                    f"{called}() takes options only by name, such as "
                    f"{parameters[len(positional)].name}=. Put several columns into a list."
                )
            if len(arguments) < len(positional) and positional[-1] not in given:
                for text in (*arguments, given.get("formula")):
                    if isinstance(text, str) and "~" in text:
                        advice = _formula_advice(text, called if "intercept" in known else "ols")
                        raise TypeError(f"{called}() takes columns, and no formula. {advice}")
            for name in [name for name in given if name not in known]:
                if (usual := _SAME_OPTION.get(name)) not in known:
                    taken = [*positional[: len(arguments)], *given]
                    advice = _advice(name, called, [one for one in known if one not in taken])
                    raise TypeError(f"{called}() has no option {name!r}. {advice}")
                if usual in given:
                    raise TypeError("Give either metric or metrics, not both.")
                given[usual] = given.pop(name)
            return method(*arguments, **given)

        described = f"{_described(everyday)}\n\nOther Parameters\n{'-' * 16}\n{_described(rare)}"
        doc = inspect.cleandoc(method.__doc__ or "").replace("{as_summary}", _AS_SUMMARY)
        checked.__doc__ = doc.replace("{columns}", _COLUMNS).replace("{options}", described)
        checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return cast(Method, checked)

    return decorate


def _described(options: OptionSet) -> str:
    return "\n".join(option.described(name) for name, option in options.items())


def _formula_advice(formula: str, method: str) -> str:
    """Write "y ~ x + C(kind)" as the call that it means."""
    y, _, terms = re.sub(r"\bC\((\w+)\)", r"\1", formula).partition("~")
    y, *x = (name.strip() for name in [y, *terms.split("+")])
    if all(name.isidentifier() for name in [y, *x]):
        return f"Call {method}({y!r}, {x!r})."
    return (
        f"Call {method}('y', ['x', 'z']), with a column for each product or transform. "
        "intercept=False stands for '- 1', and within='firm' for '| firm'."
    )


def _advice(wrong: str, method: str, known: list[str]) -> str:
    """``known`` are the arguments of the method that the call has not given yet."""
    guess = wrong.casefold()
    usual = next((names for names, others in _ARGUMENTS.items() if guess in others.split()), ())
    for name in usual:
        if name in known:
            return f"Did you mean {name!r}?"
    for name in (wrong, *usual):
        if (methods := _methods_with.get(name)) and method not in methods:
            return (
                f"{name}= belongs to {'summary' if 'summary' in methods else ', '.join(methods)}."
            )
    return nearest(wrong, known, cutoff=0.7) or f"The help of {method} lists its options."
