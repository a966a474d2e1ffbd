"""Why a column does not hold the numbers or the times that a call needs, and what reads them."""

import pandas as pd

_DASHES = "-–—−"

NUMBERS_TO_TIMES = (
    "pd.to_datetime reads numbers such as 202401 with format=, and counts of seconds or days "
    "with unit= and origin=."
)


def holding(dtype: object, value: object) -> str:
    return f"its dtype is {dtype} and it holds {value!r:.80}"


def why_text_is_no_number(values: pd.Series) -> str:
    """Show the first text that kept a column from being numbers, with its cause and remedy."""
    distinct = values.unique()
    texts = pd.Series([value for value in distinct if isinstance(value, str)], dtype=object)
    unreadable = texts[pd.to_numeric(texts, errors="coerce").isna()]
    if unreadable.empty:
        cause = "Its numbers are stored as text. Convert them with pd.to_numeric."
        return f"{holding(values.dtype, texts.iloc[0])}. {cause}"

    text = unreadable.iloc[0]
    is_spreadsheet_error = text.startswith("#")  # such as #DIV/0!
    holds_no_number = len(distinct) > 1 and len(unreadable) == len(distinct)
    if text == values.name:
        cause = "The header is repeated among the rows, as when files are joined. Drop those rows."
    elif any(map(str.isdigit, text)) and not is_spreadsheet_error:
        cause = (
            "pandas takes a number with a separator, a unit or brackets for text. read_csv reads "
            "a decimal comma with decimal=, grouped digits with thousands=, and anything else "
            "with converters=."
        )
    elif any(dash in text for dash in _DASHES) and not any(map(str.isalpha, text)):
        cause = (
            "In accounts a dash means zero: replace it with 0, and convert the column with "
            "pd.to_numeric. Only if it means unknown, read the file with na_values=."
        )
    elif holds_no_number:
        cause = "Name a column of numbers, or give each text a number with map."
    else:
        cause = "If that stands for a missing value, read the file with na_values=."
    return f"{holding(values.dtype, text)}. {cause}"


def why_not_times(values: pd.Series) -> str:
    """Show a value of a key that should hold times, and name the options that parse it."""
    present = values.dropna().infer_objects()
    if present.empty:
        return f"its dtype is {values.dtype}. Convert it with pd.to_datetime."

    if present.dtype.kind in "iuf":
        remedy = (
            f"{NUMBERS_TO_TIMES} For steps such as horizons, group by the column itself, or give "
            "rolling whole numbers as the key, the window and every."
        )
    else:
        remedy = (
            "Convert it with pd.to_datetime. Give format=, so that days and months are not "
            "guessed, and utc=True if the offsets differ. pd.to_timedelta reads durations."
        )
    first_value = present.iloc[:1].tolist()[0]
    return f"{holding(values.dtype, first_value)}. {remedy}"
