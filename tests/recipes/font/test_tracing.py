import io

import numpy as np
import pytest
from fontTools.pens.areaPen import AreaPen
from fontTools.pens.recordingPen import RecordingPen
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.glyphs.rendering import Glyph, Placement
from calotype.recipes.font.opentype.building import Contents, build_font
from calotype.recipes.font.tracing.outlines import trace
from tests.recipes.font.outlines import assert_sanitary, freetype, iou, outline


@pytest.mark.parametrize(
    "corners",
    [
        [(20.3, 30.6), (100.7, 30.6), (100.7, 41.2), (20.3, 41.2)],
        [(10.5, 60.1), (110.2, 60.1), (110.2, 63.5), (10.5, 63.5)],
        [(30.2, 20.1), (105.4, 52.8), (95.3, 75.6), (50.6, 60.3), (22.1, 99.4)],
    ],
    ids=["bar", "thin bar", "slanted"],
)
def test_a_polygon_comes_back_as_its_corners(corners):
    large = Image.new("L", (128 * 20, 128 * 20), 255)
    ImageDraw.Draw(large).polygon([(20 * x - 0.5, 20 * y - 0.5) for x, y in corners], 0)
    trace(np.asarray(large.reduce(20)), pen := RecordingPen(), 102)
    assert [operation for operation, _ in pen.value] == ["moveTo", *["lineTo"] * len(corners), "closePath"]
    found = [points[0] for _, points in pen.value[1:-1]]
    np.testing.assert_allclose(sorted(found, key=sum), sorted(corners, key=sum), atol=0.15)


def test_a_ring_is_smooth_round_and_clockwise(tmp_path):
    distance = np.hypot(*(np.indices((64, 64)) - 31.5))
    ring = np.rint(255 * (np.abs(distance - 20) - 3.5).clip(0, 1)).astype(np.uint8)
    font = build_font("Ring", Contents({"\U00020000": Glyph(ring, Placement(0.1, 0.8, 0.8))}))
    assert_sanitary(font, tmp_path)
    tables = TTFont(io.BytesIO(font))
    traced = outline(tables, "\U00020000")
    traced.draw(pen := AreaPen(), None)
    assert pen.value == pytest.approx(-np.pi * (24**2 - 16**2) * (1024 / 51) ** 2, rel=0.01)
    assert traced.numberOfContours == 2 and len(traced.flags) <= 24
    assert (np.array(traced.flags) & 1).mean() < 0.5


@pytest.mark.parametrize("name", ["DejaVuSerif", "DejaVuSans", "STIXGeneralItalic"])
def test_type_keeps_its_greys_with_few_points(fonts, name):
    source = open_glyphs(fonts / f"{name}.ttf")
    glyphs = source.read("EHKRSagks&4", 128, {})
    font = build_font("Traced", Contents(glyphs))
    tables, points = TTFont(io.BytesIO(font)), np.zeros(2)
    for character, glyph in glyphs.items():
        error = np.abs(freetype(font, character, glyph).astype(int) - glyph.pixels)
        assert error.sum() < 0.04 * (255 - glyph.pixels).sum()
        points += [len(outline(each, character).flags) for each in (tables, source.face.tables)]
    assert points[0] <= 1.5 * points[1]


@pytest.mark.parametrize(("side", "blur"), [(16, 0), (48, 0), (64, 0.7), (128, 2), (256, 3)])
def test_any_picture_gives_outlines_that_stay_near_its_ink(side, blur):
    noise = gaussian_filter(np.random.default_rng(side).normal(size=(side, side)), blur)
    glyph = Glyph((128 + 200 * noise / noise.std()).clip(0, 255).astype(np.uint8), Placement(0, 1, 1))
    font = build_font("Noise", Contents({"a": glyph}))
    traced = outline(TTFont(io.BytesIO(font)), "a")
    assert min(traced.xMin, traced.yMin) > -250 and max(traced.xMax, traced.yMax) < 1285 + 250
    assert iou(freetype(font, "a", glyph), glyph.pixels) > 0.75


def test_several_processes_trace_what_one_does(fonts, monkeypatch):
    monkeypatch.setattr("calotype.recipes.font.opentype.shapes._GLYPHS_PER_PROCESS", 1)
    contents = Contents(open_glyphs(fonts / "DejaVuSans.ttf").read("abc", 64, {}))
    one, two = (TTFont(io.BytesIO(build_font("A", contents, processes))).reader["glyf"] for processes in (1, 2))
    assert one == two
