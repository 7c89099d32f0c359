"""What `.ci/run` and the Makefile do, with a stand-in for the slow parts."""

import os
import shutil
import subprocess

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts import lock
from tests.runs import ROOT
from tests.shared import unavailable


def ci_commands(folder, *, shared, user):
    """What the script runs on a machine without Chromium."""
    tools = folder / "bin"
    tools.mkdir()
    stand_ins = {"make": 'echo make "$1" "$CALOTYPE_NO_SKIPS"', "apt-get": 'echo apt-get "$1"', "id": f"echo {user}"}
    for name, line in stand_ins.items():
        (tools / name).write_text(f"#!/bin/sh\n{line}\n")
        (tools / name).chmod(0o755)
    for name in ("bash", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(tools), "CALOTYPE_SHARED": str(folder if shared else folder / "absent")}
    printed = subprocess.check_output([ROOT / ".ci/run"], env=environment, text=True)
    return [line.strip() for line in printed.splitlines()]


@pytest.mark.parametrize(
    ("shared", "user", "expected"),
    [
        (False, 1000, ["make lint", "make test"]),
        (False, 0, ["make lint", "make test"]),
        (True, 1000, ["make lint 1", "make test 1"]),
        (True, 0, ["apt-get update", "apt-get install", "make lint 1", "make test 1"]),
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
