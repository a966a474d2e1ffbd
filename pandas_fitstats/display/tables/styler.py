"""The Styler that ``table`` gives. Its data are plain numbers and labels, written per export."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from pandas_fitstats.display.cells import Cell
from pandas_fitstats.display.tables import markup, workbook
from pandas_fitstats.display.tables.draft import BEST, TOTAL, UNDEFINED, Draft, OpenStyler

# Greys are translucent, so that they suit light and dark pages.
_LINE = "1px solid rgba(128, 128, 128, 0.6)"
_PAGE_STYLES = {
    "": "border-collapse: collapse; font-family: sans-serif; font-size: 13px;",
    "th, td": "padding: 3px 10px;",
    "td": "text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums;",
    "th.col_heading": "text-align: right; vertical-align: bottom; max-width: 14em;",
    "th.col_heading.level0[colspan]": f"text-align: center; border-bottom: {_LINE};",
    "th.row_heading, th.index_name": "text-align: left; vertical-align: top; max-width: 24em;",
    "th.row_heading": "font-weight: normal;",
    "thead": f"border-bottom: {_LINE};",
    "tbody": f"border-bottom: {_LINE};",
    "caption": "caption-side: bottom; text-align: left; padding: 6px 10px; color: #808080;",
}


class Content(NamedTuple):
    """What a table knows beside its frame."""

    numbers: np.ndarray  # as they were made, since all the rest goes by their positions
    cells: np.ndarray  # a Cell for each number
    best: np.ndarray
    total_from: np.ndarray  # by row, the first level of the index that is rolled up
    ci: list[float | None]  # by column, the level of its intervals
    caption: list[str]  # how the scores were made, and then what each reason means

    def caption_in(self, language: markup.Language) -> str:
        lead, *reasons = self.caption
        if language.has_bold and self.best.any():
            lead += " Bold marks the best model."
        return language.line_break.join(map(language.label, [lead, *reasons]))


class Table(OpenStyler):
    """A Styler of numbers, which shows their intervals and reasons and keeps labels as text."""

    __slots__ = ("_content",)  # Styler.clear deletes what it does not know of in __dict__
    _content: Content

    @classmethod
    def of(cls, frame: pd.DataFrame, content: Content) -> Table:
        table = cls(frame)
        table._content = content
        table._display_funcs.update(np.ndenumerate(content.cells))
        table.format_index(markup.html).format_index(markup.html, axis=1)

        rolled_up = content.total_from[:, None] <= np.arange(frame.index.nlevels)
        css = np.where(frame.isna(), UNDEFINED.css, np.where(content.best, BEST.css, ""))
        css = np.char.add(css, np.where(rolled_up[:, -1:], TOTAL.css, ""))
        table.apply(lambda _: css, axis=None)
        if rolled_up.any():
            table.apply_index(lambda keys: np.where(rolled_up[:, keys.name], TOTAL.css, ""))
        # A notebook would otherwise typeset whatever lies between two dollar signs.
        table.set_table_attributes('class="tex2jax_ignore mathjax_ignore"')
        table.set_caption(content.caption_in(markup.HTML))
        return table

    def format(self, *args: Any, **given: Any) -> Table:
        """Format numbers as ``Styler.format`` does. Intervals follow, and reasons stay.

        A dict leaves the other columns as they are, and a metric's title stands for all models.
        """
        if not hasattr(self, "_content"):  # Styler.__init__ calls this
            return self
        options = _by_name(Styler.format, args, given)
        formatter = options.pop("formatter", None)
        subset = options.pop("subset", None)
        if options.get("decimal") == "," and options.get("thousands") is None:
            options["thousands"] = ""
        own = str if options.get("precision") is None else None
        before = dict(self._display_funcs)
        if isinstance(formatter, Mapping):
            by_column = {
                column: formatter.get(column, formatter.get(title))
                for column, title in zip(
                    self.columns, self.columns.get_level_values(0), strict=True
                )
            }
            others = own if options else _unchanged
            formatter = {column: given or others for column, given in by_column.items()}
        super().format(formatter or own, subset, **options)
        for at, write in self._display_funcs.items():
            if write is _unchanged:
                self._display_funcs[at] = before[at]
            elif not isinstance(write, Cell):
                self._display_funcs[at] = self._content.cells[at]._replace(format=write)
        return self

    def to_html(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as HTML. See ``Styler.to_html``."""
        draft = self._draft(markup.HTML)
        page: Any = [{"selector": name, "props": css} for name, css in _PAGE_STYLES.items()]
        draft.set_table_styles(page).set_table_styles(self.table_styles or [], overwrite=False)
        return draft.to_html(buf, **options)

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as LaTeX that needs no package. See ``Styler.to_latex``."""
        draft = self._draft(markup.LATEX)
        draft.style_in_latex(ruled=options.get("hrules") is None)
        options = {"multirow_align": "naive", "multicol_align": "c", **options}
        options["convert_css"] = False  # that is done
        return draft.to_latex(buf, **options)

    def to_string(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as text, aligned unless ``delimiter`` is given."""
        draft = self._draft(markup.TEXT)
        return (draft.to_string if "delimiter" in options else draft.aligned)(buf, **options)

    def to_typst(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as Typst. See ``Styler.to_typst``."""
        return self._draft(markup.TYPST).to_typst(buf, **options)

    def to_excel(self, *args: Any, **given: Any) -> None:
        """Write numbers with their formats, and intervals in columns of their own."""
        options = _by_name(Styler.to_excel, args, given)
        workbook.write(self._unaltered(), self._content.cells, self._content.ci, options)

    def _unaltered(self) -> Draft:
        if not pd.DataFrame(self.data.to_numpy()).equals(pd.DataFrame(self._content.numbers)):
            raise ValueError(
                "The table's data were changed or reordered, so its intervals, reasons and bold "
                "no longer fit them. Use sort_by=, hide or format, or start anew with data.style."
            )
        return Draft.of(self)

    def _draft(self, language: markup.Language) -> Draft:
        draft = self._unaltered()
        draft.write_in(language)
        if self.caption == self._content.caption_in(markup.HTML):
            draft.caption = self._content.caption_in(language)
        draft.concatenated = [
            other._draft(language)
            if isinstance(other, Table)
            else Draft.of(cast(OpenStyler, other))
            for other in self.concatenated
        ]
        return draft

    def _copy(self, deepcopy: bool = False) -> Table:
        """Keep the class and the content through ``copy.copy`` and ``copy.deepcopy``."""
        table = Table(self.data)
        table._content = self._content
        vars(table).update({name: copy(x) if deepcopy else x for name, x in vars(self).items()})
        return table


def _by_name(method: Callable[..., Any], args: Any, given: Any) -> dict[str, Any]:
    """Name the arguments of a call to one of Styler's methods, as this pandas does."""
    _, *named = inspect.signature(method).bind(None, *args, **given).arguments.items()
    return dict(named)


def _unchanged(value: float) -> str:
    """Stands for the format that a cell has already."""
    return str(value)
