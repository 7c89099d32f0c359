import shutil

import numpy as np
import pytest
import torch

from calotype.errors import CalotypeError
from calotype.recipes.deblur.convert import read_original
from tests.shared import REFERENCE

RUN = REFERENCE / "deblur/tiny"


@pytest.fixture
def generator():
    return torch.load(RUN / "models/model-2.pt")["G"]


@pytest.mark.shared
@pytest.mark.parametrize("source", [".", "models", "models/model-2.pt"])
def test_a_run_or_its_file(source):
    cases = np.load(REFERENCE / "deblur/cases.npz")
    converted = read_original(RUN / source, {})
    network = converted.model.settings.network
    assert (network.scales, network.blocks, network.width, network.kernel_size) == (3, 2, 8, 5)
    assert np.mean(converted.model.predict(cases["odd"]) == cases["odd_tiny_png"]) >= 0.995


@pytest.mark.shared
def test_the_latest_epoch_is_chosen_by_number(tmp_path):
    shutil.copy(RUN / "models/model-2.pt", tmp_path / "model-1000.pt")
    (tmp_path / "model-990.pt").touch()
    assert read_original(tmp_path, {}).origin.endswith("model-1000.pt")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/model-1.pt").touch()
    with pytest.raises(CalotypeError, match="several runs"):
        read_original(tmp_path, {})


@pytest.mark.shared
def test_no_tensor_may_be_missing(tmp_path, generator):
    for lost in list(generator)[::3]:
        torch.save({"G": {name: generator[name] for name in generator if name != lost}}, tmp_path / "cut.pt")
        with pytest.raises(CalotypeError, match=r"cut\.pt"):
            read_original(tmp_path / "cut.pt", {})


@pytest.mark.parametrize(
    "content",
    [
        {"D": {"dense.weight": torch.ones(1)}},
        {"G": {}},
        {"G": {"body_models.0.body.0.weight": torch.ones(3)}},
        {"G": {"body_models.0.body.0.weight": torch.ones(999, 6, 1, 1)}},
        {"params": {"intro.weight": torch.ones(8, 3, 3, 3)}},
    ],
)
def test_other_files_are_refused_by_name(tmp_path, content):
    torch.save(content, tmp_path / "other.pt")
    with pytest.raises(CalotypeError, match=r"other\.pt"):
        read_original(tmp_path / "other.pt", {})


def test_a_folder_without_weights(tmp_path):
    with pytest.raises(CalotypeError, match="no models/model-N"):
        read_original(tmp_path, {})


def test_nafnet_equals_spandrel_inside_the_pooling_window(tmp_path):
    from spandrel.architectures.NAFNet import NAFNet

    torch.manual_seed(0)
    published = NAFNet(width=6, enc_blk_nums=[1, 3], middle_blk_num=2, dec_blk_nums=[2, 1]).requires_grad_(False)
    for parameter in published.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    torch.save({"params": published.state_dict()}, tmp_path / "NAFNet.pth")
    model, images = read_original(tmp_path / "NAFNet.pth", {}).model.eval(), torch.rand(1, 3, 16, 24)
    torch.testing.assert_close(model.make_restorer().images(images), published(images))


def test_fftformer_equals_spandrel(tmp_path):
    from spandrel.architectures.FFTformer import FFTformer

    torch.manual_seed(0)
    published = FFTformer(dim=4, num_blocks=[1, 2, 3], num_refinement_blocks=2).requires_grad_(False)
    torch.save(published.state_dict(), tmp_path / "fftformer_GoPro.pth")
    model, images = read_original(tmp_path / "fftformer_GoPro.pth", {}).model.eval(), torch.rand(1, 3, 32, 64)
    torch.testing.assert_close(model.make_restorer().images(images), published(images))
