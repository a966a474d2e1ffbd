"""Which method takes which of the shared options, and where it describes one in its own words."""

from typing import Any

from pandas_fitstats.arguments.options import OPTIONS, OptionSet, one_of

_ALWAYS = ("by", "weights", "weight_kind", "missing", "min_n", "dropna", "sort")
_UNITS = ("ci", "cluster", "serial")
_AVERAGES = ("over", "average")


def _taking(*names: str, without: tuple[str, ...] = (), **own: dict[str, Any]) -> OptionSet:
    taken = {*_ALWAYS, *names, *own}
    if "baseline" in taken:  # both belong to the methods that score predictions
        taken.add("quantiles")
    return {
        name: option._replace(**own[name]) if name in own else option
        for name, option in OPTIONS.items()
        if name in taken and name not in without
    }


def _own(meaning: str, **changes: Any) -> dict[str, Any]:
    """List the fields in which a method's option differs from the shared one."""
    return {"meaning": meaning, **changes}


def _level(adds: str) -> dict[str, Any]:
    return _own(f"A confidence level, or True for 0.95. It adds\n    {adds}.")


DISPLAY = _taking(*_AVERAGES, *_UNITS, "n_params", "totals", "baseline")
SUMMARY = _taking(*DISPLAY, "wide")
ROLLING = _taking("n_params", "totals", "baseline", "ci", "serial", "wide")
SCORE = _taking(*_AVERAGES, "n_params", "baseline")
SCORER = _taking(
    *SCORE,
    without=("by", "sort", "quantiles"),
    missing=_own(
        '"common" drops rows with a missing value, which favours a model that skips hard rows.',
        default="raise",
    ),
)
TRANSFORM = _taking(
    "n_params",
    "baseline",
    without=("sort",),
    min_n=_own(
        "The fewest usable rows that get a score: by default one in a group, and all of a window.",
        default=None,
    ),
)

REPORT = _taking(
    *SCORE,
    *_UNITS,
    ci=_own("The level of the intervals, and of the tests behind the sentences.", default=0.95),
)
PLOT = _taking(
    *DISPLAY,
    robust=_own(
        'For kind="line", as in ``line``, whose ``weight_kind`` and ``missing`` apply too.'
    ),
)

COMPARE = _taking(
    *DISPLAY,
    "adjust",
    baseline=_own("""The predictions to test against, paired on the same rows. By default, each
    prediction is tested against the best of its group."""),
    ci=_own(
        "The level of the interval for ``diff``. A verdict needs ``p_adjusted`` < 1 − ci.",
        default=0.95,
    ),
)
CHANGE = _taking(
    *_UNITS,
    "n_params",
    "baseline",
    "adjust",
    ci=_level("the interval of ``diff``, ``p_value``, ``p_adjusted`` and ``verdict``"),
)
SLICES = _taking(
    *_UNITS,
    min_n=_own("The fewest usable rows that a slice may have.", default=30),
    baseline=_own("Reference predictions. The search is then for where the model loses to them."),
    ci=_level("``p_adjusted``, which allows for every slice searched, and ``verdict``"),
)

_REGRESSION_WEIGHTS = _own(
    """With sampling weights only their ratios matter. Frequency weights act like repeating the
    rows. Precision weights are inverse variances, as in weighted least squares.""",
    kind='{"sampling", "frequency", "precision"}',
    check=one_of("sampling", "frequency", "precision"),
)
_ROWS_WITH_EVERY_COLUMN = _own(
    "Rows that miss any of the columns are dropped and counted.",
    kind='{"common", "raise"}',
    check=one_of("common", "raise"),
)

LINE = _taking(
    *_UNITS,
    "totals",
    "robust",
    weight_kind=_REGRESSION_WEIGHTS,
    missing=_own(
        """Rows with a missing value are dropped and counted. "common" fits all lines of
    one y on the same rows.""",
        default="pairwise",
    ),
    ci=_level("intervals for the slope and the intercept, and the ``p_value`` of a slope of zero"),
)
OLS = _taking(
    *LINE,
    weight_kind=_REGRESSION_WEIGHTS,
    missing=_ROWS_WITH_EVERY_COLUMN,
    ci=_level("``ci_low``, ``ci_high``, and the ``p_value`` of a coefficient of zero"),
    wide=_own("Give one row per group, with a column of coefficients for each term."),
)
RESIDUALS = _taking(
    without=("sort",), weight_kind=_REGRESSION_WEIGHTS, missing=_ROWS_WITH_EVERY_COLUMN
)
CORR = _taking(
    *_UNITS,
    "totals",
    "robust",
    "adjust",
    missing=_own(
        """Each pair uses the rows that have both its values. "common" uses only the rows
    that have all columns.""",
        default="pairwise",
    ),
    ci=_level("an interval, and the ``p_value`` and ``p_adjusted`` of a correlation of zero"),
    wide=_own("Give the matrix of each group: a row and a column for each variable."),
)
