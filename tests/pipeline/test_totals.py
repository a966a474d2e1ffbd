"""Totals are what the rows beneath them would give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.frames import walk
from tests.reference import EVERYTHING, Exact, assert_exact, triples, usable
from tests.strategies import hard_frames, panels, weights_of


@given(panels(), st.booleans(), st.booleans())
def test_each_total_follows_its_groups_and_pools_their_rows(frame, sort, dropna):
    keys, metrics = ["a", "b"], ["r2", "pearson", "mae", "r2_within"]
    result = frame.fit.summary(
        "y", "p", by=keys, weights="w", totals=True, sort=sort, dropna=dropna, metrics=metrics
    )
    kept = frame.dropna(subset="a") if dropna else frame
    want = list(walk(kept, keys, sort)) if len(kept) else []
    assert result["level"].tolist()[::4] == [level for level, _ in want]
    for i, (level, rows) in enumerate(want):
        got = result[4 * i : 4 * i + 4]
        assert_exact(got[:3], rows)
        assert got[keys[level:]].isna().all(axis=None)
        assert (
            got[keys[:level]].iloc[0].dropna().tolist()
            == rows[keys[:level]].iloc[0].dropna().tolist()
        )
        cells = [usable(triples(part)) for _, part in rows.groupby(keys, dropna=False)]
        sums = [Exact(cell) for cell in cells if cell]
        syy = sum(s.syy for s in sums)
        within = float(1 - sum(s.sse for s in sums) / syy) if syy else np.nan
        assert got["value"].iloc[3] == pytest.approx(within, rel=1e-12, abs=1e-12, nan_ok=True)


@given(hard_frames())
def test_the_total_of_hard_groups_is_exact(frame):
    result = frame.fit.summary(
        "y", "p", by="g", weights=weights_of(frame), totals=True, **EVERYTHING
    )
    assert_exact(result[result["level"] == 0], frame)


def test_a_total_over_very_many_groups():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(1e9, 1, (300_000, 2)), columns=["y", "p"])
    result = frame.fit.r2("y", "p", by=np.arange(300_000), totals=True)
    y, p = frame["y"] - 1e9, frame["p"] - 1e9
    assert result["value"].iloc[-1] == pytest.approx(
        1 - np.mean((p - y) ** 2) / np.var(y), rel=1e-12
    )


def test_keys_turn_nullable_and_the_default_adds_r2_within(sales):
    frame = sales.assign(
        big=sales["store"] + 2**60, flag=sales["store"] > 2, kind=pd.Categorical(sales["region"])
    )
    result = frame.fit.summary("y", "p", by=["big", "flag", "kind", "day"], totals=True)
    assert result.dtypes.tolist()[:4] == [
        "Int64",
        "boolean",
        frame["kind"].dtype,
        frame["day"].dtype,
    ]
    assert result["big"].max() == 2**60 + 5
    assert result["metric"].tolist()[:4] == ["r2", "pearson", "rmse", "r2_within"]


def test_groups_that_are_each_constant_have_no_r2_within():
    frame = pd.DataFrame({"g": [0, 0, 1, 1], "y": [0.1, 0.1, 0.7, 0.7], "p": [0, 1, 0, 1]})
    total = frame.fit.summary("y", "p", by="g", totals=True, metrics=["r2", "r2_within"])[-2:]
    assert total["reason"].astype(object).fillna("").tolist() == ["", "constant_actual"]
