"""Why a frame that was read from a file lacks a column that the file has."""

from collections.abc import Hashable

import pandas as pd

# Each as ``str.split`` takes it, and as the user would write it for ``read_csv``.
_SEPARATORS = {";": "';'", "\t": r"'\t'", "|": "'|'", ",": "','", None: r"r'\s+'"}
_SUREST_SEPARATORS = [";", "\t"]
_TOP_ROWS = 30
_WIDEST = 200


def loading_advice(frame: pd.DataFrame, label: Hashable) -> str | None:
    """Name the option of ``read_csv`` that would have made the label a column, if one would."""
    if not isinstance(label, str):
        return None
    return _wrong_separator(frame, label) or _header_among_rows(frame, label) or _no_header(frame)


def _wrong_separator(frame: pd.DataFrame, label: str) -> str | None:
    separator = _separator_around(label, _column_texts(frame))
    if separator is None:
        return None
    return (
        "It is inside another column's name, as if the file was read with the wrong separator. "
        f"Read it with sep={separator}."
    )


def _header_among_rows(frame: pd.DataFrame, label: str) -> str | None:
    top = frame.iloc[:_TOP_ROWS, :_WIDEST]
    was_read_with_header = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    first_line = 1 if was_read_with_header else 0
    rows = zip(top.index, top.to_numpy(object).tolist(), strict=True)
    for line, (index, cells) in enumerate(rows, first_line):
        if not all(isinstance(cell, str) or pd.isna(cell) is True for cell in cells):
            continue  # a header is all text
        # Where the title has fewer fields than the rows, read_csv puts the others into the index.
        index_fields = index if isinstance(index, tuple) else [index]
        texts = [field.strip() for field in [*index_fields, *cells] if isinstance(field, str)]
        separator = _separator_around(label, texts)
        if separator or label in texts:
            cause = "has a title above its header" if line else "was read without its header"
            options = f"header={line}, sep={separator}" if separator else f"header={line}"
            return f"It is among the rows, as if the file {cause}. Read it with {options}."
    return None


def _no_header(frame: pd.DataFrame) -> str | None:
    names = pd.Series(_column_texts(frame), dtype=object)
    numbers = pd.to_numeric(names, errors="coerce").count()
    if len(frame.columns) < 2 or numbers <= len(frame.columns) / 2:
        return None
    return (
        "The columns are named by numbers, as if the file had no header. "
        "Read it with header=None and names=[...]."
    )


def _column_texts(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if isinstance(name, str)]


def _separator_around(label: str, texts: list[str]) -> str | None:
    """Find what splits a line that was left in one piece into fields, one of them the label."""
    # Commas in a header break it into several pieces. Only the surest separators count then.
    separators = _SEPARATORS if len(texts) == 1 else _SUREST_SEPARATORS
    for text in texts:
        for separator in separators:
            fields = [field.strip(' "') for field in text.split(separator)]
            if len(fields) > 1 and label in fields:
                return _SEPARATORS[separator]
    return None
