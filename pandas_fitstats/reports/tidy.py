"""The result frame: one row per group, pair of columns and metric."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.numeric import inference
from pandas_fitstats.numeric.engine import scan
from pandas_fitstats.numeric.moments import Moments, RowMoments
from pandas_fitstats.numeric.reasons import REASONS
from pandas_fitstats.numeric.wide import in_range, narrow
from pandas_fitstats.reports.layout import Layout, lay_out
from pandas_fitstats.reports.levels import Level, levels
from pandas_fitstats.request import Request
from pandas_fitstats.tally import FrameReader, Tally

_VERDICTS = ("better", "worse", "inconclusive")
_CATEGORIES = {"reason": tuple(REASONS), "ci_reason": tuple(REASONS), "verdict": _VERDICTS}

_BLOCK = 1 << 14

_Grids = dict[str, np.ndarray]  # each is groups × pairs × metrics


def score_frame(reader: FrameReader) -> pd.DataFrame:
    request = reader.request
    return tidy(reader.tally, request, reader.rows() if request.rows_are_units else [])


def tidy(cells: Tally, request: Request, rows: Sequence[RowMoments] = ()) -> pd.DataFrame:
    found = levels(cells, request, list(rows))
    return tidy_levels(found, lay_out(found, request), request)


def tidy_levels(found: list[Level], layout: Layout, request: Request) -> pd.DataFrame:
    groups, metrics = len(layout.moments[0]), len(request.metric_names)
    repeats = len(request.pairs) * metrics

    scores, counts = _scores(layout.moments, request)
    if request.ci is not None:
        scores |= {
            name: x[layout.order] for name, x in _inference(found, request, request.ci).items()
        }
    if request.comparison:
        scores = _with_verdicts(scores, request, request.comparison.adjust)

    columns: dict[Hashable, Any] = {}
    if layout.depth is not None:
        columns["level"] = layout.depth.repeat(repeats)
    for name, labels in zip(("actual", "predicted"), zip(*request.pairs, strict=True), strict=True):
        columns[name] = _tiled(labels, metrics, groups)
    if request.comparison:
        columns["baseline"] = _tiled([request.baseline], repeats, groups)
    columns["metric"] = _tiled(request.metric_names, 1, groups * len(request.pairs))
    for name, grid in (scores | counts).items():
        columns[name] = grid.ravel()
        if name in _CATEGORIES:
            columns[name] = _categorical(columns[name], _dtype(*_CATEGORIES[name]))

    keys: dict[Hashable, Any] = {}
    for position, (key, values) in enumerate(layout.key_columns(repeats)):
        if key is None:
            key = "key" if len(layout.keys) == 1 else f"key_{position}"
        while key in columns or key in keys:
            key = f"{key}_key"
        # The constructor would look for text or times in an array of objects.
        keys[key] = pd.Series(values, dtype=object) if values.dtype == object else values
    numbered = dict(enumerate((keys | columns).values()))
    result = pd.DataFrame(numbered, pd.RangeIndex(groups * repeats), copy=False)
    result.columns = _index(*keys, *columns).copy()
    return result


def _scores(pairs: list[Moments], request: Request) -> tuple[_Grids, _Grids]:
    """Evaluate the metrics and the counts, a cache-sized block of groups at a time."""
    metrics, counting = request.metrics, request.counting
    shape = len(pairs[0]), len(pairs), len(metrics)
    scores: _Grids = {"value": np.empty(shape), "reason": np.empty(shape, np.int8)}
    counts: _Grids = {name: np.empty(shape, np.int64) for name in ("n", "n_dropped")}
    if request.weights is not None:
        counts |= {name: np.empty(shape) for name in ("weight_sum", "n_eff")}

    grids = [*scores.values(), *counts.values()]

    def effective(m: Moments) -> Any:
        return (
            m.weight
            if counting.frequency
            else m.weight * m.weight / (m.weight_squares + (m.n == 0))
        )

    def fill(block: slice) -> None:
        for i, moments in enumerate(pairs):
            m = moments if shape[0] <= _BLOCK else moments[block]
            tallies = [m.n, m.rows - m.n]
            if request.weights is not None:
                tallies += [narrow(m.weight), narrow(in_range(effective, m))]
            for j, metric in enumerate(metrics):
                for grid, result in zip(
                    grids, [*metric.evaluate(m, counting), *tallies], strict=True
                ):
                    grid[block, i, j] = result

    scan(fill, shape[0], _BLOCK)
    return scores, counts


def _inference(found: list[Level], request: Request, ci: float) -> _Grids:
    def of_pair(groups: Moments, units: Any) -> inference.Columns:
        if request.comparison:
            return inference.comparison(request.metrics[0], request.counting, groups, units, ci)
        return inference.intervals(request.metrics, request.counting, groups, units, ci)

    results = [list(map(of_pair, level.groups.moments, level.units)) for level in found]
    return {
        name: np.concatenate(
            [np.stack([pair[name].T for pair in level], axis=1) for level in results]
        )
        for name in results[0][0]
    }


def _with_verdicts(scores: _Grids, request: Request, adjust: str | None) -> _Grids:
    p_value = scores["p_value"]
    p_adjusted = inference.adjusted(p_value.ravel(), adjust).reshape(p_value.shape)
    worse = scores["diff"] * request.metrics[0].better < 0
    verdict = np.where(p_adjusted < 1 - (request.ci or 0), worse, _VERDICTS.index("inconclusive"))
    leading = {name: scores[name] for name in ("value", "baseline_value", "diff")}
    return leading | scores | {"p_adjusted": p_adjusted, "verdict": verdict}


def _tiled(labels: Sequence[Hashable], each: int, times: int) -> pd.Categorical:
    once, dtype = _coded(each, *labels)
    return _categorical(np.frombuffer(bytearray(once.data) * times, once.dtype), dtype)


def _categorical(codes: np.ndarray, dtype: pd.CategoricalDtype) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)  # type: ignore[arg-type]


@lru_cache(maxsize=256, typed=True)
def _coded(each: int, *labels: Hashable) -> tuple[np.ndarray, pd.CategoricalDtype]:
    known = [label for label in dict.fromkeys(labels) if pd.isna(label) is not True]  # type: ignore[call-overload]
    codes = [known.index(label) if label in known else -1 for label in labels]
    return np.array(codes, np.int8 if len(known) < 127 else np.int32).repeat(each), _dtype(*known)


@lru_cache(maxsize=256, typed=True)
def _dtype(*categories: Hashable) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(_index(*categories))


@lru_cache(maxsize=256, typed=True)
def _index(*labels: Hashable) -> pd.Index:
    """An index of text takes longer to make than a small frame takes to score."""
    return pd.Index(list(labels), tupleize_cols=False)
