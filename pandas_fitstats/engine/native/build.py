"""Making the kernels' machine code, and trying it before anything relies on it.

Both happen in processes of their own. Those share the work, stop at Ctrl-C, leave neither memory
nor settings behind, and can crash without harm.
"""

import marshal
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from pandas_fitstats.engine.native.machine_code import MachineCode
from pandas_fitstats.support.threads import in_threads, thread_count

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


def tried_code() -> MachineCode:
    """Give code that has loaded and answered a known case, or raise."""
    is_embedded = not Path(sys.executable or "").name.lower().startswith("python")
    call = _call_here if is_embedded else _call_in_a_process
    shares = 1 if is_embedded else min(thread_count(), _MOST_PROCESSES)

    def compile_share(share: int) -> tuple[bytes, dict[str, Any]]:
        return call(
            "pandas_fitstats.engine.native.kernels.compiling", "compile_share", share, shares
        )

    code = MachineCode([], {})
    for object_file, signatures in in_threads(compile_share, range(shares)):
        code.object_files.append(object_file)
        code.signatures.update(signatures)
    call("pandas_fitstats.engine.native.known_case", "check", code.to_bytes())
    return code


def _call_here(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(module), function)(*arguments)


def _call_in_a_process(module: str, function: str, *arguments: Any) -> Any:
    package_folder = str(Path(__file__).parents[2])
    job = list(map(str, sys.path)), package_folder, module, function, arguments
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")
    }
    process = subprocess.run(
        [sys.executable, "-c", _SCRIPT],
        input=marshal.dumps(job),
        env=environment | {"OPENBLAS_NUM_THREADS": "1"},  # its threads would spin for nothing
        capture_output=True,
    )
    answer = _ANSWER.search(process.stdout)
    if process.returncode or not answer:
        errors = process.stderr.decode(errors="replace")
        raise RuntimeError(f"{module} ended with the code {process.returncode}:\n{errors}")
    return marshal.loads(bytes.fromhex(answer[1].decode()))
