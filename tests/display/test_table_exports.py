"""In each export of a table, numbers are numbers and users' labels are text."""

import shutil
import subprocess
from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pandas_fitstats.metrics import hit_rate
from tests.reference import POINT_METRICS
from tests.rendered import cells, sheet_of


def labelled(label, by=("g", "h"), **options):
    """Make a table in which every label that a user can give starts with this one."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({label + name: rng.uniform(1, 2, 12) for name in "ypqwc"})
    y, p, q, w, c = frame
    frame[label + "g"], frame[label + "h"] = label, [label, "other"] * 6
    metrics = [hit_rate(0.2, name=label), "r2_baseline"]
    options |= {"by": [label + key for key in by], "weights": w, "baseline": q, "cluster": c}
    return frame.fit.table(y, [p, q], metrics=metrics, ci=0.9, totals=True, **options)


@pytest.mark.parametrize("by", ["g", "gh"])
@pytest.mark.parametrize("models", ["columns", "rows"])
def test_labels_are_escaped_once_for_each_language(by, models):
    table = labelled("R&D_1 5% <b>", by, models=models)
    count = table.to_string(sparse_index=True, delimiter=" ").count("R&D_1 5% <b>")
    html, latex = table.to_html(), table.to_latex()
    assert html.count("D_1") == html.count("R&amp;D_1 5% &lt;b&gt;") > count > 4
    assert latex.count("R\\&") == latex.count(r"R\&D\_1 5\% \textless{}b\textgreater{}") > count
    assert "mathjax_ignore" in html
    assert table.data.index.names[0] == "R&D_1 5% <b>g"


def test_a_users_own_caption_and_label_format_are_markup():
    table = labelled("a_b", "g").set_caption("<i>$x$</i>").format_index("<u>{}</u>")
    assert all(x in table.to_html() for x in ("<i>$x$</i>", "<u>a_b</u>"))
    assert r"\_" in labelled("a_b", "g").format_index(escape="latex").to_latex()
    assert "textbackslash" not in labelled("a_b", "g").format_index(escape="latex").to_latex()


def test_latex_has_bold_and_percentages_and_no_css():
    frame = pd.DataFrame({"g": ["[0, 5)"], "y": [4], "p": [5], "q": [6]})
    table = frame.fit.table("y", ["p", "q"], by="g", metrics=["mape", "r2"], totals=True)
    table.set_table_styles([{"selector": "td", "props": "color: red;"}])
    latex = table.to_latex()
    assert r"{}[0, 5) & 1 & \bfseries 25.0\% & 50.0\% & \itshape too few rows &" in latex
    assert not any(word in latex for word in ("color", "font", "padding", r"\td"))
    assert r"\toprule" in table.to_latex(hrules=True)
    assert r"\cellcolor{yellow}" in table.highlight_max().to_latex()
    assert r"\underline{50.0\%}" in table.highlight_max(props="underline: --rwrap;").to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_with_no_package(tmp_path, sales):
    labels = ["[R&D_1 5%", "* $#{~^\\bad <|> -- ≤ −", "two\n\nlines\0"]
    labels.append("".join(map(chr, range(0x3B1, 0x3CA))) + "Δ é ± × µ °")
    tables = [labelled(x, models=way).to_latex() for x in labels for way in ("columns", "rows")]
    tables.append(
        sales.fit.table("y", "p", metrics=list(POINT_METRICS), baseline="q", n_params=2).to_latex()
    )
    document = "\n".join([r"\documentclass{article}\begin{document}", *tables, r"\end{document}"])
    (tmp_path / "table.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "table.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0, run.stdout.decode(errors="replace")


def test_text_is_aligned_and_has_the_caption(tmp_path):
    frame = pd.DataFrame({"g": ["a&b", "a&b", "c"], "y": [1, 2, 5], "p": [1, 22, 6]})
    table = frame.fit.table("y", "p", by="g", metrics=["mae", "pearson"]).hide("n", axis=1)
    table.to_string(tmp_path / "table.txt", encoding="utf-8")
    assert (tmp_path / "table.txt").read_text("utf-8").splitlines()[:5] == [
        "       MAE             r",
        "g",
        "a&b  10.00         1.000",
        "c     1.00  too few rows",
        "Actual: y. Predicted: p.",
    ]
    assert table.to_string(delimiter=";").splitlines()[2] == "a&b;10.00;1.000"


def test_typst_escapes_its_own_markup():
    if not hasattr(pd.DataFrame().style, "to_typst"):
        pytest.skip("This pandas writes no Typst")
    assert r"[\#a\_\[b]" in labelled("#a_[b", "g").to_typst()


def test_tables_can_be_joined_and_cleared():
    table = labelled("a_<", "g").concat(labelled("a_<", "g"))
    assert table.to_latex().count("\n" + r"a\_\textless{} &") == 2
    assert cells(table)[0] == cells(table)[2]
    table.clear()
    assert "a_<" not in table.to_html()


def test_a_workbook_has_numbers_with_formats_and_intervals_beside_them(sales):
    sales.loc[sales["store"] == 0, "y"] = 0
    options = {"by": "store", "metrics": "mape", "ci": 0.9}
    table = sales.fit.table("y", "p", digits=1, **options).highlight_min("MAPE")
    want = sales.fit.summary("y", "p", **options)
    heading, undefined, *rows = sheet_of(table).iter_rows(max_row=7)
    assert [x.value for x in heading] == ["store", "n", "MAPE", "MAPE 90% low", "MAPE 90% high"]
    assert undefined[2].value == "zero actual"
    numbers = want[["n", "value", "ci_low", "ci_high"]].to_numpy()[1:]
    assert [[x.value for x in row[1:]] for row in rows] == pytest.approx(numbers, rel=1e-15)
    assert [x.number_format for x in rows[0][1:3]] == ["#,##0", "#,##0.0%"]
    assert rows[want["value"].argmin() - 1][2].fill.fgColor.rgb.endswith("FFFF00")
    assert sheet_of(table, na_rep="", columns=["MAPE"])["B2"].value is None


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("label", ["=1+1", "#N/A", "{=1}", "https://a.example", "\x07"])
@pytest.mark.parametrize("by", ["g", "gh"])
def test_no_label_is_a_formula(engine, label, by):
    pytest.importorskip(engine)
    sheet = sheet_of(labelled(label, by), engine=engine)
    found = [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]
    assert {cell.data_type for cell in found} == {"s", "n"}
    assert not any(cell.hyperlink for cell in found)
    assert sheet["A4"].value == label.replace("\x07", r"\x07")


def test_a_users_formulas_on_the_same_sheet_stay():
    file = BytesIO()
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        pd.DataFrame({"sum": ["=2+2"]}).to_excel(writer, sheet_name="scores")
        labelled("=1+1", "g").to_excel(writer, sheet_name="scores", startrow=5, startcol=2)
    sheet = openpyxl.load_workbook(file)["scores"]
    assert [(x.value, x.data_type) for x in (sheet["B2"], sheet["C9"])] == [
        ("=2+2", "f"), ("=1+1", "s"),
    ]  # fmt: skip


def rows_of(table, **options):
    rows = (
        [value for value in row if value is not None] for row in sheet_of(table, **options).values
    )
    return [row for row in rows if row]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_workbook_shows_what_the_table_shows(engine):
    pytest.importorskip(engine)
    frame = pd.DataFrame({"g": list("abc"), "y": 0, "p": [1, 2, 3], "w": 2})
    first, second = (
        frame.fit.table("y", name, by="g", metrics=["mae", "mse"], weights="w") for name in "pw"
    )
    footer = pd.DataFrame([[9, 8, 7]], ["=all"], first.columns).style
    first.hide("MSE", axis=1).hide("b").relabel_index(["A", "c"]).format_index(str.lower, axis=1)
    assert rows_of(first.concat(second.hide(["a", "b"])).concat(footer), engine=engine) == [
        ["g", "n", "mae"], ["A", 1, 1], ["c", 1, 3], ["c", 1, 2], ["=all", 9, 8],
        ["Actual: y. Predicted: p."], ["Weighted by w."],
    ]  # fmt: skip


def test_a_workbook_leaves_out_hidden_levels_and_has_the_users_caption():
    frame = pd.DataFrame({"g": ["a"], "y": 0, "p": 1, "q": 2})
    table = frame.fit.table("y", ["p", "q"], by="g", metrics="mae").set_caption("=Mine")
    assert rows_of(table.hide()) == [["n", "MAE"], ["p", "q"], [1, 1, 2], ["=Mine"]]
    assert rows_of(table.hide(level=0, axis=1)) == [["p", "q"], [1, 1, 2], ["=Mine"]]
    assert rows_of(table.hide(axis=1)) == [[1, 1, 2], ["=Mine"]]
    assert sheet_of(table)["A3"].data_type == "s"


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("label", ["\uffff", "\ufffe", "\ud800", "\0", "x" * 40_000], ids=range(5))
def test_a_workbook_can_be_read_back_whatever_its_labels(engine, label):
    pytest.importorskip(engine)
    frame = pd.DataFrame({"g": pd.Series([label, "b"], dtype=object), "y": 0, "p": [1, 2]})
    table = frame.fit.table("y", "p", by="g", metrics="mae", sort=False).set_caption(label)
    file = BytesIO()
    table.relabel_index([label, "b"]).to_excel(file, engine=engine)
    assert pd.read_excel(file, index_col=0, nrows=2)["MAE"].tolist() == [1, 2]


def test_a_written_page_declares_its_encoding(tmp_path):
    table, path = labelled("é", "g"), tmp_path / "table.html"
    table.to_html(path)
    assert '<meta charset="utf-8">' in path.read_text("utf-8")
    with path.open("w", encoding="cp1252") as file:
        table.to_html(file)
    assert path.read_text("cp1252").startswith('<meta charset="cp1252">')
    assert "<meta" not in table.to_html()


def test_labels_stay_text_below_a_plain_styler():
    table = pd.DataFrame({"g": ["<b>"], "y": 0, "p": 1}).fit.table("y", "p", by="g")
    assert "<b>" not in table.data.set_axis(["first"]).style.concat(table).to_html()


def test_a_style_finds_a_level_whose_name_needs_escaping():
    table = labelled("a_", "gh").map_index(lambda _: "color: {red};", level="a_h")
    assert r"\color{red} other" in table.to_latex()


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_second_table_on_a_sheet_leaves_the_first_its_room(engine, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip(engine)
    frame = pd.DataFrame({"y": [1e11, 2e11], "p": 0})
    with pd.ExcelWriter(tmp_path / "two.xlsx", engine=engine) as writer:
        frame.fit.table("y", "p", metrics="mae").to_excel(writer)
        (frame / 1e11).fit.table("y", "p", metrics="mae").to_excel(writer, startrow=6)
    sheet = openpyxl.load_workbook(tmp_path / "two.xlsx").active
    assert sheet.column_dimensions["C"].width > len("150,000,000,000")
