import pickle

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.font_file import open_face

WIDTHS = {".notdef": 500, "bar": 100, "block": 800, "copy_of_fallback": 500, "blank": 0}
UNICODE = {ord("l"): "bar", ord("一"): "block", ord("二"): "copy_of_fallback", ord("三"): "blank"}


def rectangle(width):
    pen = TTGlyphPen(None)
    if width:
        pen.moveTo((0, 0))
        for corner in ((0, 700), (width, 700), (width, 0)):
            pen.lineTo(corner)
        pen.closePath()
    return pen.glyph()


def make_font(path, maps, flavor=None):
    """`maps` goes from (platform, encoding) to a character map."""
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(WIDTHS))
    builder.setupCharacterMap({})
    builder.font["cmap"].tables = [CmapSubtable.newSubtable(4) for _ in maps]
    for table, (key, entries) in zip(builder.font["cmap"].tables, maps.items(), strict=True):
        (table.platformID, table.platEncID), table.language, table.cmap = key, 0, entries
    builder.setupGlyf({name: rectangle(width) for name, width in WIDTHS.items()})
    builder.setupHorizontalMetrics(dict.fromkeys(WIDTHS, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Blocks", "styleName": "Bold"})
    builder.setupPost()
    builder.font.flavor = flavor
    builder.save(path)
    return path


@pytest.mark.parametrize(
    ("maps", "flavor"),
    [
        ({(3, 1): UNICODE}, None),
        ({(3, 1): UNICODE}, "woff"),
        ({(3, 1): UNICODE}, "woff2"),
        ({(0, 3): UNICODE, (3, 1): {ord("l"): "bar"}}, None),
        ({(3, 3): {int.from_bytes(chr(code).encode("gbk")): name for code, name in UNICODE.items()}}, None),
    ],
    ids=["plain", "woff", "woff2", "Latin-only Windows map", "GBK map"],
)
def test_the_best_map_decides_what_is_drawn(tmp_path, maps, flavor):
    face = pickle.loads(pickle.dumps(open_face(make_font(tmp_path / "字体 #1.ttf", maps, flavor))))
    assert (face.name, face.characters) == ("Blocks Bold", frozenset("l一二三"))
    assert list(filter(face.draws, "l一二三四")) == ["l", "一"]
    assert face.pillow(100).getmask("一").getbbox()[2] == 80


def test_a_font_filed_as_symbols_is_typed_as_latin(tmp_path):
    face = open_face(make_font(tmp_path / "display.ttf", {(3, 0): {0xF041: "bar"}}))
    assert face.characters == {"A"} and face.draws("A")


def test_unusable_fonts_are_named(tmp_path):
    whole = make_font(tmp_path / "whole.ttf", {(3, 1): UNICODE})
    make_font(tmp_path / "unmapped.ttf", {(1, 7): {0x41: "bar"}})
    for name, content in {"cut.ttf": whole.read_bytes()[:-20], "page.ttf": b"<html>" * 9, "empty.ttf": b""}.items():
        (tmp_path / name).write_bytes(content)
    causes = {
        "whole.ttf#1": "has 1 face",
        "unmapped.ttf": "no character map",
        "cut.ttf": "cut off",
        "page.ttf": "not a TrueType",
        "empty.ttf": "empty",
        "gone.ttf": "Cannot read",
    }
    for name, cause in causes.items():
        with pytest.raises(CalotypeError, match=cause):
            open_face(tmp_path / name)
