"""Models by name: the list, and a name, an `hf:` address or a path wherever a model goes."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import EntryPoint

import numpy as np
import pytest
import torch
from PIL import Image

import calotype
from calotype import Commands, NamedFiles, PackagedModel
from calotype.engine.contract import registry
from calotype.engine.contract.catalogue import catalogue
from calotype.engine.storage.load_model import open_model
from tests.runs import ON_CPU, ROOT, assert_same_run
from tests.shared import REFERENCE

STORED = ROOT / "tests/formats/1"
DEFAULT = PackagedModel(name="deblur", about="tests", licence="Apache-2.0", file=STORED / "deblur.safetensors")


def name_models(monkeypatch, recipe, *models):
    monkeypatch.setattr(type(registry.find_commands(recipe)), "models", models)


@pytest.fixture
def photo(tmp_path, monkeypatch):
    """A picture in the working folder, where `deblur` has a tiny default model."""
    monkeypatch.chdir(tmp_path)
    name_models(monkeypatch, "deblur", DEFAULT)
    Image.fromarray(np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)).save("photo.png")
    return "photo.png"


def test_the_list_needs_no_torch_and_asks_no_server(file_server):
    program = (
        "import sys; from calotype.cli import main\n"
        "assert main(['models', '--json']) == 0 and not {'torch', 'numpy'} & sys.modules.keys()"
    )
    listed = json.loads(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout)
    rows = {row["name"]: row for row in listed}
    assert rows["costdcnet"].items() >= {"recipe": "depth", "size": 7_750_137, "licence": "AGPL-3.0"}.items()
    assert rows["fftformer"]["here"] is False and file_server.asked == []


def test_our_own_models_open_and_are_small_and_every_name_is_in_the_manual():
    packaged = [model for _, model in catalogue() if isinstance(model, PackagedModel)]
    assert sum(model.size for model in packaged) <= 30e6
    for model in packaged:
        assert model.file.match("calotype/recipes/*/*.safetensors")  # As pyproject.toml's package data.
        open_model(model.name).build()
    manual = (ROOT / "docs/models.md").read_text("utf-8")
    assert [model.name for _, model in catalogue() if f"| `{model.name}` |" not in manual] == []


def test_a_recipes_default_goes_wherever_a_model_goes(cli, photo, tiny_runs, tmp_path):
    expected = calotype.load(DEFAULT.file).predict(photo)
    assert np.array_equal(calotype.load("deblur").predict(photo), expected)
    assert cli("info", "deblur", "--json").out == cli("info", DEFAULT.file, "--json").out != ""
    (tmp_path / "deblur").mkdir()  # Without --model, no path can stand in for the default.
    assert cli("predict", "deblur", photo, "--out", "sharp.png").code == 0
    assert np.array_equal(Image.open("sharp.png"), expected)
    scoring = "eval", "deblur", "--data", tiny_runs.demo("deblur").data, "--json"
    assert cli(*scoring).out == cli(*scoring, "--model", DEFAULT.file).out != ""


def test_an_existing_path_wins(cli, photo):
    shutil.copy(STORED / "face.safetensors", "deblur")
    assert json.loads(cli("info", "deblur", "--json").out)["recipe"] == "face"


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("info CostDCnet", 1, "Did you mean costdcnet?"),
        ("models costdcnet fftfromer", 1, "Did you mean fftformer?"),
        ("info ./deblur", 1, "./deblur does not exist"),
        ("predict deblur photo.png --out x.png --model costdcnet", 1, "is a depth model, not a deblur one"),
        ("predict deblur photo.png --out x.png --model=", 2, "is empty"),
        ("predict face --out x.png", 2, "no default model. Train one with `calotype train face"),
        ("serve face", 2, "no default model"),
        ("export finder --out x.onnx", 2, "not a model to run by itself"),
        ("info hf:owner", 2, "should be hf:OWNER/REPO"),
        ("info hf:owner/repo/../file", 2, "should be hf:OWNER/REPO"),
        ("info hf:owner/re--po", 2, "cannot be a repository"),
    ],
)
def test_a_wrong_model_is_refused_before_any_download(cli, photo, file_server, monkeypatch, words, code, message):
    name_models(monkeypatch, "face", NamedFiles(name="finder", about="faces", licence="MIT", downloads=()))
    name_models(monkeypatch, "deblur", DEFAULT, replace(DEFAULT, name="fftformer"))
    result = cli(*words.split())
    assert (result.code, result.out, file_server.asked) == (code, "", []) and message in result.err


def test_what_a_model_needs_is_listed_and_fetched_with_it(cli, file_server, monkeypatch):
    finder = NamedFiles(name="finder", about="faces", licence="MIT", downloads=(file_server.publish("a.onnx", b"a"),))
    name_models(monkeypatch, "deblur", replace(DEFAULT, needs=(finder,)))

    def here():
        return {row["name"]: row["here"] for row in json.loads(cli("models", "--json").out)}

    assert here().items() >= {"deblur": False, "finder": False}.items()
    assert cli("models", "deblur").out.splitlines()[1].split()[-3:] == ["yes", "Apache-2.0", "tests"]
    assert here().items() >= {"deblur": True, "finder": True}.items()


class PlugInCommands(Commands):
    models = (
        replace(DEFAULT, name="theirs", file=STORED / "left out of the wheel"),
        replace(DEFAULT, name="costdcnet"),
    )


def test_a_plug_in_names_models_and_a_broken_one_hides_no_others(cli, monkeypatch):
    for name, target in {"plugin": f"{__name__}:PlugInCommands", "broken": "not_installed:Commands"}.items():
        for group in ("recipes", "commands"):
            monkeypatch.setitem(registry._installed(group), name, EntryPoint(name, target, f"calotype.{group}"))
    result = cli("models", "theirs", "--json")
    assert json.loads(result.out)[0].items() >= {"recipe": "plugin", "here": False}.items()
    assert "models of broken are left out" in result.err
    assert "depth and plugin each have a model called costdcnet" in cli("info", "costdcnet").err


def test_a_run_begun_from_a_name_records_it_and_resumes(cli, photo, tiny_runs, tmp_path):
    def train(out, *flags):
        data = tiny_runs.demo("deblur").data
        result = cli(
            "train", "deblur", "--data", data, "--out", out, "--preset", "tiny", "--workers", 0, *ON_CPU, *flags
        )
        assert result.code == 0, result.err
        return tmp_path / out

    by_path = train("by-path", "--init", DEFAULT.file, "--steps", 2)
    run = train("deblur", "--init", "deblur", "--steps", 2)
    for repeated in ([], ["--init", "deblur"]):  # As if killed before a checkpoint, its folder now hiding the name.
        shutil.rmtree(run / "checkpoints")
        (run / "model.safetensors").unlink()
        assert_same_run(train("deblur", *repeated), by_path)
    train("deblur", "--steps", 3)
    assert json.loads((run / "provenance.json").read_text())["init"] == "deblur"
    assert open_model(run).header.origin.startswith("fine-tuned from deblur (")


@pytest.mark.shared
def test_costdcnet_by_name_is_what_convert_makes(cli, file_server, tmp_path):
    released = REFERENCE / "depth/weights"
    for path in released.glob("*.pth"):
        file_server.publish(path.name, path.read_bytes())
    first, second = cli("info", "costdcnet", "--json"), cli("info", "costdcnet", "--json")
    assert "AGPL-3.0" in first.err and second.err == "" and len(file_server.asked) == 3
    assert cli("convert", "depth", released, "--out", tmp_path / "converted.safetensors").code == 0
    assert json.loads(first.out) == json.loads(cli("info", tmp_path / "converted.safetensors", "--json").out)
    named, converted = calotype.load("costdcnet"), calotype.load(tmp_path / "converted.safetensors")
    torch.testing.assert_close(named.state_dict(), converted.state_dict(), rtol=0, atol=0)


def test_a_model_comes_from_the_hub_and_then_from_its_cache(cli, file_server, tmp_path, monkeypatch):
    for name, recipe in {"model.safetensors": "deblur", "older/face.safetensors": "face"}.items():
        content = (STORED / f"{recipe}.safetensors").read_bytes()
        file_server.publish(f"owner/repo/resolve/main/{name}", content)
        file_server.publish(f"owner/repo/resolve/{'0' * 40}/{name}", content)
    from huggingface_hub import constants  # Before the variables change: it reads them once, as it is imported.

    monkeypatch.setenv("HF_ENDPOINT", file_server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub/cache"))
    addresses = ["hf:owner/repo", "hf:owner/repo/older/face.safetensors", "hf:owner/repo/gone.safetensors"]
    program = f"from calotype.cli import main\nfor address in {addresses}: main(['info', address, '--json'])"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert [json.loads(line)["recipe"] for line in result.stdout.splitlines()] == ["deblur", "face"]
    assert f"get {file_server.url}/owner/repo/resolve/main/gone.safetensors by hand" in result.stderr

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub/cache"))
    assert json.loads(cli("info", "hf:owner/repo", "--json").out)["recipe"] == "deblur"
