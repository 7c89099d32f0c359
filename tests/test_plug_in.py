"""examples/sketch: a plug-in has all that calotype's own recipes have, installed or named by its file."""

import json
import shlex
import shutil
import sys
import tomllib
from importlib.metadata import EntryPoint

import numpy as np
import pytest
import torch

import calotype
from calotype.engine.contract import registry
from tests.runs import ROOT


@pytest.fixture(params=["installed", "file"])
def sketch(request, tmp_path, monkeypatch):
    """What stands for the recipe in a command. Its package is a copy, in the current folder."""
    shutil.copytree(ROOT / "examples/sketch", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if request.param == "installed":
        points = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["entry-points"]
        entry = EntryPoint("sketch", points["calotype.recipes"]["sketch"], "calotype.recipes")
        monkeypatch.setitem(registry._installed("recipes"), "sketch", entry)
    yield "sketch" if request.param == "installed" else "sketch/recipe.py:Sketch"
    for name in ("sketch", "sketch.recipe", "recipe"):
        sys.modules.pop(name, None)


def test_its_demo_runs_and_so_do_the_commands_that_it_suggests(sketch, cli):
    result = cli("demo", sketch, "--out", "run", "--set", "steps=2", "--set", "workers=0")
    assert result.code == 0 and "Scores on data" in result.out, result.err
    for line in result.out.splitlines()[-3:-1]:
        assert cli(*shlex.split(line)[1:]).code == 0


def test_it_prepares_converts_names_its_model_and_predicts_with_its_own_flag(sketch, cli, tmp_path):
    photo = np.random.default_rng(0).integers(256, size=(20, 24, 3), dtype=np.uint8)
    calotype.write_image("photos/deep/a.png", photo)
    assert cli("prepare", sketch, "photos/deep/a.png", "--out", "data").code == 0
    assert (tmp_path / "data/train/target/0.png").exists()

    original = {"0.weight": torch.zeros(16, 3, 3, 3), "0.bias": torch.zeros(16)}
    torch.save(original | {"2.weight": torch.zeros(1, 16, 1, 1), "2.bias": torch.tensor([0.2])}, "original.pth")
    assert cli("convert", sketch, "original.pth", "--out", "sketch/default.safetensors").code == 0
    [listed] = json.loads(cli("models", "--recipe", sketch, "--json").out)
    assert listed.items() >= {"name": "sketch", "recipe": "sketch", "here": True}.items()

    command = "predict", sketch, "photos", "--darkness", 2, "--out", "drawn"
    assert cli(*command).code == 0
    assert (calotype.read_rgb(tmp_path / "drawn/deep/a.png") == 255 - 2 * 51).all()
    assert "--overwrite" in cli(*command).err
    assert "line drawings" in cli("predict", sketch, "--help").out


def test_a_subclass_keeps_its_parents_flags_but_does_not_list_its_models(cli, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from calotype.recipes.deblur.training import Deblur\nclass Mine(Deblur): pass"
    )
    assert "--strength" in cli("predict", f"{file}:Mine", "--help").out
    assert cli("models", "--recipe", f"{file}:Mine", "--json").out == "[]\n"
