import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter
from skimage.transform import pyramid_gaussian
from torch.nn import functional

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.engine.training.saved_weights import SavedWeights
from calotype.errors import UsageError
from calotype.nn.perceptual import PerceptualLoss
from calotype.recipes.deblur.data import Pair
from calotype.recipes.deblur.filters import pyramid, unsharp_mask
from calotype.recipes.deblur.networks.discriminator import Discriminator
from calotype.recipes.deblur.networks.nafnet_block import LocalMean
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.settings import PRESETS, DeblurSettings
from calotype.recipes.deblur.training import Deblur, negative_psnr


@pytest.mark.parametrize("shape", [(4, 4), (8, 20)])
def test_pyramid_equals_scikit_image_even_inside_its_border(noise, shape):
    image = noise(*shape, 3).astype(float)
    expected = pyramid_gaussian(image, 2, channel_axis=2, preserve_range=True)
    for ours, theirs in zip(pyramid(torch.tensor(image).permute(2, 0, 1)[None], 3), expected, strict=True):
        np.testing.assert_allclose(ours[0].permute(1, 2, 0), theirs, atol=1e-9)


def test_unsharp_mask(noise):
    image = noise(1, 3, 9, 40).astype(float)
    expected = image + 0.25 * (image - gaussian_filter(image, (0, 0, 5, 5)))
    np.testing.assert_allclose(unsharp_mask(torch.tensor(image), 5, 0.25), expected, atol=1e-9)


@pytest.mark.parametrize(("window", "height", "width"), [(4, 9, 6), (5, 3, 11), (12, 7, 8), (1, 2, 3)])
def test_local_mean_is_a_box_filter_with_its_edges_repeated(window, height, width):
    features = torch.rand(2, 3, height, width, generator=torch.Generator().manual_seed(0))
    rows, columns = min(window, height), min(window, width)
    padding = ((columns - 1) // 2, columns // 2, (rows - 1) // 2, rows // 2)
    expected = functional.pad(functional.avg_pool2d(features, (rows, columns), 1), padding, mode="replicate")
    torch.testing.assert_close(LocalMean(window).eval()(features), expected)
    torch.testing.assert_close(LocalMean(window)(features), functional.adaptive_avg_pool2d(features, 1))


@pytest.mark.parametrize("shape", [(2, 3, 40, 72), (1, 3, 12, 40), (1, 3, 16, 16)])
def test_nafnet_gives_the_same_in_strips_and_as_spandrels(random_model, shape, monkeypatch):
    from spandrel.architectures.NAFNet import NAFNet

    monkeypatch.setattr("calotype.recipes.deblur.networks.nafnet_block._STRIP_NUMBERS", 1)
    monkeypatch.setattr("calotype.recipes.deblur.networks.nafnet_block._PIXELS_PER_THREAD", 1)
    model, images = random_model("nafnet"), torch.rand(shape)
    ours, network = model.generator.net.eval(), model.settings.network
    with torch.no_grad():
        in_strips = ours(images)
    torch.testing.assert_close(in_strips, ours(images), atol=1e-4, rtol=1e-4)

    counts = {"enc_blk_nums": network.encoder_blocks, "dec_blk_nums": network.decoder_blocks}
    theirs = NAFNet(width=network.width, middle_blk_num=network.middle_blocks, **counts)
    assert list(theirs.state_dict()) == list(ours.state_dict())  # Stored optimisers rely on the order.
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours.train()(images), theirs(images), atol=1e-4, rtol=1e-4)


def test_nafnet_preset_is_the_published_network_with_its_window():
    with torch.device("meta"):
        model = DeblurModel(resolve(DeblurSettings, PRESETS["nafnet"]), {})
    assert round(sum(tensor.numel() for tensor in model.parameters()) / 1e6, 1) == 17.1
    assert {part.window for part in model.modules() if isinstance(part, LocalMean)} == {384, 192, 96, 48, 24}


def test_unet_starts_as_the_identity(noise):
    image = noise(21, 30, 3)
    assert np.array_equal(DeblurModel(resolve(DeblurSettings, PRESETS["small"]), {}).predict(image), image)


@pytest.mark.parametrize(("side", "logits"), [(16, 1), (192, 1), (448, 1), (452, 2)])
def test_discriminator_takes_any_patch(side, logits):
    assert Discriminator(NetworkSettings(width=2))(torch.ones(1, 3, side, side)).shape == (
        1,
        1,
        logits,
        logits,
    )


def test_psnr_loss():
    target = torch.zeros(2, 3, 4, 4)
    output = target + torch.tensor([25.5, 0])[:, None, None, None]
    assert negative_psnr(output, target).tolist() == pytest.approx([-20, -80], abs=1e-3)


def test_a_patch_off_the_stride_is_refused():
    with pytest.raises(UsageError, match="multiple of 4"):
        resolve(DeblurSettings, {"size": 50})


def test_unet_follows_brightness_and_contrast(random_model, noise):
    model, images = random_model("unet", precision="fp64"), torch.from_numpy(noise(1, 3, 12, 12)).double()
    torch.testing.assert_close(model(images / 765 + 0.2), model(images / 255) / 3 + 0.2)


def test_the_perceptual_term_is_weighted_and_its_backbone_is_not_trained(tmp_path):
    path = tmp_path / "test_resnet.safetensors"
    save_file(timm.create_model("test_resnet").state_dict(), path)
    settings = resolve(DeblurSettings, PRESETS["tiny"], {"loss": {"terms": "L1+3*Perceptual", "backbone": str(path)}})
    recipe, batch = Deblur(DeblurModel(settings, {})), Pair(*(255 * torch.rand(2, 2, 16, 16, 3)))
    blurred, sharp = (each.permute(0, 3, 1, 2) / 255 for each in batch)
    expected = 3 * PerceptualLoss(str(path))(recipe.model(blurred), sharp)
    report = Updater(recipe, Runtime()).update([batch], 1)
    assert report.losses["generator/perceptual"] == pytest.approx(expected.item(), rel=1e-4)
    assert not any(name.startswith("perceptual") for name in SavedWeights(recipe).current())
