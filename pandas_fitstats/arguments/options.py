"""The table of the options that methods share: each one's type, default, check and description."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypedDict, cast

from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.arguments.quantile_levels import Quantiles, checked_quantiles
from pandas_fitstats.support.checks import (
    as_list,
    choice,
    confidence_level,
    flag,
    some_keys,
    whole_number,
)

PlotKind = Literal[
    "scatter", "series", "residual", "calibration", "agreement", "line", "coverage", "metric"
]


def _as_given(argument: str, value: Any) -> Any:
    return value


class Option(NamedTuple):
    default: Any
    kind: str  # its type, as a NumPy docstring has it
    meaning: str
    check: Callable[[str, Any], Any] = _as_given

    def described(self, name: str) -> str:
        default = "optional" if self.default is None else f"default {self.default!r}"
        return f"{name} : {self.kind}, {default}\n    {self.meaning}"


def one_of(*allowed: str | None) -> Callable[[str, Any], Any]:
    return partial(choice, allowed=allowed)


_count = partial(whole_number, least=0)


# fmt: off
class Options(TypedDict, total=False):
    by: Annotated[KeysLike, Option(None, "key or list of keys",
    """As ``DataFrame.groupby`` takes them: column labels, index level names,
    ``pd.Grouper``, Series or arrays.""")]

    over: Annotated[KeysLike, Option(None, "key or list of keys",
    """Score each of its values (series, folds, dates) apart, and average the scores.
    Intervals and tests then take those values as their units.""")]

    average: Annotated[Literal["equal", "weighted"] | None, Option(None,
    '{"equal", "weighted"}',
    """With "weighted", a value of ``over`` counts by its weight, or else by its rows.
    By default all count alike.""", one_of("equal", "weighted"))]

    weights: Annotated[ColumnsLike, Option(None, "label, Series or array",
    """A weight for each row. A Series is aligned on the index.""")]

    weight_kind: Annotated[Literal["sampling", "frequency", "precision"], Option("sampling",
    '{"sampling", "frequency"}',
    """With sampling weights only their ratios matter. Frequency weights are whole
    numbers, and act like repeating the rows.""", one_of("sampling", "frequency"))]

    missing: Annotated[Literal["common", "pairwise", "raise"], Option("common",
    '{"common", "pairwise", "raise"}',
    """Rows with a missing value are dropped and counted. "common" scores all
    predictions of one actual on the same rows, "pairwise" each on its own.""",
    one_of("common", "pairwise", "raise"))]

    min_n: Annotated[int, Option(1, "int",
    """A group with fewer usable rows reports ``too_few_rows``.""", _count)]

    n_params: Annotated[int | None, Option(None, "int",
    """Fitted parameters with the intercept, for ``r2_adjusted`` and ``residual_se``.""", _count)]

    dropna: Annotated[bool, Option(False, "bool",
    """Leave out rows with a missing key. Otherwise they form a group.""", flag)]

    sort: Annotated[bool, Option(True, "bool",
    """Sort the groups by key. Otherwise they come in the order of their first rows.""", flag)]

    totals: Annotated[bool, Option(False, "bool",
    """With ``by=["region", "store"]``, add a row for each region and one for all.""", flag)]

    baseline: Annotated[ColumnsLike, Option(None, "label, Series or array",
    """Reference predictions, scored on the same rows, for ``r2_baseline``.""")]

    quantiles: Annotated[Quantiles | None, Option(None, "dict of level to label",
    """The columns of each prediction's quantiles, for ``wis``, ``coverage`` and the like,
    as in ``{0.1: "{model}-lo-80", 0.9: "{model}-hi-80"}``. ``{model}`` stands for the
    label of the prediction, or of the baseline.""", checked_quantiles)]

    ci: Annotated[float | None, Option(None, "float",
    """A confidence level, or True for 0.95. Adds ``ci_low``, ``ci_high`` and ``ci_reason``.""",
    confidence_level)]

    cluster: Annotated[KeysLike, Option(None, "key or list of keys",
    """Rows that share it (a day, a customer) have related errors and count as one
    unit in intervals and tests. Several keys are clustered both ways. Rows where it
    is missing are dropped.""", some_keys)]

    serial: Annotated[bool | None, Option(None, "bool",
    """Set True if the rows or clusters are a time series, so that intervals and tests allow
    for autocorrelation. By default they do where the index or the clusters are times,
    and False takes those as independent.""", flag)]

    robust: Annotated[bool, Option(False, "bool",
    """Use the jackknife in place of the textbook's formulas, which assume normal errors
    of equal variance. Sampling weights and ``cluster`` always do.""", flag)]

    adjust: Annotated[Literal["holm", "fdr"] | None, Option("holm",
    '{"holm", "fdr", None}',
    """How ``p_adjusted`` allows for the many tests in the result.""", one_of("holm", "fdr", None))]

    wide: Annotated[bool, Option(False, "bool",
    """Give a column per metric, and one row per group and pair of columns.""", flag)]
# fmt: on


OptionSet: TypeAlias = Mapping[str, Option]  # those that one method takes

OPTIONS: OptionSet = {name: hint.__metadata__[0] for name, hint in Options.__annotations__.items()}
EVERYDAY = ("by", "weights", "ci", "totals", "wide", "baseline", "over")  # help lists these first
_DEFAULTS = {name: option.default for name, option in OPTIONS.items()}


def checked_options(given: Mapping[str, Any], taken: OptionSet) -> Options:
    """Check the options that a call gives, and add the default of every other."""
    options = _DEFAULTS | {name: option.default for name, option in taken.items()}
    for name, value in given.items():
        if value is not options[name]:
            options[name] = taken.get(name, OPTIONS[name]).check(name, value)

    if options["average"] == "weighted" and not as_list(options["over"]):
        raise ValueError("average only shapes the mean of over=. Add over, or leave average out.")
    if options["adjust"] != "holm" and options["ci"] is None:
        raise ValueError("adjust only shapes tests. Add ci=0.95, or leave adjust out.")
    for name in given:
        if name not in taken and options[name] is not _DEFAULTS[name]:
            raise ValueError(f"{name} cannot be combined with the other options of this call.")
    return cast(Options, options)


def refuse_units_without_ci(options: Options) -> None:
    """For the methods in which nothing but an interval or a test depends on the units."""
    if options["ci"] is not None:
        return
    for name, value in (("cluster", options["cluster"]), ("serial", options["serial"])):
        if value is not None:
            raise ValueError(f"{name} only shapes intervals. Add ci=0.95, or leave {name} out.")


ROBUST_NEEDS_CLUSTER = (
    "Errors under sampling weights or robust=True need cluster= here, since the rows are "
    "read only once. Name a column that puts the rows in blocks, such as a day, or set "
    "weight_kind if these are not sampling weights."
)


def needs_jackknife(options: Options) -> bool:
    """Say if the call's options rule the textbook's errors out."""
    sampling_weights = options["weights"] is not None and options["weight_kind"] == "sampling"
    related_rows = options["cluster"] is not None or bool(options["serial"])
    return options["robust"] or sampling_weights or related_rows
