"""A table as LaTeX and as text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pandas_fitstats.display.tables import looks
from pandas_fitstats.display.tables.looks import Declaration
from pandas_fitstats.display.tables.shown import Shown, untrimmed

_SEPARATOR = "\x1f"  # no label holds a control character
_COMMAND = re.compile(r"(?P<arguments>(?:[{\[].*?)?) *(?P<flags>(?:--\w+ *)*)")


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
        elif (name, value) != looks.FADED and not looks.is_our_background((name, value)):
            yield looks.on_white((name, value))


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
