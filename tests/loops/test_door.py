"""No array reaches a kernel unless its type, layout, length and codes are right."""

import numpy as np
import pytest

from pandas_fitstats.loops import door, engine
from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.stats.terms import Needs

pytest.importorskip("numba")

CODES = np.array([0, 2, 2, 1], np.uint32)
UNALIGNED = np.zeros(33, np.uint8)[1:].view(np.int64)


def count(codes=CODES, counts=None, rows=4):
    counts = np.zeros(3, np.int64) if counts is None else counts
    checked = door.indices(codes, rows, below=3), door.writes(counts, 3)
    engine.kernels().run("count_codes", rows, *checked)
    return counts.tolist()


def test_right_arrays_pass():
    assert count() == [1, 1, 2]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"rows": 5}, "needs 5 values"),
        ({"rows": -1}, "needs -1 values"),
        ({"counts": np.zeros(2, np.int64)}, "needs 3 values"),
        ({"counts": np.zeros(3, np.int32)}, "array of int64"),
        ({"counts": np.zeros(3, ">i8")}, "array of int64"),
        ({"counts": np.zeros(6, np.int64)[::2]}, "contiguous"),
        ({"counts": UNALIGNED}, "aligned"),
        ({"counts": np.frombuffer(bytes(24), np.int64)}, "read-only"),
        ({"codes": CODES + 1}, "from 0 to 2"),
        ({"codes": CODES.astype(np.int32) - 1}, "from 0 to 2"),
    ],
)
def test_wrong_arrays_are_refused(wrong, message):
    with pytest.raises(door.KernelArgumentError, match=message):
        count(**wrong)


@pytest.mark.parametrize("counts", [(), (np.zeros(3, np.int64),), (12345,)])
def test_an_absent_array_a_bare_one_and_an_address_are_refused(counts):
    with pytest.raises(door.KernelArgumentError, match="count_codes"):
        engine.kernels().run("count_codes", 4, door.reads(CODES, 4), *counts)


@pytest.mark.parametrize("short", range(4), ids=["actual", "predicted", "weights", "gaps"])
def test_the_pass_refuses_a_column_that_is_shorter_than_the_codes(monkeypatch, short):
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numba")
    y, p, w, gaps = (np.ones(900 if at == short else 1000) for at in range(4))
    sample = Sample(column_of(y, gaps > 0), [column_of(p)], column_of(w))
    with pytest.raises(door.KernelArgumentError, match="900"):
        accumulate(sample, Codes.of(np.arange(1000) % 3, 3), Needs(weighted=True))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("stray", [-1, 3, 127])
def test_the_pass_stops_at_a_code_outside_its_table(monkeypatch, dtype, stray):
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numba")
    codes, ones = (np.arange(1000) % 3).astype(dtype), column_of(np.ones(1000))
    codes[777] = stray
    with pytest.raises(door.KernelArgumentError, match="from 0 to 2"):
        accumulate(Sample(ones, [ones], None), Codes.of(codes, 3), Needs())
