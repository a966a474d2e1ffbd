"""Names and values as the text that ``DataFrame.query`` reads back."""

import keyword
import unicodedata
from collections.abc import Hashable
from decimal import ROUND_CEILING, Context
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.selection import time_dtype

_PLAIN = ("string", "boolean", "empty")
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")


class Operand(NamedTuple):
    """What a query compares with its literals: a column, converted if its values have none."""

    name: str
    conversion: str
    values: pd.Series

    def take(self, rows: slice | np.ndarray) -> "Operand":
        values = self.values
        return self._replace(
            values=pd.Series(values.array[rows], dtype=values.dtype, name=values.name, copy=False)
        )

    def compared(self, operator: str, value: object) -> str:
        text, subject = literal(value), self.name + self.conversion
        if self._takes_operators(text, operator):
            return f"{subject} {operator} {text}"
        return f"{subject}.{_METHODS[operator]}({text})"

    def equal_to(self, value: Any) -> str:
        return self.missing() if pd.isna(value) else self.compared("==", value)

    def between(self, low: object, high: object) -> str:
        """Select the values above the one and up to the other."""
        texts = literal(low), literal(high)
        if not self.conversion and all(self._takes_operators(text, "<=") for text in texts):
            return f"{texts[0]} < {self.name} <= {texts[1]}"
        return f"{self.compared('>', low)} and {self.compared('<=', high)}"

    def missing(self) -> str:
        return f"{self.name}{self.conversion if 'float64' in self.conversion else ''}.isna()"

    def _takes_operators(self, text: str, operator: str) -> bool:
        dtype = self.values.dtype
        if dtype.kind == "M":  # query turns == with a text into isin, which parses no times
            return operator != "=="
        if dtype.kind == "m" or isinstance(dtype, pd.PeriodDtype):
            return False
        if dtype.type is np.uint64 and int(text) >= 2**63:  # numexpr has no such integers
            return False
        return not (text.startswith("-") and dtype.type is np.float32)  # pandas 2 fails on that


_METHODS = {"==": "eq", "<=": "le", ">": "gt"}


def operand(name: str, values: pd.Series, dtype: str | None = None) -> Operand:
    """Convert the values to this dtype, or else only as far as a query needs."""
    conversion: Any = dtype or _conversion(values)
    if conversion is None:
        return Operand(name, "", values)
    if isinstance(values.dtype, pd.CategoricalDtype):  # each category is converted once
        codes, present = pd.factorize(values, use_na_sentinel=False)
        converted = pd.Series(present).astype(conversion).astype("category").take(codes)
    else:
        converted = values.astype(conversion)
    return Operand(name, f".astype({conversion!r})", converted)


def _conversion(values: pd.Series) -> str | None:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        kind = pd.api.types.infer_dtype(dtype.categories)
        return None if kind in (*_PLAIN, "integer", "floating") else "string"
    if isinstance(dtype, pd.SparseDtype):
        return "float64" if dtype.kind in "biuf" else "string"
    if times := time_dtype(values):
        return times
    if dtype.kind == "f" and not isinstance(dtype, np.dtype):
        # Such a column may hold NaN beside NA, which isna() would not select.
        return "float64" if np.isnan(values.to_numpy(float, na_value=0)).any() else None
    if dtype.kind in "biufmM" or isinstance(dtype, pd.PeriodDtype | pd.StringDtype):
        return None
    kind = pd.api.types.infer_dtype(values)
    return "Float64" if kind in _NUMERIC else None if kind in _PLAIN else "string"


def literal(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return repr(float(value) + 0.0).removesuffix(".0").replace("inf", "1e999")  # never -0
    if not isinstance(value, str):
        value = (
            str(value) if isinstance(value, pd.Timedelta) else str(value).removesuffix(" 00:00:00")
        )
    text = str.__repr__(value)
    # pandas takes a quote after a backslash for part of the text, even after an escaped one.
    return f"{text[:-3]}\\x5c{text[-1]}" if value.endswith("\\") else text


def cut_between(low: Any, high: Any) -> Any:
    """Give a short number from the one up to just below the other, in their own precision too."""
    if not isinstance(low, np.floating) or not np.isfinite(low):
        return low
    for digits in range(1, 17):
        cut = float(Context(digits, ROUND_CEILING).create_decimal(str(float(low))))
        with np.errstate(over="ignore"):
            if float(low) <= cut < float(high) and type(low)(cut) < high:
                return cut
    return low


def name_in_query(frame: pd.DataFrame, label: Hashable) -> str | None:
    """Give the name under which a query finds this column or index level, if there is one."""
    text = str(label)
    plain = text.isidentifier() and not keyword.iskeyword(text) and text not in ("inf", "Inf")
    if isinstance(label, str) and plain and unicodedata.is_normalized("NFKC", text):
        return text
    # What backticks can hold differs between versions of pandas, so pandas is asked.
    quoted = "`" + text.replace("`", "``") + "`"
    labels = [*frame.columns, *([] if label in frame.columns else [label])]
    positions = pd.DataFrame([range(len(labels))], columns=pd.Index(labels, tupleize_cols=False))
    try:
        positions.eval(f"""{quoted}.isin(["'", '"'])""", engine="python")
        found: Any = positions.eval(quoted, engine="python")
    except (SyntaxError, NameError, AttributeError, ValueError, TokenError):
        return None
    return quoted if isinstance(found, pd.Series) and labels[found.iloc[0]] == label else None
