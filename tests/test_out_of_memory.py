"""Prediction on a device that has room for only part of the work."""

import numpy as np
import pytest
import torch
from skimage import data

import calotype
from calotype.engine.runtime.memory import TensorCounter
from calotype.media.images import write_image
from calotype.recipes.deblur.shake.restorer import ShakeRestorer
from tests.media.samples import psnr
from tests.runs import ROOT

PHOTO = data.astronaut()[:192, 120:376]
GLYPHS = {character: PHOTO[n : n + 16, :16, 0] for n, character in enumerate("ABCDEFGH")}
FRAMES = np.stack([PHOTO[n : n + 64, 64:128] for n in range(0, 60, 10)])


class Memory(TensorCounter):
    """Holds tensors of at most `room` bytes in all."""

    def __init__(self, room=float("inf")):
        super().__init__()
        self.room = room

    def __torch_dispatch__(self, *call, **options):
        result = super().__torch_dispatch__(*call, **options)
        if self.usage.left > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return result


def stored(recipe):
    return calotype.load(ROOT / f"tests/formats/1/{recipe}.safetensors", device="cpu", precision="fp32")


def sparse_depth(rows=slice(None)):
    depth = np.zeros((96, 640), np.float32)
    depth[::8, rows][:, ::8] = 2
    return depth


def complete(model, depth):
    return 100 * model.predict(np.tile(PHOTO[:96, :128], (1, 5, 1)), depth)


WORK = {
    "deblur": lambda model: model.predict(PHOTO),
    "depth": lambda model: complete(model, sparse_depth()),
    "face": lambda model: np.stack(list(model.draw(count=9))),
    "font": lambda model: np.stack([glyph for _, glyph in model.draw(GLYPHS, GLYPHS, dict.fromkeys(GLYPHS, "ABC"))]),
    "reenact": lambda model: model.predict(FRAMES[0], FRAMES),
}


@pytest.mark.parametrize("recipe", WORK)
def test_it_goes_on_in_smaller_pieces(recipe, caplog, monkeypatch):
    monkeypatch.setattr("calotype.recipes.reenact.inspection.Inspection.report", lambda _: None)  # It runs on the CPU.
    model = stored(recipe)
    WORK[recipe](model)  # Only the first call prepares the weights.
    with Memory() as plenty:
        whole = WORK[recipe](model)
    with Memory(0.9 * plenty.usage.peak):
        assert psnr(WORK[recipe](model), whole) > 45
    assert caplog.text.count("Memory ran out") == 1


def test_the_default_deblur_model_does_too(caplog, monkeypatch):
    model, deconvolve = calotype.load("deblur", device="cpu", precision="fp32"), ShakeRestorer._deconvolve
    shaken = np.mean([data.astronaut()[n : n + 128, n + 130 : n + 330] for n in range(9)], 0).astype(np.uint8)
    whole = model.predict(shaken)

    def in_little_memory(restorer, gamma, image, *rest):
        if image.shape[3] > 180:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return deconvolve(restorer, gamma, image, *rest)

    monkeypatch.setattr(ShakeRestorer, "_deconvolve", in_little_memory)
    assert psnr(model.predict(shaken), whole) > psnr(shaken, whole) + 10
    assert "Memory ran out" in caplog.text


def test_depth_is_not_guessed_for_a_piece_without_readings():
    model, depth = stored("depth"), sparse_depth(slice(100))
    with Memory() as plenty:
        complete(model, depth)
    with Memory(0.9 * plenty.usage.peak), pytest.raises(MemoryError, match="no reading"):
        complete(model, depth)


def test_when_nothing_fits_the_command_says_so(cli, tmp_path):
    write_image(tmp_path / "in.png", PHOTO)
    with Memory(200_000):
        model = ROOT / "tests/formats/1/deblur.safetensors"
        result = cli("predict", "deblur", tmp_path / "in.png", "--model", model, "--out", tmp_path / "out.png")
    assert result.code == 1 and "Out of memory" in result.err
