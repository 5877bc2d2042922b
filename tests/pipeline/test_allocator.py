import json
import os
import platform
import subprocess
import sys

import pytest

COUNT_FAULTS = """
import json, resource
from vladdask.pipeline.allocator import reusing_memory

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        b"x" * (2**20 + before % 2)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

before = faults()
with reusing_memory():
    within = faults()
print(json.dumps([before, within, faults()]))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has these thresholds")
def test_a_nannys_worker_reuses_memory_during_our_tasks_alone():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_FAULTS], env=environment)
    before, within, after = json.loads(output)
    assert 10 * within < min(before, after)
