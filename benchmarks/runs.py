"""Whole `calotype train` commands on the `small` presets, which take turns as the rows' rivals do."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path

from calotype.engine.contract.registry import find_recipe
from calotype.engine.runtime.device import Runtime

_TURN, _ROUNDS = 1.2, 5
_BUSY = [sys.executable, "-c", "while True: pass"]


@dataclass(frozen=True)
class Entrant:
    variables: dict[str, str] = field(default_factory=dict)
    beside_busy_program: bool = False


@dataclass(frozen=True)
class Pace:
    seconds: float
    waiting_share: float


def entrants(earlier_source: Path | None) -> dict[str, Entrant]:
    one, unbound = {"OMP_NUM_THREADS": "1"}, {"OMP_PROC_BIND": "false"}
    found = {"one": Entrant(one), "all": Entrant(), "unbound": Entrant(unbound), "busy": Entrant({}, True)}
    if earlier_source:
        earlier = {"PYTHONPATH": str(earlier_source)}
        found |= {"earlier one": Entrant(one | earlier), "earlier all": Entrant(earlier)}
    return found


def source_at(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit, "src"], check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
    return folder / "src"


def paces(recipe: str, runtime: Runtime, entrants: dict[str, Entrant]) -> dict[str, Pace]:
    """The mean step on the demo's data, as `metrics.jsonl` records it."""
    with tempfile.TemporaryDirectory() as scratch:
        runs = {name: Path(scratch, name) for name in entrants}
        command = [sys.executable, "-m", "calotype", "train", recipe, "--preset", "small", "--no-validate"]
        command += ["--device", str(runtime.device), "--precision", runtime.precision, "--set", "preview_every=null"]
        command += ["--data", str(find_recipe(recipe).demo(Path(scratch)).data)]
        if recipe == "face":  # Or the data would decide the networks.
            command += ["--set", "network.kind=compact"]
        with ExitStack() as stack:
            groups = []
            for name, entrant in entrants.items():
                process = stack.enter_context(_started([*command, "--out", str(runs[name])], entrant.variables))
                while not _steps(runs[name]):
                    if process.poll() is not None:
                        raise RuntimeError(f"This failed: {' '.join(map(str, process.args))}")
                    time.sleep(0.2)
                groups.append(
                    [process, *([stack.enter_context(_started(_BUSY))] if entrant.beside_busy_program else [])]
                )
                _signal(groups[-1], signal.SIGSTOP)
            for group in groups * _ROUNDS:
                _signal(group, signal.SIGCONT)
                time.sleep(_TURN)
                _signal(group, signal.SIGSTOP)
        return {name: _pace(_steps(run)) for name, run in runs.items()}


@contextmanager
def _started(command: list[str], variables: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    with subprocess.Popen(
        command, env=inherited | (variables or {}), stderr=subprocess.DEVNULL, process_group=0
    ) as own:
        try:
            yield own
        finally:
            if own.poll() is None:
                _signal([own], signal.SIGKILL)


def _signal(processes: list[subprocess.Popen[bytes]], number: int) -> None:
    for process in processes:
        os.killpg(process.pid, number)


def _steps(run: Path) -> list[dict[str, float]]:
    log = run / "metrics.jsonl"
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []


def _pace(steps: list[dict[str, float]]) -> Pace:
    """Leave out the warm-up, which ends at the first pause, and the steps that hold a pause."""
    raced = dropwhile(lambda step: step["seconds"] < 2 * _TURN, steps[1:])
    timed = [step for step in raced if step["seconds"] < 2 * _TURN]
    seconds = statistics.mean(step["seconds"] for step in timed)
    return Pace(seconds, statistics.mean(step["data_seconds"] for step in timed) / seconds)
