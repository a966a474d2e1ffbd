"""No array reaches a kernel unless its type, layout, length and codes are right."""

import numpy as np
import pytest

from pandas_fitstats.engine.accumulate import accumulate
from pandas_fitstats.engine.native import checked, loading
from pandas_fitstats.engine.sample import Codes, Sample, column_of
from pandas_fitstats.moments.terms import Needs

pytest.importorskip("numba")

CODES = np.array([0, 2, 2, 1], np.uint16)
TABLE = np.array([7, 8, 9], np.uint32)
UNALIGNED = np.zeros(17, np.uint8)[1:].view(np.uint32)


def look_up(codes=CODES, out=None, rows=4):
    out = np.zeros(4, np.uint32) if out is None else out
    numbers, table = checked.indices(codes, rows, below=3), checked.reads(TABLE, 3)
    loading.kernels().run("look_up", rows, numbers, False, table, checked.writes(out, rows))
    return out.tolist()


def test_right_arrays_pass():
    assert look_up() == [7, 9, 9, 8]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"rows": 5}, "needs 5 values"),
        ({"rows": -1}, "needs -1 values"),
        ({"out": np.zeros(3, np.uint32)}, "needs 4 values"),
        ({"out": np.zeros(4, np.uint16)}, "array of uint32"),
        ({"out": np.zeros(4, ">u4")}, "array of uint32"),
        ({"out": np.zeros(8, np.uint32)[::2]}, "contiguous"),
        ({"out": UNALIGNED}, "aligned"),
        ({"out": np.frombuffer(bytes(16), np.uint32)}, "read-only"),
        ({"codes": CODES + 1}, "from 0 to 2"),
        ({"codes": CODES.astype(np.int32) - 1}, "from 0 to 2"),
    ],
)
def test_wrong_arrays_are_refused(wrong, message):
    with pytest.raises(checked.KernelArgumentError, match=message):
        look_up(**wrong)


@pytest.mark.parametrize("counts", [(), (np.zeros(3, np.int64),), (12345,)])
def test_an_absent_array_a_bare_one_and_an_address_are_refused(counts):
    with pytest.raises(checked.KernelArgumentError, match="count_codes"):
        loading.kernels().run("count_codes", 4, checked.columns([CODES], 4), 3, *counts)


@pytest.mark.parametrize("short", range(4), ids=["actual", "predicted", "weights", "gaps"])
def test_the_pass_refuses_a_column_that_is_shorter_than_the_codes(monkeypatch, short):
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numba")
    y, p, w, gaps = (np.ones(900 if at == short else 1000) for at in range(4))
    sample = Sample(column_of(y, gaps > 0), [column_of(p)], column_of(w))
    with pytest.raises(checked.KernelArgumentError, match="900"):
        accumulate(sample, Codes.of(np.arange(1000) % 3, 3), Needs(weighted=True))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("stray", [-1, 3, 127])
def test_the_pass_stops_at_a_code_outside_its_table(monkeypatch, dtype, stray):
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numba")
    codes, ones = (np.arange(1000) % 3).astype(dtype), column_of(np.ones(1000))
    codes[777] = stray
    with pytest.raises(checked.KernelArgumentError, match="from 0 to 2"):
        accumulate(Sample(ones, [ones], None), Codes.of(codes, 3), Needs())
