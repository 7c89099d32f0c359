import json
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import calotype
from calotype.engine.config.resolve import resolve
from calotype.engine.storage.model_file import encode_model, header_for
from calotype.engine.storage.onnx_export import export_onnx
from calotype.media.images import read_picture, read_rgb
from calotype.media.video import VideoReader, VideoWriter
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.settings import PRESETS, DeblurSettings
from calotype.recipes.deblur.training import Deblur
from tests.runs import ON_CPU
from tests.shared import DATA, REFERENCE

INPUTS = DATA / "inputs"


def save(model, path):
    path.write_bytes(encode_model(header_for(Deblur, model), model.state_dict()))
    return path


@pytest.fixture
def identity(tmp_path):
    """A model that changes nothing, so that any change is the fault of reading or writing."""
    model = DeblurModel(resolve(DeblurSettings, PRESETS["tiny"], {"network.kind": "unet"}), {})
    return save(model, tmp_path / "identity.safetensors")


@pytest.fixture
def predict(cli, identity):
    return lambda *arguments, model=identity: cli("predict", "deblur", *arguments, "--model", model, *ON_CPU)


def write_clip(path, frames, rate=240):
    with VideoWriter(path, rate=Fraction(rate)) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def sound(path):
    with av.open(str(path)) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


@pytest.mark.shared
def test_convert_then_predict_as_the_original_did(cli, predict, tmp_path):
    cases, model = np.load(REFERENCE / "deblur/cases.npz"), tmp_path / "tiny.safetensors"
    Image.fromarray(cases["odd"]).save(tmp_path / "odd.png")
    assert cli("convert", "deblur", REFERENCE / "deblur/tiny", "--out", model).code == 0
    ensemble = np.floor(cases["odd_tiny_ensemble"] + 0.5).clip(0, 255).transpose(1, 2, 0)
    for flags, expected in [
        ([], cases["odd_tiny_png"]),
        (["--tile", 16], cases["odd_tiny_png"]),
        (["--ensemble"], ensemble),
    ]:
        out = tmp_path / "out.png"
        assert predict(tmp_path / "odd.png", "--out", out, "--overwrite", *flags, model=model).code == 0
        assert np.mean(read_rgb(out) == expected) >= 0.995


@pytest.mark.shared
def test_every_kind_of_image_keeps_its_pixels_alpha_bits_and_profile(predict, tmp_path):
    sources = sorted((INPUTS / "images").iterdir()) + sorted((INPUTS / "pngsuite").glob("*.png"))
    for number, source in enumerate(sources):
        (tmp_path / "in").mkdir(exist_ok=True)
        shutil.copy(source, tmp_path / "in" / f"{number}{source.suffix}")
    assert predict(tmp_path / "in", "--out", tmp_path / "out").code == 0
    assert len(sources) == len(list((tmp_path / "out").iterdir())) > 50
    for number, source in enumerate(sources):
        before, after = read_picture(source), read_picture(tmp_path / "out" / f"{number}.png")
        assert after.pixels.dtype == before.pixels.dtype, source
        assert np.array_equal(after.pixels, before.pixels), source
        assert np.array_equal(after.alpha, before.alpha) and after.profile == before.profile, source


@pytest.mark.shared
@pytest.mark.parametrize("name", ["variable_rate.mp4", "rotated_90.mp4", "fps_29.97.mp4", "bt709.mp4"])
def test_video_keeps_its_timing_and_colour(predict, tmp_path, name):
    assert predict(INPUTS / "video" / name, "--out", tmp_path / "out").code == 0
    frames = zip(VideoReader(INPUTS / "video" / name), VideoReader(tmp_path / "out" / name), strict=True)
    for before, after in frames:
        assert after.time == before.time
        assert np.abs(after.pixels.astype(int) - before.pixels).mean() < 4


@pytest.mark.shared
def test_video_keeps_its_sound(predict, tmp_path):
    assert predict(INPUTS / "video/with_audio.mp4", "--out", tmp_path / "out.mp4").code == 0
    beep = np.argmax(np.abs(sound(tmp_path / "out.mp4")) > 0.05) / 48000
    assert beep == pytest.approx(0.6, abs=0.03)


def test_each_frame_is_deblurred_as_a_photo_would_be(predict, random_model, noise, tmp_path):
    model, frames = random_model("unet"), noise(7, 201, 301, 3)
    clip, out = write_clip(tmp_path / "in.mkv", frames), tmp_path / "out.mkv"
    assert predict(clip, "--out", out, model=save(model, tmp_path / "m.safetensors")).code == 0
    for frame, written in zip(frames, VideoReader(out), strict=True):
        assert np.mean(written.pixels == model.predict(frame)) > 0.999


def test_the_int8_flag_reaches_the_model(predict, random_model, noise, tmp_path):
    Image.fromarray(noise(8, 8, 3)).save(tmp_path / "a.png")
    model = save(random_model("nafnet"), tmp_path / "nafnet.safetensors")
    result = predict(tmp_path / "a.png", "--out", tmp_path / "b.png", "--int8", model=model)
    assert result.code == 2 and "unet networks only" in result.err


def test_a_folder_is_mirrored_and_its_bad_files_listed(predict, noise, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    (source / "trip").mkdir(parents=True)
    for name in ("trip/a.v2.JPG", "z.png"):
        Image.fromarray(noise(8, 8, 3)).save(source / name)
    write_clip(source / "clip.mov", noise(2, 16, 16, 3))
    for name in ("empty.png", "empty.mp4", ".DS_Store"):
        (source / name).touch()
    result = predict(source, "--out", out)
    assert result.code == 1 and "2 of 5" in result.err and "empty.png" in result.err and "empty.mp4" in result.err
    assert {path.relative_to(out).as_posix() for path in out.rglob("*.*")} == {"trip/a.v2.png", "z.png", "clip.mp4"}


def test_a_failed_write_is_reported(predict, noise, tmp_path):
    Image.fromarray(noise(1, 17000, 3)).save(tmp_path / "long.png")
    result = predict(tmp_path / "long.png", "--out", tmp_path / "long.webp")
    assert result.code == 1 and "long.webp" in result.err and not (tmp_path / "long.webp").exists()


def test_nothing_is_replaced_and_a_bad_model_predicts_nothing(predict, identity, noise, tmp_path):
    photo, out = tmp_path / "a.png", tmp_path / "b.png"
    Image.fromarray(noise(8, 8, 3)).save(photo)
    assert "is an input" in predict(photo, "--out", photo, "--overwrite").err
    assert predict(photo, "--out", out, "--tile", 0).code == 2
    (tmp_path / "cut.safetensors").write_bytes(identity.read_bytes()[:-10])
    for model in (tmp_path / "cut.safetensors", tmp_path / "missing"):
        result = predict(photo, "--out", out, model=model)
        assert result.code == 1 and model.name in result.err
    assert not out.exists()


def test_prepare_averages_light_and_keeps_the_middle_frame(cli, tmp_path):
    levels = [0, 100, 255] * 10 + [7]
    clip = write_clip(tmp_path / "clip.mkv", [np.full((8, 8, 3), level, np.uint8) for level in levels])
    assert cli("prepare", "deblur", clip, "--frames", 3, "--out", tmp_path / "data").code == 0
    assert len(list(tmp_path.glob("data/train/*/blur/*.png"))) == 9
    mean_light = round(255 * (((100 / 255) ** 2.2 + 1) / 3) ** (1 / 2.2))
    assert (read_rgb(tmp_path / "data/test/001-clip/blur/000010.png") == mean_light).all()
    assert (read_rgb(tmp_path / "data/test/001-clip/sharp/000010.png") == 100).all()


def test_prepare_refuses_what_it_cannot_average(cli, noise, tmp_path):
    clip, out = write_clip(tmp_path / "clip.mkv", noise(4, 8, 8, 3), rate=30), tmp_path / "data"
    assert cli("prepare", "deblur", clip, "--frames", 4, "--out", out).code == 2
    result = cli("prepare", "deblur", clip, "--out", out)
    assert result.code == 1 and "fewer than 7 frames" in result.err and "30 frames a second" in result.err
    assert not out.exists()
    (tmp_path / "empty.mp4").touch()
    result = cli("prepare", "deblur", clip, tmp_path / "empty.mp4", "--frames", 3, "--out", out)
    assert result.code == 1 and "1 of 2" in result.err and "empty.mp4" in result.err
    assert len(list(out.glob("train/001-clip/*/*.png"))) == 2


@pytest.mark.parametrize("kind", ["published", "unet", "nafnet"])
def test_from_video_to_scores(cli, noise, tmp_path, kind):
    clips = [write_clip(tmp_path / f"{name}.mkv", noise(9, 20, 24, 3)) for name in "ab"]
    data, run = tmp_path / "data", tmp_path / "run"
    assert cli("prepare", "deblur", *clips, "--frames", 3, "--out", data).code == 0
    network = {"kind": kind, "encoder_blocks": [1], "decoder_blocks": [1]}
    calotype.train("deblur", data=data, out=run, preset="tiny", settings={"network": network, "steps": 2, "workers": 0})
    scores = json.loads(cli("eval", "deblur", "--model", run, "--data", data, "--json").out)
    model, errors = calotype.load(run), []
    for path in data.glob("test/*/blur/*.png"):
        difference = model.predict(read_rgb(path)).astype(float) - read_rgb(path.parents[1] / "sharp" / path.name)
        errors.append(np.mean(difference**2))
    assert scores["count"] == 3 and scores["baselines"].keys() == {"input", "unsharp"}
    assert scores["scores"]["psnr"] == pytest.approx(np.mean(10 * np.log10(255**2 / np.array(errors))), abs=0.01)


@pytest.mark.parametrize("network", ["unet", "nafnet"])
def test_onnx_takes_any_size(random_model, noise, tmp_path, network):
    model = random_model(network)
    session, _ = export_onnx(model.graph(), tmp_path / "model.onnx", {})
    for shape in [(1, 1, 1, 3), (3, 32, 50, 3)]:
        frames = noise(*shape)
        [sharp] = session.run(None, {"image": frames})
        assert sharp.shape == shape and np.mean(sharp == model.make_restorer().frames(frames)) > 0.999
