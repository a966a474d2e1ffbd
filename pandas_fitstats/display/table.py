"""A result as a table for people."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from pandas_fitstats.display.wording import Wording, in_words
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.reasons import REASONS

_MOST_VALUES = 100_000  # with its counts, a larger table is one that pandas would cut short

# Greys are translucent, so that they suit light and dark pages.
_LINE = "1px solid rgba(128, 128, 128, 0.6)"
_TOTAL = "background-color: rgba(128, 128, 128, 0.16);"
_BEST = "font-weight: bold;"
_UNDEFINED = "font-style: italic; color: #808080;"
_STYLES = {
    "": "border-collapse: collapse; font-family: sans-serif; font-size: 13px;",
    "th, td": "padding: 3px 10px;",
    "td": "text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums;",
    "th.col_heading": "text-align: right; vertical-align: bottom; max-width: 14em;",
    "th.row_heading, th.index_name": "text-align: left; vertical-align: top; max-width: 24em;",
    "th.row_heading": "font-weight: normal;",
    "thead": f"border-bottom: {_LINE};",
    "tbody": f"border-bottom: {_LINE};",
    "caption": "caption-side: bottom; text-align: left; padding: 6px 10px; color: #808080;",
}


def table(result: pd.DataFrame, request: Request) -> Styler:
    if len(result) > _MOST_VALUES:
        raise ValueError(
            f"The table would hold {len(result):,} values, and the limit is {_MOST_VALUES:,}. "
            "Use fewer groups, or summary."
        )
    words = Wording(result, request)
    groups, models = np.arange(len(words.values)), words.model_names()
    cells: dict[tuple[str, str], Any] = {}
    looks: dict[tuple[str, str], Any] = {}

    for title, column in (("n", "n"), ("Dropped", "n_dropped")):
        counts = words.grid(column)[:, :, 0]
        if column == "n" or counts.any():
            for pair, model in enumerate([""] if (counts == counts[:, :1]).all() else models):
                cells[title, model] = [f"{count:,}" for count in counts[:, pair]]
                looks[title, model] = ""
    best = _best(words)
    for position, metric in enumerate(request.metrics):
        for pair, model in enumerate(models):
            undefined = np.isnan(words.values[:, pair, position])
            cells[metric.title, model] = words.cells(groups, pair, position)
            looks[metric.title, model] = np.where(
                undefined, _UNDEFINED, np.where(best[:, pair, position], _BEST, "")
            )

    index = _index(words, groups)
    frame, css = (pd.DataFrame(x, index=index, dtype=object) for x in (cells, looks))
    css.loc[words.is_total] += _TOTAL
    styles = dict(_STYLES)
    if len(models) == 1:
        frame, css = frame.droplevel(1, axis=1), css.droplevel(1, axis=1)
    else:
        styles["th.col_heading.level0[colspan]"] = f"text-align: center; border-bottom: {_LINE};"

    styler = frame.style.format(escape="html").apply(lambda _: css, axis=None)
    styler.format_index(escape="html").format_index(escape="html", axis=1)
    if words.is_total.any():
        styler.apply_index(lambda keys: np.where(words.depth <= int(keys.name), _TOTAL, ""))  # type: ignore[call-overload]
    styler.set_table_styles([{"selector": name, "props": x} for name, x in styles.items()])
    # A notebook would otherwise typeset whatever lies between two dollar signs.
    styler.set_table_attributes('class="tex2jax_ignore mathjax_ignore"')
    return styler.set_caption("<br>".join(map(escape, _caption(words, bool(best.any())))))


def _index(words: Wording, groups: np.ndarray) -> pd.Index:
    names = [
        escape(name, quote=False) for name in words.key_names()
    ]  # a Styler does not escape these
    texts = words.key_texts(groups)
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(texts, names=names)
    return pd.Index([text for (text,) in texts], name=names[0] if names else None, dtype=object)


def _best(words: Wording) -> np.ndarray:
    """Mark the best of the models of each actual, where another is worse."""
    merit = words.values * [metric.better for metric in words.request.metrics]
    actuals = [actual for actual, _ in words.request.pairs]
    best = np.zeros(merit.shape, bool)
    for pair, actual in enumerate(actuals):
        rivals, own = merit[:, [other == actual for other in actuals]], merit[:, [pair]]
        margin = 1e-12 * abs(own)  # closer values are equal, within their accuracy
        best[:, pair] = (rivals < own - margin).any(axis=1) & ~(rivals > own + margin).any(axis=1)
    return best


def _caption(words: Wording, has_best: bool) -> list[str]:
    actuals, predictions = (
        ", ".join(map(str, dict.fromkeys(labels)))
        for labels in zip(*words.request.pairs, strict=True)
    )
    lead = [f"Actual: {actuals}. Predicted: {predictions}.", *words.notes()]
    met = {
        x
        for name in ("reason", "ci_reason")
        if name in words.result
        for x in words.result[name].unique()
    }
    explained = [
        f"{in_words(reason).capitalize()}: {text[0].lower()}{text[1:].split(';')[0]}."
        for reason, text in REASONS.items()
        if reason in met
    ]
    return [" ".join(lead + ["Bold marks the best model."] * has_best), *explained]
