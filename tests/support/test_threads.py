"""Each piece of work is done once, on no more threads than the process may use."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats.support import threads


@pytest.fixture
def eight_threads(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 8)


def test_each_item_is_taken_once_and_results_keep_their_order(eight_threads):
    taken = []
    assert threads.in_threads(lambda i: taken.append(i) or -i, range(5000)) == list(
        range(0, -5000, -1)
    )
    assert sorted(taken) == list(range(5000))


def test_an_error_on_any_thread_reaches_the_caller(eight_threads):
    with pytest.raises(ZeroDivisionError):
        threads.in_threads(lambda i: 1 / (i - 40), range(100))


def test_the_calling_thread_works_alone_where_none_can_start(engine, monkeypatch):
    def refuse(function, arguments):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "start_new_thread", refuse)
    frame = pd.DataFrame({"y": np.arange(600_000.0), "g": np.arange(600_000) % 2})
    result = frame.assign(p=frame["y"] + 2).fit.rmse("y", "p", by="g")
    assert result[["value", "n"]].to_numpy().tolist() == [[2, 300_000]] * 2


def test_a_call_while_the_interpreter_exits():
    code = """
import atexit, pandas, pandas_fitstats
frame = pandas.DataFrame({"y": range(600_000)})
atexit.register(lambda: print(frame.fit.r2("y", "y")["n"][0]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "600000"


@pytest.mark.parametrize(("value", "most"), [("1", 1), ("1,4", 1), ("0", None), ("many", None)])
def test_omp_num_threads_is_a_limit(monkeypatch, value, most):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    unlimited = threads.thread_count()
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads.thread_count() == (most or unlimited)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 0),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0),
        ({}, 0),
    ],
)
def test_a_containers_quota(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(tmp_path) == cores


@pytest.mark.parametrize("run", [1, 20, 300])
@pytest.mark.parametrize("in_order", [False, True])
def test_threads_that_share_very_many_groups_give_the_bits_of_one(engine, run, in_order):
    rng, rows = np.random.default_rng(0), 300_000
    keys = rng.integers(0, 20_000, rows // run)
    keys[2::3] = keys[::3][: len(keys) // 3]  # a group comes back after another
    keys = np.append((np.sort(keys) if in_order else keys).repeat(run), np.arange(20_000))
    frame = pd.DataFrame(rng.normal(size=(len(keys), 2)), columns=["y", "p"]).assign(g=keys)
    frame.loc[::97, "y"] = np.nan
    with threads.single_threaded():
        want = frame.fit.summary("y", "p", by="g")
    pd.testing.assert_frame_equal(frame.fit.summary("y", "p", by="g"), want, check_exact=True)
