"""A table in Excel: numbers with their formats, and labels that are never formulas."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from pandas_fitstats.display.digits import Cell, End
from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.tables import markup
from pandas_fitstats.display.tables.shown import Column, Entry, Shown

_LONGEST_TEXT = 32_767  # that a cell of Excel holds
_FONT = [("font-family", "Calibri"), ("font-size", "11pt")]  # a styled cell has none of its own
_HEADING = [*_FONT, markup.BOLD, ("text-align", "center"), ("border-bottom", "1px solid #808080")]
_LABEL = [*_FONT, ("text-align", "left"), ("vertical-align", "top")]

# By worksheet and column, since XlsxWriter does not tell what an earlier table has set.
_widths_set: WeakKeyDictionary[Any, dict[int, int]] = WeakKeyDictionary()


class _Sheet(NamedTuple):
    styler: Styler
    options: dict[str, Any]  # of its to_excel
    texts: set[str]
    widths: dict[int, int]  # by column of the sheet
    caption: dict[tuple[int, int], str]  # by row and column of the sheet


def write(table: Shown, positions: list[int], caption: list[str], options: dict[str, Any]) -> None:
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
