"""Making the kernels' machine code, and trying it before anything relies on it.

Both happen in processes of their own. Those share the work, stop at Ctrl-C, leave neither memory
nor settings behind, and can crash without harm.
"""

import marshal
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import Any

from pandas_fitstats.support.threads import thread_count

_MOST_PROCESSES = 4

# A bare module stands for the package, whose own would import pandas.
_SCRIPT = """
import sys
sys.path[:] = filter(None, sys.path)  # not the working folder, where any file may lie
import gc, importlib, marshal, os, types
gc.disable()
sys.modules["scipy"] = None  # Numba would spend a tenth of a second on importing it
sys.path[:], folder, module, function, arguments = marshal.loads(sys.stdin.buffer.read())
package = sys.modules["pandas_fitstats"] = types.ModuleType("pandas_fitstats")
package.__path__ = [folder]
answer = getattr(importlib.import_module(module), function)(*arguments)
print(f"<answer>{marshal.dumps(answer).hex()}</answer>", flush=True)
os._exit(0)
"""
_ANSWER = re.compile(rb"<answer>([0-9a-f]+)</answer>")  # a site's hooks may print around it


def tried_code() -> bytes:
    """Give code that has loaded and answered a known case, or raise."""
    # A frozen application would start itself again, whatever its executable is called.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    is_embedded = getattr(sys, "frozen", False) or not is_python
    call = _call_here if is_embedded else _call_in_processes
    shares = 1 if is_embedded else min(thread_count(), _MOST_PROCESSES)

    jobs = [(share, shares, is_embedded) for share in range(shares)]
    code = marshal.dumps(call(f"{__package__}.kernels.compiling", "compile_share", jobs))
    call(f"{__package__}.compiled_loop", "check_known_case", [(code,)])
    return code


def _call_here(module: str, function: str, jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    return [getattr(import_module(module), function)(*arguments) for arguments in jobs]


def _call_in_processes(module: str, function: str, jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    """This thread alone waits for them, since Ctrl-C reaches no other."""
    place = list(map(str, sys.path)), str(Path(__file__).parents[2]), module, function
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")
    }
    environment["OPENBLAS_NUM_THREADS"] = "1"  # its threads would spin for nothing
    command = [sys.executable, "-c", _SCRIPT]
    with ExitStack() as running:
        processes = []
        for arguments in jobs:
            process: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, env=environment)
            running.enter_context(process)
            running.callback(process.kill)
            with process.stdin as job:
                job.write(marshal.dumps((*place, arguments)))
            processes.append(process)
        return [_answer(process) for process in processes]


def _answer(process: Any) -> Any:
    output = process.stdout.read()
    if process.wait() or not (answer := _ANSWER.search(output)):
        errors = output.decode(errors="replace")
        raise RuntimeError(f"A build process ended with the code {process.returncode}:\n{errors}")
    return marshal.loads(bytes.fromhex(answer[1].decode()))
