"""Whole commands, as a user waits for them."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import calotype
from calotype.engine.contract.registry import find_recipe


def waiting_times(device: str) -> dict[str, float]:
    """Wall seconds, the best of three, of starting up and of one prediction with an untrained `small` network."""
    program = [sys.executable, "-m", "calotype"]
    with tempfile.TemporaryDirectory() as scratch:
        demo = find_recipe("deblur").demo(Path(scratch))
        settings = {"steps": 1, "validate_every": None}
        run = calotype.train("deblur", demo.data, Path(scratch, "run"), preset="small", settings=settings, processes=1)
        predict = ["predict", "deblur", *demo.predict, "--model", str(run), "--device", device]
        predict += ["--overwrite", "--out", f"{scratch}/out.png"]
        return {
            "calotype --help": _best([*program, "--help"]),
            "import torch": _best([sys.executable, "-c", "import torch"]),
            "predict deblur, one small photo": _best([*program, *predict]),
        }


def _best(command: list[str]) -> float:
    timings = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        timings.append(time.perf_counter() - start)
    return min(timings)
