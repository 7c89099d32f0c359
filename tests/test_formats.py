"""What a release stored opens in every later one. The files under formats/ are never remade once released."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import calotype
from calotype.engine.contract.registry import recipe_names
from calotype.engine.storage.model_file import encode_model, read_model
from tests.engine import toys
from tests.runs import ON_CPU, metrics, saved_steps, tensors

VERSION_1 = Path(__file__).parent / "formats/1"


@pytest.mark.parametrize("recipe", [path.stem for path in sorted(VERSION_1.glob("*.safetensors"))])
def test_a_version_1_model_opens_and_scores_as_it_did(recipe, tiny_runs, cli):
    model, data = VERSION_1 / f"{recipe}.safetensors", tiny_runs.demo(recipe).data
    assert json.loads(cli("info", model, "--json").out)["format_version"] == 1
    scores = json.loads(cli("eval", recipe, "--model", model, "--data", data, "--json", *ON_CPU).out)["scores"]
    name, expected = json.loads((VERSION_1 / "scores.json").read_text())[recipe]
    assert scores[name] == pytest.approx(expected, rel=0.01)


def test_each_recipe_has_a_stored_model():
    assert {path.stem for path in VERSION_1.parent.glob("*/*.safetensors")} == set(recipe_names())


@pytest.fixture
def resume(tiny_runs, cli, tmp_path):
    run = shutil.copytree(VERSION_1 / "run", tmp_path / "run")
    return run, lambda *flags: cli(
        "train", "deblur", "--data", tiny_runs.demo("deblur").data, "--out", run, *ON_CPU, *flags
    )


def test_a_version_1_run_resumes_to_the_weights_that_it_reached(resume):
    run, train = resume
    assert train("--from-step", 2).code == 0
    torch.testing.assert_close(tensors(run), tensors(VERSION_1 / "run"), rtol=1e-2, atol=1e-3)
    assert train("--steps", 6).code == 0
    assert saved_steps(run) == [2, 4, 6] and [line["step"] for line in metrics(run)] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("file", ["provenance.json", "checkpoints/step-4/manifest.json"])
def test_a_run_from_a_newer_format_is_refused_and_left_alone(resume, file):
    run, train = resume
    (run / file).write_text(json.dumps(json.loads((run / file).read_text()) | {"format_version": 2}))
    result = train("--steps", 6)
    assert result.code == 1 and "newer calotype" in result.err and saved_steps(run) == [2, 4]


def test_a_recipe_migrates_its_own_older_files(tmp_path):
    run = calotype.train(toys.Renamed, tmp_path, tmp_path / "run", settings={"steps": 1, "network.width": 5})
    header, weights = read_model(run / "model.safetensors")
    header.recipe_version, header.settings["network"] = 1, {"channels": 5}
    (tmp_path / "old.safetensors").write_bytes(encode_model(header, weights))
    assert calotype.load(tmp_path / "old.safetensors", recipe=toys.Renamed).settings.network.width == 5
