"""What `.ci/run` and the Makefile do, with a stand-in for the slow parts."""

import os
import shutil
import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts import lock
from tests.runs import ROOT
from tests.shared import unavailable

STRICT = ["make lint 1", "make test 1", "make test-spawn 1", "newest", "oldest"]
LENIENT = [
    "make lint",
    "make test",
    "make test-spawn",
    "Without micromamba, the newest and oldest versions are not tried.",
]


def ci_commands(folder, *, shared, user):
    """What the script runs on a machine without Chromium or micromamba."""
    tools = folder / "bin"
    tools.mkdir()
    stand_ins = {"make": 'echo make "$1" "$CALOTYPE_NO_SKIPS"', "apt-get": 'echo apt-get "$1"', "id": f"echo {user}"}
    (folder / ".ci").mkdir()
    shutil.copy(ROOT / ".ci/run", folder / ".ci")
    for name, line in (stand_ins | {"../.ci/other-python": 'echo "$1"'}).items():
        (tools / name).write_text(f"#!/bin/sh\n{line}\n")
        (tools / name).chmod(0o755)
    for name in ("bash", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(tools), "CALOTYPE_SHARED": str(folder if shared else folder / "absent")}
    printed = subprocess.check_output([folder / ".ci/run"], env=environment, text=True)
    return [line.strip() for line in printed.splitlines()]


@pytest.mark.parametrize(
    ("shared", "user", "expected"),
    [
        (False, 1000, LENIENT),
        (False, 0, LENIENT),
        (True, 1000, STRICT),
        (True, 0, ["apt-get update", "apt-get install", *STRICT]),
    ],
)
def test_ci_forbids_skips_only_beside_the_shared_data(shared, user, expected, tmp_path):
    assert ci_commands(tmp_path, shared=shared, user=user) == expected


@pytest.mark.parametrize(("no_skips", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_what_is_unavailable_is_skipped_or_fails(no_skips, outcome, monkeypatch):
    monkeypatch.setenv("CALOTYPE_NO_SKIPS", no_skips)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        unavailable("needs data")
    assert raised.type is outcome


def test_the_second_run_spawns_in_every_process():
    asked = [sys.executable, "-c", "import multiprocessing; print(multiprocessing.get_start_method())"]
    assert subprocess.check_output(asked, env={"PYTHONPATH": ROOT / "tests/spawn"}, text=True) == "spawn\n"


def test_every_install_follows_the_lock():
    command = ["make", "--dry-run", "--always-make", "cpu-torch", "demo", "install"]
    printed = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    installs = [line for line in printed.splitlines() if "pip install" in line]
    assert len(installs) == 3 and all("--constraint constraints.txt" in line for line in installs)


def test_the_lock_pins_every_dependency_and_only_where_it_was_tested():
    pins = [Requirement(line) for line in lock.LOCK.read_text("utf-8").splitlines() if not line.startswith("#")]
    for elsewhere in ({"python_version": "3.99"}, {"sys_platform": "win32"}, {"platform_machine": "riscv64"}):
        assert not any(pin.marker.evaluate(elsewhere) for pin in pins)
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    for requirement in lock.direct_requirements():
        version = versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"Run `make lock` for {requirement}."
