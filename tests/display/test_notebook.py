"""The example notebook runs, and shows what it is stored with."""

from copy import deepcopy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOTEBOOK = ROOT / "docs/examples/tour.ipynb"

pytestmark = pytest.mark.slow


def run(notebook):
    nbclient = pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    folder = {"metadata": {"path": NOTEBOOK.parent}}
    return nbclient.NotebookClient(deepcopy(notebook), resources=folder).execute()


def shown(notebook):
    """Give the formats of each output of each cell. A warning would be an output with none."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [[set(output.get("data", [])) for output in cell.outputs] for cell in code]


def test_each_cell_of_the_tour_shows_one_thing_as_it_is_stored():
    stored = pytest.importorskip("nbformat").read(NOTEBOOK, as_version=4)
    assert {len(outputs) for outputs in shown(stored)} == {1}
    assert shown(run(stored)) == shown(stored)


def test_a_notebook_shows_each_figure_once():
    v4 = pytest.importorskip("nbformat").v4
    pictures_by_code = {
        "import pandas as pd, pandas_fitstats; df = pd.DataFrame({'y': [1, 2], 'p': [2, 3]})": 0,
        "df.fit.plot('y', 'p')": 1,
        "for _ in range(3): df.fit.plot('y', 'p').show()": 3,
        "import matplotlib.pyplot as plt; df.fit.plot('y', 'p', ax=plt.subplots()[1])": 1,
        "df.fit.plot('p', 'y')": 1,
    }
    notebook = v4.new_notebook(cells=[v4.new_code_cell(code) for code in pictures_by_code])
    pictures = [sum("image/png" in x for x in outputs) for outputs in shown(run(notebook))]
    assert pictures == list(pictures_by_code.values())
