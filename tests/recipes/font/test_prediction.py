import io

import numpy as np
import pytest
from fontTools.pens.areaPen import AreaPen
from fontTools.ttLib import TTFont
from fontTools.ufoLib.kerning import lookupKerningValue
from PIL import Image
from ufoLib2 import Font

from calotype.recipes.font.glyphs.folders import PictureGlyphs, glyph_file_name, named_character, open_glyphs
from calotype.recipes.font.glyphs.rendering import Glyph, Placement
from calotype.recipes.font.planning import make_plan
from calotype.recipes.font.typeface import Spacing
from tests.recipes.font.outlines import assert_sanitary, freetype, iou, outline, subset
from tests.shared import DATA


@pytest.fixture
def own(fonts, tmp_path):
    """A designer's three letters."""
    (folder := tmp_path / "own").mkdir()
    for character, glyph in open_glyphs(fonts / "DejaVuSerif-Bold.ttf").read("abk", 128, {}).items():
        Image.fromarray(glyph.pixels).save(folder / f"{character}.png")
    return folder


@pytest.fixture
def predict(cli, model_file):
    return lambda *arguments: cli("predict", "font", "--model", model_file, *arguments)


def test_a_folder_gets_every_content_glyph(predict, own, model, tmp_path):
    assert predict("--references", own, "--out", tmp_path / "out").code == 0
    written, expected = open_glyphs(tmp_path / "out"), model.predict(own)
    assert sorted(written.characters) == sorted("ABCDEabgijW./O8") and len(list((tmp_path / "out").iterdir())) == 15
    assert all(iou(written.grey(character), pixels) > 0.97 for character, pixels in expected.items())
    again = predict("--references", own, "--out", tmp_path / "out")
    assert again.code == 1 and "--overwrite" in again.err
    over_inputs = predict("--references", own, "--out", own, "--overwrite")
    assert over_inputs.code == 1 and "is an input" in over_inputs.err


def test_a_font_is_sound_and_holds_what_was_drawn(predict, own, model, tmp_path):
    out, sheet = tmp_path / "字 One.ttf", tmp_path / "sheet.png"
    result = predict("--references", own, "--text", "Bag 8.i湖", "--specimen", sheet, "--out", out)
    assert result.code == 0 and "Cannot draw 1" in result.err and "湖" in result.err
    assert_sanitary(out.read_bytes(), tmp_path)
    font = TTFont(out)
    assert set(map(chr, font.getBestCmap())) == set("Bag8.ibk \u00a0\u3000")
    assert font["name"].getBestFamilyName() == "字 One" and font["name"].getDebugName(6).isascii()
    for character, glyph in model.typeface(make_plan(model, own, "Bg8i")).glyphs.items():
        assert iou(freetype(out.read_bytes(), character, glyph), glyph.pixels) >= 0.9
    letter = font["glyf"]["B"]
    assert abs(letter.yMin) < 80 and font["glyf"]["g"].yMin < -120
    assert 0 < letter.xMin == font["hmtx"]["B"][1] and letter.xMax < font["hmtx"]["B"][0]
    assert font["hmtx"]["i"][0] < font["hmtx"]["B"][0] / 2
    assert font["glyf"]["a"].xMax - font["glyf"]["a"].xMin == pytest.approx(0.585 * 1024, abs=25)
    assert (30, 90, 190) in {colour for _, colour in Image.open(sheet).getcolors(2**16)}


def test_a_partial_font_keeps_its_outlines_and_spacing(model, fonts, tmp_path):
    partial = TTFont(subset(fonts / "DejaVuSansMono.ttf", "abgijABCDEOé ", tmp_path))
    font = model.font(tmp_path / "partial.ttf", "aW.")
    assert_sanitary(font, tmp_path)
    tables = TTFont(io.BytesIO(font))
    for character in "aé":
        old, new = (
            each["glyf"][each.getBestCmap()[ord(character)]].getCoordinates(each["glyf"]) for each in (partial, tables)
        )
        assert set(old[0]) >= set(new[0]) and len(new[0]) > 20
    widths = [tables["hmtx"][tables.getBestCmap()[ord(character)]][0] for character in "aW. "]
    assert widths == [1233] * 4


@pytest.mark.shared
def test_cubic_outlines_are_kept_clockwise(model, tmp_path):
    font = model.font(DATA / "inputs/fonts/cff.otf", "a")
    assert_sanitary(font, tmp_path)
    areas = []
    for tables in (TTFont(DATA / "inputs/fonts/cff.otf"), TTFont(io.BytesIO(font))):
        tables.getGlyphSet()[tables.getBestCmap()[ord("L")]].draw(pen := AreaPen())
        areas.append(pen.value)
    assert areas[1] == pytest.approx(-abs(areas[0]), rel=0.01)


@pytest.mark.parametrize("kind", ["dim", "light on dark", "clear", "tight"])
def test_scans_come_out_like_clean_glyphs(fonts, kind):
    guide = open_glyphs(fonts / "DejaVuSans.ttf")
    ink = np.pad(1 - guide.glyph("g", 400).pixels / 255, ((30, 250), (500, 10)))
    random = np.random.default_rng(0)
    paper = np.linspace(140, 220, ink.shape[1]) + random.normal(0, 4, ink.shape)
    ink[5:8, 5:8] = kind != "tight"  # A speck.
    rows, columns = np.nonzero(ink)
    scan = {
        "dim": paper * (1 - 0.6 * ink),
        "light on dark": 20 + 220 * ink,
        "clear": np.dstack([0 * ink, 0 * ink, 0 * ink + 90, 255 * ink]),
        "tight": 255 - 255 * ink[rows.min() : rows.max(), columns.min() : columns.max()],
    }[kind]
    glyph = PictureGlyphs({"g": Image.fromarray(scan.astype(np.uint8))}, guide).glyph("g", 64)
    assert iou(glyph.pixels, guide.glyph("g", 64).pixels) > 0.85 and glyph.pixels[0].min() == 255


@pytest.mark.parametrize("width", [512, 600])
def test_ruling_and_dust_are_not_ink(fonts, width):
    guide = open_glyphs(fonts / "DejaVuSans.ttf")
    cell = np.pad(guide.glyph("a", 512).pixels, ((0, 0), (0, width - 512)), constant_values=255)
    cell[:3] = cell[-3:] = cell[:, :3] = cell[:, -3:] = cell[60:67, 60:67] = 0
    pixels = PictureGlyphs({"a": cell}, guide).glyph("a", 64).pixels
    assert iou(pixels, guide.glyph("a", 64).pixels) > 0.85 and pixels[:16].min() == 255


def test_earlier_results_never_pass_for_the_users_own(own):
    (own / "0ut").mkdir()
    for name in ("a.png", "z.png"):
        (own / "0ut" / name).write_bytes((own / "k.png").read_bytes())
    found = open_glyphs(own)
    assert found.pictures == {name: own / f"{name}.png" for name in "abk"} and found.skipped[0].path == own / "0ut"


def test_own_pictures_are_kept_however_faint_and_whatever_the_model_knows(model, own, caplog):
    faint, dot = np.full((64, 64), 255, np.uint8), np.full((200, 300), 255, np.uint8)
    faint[20:50, 30:34], dot[150:165, 40:55] = 150, 0
    tables = TTFont(io.BytesIO(model.font({"a": own / "a.png", "i": faint, "。": dot, "·": dot, "湖": dot}, "。湖")))
    stem, stop, point, block = (outline(tables, character) for character in "i。·湖")
    assert stem.numberOfContours == 1 and stem.yMax - stem.yMin == pytest.approx(30 * 1024 / 51, abs=20)
    assert stop.xMax < 400 and stop.yMax < 300 and point.yMax - point.yMin < 200 and block.yMax - block.yMin > 800
    assert "size of your 。 is a guess" in caplog.text and "Cannot draw" not in caplog.text


def test_light_on_dark_is_turned_at_the_models_own_size(fonts):
    pixels = open_glyphs(fonts / "DejaVuSans.ttf").glyph("H", 64).pixels
    np.testing.assert_equal(PictureGlyphs({"H": 255 - pixels}).glyph("H", 64).pixels, pixels)


def test_the_content_fonts_notices_travel_through_the_model(model, own, fonts):
    names = TTFont(io.BytesIO(model.font(own, "B")))["name"], TTFont(fonts / "DejaVuSans.ttf")["name"]
    for number in (0, 13):
        assert names[0].getDebugName(number) == names[1].getDebugName(number) and "Bitstream" in names[0].getDebugName(
            number
        )


def test_long_work_shows_its_progress(model, own, monkeypatch, caplog):
    monkeypatch.setattr("calotype.media.files.progress._SECONDS_PER_LINE", -1)
    caplog.set_level("INFO")
    model.font(own, "BCD")
    assert "Drawing glyphs: 2 of 3" in caplog.text and "Tracing glyphs: 2 of 3" in caplog.text


def test_named_sets_choose_what_is_drawn(predict, own, tmp_path):
    result = predict("--references", own, "--characters", "Punctuation", "--text", "B", "--out", tmp_path / "out")
    assert result.code == 0 and sorted(open_glyphs(tmp_path / "out").characters) == list("./B")


def test_woff2_and_ufo_hold_the_same_outlines_and_the_kerning(predict, fonts, tmp_path):
    partial = subset(fonts / "DejaVuSerif.ttf", "AVTabg", tmp_path)
    for name in ("a.ttf", "a.woff2", "a.ufo"):
        assert predict("--references", partial, "--text", "B8", "--out", tmp_path / name).code == 0
    plain, packed, source = TTFont(tmp_path / "a.ttf"), TTFont(tmp_path / "a.woff2"), Font.open(tmp_path / "a.ufo")
    assert packed.flavor == "woff2" and source.info.familyName == "a"
    for character in "AB8":
        name, points = plain.getBestCmap()[ord(character)], list(outline(plain, character).coordinates)
        assert list(outline(packed, character).coordinates) == points and source[name].unicode == ord(character)
        assert {(point.x, point.y) for contour in source[name] for point in contour} == set(points)
    assert lookupKerningValue(("A", "V"), source.kerning, source.groups) == -102

    again = ["--references", partial, "--text", "B", "--out", tmp_path / "a.ufo"]
    assert "--overwrite" in predict(*again).err
    assert predict(*again, "--overwrite").code == 0 and "eight" not in Font.open(tmp_path / "a.ufo")


def test_wide_punctuation_keeps_its_bearing_wherever_it_was_drawn():
    centred = np.full((64, 64), 255, np.uint8)
    centred[44:52, 28:36] = 0
    content = Glyph(centred, Placement(24 / 64, 52 / 64, 51 / 64))
    assert Spacing().place("。", np.roll(centred, -18, 1), content).origin == 6 / 64


def test_pictures_of_the_models_size_are_taken_as_they_are():
    pixels = np.random.default_rng(0).integers(90, 200, (64, 64), np.uint8)
    np.testing.assert_equal(PictureGlyphs({"a": pixels}).glyph("a", 64).pixels, pixels)


def test_each_reference_is_encoded_once(model, own):
    counts = []
    with model.generator.reference_encoder.register_forward_hook(lambda _, __, result: counts.append(len(result))):
        drawn = model.predict({path.stem: Image.open(path) for path in own.iterdir()})
    assert sum(counts) == 3 and len(drawn) == 15 and drawn["B"].size == (64, 64)


def test_the_mapping_is_obeyed_and_its_gaps_are_told(model, own, caplog):
    plan = make_plan(model, own, "BCD", mapping={"B": ["k", "k"], "C": ["a", "z"]})
    assert plan.mapping["B"] == ["k", "k"] and set(plan.mapping["C"] + plan.mapping["D"]) <= set("ab")
    assert "missing: CD" in caplog.text


def test_references_can_be_chosen_by_parts(model, own, tmp_path):
    (tmp_path / "parts.txt").write_text("B:a(1,2)\nk:a(1,3)\nb:a(2,4)\n")
    assert make_plan(model, own, "B", decomposition=tmp_path / "parts.txt").mapping == {"B": ["b", "k", "a"]}


@pytest.mark.parametrize("stems", [("scan a", "scan b", "scan c"), ("8", "9", "10")])
def test_unnamed_references_are_spread(model, own, stems):
    for path, stem in zip(list(own.iterdir()), stems, strict=True):
        path.rename(path.with_stem(stem))
    assert len(set(make_plan(model, own, "B").mapping["B"])) == 3


def test_a_damaged_reference_is_listed_and_the_rest_is_written(predict, own, tmp_path):
    (own / "g.png").write_bytes(b"\x89PNG")
    result = predict("--references", own, "--text", "B", "--out", tmp_path / "new.ttf")
    assert result.code == 1 and "g.png" in result.err and 66 in TTFont(tmp_path / "new.ttf").getBestCmap()


@pytest.mark.parametrize(
    ("flags", "out", "code", "message"),
    [
        (["--text", "湖"], "out", 1, "nothing to draw"),
        ([], "out.otf", 2, ".ttf file"),
        (["--name", ""], "out.ttf", 2, "--name"),
        (["--content", "nowhere.ttf"], "out", 1, "nowhere.ttf"),
    ],
)
def test_wrong_calls_write_nothing(predict, own, tmp_path, flags, out, code, message):
    result = predict("--references", own, *flags, "--out", tmp_path / out)
    assert result.code == code and message in result.err and not (tmp_path / out).exists()


def test_blank_references_are_refused(predict, tmp_path):
    Image.new("L", (300, 200), 230).save(tmp_path / "a.png")
    result = predict("--references", tmp_path, "--out", tmp_path / "out.ttf")
    assert result.code == 1 and "no usable glyph" in result.err


def test_file_names_lead_back_to_their_characters():
    characters = "aA./\\éσς\uf900\u8c48\U00020000"
    names = [glyph_file_name(character, portable=True) for character in characters]
    assert "".join(named_character(name.removesuffix(".png")) for name in names) == characters
    assert len({name.casefold() for name in names}) == len(names) and named_character("e\u0301") == "é"
