"""spandrel's architectures and files, in and out."""

import json

import numpy as np
import pytest
import spandrel
import torch
from huggingface_hub import ModelCard

import calotype
from calotype.engine.config.resolve import resolve
from calotype.engine.storage.model_file import encode_model, header_for
from calotype.media.images import Picture, read_picture, write_picture
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.settings import DeblurSettings
from calotype.recipes.deblur.training import Deblur
from calotype.restoration.spandrel_network import SpandrelNetwork
from tests.shared import SHARED


def in_spandrel(path, pixels):
    image = torch.from_numpy(pixels / np.iinfo(pixels.dtype).max).float().permute(2, 0, 1)[None]
    return spandrel.ModelLoader().load_from_file(path)(image)[0].permute(1, 2, 0).numpy()


def deblur_file(path, **network):
    model = DeblurModel(resolve(DeblurSettings, {"network": network, "size": 16}), {})
    path.write_bytes(encode_model(header_for(Deblur, model), model.state_dict()))
    return path


@pytest.mark.parametrize(
    ("name", "scale", "options"),
    [
        ("drunet", 1, {"nc": [4, 4, 4, 4]}),  # A map of noise as a fourth channel, and one image at a time.
        ("RCAN", 2, {"n_resgroups": 1, "n_resblocks": 1, "n_feats": 16}),  # It changes its input.
        ("SAFMN", 3, {"dim": 4, "n_blocks": 1}),  # Sides of multiples of 8.
        ("SwinIR", 1, {"embed_dim": 4, "depths": [2], "num_heads": [1], "window_size": 8, "img_size": 16}),
    ],
)
def test_an_architecture_learns_and_gives_spandrels_picture(name, scale, options):
    torch.manual_seed(0)
    network, images = SpandrelNetwork(name, options, scale), torch.rand(2, 3, 3, 21)
    before = images.clone()
    network(images).sum().backward()
    assert torch.equal(images, before) and any(each.grad is not None for each in network.parameters())
    theirs = spandrel.ModelLoader().load_from_state_dict(network.net.state_dict())
    torch.testing.assert_close(network.eval()(images)[1:].clamp(0, 1), theirs(before[1:]), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Compcat", {}, "Did you mean Compact"),
        ("Compact", {"width": 3}, "It has num_in_ch"),
        ("Compact", {"num_feat": "many"}, "cannot be built"),
        ("Compact", {"num_conv": 1, "upscale": 2}, "enlarges 2 times, but the scale is 1"),
        ("DnCNN", {"nb": 4, "in_nc": 4, "out_nc": 4}, "4 channels"),
        ("GFPGAN", {"decoder_load_path": "x.pth"}, "no option decoder_load_path"),
    ],
)
def test_a_network_that_cannot_work_is_refused(name, options, message):
    with pytest.raises(calotype.CalotypeError, match=message):
        SpandrelNetwork(name, options, 1)


def test_bfloat16_leaves_the_image_more_than_8_bits(spandrel_file):
    ramp = np.linspace(50_000, 51_000, 3 * 8 * 40).reshape(8, 40, 3).astype(np.uint16)
    exact, half = (calotype.load(spandrel_file(2), precision=each).predict(ramp) for each in ("fp32", "bf16"))
    assert 0 < np.abs(half.astype(int) - exact).mean() < 64
    assert len(np.unique(half)) > 500


@pytest.mark.parametrize("scale", [1, 4])
def test_predict_takes_a_file_with_tiles_and_16_bits(cli, spandrel_file, noise, tmp_path, scale):
    file, pixels = spandrel_file(scale), noise(9, 150, 3, dtype=np.uint16)
    write_picture(tmp_path / "in.png", Picture(pixels))
    words = "--model", file, "--out", tmp_path / "out.png", "--tile", 32, "--precision", "fp32"
    assert cli("predict", "deblur", tmp_path / "in.png", *words).code == 0
    result = read_picture(tmp_path / "out.png").pixels
    np.testing.assert_allclose(result / 65535, in_spandrel(file, pixels), atol=2e-5)
    assert np.abs(calotype.load(file, precision="fp32").predict(pixels).astype(int) - result).max() <= 1


def test_a_grey_network_runs_on_each_channel(spandrel_file, noise):
    file, pixels = spandrel_file(2, channels=1), noise(5, 6, 3)
    model = calotype.load(file, precision="fp32")
    green = model.predict(pixels[..., 1])
    assert green.shape == (10, 12) and np.array_equal(model.predict(pixels)[..., 1], green)
    np.testing.assert_allclose(green / 255, in_spandrel(file, pixels[..., 1:2])[..., 0], atol=0.51 / 255)


@pytest.mark.shared
def test_the_published_dncnn_is_scored_and_converted(cli, tmp_path):
    from skimage.data import camera

    clean, file = camera()[100:148, 200:248], SHARED / "weights/dncnn_25.pth"
    noisy = (clean + np.random.default_rng(0).normal(0, 25, clean.shape)).clip(0, 255).astype(np.uint8)
    calotype.write_image(tmp_path / "blur/a.png", noisy)
    calotype.write_image(tmp_path / "sharp/a.png", clean)
    result = json.loads(cli("eval", "deblur", "--model", file, "--data", tmp_path, "--json").out)
    assert result["scores"]["psnr"] > result["baselines"]["input"]["psnr"] + 5
    assert cli("convert", "deblur", file, "--out", tmp_path / "ours.safetensors").code == 0
    assert np.array_equal(
        calotype.load(tmp_path / "ours.safetensors").predict(noisy), calotype.load(file).predict(noisy)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"params": print}, "could run code"),
        ({"weight": torch.ones(1)}, "nor a network that spandrel knows"),
        ({"body.0.weight": torch.ones(1), "body.1.weight": torch.ones(1)}, "not a whole one"),
        (
            {"body.0.weight": torch.ones(2000, 3, 1, 1), "body.1.weight": torch.ones(1), "body.8.bias": torch.ones(3)},
            "far larger",
        ),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "model.pth")
    with pytest.raises(calotype.CalotypeError, match=message):
        calotype.load(tmp_path / "model.pth")


@pytest.fixture(scope="module")
def nafnet(tmp_path_factory):
    network = {"kind": "nafnet", "encoder_blocks": [1, 1], "decoder_blocks": [1, 1]}
    settings = {"network": network, "loss.terms": "1*L1", "generator.lr": 0.05, "steps": 3, "workers": 0}
    data, out = tmp_path_factory.mktemp("photos"), tmp_path_factory.mktemp("nafnet")
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(4, 24, 24, 3), dtype=np.uint8)):
        calotype.write_image(data / f"{index}.png", pixels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("calotype.engine.reporting.report.draw_chart", lambda *_: b"")
        return calotype.train("deblur", data, out, preset="tiny", settings=settings, device="cpu", precision="fp32")


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
def test_a_nafnet_trained_here_gives_the_same_picture_in_spandrel(cli, nafnet, noise, tmp_path, suffix):
    file = tmp_path / f"nafnet{suffix}"
    assert "--no-local-pooling" in cli("export", nafnet, "--out", file).out

    def difference(pixels, *flags):
        write_picture(tmp_path / "in.png", Picture(pixels))
        words = "--model", nafnet, "--out", tmp_path / "out.png", "--overwrite", "--precision", "fp32"
        assert cli("predict", "deblur", tmp_path / "in.png", *words, *flags).code == 0
        return np.abs(read_picture(tmp_path / "out.png").pixels / 65535 - in_spandrel(file, pixels)).max()

    large = np.sort(noise(61, 47, 3, dtype=np.uint16), 0)
    assert difference(large[:24, :20]) < 2e-5  # Within the window, local pooling is global.
    assert difference(large, "--no-local-pooling") < 2e-5 < 1e-3 < difference(large)


def test_a_folder_for_the_hub(cli, nafnet, noise, tmp_path):
    out, pixels = tmp_path / "my-nafnet", noise(8, 8, 3)
    assert cli("export", nafnet, "--out", out).code == 0
    card = ModelCard.load(out / "README.md")
    assert (card.data.library_name, card.data.pipeline_tag) == ("calotype", "image-to-image")
    assert "# my-nafnet" in card.text and "| psnr |" in card.text and "spandrel.safetensors" in card.text
    assert np.array_equal(calotype.load(out).predict(pixels), calotype.load(nafnet).predict(pixels))
    assert spandrel.ModelLoader().load_from_file(out / "spandrel.safetensors").architecture.name == "NAFNet"
    unet = deblur_file(tmp_path / "unet.safetensors", kind="unet", width=4, blocks=1)
    assert "already exists" in cli("export", unet, "--out", out).err
    assert "run folder" in cli("export", unet, "--out", nafnet, "--overwrite").err
    assert cli("export", unet, "--out", out, "--overwrite").code == 0
    assert sorted(path.name for path in out.iterdir()) == ["README.md", "model.safetensors"]


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"kind": "unet", "width": 4, "blocks": 1}, "none of spandrel's"),
        ({"architecture": "Compact", "options": {"num_conv": 1, "act_type": "relu"}}, "cannot open"),
        ({"architecture": "SPAN", "options": {"feature_channels": 4, "img_range": 1.0}}, "another picture"),
    ],
)
def test_what_spandrel_would_get_wrong_is_not_written(cli, tmp_path, network, message):
    model = deblur_file(tmp_path / "model.safetensors", **{"kind": "spandrel"} | network)
    result = cli("export", model, "--out", tmp_path / "out.pth")
    assert result.code == 1 and message in result.err and not (tmp_path / "out.pth").exists()
