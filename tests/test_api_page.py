"""docs/api.md names every method, option and public function, and nothing that does not exist."""

import re
from pathlib import Path

import pandas_fitstats
from pandas_fitstats.arguments.options import OPTIONS

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")


def names_under(heading):
    """Give the names in the first column of the table that has this heading."""
    table = re.search(rf"^\| {heading} \|.*\n((\|.*\n)+)", PAGE, re.MULTILINE)[1]
    cells = [row.split("|")[1] for row in table.splitlines()]
    return sorted(re.findall(r"`(\w+)`", " ".join(cells)))


def test_the_methods():
    methods = [name for name in dir(pandas_fitstats.FitAccessor) if not name.startswith("_")]
    assert names_under("Method") == methods


def test_the_options():
    assert names_under("Option") == sorted(OPTIONS)


def test_the_names_of_the_package():
    types_of_results = {"Chunks", "LongFit"}
    assert names_under("In `pandas_fitstats`") == sorted(
        {*pandas_fitstats.__all__} - types_of_results
    )
