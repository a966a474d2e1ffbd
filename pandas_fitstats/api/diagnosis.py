"""Where a model fails, and why its score moved."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from pandas_fitstats.api.front import Columns, Front, InMemory, Labels, Result
from pandas_fitstats.api.options import ChangeOptions, SlicesOptions, takes
from pandas_fitstats.request.call import parse_adjust
from pandas_fitstats.request.metrics import MetricLike

if TYPE_CHECKING:
    from typing_extensions import Unpack


_CHANGE_DOCS = {
    "ci": """float, optional
    A confidence level such as 0.95. Adds the interval of ``diff``, ``p_value``,
    ``p_adjusted`` and ``verdict``.""",
}
_SLICES_DOCS = {
    "min_n": """int, default 30
    The fewest usable rows that a slice may have.""",
    "baseline": """label, Series or array, optional
    Reference predictions. The search is then for where the model loses to them.""",
    "ci": """float, optional
    A confidence level such as 0.95. Adds ``p_adjusted``, which allows for every slice
    searched, and ``verdict``.""",
}


class Change(Front[Result]):
    @takes(ChangeOptions, _CHANGE_DOCS)
    def change(
        self,
        actual: Columns,
        predicted: Columns,
        *,
        on: Hashable,
        before: object,
        after: object,
        metric: MetricLike = "rmse",
        adjust: Literal["holm", "fdr"] | None = "holm",
        **options: Unpack[ChangeOptions],
    ) -> Result:
        """Say why a score moved: groups got worse (``rate``), or hard ones grew (``mix``).

        Parameters
        ----------
        {columns}
        on : label
            The column or index level that tells the two sets of rows apart.
        before, after : value, list or slice
            Values of ``on``. As in ``.loc``, a slice holds both its ends, and among times
            a text such as "2024-05" stands for its whole period.
        metric : str or Metric, default "rmse"
            Only a mean of losses or its root has ``rate`` and ``mix``.
        adjust : {"holm", "fdr", None}, default "holm"
            How ``p_adjusted`` allows for the many tests in the result.
        {options}

        Returns
        -------
        DataFrame
            One row per group and pair of columns, and then the total. Over the groups, ``rate``
            and ``mix`` add up to the total's ``diff``.

        Examples
        --------
        >>> df = pd.DataFrame({"year": [1, 1, 2, 2, 2, 2], "g": list("ababbb"), "y": 0})
        >>> df["p"] = [1, 5, 1, 5, 5, 5]
        >>> result = df.fit.change("y", "p", on="year", before=1, after=2, by="g", metric="mae")
        >>> result[["g", "before", "after", "diff", "rate", "mix"]]
             g  before  after  diff  rate    mix
        0    a     1.0    1.0   0.0   0.0  0.625
        1    b     5.0    5.0   0.0   0.0  0.375
        2  NaN     3.0    4.0   1.0   0.0  1.000
        """
        from pandas_fitstats.methods.change.result import plan_change
        from pandas_fitstats.request.diagnosis import check_change, parse_periods

        periods = parse_periods(on, before, after, parse_adjust(adjust, options.get("ci")))
        request = self._request(actual, predicted, [metric], options, others={"on": [on]})
        check_change(request)
        return self._run(replace(request, by=[on, *request.by]), plan_change(periods))

    def slices(self, *arguments: Any, **options: Any) -> Result:
        """Refuse the search, which only a frame in memory can run."""
        raise TypeError(
            "slices reads the rows many times, so it needs them in memory, not in chunks or Dask. "
            "Load its columns or a sample of the rows, and call df.fit.slices."
        )


class Slices(InMemory, Change[pd.DataFrame]):
    @takes(SlicesOptions, _SLICES_DOCS, min_n=30)
    def slices(
        self,
        actual: Columns,
        predicted: Columns,
        *,
        features: Labels,
        metric: MetricLike = "rmse",
        depth: int = 2,
        bins: int = 5,
        top: int = 10,
        **options: Unpack[SlicesOptions],
    ) -> pd.DataFrame:
        """Find the segments of the rows where a model does worst.

        Parameters
        ----------
        {columns}
        features : label or list of labels
            The columns or index levels to search. Numbers and times are cut at quantiles;
            other values, and missing ones, are taken as they are.
        metric : str or Metric, default "rmse"
            A mean of losses or its root, such as "mae", "mape" or ``pinball(0.9)``.
        depth : int, default 2
            The most features that one slice may combine.
        bins : int, default 5
            How many quantiles a number is cut into. A slice may hold neighbouring ones.
        top : int, default 10
            The most slices to list for each group and prediction.
        {options}

        Returns
        -------
        DataFrame
            The slices, best evidence first, without those that are only bad because they overlap
            an earlier one. ``df.query`` takes the text in ``slice``.

        Examples
        --------
        >>> df = pd.DataFrame({"shop": list("abc") * 100, "price": range(300), "y": 0, "p": 1})
        >>> df.loc[(df["shop"] == "b") & (df["price"] >= 180), "p"] = 4
        >>> found = df.fit.slices("y", "p", features=["shop", "price"])
        >>> found[["slice", "value", "rest_value", "n"]]
                                 slice  value  rest_value   n
        0  shop == 'b' and price > 179    4.0         1.0  40
        """
        from pandas_fitstats.methods.slices.result import plan_slices
        from pandas_fitstats.request.diagnosis import check_slices, parse_search

        search = parse_search(features, depth, bins, top)
        others = {"features": search.features}
        request = self._request(actual, predicted, [metric], options, others=others)
        check_slices(request)
        return self._run(request, plan_slices(search))
