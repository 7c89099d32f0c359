"""`calotype serve` without a model: each job of a newcomer's, in a real browser."""

import io
import re
import zipfile

import numpy as np
import pytest
from font_intuitive import font_files
from fontTools.ttLib import TTFont
from PIL import Image
from skimage import data

from calotype.media.faces.example import write_portrait
from calotype.media.faces.mesh import face_mesh
from calotype.media.files.cache_folder import cache_folder
from calotype.media.images import decode_rgb, read_rgb, write_image
from calotype.media.video import VideoReader
from calotype.recipes.depth.demo import write_example
from calotype.recipes.font.glyphs.characters import choose_characters
from tests.media.samples import hear
from tests.recipes.font import photos

PHONE = 390


def detail(pixels):
    return np.square(np.diff(pixels.astype(float), axis=0)).mean()


def test_several_photos_are_sharpened_by_keyboard_alone(visit, tmp_path):
    shaken = np.mean([data.astronaut()[n : n + 128, n + 130 : n + 330] for n in range(9)], 0).astype(np.uint8)
    write_image(first := tmp_path / "a #1.png", shaken)
    write_image(second := tmp_path / "b.png", shaken[:40])
    (broken := tmp_path / "c.jpg").write_bytes(b"not a photo")
    user = visit()
    keyboard = user.page.keyboard

    with user.page.expect_file_chooser() as chooser:  # Listening takes a moment to begin.
        user.field("Blurred photos or videos").locator("input[type=file]").wait_for(state="attached")
        user.tab_to("upload")
        keyboard.press("Enter")
    chooser.value.set_files([first, broken, second])
    user.shown(".file-preview").wait_for()
    user.tab_to("Deblur")
    keyboard.press("Enter")
    assert user.message("alert", "c.jpg").startswith("c.jpg is damaged")
    assert [served.load.cache_info().currsize for served in user.server.models] == [1, 0, 0, 0, 0]

    user.tab_to("Download sharp.zip")
    with user.page.expect_download() as download:
        keyboard.press("Enter")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["a #1-sharp.png", "b-sharp.png"]
        sharp = archive.read("a #1-sharp.png")
    assert detail(decode_rgb(sharp, "result")) > 2 * detail(shaken) and user.pictures(4)[1] == sharp

    user.tab_to("divider between before and after")
    keyboard.press("Home")
    assert "0%" in user.shown(".comparison img + img").first.evaluate("each => getComputedStyle(each).clipPath")
    user.tab_to("open the whole result")


@pytest.mark.shared
def test_a_smile_is_added_on_a_phone(visit, tmp_path):
    user = visit(width=PHONE)
    user.open_tab("Animate")  # The last one: none is folded away.
    user.open_tab("Face")
    user.upload("Photo", portrait := write_portrait(tmp_path))
    user.page.get_by_label("range slider for Smiling").fill("1")
    user.press("Edit")
    _, after = user.pictures(2)
    place = user.shown(".comparison").bounding_box()
    assert 0 <= place["y"] < 380 and user.page.evaluate("document.documentElement.scrollWidth") == PHONE

    def mouth_width(pixels):
        points = face_mesh().find(pixels)
        return np.linalg.norm(points[61] - points[291])

    assert mouth_width(decode_rgb(after, "result")) > 1.05 * mouth_width(read_rgb(portrait))
    assert user.download("portrait-edited.png") == after


def test_sheets_become_a_font_to_type_in(visit, tmp_path):
    user = visit()
    user.open_tab("Font")
    user.unfold("Sheets to print")
    user.press("Make the sheets")
    page, _ = photos.printed(user.download("Latin-sheets.pdf"))
    for index, character in enumerate(choose_characters("latin")[:100]):
        if character in "aegno":
            photos.write(page, index, "#" if character == "g" else character, font_files["Intuitive"])
    (photo := tmp_path / "sheet.jpg").write_bytes(photos.photograph(page, 0, height=1600))
    (broken := tmp_path / "x.png").write_bytes(b"not a picture")

    user.upload("Your glyphs", photo, broken)
    user.press("Check my glyphs")
    user.shown(".glyphs").get_by_label("g").uncheck()
    assert user.shown(".glyphs label").all_inner_texts() == [f" {each}" for each in "aegno"]
    assert user.page.get_by_label("Glyphs to drop").input_value() == "g"
    user.page.get_by_label("Text", exact=True).fill("Ångström goes")
    user.press("Draw only the text")
    font = TTFont(io.BytesIO(user.download("MyFontSample.ttf")))
    assert "x.png" in user.message("alert", "could not be read")
    letter = font["glyf"][font.getBestCmap()[ord("g")]]
    assert letter.yMin < -0.1 * font["head"].unitsPerEm  # A drawn g hangs below the line, as the # would not.

    pad = user.page.get_by_label("Type in your font")
    pad.fill("Ångström 字")
    assert user.message("status", "The font lacks") == "The font lacks: 字"
    assert pad.evaluate("pad => document.fonts.load(getComputedStyle(pad).font).then(faces => faces.length)") == 1


@pytest.mark.shared
def test_a_portrait_talks_from_the_webcam(visit, tmp_path):
    Image.open(write_portrait(tmp_path)).resize((256, 300)).save(portrait := tmp_path / "small.png")
    user = visit()
    user.open_tab("Animate")
    user.upload("Portrait", portrait)
    user.upload("Driver", portrait)  # The recording takes its place.
    user.press("Or record the driver with the webcam")
    user.page.wait_for_function("document.querySelector('video[muted]').currentTime > 1")
    user.press("Stop recording")
    user.field("Driver").get_by_label("webcam.webm").wait_for()
    user.press("Reenact")
    (result := tmp_path / "result.mp4").write_bytes(user.download("small-reenacted.mp4"))
    frames = np.stack([frame.pixels for frame in VideoReader(result)]).astype(float)
    assert frames.shape[1:] == (300, 256, 3) and np.abs(frames - frames[0]).mean((1, 2, 3)).max() > 1
    assert hear(result)
    user.wait_for_video(256)


def test_a_point_cloud_is_turned(visit, tmp_path):
    files, user = write_example(tmp_path), visit()
    user.open_tab("Depth")
    user.upload("Colour image", files["color"])
    user.upload("Depth readings", files["depth"])
    user.press("Complete")
    near, far, median = map(float, re.findall(r"([\d.]+) m", user.message("status", "Depth runs from")))
    assert 2 < near < median < 3.5 < far < 5.5

    cloud = user.page.get_by_role("img", name="The point cloud")

    def motorcycle_at():
        """Where its red paint is, which is nearer than the pivot. The shelves at the top are red too."""
        user.page.wait_for_function("document.querySelector('point-cloud').points")
        red, green, _ = decode_rgb(cloud.screenshot(), "cloud")[200:].astype(int).transpose(2, 0, 1)
        return np.nonzero(red > 3 * green + 60)[1].mean()

    first = motorcycle_at()
    cloud.hover()
    user.page.mouse.down()
    user.page.mouse.move(cloud.bounding_box()["x"] + cloud.bounding_box()["width"] / 2 + 120, 300)
    user.page.mouse.up()
    dragged = motorcycle_at()
    for _ in range(4):
        cloud.press("ArrowLeft")
    assert first + 5 < dragged > motorcycle_at() + 5


def test_an_example_fills_the_fields_and_runs(visit):
    user = visit()
    user.open_tab("Depth")
    user.page.get_by_label("Steps per metre").fill("5000")
    user.press("Try an example")
    assert "from 2." in user.message("status", "Depth runs from")
    assert user.field("Colour image").get_by_label("motorcycle.png").is_visible()


def test_a_download_is_announced_and_waits_for_the_user(serve, file_server):
    assert {served.name: served.to_fetch for served in serve().models if served.to_fetch} == dict.fromkeys(
        ("face", "reenact"), ("yunet", "face-landmarker")
    )
    assert not list(cache_folder().glob("*"))
