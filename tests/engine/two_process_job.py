"""Run under torchrun by test_processes.py: trains every toy in one launch, since a launch is slow."""

import sys
from pathlib import Path

import calotype
import calotype.engine.reporting.report
from tests.engine import toys

CASES = {recipe.__name__: (recipe, {}) for recipe in [*toys.SPLITTABLE, toys.Normed, toys.NormedMasked]} | {
    "uneven": (toys.Normed, {"batch_size": 5}),
    "accumulated": (toys.Masked, {"accumulate": 2}),
    "nan": (toys.Normed, {"faults.nan_generator_steps": [3]}),
}


def train(name, folder, **options):
    recipe, settings = CASES[name]
    return calotype.train(recipe, folder.parent, folder, settings=settings, device="cpu", precision="fp64", **options)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    calotype.engine.reporting.report.draw_chart = lambda *_: b""
    for case in CASES:
        train(case, out / case)
    train("Normed", out / "begun-on-two", minutes=1e-9)
    calotype.train(toys.Drifting, out, out / "drifting", device="cpu")
