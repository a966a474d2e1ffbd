"""The Styler that ``table`` gives. Its data are plain numbers and labels, written per export."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from pandas_fitstats.display.digits import Cell
from pandas_fitstats.display.tables import exports, markup
from pandas_fitstats.display.tables.exports import Shown, untrimmed


class Table(Styler):
    """A Styler of numbers, which shows their intervals and reasons and keeps labels as text."""

    # pandas' stubs leave these out. Only the first is private: no method sets a formatter for
    # each cell in less than a millisecond.
    _display_funcs: dict[tuple[int, ...], Any]
    data: pd.DataFrame
    caption: str | tuple[str, str] | None
    table_styles: list[Any] | None

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        cells: np.ndarray,
        css: np.ndarray,
        is_rolled_up: np.ndarray,
        caption: markup.Caption,
    ) -> Table:
        """Take a ``Cell`` and its CSS for each number, and mark the labels of totals."""
        table = cls(frame)
        table._display_funcs.update(np.ndenumerate(cells))
        # These count where the table is concatenated to a plain Styler.
        table.format_index(markup.html).format_index(markup.html, axis=1)
        table.apply(lambda _: css, axis=None)
        if is_rolled_up.any():
            label_css = np.where(is_rolled_up, markup.css([markup.TOTAL]), "")
            table.apply_index(lambda labels: label_css[:, labels.name])
        # A notebook would otherwise typeset whatever lies between two dollar signs.
        table.set_table_attributes('class="tex2jax_ignore mathjax_ignore"')
        table.set_caption(caption)
        return table

    def format(self, *args: Any, **given: Any) -> Table:
        """Format numbers as ``Styler.format`` does. Intervals follow, and reasons stay.

        A dict leaves the other columns as they are, and a metric's title stands for all models.
        """
        options = _by_name(Styler.format, args, given)
        formatter, subset = options.pop("formatter", None), options.pop("subset", None)
        before = dict(self._display_funcs)
        if not before:  # as when Styler.__init__ calls this
            super().format(formatter, subset, **options)
            return self

        if options.get("decimal") == "," and options.get("thousands") is None:
            options["thousands"] = ""
        our_digits = str if options.get("precision") is None else None
        if isinstance(formatter, Mapping):
            otherwise = our_digits if options else _unchanged
            formatter = {
                column: _for_column(formatter, column) or otherwise for column in self.columns
            }
        super().format(formatter or our_digits, subset, **options)

        for place, cell in before.items():
            new_format = self._display_funcs.get(place, cell)
            if new_format is _unchanged or new_format is cell:
                self._display_funcs[place] = cell
            elif isinstance(cell, Cell):
                self._display_funcs[place] = cell._replace(format=new_format)
        return self

    def to_html(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as HTML, and to a path as a whole page. See ``Styler.to_html``."""
        if isinstance(buf, str | os.PathLike):
            options.setdefault("doctype_html", True)
            options["encoding"] = options.get("encoding") or pd.get_option("styler.render.encoding")
        open_file_encoding = getattr(buf, "encoding", None)

        def write(context: exports.Context) -> str:
            styles = exports.styles_by_id(context)
            for row in [*context["head"], *context["body"]]:
                for element in row:
                    text = exports.text_in(element, markup.HTML)
                    # A notebook that is not signed loses its style sheets, and keeps its tags.
                    is_bold = markup.BOLD in dict(styles.get(element.get("id"), [])).items()
                    element["display_value"] = f"<b>{text}</b>" if is_bold else text
            if not open_file_encoding:
                return self.template_html.render(context)
            html = self.template_html.render(context | {"encoding": open_file_encoding})
            declaration = f'<meta charset="{open_file_encoding}">\n'
            return html if context["doctype_html"] else declaration + html

        page: Any = [{"selector": name, "props": css} for name, css in markup.PAGE.items()]
        styled = copy(self).set_table_styles([*page, *(self.table_styles or [])])
        return exports.render(styled, write, buf, **options)

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as LaTeX that needs no package. See ``Styler.to_latex``."""
        table, caption = Shown.of(self, markup.LATEX), self._caption_in(markup.LATEX)
        return exports.latex(table, caption, self.table_styles or [], buf, options)

    def to_string(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as text, aligned unless ``delimiter`` is given."""
        return exports.text(
            Shown.of(self, markup.TEXT), self._caption_in(markup.TEXT), buf, options
        )

    def to_typst(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as Typst. See ``Styler.to_typst``."""
        with untrimmed():
            return Shown.of(self, markup.TYPST).styler().to_typst(buf, **options)

    def to_excel(self, *args: Any, **given: Any) -> None:
        """Write numbers with their formats, and intervals in columns of their own."""
        options = _by_name(Styler.to_excel, args, given)
        positions = pd.Series(range(len(self.columns)), self.columns)
        if (chosen := options.pop("columns", None)) is not None:
            positions = positions.loc[list(chosen)]
        if isinstance(self.caption, markup.Caption):
            caption = self.caption.lines()
        else:
            caption = exports.long_form(self.caption).splitlines()
        exports.workbook(Shown.of(self, markup.TEXT), positions.tolist(), caption, options)

    def _caption_in(self, language: markup.Language) -> str | tuple[str, str] | None:
        if isinstance(self.caption, markup.Caption):
            return self.caption.written_in(language)
        return self.caption

    def __repr__(self) -> str:
        """Show a small table outside a notebook too. A notebook asks for this beside the HTML."""
        return self.to_string().rstrip() if self.data.size <= 1000 else super().__repr__()

    def __copy__(self) -> Table:
        return _as_table(super().__copy__())

    def __deepcopy__(self, memo: Any) -> Table:
        return _as_table(super().__deepcopy__(memo))


def _as_table(styler: Any) -> Table:
    """Before pandas 3, the copy of a Styler's subclass is a plain Styler."""
    styler.__class__ = Table
    return styler


def _for_column(formatters: Mapping[Hashable, Any], column: Hashable) -> Any:
    """Find the formatter of a column by its whole label, or else by one of its headings."""
    headings = column if isinstance(column, tuple) else ()
    return next((formatters[key] for key in (column, *headings) if key in formatters), None)


def _by_name(method: Callable[..., Any], args: Any, given: Any) -> dict[str, Any]:
    """Name the arguments of a call to one of Styler's methods, as this pandas does."""
    _, *named = inspect.signature(method).bind(None, *args, **given).arguments.items()
    return dict(named)


def _unchanged(value: float) -> str:
    """Stands for the format that a cell has already."""
    return str(value)
