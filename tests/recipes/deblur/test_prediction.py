import platform

import numpy as np
import pytest
import torch
from PIL import Image

from calotype.engine.config.resolve import resolve
from calotype.errors import UsageError
from calotype.recipes.deblur import prediction
from calotype.recipes.deblur.settings import PRESETS, DeblurSettings
from calotype.restoration import tiling

NETWORKS = ["published", "single", "unet", "nafnet", "fftformer"]


def restored(model, levels, **options):
    return 255 * model.make_restorer(**options).images(levels / 255)


@pytest.mark.parametrize("network", NETWORKS)
def test_any_size_comes_back_the_same_size(random_model, noise, network):
    model = random_model(network)
    for shape in [(1, 1, 3), (5, 7, 3), (9, 101, 3)]:
        assert model.predict(noise(*shape), ensemble=True).shape == shape


@pytest.mark.parametrize("network", ["published", "single", "unet"])
@pytest.mark.parametrize("shape", [(9, 203), (203, 9)])
def test_tiles_are_exact_when_the_halo_covers_the_reach(random_model, noise, network, shape):
    model, images = random_model(network, precision="fp64"), torch.from_numpy(noise(1, 3, *shape)).double()
    torch.testing.assert_close(restored(model, images, tile=30), restored(model, images), atol=1e-11, rtol=0)


def test_tiles_are_chosen_when_memory_is_short(random_model, noise, monkeypatch):
    model, image, seen = random_model("unet"), noise(200, 300, 3), []
    model.generator.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0].numel()))
    whole = model.predict(image)
    monkeypatch.setattr(tiling, "affordable_pixels", lambda *_: 160**2)
    assert np.abs(model.predict(image).astype(int) - whole).max() <= 1
    assert seen[0] == 200 * 300 and max(seen[1:]) <= 160**2


def test_a_tile_needs_a_side(random_model, noise):
    with pytest.raises(UsageError, match="cannot be 0"):
        random_model("unet").predict(noise(8, 8, 3), tile=0)


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_identity_network_changes_no_bit(noise, channels, dtype):
    model = prediction.DeblurModel(resolve(DeblurSettings, PRESETS["demo"]), {})
    image = noise(9, 11, *channels, dtype=dtype) | 1
    result = model.predict(image)
    assert result.dtype == dtype and np.array_equal(result, image)


def test_types_agree(random_model, noise):
    model, image = random_model("unet"), noise(12, 18, 3)
    expected = model.predict(image)
    assert not np.array_equal(expected, image)
    assert np.array_equal(model.predict(Image.fromarray(image)), expected)
    assert np.array_equal(model.predict(image[::-1].copy()[::-1]), expected)
    np.testing.assert_allclose(model.predict(image * np.uint16(257)) / 257, expected, atol=0.51)
    np.testing.assert_allclose(model.predict(image / 255) * 255, expected, atol=0.51)


def test_colour_under_clear_pixels_never_shows(random_model, noise):
    model, image = random_model("unet"), noise(12, 12, 4) | 1
    image[:, 6:, 3] = 0
    other = image.copy()
    other[:, 6:, :3] = 0
    result = model.predict(Image.fromarray(image))
    assert result.mode == "RGBA" and np.array_equal(result.getchannel("A"), image[..., 3])
    assert np.array_equal(result, model.predict(other))


def test_grey_gets_no_tint(random_model, noise):
    result = random_model("unet").predict(noise(8, 8, 1).repeat(3, 2))
    assert not np.ptp(result, axis=2).any()


@pytest.mark.parametrize("network", ["unet", "nafnet"])
def test_bfloat16_keeps_the_image_in_float32(random_model, noise, network):
    images = torch.from_numpy(noise(1, 3, 16, 16)).float()
    result = restored(random_model(network, precision="bf16"), images)
    assert 0 < (result - restored(random_model(network), images)).abs().mean() < 0.5
    assert not torch.equal(result, result.bfloat16().float())


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="int8 needs an x86 processor")
@pytest.mark.parametrize("network", ["published", "unet"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_int8_stays_close_and_survives_a_flat_image(random_model, noise, network, precision):
    exact, quantized = random_model(network), random_model(network, precision=precision)
    quantized.quantize()
    textured = torch.from_numpy(noise(2, 3, 20, 24)).float()
    assert 0 < (restored(quantized, textured) - restored(exact, textured)).abs().mean() < 0.5
    flat = torch.full_like(textured, 127.5)
    torch.testing.assert_close(restored(quantized, flat), restored(exact, flat), atol=0.05, rtol=0)


def test_int8_is_refused_for_nafnet(random_model):
    with pytest.raises(UsageError, match="unet networks only"):
        random_model("nafnet").quantize()
