"""A table in Excel: numbers with their formats, and labels that are never formulas."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import distinct
from pandas_fitstats.display.tables.draft import TOTAL, UNDEFINED, Draft

_ENDS = ("low", "high")


def write(
    styled: Draft,
    cells: np.ndarray,
    levels: Sequence[float | None],
    options: dict[str, Any],
) -> None:
    """Write a table, given each number's ``Cell`` and the level of each column's intervals."""
    target, sheet_name = options.pop("excel_writer"), options.pop("sheet_name", "Sheet1")
    chosen = options.pop("columns", None)
    positions = pd.Series(range(len(levels)), styled.columns)
    positions = positions if chosen is None else positions.loc[list(chosen)]
    styled.recolour({TOTAL.declarations[0]: "#ebebeb"})
    sheet = _sheet(styled, cells, levels, positions.tolist(), with_reasons="na_rep" not in options)
    with ExitStack() as stack:
        writer = target
        if not isinstance(target, pd.ExcelWriter):
            own = {name: options.pop(name, None) for name in ("engine", "storage_options")}
            writer = stack.enter_context(pd.ExcelWriter(target, **own))
        with _labels_as_text(writer, sheet_name, sheet.data, options.get("startcol", 0)):
            sheet.to_excel(writer, sheet_name=sheet_name, **options)


def _sheet(
    styled: Draft,
    cells: np.ndarray,
    levels: Sequence[float | None],
    positions: list[int],
    with_reasons: bool,
) -> Draft:
    """Give each interval two columns beside its value, and write reasons in the gaps."""
    parts = [(j, end) for j in positions for end in ([None, 0, 1] if levels[j] else [None])]
    values = np.full((len(cells), len(parts)), np.nan, object)
    sheet = Draft(pd.DataFrame(values, styled.index, _headings(styled.columns, levels, parts)))
    sheet.ctx_index = styled.ctx_index
    for column, (source, end) in enumerate(parts):
        for level in range(styled.columns.nlevels):
            sheet.ctx_columns[level, column] = styled.ctx_columns[level, source]
        for row, number in enumerate(styled.data.iloc[:, source]):
            cell, styles = cells[row, source], styled.ctx[row, source]
            digits = cell.digits
            if end is not None:
                number, digits = cell.interval[end] if cell.interval else (np.nan, digits)
            if number != number and cell.reason and with_reasons:
                number, styles = cell.reason, [*UNDEFINED.declarations, *styles]
            values[row, column] = number
            sheet.ctx[row, column] = [
                ("number-format", digits.excel), ("text-align", "right"), *styles,
            ]  # fmt: skip
    sheet.data = pd.DataFrame(values, sheet.index, sheet.columns, dtype=object)
    return sheet


def _headings(
    columns: pd.Index, levels: Sequence[float | None], parts: list[tuple[int, int | None]]
) -> pd.Index:
    nested = isinstance(columns, pd.MultiIndex)
    headings = []
    for source, end in parts:
        *above, name = columns[source] if nested else [columns[source]]
        if end is not None:
            name = f"{name} {(levels[source] or 0) * 100:g}% {_ENDS[end]}"
        headings.append((*above, name))
    if nested:
        return pd.MultiIndex.from_tuples(headings)
    return pd.Index(distinct(name for (name,) in headings))


@contextmanager
def _labels_as_text(
    writer: pd.ExcelWriter, sheet_name: str, frame: pd.DataFrame, first_column: int
) -> Iterator[None]:
    """Both engines for .xlsx take text that starts with "=" for a formula."""
    book: Any = writer.book
    if writer.engine == "xlsxwriter":
        sheet = writer.sheets.get(sheet_name) or book.add_worksheet(sheet_name)
        handlers = dict(sheet.write_handlers)
        sheet.add_write_handler(str, _write_text)
        try:
            yield
        finally:
            sheet.write_handlers = handlers
        for column, width in enumerate(_widths(frame), first_column):
            sheet.set_column(column, column, width)
    elif writer.engine == "openpyxl":
        from openpyxl.utils import get_column_letter  # type: ignore[import-untyped]

        if book.write_only:
            raise ValueError("A write-only workbook cannot keep labels as text. Use a plain one.")
        before = set(writer.sheets)
        yield
        sheet = writer.sheets[next(iter(writer.sheets.keys() - before), sheet_name)]
        labels = _labels(frame)
        for row in sheet.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e") and cell.value in labels:
                    cell.data_type, cell.quotePrefix = "s", True
        for column, width in enumerate(_widths(frame), first_column + 1):
            sheet.column_dimensions[get_column_letter(column)].width = width
    else:
        yield


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    return sheet.write_string(row, column, text, *style) if text else None


def _labels(frame: pd.DataFrame) -> set[Hashable]:
    levels = [axis.unique(level) for axis in frame.axes for level in range(axis.nlevels)]
    return {*frame.index.names, *(label for level in levels for label in level)}


def _widths(frame: pd.DataFrame) -> list[int]:
    """Leave room for labels, reasons and numbers, which Excel would else show as ####."""
    index = frame.index
    columns: list[list[Any]] = [
        [name or "", *index.unique(level)] for level, name in enumerate(index.names)
    ]
    for position, name in enumerate(frame.columns.get_level_values(-1)):
        columns.append([name, *frame.iloc[:, position]])
    return [min(max(map(_width, column)) + 2, 50) for column in columns]


def _width(value: str | float) -> int:
    return len(value) if isinstance(value, str) else min(len(f"{value:,.6f}"), 16)
