"""How much of a `small` preset's step is spent waiting for data."""

import json
import tempfile
from pathlib import Path

from benchmarks.work import train_on
from calotype.engine.contract.registry import find_recipe
from calotype.engine.runtime.device import Runtime

_STEPS, _WARM_UP = 100, 20


def waiting_share(recipe: str, runtime: Runtime) -> float:
    """On the demo's data, with the default loaders, as `metrics.jsonl` records it."""
    settings = {"steps": _STEPS, "validate_every": None, "preview_every": None}
    with tempfile.TemporaryDirectory() as scratch:
        data = find_recipe(recipe).demo(Path(scratch)).data
        run = train_on(runtime, recipe, data, Path(scratch, "run"), preset="small", settings=settings)
        lines = (run / "metrics.jsonl").read_text().splitlines()
    steps = [json.loads(line) for line in lines[_WARM_UP:]]
    waiting = sum(step["data_seconds"] for step in steps)
    return waiting / sum(step["seconds"] for step in steps)
