"""An ImageRecipe that enlarges."""

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio
from torch.nn import functional

import calotype
from calotype.engine.step.evaluation import score
from calotype.media.images import Picture, read_picture, write_picture
from calotype.media.images.tags import Tags
from calotype.media.video import VideoReader, VideoWriter
from calotype.restoration import tiling


class Nearest(calotype.ImageModel):
    stride = 4

    def forward(self, images):
        assert images.shape[2] % 4 == images.shape[3] % 4 == 0
        return functional.interpolate(images, scale_factor=3)


@pytest.fixture
def model():
    return Nearest(calotype.ImageSettings(scale=3, size=12), {})


def tripled(pixels):
    return pixels.repeat(3, 0).repeat(3, 1)


@pytest.mark.parametrize("options", [{}, {"tile": 8}, {"ensemble": True}])
@pytest.mark.parametrize("shape", [(1, 1), (7, 90)])
def test_padding_tiles_and_the_ensemble_follow_the_scale(model, noise, shape, options):
    image = noise(*shape, 3)
    assert np.array_equal(model.predict(image, **options), tripled(image))


def test_it_is_tiled_when_memory_is_short(model, noise, monkeypatch):
    image, seen = noise(200, 200, 3), []
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0].numel()))
    monkeypatch.setattr(tiling, "affordable_pixels", lambda *_: 120**2)
    assert np.array_equal(model.predict(image), tripled(image))
    assert max(seen) <= 120**2


def test_a_file_keeps_its_16_bits_alpha_and_printed_size(model, noise, tmp_path):
    pixels, alpha = noise(6, 8, 3, dtype=np.uint16), np.full((6, 8), 65535, np.uint16)
    alpha[:, 4:] = 30000
    write_picture(tmp_path / "in.tif", Picture(pixels, alpha, tags=Tags(dpi=(100, 100))))
    model.predict_files([tmp_path / "in.tif"], tmp_path / "out.tif", overwrite=False)
    result = read_picture(tmp_path / "out.tif")
    assert np.array_equal(result.pixels, tripled(pixels))
    assert (result.alpha[:, :6] == 65535).all() and (result.alpha[:, 18:] == 30000).all()
    assert result.tags.dpi == (300, 300)


def test_video(model, noise, tmp_path):
    frames = noise(3, 6, 8, 3)
    with VideoWriter(tmp_path / "in.mkv") as video:
        for frame in frames:
            video.write(frame)
    model.predict_files([tmp_path / "in.mkv"], tmp_path / "out.mkv", overwrite=False)
    with VideoReader(tmp_path / "out.mkv") as reader:
        assert np.array_equal([frame.pixels for frame in reader], [tripled(frame) for frame in frames])


def test_a_model_that_enlarges_without_a_scale_is_told_so(noise):
    class Own(calotype.Settings):
        scale: float = 3.0

    with pytest.raises(calotype.UsageError, match="ImageSettings"):
        Nearest(Own(), {}).predict(noise(4, 4, 3))
    with pytest.raises(ValueError, match="multiple of `scale`"):
        calotype.ImageSettings(scale=3)


def test_crops_of_pairs_stay_aligned_and_misfits_are_skipped(model, noise, tmp_path):
    for name, (height, width, spare) in {"large": (9, 7, 2), "small": (2, 3, 0), "misfit": (5, 5, 3)}.items():
        small = noise(height, width, 3)
        calotype.write_image(tmp_path / f"train/input/{name}.png", small)
        calotype.write_image(
            tmp_path / f"train/target/{name}.png", np.pad(tripled(small), [(0, spare), (0, 0), (0, 0)])
        )
    data = calotype.ImageRecipe.training_data(tmp_path, model.settings)
    assert [(each.path.stem, "not 3 times" in each.reason) for each in data.skipped] == [("misfit", True)]
    for seed in range(16):
        pair = data.train.sample(seed % 2, np.random.default_rng(seed))
        assert pair.target.shape == (3, 12, 12) and pair.target.dtype == np.float32
        assert np.array_equal(pair.input.repeat(3, 1).repeat(3, 2), pair.target)
    assert data.train.example(0).target.shape == (3, 27, 21)


def test_lone_photos_are_scored_beside_bicubic_as_papers_do(model, noise, tmp_path):
    photo = np.array(Image.fromarray(noise(8, 9, 3) // 2 + 64).resize((38, 34), Image.Resampling.BILINEAR))
    calotype.write_image(tmp_path / "photo.png", photo)
    calotype.write_image(tmp_path / "speck.png", photo[:2])
    samples = calotype.ImageRecipe.test_data(tmp_path, model)
    result = score(calotype.ImageRecipe.scorer_type(model, samples, in_training=False))
    target = photo[:33, :36]
    small = Image.fromarray(target).resize((12, 11), Image.Resampling.BICUBIC)

    def luma_psnr(pixels):
        lumas = [rgb2ycbcr(np.array(each))[3:-3, 3:-3, 0] for each in (target, pixels)]
        return peak_signal_noise_ratio(*lumas, data_range=255)

    assert result.count == 1
    assert result.scores["psnr_y"] == pytest.approx(luma_psnr(tripled(np.array(small))), abs=1e-3)
    bicubic = small.resize((36, 33), Image.Resampling.BICUBIC)
    assert result.baselines["bicubic"]["psnr_y"] == pytest.approx(luma_psnr(bicubic), abs=0.05)


def test_the_onnx_graph_follows_the_scale(model):
    graph = model.graph()
    assert torch.equal(graph.module(graph.other_inputs["image"])[..., ::3, ::3], graph.other_inputs["image"])
