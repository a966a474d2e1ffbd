"""The examples in the README, the docs and the docstrings give what they show."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

from pandas_fitstats import REASONS
from pandas_fitstats.metrics.table import METRICS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PACKAGE = Path(importlib.import_module("pandas_fitstats").__file__).parent
DOCUMENTED = [
    importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def as_in_a_wide_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pd.option_context("display.width", 200, "display.max_columns", 30):
        yield


@pytest.mark.parametrize(
    "page", [x for x in PAGES if ">>>" in x.read_text("utf-8")], ids=lambda x: x.name
)
def test_pages(page):
    if page.name == "beyond-memory.md":
        pytest.importorskip("dask.dataframe")
    code = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("module", DOCUMENTED, ids=lambda x: x.__name__)
def test_docstrings(module):
    failed, tried = doctest.testmod(
        module, extraglobs={"pd": pd}, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    assert (failed, tried > 0) == (0, True)


def test_the_flights_example_runs(capsys):
    runpy.run_path(str(ROOT / "docs/examples/flights.py"), run_name="__main__")
    assert "1,110 rows" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]


def test_every_metric_and_reason_has_its_row():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in [*METRICS, *REASONS] if f"\n| `{name}` |" not in text] == []
