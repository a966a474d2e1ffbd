"""Why a frame that was read from a file lacks a column that the file has."""

from collections.abc import Hashable
from itertools import product

import pandas as pd

_SEPARATORS = {";": "';'", "\t": r"'\t'", "|": "'|'", ",": "','", None: r"r'\s+'"}
_TOP_ROWS = 30
_WIDEST = 200


def loading_advice(frame: pd.DataFrame, label: Hashable) -> str | None:
    """Look for the label inside a column's name, and in the first rows."""
    if not isinstance(label, str):
        return None
    if separator := _separator([x for x in frame.columns if isinstance(x, str)], label):
        return (
            f"It is inside another column's name, as if the file was read with the wrong "
            f"separator. Read it with sep={separator}."
        )
    top = frame.iloc[:_TOP_ROWS, :_WIDEST]
    # Where the title has fewer fields than the rows, read_csv puts the others into the index.
    rows = zip(top.index, top.to_numpy(object).tolist(), strict=True)
    had_header = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    for number, (index, cells) in enumerate(rows, had_header):
        if any(pd.notna(cell) is True and not isinstance(cell, str) for cell in cells):
            continue  # a header is all text
        cells = [*(index if isinstance(index, tuple) else [index]), *cells]
        texts = [cell.strip() for cell in cells if isinstance(cell, str)]
        separator = _separator(texts, label)
        if separator or label in texts:
            options = f"header={number}" + (f", sep={separator}" if separator else "")
            cause = "has a title above its header" if number else "was read without its header"
            return f"It is among the rows, as if the file {cause}. Read it with {options}."
    if len(frame.columns) > 1 and had_header and _are_numbers(frame.columns):
        return (
            "The columns are named by numbers, as if the file had no header. "
            "Read it with header=None and names=[...]."
        )
    return None


def _separator(texts: list[str], label: str) -> str | None:
    """Find what splits a line that was left in one piece into fields, one of them the label."""
    # Commas in a header break it into several pieces. Only the surest separators count then.
    separators = list(_SEPARATORS) if len(texts) == 1 else [";", "\t"]
    for text, separator in product(texts, separators):
        fields = [field.strip(' "') for field in text.split(separator)]
        if len(fields) > 1 and label in fields:
            return _SEPARATORS[separator]
    return None


def _are_numbers(columns: pd.Index) -> bool:
    texts = pd.Series([name for name in columns if isinstance(name, str)], dtype=object)
    return bool(pd.to_numeric(texts, errors="coerce").notna().sum() * 2 > len(columns))
