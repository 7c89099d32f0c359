import argparse
import json

import pytest
import torch

import calotype
from calotype.errors import CalotypeError
from calotype.media.video import VideoWriter
from calotype.recipes.reenact.training import Reenact
from tests.shared import REFERENCE

pytestmark = pytest.mark.shared


@pytest.fixture(scope="module")
def narrow():
    """The original's generator at 128 px, with every width divided by 16."""
    torch.manual_seed(0)
    tensors = {}
    for name, entry in json.loads((REFERENCE / "reenact/weights.json").read_text()).items():
        if name.startswith("gen."):
            shape = [side // 16 if side >= 128 else side for side in entry.get("shape", (4, 4))]
            tensors[name.removeprefix("gen.")] = torch.randn(shape)
    return tensors


def test_a_checkpoint_gives_its_sizes_its_step_and_unswapped_branches(narrow, tmp_path):
    wrapped = {f"module.{name}": tensor for name, tensor in narrow.items()}
    torch.save({"gen": wrapped, "dis": {}, "args": argparse.Namespace(size=128)}, tmp_path / "003000.pt")
    converted = Reenact.convert(tmp_path / "003000.pt", {})
    settings, networks = converted.model.settings, converted.model.generator
    assert (settings.size, settings.network.width, settings.network.motion, converted.step) == (128, 32, 20, 3000)
    assert torch.equal(networks.expression.constant, narrow["dec_pose.input.input"])
    assert torch.equal(networks.pose.offset[0].weight, narrow["mlp_exp.0.weight"])
    assert "non-commercial" in converted.licence


def test_lias_warm_start_trains_but_never_predicts(narrow, tmp_path, cli, faces):
    lia = {name.replace("mlp.", "enc.fc."): t for name, t in narrow.items() if name.startswith(("enc.", "mlp."))}
    lia |= {"dec.direction.weight": narrow["dir.weight"], "dec.input.input": torch.zeros(1, 32, 4, 4)}
    torch.save({"gen": lia}, tmp_path / "vox.pt")
    model = tmp_path / "lia.safetensors"
    assert cli("convert", "reenact", tmp_path / "vox.pt", "--out", model).code == 0
    with pytest.raises(CalotypeError, match="decoders are untrained"):
        calotype.load(model)

    with VideoWriter(tmp_path / "data/clip.mp4") as video:
        for frame in faces(2):
            video.write(frame)
    changes = {"steps": 1, "batch_size": 1, "validate_every": None, "preview_every": None, "workers": 0}
    changes |= {"loss": {"backbone": None, "adversarial": 0, "identity": 0}, "generator.lr": 1e-6}
    calotype.train(
        "reenact", data=tmp_path / "data", out=tmp_path / "run", preset="paper", settings=changes, init=model
    )
    trained = calotype.load(tmp_path / "run").generator.encoder.trunk[0].bias
    torch.testing.assert_close(trained, narrow["enc.net_app.convs.0.1.bias"].flatten(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("dec_exp.convs.3.conv.weight"), "1 missing"),
        (lambda tensors: tensors.update({"extra.weight": torch.zeros(1)}), "1 unexpected"),
        (lambda tensors: tensors.update({"mlp.0.weight": torch.zeros(2, 2)}), "1 of another shape"),
        (lambda tensors: tensors.pop("dir.weight"), "neither DPE's generator nor LIA's"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(narrow, tmp_path, change, message):
    tensors = dict(narrow)
    change(tensors)
    torch.save({"gen": tensors}, tmp_path / "dpe.pt")
    with pytest.raises(CalotypeError, match=message):
        Reenact.convert(tmp_path / "dpe.pt", {})
