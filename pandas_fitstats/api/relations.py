"""``line`` and ``corr``: how variables are related."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pandas_fitstats.api.front import Columns, Front, InMemory, Result
from pandas_fitstats.api.options import CorrOptions, Keys, LineOptions, takes
from pandas_fitstats.request.call import Request, Sources, as_list, parse_adjust
from pandas_fitstats.request.checks import choice, refuse_repeats
from pandas_fitstats.request.values import Named, parse_columns

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from pandas_fitstats.request.relation import Correlation, Relation


_ROBUST = """bool, default False
    Use the jackknife in place of the textbook's formulas, which assume normal errors
    of equal variance. Sampling weights and ``cluster`` always do."""
_LINE_DOCS = {
    "robust": _ROBUST,
    "weight_kind": """{"sampling", "frequency", "precision"}, default "sampling"
    With sampling weights only their ratios matter. Frequency weights act like
    repeating the rows. Precision weights are inverse variances, as in weighted
    least squares.""",
    "missing": """{"pairwise", "common", "raise"}, default "pairwise"
    Rows with a missing value are dropped and counted. "common" fits all lines of
    one y on the same rows.""",
    "ci": """float, optional
    A confidence level such as 0.95. Adds intervals for the slope and the intercept,
    and the ``p_value`` of a slope of zero.""",
}
_CORR_DOCS = {
    "robust": _ROBUST,
    "missing": """{"pairwise", "common", "raise"}, default "pairwise"
    Each pair uses the rows that have both its values. "common" uses only the rows
    that have all columns.""",
    "ci": """float, optional
    A confidence level such as 0.95. Adds ``ci_low``, ``ci_high``, ``ci_reason``,
    and the ``p_value`` and ``p_adjusted`` of a correlation of zero.""",
}


class Relations(Front[Result]):
    def _variables(self) -> pd.DataFrame:
        """Give a frame with the columns among which ``corr`` finds its default."""
        return self._schema()

    @takes(LineOptions, _LINE_DOCS, missing="pairwise", robust=False)
    def line(self, y: Columns, x: Columns, **options: Unpack[LineOptions]) -> Result:
        """Fit y ≈ intercept + slope·x by least squares, in each group.

        Its ``r2`` is that of the fitted line. To score x itself as a prediction of y, use ``r2``.

        Parameters
        ----------
        y, x : label, Series or array, or a list or dict of them
            The response and the variable that explains it. One column goes with every column of
            the other list, in a line of its own; two lists of equal length pair up.
        {options}

        Returns
        -------
        DataFrame
            One row per group and pair of columns, with ``slope``, ``intercept``, ``r2``,
            ``r2_adjusted``, ``pearson``, ``residual_se``, ``slope_se`` and ``intercept_se``.
            ``reason`` explains the first of them that is NaN.

        Examples
        --------
        >>> df = pd.DataFrame({"dose": [0, 1, 2, 3], "signal": [1, 3, 4, 8]})
        >>> df.fit.line("signal", "dose")[["slope", "intercept", "r2", "slope_se"]].round(3)
           slope  intercept     r2  slope_se
        0    2.2        0.7  0.931     0.424
        """
        from pandas_fitstats.methods.line.result import LINES

        return self._run(line_request(self, y, x, options), LINES)

    @takes(CorrOptions, _CORR_DOCS, missing="pairwise", robust=False)
    def corr(
        self,
        columns: Columns | None = None,
        other: Columns | None = None,
        *,
        method: Literal["pearson", "spearman"] = "pearson",
        within: Keys = None,
        adjust: Literal["holm", "fdr"] | None = "holm",
        **options: Unpack[CorrOptions],
    ) -> Result:
        """Correlate each pair of columns, in each group.

        Parameters
        ----------
        columns : label, Series or array, or a list or dict of them, optional
            By default, the numeric columns that no other argument names.
        other : the same, optional
            Correlate each of ``columns`` with each of these, and not with each other.
        method : {"pearson", "spearman"}, default "pearson"
            Correlate the values, or their ranks.
        within : key, optional
            First centre the columns on this key's means, as for repeated measures of subjects.
        adjust : {"holm", "fdr", None}, default "holm"
            How ``p_adjusted`` allows for the many tests in the result.
        {options}

        Returns
        -------
        DataFrame
            One row per group and pair of columns ``x`` and ``y``. Where ``value`` is NaN,
            ``reason`` says why.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4], "c": [6, 4, None, 0]})
        >>> df.fit.corr().round(2)
           x  y   metric  value reason  n  n_dropped
        0  a  b  pearson   0.80    NaN  4          0
        1  a  c  pearson  -1.00    NaN  3          1
        2  b  c  pearson  -0.93    NaN  3          1
        """
        from pandas_fitstats.methods.corr.result import CORRELATIONS

        own = {"method": method, "within": within, "adjust": adjust}
        return self._run(_corr_request(self, columns, other, {**options, **own}), CORRELATIONS)


def line_request(front: Front[Any], y: Columns, x: Columns, options: Mapping[str, Any]) -> Relation:
    """Check the arguments of ``line``, which ``plot`` takes too."""
    from pandas_fitstats.methods.line.statistics import SLOPE
    from pandas_fitstats.request.relation import Relation

    # Here a cluster shapes the standard errors too, so it needs no ci.
    cluster = front._complete(options).get("cluster")
    given = {"missing": "pairwise", **options, "cluster": None}
    kinds = ("sampling", "frequency", "precision")
    request = front._request(y, x, [SLOPE], given, roles=("y", "x"), weight_kinds=kinds)
    robust = _needs_jackknife(front, request, cluster, options.get("robust", False))
    return Relation.of(request, cluster=cluster, robust=robust or cluster is not None)


def _corr_request(
    front: Relations[Any],
    columns: Columns | None,
    other: Columns | None,
    options: Mapping[str, Any],
) -> Correlation:
    from pandas_fitstats.methods.corr.statistics import METHODS
    from pandas_fitstats.methods.corr.variables import numeric_columns
    from pandas_fitstats.request.relation import Correlation, Pairs

    method = choice("method", options["method"], list(METHODS))
    adjust = parse_adjust(options["adjust"], options.get("ci"))
    if METHODS[method].needs_rows and not isinstance(front, InMemory):
        raise ValueError(
            f"method={method!r} needs all rows of a group at once, which chunks and Dask cannot "
            "give it. Use df.fit.corr for it, or method='pearson'."
        )
    within = options["within"]
    if within is not None:
        _check_within(method, options.get("cluster"))
    # The pairs follow below, since their default depends on the checked keys.
    request = front._request("y", "x", [METHODS[method]], options)
    cluster = request.cluster
    if within is not None:
        cluster = front._complete({**options, "cluster": within})["cluster"]
    if request.ci is None and options["robust"]:
        raise ValueError("robust only shapes intervals and tests. Add ci=0.95, or leave it out.")

    y = None if other is None else parse_columns(front._by_content(other), "other")
    if columns is None:
        taken = [*request.by, request.weights, *as_list(cluster)]
        taken += [y.values.get(name, name) for name in y.names] if y else []
        x = Named("columns", numeric_columns(front._variables(), taken), {})
    else:
        x = parse_columns(front._by_content(columns), "columns")
    _check_variables(x, y, by_default=columns is None)

    robust = request.ci is not None and _needs_jackknife(front, request, cluster, options["robust"])
    correlation = Correlation.of(
        request,
        pairs=Pairs(x.names, y and y.names),
        sources=Sources(y or x, x, request.sources.baseline),
        cluster=cluster,
        robust=robust or request.cluster is not None,
        within=within is not None,
        adjust=adjust,
    )
    correlation.check_size(1)
    if x.values or (y and y.values):
        return Correlation.of(front._with_values(correlation))
    return correlation


def _check_within(method: str, cluster: object) -> None:
    if method != "pearson":
        raise ValueError(
            f"within cannot be combined with method={method!r}, since ranks have no means to be "
            "centred on. Rank the columns first, with DataFrame.rank."
        )
    if cluster is not None:
        raise ValueError(
            "within and cluster cannot be combined. "
            "With robust=True, the values of within are the clusters."
        )


def _check_variables(x: Named, y: Named | None, by_default: bool) -> None:
    for source in filter(None, (x, y)):
        remedy = "Rename or drop its namesakes." if by_default else "List it once."
        refuse_repeats(f"{source.argument}: the column", source.names, remedy)
    if len(x.names) < (2 if y is None else 1):
        if any(isinstance(name, tuple) for name in x.names):
            raise ValueError("corr has no pair of columns. A tuple is one label: use a list.")
        if any(np.ndim(values) > 1 for values in x.values.values()):
            raise ValueError("corr has no pair of columns. Pass a matrix as a DataFrame.")
        found = "Beside keys and weights, the numeric columns are" if by_default else "columns is"
        raise ValueError(
            f"corr has no pair of columns. {found} {x.names}. Name two columns, or pass other=. "
            "Convert any text first, for example with pd.to_numeric."
        )


def _needs_jackknife(front: Front[Any], request: Request, cluster: object, robust: object) -> bool:
    """Say if the call's weights or ``robust`` ask for it, and refuse it where it has no units."""
    if robust not in (True, False):
        raise ValueError(f"robust must be True or False, not {robust!r}.")
    needed = bool(robust) or (request.weights is not None and request.weight_kind == "sampling")
    if needed and cluster is None and not isinstance(front, InMemory):
        raise ValueError(
            "Errors under sampling weights or robust=True need cluster= here, since the rows are "
            "read only once. Name a column that puts the rows in blocks, such as a day, or set "
            "weight_kind if these are not sampling weights."
        )
    return needed
