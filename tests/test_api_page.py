"""docs/api.md says which method takes which option."""

import inspect
import re
from pathlib import Path

import pytest

from pandas_fitstats import FitAccessor

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
METHODS = [name for name, _ in inspect.getmembers(FitAccessor, callable) if name[0] != "_"]


def names_in_first_table(text):
    """Give the names in the first and in the last cell of each row."""
    rows = re.search(r"(^\|.*\n)+", text, re.MULTILINE)[0].splitlines()[2:]
    cells = [row.split("|") for row in rows]
    return [[re.findall(r"`(\w+)[^`]*`", row[at]) for at in (1, -2)] for row in cells]


@pytest.mark.parametrize("method", METHODS)
def test_a_method_takes_the_options_that_are_listed_for_it(method):
    (listed,) = [own for methods, own in names_in_first_table(PAGE) if method in methods]
    for options, not_in in names_in_first_table(PAGE.split("## Options")[1]):
        if method not in [*not_in, "long"]:
            listed += options
    _, *taken = inspect.signature(getattr(FitAccessor, method)).parameters
    assert sorted(listed) == sorted(taken)
