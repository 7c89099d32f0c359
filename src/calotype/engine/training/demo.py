"""A demo's data, kept inside its run folder so that the demo can resume and be tried afterwards."""

import tempfile
from dataclasses import replace
from pathlib import Path
from shutil import copytree

from calotype.atomic import atomic_path
from calotype.engine.contract.recipe import Demo
from calotype.engine.contract.registry import RecipeType
from calotype.engine.storage.run_folder import RunFolder


def demo_data(recipe: RecipeType, run: RunFolder) -> Demo:
    run.read_provenance()  # Refuses a folder that a run would damage.
    target = run.path / "demo-data"
    with tempfile.TemporaryDirectory() as scratch:
        demo = recipe.demo(Path(scratch))
        if not target.exists():
            with atomic_path(target) as partial:
                copytree(scratch, partial)
    moved = [word.replace(scratch, str(target)) for word in demo.predict]
    return replace(demo, data=target / demo.data.relative_to(scratch), predict=moved)
