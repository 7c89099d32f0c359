"""A demo's data, kept inside its run folder so that the demo can resume and be tried afterwards."""

import json
import tempfile
from pathlib import Path
from shutil import copytree
from typing import Any

from calotype.atomic import atomic_path, write_text
from calotype.engine.contract.recipe import Demo
from calotype.engine.contract.registry import RecipeType, name_of
from calotype.engine.storage.run_folder import RunFolder
from calotype.errors import CalotypeError
from calotype.media.text.yaml_json import read_json

_FOLDER = "<demo-data>"


def demo_data(recipe: RecipeType, run: RunFolder) -> Demo:
    run.read_provenance()  # Refuses a folder that a run would damage.
    target, note = run.path / "demo-data", run.path / "demo.json"
    stored = _read_note(note)
    if stored.get("recipe") != name_of(recipe) or not target.is_dir():
        stored = _make(recipe, target)
        write_text(note, json.dumps(stored, indent=2))
    predict = [word.replace(_FOLDER, str(target)) for word in stored["predict"]]
    return Demo(target / stored["data"], stored["about"], predict, stored["out"])


def _read_note(note: Path) -> dict[str, Any]:
    if not note.exists():
        return {}
    stored = read_json(note)
    if not isinstance(stored, dict) or stored.keys() != {"recipe", "data", "about", "predict", "out"}:
        raise CalotypeError(f"{note} is not calotype's, and the demo would replace it. Choose another --out.")
    return stored


def _make(recipe: RecipeType, target: Path) -> dict[str, Any]:
    """Write the data unless it is there, and describe it in a way that survives moving the run."""
    with tempfile.TemporaryDirectory() as scratch:
        demo = recipe.demo(Path(scratch))
        if not target.exists():
            with atomic_path(target) as partial:
                copytree(scratch, partial)
    return {
        "recipe": name_of(recipe),
        "data": demo.data.relative_to(scratch).as_posix(),
        "about": demo.about,
        "predict": [word.replace(scratch, _FOLDER) for word in demo.predict],
        "out": demo.out,
    }
