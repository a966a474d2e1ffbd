"""The kernels are compiled once, whatever the call, and NumPy answers where they cannot be."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import pandas_fitstats
from pandas_fitstats.support.threads import thread_count

pytest.importorskip("numba")
pytestmark = pytest.mark.slow

# It prints whether it compiled, the loops that ran, and some values.
SCRIPT = """
import ctypes, json, os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
import numpy as np, pandas as pd
import pandas_fitstats
from pandas_fitstats.engine import numpy_loop
from pandas_fitstats.engine.native import compiled_loop

if "embedded" in sys.argv:
    sys.executable = "/no/such/application"
if "frozen" in sys.argv:  # as PyInstaller marks it; its executable may be called python-tool
    import subprocess
    sys.frozen, subprocess.Popen = True, None
if "homeless" in sys.argv:
    import pwd
    os.environ.pop("HOME", None), os.environ.pop("XDG_CACHE_HOME", None)
    pwd.getpwuid = {}.__getitem__
if "hardened" in sys.argv and ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE
    sys.exit(print(json.dumps("unsupported")))
loops = set()
for table in (compiled_loop.CompiledLoop, numpy_loop.NumpyLoop):
    table.add = lambda own, *rest, add=table.add: loops.add(type(own).__name__) or add(own, *rest)
row = np.arange(200_000)
df = pd.DataFrame({"g": row % 7, "y": row % 11 + 1.0, "p": row % 11 + row % 2 * 0.2 + 1})
values = df.fit.summary("y", "p", metrics=["mae", "r2"])["value"].tolist()
if "varied" in sys.argv:
    df = df.assign(a=row.astype("f4"), b=row.astype("i2"), c=pd.array(row), k=df["g"].astype(str))
    metrics = ["mape", "max_error", "spearman", "error_sd", pandas_fitstats.metrics.huber(1)]
    df.fit.summary("y", list("pabc"), by=["k", "g"], weights="b", metrics=metrics)
assert {"embedded", "frozen"} & set(sys.argv) or "numba" not in sys.modules
print(json.dumps(["pandas_fitstats.engine.native.build" in sys.modules, sorted(loops), values]))
"""
COMPILED, NUMPY = ["CompiledLoop"], ["NumpyLoop"]
VALUES = pytest.approx([0.1, 1 - 0.02 / 10], rel=1e-5)


def start(*arguments, package=None, **variables):
    """Run the script with none of the package's variables set but these."""
    own = {name: x for name, x in os.environ.items() if not name.startswith("PANDAS_FITSTATS")}
    own |= {name: str(value) for name, value in variables.items()}
    folder = package or Path(pandas_fitstats.__file__).parent.parent
    command = [sys.executable, "-W", "error", "-c", SCRIPT, *arguments]
    return subprocess.Popen(command, env=own, cwd=folder, stdout=subprocess.PIPE, text=True)


def outcome(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return json.loads(output)


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """A home folder in which two processes have compiled at once, and what they gave."""
    home = tmp_path_factory.mktemp("home")
    variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], home)
    return variables, [outcome(process) for process in [start(**variables), start(**variables)]]


@pytest.fixture
def cache(raced, tmp_path):
    (stored,) = raced[0]["HOME"].rglob("kernels-*")
    return Path(shutil.copy(stored, tmp_path))


def test_by_default_a_second_process_compiles_nothing_and_gives_the_same_bits(raced):
    variables, firsts = raced
    assert any(compiled for compiled, _, _ in firsts)
    assert [first[1:] for first in firsts] == [[COMPILED, VALUES]] * 2
    assert outcome(start("varied", **variables)) == [False, *firsts[0][1:]]
    assert [path.suffix for path in variables["HOME"].rglob("*") if path.is_file()] == [".bin"]


def test_a_damaged_file_is_rebuilt(cache):
    damaged = bytearray(cache.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    cache.write_bytes(damaged)
    assert outcome(start(PANDAS_FITSTATS_CACHE=cache.parent)) == [True, COMPILED, VALUES]
    assert outcome(start(PANDAS_FITSTATS_CACHE=cache.parent)) == [False, COMPILED, VALUES]


def test_a_folder_that_cannot_be_written_costs_a_compilation(cache):
    assert outcome(start(PANDAS_FITSTATS_CACHE=cache / "below")) == [True, COMPILED, VALUES]


@pytest.mark.parametrize("kind", ["embedded", "frozen"])
def test_an_application_that_holds_python_compiles_in_its_own_process(tmp_path, kind):
    assert outcome(start(kind, PANDAS_FITSTATS_CACHE=tmp_path)) == [True, COMPILED, VALUES]


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_ctrl_c_ends_the_first_compile_at_once(tmp_path):
    """The signal goes to the calling process alone, and the compilers would never end."""
    package, started = copy_of_the_package(tmp_path), tmp_path / "started"
    started.mkdir()
    (package / "engine" / "native" / "kernels" / "compiling.py").write_text(
        f"import os, time\nos.mkdir(f'{started}/{{os.getpid()}}')\ntime.sleep(100)"
    )
    process = start(package=tmp_path, PANDAS_FITSTATS_CACHE=tmp_path / "cache")
    while process.poll() is None and len(list(started.iterdir())) < min(thread_count(), 4):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    assert process.returncode == -signal.SIGINT
    for compiler in started.iterdir():
        with pytest.raises(ProcessLookupError):
            os.kill(int(compiler.name), 0)


def copy_of_the_package(folder):
    source, ignored = Path(pandas_fitstats.__file__).parent, shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, folder / "pandas_fitstats", ignore=ignored)


def test_an_upgrade_in_a_zip_compiles_its_own_kernels(cache, tmp_path):
    package = copy_of_the_package(tmp_path / "release")

    def from_a_zip():
        archive = shutil.make_archive(tmp_path / "zipped", "zip", package.parent)
        return outcome(start(package=tmp_path, PYTHONPATH=archive, PANDAS_FITSTATS_CACHE=tmp_path))

    assert from_a_zip() == [False, COMPILED, VALUES]
    with (package / "engine/native/kernels/row_pass.py").open("a") as source:
        source.write("# changed\n")
    assert from_a_zip() == [True, COMPILED, VALUES]


def test_a_user_with_no_home_and_a_site_that_prints_keep_the_compiled_loop(tmp_path):
    pytest.importorskip("pwd")
    hook = (
        "import atexit, sys\nif sys.argv == ['-c']: print('hi'), atexit.register(print, 'bye\\n')"
    )
    (tmp_path / "sitecustomize.py").write_text(hook)
    assert outcome(start("homeless", PYTHONPATH=tmp_path)) == [True, COMPILED, VALUES]


@pytest.mark.skipif(sys.platform != "linux", reason="prctl")
def test_numpy_answers_where_memory_may_not_be_executable(cache):
    answer = outcome(start("hardened", PANDAS_FITSTATS_CACHE=cache.parent))
    if answer == "unsupported":
        pytest.skip("this Linux cannot forbid executable memory")
    assert answer == [False, NUMPY, VALUES]


# These stand in for the compiler, and give a kernel that has the signature of the real one.
FAKE_COMPILER = """
import marshal
import llvmlite.binding as llvm
from pandas_fitstats.engine.native.kernels import target

def compile_share(share, shares, is_embedded):
    stored = marshal.loads(open({stored!r}, "rb").read()[32:])
    signatures = {{name: kinds for _, of_file in stored for name, kinds in of_file.items()}}
    text = "declare i64 @no_such_symbol()" + "".join(
        " define weak i64 @pandas_fitstats_%s() {{ %s ret i64 1 }}" % (name, {body!r})
        for name in signatures
    )
    return target.machine().emit_object(llvm.parse_assembly(text)), signatures
"""


@pytest.mark.parametrize("body", ["", "call i64 @no_such_symbol()"], ids=["wrong", "unresolved"])
def test_code_that_fails_its_trial_is_neither_run_nor_stored(cache, tmp_path, body):
    package = copy_of_the_package(tmp_path)
    compiler = FAKE_COMPILER.format(stored=str(cache), body=body)
    (package / "engine/native/kernels/compiling.py").write_text(compiler)
    process = start(package=tmp_path, PANDAS_FITSTATS_CACHE=tmp_path / "new")
    assert outcome(process) == [True, NUMPY, VALUES]
    assert not (tmp_path / "new").exists()


def test_numpy_answers_when_compiling_is_switched_off(cache):
    process = start(PANDAS_FITSTATS_CACHE=cache.parent, NUMBA_DISABLE_JIT=1)
    assert outcome(process) == [False, NUMPY, VALUES]


@pytest.mark.parametrize("broken", ["numba", "llvmlite"])
def test_numpy_answers_when_the_installation_is_broken(tmp_path, broken):
    (tmp_path / broken).mkdir()
    (tmp_path / broken / "__init__.py").write_text("raise OSError('a library is missing')")
    (tmp_path / broken / "_version.py").touch()
    process = start(PANDAS_FITSTATS_CACHE=tmp_path, PYTHONPATH=tmp_path)
    assert outcome(process)[1:] == [NUMPY, VALUES]
