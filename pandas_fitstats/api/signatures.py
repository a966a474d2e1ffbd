"""Spelling a method's ``**options`` out in its signature and its docstring."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from pandas_fitstats.arguments.options import OptionSet
from pandas_fitstats.pipeline.front import FrameFront, Front, Result

Method = TypeVar("Method", bound=Callable[..., Any])

_COLUMNS = """\
actual, predicted : label, Series or array, or a list or dict of them
    True values and predictions. One ``actual`` goes with every ``predicted``; two
    lists of equal length pair up. A Series is aligned on the index, an array goes by
    position, and a dict gives them names."""

_POSITIONAL = 3  # the accessor and two columns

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

    Its docstring marks the places for their descriptions with ``{columns}`` and ``{options}``.
    """

    def decorate(method: Method) -> Method:
        signature = inspect.signature(method)
        *parameters, _ = signature.parameters.values()
        for name, option in options.items():
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=option.default))
        known = [parameter.name for parameter in parameters[1:]]
        for name in known:
            _methods_with[name].append(method.__name__)

        @functools.wraps(method)
        def checked(*arguments: Any, **given: Any) -> Any:
            for name in given:
                if name not in known:
                    advice = _advice(name, method.__name__, known)
                    raise TypeError(f"{method.__name__}() has no option {name!r}. {advice}")
            if len(arguments) > _POSITIONAL:
                raise TypeError(
                    f"{method.__name__}() takes two columns, and all else by name, such as "
                    f"{known[2]}=. Put several columns into a list."
                )
            return method(*arguments, **given)

        described = "\n".join(f"{name} : {option.description}" for name, option in options.items())
        doc = inspect.cleandoc(method.__doc__ or "")
        checked.__doc__ = doc.replace("{columns}", _COLUMNS).replace("{options}", described)
        checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return cast(Method, checked)

    return decorate


def _advice(wrong: str, method: str, known: list[str]) -> str:
    from pandas_fitstats.arguments.hints import meant_argument

    is_taken_elsewhere = wrong in _methods_with
    if meant := meant_argument(wrong, known, only_synonyms=is_taken_elsewhere):
        return f"Did you mean {meant!r}?"
    if is_taken_elsewhere:
        methods = _methods_with[wrong]
        return f"It belongs to {'summary' if 'summary' in methods else ', '.join(methods)}."
    return f"help(df.fit.{method}) lists its options."
