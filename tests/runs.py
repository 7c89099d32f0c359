"""Starting real commands, and reading what runs leave behind."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[1]
CALOTYPE = [sys.executable, "-m", "calotype"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
ON_CPU = ["--device", "cpu", "--precision", "fp32"]
PATIENCE = 400


def toy(name):
    return f"{ROOT / 'tests/engine/toys.py'}:{name}"


@contextmanager
def started(*words, environment=None, **options):
    """Run a command in its own process group. `process.output()` is all that it has printed."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [str(word) for word in words],
            stdout=log,
            stderr=log,
            env=os.environ | (environment or {}),
            start_new_session=True,
            **options,
        )
        process.output = Path(log.name).read_text
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    member.kill()
            process.wait()


def finish(process, code=0):
    assert process.wait(PATIENCE) == code, process.output()
    return process.output()


def wait_for(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process is None or process.poll() is None, process.output()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def saved_steps(run):
    return sorted(int(path.name.removeprefix("step-")) for path in (run / "checkpoints").glob("step-*"))


def latest_step(run):
    return max(saved_steps(run), default=0)


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def tensors(run, step=None):
    """Every tensor of a checkpoint: weights, averages and optimisers."""
    files = (run / "checkpoints" / f"step-{step or latest_step(run)}").glob("*.safetensors")
    return {f"{file.stem}:{name}": tensor.clone() for file in files for name, tensor in load_file(file).items()}


def assert_same_run(found, expected, tolerance=0):
    assert latest_step(found) == latest_step(expected) > 0
    torch.testing.assert_close(tensors(found), tensors(expected), rtol=0, atol=tolerance)
    assert [line["step"] for line in metrics(found)] == list(range(1, latest_step(expected) + 1))
    for key in ("losses", "rates"):
        logged = ([line[key] for line in metrics(run)] for run in (found, expected))
        torch.testing.assert_close(*logged, rtol=0, atol=tolerance)
