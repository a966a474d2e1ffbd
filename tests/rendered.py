"""What a reader sees of a table or a figure."""

import html
import re
from io import BytesIO

import openpyxl
from matplotlib.text import Text

_CELL = r"<td[^>]*>(?:<b>)?(.*?)(?:</b>)?</td>"


def cells(table):
    """Give the text of a page's data cells, row by row."""
    rows = re.findall(r"<tr>(.*?)</tr>", table.to_html().split("<tbody>")[1], re.DOTALL)
    return [[html.unescape(x) for x in re.findall(_CELL, row)] for row in rows]


def styled(table, look):
    """Give the positions of the cells whose CSS has this in it."""
    rules = re.findall(r"([^{}]*)\{([^}]*)\}", table.to_html().split("</style>")[0])
    ids = (re.findall(r"(?<!level\d)_row(\d+)_col(\d+)", x) for x, css in rules if look in css)
    return {(int(row), int(column)) for found in ids for row, column in found}


def sheet_of(table, **options):
    file = BytesIO()
    table.to_excel(file, **{"engine": "openpyxl"} | options)
    return openpyxl.load_workbook(file).active


def drawn_text(figure):
    assert figure._repr_png_().startswith(b"\x89PNG")
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]
