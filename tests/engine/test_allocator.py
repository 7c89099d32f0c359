import os
import platform
import subprocess
import sys

import pytest

# Prints how many of 100 MB, in blocks of the given size, are still resident once freed, and once released.
KEPT_MEGABYTES = """
import sys, psutil
from calotype.engine.runtime.allocator import keep_freed_memory, release_freed_memory

keep_freed_memory()
before, size = psutil.Process().memory_info().rss, int(sys.argv[1])
blocks = [b"x" * (size << 20) for _ in range(100 // size)]
del blocks
print((psutil.Process().memory_info().rss - before) >> 20)
release_freed_memory()
print((psutil.Process().memory_info().rss - before) >> 20)
"""

KEPT_IN_A_CALL = """
import psutil
from calotype.engine.runtime.allocator import reserved_heap

before = psutil.Process().memory_info().rss
with reserved_heap():
    blocks = [b"x" * (10 << 20) for _ in range(20)]
    del blocks
    print((psutil.Process().memory_info().rss - before) >> 20)
print((psutil.Process().memory_info().rss - before) >> 20)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned.")
def test_a_reserved_heap_keeps_freed_memory_only_while_it_lasts():
    others = {name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))}
    found = subprocess.check_output([sys.executable, "-c", KEPT_IN_A_CALL], env=others)
    assert list(map(int, found.split())) == pytest.approx([200, 0], abs=10)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned.")
@pytest.mark.parametrize(
    ("block", "chosen", "kept"), [(10, {}, 100), (50, {}, 0), (10, {"MALLOC_TRIM_THRESHOLD_": "131072"}, 0)]
)
def test_freed_memory_is_kept_unless_it_is_huge_or_the_user_tunes_glibc(block, chosen, kept):
    others = {name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))}
    found = subprocess.check_output([sys.executable, "-c", KEPT_MEGABYTES, str(block)], env=others | chosen)
    assert list(map(int, found.split())) == pytest.approx([kept, 0], abs=5)
