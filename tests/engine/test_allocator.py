import os
import platform
import subprocess
import sys

import pytest

PAGE_FAULTS = """
import resource
from calotype.engine.allocator import keep_freed_memory

keep_freed_memory()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    len(b"x" * 2**26)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned.")
@pytest.mark.parametrize(("chosen", "kept"), [({}, True), ({"MALLOC_TRIM_THRESHOLD_": "131072"}, False)])
def test_a_freed_block_is_used_again_unless_the_user_tunes_glibc(chosen, kept):
    others = {name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))}
    faults = subprocess.check_output([sys.executable, "-c", PAGE_FAULTS], env=others | chosen)
    assert (int(faults) < 16) == kept
