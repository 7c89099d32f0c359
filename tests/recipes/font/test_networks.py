import numpy as np
import onnxruntime
import pytest
import torch
from skimage.measure import label

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.errors import UsageError
from calotype.recipes.font.data import Sample
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.networks.layers import Convolution
from calotype.recipes.font.networks.skeleton import Thinning, find_skeleton, render
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.settings import PRESETS, FontSettings
from calotype.recipes.font.training import Font


@pytest.fixture(scope="module")
def letters(fonts):
    glyphs = open_glyphs(fonts / "DejaVuSans.ttf").read("B8i.%W", 64, {})
    return torch.from_numpy(np.stack([glyph.pixels for glyph in glyphs.values()]))


@pytest.mark.parametrize("resample", ["down", "up"])
def test_merged_resampling_equals_plain(resample):
    layer, x = Convolution(3, 4, resample=resample).double(), torch.randn(2, 3, 6, 6).double()
    merged = layer(x)
    layer.merged = False
    torch.testing.assert_close(merged, layer(x))


def test_thinning_keeps_every_piece_and_hole(letters):
    ink = 1 - letters[:, None] / 255
    for whole, thin in zip((ink > 0.35).numpy()[:, 0], Thinning()(ink).numpy()[:, 0], strict=True):
        assert label(thin).max() == label(whole).max()
        assert label(1 - thin, connectivity=1).max() == label(~whole, connectivity=1).max()
        assert not (thin[1:, 1:] & thin[:-1, 1:] & thin[1:, :-1] & thin[:-1, :-1]).any()


def test_smoothing_takes_out_wobble_and_keeps_length():
    ink = torch.zeros(1, 1, 64, 64)
    ink[..., 30:33, 10:54] = 1
    skeleton = find_skeleton(ink, Thinning()(ink))
    wobbling = skeleton.points + torch.tensor([0, 0.5]) * torch.cos(torch.pi * (skeleton.points[..., :1] + 0.5))
    smooth, points = (each[skeleton.is_real > 0] for each in (skeleton.smoother @ wobbling, skeleton.points))
    assert (smooth[:, 1] - points[:, 1]).abs().median() < 0.05
    assert smooth[:, 0].max() > points[:, 0].max() - 0.4


@pytest.mark.parametrize("spacing", [0.3, 1.0, 1.8])
@pytest.mark.parametrize("size", [64, 128])
def test_a_stroke_is_as_wide_however_its_points_are_spaced(spacing, size):
    x = torch.arange(-20, 20, spacing)
    ink = render(torch.stack([x, 0 * x], 1)[None], torch.full((1, len(x)), 2.0), torch.ones(1, len(x)), size)
    widths = ink[0, 0, :, size // 4 : 3 * size // 4].sum(0) * 64 / size
    np.testing.assert_allclose(widths, 4, atol=0.15)


def test_strokes_do_not_depend_on_the_rest_of_the_batch(model, letters):
    content = torch.cat([letters, torch.full_like(letters[:1], 255)])[:, None] / 255
    references = (letters[:3] / 255).expand(len(content), -1, -1, -1)
    together = model(content, references)
    torch.testing.assert_close(together[2:3], model(content[2:3], references[:1]), atol=1e-3, rtol=0)
    assert (together[-1] == 1).all()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    "changes",
    [
        {"network.decoder.norm": "batch", "network.decoder.activation": "leaky_relu", "network.signed": False},
        {"network.content_sigmoid": True, "discriminator.spectral_norm": False, "discriminator.scale_residuals": True},
        {"network.kind": "strokes", "loss": PRESETS["small"]["loss"] | {"adversarial": 1.0}},
    ],
)
def test_every_choice_trains_and_draws_in_float32(letters, changes, precision):
    settings = resolve(FontSettings, PRESETS["tiny"], changes, {"size": 32, "batch_size": 2})
    recipe = Font(FontModel(settings, {"fonts": ["a"], "characters": 1}))
    small, zeros = letters[:, ::2, ::2], torch.zeros(2, dtype=torch.long)
    batch = Sample(small[:2], small.unflatten(0, (2, 3)), small[2:4], zeros, zeros)
    report = Updater(recipe, Runtime(precision=precision)).update([batch], step=1)
    assert not report.skipped and report.gradient_norms["generator"] > 0
    with recipe.model.inference():
        drawn = recipe.model(batch.content[:, None] / 255, batch.references / 255)
    assert (drawn.dtype, drawn.shape) == (torch.float32, (2, 1, 32, 32))


@pytest.mark.parametrize(("changes", "key"), [({"size": 100}, "size"), ({"network.heads": 7}, "heads")])
def test_impossible_shapes_are_refused(changes, key):
    with pytest.raises(UsageError, match=key):
        resolve(FontSettings, changes)


def test_strokes_export_to_onnx(cli, model_file, model, letters, tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.recipes.font.networks.skeleton._THINNING_PASSES", 2)  # Each pass is slow to export.
    assert cli("export", model_file, "--out", tmp_path / "font.onnx").code == 0
    inputs = {"content": letters.numpy(), "references": letters[:2].numpy(), "mapping": np.tile([0, 1], (6, 1))}
    (drawn,) = onnxruntime.InferenceSession(tmp_path / "font.onnx").run(None, inputs)
    expected = model(letters[:, None] / 255, (letters[:2] / 255).expand(6, -1, -1, -1))
    np.testing.assert_allclose(drawn, expected[:, 0], atol=4e-3)
