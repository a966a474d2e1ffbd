"""``corr``: its arguments, its plan, and its result as a row per pair or as a matrix."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike, Source, Variables, names_of
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.arguments.options import Options, needs_jackknife, refuse_units_without_ci
from pandas_fitstats.engine.sample import floats
from pandas_fitstats.inference.estimate import percent
from pandas_fitstats.inference.verdicts import adjusted, adjustment_phrase
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.numbers import is_ordered
from pandas_fitstats.methods.correlation.coefficients import of_batches, of_cells
from pandas_fitstats.methods.correlation.pairs import METHODS, CorrelationCall, PairReader
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import Batch, Encode
from pandas_fitstats.pipeline.repeats import refuse_repeated_observations
from pandas_fitstats.pipeline.result import Grids, LabelColumn, Layout, build_result
from pandas_fitstats.support.checks import choice, is_label, refuse_repeats, some_keys

_REAL_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_GLANCE = 100


@dataclass(eq=False, repr=False, kw_only=True)
class CorrelationPlan(CorrelationCall, Plan):
    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PairReader:
        return PairReader(frame, self, encode)

    def answer(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Sum and evaluate a few pairs at a time, since there may be thousands."""
        reader = self.read(frame)
        if self.robust:
            for column in reader.crossing.columns:
                refuse_repeated_observations(reader, column)
        return self._result(*of_batches(reader), reader)

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        (of_chunks,) = batches
        return self._result(*of_cells(of_chunks.cells, self, None), None)

    def _result(self, layout: Layout, grids: Grids, reader: PairReader | None) -> pd.DataFrame:
        if self.wide:
            return as_matrix(layout, grids["value"], self)
        result = as_pairs(layout, grids, self, reader)
        if self.ci is not None:
            result.attrs["method"] = self._method(layout, self.ci)
        return result

    def _method(self, layout: Layout, level: float) -> str:
        if self.robust and layout.design is not None:
            name = "the influence function" if self.is_ranked else "the jackknife"
            how = f"intervals and tests by {name} on Fisher's z scale {layout.design.phrase}"
        elif self.is_ranked:
            how = "intervals by Bonett and Wright's method, and exact or t tests, over rows"
        else:
            how = "intervals by Fisher's z, and t tests, over rows"
        return f"{percent(level)} {how}{adjustment_phrase(self.adjust)}."


def plan_correlations(
    front: Front[Any],
    columns: ColumnsLike | None,
    other: ColumnsLike | None,
    method: str,
    within: KeysLike,
    given: Mapping[str, Any],
) -> CorrelationPlan:
    options = front.options(given, option_sets.CORR)
    choice("method", method, list(METHODS))
    if within is not None:
        _check_within(method, options)
    refuse_units_without_ci(options)
    if options["ci"] is None and options["robust"]:
        raise ValueError("robust only shapes intervals and tests. Add ci=0.95, or leave it out.")
    if options["wide"] and options["ci"] is not None:
        raise ValueError(
            "wide=True gives a matrix of the values alone. Leave out ci, or leave out wide and "
            "pivot the column that you need."
        )

    keys = front.keys(options, within=some_keys("within", within))
    y = [] if other is None else front.sources(other, "other")
    if columns is None:
        taken = [key for _, key in keys.every()]
        taken += [options["weights"], *(source.given for source in y)]
        labels = default_columns(front.default_variables(), taken, METHODS[method].needs_rows)
        x = [Source.of_label("columns", label) for label in labels]
    else:
        x = front.sources(columns, "columns")
    variables = front.variables(x, y, options, by_model="y" if y else "x")
    _check_variables(variables, by_default=columns is None)

    timed = None if options["ci"] is None else front.on_index_of_times(keys)
    plan = CorrelationPlan(
        columns=variables,
        keys=timed or keys,
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[METHODS[method]],
        robust=options["ci"] is not None and (needs_jackknife(options) or timed is not None),
        adjust=options["adjust"],
        wide=options["wide"],
    )
    plan.check_size(1)
    return plan


def _check_within(method: str, options: Options) -> None:
    if method != "pearson":
        raise ValueError(
            f"within cannot be combined with method={method!r}, since ranks have no means to be "
            "centred on. Rank the columns first, with DataFrame.rank."
        )
    if options["cluster"] is not None:
        raise ValueError(
            "within and cluster cannot be combined. "
            "With robust=True, the values of within are the clusters."
        )
    if options["serial"]:
        raise ValueError("within and serial=True cannot be combined, since subjects have no order.")


def _check_variables(variables: Variables, by_default: bool) -> None:
    x, y = variables.x, variables.y
    remedy = "Rename or drop its namesakes." if by_default else "List it once."
    for sources in filter(None, (x, y)):
        refuse_repeats(f"{sources[0].argument}: the column", names_of(sources), remedy)
    if len(x) >= (1 if y else 2):
        return
    if any(isinstance(source.name, tuple) for source in x):
        raise ValueError("corr has no pair of columns. A tuple is one label: use a list.")
    if any(np.ndim(source.given) > 1 for source in x):
        raise ValueError("corr has no pair of columns. Pass a matrix as a DataFrame.")
    subject = "Beside keys and weights, the numeric columns are" if by_default else "columns is"
    raise ValueError(
        f"corr has no pair of columns. {subject} {names_of(x)}. Name two columns, or pass other=. "
        "Convert any text first, for example with pd.to_numeric."
    )


def default_columns(frame: pd.DataFrame, taken: Iterable[object], ranked: bool) -> list[Hashable]:
    """List the columns of real numbers, but for those that are among these keys or weights.

    To be ranked, ordered categories will do too.
    """
    used = {label for given in taken for label in _label_of(given, frame)}
    return [
        label
        for label, values in frame.items()
        if label not in used and (_is_numeric(values) or (ranked and is_ordered(values)))
    ]


def _label_of(given: object, frame: pd.DataFrame) -> list[Hashable]:
    if isinstance(given, pd.Grouper):
        given = given.key  # type: ignore[attr-defined]
    if isinstance(given, pd.Series):  # df["x"] > 0 has the name of x, and is not that column
        is_column = given.name in frame.columns and given.equals(frame[given.name])
        return [given.name] if is_column else []
    return [given] if given is not None and is_label(given) else []


def _is_numeric(values: pd.Series) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "biuf" or values.dtype.type is Decimal
    # Databases deliver numbers as objects. A glance rules out most text without reading it all.
    objects = values.to_numpy()
    if any(isinstance(value, str) for value in objects[:_GLANCE]):
        return False
    return pd.api.types.infer_dtype(objects) in _REAL_OBJECTS


def as_pairs(
    layout: Layout, grids: Grids, plan: CorrelationPlan, reader: PairReader | None
) -> pd.DataFrame:
    variables, (y, x) = plan.columns, plan.pairs
    if plan.ci is not None:
        y_as_x = _among_x(variables, reader)[y] if variables.y else y
        grids = _with_adjusted(grids, x, y_as_x, plan.adjust)
    labels = {
        "x": LabelColumn.of(names_of(variables.x)).take(x),
        "y": LabelColumn.of(names_of(variables.y or variables.x)).take(y),
        "metric": LabelColumn.of([plan.metrics[0].name]),
    }
    return build_result(layout, {**labels, **grids}, len(x))


def _with_adjusted(grids: Grids, x: np.ndarray, y: np.ndarray, adjust: str | None) -> Grids:
    """A column with itself is no test, and two columns are one test whichever comes first."""
    itself = x == y
    for name in ("ci_low", "ci_high", "p_value"):
        grids[name][:, itself] = np.nan
    is_defined = grids["reason"] == DEFINED
    grids["ci_reason"][is_defined & itself] = CODE["same_column"]

    unordered = np.minimum(x, y) * (int(y.max()) + int(x.max()) + 1) + np.maximum(x, y)
    _, first, test = np.unique(unordered, return_index=True, return_inverse=True)
    once = grids["p_value"][:, first]
    p_adjusted = adjusted(once.ravel(), adjust).reshape(once.shape)[:, test]

    names = list(grids)
    after_tests = names.index("p_value") + 1
    grids = grids | {"p_adjusted": p_adjusted}
    return {
        name: grids[name] for name in [*names[:after_tests], "p_adjusted", *names[after_tests:]]
    }


def _among_x(variables: Variables, reader: PairReader | None) -> np.ndarray:
    """Number each y as the x that is the same column, or else after all of x."""
    position_of = {source.name: position for position, source in enumerate(variables.x)}
    numbers = len(variables.x) + np.arange(len(variables.y))
    for position, source in enumerate(variables.y):
        namesake = position_of.get(source.name)
        # Values may bear the name of a column, as df["y"].shift() does. Chunks have only labels.
        if namesake is not None and (
            reader is None or _are_equal(reader, namesake, numbers[position])
        ):
            numbers[position] = namesake
    return numbers


def _are_equal(reader: PairReader, one: int, other: int) -> bool:
    columns, whole = reader.crossing.columns, slice(0, len(reader.frame))
    return np.array_equal(
        floats(columns[one], whole), floats(columns[other], whole), equal_nan=True
    )


def as_matrix(layout: Layout, values: np.ndarray, plan: CorrelationPlan) -> pd.DataFrame:
    """Give each group a row for each x, with a column for each variable."""
    variables, (y, x) = plan.columns, plan.pairs
    down, across = names_of(variables.x), names_of(variables.y or variables.x)
    matrix = np.empty((len(across), len(layout), len(down)))
    if not variables.y:
        values[:, x == y] = np.sign(values[:, x == y])  # which rounding may have left short of 1
        matrix[x, :, y] = values.T
    matrix[y, :, x] = values.T

    if plan.keys.totals and "level" in across:
        raise ValueError(
            "With wide=True and totals, the column 'level' would take the name of another. "
            "Rename it first."
        )
    label: Hashable = "x"
    while label in across:
        label = f"{label}_key"
    columns: dict[Any, Any] = {
        label: LabelColumn.of(down),
        **dict(zip(across, matrix, strict=True)),
    }
    return build_result(layout, columns, len(down))
