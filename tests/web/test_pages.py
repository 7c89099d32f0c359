"""Each page in a real browser. A result must be what `calotype predict` writes for the same files."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from fontTools.subset import Subsetter
from fontTools.ttLib import TTFont
from matplotlib import get_data_path
from PIL import Image

import calotype
from calotype.media.images import decode_rgb, read_rgb, write_image
from calotype.media.synthetic_mark import SYNTHETIC_COMMENT
from calotype.media.video import VideoReader
from tests.media.samples import make_clip, psnr
from tests.runs import ON_CPU
from tests.shared import DATA

PHOTOS = "Blurred photos or videos"
MARKUP = "<b id=made>${6*7}{{x}} & *a*"


@pytest.fixture
def predicted(cli, tiny_runs, tmp_path):
    def predict(recipe, out, *words):
        result = cli("predict", recipe, *words, "--model", tiny_runs.run(recipe), "--out", tmp_path / out, *ON_CPU)
        assert result.code == 0, result.err
        return tmp_path / out

    return predict


def frames(path):
    with VideoReader(path) as video:
        return np.stack([frame.pixels for frame in video])


def noise(height, width, dtype=np.uint8):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(height, width, 3), dtype=dtype)


def test_deblur_compares_an_upright_photo_and_keeps_sixteen_bits(visit, predicted, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise(40, 64)).save(sideways := tmp_path / "sideways.jpg", exif=exif)
    write_image(deep := tmp_path / "deep.png", noise(40, 64, np.uint16))
    user = visit("deblur")

    user.press("Deblur")
    assert user.message("alert", "Add") == "Add a photo or a video first."

    user.upload(PHOTOS, sideways)
    user.press("Deblur")
    expected = predicted("deblur", "a.png", sideways).read_bytes()
    assert user.download("sideways-sharp.png") == expected
    before, after = user.pictures(2)
    assert after == expected
    assert decode_rgb(before, "before").shape == (64, 40, 3)
    np.testing.assert_array_equal(decode_rgb(before, "before"), read_rgb(sideways))
    assert not user.page.locator(".results [role=alert]").is_visible()

    user.upload(PHOTOS, deep)
    user.press("Deblur")
    result = user.download("deep-sharp.png")
    assert result == predicted("deblur", "b.png", deep).read_bytes()
    assert result[24] == 16  # The PNG header's bit depth.

    user.upload(PHOTOS, clip := make_clip(tmp_path / "clip.mp4", sound="ac3"))
    user.press("Deblur")
    (result := tmp_path / "result.mp4").write_bytes(user.download("clip-sharp.mp4"))
    assert psnr(frames(result), frames(predicted("deblur", "c.mp4", clip))) > 40
    user.wait_for_video(48)
    assert "The download has it" in user.message("status", "cannot play AC3 sound")


def test_depth_gives_a_preview_a_dense_map_and_a_point_cloud(visit, predicted, tiny_runs, tmp_path):
    scene = tiny_runs.demo("depth").data / "test" / "motorcycle"
    colour, depth = tmp_path / "room.png", tmp_path / "readings.png"
    for source, target in ((scene / "rgb/0.png", colour), (scene / "sparse/0.png", depth)):
        Image.open(source).crop((0, 200, 128, 296)).save(target)
    given = ["--color", colour, "--depth", depth, "--units", 2000]
    user = visit("depth")

    user.upload("Colour image", colour)
    user.upload("Depth readings", depth)
    user.page.get_by_label("Steps per metre").fill("2000")
    user.press("Complete")
    assert "60°" in user.message("status", "Without a camera matrix")
    dense = predicted(
        "depth", "a.png", *given, "--preview", tmp_path / "preview.png", "--confidence", tmp_path / "sure.png"
    )
    assert user.pictures(2) == [(tmp_path / name).read_bytes() for name in ("preview.png", "sure.png")]
    assert "median" in user.message("status", "Depth runs from")
    assert user.download("room-dense.png") == dense.read_bytes()
    guessed = user.download("room.ply")
    assert b"element vertex 12288\n" in guessed

    user.unfold("The camera")
    user.upload("Camera matrix", scene / "intrinsics.txt")
    user.press("Complete")
    user.page.get_by_text("Without a camera matrix").wait_for(state="hidden")
    cloud = predicted("depth", "a.ply", *given, "--intrinsics", scene / "intrinsics.txt")
    assert user.download("room.ply") == cloud.read_bytes() != guessed


def test_font_shows_the_text_and_gives_the_font(visit, predicted, tiny_runs, tmp_path):
    (references := tmp_path / "glyphs").mkdir()
    pictures = sorted(Path(tiny_runs.demo("font").predict[1]).glob("*.png"))
    for picture, name in zip(pictures, [*(each.name for each in pictures[:4]), "!.png"], strict=False):
        shutil.copyfile(picture, references / name)
    plain, cutter = TTFont(Path(get_data_path()) / "fonts/ttf/DejaVuSans.ttf"), Subsetter()
    cutter.populate(text="Hamxyz")
    cutter.subset(plain)
    plain.save(content := tmp_path / "plain.ttf")
    user = visit("font")

    def outlines(content):
        font = TTFont(io.BytesIO(content))
        glyphs = font["glyf"]
        return {chr(code): list(glyphs[name].getCoordinates(glyphs)[0]) for code, name in font.getBestCmap().items()}

    user.upload("Your glyphs", *references.iterdir())
    user.page.get_by_label("Text", exact=True).fill("Ham! 字")
    user.page.get_by_label("Font name").fill("Test Hand")
    user.press("Draw only the text")
    font = user.download("TestHandSample.ttf")
    expected = predicted("font", "a.ttf", "--references", references, "--text", "Ham! 字")
    assert outlines(font) == outlines(expected.read_bytes())
    assert outlines(font)["!"]
    assert TTFont(io.BytesIO(font))["name"].getBestFamilyName() == "Test Hand Sample"
    assert user.message("status", "Cannot draw").endswith("字. Give a “Content” font that has them.")

    user.unfold("The plain font")
    assert set("Ham") < set(user.page.get_by_label("The model's own has").input_value())
    user.upload("Content", content)
    user.press("Draw the whole font")
    whole = outlines(user.download("TestHand.ttf"))
    assert whole == outlines(predicted("font", "b.ttf", "--references", references, "--content", content).read_bytes())
    assert user.message("status", "The font lacks") == "The font lacks: 字"
    assert set("xyz") <= whole.keys() - outlines(font).keys()


def test_face_draws_and_edits_with_the_synthetic_mark(visit, predicted, tiny_runs, tmp_path):
    model = calotype.load(tiny_runs.run("face"), device="cpu", precision="fp32")
    wishes = ["--attribute", f"{model.attributes[0]}=1", "--attribute", f"{model.attributes[-1]}=0"]
    model.attributes[0] = f"-</script>{MARKUP}"
    write_image(photo := tmp_path / "photo.png", noise(40, 48))
    user = visit(model)

    labels = user.page.locator(".sliders label")
    labels.nth(len(model.attributes) - 1).wait_for()
    assert labels.all_inner_texts() == model.attributes
    user.page.locator(".sliders input[type=range]").first.fill("1")
    user.page.locator(".sliders input[type=range]").last.fill("0")
    user.unfold("Or draw new faces")
    user.page.get_by_label("Seed").fill("7")
    user.press("Draw")
    drawn = user.pictures(6)
    expected = predicted("face", "drawn", *wishes, "--seed", 7, "--count", 6)
    assert drawn == [path.read_bytes() for path in sorted(expected.iterdir())]

    assert user.download("face-7-6.png") == drawn[-1]
    user.unfold("Where the face is")
    user.upload("Photo", photo)
    user.page.get_by_label("Already cropped").check()
    user.press("Edit")
    edited = user.download("photo-edited.png")
    assert edited == predicted("face", "a.png", photo, *wishes, "--no-crop").read_bytes()
    assert edited == user.pictures(2)[1]
    assert all(SYNTHETIC_COMMENT.encode() in each for each in (*drawn, edited))
    assert not user.page.locator("#made").count()


@pytest.mark.shared
def test_the_default_reenact_model_takes_a_gif(visit, tmp_path):
    folder, user = DATA / "inputs-more/animated-driver", visit(calotype.load("reenact"))
    user.upload("Portrait", folder / "portrait.png")
    user.upload("Driver", folder / "driver.gif")
    user.press("Reenact")
    (result := tmp_path / "result.mp4").write_bytes(user.download("portrait-reenacted.mp4"))
    assert len(list(VideoReader(result))) == 8


def test_reenact_plays_a_video_with_the_synthetic_mark(visit, predicted, tiny_runs, tmp_path):
    driving = tiny_runs.demo("reenact").data / "test" / "astronaut#0.mp4"
    write_image(source := tmp_path / "portrait.png", noise(64, 96))
    user = visit("reenact")

    user.upload("Portrait", source)
    user.upload("Driver", driving)
    user.unfold("How it moves")
    user.page.get_by_label("pose", exact=True).check()
    user.page.get_by_text("Where the faces are").click()
    user.page.get_by_label("Both are already cropped").check()
    user.page.get_by_label("Head in the portrait").fill("16,0,64")
    user.press("Reenact")
    (result := tmp_path / "result.mp4").write_bytes(user.download("portrait-reenacted.mp4"))
    flags = ["--source", source, "--driving", driving, "--mode", "pose", "--no-crop", "--box", "16,0,64"]
    assert psnr(frames(result), frames(predicted("reenact", "a.mp4", *flags))) > 40  # x264 does not repeat itself.
    assert len(frames(result)) == len(frames(driving))
    assert SYNTHETIC_COMMENT.encode() in result.read_bytes()
    user.wait_for_video(96)


def test_any_other_model_gets_a_plain_page_where_names_stay_text(visit, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.web.guard.UPLOAD_BYTES", 2**20)
    write_image(photo := tmp_path / "photo.png", noise(24, 32))
    (broken := tmp_path / f"{MARKUP}.png").write_bytes(b"not a picture")
    (large := tmp_path / f"{MARKUP}.tif").write_bytes(bytes(2**20))
    with pytest.raises(calotype.CalotypeError) as refusal:
        read_rgb(broken)
    user = visit(toy_model, name=MARKUP)
    assert MARKUP in user.page.locator("#heading").inner_text()

    user.field("Image").locator("input[type=file]").set_input_files(large)
    assert "That is over 1 MB. Add fewer files" in user.page.locator(".toast-body").inner_text()
    assert not user.page.locator("#made").count()

    with user.page.expect_response("**/run/predict*"):  # In the queue, a change could hide the next press's result.
        user.upload("Image", photo)
    user.press("Run")
    result = user.download("photo-result.png")
    np.testing.assert_array_equal(decode_rgb(result, "result"), toy_model.predict(read_rgb(photo)))
    assert user.pictures() == [result]

    user.upload("Image", broken)
    user.press("Run")
    assert user.message("alert", MARKUP) == str(refusal.value).replace(str(broken), broken.name)
    assert not user.page.locator("#made").count()
    user.page.locator(".downloads").wait_for(state="hidden")
