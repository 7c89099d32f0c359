"""examples/super_resolution: a 4x GAN on one of spandrel's networks."""

import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import calotype
from tests.runs import ROOT

FILE = ROOT / "examples/super_resolution/super_resolution.py"
RECIPE = f"{FILE}:SuperResolution"


@pytest.fixture
def photos(tmp_path, noise):
    for index in range(5):
        calotype.write_image(tmp_path / f"photos/{index}.png", noise(9, 11, 3).repeat(4, 0).repeat(4, 1))
    return tmp_path / "photos"


@pytest.fixture
def quick(tmp_path):
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "test_resnet.safetensors")
    loss = {"l1_only_steps": 1, "critic_width": 2, "backbone": str(tmp_path / "test_resnet.safetensors")}
    return {"network.options": {"num_feat": 4, "num_conv": 1}, "loss": loss, "size": 16, "batch_size": 4, "workers": 0}


def test_it_keeps_the_engines_promises(photos, quick):
    calotype.check_recipe(RECIPE, photos, settings=quick)


def test_it_starts_from_a_published_file_and_goes_back_to_one(cli, photos, quick, spandrel_file, tmp_path):
    def scores(recipe, model):
        return json.loads(cli("eval", recipe, "--model", model, "--data", photos, "--json").out)["scores"]

    published, exported = spandrel_file(2), tmp_path / "exported.pth"
    run = calotype.train(RECIPE, photos, tmp_path / "run", init=published, settings=quick | {"steps": 2})
    assert cli("export", run, "--recipe", RECIPE, "--out", exported).code == 0
    trained = scores(RECIPE, run)
    assert trained == scores(RECIPE, exported) == scores("deblur", exported)
    assert 0 < abs(trained["psnr_y"] - scores(RECIPE, published)["psnr_y"]) < 0.5
    words = photos / "0.png", "--model", run, "--out", tmp_path / "large.png", "--ensemble"
    assert cli("predict", RECIPE, *words).code == 0
    assert np.shape(calotype.read_rgb(tmp_path / "large.png")) == (72, 88, 3)
