"""Which method takes which of the shared options, and where it describes one in its own words."""

from pandas_fitstats.arguments.options import OPTIONS, Option, OptionSet, one_of

_ALWAYS = ("by", "weights", "weight_kind", "missing", "min_n", "dropna", "sort")
_UNITS = ("ci", "cluster", "serial")
_AVERAGES = ("over", "average")


def _taking(*names: str, **reworded: Option) -> OptionSet:
    taken = {*_ALWAYS, *names, *reworded}
    if "baseline" in taken:  # both belong to the methods that score predictions
        taken.add("quantiles")
    return {name: reworded.get(name, option) for name, option in OPTIONS.items() if name in taken}


def _on_rows(*names: str, **reworded: Option) -> OptionSet:
    """For a method that gives a value for each row, and so has no groups to sort."""
    return {name: option for name, option in _taking(*names, **reworded).items() if name != "sort"}


def _reworded(name: str, description: str, **changes: object) -> Option:
    return OPTIONS[name]._replace(description=description, **changes)  # type: ignore[arg-type]


DISPLAY = _taking(*_AVERAGES, *_UNITS, "n_params", "totals", "baseline")
SUMMARY = _taking(*DISPLAY, "wide")
REPORT = _taking(
    *_AVERAGES,
    *_UNITS,
    "n_params",
    "baseline",
    ci=_reworded(
        "ci",
        """float, default 0.95
    The level of the intervals, and of the tests behind the sentences.""",
        default=0.95,
    ),
)
SCORE = _taking(*_AVERAGES, "n_params", "baseline")
_OF_A_FOLD = _on_rows(
    *_AVERAGES,
    "n_params",
    "baseline",
    missing=_reworded(
        "missing",
        """{"raise", "common"}, default "raise"
    "common" drops the rows with a missing value, which favours a model that skips hard rows.""",
        default="raise",
    ),
)
SCORER = {name: option for name, option in _OF_A_FOLD.items() if name not in ("by", "quantiles")}
TRANSFORM = _on_rows(
    "n_params",
    "baseline",
    min_n=_reworded(
        "min_n",
        """int, optional
    The fewest usable rows that get a score: by default one in a group, and all of
    a window.""",
        default=None,
    ),
)
PLOT = _taking(
    *DISPLAY,
    robust=_reworded(
        "robust",
        """bool, default False
    For kind="line", as in ``line``, whose ``weight_kind`` and ``missing`` apply too.""",
    ),
)
ROLLING = _taking("n_params", "totals", "baseline", "ci", "serial", "wide")

COMPARE = _taking(
    *DISPLAY,
    "adjust",
    baseline=_reworded(
        "baseline",
        """label, Series or array, optional
    The predictions to test against, paired on the same rows. By default, each
    prediction is tested against the best of its group.""",
    ),
    ci=_reworded(
        "ci",
        """float, default 0.95
    The level of the interval for ``diff``. A verdict needs ``p_adjusted`` < 1 − ci.""",
        default=0.95,
    ),
)

CHANGE = _taking(
    *_UNITS,
    "n_params",
    "baseline",
    "adjust",
    ci=_reworded(
        "ci",
        """float, optional
    A confidence level such as 0.95. Adds the interval of ``diff``, ``p_value``,
    ``p_adjusted`` and ``verdict``.""",
    ),
)

SLICES = _taking(
    *_UNITS,
    min_n=_reworded(
        "min_n",
        """int, default 30
    The fewest usable rows that a slice may have.""",
        default=30,
    ),
    baseline=_reworded(
        "baseline",
        """label, Series or array, optional
    Reference predictions. The search is then for where the model loses to them.""",
    ),
    ci=_reworded(
        "ci",
        """float, optional
    A confidence level such as 0.95. Adds ``p_adjusted``, which allows for every slice
    searched, and ``verdict``.""",
    ),
)

_REGRESSION_WEIGHTS = _reworded(
    "weight_kind",
    """{"sampling", "frequency", "precision"}, default "sampling"
    With sampling weights only their ratios matter. Frequency weights act like
    repeating the rows. Precision weights are inverse variances, as in weighted
    least squares.""",
    check=one_of("sampling", "frequency", "precision"),
)

LINE = _taking(
    *_UNITS,
    "totals",
    "robust",
    weight_kind=_REGRESSION_WEIGHTS,
    missing=_reworded(
        "missing",
        """{"pairwise", "common", "raise"}, default "pairwise"
    Rows with a missing value are dropped and counted. "common" fits all lines of
    one y on the same rows.""",
        default="pairwise",
    ),
    ci=_reworded(
        "ci",
        """float, optional
    A confidence level such as 0.95. Adds intervals for the slope and the intercept,
    and the ``p_value`` of a slope of zero.""",
    ),
)

_ROWS_WITH_EVERY_COLUMN = _reworded(
    "missing",
    """{"common", "raise"}, default "common"
    Rows that miss any of the columns are dropped and counted.""",
    check=one_of("common", "raise"),
)

OLS = _taking(
    *LINE,
    weight_kind=_REGRESSION_WEIGHTS,
    missing=_ROWS_WITH_EVERY_COLUMN,
    ci=_reworded(
        "ci",
        """float, optional
    A confidence level such as 0.95. Adds ``ci_low``, ``ci_high``, and the ``p_value``
    of a coefficient of zero.""",
    ),
    wide=_reworded(
        "wide",
        """bool, default False
    Give one row per group, with a column of coefficients for each term.""",
    ),
)
RESIDUALS = _on_rows(weight_kind=_REGRESSION_WEIGHTS, missing=_ROWS_WITH_EVERY_COLUMN)

CORR = _taking(
    *_UNITS,
    "totals",
    "robust",
    "adjust",
    missing=_reworded(
        "missing",
        """{"pairwise", "common", "raise"}, default "pairwise"
    Each pair uses the rows that have both its values. "common" uses only the rows
    that have all columns.""",
        default="pairwise",
    ),
    ci=_reworded(
        "ci",
        """float, optional
    A confidence level such as 0.95. Adds ``ci_low``, ``ci_high``, ``ci_reason``,
    and the ``p_value`` and ``p_adjusted`` of a correlation of zero.""",
    ),
    wide=_reworded(
        "wide",
        """bool, default False
    Give the matrix of each group: a row and a column for each variable.""",
    ),
)
