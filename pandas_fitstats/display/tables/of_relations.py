"""The contents of the tables of ``line``, ``ols`` and ``corr``."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_fitstats.display.digits import Cell, Digits, Notation
from pandas_fitstats.display.labels import GroupKeys, as_text, distinct, listed
from pandas_fitstats.display.reading import INTERVAL, Result
from pandas_fitstats.display.tables import contents, markup
from pandas_fitstats.display.tables.arrangement import TableOptions
from pandas_fitstats.display.tables.contents import BLANK, Badness, Contents, Measure

_OF_THE_FIT = {"r2": "R²", "r2_adjusted": "Adjusted R²", "residual_se": "Residual SE"}
_WHOLE_FIT = "Whole model"
_DECIMALS_OF_MATRIX = 3
_METHODS = {"pearson": "Pearson correlations.", "spearman": "Spearman correlations."}


def line(result: Result, notes: list[str], options: TableOptions) -> Contents:
    measures = []
    for name in ("slope", "intercept"):
        title = name.capitalize()
        measures.append(_estimate(result, options, title, name, (f"{name}_low", f"{name}_high")))
        measures.append(_estimate(result, options, f"{title} SE", f"{name}_se"))
    measures += _of_the_fit(result, options) + contents.tests_of(result, 0)
    ys, xs = zip(*result.labels, strict=True)
    sentences = [f"Least-squares lines of {listed(ys)} on {listed(xs)}.", *notes]
    if "p_value" in result:
        sentences.append("The test is of a slope of 0.")
    unexplained = 1 - result.grid("r2")[:, :, 0]
    rankings = [Badness(unexplained, unexplained, result.competitors())]
    return replace(Contents.of(result, measures, sentences), model_name="x", rankings=rankings)


def read_regression(frame: pd.DataFrame) -> Result:
    """Give each fit a last row of its own, for what its terms share."""
    keys = GroupKeys.before(frame, "y")
    fit_of_row, _ = keys.followed_by("y", frame["y"].to_numpy(object)).numbered()
    # The reason of a term that has no coefficient may be its own, and not that of the fit.
    in_order = np.argsort(frame["coefficient"].isna().to_numpy(), kind="stable")
    of_fits = in_order[np.unique(fit_of_row[in_order], return_index=True)[1]]
    rows = np.concatenate([np.arange(len(frame)), of_fits])
    (whole,) = distinct([_WHOLE_FIT], map(as_text, frame["term"]))
    terms = pd.Series([*frame["term"], *[whole] * len(of_fits)], dtype=object)
    result = Result(frame.iloc[rows].assign(term=terms.array), keys.take(rows), ("y", "term"))
    return result.only(models=np.concatenate(result.competitors()))


def regression(result: Result, notes: list[str], options: TableOptions) -> Contents:
    of_terms = [_estimate(result, options, "Coefficient", "coefficient", INTERVAL)]
    if "se" in result:
        errors = _estimate(result, options, "SE", "se")  # a reason need not stand twice
        of_terms.append(errors.blank_where(np.isnan(result.grid("coefficient")[:, :, 0])))
    of_terms += contents.tests_of(result, 0)
    sentences = [f"Least-squares regression of {listed(result.actuals)}.", *notes]
    if "p_value" in result:
        sentences.append("The tests are of a coefficient of 0.")
    table = Contents.of(result, _of_the_fit(result, options), sentences)

    is_term = np.ones(len(result.models), bool)
    is_term[[terms[-1] for terms in result.competitors()]] = False
    measures = [measure.blank_where(~is_term) for measure in of_terms]
    measures += [measure.blank_where(is_term) for measure in table.counts + table.measures]
    return replace(table, model_name="term", measures=measures, counts=[], counts_in_words="")


def _estimate(
    result: Result,
    options: TableOptions,
    title: str,
    column: str,
    interval: Sequence[str] = (),
) -> Measure:
    notation, decimals = Notation(bounded=column.startswith("r2")), options.decimals(column)
    cells = result.cells(
        0, column, interval, notation=notation, decimals=decimals, comparable=False
    )
    return Measure(title, cells)


def _of_the_fit(result: Result, options: TableOptions) -> list[Measure]:
    return [_estimate(result, options, title, column) for column, title in _OF_THE_FIT.items()]


def correlations(result: Result, notes: list[str], options: TableOptions) -> Contents:
    if len(result.metrics) > 1:
        raise ValueError("The result joins several kinds of correlation. Show one at a time.")
    metric = result.metrics[0]
    sentences = [_METHODS.get(metric.name, "Correlations."), *notes]
    values, decimals = result.values[:, :, 0], options.decimals(metric.name)
    if decimals is None and not options.models_down:
        decimals = _DECIMALS_OF_MATRIX
    cells = result.cells(0, notation=Notation(bounded=True), decimals=decimals)
    sentences += _name_constants(result, cells)
    shades = np.frompyfunc(_shade, 1, 1)(np.nan_to_num(values))
    if not options.models_down:
        return _matrix(result, Measure("", cells, shades), sentences, decimals or 0)

    measures = [Measure(result.titles[0], cells, shades), *contents.tests_of(result, 0)]
    pairs = distinct(f"{as_text(x)} and {as_text(y)}" for x, y in result.labels)
    strongest_first = Badness(-abs(values), -abs(values), [list(range(len(pairs)))])
    table = Contents.of(result, measures, sentences)
    return replace(table, model_name="pair", models=pairs, rankings=[strongest_first])


def _name_constants(result: Result, cells: np.ndarray) -> list[str]:
    """A matrix does not show which of a pair was x, so its caption names the constant ones."""
    if "reason" not in result:
        return []
    constants = []
    for side, reason in enumerate(["constant_x", "constant_y"]):
        for group, pair in np.argwhere(result.grid("reason")[:, :, 0] == reason):
            cells[group, pair] = cells[group, pair]._replace(reason="constant")
            constants.append(result.labels[pair][side])
    return [f"A constant variable has no correlation: {listed(constants)}."] if constants else []


def _shade(correlation: float) -> str:
    return markup.css([markup.shade(correlation)]) if correlation else ""


def _matrix(result: Result, by_pair: Measure, sentences: list[str], decimals: int) -> Contents:
    """Lay the pairs out with x down and y across, and mirror them if they are one triangle."""
    down, across = (list(dict.fromkeys(labels)) for labels in zip(*result.labels, strict=True))
    variables = list(dict.fromkeys([*down, *across]))
    unordered_pairs = {frozenset(pair) for pair in result.labels if pair[0] != pair[1]}
    is_triangle = len(unordered_pairs) == len(variables) * (len(variables) - 1) // 2
    pair_of: dict[tuple[Hashable, ...], int] = {}
    if is_triangle:
        down = across = variables
        pair_of = {pair[::-1]: position for position, pair in enumerate(result.labels)}
    pair_of |= {pair: position for position, pair in enumerate(result.labels)}
    pair_at = np.array([[pair_of.get((x, y), -1) for y in across] for x in down])

    def as_squares(by_group_and_pair: np.ndarray, blank: object) -> np.ndarray:
        return contents.with_blank(by_group_and_pair.T, blank).T[:, pair_at]

    groups = result.keys.count
    cells, css = as_squares(by_pair.cells, BLANK), as_squares(np.asarray(by_pair.css), "")
    if is_triangle:
        is_defined = as_squares(~np.isnan(result.values[:, :, 0]), False)
        for group, variable in np.argwhere(is_defined.any(axis=2)):
            cells[group, variable, variable] = Cell(1.0, Digits(decimals))
            css[group, variable, variable] = ""

    keys = result.keys.take(np.arange(groups).repeat(len(down)))
    shape = groups * len(down), len(across)
    return Contents(
        keys=keys.followed_by("x", distinct(map(as_text, down)) * groups),
        models=distinct(map(as_text, across)),
        is_present=np.ones(shape, bool),
        measures=[Measure("", cells.reshape(shape), css.reshape(shape))],
        sentences=[*sentences, contents.counts_in_words(result)],
    )
