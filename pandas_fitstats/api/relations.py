"""``line`` and ``corr``: how variables are related."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pandas_fitstats.api.front import Front, InMemory, Labels, Result
from pandas_fitstats.api.options import takes
from pandas_fitstats.request.checks import choice

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from pandas_fitstats.request.relation import Relation


class RelationOptions(TypedDict, total=False):
    by: Any
    weights: Any
    min_n: int
    dropna: bool
    sort: bool
    totals: bool
    cluster: Any


class Relations(Front[Result]):
    @takes(RelationOptions)
    def line(
        self,
        y: Labels,
        x: Labels,
        *,
        ci: float | None = None,
        robust: bool = False,
        weight_kind: Literal["sampling", "frequency", "precision"] = "sampling",
        missing: Literal["pairwise", "common", "raise"] = "pairwise",
        **options: Unpack[RelationOptions],
    ) -> Result:
        """Fit y ≈ intercept + slope·x by least squares, in each group.

        Its ``r2`` is that of the fitted line. To score x itself as a prediction of y, use ``r2``.

        Parameters
        ----------
        y, x : label or list of labels
            The response and the variable that explains it. One label goes with every label of
            the other list, in a line of its own; two lists of equal length pair up.
        ci : float, optional
            A confidence level such as 0.95. Adds intervals for the slope and the intercept, and
            the ``p_value`` of a slope of zero.
        robust : bool, default False
            Take the standard errors from the jackknife, which assumes no equal variance.
            Sampling weights and ``cluster`` always do.
        weight_kind : {"sampling", "frequency", "precision"}, default "sampling"
            With sampling weights only their ratios matter. Frequency weights act like repeating
            the rows. Precision weights are inverse variances, as in weighted least squares.
        missing : {"pairwise", "common", "raise"}, default "pairwise"
            Rows with a missing value are dropped and counted. "common" fits all lines of one y
            on the same rows.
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
        from pandas_fitstats.scoring.lines import LINES

        given = {"ci": ci, "robust": robust, "weight_kind": weight_kind, "missing": missing}
        return self._run(line_request(self, y, x, {**options, **given}), LINES)


def line_request(front: Front[Any], y: Labels, x: Labels, options: Mapping[str, Any]) -> Relation:
    """Check the arguments of ``line``, which ``plot`` takes too."""
    from pandas_fitstats.stats.lines import SLOPE

    kinds = ["sampling", "frequency", "precision"]
    kind = choice("weight_kind", options.get("weight_kind", "sampling"), kinds)
    request = _relation(front, y, x, SLOPE, {**options, "weight_kind": kind})
    return _refuse_second_look(front, request)


def _relation(
    front: Front[Any], y: Labels, x: Labels, metric: Any, options: Mapping[str, Any]
) -> Relation:
    from pandas_fitstats.request.relation import Relation

    shared = {"missing": "pairwise", **options}
    robust, kind = shared.pop("robust", False), shared["weight_kind"]
    if robust not in (True, False):
        raise ValueError(f"robust must be True or False, not {robust!r}.")
    # Here a cluster shapes standard errors too, so it needs no ci.
    cluster = front._complete(shared).get("cluster")
    shared |= {"cluster": None, "weight_kind": "sampling" if kind == "precision" else kind}
    request = front._request(y, x, [metric], shared)
    weighted = request.weights is not None
    return Relation.of(
        request,
        cluster=cluster,
        robust=bool(robust) or cluster is not None or (weighted and kind == "sampling"),
        precision=weighted and kind == "precision",
    )


def _refuse_second_look(front: Front[Any], request: Relation) -> Relation:
    if request.rows_are_units and not isinstance(front, InMemory):
        raise ValueError(
            "Standard errors under sampling weights or robust=True need cluster= here, since the "
            "rows are read only once. Name a column that puts the rows in blocks, such as a day, "
            "or set weight_kind if the weights are counts or precisions."
        )
    return request
