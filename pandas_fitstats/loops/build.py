"""Making the kernels' machine code.

Numba compiles in processes of its own. They share the work, stop at Ctrl-C, and leave neither
memory nor settings behind.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from pandas_fitstats.support.threads import in_threads, thread_count

_MOST_PROCESSES = 3

# A bare module stands for the package, whose own would import pandas.
_SCRIPT = """
import sys
sys.path[:] = filter(None, sys.path)  # not the working folder, where any file may lie
import gc, json, types
gc.disable()
sys.path[:], folder, share, shares = json.load(sys.stdin)
package = sys.modules["pandas_fitstats"] = types.ModuleType("pandas_fitstats")
package.__path__ = [folder]
from pandas_fitstats.loops.kernels.shares import compile_share
print("\\n" + compile_share(share, shares).hex())
"""


def object_files() -> list[bytes]:
    if not Path(sys.executable or "").name.lower().startswith("python"):  # embedded, or frozen
        from pandas_fitstats.loops.kernels.shares import compile_share

        return [compile_share(0, 1)]
    shares = min(thread_count(), _MOST_PROCESSES)
    return in_threads(partial(_in_a_process, shares), range(shares))


def _in_a_process(shares: int, share: int) -> bytes:
    job = [list(map(str, sys.path)), str(Path(__file__).parent.parent), share, shares]
    environment = {name: x for name, x in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-c", _SCRIPT],
        input=json.dumps(job).encode(),
        env=environment,
        capture_output=True,
    )
    if done.returncode:
        raise RuntimeError(f"Compiling failed:\n{done.stderr.decode(errors='replace')}")
    return bytes.fromhex(done.stdout.splitlines()[-1].decode())
