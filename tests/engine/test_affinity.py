import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="threads are bound on Linux only")

PROGRAM = """
import json, os
from calotype.engine.runtime.affinity import bind_threads, on_own_core
cores = lambda thread=0: sorted(os.sched_getaffinity(thread))
seen = {"before": cores()}
bind_threads()
import torch
others = set(os.listdir("/proc/self/task"))
with on_own_core():
    torch.ones(2**20).add_(1)
    seen["team"] = [cores(), *(cores(int(thread)) for thread in set(os.listdir("/proc/self/task")) - others)]
seen |= {"after": cores(), "threads": torch.get_num_threads(), "variables": [n for n in os.environ if "OMP_" in n]}
print(json.dumps(seen))
"""


def seen_by_program(**variables):
    clean = {name: value for name, value in os.environ.items() if "OMP_" not in name and "MKL_" not in name}
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=clean | variables))


def test_each_thread_gets_a_core_of_its_own_unless_the_user_has_chosen():
    bound, chosen = seen_by_program(), seen_by_program(OMP_PROC_BIND="false")
    assert chosen["team"] == [chosen["before"]] * chosen["threads"]
    cores = [core for thread in bound["team"] for core in thread]
    assert len(cores) == len(set(cores))
    assert len(bound["team"]) == bound["threads"] == chosen["threads"]
    assert (bound["after"], bound["variables"]) == (bound["before"], [])
