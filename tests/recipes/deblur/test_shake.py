"""The default model, on photos that it never saw, and the parts that it is made of."""

import runpy
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from scipy.signal import fftconvolve
from skimage import data

import calotype
from calotype.media.images import read_rgb
from calotype.media.video import VideoReader, VideoWriter
from calotype.nn.metrics import psnr, shift_aligned
from calotype.recipes.deblur.shake.comparison import aligned, mismatch
from calotype.recipes.deblur.shake.field import Field
from calotype.recipes.deblur.shake.kernel_batches import centred, centres_of_mass
from calotype.recipes.deblur.shake.kernels import path_kernel
from calotype.recipes.deblur.shake.undoing import changes
from tests.runs import ON_CPU
from tests.shared import SHARED

RADIUS = 12
SCENE = data.astronaut()[20:224, 110:314]
SHARP = SCENE[RADIUS:-RADIUS, RADIUS:-RADIUS]


def hook(length=13, turn=0.0):
    angles = turn + np.linspace(0, 2, 60)
    path = length / 2 * np.stack([np.sin(angles), np.cos(angles)], 1)
    return path_kernel(path - path.mean(0), RADIUS)


def shaken(scene=SCENE, kernel=None, seed=0):
    light = fftconvolve((scene / 255) ** 2.2, (hook() if kernel is None else kernel)[..., None], "valid", axes=(0, 1))
    levels = 255 * light.clip(0) ** (1 / 2.2) + np.random.default_rng(seed).normal(0, 1, light.shape)
    return levels.round().clip(0, 255).astype(np.uint8)


def planes(pixels):
    return torch.tensor(pixels).permute(2, 0, 1)[None].float()


def score(result, truth=SHARP):
    return psnr(*shift_aligned(planes(result), planes(truth)), peak=255).item()


@pytest.fixture(scope="module")
def model():
    return calotype.load("deblur", device="cpu", precision="fp32")


def test_a_holiday_folder_needs_no_model_and_keeps_its_tags(cli, tmp_path):
    source, out, exif = tmp_path / "holiday", tmp_path / "out", Image.Exif()
    exif[ExifTags.Base.Copyright] = "All mine"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    source.mkdir()
    Image.fromarray(shaken()).save(source / "shaken.jpg", quality=95, exif=exif, dpi=(300, 300))
    Image.fromarray(SHARP).save(source / "sharp.png")
    Image.fromarray(SHARP[:20]).save(source / "icon.png")
    result = cli("predict", "deblur", source, "--out", out, "--format", "same", "--save-kernel", *ON_CPU)
    assert result.code == 0, result.err
    assert score(read_rgb(out / "shaken.jpg")) > score(shaken()) + 3
    assert np.array_equal(read_rgb(out / "sharp.png"), SHARP) and "sharp.png has no camera shake" in result.err
    assert np.array_equal(read_rgb(out / "icon.png"), SHARP[:20]) and "icon.png is under 48 pixels" in result.err
    with Image.open(out / "shaken.jpg") as written:
        assert written.getexif()[ExifTags.Base.Copyright] == "All mine" and written.info["dpi"] == (300, 300)
        assert not written.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    lit = [(read_rgb(out / f"{name}.kernel.png") > 100).mean() for name in ("sharp", "shaken")]
    assert 0 < 2 * lit[0] < lit[1]


def test_location_stays_when_asked_for(cli, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    Image.fromarray(SHARP[:20]).save(tmp_path / "a.jpg", exif=exif)
    flags = "--out", tmp_path / "out", "--keep-location", "--format", "TIF"
    assert cli("predict", "deblur", tmp_path / "a.jpg", *flags).code == 0
    with Image.open(tmp_path / "out/a.tif") as written:
        assert written.getexif().get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"


def test_a_doubtful_estimate_is_said_and_not_applied(model, monkeypatch, caplog):
    wrong = Field(0, 2.0, torch.zeros(1, 2), 1.0, torch.tensor(hook(20, 2))[None, None], torch.tensor([-1.0]))
    monkeypatch.setattr("calotype.recipes.deblur.shake.search.Search.from_nothing", lambda _: wrong)
    assert np.array_equal(model.predict(shaken()), shaken()) and "too doubtful" in caplog.text


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_stays_blank(model, level):
    blank = np.full((50, 64, 3), level, np.uint8)
    assert np.array_equal(model.predict(blank), blank)


def test_a_blur_that_changes_across_the_frame_is_followed(model):
    scene = data.coffee()[60:284, 60:584]
    left, right = shaken(scene, hook(11)), shaken(scene, hook(11, 0.9))
    share = np.linspace(0, 1, left.shape[1])[:, None]
    blurred, sharp = (
        (left * (1 - share) + right * share).round().astype(np.uint8),
        scene[RADIUS:-RADIUS, RADIUS:-RADIUS],
    )
    result = model.predict(blurred)
    for part in (np.s_[:, :170], np.s_[:, -170:]):
        assert score(result[part], sharp[part]) > score(blurred[part], sharp[part]) + 1


def test_tiles_with_their_own_kernels_leave_no_seam():
    places, kernels = torch.tensor([[50.0, 50], [50, 250]]), torch.tensor(np.stack([hook(), hook(5)]))[:, None]
    field, offsets = Field(0, 2.0, places, 100.0, kernels, torch.zeros(2)), iter([0.0, 1.0, 0.0])

    def deconvolve(part, *_):
        return torch.full((1, 4, *part.shape[2:]), next(offsets))

    row = changes(deconvolve, torch.zeros(1, 3, 100, 300), field, 640)[0, 0, 50]
    assert row.max() == 1 and row.min() == 0 and row.diff().abs().max() < 0.03


def test_a_video_does_not_flicker(cli, tmp_path):
    frames = [shaken(seed=seed) for seed in range(4)]
    with VideoWriter(tmp_path / "in.mkv", rate=Fraction(25)) as writer:
        for frame in frames:
            writer.write(frame)
    result = cli("predict", "deblur", tmp_path / "in.mkv", "--out", tmp_path / "out.mkv", *ON_CPU)
    assert result.code == 0 and "4 of 4 frames" in result.err
    scores = [score(frame.pixels) for frame in VideoReader(tmp_path / "out.mkv")]
    assert min(scores) > score(frames[0]) + 2 and np.abs(np.diff(scores)).max() < 0.3


def test_a_video_never_fades_out_through_a_kernel_that_does_not_fit(cli, monkeypatch, tmp_path):
    def found(kernel, doubt, misfit):
        return Field(0, 2.2, torch.zeros(1, 2), 1.0, torch.tensor(kernel)[None, None], torch.tensor([doubt]), misfit)

    fields = iter([found(hook(), -3.0, -2.0), found(hook(20, 2), -1.0, 0.0)])
    monkeypatch.setattr("calotype.recipes.deblur.shake.restorer._VideoRestorer._find", lambda *_: next(fields))
    with VideoWriter(tmp_path / "in.mkv", rate=Fraction(25)) as writer:
        writer.write(shaken())
        writer.write(shaken())
    assert cli("predict", "deblur", tmp_path / "in.mkv", "--out", tmp_path / "out.mkv", *ON_CPU).code == 0
    first, second = (frame.pixels for frame in VideoReader(tmp_path / "out.mkv"))
    assert score(first) > score(shaken()) + 2 and score(second, shaken()) > 35


def test_strength_scales_the_change_of_any_model(model, random_model):
    image = (shaken()[:96, :96] / 510 + 0.25).astype(np.float32)
    for each in (model, random_model("unet")):
        whole, half = (each.predict(image, strength=strength) - image for strength in (1, 0.5))
        assert np.abs(whole).mean() > 1e-3
        np.testing.assert_allclose(half, whole / 2, atol=1e-4)
    with pytest.raises(calotype.UsageError, match="from 0 to 2"):
        model.predict(image, strength=float("nan"))


def test_what_a_model_cannot_do_is_said(cli, tiny_runs, tmp_path):
    Image.fromarray(SHARP).save(tmp_path / "a.png")
    flags = "--out", tmp_path / "b.png", "--save-kernel", "--model", tiny_runs.run("deblur")
    result = cli("predict", "deblur", tmp_path / "a.png", *flags)
    assert result.code == 2 and "estimates no kernel" in result.err
    result = cli("export", "deblur", "--out", tmp_path / "model.onnx")
    assert result.code == 1 and "ONNX graph cannot" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_kernels_are_compared_at_their_best_shift():
    truth = torch.tensor(hook())[None, None]
    moved, other = truth.roll((2, -3), (2, 3)), torch.tensor(hook(turn=1.5))[None, None]
    torch.testing.assert_close(aligned(moved, truth), truth, atol=1e-5, rtol=0)
    assert centres_of_mass(centred(moved)).abs().max() < 0.01
    assert mismatch(moved, truth).item() == pytest.approx(np.log(0.01), abs=0.01) and mismatch(other, truth) > -2


@pytest.mark.shared
def test_aligned_scores_equal_the_plain_search():
    tool = runpy.run_path(str(SHARED / "tools/aligned_psnr.py"))
    result = np.roll(shaken(), (5, -8), (0, 1))
    assert score(result) == pytest.approx(tool["aligned_psnr"](result, SHARP), abs=1e-3)
