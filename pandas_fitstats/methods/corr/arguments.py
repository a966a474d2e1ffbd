"""The arguments of ``corr``, checked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pandas_fitstats.methods.corr.plan import CorrelationPlan
from pandas_fitstats.methods.corr.statistics import METHODS
from pandas_fitstats.methods.corr.variables import default_columns
from pandas_fitstats.methods.relating import needs_jackknife
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.checks import choice, refuse_repeats, some_keys
from pandas_fitstats.request.columns import Variables
from pandas_fitstats.request.keys import KeysLike
from pandas_fitstats.request.options import Options, refuse_units_without_ci
from pandas_fitstats.request.sources import ColumnsLike, Source, names_of
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.plan import counting_of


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

    plan = CorrelationPlan(
        columns=variables,
        keys=keys,
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[METHODS[method]],
        robust=options["ci"] is not None and needs_jackknife(options),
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
