"""What a Styler shows, once its parts are styled, hidden, relabelled and concatenated.

A Styler hands all that to its HTML template, which a user may replace. Reading it there needs none
of the Styler's own state, and gives every export the same table.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from pandas_fitstats.display.digits import Cell, CellText
from pandas_fitstats.display.tables import markup
from pandas_fitstats.display.tables.markup import Declaration

Context: TypeAlias = dict[str, Any]  # what a template gets
Element: TypeAlias = dict[str, Any]  # a th or a td in it

_STYLE_LISTS = ("cellstyle", "cellstyle_index", "cellstyle_columns")


def untrimmed() -> AbstractContextManager[Any]:
    return pd.option_context(
        "styler.render.max_rows", None,
        "styler.render.max_columns", None,
        "styler.render.max_elements", 2**62,
    )  # fmt: skip


def render(styler: Styler, template: Callable[[Context], str], buf: Any, **options: Any) -> Any:
    """Run ``Styler.to_html`` with a function in the place of its template."""

    def render_context(**context: Any) -> str:
        for name in _STYLE_LISTS:
            for style in context[name]:
                style["props"] = markup.without_black(style["props"])
        return template(context)

    stand_in: Any = copy(styler)
    stand_in.template_html = SimpleNamespace(render=render_context)
    with untrimmed():
        return Styler.to_html(stand_in, buf, **options)


def styles_by_id(context: Context) -> dict[str | None, list[Declaration]]:
    styles = (style for name in _STYLE_LISTS for style in context[name])
    return {selector: style["props"] for style in styles for selector in style["selectors"]}


def text_in(element: Element, language: markup.Language) -> str:
    """Escape a label or a number. What the user has formatted is markup already."""
    value, text = element["value"], element["display_value"]
    if element["type"] == "td":
        if isinstance(text, CellText) and (words := text.cell.words):  # a user may have edited them
            text = text.replace(words, language.label(words))
        return language.number(str(text))
    if text == "&nbsp;" and "blank" in element["class"]:
        return "&nbsp;" if language is markup.HTML else ""
    if isinstance(value, str) and text in (value, markup.html(value)):
        return language.label(value)
    return str(text)


class Entry(NamedTuple):
    """A label or a value that is shown."""

    text: str
    declarations: list[Declaration]
    value: object = None
    cell: Cell | None = None  # if the value is one of ours


class Column(NamedTuple):
    position: int  # in the Styler's data
    headings: list[Entry]  # by level
    entries: list[Entry]  # by row


@dataclass(frozen=True)
class Shown:
    row_names: list[str | None]  # by level, or none at all if they are hidden
    column_names: list[str | None]
    labels: list[list[Entry]]  # by row and level
    columns: list[Column]

    @classmethod
    def of(cls, styler: Styler, language: markup.Language) -> Shown:
        context: Context = {}

        def keep(given: Context) -> str:
            context.update(given)
            return ""

        render(styler, keep, None, sparse_index=False, sparse_columns=False)
        styles = styles_by_id(context)

        def entry(element: Element) -> Entry:
            text = element["display_value"]
            cell = text.cell if isinstance(text, CellText) else None
            declarations = styles.get(element.get("id"), [])
            return Entry(text_in(element, language), declarations, element["value"], cell)

        def name(element: Element) -> str | None:
            return None if element["value"] == "&nbsp;" else text_in(element, language)

        # Each row ends in an element for every column, hidden or not.
        width, head, body = len(styler.columns), context["head"], context["body"]
        heading_class = styler.export()["css"]["col_heading"]
        headings = [row for row in head if heading_class in row[-1]["class"]]
        row_of_names = head[len(headings) :]
        return cls(
            row_names=[name(element) for row in row_of_names for element in _visible(row[:-width])],
            column_names=[name(row[-width - 1]) for row in headings],
            labels=[[entry(element) for element in _visible(row[:-width])] for row in body],
            columns=[
                Column(
                    position,
                    [entry(row[position - width]) for row in headings],
                    [entry(row[position - width]) for row in body],
                )
                for position in range(width)
                if all(row[position - width]["is_visible"] for row in [*headings, *body[:1]])
            ],
        )

    @property
    def label_levels(self) -> int:
        return len(self.labels[0] if self.labels else self.row_names)

    def styler(
        self,
        restyled: Callable[[list[Declaration]], Iterable[Declaration]] = list,
        content: Callable[[Entry], object] = attrgetter("text"),
    ) -> Styler:
        """Make a plain Styler that shows the same, for pandas to export."""
        headings = [column.headings for column in self.columns]
        shape = len(self.labels), len(self.columns)
        values, css = np.empty(shape, object), np.empty(shape, object)
        for position, column in enumerate(self.columns):
            values[:, position] = [content(entry) for entry in column.entries]
            css[:, position] = [
                markup.css(restyled(entry.declarations)) for entry in column.entries
            ]
        index = _axis(self.labels, self.row_names or [None] * self.label_levels)
        frame = pd.DataFrame(values, index, _axis(headings, self.column_names), dtype=object)

        # The display options of pandas have had their say already.
        styler = Styler(frame).format(str).apply(lambda _: css, axis=None)
        for axis, labels, levels in [
            ("index", self.labels, self.label_levels),
            ("columns", headings, len(self.column_names)),
        ]:
            if not levels:
                styler.hide(axis=axis)  # type: ignore[arg-type]
            for level in range(levels if labels else 0):
                of_level = [markup.css(restyled(label[level].declarations)) for label in labels]
                styler.apply_index(lambda _, css=of_level: css, axis=axis, level=level)  # type: ignore[arg-type, misc]
        return styler


def _visible(elements: list[Element]) -> list[Element]:
    return [element for element in elements if element["is_visible"]]


class _UniqueLabel:
    """Equals only itself. A Styler needs unique labels, and joined tables may repeat theirs."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def _axis(labels: list[list[Entry]], names: list[str | None]) -> pd.Index:
    last = [_UniqueLabel(label[-1].text if label else "") for label in labels]
    if len(names) < 2:
        return pd.Index(last, dtype=object, name=names[0] if names else None)
    above = [[label[level].text for label in labels] for level in range(len(names) - 1)]
    return pd.MultiIndex.from_arrays([*above, last], names=names)
