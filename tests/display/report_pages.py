"""Reading the page of a report."""

import html
import re
from base64 import b64decode
from xml.etree import ElementTree

import pandas as pd
import pytest


def text_of(markup):
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL)).strip()


def findings(report):
    return dict(line.split(": ", 1) for line in repr(report).splitlines()[1:])


def section(report, heading):
    parts = re.findall(
        r"<section>\s*<h2[^>]*>(.*?)</h2>(.*?)</section>", report.to_html(), re.DOTALL
    )
    return next((body for title, body in parts if title.startswith(heading)), None)


def rows_of(report, heading):
    rows = re.findall(r"<tr>(.*?)</tr>", section(report, heading), re.DOTALL)
    rows = [row for row in rows if "<td" in row]
    return [[text_of(x) for x in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row)] for row in rows]


def result_of(report, purpose, df):
    """Run the call that the page gives."""
    calls = re.findall(r"<dt>(.*?)</dt>\s*<dd>(.*?)</dd>", section(report, "The calls"))
    return eval(text_of(dict(calls)[purpose]), {"df": df, "pd": pd})


def assert_reads_as(text, numbers):
    for shown, want in zip(
        re.findall(r"-?[\d,]*\.?\d+", text.replace(", ", " ")), numbers, strict=True
    ):
        last_digit = 10.0 ** -len(shown.partition(".")[2])
        assert number(shown) == pytest.approx(want, abs=0.51 * last_digit)


def pictures(report):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', report.to_html())
    return [" ".join(ElementTree.fromstring(b64decode(x)).itertext()) for x in images]


def number(text):
    return float(text.replace(",", ""))


def tables_of(report, heading):
    """Give the cells as text, with the names of the rows in the index."""

    def cells(markup, tag):
        return [text_of(cell) for cell in re.findall(rf"<{tag}.*?</t[dh]>", markup, re.DOTALL)]

    tables = []
    for table in re.findall(r"<table.*?</table>", section(report, heading), re.DOTALL):
        names, rows = [], []
        for row in re.findall(r"<tr>.*?</tr>", table.partition("<tbody>")[2], re.DOTALL):
            own = cells(row, "th")
            names.append([*(names[-1][: -len(own)] if names else []), *own])  # a name may span rows
            rows.append(cells(row, "td"))
        index = pd.MultiIndex.from_tuples(names) if len(names[0]) > 1 else [n for (n,) in names]
        tables.append(pd.DataFrame(rows, index, cells(table, "th [^>]*col_heading")))
    return tables
