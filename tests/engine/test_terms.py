"""Terms that are traced into the kernel give what NumPy gives."""

from itertools import count

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import metrics
from pandas_fitstats.engine.accumulate import accumulate
from pandas_fitstats.engine.native.compiled_loop import CompiledLoop
from pandas_fitstats.engine.native.program import Program
from pandas_fitstats.engine.record import Record
from pandas_fitstats.engine.sample import Codes, Sample, column_of
from pandas_fitstats.moments.rows import INFINITE_VALUE, Block
from pandas_fitstats.moments.terms import Needs, Term
from pandas_fitstats.moments.wide import narrow
from tests.benchmarks import formulas

EDGES = [0, 1, 0.5, 2, 5e-324, 1e-310, 1e-17, 709.7, 709.8, 745, 746, 1e300, 1.7e308, np.inf]
rng = np.random.default_rng(0)
SIZES = np.concatenate([EDGES, 10 ** rng.uniform(-20, 3, 3000), 2 ** rng.uniform(-1070, 1020, 500)])
VALUES = np.concatenate([SIZES, -SIZES, 1 + SIZES, 1 - SIZES])

EXACT = {
    "arithmetic": lambda a, b: (1 - a) * b / (2 + -b),
    "roots": lambda a, b: np.sqrt(a) + abs(b),
    "minimum": lambda a, b: np.minimum(np.sqrt(a), np.sqrt(b)),
    "maximum": lambda a, b: np.maximum(np.sqrt(a), np.sqrt(b)),
    "order": lambda a, b: 1.0 * (a < b) + 2.0 * (a <= b) + 4.0 * (a > 1) + 8.0 * (a >= 1),
    "equality": lambda a, b: 1.0 * (np.sqrt(a) == 1) + 2.0 * (np.sqrt(a) != 1),
    "logic": lambda a, b: ((a > 0) & ~(b > 0) | (a < -1)).astype(float),
    "kinds": lambda a, b: 1.0 * np.isnan(np.sqrt(a)) + 2.0 * np.isinf(a) + 4.0 * np.isfinite(b),
    "where": lambda a, b: np.where(a > b, a, np.where(b > 0, np.nan, 3)),
    "a constant": lambda a, b: 2.5,
}


def is_traceable(term):
    return not Program(Record(Needs(terms=(term,)), 1)).untraced


def by_the_kernel(function, *columns):
    """Make each row a group, and give the loop's own sums, which nothing has repaired."""
    pytest.importorskip("numba")
    extra, groups = dict(enumerate(columns)), np.arange(len(VALUES))
    term = Term("tried", lambda rows: function(*rows.columns.values()), columns=tuple(extra))
    assert is_traceable(term)
    loop = CompiledLoop(Record(Needs(terms=(term,)), 1), len(groups), None)
    loop.add(groups, Block(groups, [groups], None, None, [extra]), slice(0, len(groups)))
    return loop.sums(groups)[0].terms[term]


@pytest.mark.parametrize("function", EXACT.values(), ids=EXACT)
def test_an_operation_gives_the_bits_of_numpy(function):
    others = np.random.default_rng(1).permutation(VALUES)
    others[::7] = VALUES[::7]
    with np.errstate(all="ignore"):
        expected = function(VALUES, others)
    np.testing.assert_array_equal(by_the_kernel(function, VALUES, others), expected)


@pytest.mark.parametrize("function", [np.log, np.log1p, np.exp, np.expm1])
def test_logarithms_and_exponentials_are_right_to_the_last_places(function):
    with np.errstate(all="ignore"):
        expected = function(VALUES)
    np.testing.assert_allclose(by_the_kernel(function, VALUES), expected, rtol=7e-16, atol=5e-324)
    of_nan = by_the_kernel(lambda x: function(x * np.nan), VALUES)
    assert np.isnan(of_nan).all()


def test_fishers_z_is_right_inside_its_domain():
    inside = np.linspace(-0.999, 0.999, len(VALUES))
    np.testing.assert_allclose(by_the_kernel(np.arctanh, inside), np.arctanh(inside), rtol=1e-13)


def test_every_metric_has_a_peer_in_the_benchmark():
    assert formulas.untimed() == []


def test_every_built_in_term_is_traced():
    for case in formulas.CASES.values():
        for metric in case.metrics:
            needs = formulas.METRICS.get(metric, metric).needs
            assert all(is_traceable(need) for need in needs if isinstance(need, Term))


def catches_everything(y, p):
    try:
        return y - p if len(y) else y
    except:  # noqa: E722
        return y + p


def in_place(y, p):
    p -= y
    return p


TRACED = {
    "shortfall": lambda y, p: np.maximum(y - p, 0),
    "clipped": lambda y, p: np.float64(3) * (y - p).clip(min=0) + np.clip(p, -1, y),
    "squared": lambda y, p: (y - p) ** 2 / abs(y),
    "costs": lambda y, p: np.where(y > p, 5, 1) * np.sqrt(abs(y - p)),
    "a share": lambda y, p: (y > 0) & ~(p > 0) | (y == p),
    "a count": lambda y, p: 2 * (y > 0) + (p > 0),
}
LEFT_TO_NUMPY = {
    "a sum of bools": lambda y, p: (y > 0) + (p > 0),
    "a sum of chosen bools": lambda y, p: np.where(y > 1, p > 0, True) + (p > 1),
    "bits": lambda y, p: np.where(y > 0, 3, 5) & np.where(p > 0, 6, 1),
    "a short float": lambda y, p: (y > p) * np.float32(0.1) * 3,
    "a logarithm": lambda y, p: np.log(abs(y)) >= np.log(3),
    "a cube": lambda y, p: (y - p) ** 3,
    "isinstance": lambda y, p: y - p if isinstance(y, np.ndarray) else y + p,
    "hasattr": lambda y, p: y - p if hasattr(y, "shape") else y + p,
    "a caught error": catches_everything,
    "in place": in_place,
}


@pytest.mark.parametrize("name", [*TRACED, *LEFT_TO_NUMPY])
def test_a_users_function_means_what_it_does_on_arrays(engine, name):
    function = (TRACED | LEFT_TO_NUMPY)[name]
    metric = metrics.mean_loss(function, name="loss")
    assert is_traceable(metric.loss) == (name in TRACED)
    y, p = np.mgrid[-3:4, -3:4].reshape(2, -1).astype(float)
    frame = pd.DataFrame({"y": y, "p": p, "row": range(len(y))})
    result = frame.fit.summary("y", ["p", "y"], by="row", metrics=metric)["value"]
    with np.errstate(all="ignore"):
        expected = np.column_stack([function(y, p.copy()), function(y, y.copy())]).ravel()
    np.testing.assert_array_equal(result, np.where(np.isfinite(expected), expected, np.nan))


def test_a_users_function_is_traced_afresh_for_each_call(engine):
    frame, cost = pd.DataFrame({"y": range(9)}).eval("p = y + 1"), [2]
    metric = metrics.mean_loss(lambda y, p: cost[0] * (p - y), name="cost")
    assert frame.fit.score("y", "p", metric=metric) == 2
    cost[0] = 5
    assert frame.fit.score("y", "p", metric=metric) == 5


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, p: p - y.mean(), "among other rows"),
        (lambda y, p: p - np.mean(y), "among other rows"),
        (lambda y, p: p - y[0], "among other rows"),
        (lambda y, p, calls=count(): p * next(calls), "among other rows"),  # noqa: B008
        (lambda y, p: y if y > p else p, "use np.where for if"),
    ],
)
def test_a_function_that_is_no_loss_of_single_rows_is_refused(engine, function, message):
    with pytest.raises(ValueError, match=message):
        pd.DataFrame({"y": range(9), "p": 1}).fit.score(
            "y", "p", metric=metrics.mean_loss(function)
        )


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("predicted", [False, True])
def test_each_model_reads_its_own_extra_columns(engine, in_order, predicted):
    """A NaN there drops the row for all models, and an infinity spoils only its own sum."""
    rng, rows = np.random.default_rng(2), 3000
    codes = np.arange(rows) // 1000 if in_order else np.arange(rows) % 3
    y, weights = rng.integers(1, 9, (2, rows))
    extra = rng.integers(0, 50, (3, 5, rows)).astype(np.float32)
    extra[1, 4, ::11], extra[2, 3, -1] = np.nan, np.inf
    terms = [
        Term(f"{k}", lambda rows, k=k: rows.columns[k] + rows.y, columns=(k,)) for k in range(5)
    ]
    largest = Term("largest", lambda rows: rows.columns[0], np.maximum, (0,))
    by_model = [{k: column_of(column) for k, column in enumerate(model)} for model in extra]
    sample = Sample(column_of(y), [column_of(y + 1)] * 3, column_of(weights), by_model)
    needs = Needs(weighted=True, predicted=predicted, terms=(*terms, largest))

    kept = np.arange(rows) % 11 > 0
    for columns, moments in zip(
        extra, accumulate(sample, Codes.of(codes, 3), needs)[1], strict=True
    ):
        assert moments.n.tolist() == np.bincount(codes[kept]).tolist()
        assert not (moments.faults & INFINITE_VALUE).any()
        assert narrow(moments.terms[largest]).tolist() == [49] * 3
        for term, column in zip(terms, columns, strict=True):
            expected = np.bincount(codes[kept], (weights * (column + y))[kept])
            assert narrow(moments.terms[term]).tolist() == expected.tolist()
