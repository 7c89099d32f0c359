"""How much of a `small` preset's step is spent waiting for data."""

import json
import tempfile
from pathlib import Path

import calotype
from calotype.engine.contract.registry import find_recipe
from calotype.engine.runtime.device import Runtime

_STEPS, _WARM_UP = 100, 20


def waiting_share(recipe: str, runtime: Runtime) -> float:
    """On the demo's data, with the default loaders, as `metrics.jsonl` records it."""
    settings = {"steps": _STEPS, "validate_every": None, "preview_every": None}
    where = {"device": str(runtime.device), "precision": runtime.precision, "processes": 1}
    with tempfile.TemporaryDirectory() as scratch:
        data = find_recipe(recipe).demo(Path(scratch)).data
        run = calotype.train(recipe, data, Path(scratch, "run"), preset="small", settings=settings, **where)
        steps = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()[_WARM_UP:]]
    return sum(step["data_seconds"] for step in steps) / sum(step["seconds"] for step in steps)
