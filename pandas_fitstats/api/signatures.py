"""Spelling a method's ``**options`` out in its signature and its docstring."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from pandas_fitstats.arguments.options import EVERYDAY, OptionSet
from pandas_fitstats.pipeline.front import FrameFront, Front, Result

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
                _refuse_formula([*arguments, given.get("formula")], called, known)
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


def _refuse_formula(arguments: list[Any], method: str, known: list[str]) -> None:
    for text in arguments:
        if isinstance(text, str) and "~" in text:
            from pandas_fitstats.arguments.hints import formula_advice

            advice = formula_advice(text, method if "intercept" in known else "ols")
            raise TypeError(f"{method}() takes columns, and no formula. {advice}")


def _advice(wrong: str, method: str, known: list[str]) -> str:
    from pandas_fitstats.arguments.hints import meant_argument

    is_taken_elsewhere = wrong in _methods_with
    if meant := meant_argument(wrong, known, only_synonyms=is_taken_elsewhere):
        return f"Did you mean {meant!r}?"
    usual = wrong if is_taken_elsewhere else meant_argument(wrong, _methods_with, True)
    if usual and method not in (methods := _methods_with[usual]):
        return f"{usual}= belongs to {'summary' if 'summary' in methods else ', '.join(methods)}."
    return f"The help of {method} lists its options."
