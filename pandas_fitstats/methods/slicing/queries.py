"""Names and values as the text that ``DataFrame.query`` reads back."""

import keyword
import unicodedata
from collections.abc import Hashable
from decimal import ROUND_CEILING, Context
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.times import time_dtype

_PLAIN_TYPES = ("string", "boolean", "empty")
_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
_METHOD_OF_OPERATOR = {"==": "eq", "<=": "le", ">": "gt"}

# Beside an operator, numexpr takes a column of such a name for its function. A query may run
# where numexpr is installed though it was written where it is not, so the names are listed here.
_NUMEXPR_FUNCTIONS = """
    abs arccos arccosh arcsin arcsinh arctan arctan2 arctanh ceil complex conj contains copy
    copysign cos cosh exp expm1 floor fmod hypot imag isfinite isinf isnan log log10 log1p log2
    max maximum min minimum nextafter ones_like prod real round sign signbit sin sinh sqrt sum
    tan tanh trunc where
"""


class Operand(NamedTuple):
    """What a query compares with its literals: a column, converted if its values have none."""

    name: str
    conversion: str  # the text that follows the name, such as ".astype('string')"
    values: pd.Series  # already converted

    def take(self, rows: slice | np.ndarray) -> "Operand":
        values = self.values
        taken = pd.Series(values.array[rows], dtype=values.dtype, name=values.name, copy=False)
        return self._replace(values=taken)

    def compared(self, operator: str, value: object) -> str:
        subject, text = self.name + self.conversion, literal(value)
        if self._takes_operator(operator, text):
            return f"{subject} {operator} {text}"
        return f"{subject}.{_METHOD_OF_OPERATOR[operator]}({text})"

    def equal_to(self, value: Any) -> str:
        return self.missing() if pd.isna(value) else self.compared("==", value)

    def between(self, low: object, high: object) -> str:
        """Select the values above the one and up to the other."""
        low_text, high_text = literal(low), literal(high)
        can_chain = all(self._takes_operator("<=", text) for text in (low_text, high_text))
        if can_chain and not self.conversion:
            return f"{low_text} < {self.name} <= {high_text}"
        return f"{self.compared('>', low)} and {self.compared('<=', high)}"

    def missing(self) -> str:
        if "float64" in self.conversion:  # only then are NaN and NA both missing
            return f"{self.name}{self.conversion}.isna()"
        return f"{self.name}.isna()"

    def _takes_operator(self, operator: str, text: str) -> bool:
        """Say if ``query`` is right with the operator. Otherwise its method is called."""
        dtype = self.values.dtype
        if not self.conversion and _confuses_numexpr(self.name):
            return False
        if dtype.kind == "M":  # query turns == with a text into isin, which parses no times
            return operator != "=="
        if dtype.kind == "m" or isinstance(dtype, pd.PeriodDtype):
            return False
        if dtype.type is np.uint64:  # numexpr has no integers from 2⁶³ on
            return int(text) < 2**63
        if dtype.type is np.float32:  # pandas 2 fails on a negative literal
            return not text.startswith("-")
        return True


def _confuses_numexpr(name: str) -> bool:
    is_forbidden = name.startswith("__") and name.endswith("__")
    return is_forbidden or name in _NUMEXPR_FUNCTIONS.split()


def operand(name: str, values: pd.Series) -> Operand:
    """Convert the values only as far as a query needs."""
    target: Any = _dtype_for_query(values)
    if target is None:
        return Operand(name, "", values)
    if isinstance(values.dtype, pd.CategoricalDtype):  # each category is converted once
        codes, present = pd.factorize(values, use_na_sentinel=False)
        converted = pd.Series(present).astype(target).astype("category").take(codes)
    else:
        converted = values.astype(target)
    return Operand(name, f".astype({target!r})", converted)


def _dtype_for_query(values: pd.Series) -> str | None:
    """Name a dtype whose values can be written as literals, or None if the column's can."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        held = pd.api.types.infer_dtype(dtype.categories)
        return None if held in (*_PLAIN_TYPES, "integer", "floating") else "string"
    if isinstance(dtype, pd.SparseDtype):
        return "float64" if dtype.kind in "biuf" else "string"
    if times := time_dtype(values):
        return times
    if dtype.kind == "f" and not isinstance(dtype, np.dtype):
        # Such a column may hold NaN beside NA, which isna() would not select.
        holds_nan = np.isnan(values.to_numpy(float, na_value=0)).any()
        return "float64" if holds_nan else None
    if dtype.kind in "biufmM" or isinstance(dtype, pd.PeriodDtype | pd.StringDtype):
        return None
    held = pd.api.types.infer_dtype(values)
    if held in _NUMERIC_TYPES:
        return "Float64"
    return None if held in _PLAIN_TYPES else "string"


def literal(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating):
        without_negative_zero = float(value) + 0.0
        return repr(without_negative_zero).removesuffix(".0").replace("inf", "1e999")
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, pd.Timedelta):
        return _quoted(str(value))
    return _quoted(str(value).removesuffix(" 00:00:00"))


def _quoted(text: str) -> str:
    quoted = str.__repr__(text)  # a subclass, such as NumPy's, has a repr of its own
    if not text.endswith("\\"):
        return quoted
    # pandas takes a quote after a backslash for part of the text, even after an escaped one.
    before_backslash, closing_quote = quoted[:-3], quoted[-1]
    return f"{before_backslash}\\x5c{closing_quote}"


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
    if isinstance(label, str) and _is_plain_name(label):
        return str(label)

    # What backticks can hold differs between versions of pandas, so pandas is asked.
    quoted = "`" + str(label).replace("`", "``") + "`"
    labels: list[Hashable] = list(frame.columns)
    if label not in frame.columns:
        labels.append(label)
    positions = pd.DataFrame([range(len(labels))], columns=pd.Index(labels, tupleize_cols=False))
    try:
        positions.eval(f"""{quoted}.isin(["'", '"'])""", engine="python")
        answer: Any = positions.eval(quoted, engine="python")
    except (SyntaxError, NameError, AttributeError, ValueError, TokenError):
        return None
    finds_the_column = isinstance(answer, pd.Series) and labels[answer.iloc[0]] == label
    return quoted if finds_the_column else None


def _is_plain_name(text: str) -> bool:
    is_reserved = keyword.iskeyword(text) or text in ("inf", "Inf")
    return text.isidentifier() and not is_reserved and unicodedata.is_normalized("NFKC", text)
