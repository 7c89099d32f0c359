import io

import numpy as np
import pytest
from fontTools.pens.areaPen import AreaPen
from fontTools.ttLib import TTFont

from calotype.recipes.font.glyphs.characters import choose_characters
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.glyphs.font_file import open_face
from calotype.recipes.font.glyphs.rendering import Glyph, guess_placement, ink_box
from calotype.recipes.font.opentype.building import Contents, build_font
from calotype.recipes.font.opentype.code_pages import claim_code_pages
from tests.recipes.font.outlines import assert_sanitary, outline, subset
from tests.shared import DATA


def block(character, top=20):
    pixels = np.full((64, 64), 255, np.uint8)
    pixels[top:52, 12:52] = 0
    return Glyph(pixels, guess_placement(character, ink_box(pixels)))


def built(**contents):
    return TTFont(io.BytesIO(build_font("Test", Contents(**contents))))


def test_the_users_lines_kerning_and_ligatures_stay(fonts, tmp_path):
    path = subset(fonts / "DejaVuSerif.ttf", "AVTfio", tmp_path)
    font = build_font("Test", Contents({"湖": block("湖"), "A": block("A")}, own_font=open_face(path)))
    assert_sanitary(font, tmp_path)
    old, new = TTFont(path), TTFont(io.BytesIO(font))
    assert new.getGlyphOrder()[: len(old.getGlyphOrder())] == old.getGlyphOrder()
    assert len(old.getGlyphOrder()) > len("AVTfio") + 1  # The ligature has no character.
    assert all(new.reader[tag] == old.reader[tag] for tag in ("GPOS", "GSUB"))
    assert outline(new, "A").coordinates == outline(old, "A").coordinates
    for tag, fields in {"hhea": "ascent descent lineGap", "OS/2": "sTypoAscender sTypoLineGap usWinAscent"}.items():
        assert all(getattr(new[tag], field) == getattr(old[tag], field) for field in fields.split())


def test_a_full_font_gives_up_its_alternates_to_make_room(fonts, tmp_path, monkeypatch, caplog):
    path = subset(fonts / "DejaVuSerif.ttf", "AVfil", tmp_path)
    monkeypatch.setattr("calotype.recipes.font.opentype.building._MOST_GLYPHS", 10)
    font = built(drawn={"湖": block("湖")}, own_font=open_face(path))
    assert set(map(ord, "AVfil湖")) <= set(font.getBestCmap()) and "GSUB" not in font and "too full" in caplog.text


def test_a_coarse_font_is_scaled_with_its_lines(fonts, tmp_path):
    from fontTools.ttLib.scaleUpem import scale_upem

    coarse = TTFont(subset(fonts / "DejaVuSerif.ttf", "AV", tmp_path))
    scale_upem(coarse, 64)
    coarse.save(tmp_path / "coarse.ttf")
    font = built(own_font=open_face(tmp_path / "coarse.ttf"))
    assert font["head"].unitsPerEm == 1024 and font["hhea"].ascent == 16 * coarse["hhea"].ascent
    assert font["hmtx"]["A"][0] == 16 * coarse["hmtx"]["A"][0]


def test_ideographs_are_centred_in_a_column():
    font = built(drawn={"湖": block("湖", top=12)})
    advance, top_bearing = font["vmtx"]["uni6E56"]
    glyph = outline(font, "湖")
    assert advance == 1024 == font["vhea"].advanceHeightMax
    assert top_bearing == pytest.approx((advance - glyph.yMax + glyph.yMin) / 2, abs=1)


@pytest.mark.parametrize(
    ("characters", "pages"),
    [
        ("你们这中央", {18}),
        ("這們說", {20}),
        ("한글", {19}),
        ("かなA", {0, 17}),
        ("駅で働く", {17}),
        ("gb2312", {0, 18}),
        ("gb2312,jis-1,hangul", {0, 17, 18, 19}),
        ("latin-1", {0}),
    ],
)
def test_code_pages(characters, pages):
    font = built(drawn={"a": block("a")})
    chosen = choose_characters(characters) if characters.isascii() else characters
    for table in font["cmap"].tables:
        table.cmap = dict.fromkeys(map(ord, chosen), "a")
    claim_code_pages(font)
    assert font["OS/2"].getCodePageRanges() & {0, 17, 18, 19, 20, 21} == pages


@pytest.mark.parametrize("accents", ["`\u00b4¨\u02c6\u00b8", "`.^,"], ids=["accents", "stand-ins"])
def test_accented_letters_are_composed_from_the_users_own(fonts, accents):
    own = open_glyphs(fonts / "DejaVuSans.ttf").read("Eceiou" + accents, 128, {})
    font = built(drawn={"é": block("é"), "ñ": block("ñ")}, own_pictures=own, accented="éèÉîüçñǜ")
    contours = [outline(font, character).numberOfContours for character in "éèÉîüçǜñ"]
    assert contours == [3, 3, 2, 2, 3, 2, 4, 1]
    for letter, accented in zip("eEu", "éÉü", strict=True):
        plain, marked = outline(font, letter), outline(font, accented)
        assert marked.coordinates[: len(plain.flags)] == list(plain.coordinates)
        x, y = np.array(marked.coordinates[len(plain.flags) :]).T
        assert 30 < y.min() - plain.yMax < 90
        assert (x.min() + x.max()) / 2 == pytest.approx((plain.xMin + plain.xMax) / 2, abs=30)
    assert outline(font, "ç").yMin < -100
    areas = {}
    for character in "eé":
        outline(font, character).draw(pen := AreaPen(), None)
        areas[character] = -pen.value
    assert areas["é"] > areas["e"]  # A mirrored accent would count against it.


@pytest.mark.shared
def test_a_variable_font_is_used_at_its_regular_weight(caplog, tmp_path):
    caplog.set_level("INFO")
    source = open_glyphs(DATA / "inputs-more/variable-font/Bars[wght].ttf")
    assert 1 - source.glyph("H", 128).pixels.mean() / 255 == pytest.approx(0.088, abs=0.015)
    assert "weight 400" in caplog.text
    (tmp_path / "copy.ttf").write_bytes(build_font("Copy", Contents(own_font=source.face)))
    copy = open_glyphs(tmp_path / "copy.ttf").glyph("H", 128)
    assert 1 - copy.pixels.mean() / 255 == pytest.approx(0.088, abs=0.015)
    assert copy.placement.advance == pytest.approx(source.glyph("H", 128).placement.advance, abs=0.002)
