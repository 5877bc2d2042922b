import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import vladdask
from vladdask.encoding.fixed_point import Panels

PRODUCTS = """
import sys
import numpy as np
from vladdask.encoding.fixed_point import Panels, _multiply
points = np.arange(-160, 160, dtype=np.int16).reshape(10, 32)
assert np.array_equal(Panels(points, 32).products(points)[:, :10], points.astype(int) @ points.T)
print(sum(_multiply.stats.cache_hits.values()), "scipy.linalg" in sys.modules)
"""


def multiply_in_a_new_process(folder=None, **variables):
    """Whether the kernel came from the cache, and whether SciPy was loaded."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-c", PRODUCTS]
    output = subprocess.check_output(command, cwd=folder, env=environment | variables, text=True)
    return output.split()


def test_a_cached_kernel_loads_without_the_compiler():
    points = np.ones((1, 32), np.int16)
    Panels(points, 32).products(points)
    assert multiply_in_a_new_process() == ["1", "False"]


def test_a_kernel_runs_with_nowhere_to_cache_and_on_a_cpu_without_avx(tmp_path):
    copy = tmp_path / "vladdask"
    shutil.copytree(Path(vladdask.__file__).parent, copy, ignore=shutil.ignore_patterns("__pyc*"))
    # Permissions do not stop root, but a file where a folder should be does.
    blocked = copy / "encoding" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert multiply_in_a_new_process(tmp_path, NUMBA_CPU_NAME="generic", **homes)[0] == "0"
