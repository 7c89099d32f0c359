import json
import os
import subprocess
import sys

import pytest

from tests.runs import ON_CPU, ROOT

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

RECIPE = """
import os
from tests.engine.toys import Staged

class Watching(Staged):
    def step(self, batch, context):
        print(sorted(os.sched_getaffinity(0)))
        return (yield from super().step(batch, context))
"""


def printed_by(*words, **variables):
    clean = {name: value for name, value in os.environ.items() if "OMP_" not in name and "MKL_" not in name}
    return subprocess.check_output([sys.executable, *words], env=clean | variables, cwd=ROOT)


def seen_by_program(**variables):
    return json.loads(printed_by("-c", PROGRAM, **variables))


def test_each_thread_gets_a_core_of_its_own_unless_the_user_has_chosen():
    bound, chosen = seen_by_program(), seen_by_program(OMP_PROC_BIND="false")
    assert chosen["team"] == [chosen["before"]] * chosen["threads"]
    cores = [core for thread in bound["team"] for core in thread]
    assert len(cores) == len(set(cores))
    assert len(bound["team"]) == bound["threads"] == chosen["threads"]
    assert (bound["after"], bound["variables"]) == (bound["before"], [])


def test_the_train_command_is_bound_from_its_second_step(tmp_path):
    (tmp_path / "watching.py").write_text(RECIPE)
    words = ["train", f"{tmp_path}/watching.py:Watching", "--data", tmp_path, "--out", tmp_path / "run", *ON_CPU]
    first, second = map(json.loads, printed_by("-m", "calotype", *words, "--steps", "2").splitlines()[:2])
    program = seen_by_program()
    assert (first, second) == (program["before"], program["team"][0])
