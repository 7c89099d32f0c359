"""examples/: a user's own method gets everything, installed or named by its file."""

import ast
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import calotype
from calotype.engine.contract import registry
from tests.runs import ROOT

EXAMPLE = ROOT / "examples/pix2pix"
QUICK = {"network.width": 2, "network.levels": 3, "size": 32}


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    for split, count in {"train": 6, "test": 2}.items():
        for index in range(count):
            pixels = random.integers(256, size=(30 + index, 41, 3), dtype=np.uint8)
            for side, image in {"input": pixels, "target": 255 - pixels}.items():
                (tmp_path / "data" / split / side).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(tmp_path / "data" / split / side / f"{index}.png")
    return tmp_path / "data"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    source, site = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"
    subprocess.run([*pip, "--target", site, source], check=True, capture_output=True)
    monkeypatch.syspath_prepend(site)
    registry._installed.cache_clear()
    yield
    registry._installed.cache_clear()
    sys.modules.pop("pix2pix", None)


@pytest.mark.parametrize("name", ["pix2pix", "super_resolution", "cyclegan", "flow"])
def test_each_is_short_and_uses_only_public_names(name):
    code = (ROOT / "examples" / name / f"{name}.py").read_text()
    assert len(code.splitlines()) < 100
    used = set()
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.ImportFrom(module, names) if module.startswith("calotype"):
                used |= {f"{module}.{each.name}".removeprefix("calotype.") for each in names}
            case ast.Attribute(ast.Name("calotype"), name):
                used.add(name)
    assert {"Context", "Group"} <= used <= set(calotype.__all__)


def test_installed_pix2pix_trains_scores_predicts_exports_and_gets_a_report(installed, data, cli, tmp_path):
    run, settings = tmp_path / "run", [f"--set={key}={value}" for key, value in QUICK.items()]
    assert cli("train", "pix2pix", "--data", data, "--out", run, "--steps", 3, *settings).code == 0
    assert "input-output-target" in (run / "report.html").read_text()
    scores = json.loads(cli("eval", "pix2pix", "--model", run, "--data", data, "--json").out)
    assert scores["count"] == 2 and scores["baselines"]["input"]["l1"] == pytest.approx(0.5, abs=0.02)
    assert scores["scores"]["l1"] < 0.4
    assert cli("predict", "pix2pix", data / "test/input", "--model", run, "--out", tmp_path / "out").code == 0
    assert np.array_equal(Image.open(tmp_path / "out/1.png"), calotype.load(run).predict(data / "test/input/1.png"))
    assert cli("export", run, "--out", tmp_path / "model.onnx").code == 0


def test_pix2pix_keeps_the_engines_promises(data):
    calotype.check_recipe(f"{EXAMPLE / 'pix2pix.py'}:Pix2Pix", data, settings=QUICK)


def test_cyclegan_keeps_them_with_a_pool_that_fills_and_swaps(data):
    (data / "train/input").rename(data / "trainA")
    (data / "train/target").rename(data / "trainB")
    settings = {"width": 2, "blocks": 1, "pool": 6, "size": 16, "batch_size": 4}
    calotype.check_recipe(f"{ROOT}/examples/cyclegan/cyclegan.py:CycleGAN", data, settings=settings)


def test_the_flow_model_keeps_them_with_its_distance(data):
    settings = {"width": 4, "size": 16, "euler_steps": 2, "backbone": "pixels", "validation_share": 0.3}
    calotype.check_recipe(f"{ROOT}/examples/flow/flow.py:Flow", data, settings=settings | {"batch_size": 4})
