"""``kind="metric"``: dots, or lines where a key is ordered."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from pandas_fitstats.display.plots import metric_dots, metric_lines
from pandas_fitstats.display.plots.figures import Canvas
from pandas_fitstats.display.plots.ordered import key_at, ordered_key
from pandas_fitstats.display.wording import Wording
from pandas_fitstats.tally.plan import PredictionPlan


def draw(
    canvas: Canvas,
    score: Callable[[PredictionPlan], pd.DataFrame],
    plan: PredictionPlan,
    limit: int | None,
) -> None:
    words = Wording(score(plan), plan)
    key = key_at(words.keys, 0) if plan.keys.window else ordered_key(words.keys)
    if key and key.position and plan.keys.totals:
        # Totals roll up the last keys, and a line needs them to keep the ordered one.
        by = list(plan.keys.by)
        by.insert(0, by.pop(key.position))
        plan = replace(plan, keys=replace(plan.keys, by=by))
        words = Wording(score(plan), plan)
        key = key_at(words.keys, 0)
    if key:
        metric_lines.draw(canvas, words, key, limit)
    else:
        metric_dots.draw(canvas, words, limit)
