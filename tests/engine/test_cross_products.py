"""Cross products equal exact arithmetic on both loops, and merge like any other moments."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from pandas_fitstats.engine.cross_products import cross_products
from pandas_fitstats.engine.sample import Codes, ColumnSet, column_of
from pandas_fitstats.moments.rows import INFINITE_VALUE, NEGATIVE_WEIGHT, ZERO_WEIGHT
from pandas_fitstats.moments.state import merge
from pandas_fitstats.moments.wide import widen
from tests.strategies import hard_frames, weights_of


def crossed(columns, codes, weights=None):
    variables = ColumnSet(
        list(map(column_of, columns)), None if weights is None else column_of(weights)
    )
    return cross_products(variables, Codes.of(codes, int(codes.max(initial=0)) + 1))


def fraction(values, *index):
    values = widen(values)
    mantissa = Fraction(values.mantissa[index].item())
    return mantissa and mantissa * Fraction(2) ** int(values.exponent[index])


def assert_exact(columns, codes, weights=None):
    groups, moments = crossed(columns, codes, weights)
    w = np.ones(len(codes)) if weights is None else weights
    usable = np.isfinite([*columns, w]).all(axis=0) & (w > 0)
    for group, code in enumerate(groups):
        rows = usable & (codes == code)
        assert moments.n[group].item() == rows.sum()
        if not rows.any():
            continue
        weight, *values = (
            np.array([Fraction(x) for x in column[rows].tolist()]) for column in (w, *columns)
        )
        deviations = np.array([x - weight @ x / weight.sum() for x in values])
        products = deviations * weight @ deviations.T
        for i, j in np.ndindex(products.shape):
            error = fraction(moments.syp, group, i, j) - products[i, j]
            assert error**2 <= products[i, i] * products[j, j] / 10**24


@given(hard_frames())
def test_hard_input(engine, frame):
    y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
    weights = frame["w"].to_numpy(float) if weights_of(frame) else None
    columns = [y, p, y[::-1], np.roll(p, 1), np.full(len(y), 0.1)]
    assert_exact(columns, frame["g"].factorize(use_na_sentinel=False)[0], weights)


@pytest.mark.parametrize("first", [1e3, 1e12, 1e200])
def test_an_outlier_as_the_first_row(engine, first):
    columns = np.random.default_rng(0).normal(size=(3, 600))
    columns[1, 0] = first
    assert_exact(list(columns), np.arange(600) % 2, np.append(1e-9, np.ones(599)))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 8, 9, 33, 63, 64, 65])
def test_any_number_of_columns_of_any_type(engine, count):
    rng = np.random.default_rng(count)
    types = [np.float64, np.int32, np.float32, np.int64]
    columns = [rng.integers(1000, size=900).astype(types[i % 4]) for i in range(count)]
    codes, weights = rng.integers(3, size=900), rng.random(900)
    _, moments = crossed(columns, codes, weights)
    for group in range(3):
        rows = codes == group
        expected = np.cov(np.array(columns)[:, rows], aweights=weights[rows], bias=True)
        np.testing.assert_allclose(moments.syp[group] / moments.weight[group], expected, atol=1e-8)


@pytest.mark.parametrize("groups", [3, 2000])
def test_halves_merge_into_the_whole(engine, groups):
    rng, rows = np.random.default_rng(0), 140_000
    columns, codes = rng.lognormal(size=(3, rows)) + 1e9, np.arange(rows) % groups
    halves = [
        crossed(list(columns[:, part]), codes[part])[1] for part in np.split(np.arange(rows), 2)
    ]
    for moments in (merge(*halves), crossed(list(columns), codes)[1]):
        expected = np.cov(columns[:, codes == groups - 1] - 1e9, bias=True)
        np.testing.assert_allclose(moments.syp[-1] / moments.n[-1], expected, atol=1e-12)


def test_a_row_with_a_gap_is_dropped_and_has_no_fault(engine):
    a = np.array([1, np.nan, 1, np.inf, 1, 1, np.inf])
    b = np.array([1, np.inf, np.nan, 1, 1, 1, 1])
    _, moments = crossed([a, b], np.arange(7), np.array([1, 1, -1, 1, -1, 0, 0.0]))
    assert moments.n.ravel().tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert moments.rows.ravel().tolist() == [1] * 7
    faults = [0, 0, 0, INFINITE_VALUE, NEGATIVE_WEIGHT, ZERO_WEIGHT, ZERO_WEIGHT]
    assert moments.faults.ravel().tolist() == faults


def test_no_rows_keep_the_shape(engine):
    _, moments = crossed([np.empty(0)] * 3, np.empty(0, int))
    assert (moments.syp.shape, moments.syy.shape) == ((0, 3, 3), (0, 3, 1))
