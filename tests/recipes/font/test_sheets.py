import string

import numpy as np
import pytest
from font_intuitive import font_files
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.characters import choose_characters
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.glyphs.rendering import framed
from calotype.recipes.font.glyphs.scans import cleaned, shows_many_glyphs
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.finding import find_pages
from calotype.recipes.font.sheets.reading import read_sheets
from calotype.recipes.font.sheets.template import write_template
from tests.recipes.font.outlines import assert_sanitary, outline
from tests.recipes.font.photos import PER_MM, pen_origin, photograph, printed, write

HAND = font_files["Intuitive"]
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "ßæøþ£€«»¿\u00b4¨"
EMPTY = "Qk7ø"


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "sheets.pdf"
    write_template(CHARACTERS, path, None, overwrite=False)
    return printed(path)


@pytest.fixture(scope="module")
def filled(blank):
    pages = [page.copy() for page in blank]
    for index, character in enumerate(CHARACTERS):
        if character not in EMPTY:
            write(pages[index // 100], index % 100, character, HAND)
    return pages


@pytest.fixture
def predict(cli, model_file, tmp_path):
    return lambda given: cli(
        "predict", "font", "--model", model_file, "--references", given, "--out", tmp_path / "a.ttf"
    )


def ink_of(font, character):
    """At 100 pixels to the em, on a fixed baseline, from its left edge."""
    page = Image.new("L", (300, 160))
    ImageDraw.Draw(page).text((50, 110), character, 255, font, "ls")
    left = page.point(lambda level: level // 128).getbbox()[0]
    return np.asarray(page)[:, left : left + 130] > 127


def likeness(first, second):
    return (first & second).sum() / (first | second).sum()


def test_photos_of_filled_sheets_give_back_every_glyph(filled, predict, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    (photos / "1.jpg").write_bytes(photograph(filled[1], 1, turn=-93, height=2000))
    (photos / "IMG_2.jpg").write_bytes(photograph(filled[0], 2, turn=184, bend=3))
    (photos / "old").mkdir()
    Image.new("L", (64, 64)).save(photos / "old/k.png")
    result = predict(photos)
    assert result.code == 0 and f"Read {len(CHARACTERS) - len(EMPTY)} glyph" in result.err
    assert_sanitary((tmp_path / "a.ttf").read_bytes(), tmp_path)

    written = [character for character in CHARACTERS if character not in EMPTY]
    real, ours = (ImageFont.truetype(path, 100) for path in (HAND, tmp_path / "a.ttf"))
    originals = [ink_of(real, character) for character in written]
    for character, original in zip(written, originals, strict=True):
        ink = ink_of(ours, character)
        assert likeness(ink, original) > 0.6, character
        assert likeness(ink, original) >= max(likeness(ink, other) for other in originals), character
    tables = TTFont(tmp_path / "a.ttf")
    assert not set(map(ord, EMPTY)) & set(tables.getBestCmap())
    assert outline(tables, "é").numberOfContours == outline(tables, "e").numberOfContours + 1


def test_spilling_glyphs_keep_their_size_and_baseline(blank, caplog):
    page = blank[0].copy()
    write(page, 22, "W", HAND, scale=1.9, shift=(2, 0))
    write(page, 23, "x", HAND, shift=(3, 0))
    write(page, 32, "g", HAND, scale=1.2, shift=(0, 5))
    write(page, 44, "i", HAND, scale=1.6)
    x, y = pen_origin(60)
    ImageDraw.Draw(page).line([(x + 2 * PER_MM, y - 30), (x + 28 * PER_MM, y - 90)], 40, 8)
    glyphs = read_sheets(np.asarray(page), "scan")
    assert set(glyphs) == {CHARACTERS[index] for index in (22, 23, 32, 44, 60, 61)} and "89 run into" in caplog.text
    for index, character, scale, drop in ((22, "W", 1.9, 0), (32, "g", 1.2, 5), (44, "i", 1.6, 0)):
        glyph = glyphs[CHARACTERS[index]]
        em = glyph.em * len(glyph.pixels)
        rows, columns = np.nonzero(glyph.pixels < 128)
        mask, (_, top) = ImageFont.truetype(HAND, em * scale).getmask2(character, anchor="ls")
        left, _, right, _ = mask.getbbox()
        assert np.ptp(columns) + 1 == pytest.approx(right - left, abs=4)
        assert rows.min() - glyph.placement.baseline * len(glyph.pixels) == pytest.approx(top + drop * em / 12, abs=4)
        assert framed(character, glyph, 64).pixels.shape == (64, 64)


def test_a_black_and_white_scan_in_a_pdf_loses_its_guides_and_labels(filled, predict, tmp_path):
    filled[1].rotate(1.5, Image.Resampling.BICUBIC, fillcolor=255).point(lambda level: 255 * (level > 225)).save(
        tmp_path / "scan.pdf"
    )
    result = predict(tmp_path / "scan.pdf")
    assert result.code == 0 and "Read 5 glyph" in result.err
    real, ours = (ImageFont.truetype(path, 100) for path in (HAND, tmp_path / "a.ttf"))
    assert all(likeness(ink_of(real, each), ink_of(ours, each)) > 0.65 for each in CHARACTERS[100:103])


def test_three_codes_are_enough_and_two_are_not(filled):
    pixels = np.array(filled[1])
    pixels[:420, :420] = 255
    assert list(read_sheets(pixels, "scan")) == list(CHARACTERS[100:])
    with pytest.raises(CalotypeError, match="only 2 of its 4 corner codes"):
        read_sheets(np.asarray(filled[1])[:2000], "scan")


def test_cells_outside_the_photo_are_named(filled, caplog):
    turned = filled[0].rotate(45, Image.Resampling.BILINEAR, expand=True, fillcolor=200)
    glyphs = read_sheets(np.asarray(turned)[:, 1000:], "photo")
    assert "cuts off the cells of abc" in caplog.text and "a" not in glyphs and "j" in glyphs


def test_the_command_writes_the_latin_sheets_once(cli, tmp_path):
    assert cli("template", "font", "--out", tmp_path / "a.pdf").code == 0
    pages = [find_pages(np.asarray(page), "page")[0].characters for page in printed(tmp_path / "a.pdf")]
    assert "".join(pages).rstrip() == "".join(choose_characters("latin"))
    again = cli("template", "font", "--characters", "ascii", "--out", tmp_path / "a.pdf")
    assert again.code == 1 and "--overwrite" in again.err


def test_empty_sheets_are_refused(blank, predict, tmp_path):
    (tmp_path / "blank.jpg").write_bytes(photograph(blank[0], 3, height=1800))
    result = predict(tmp_path / "blank.jpg")
    assert result.code == 1 and "Nothing is written" in result.err and not (tmp_path / "a.ttf").exists()


@pytest.mark.parametrize(("name", "lines"), [("IMG_1.jpg", 8), ("a.jpg", 8), ("line.jpg", 1)])
def test_a_photo_of_many_glyphs_is_refused(predict, tmp_path, name, lines):
    page = Image.new("L", (1000, 1400), 255)
    text = "\n".join(["A B C D e f g h 1 2"] * lines)
    ImageDraw.Draw(page).multiline_text((60, 60), text, 30, ImageFont.truetype(HAND, 100), spacing=50)
    (tmp_path / name).write_bytes(photograph(page, 0, height=900, bend=0))
    result = predict(tmp_path / name)
    assert result.code == 1 and "shows many glyphs" in result.err and not (tmp_path / "a.ttf").exists()


def test_a_glyph_in_many_pieces_is_still_one(fonts):
    glyphs = open_glyphs(fonts / "DejaVuSans.ttf").read("‰…⁂∷☷ǖ※▦", 400, {})
    assert len(glyphs) == 8 and not any(shows_many_glyphs(glyph.pixels) for glyph in glyphs.values())


def test_a_grainy_pencil_glyph_is_still_one(fonts):
    ink = 1 - open_glyphs(fonts / "DejaVuSans-Bold.ttf").glyph("&", 700).pixels / 255
    grain = np.kron(np.random.default_rng(0).random((175, 175)), np.ones((4, 4)))
    assert not shows_many_glyphs(cleaned((220 - 150 * ink * grain).astype(np.uint8)))


def test_wide_characters_get_rows_of_their_own_and_the_codes_tell_every_cell():
    (page,) = layout.paginate("a湖b\U00020000")
    assert page.rstrip() == "湖\U00020000        ab"
    codes = [layout.decode(code.encode()) for code in layout.codes_of(page)]
    assert codes[0].characters + codes[1].characters == page == codes[3].characters + codes[2].characters
    assert layout.decode(b"https://example.org") is None


def test_characters_that_no_font_has_are_named(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    with pytest.raises(CalotypeError, match=r"龘.*--content"):
        write_template("龘", tmp_path / "a.pdf", None, overwrite=False)
    assert write_template("ab龘", tmp_path / "a.pdf", None, overwrite=False)[0].rstrip() == "ab"
    assert "龘" in caplog.text
    assert write_template("湖한", tmp_path / "b.pdf", None, overwrite=False)[0].rstrip() == "湖한"


def test_labels_come_from_installed_fonts(fonts, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [str(fonts / "STIXGeneral.ttf"), __file__])
    assert write_template("\U0001d49c", tmp_path / "a.pdf", None, overwrite=False)[0].rstrip() == "\U0001d49c"
