"""A table as LaTeX, text or a workbook, once it is styled, hidden, relabelled and concatenated.

A Styler hands all that to its HTML template, which a user may replace. Reading it there needs none
of the Styler's own state, and gives every export the same table.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from copy import copy
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from pandas_fitstats.display.digits import Cell, CellText, End
from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.tables import markup
from pandas_fitstats.display.tables.markup import Declaration

Context: TypeAlias = dict[str, Any]  # what a template gets
Element: TypeAlias = dict[str, Any]  # a th or a td in it

_SEPARATOR = "\x1f"  # no label holds a control character
_COMMAND = re.compile(r"(?P<arguments>(?:[{\[].*?)?) *(?P<flags>(?:--\w+ *)*)")
_STYLE_LISTS = ("cellstyle", "cellstyle_index", "cellstyle_columns")
_LONGEST_TEXT = 32_767  # that a cell of Excel holds
_FONT = [("font-family", "Calibri"), ("font-size", "11pt")]  # a styled cell has none of its own
_HEADING = [*_FONT, markup.BOLD, ("text-align", "center"), ("border-bottom", "1px solid #808080")]
_LABEL = [*_FONT, ("text-align", "left"), ("vertical-align", "top")]

# By worksheet and column, since XlsxWriter does not tell what an earlier table has set.
_widths_set: WeakKeyDictionary[Any, dict[int, int]] = WeakKeyDictionary()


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


def latex(
    table: Shown,
    caption: str | tuple[str, str] | None,
    table_styles: list[Any],
    buf: Any,
    options: dict[str, Any],
) -> Any:
    number_format = "S" if options.get("siunitx") else "r"
    commands = {
        "column_format": "l" * table.label_levels + number_format * len(table.columns),
        "position_float": "centering",
    }
    if options.get("hrules") is None:
        commands |= dict.fromkeys(["toprule", "midrule", "bottomrule"], "hline")
    ours: list[Any] = [
        {"selector": name, "props": [("", command)]} for name, command in commands.items()
    ]
    # A style that names a CSS property is meant for HTML.
    users = [style for style in table_styles if not any(name for name, _ in style["props"])]

    styler = table.styler(_for_latex).set_table_styles([*ours, *users])
    if caption:
        styler.set_caption(caption)
    options = {"multirow_align": "naive", "multicol_align": "c", **options, "convert_css": True}
    with untrimmed():
        return styler.to_latex(buf, **options)


def _for_latex(declarations: list[Declaration]) -> Iterator[Declaration]:
    """Leave out our own colours, which need a package, and keep what a user wrote as LaTeX."""
    for name, value in declarations:
        command = _COMMAND.fullmatch(value)
        if name.isalpha() and command:  # such as "bfseries: ;" or "cellcolor: {red};"
            yield name + command["arguments"], command["flags"].replace("--latex", "") + "--latex"
        elif (name, value) != markup.FADED and not markup.is_our_background((name, value)):
            yield markup.on_white((name, value))


def text(
    table: Shown, caption: str | tuple[str, str] | None, buf: Any, options: dict[str, Any]
) -> Any:
    """Write labels to the left and numbers to the right, and then the caption."""
    styler = table.styler()
    with untrimmed():
        if "delimiter" in options:
            return styler.to_string(buf, **options)
        encoding = options.pop("encoding", None) or "utf-8"
        options |= {"sparse_index": False, "sparse_columns": False, "delimiter": _SEPARATOR}
        delimited = styler.to_string(**options)

    grid = pd.DataFrame([line.split(_SEPARATOR) for line in delimited.split("\n")[:-1]]).fillna("")
    for position, (_, column) in enumerate(grid.items()):
        pad = column.str.ljust if position < table.label_levels else column.str.rjust
        grid[position] = pad(column.str.len().max())
    lines = ["  ".join(row).rstrip() for row in grid.to_numpy()]
    aligned = "".join(f"{line}\n" for line in [*lines, long_form(caption)] if line)

    if buf is None:
        return aligned
    if hasattr(buf, "write"):
        buf.write(aligned)
    else:
        Path(buf).expanduser().write_text(aligned, encoding)
    return None


def long_form(caption: str | tuple[str, str] | None) -> str:
    """A caption for LaTeX may come with a short form."""
    if caption is None:
        return ""
    return caption if isinstance(caption, str) else caption[0]


class _Sheet(NamedTuple):
    styler: Styler
    options: dict[str, Any]  # of its to_excel
    texts: set[str]
    widths: dict[int, int]  # by column of the sheet
    caption: dict[tuple[int, int], str]  # by row and column of the sheet


def workbook(
    table: Shown, positions: list[int], caption: list[str], options: dict[str, Any]
) -> None:
    """Write the columns at these positions of the data, with the options of ``to_excel``."""
    target = options.pop("excel_writer")
    sheet = _sheet(_for_excel(table, positions, "na_rep" not in options), caption, options)
    with ExitStack() as stack:
        writer = target
        if not isinstance(target, pd.ExcelWriter):
            opening = {
                name: sheet.options.pop(name, None) for name in ("engine", "storage_options")
            }
            writer = stack.enter_context(pd.ExcelWriter(target, **opening))
        if writer.engine == "xlsxwriter":
            _with_xlsxwriter(writer, sheet)
        elif writer.engine == "openpyxl":
            _with_openpyxl(writer, sheet)
        else:
            sheet.styler.to_excel(writer, **sheet.options)


def _for_excel(table: Shown, positions: list[int], with_reasons: bool) -> Shown:
    visible = {column.position: column for column in table.columns}
    chosen = [visible[position] for position in positions if position in visible]
    return replace(
        table,
        labels=[[_label(entry, _LABEL) for entry in row] for row in table.labels],
        columns=[part for column in chosen for part in _with_ends(column, with_reasons)],
    )


def _label(entry: Entry, look: list[markup.Declaration]) -> Entry:
    return Entry(_storable(entry.text), [*look, *entry.declarations])


def _storable(text: str) -> str:
    return as_text(text)[:_LONGEST_TEXT]


def _with_ends(column: Column, with_reasons: bool) -> Iterator[Column]:
    """Give a column of values, and two more for the ends of their intervals."""
    headings = [_label(heading, _HEADING) for heading in column.headings]
    values = [_number(entry, None, with_reasons) for entry in column.entries]
    yield Column(column.position, headings, values)

    levels = {entry.cell.level for entry in column.entries if entry.cell} - {None}
    if not levels:
        return
    level = levels.pop() if len(levels) == 1 else ""
    for end, word in enumerate(["low", "high"]):
        of_end = list(headings)
        if of_end:
            words = filter(None, [of_end[-1].text, level, word])
            of_end[-1] = of_end[-1]._replace(text=_storable(" ".join(words)))
        ends = [_number(entry, end, with_reasons) for entry in column.entries]
        yield Column(column.position, of_end, ends)


def _number(entry: Entry, end: int | None, with_reasons: bool) -> Entry:
    """Give a value or an end of its interval with its number format, or else its reason."""
    declarations = [*_FONT, ("text-align", "right"), *entry.declarations]
    cell = entry.cell
    if cell is None:  # of a plain Styler that was concatenated
        value = _storable(entry.value) if isinstance(entry.value, str) else entry.value
        return Entry(entry.text, declarations, value if end is None else np.nan)
    number: Cell | End = cell
    if end is not None:
        number = cell.interval[end] if cell.interval else End(np.nan, cell.digits)
    if number.value != number.value and cell.reason and with_reasons:
        return Entry(cell.reason, [*markup.UNDEFINED, *declarations], cell.reason)
    text = number.value if isinstance(number.value, str) else number.digits.text(number.value)
    return Entry(text, [("number-format", number.digits.excel), *declarations], number.value)


def _sheet(table: Shown, caption: list[str], options: dict[str, Any]) -> _Sheet:
    heading_levels = len(table.column_names)
    options = {"sheet_name": "Sheet1", **options}
    if not heading_levels:
        options["header"] = False
    if not table.label_levels and heading_levels < 2:  # pandas needs an index below two levels
        options["index"] = False
    if not table.labels:
        options["merge_cells"] = False  # pandas cannot merge an empty index

    row_names = table.row_names or [None] * table.label_levels
    labels = [
        [name or "", *(row[level].text for row in table.labels)]
        for level, name in enumerate(row_names)
    ] or [[""]]
    labels[-1] += filter(None, table.column_names)  # they stand above the last of the labels
    numbers = [
        [_lowest_heading(column), *(entry.text for entry in column.entries)]
        for column in table.columns
    ]
    texts_by_column = labels + numbers if options.get("index", True) else numbers
    headings = {heading.text for column in table.columns for heading in column.headings}

    first_column = options.get("startcol", 0)
    # Below several levels of headings, pandas gives the names of the index a row of their own.
    heading_rows = heading_levels + 1 if heading_levels > 1 else heading_levels
    below_table = options.get("startrow", 0) + heading_rows + len(table.labels) + 1
    return _Sheet(
        table.styler(lambda declarations: map(markup.on_white, declarations), attrgetter("value")),
        options,
        texts=headings.union(*labels, *numbers),
        widths={
            column: min(max(map(len, texts), default=0) + 3, 60)
            for column, texts in enumerate(texts_by_column, first_column)
        },
        caption={
            (row, first_column): _storable(line) for row, line in enumerate(caption, below_table)
        },
    )


def _lowest_heading(column: Column) -> str:
    """Those above it span several columns, and so have room."""
    return next((heading.text for heading in reversed(column.headings) if heading.text), "")


def _widened(worksheet: Any, widths: dict[int, int]) -> dict[int, int]:
    """Keep room for the tables above this one, whose numbers would else read ####."""
    so_far = _widths_set.setdefault(worksheet, {})
    so_far.update({column: max(width, so_far.get(column, 0)) for column, width in widths.items()})
    return so_far


# Both engines take text that starts with "=" for a formula, and leave columns too narrow.


def _with_xlsxwriter(writer: Any, sheet: _Sheet) -> None:
    name = sheet.options["sheet_name"]
    worksheet = writer.sheets.get(name) or writer.book.add_worksheet(name)
    handlers = dict(worksheet.write_handlers)
    worksheet.add_write_handler(str, _write_text)
    try:
        sheet.styler.to_excel(writer, **sheet.options)
    finally:
        worksheet.write_handlers = handlers
    for (row, column), line in sheet.caption.items():
        worksheet.write_string(row, column, line)
    for column, width in _widened(worksheet, sheet.widths).items():
        worksheet.set_column(column, column, width)


def _write_text(worksheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """None leaves an empty text to XlsxWriter, which writes a blank cell."""
    return worksheet.write_string(row, column, text, *style) if text else None


def _with_openpyxl(writer: Any, sheet: _Sheet) -> None:
    from openpyxl.utils import get_column_letter  # type: ignore[import-untyped]

    if writer.book.write_only:
        raise ValueError("A write-only workbook cannot keep labels as text. Use a plain one.")
    names_before = set(writer.sheets)
    sheet.styler.to_excel(writer, **sheet.options)
    new_names = writer.sheets.keys() - names_before  # if_sheet_exists="new" makes up a name
    worksheet = writer.sheets[new_names.pop() if new_names else sheet.options["sheet_name"]]

    for (row, column), line in sheet.caption.items():
        worksheet.cell(row + 1, column + 1, line)
    ours = sheet.texts.union(sheet.caption.values())
    for cells in worksheet.iter_rows():
        for cell in cells:
            is_formula_or_error = cell.data_type in ("f", "e")
            if is_formula_or_error and cell.value in ours:
                cell.data_type, cell.quotePrefix = "s", True
    for column, width in _widened(worksheet, sheet.widths).items():
        worksheet.column_dimensions[get_column_letter(column + 1)].width = width
