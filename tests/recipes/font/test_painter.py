import io

import numpy as np
import pytest
import torch
from fontTools.ttLib import TTFont
from PIL import Image
from skimage.measure import label

import calotype
from calotype.errors import CalotypeError, UsageError
from calotype.recipes.font.fitting import with_every_stroke
from calotype.recipes.font.glyphs.character_sets import SETS
from calotype.recipes.font.glyphs.characters import visible_characters
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.glyphs.rendering import BASELINE, ink_box, pixels_of
from calotype.recipes.font.painting.alignment import aligned
from calotype.recipes.font.painting.distances import inked, moved, signed_distances, stroke_width
from calotype.recipes.font.painting.faces import ContentFace, as_ink, every_face, nearest_face, usual_characters
from calotype.recipes.font.painting.layout import Layout
from calotype.recipes.font.scoring import FontScorer
from calotype.recipes.font.training import Font
from tests.recipes.font.outlines import assert_sanitary, iou, subset

IDEOGRAPHS = "直骨湖明林国想海"


@pytest.fixture(scope="module")
def default():
    return calotype.load("font", device="cpu", precision="fp32")


def pictures(source, text):
    return pixels_of(source.read(text, 128, {}))


def slanted(pixels):
    """A fifth narrower, and leaning to the right."""
    matrix = (1.25, 0.2, -28.8, 0, 1, 0)
    return np.array(Image.fromarray(pixels).transform((128, 128), 0, matrix, Image.BICUBIC, fillcolor=255))


def distances(glyphs):
    return signed_distances(as_ink(list(glyphs)))


def grey(distances):
    return 255 - 255 * inked(distances)[:, 0].numpy()


def test_distances_hold_the_glyph_and_measure_from_its_edge():
    ink = torch.zeros(1, 1, 32, 32)
    ink[..., 10:16, 2:30], ink[..., 16, 2:30] = 1, 0.25
    found = signed_distances(ink)
    assert torch.equal(inked(found), ink)
    assert found[0, 0, 7:20, 16].tolist() == [
        2.5,
        1.5,
        0.5,
        -0.5,
        -1.5,
        -2.5,
        -2.75,
        -1.75,
        -0.75,
        0.25,
        1.25,
        2.25,
        3.25,
    ]


def test_alignment_lays_one_face_over_another():
    content = pictures(ContentFace("sans"), "湖明").values()
    target = [slanted(each) for each in content]
    assert all(iou(*pair) < 0.4 for pair in zip(content, target, strict=True))
    assert all(
        iou(*pair) > 0.8 for pair in zip(grey(aligned(distances(content), distances(target))), target, strict=True)
    )


def test_a_layout_carries_over_to_other_glyphs_and_keeps_letters_on_their_line():
    face = ContentFace("sans")
    content = pictures(face, IDEOGRAPHS).values()
    layout = Layout(IDEOGRAPHS, distances(content), distances(map(slanted, content)))

    def laid_out(character):
        plain = distances(pictures(face, character).values())
        return grey(moved(plain, layout.grid(character, plain)))[0]

    assert iou(laid_out("晴"), slanted(pictures(face, "晴")["晴"])) > 0.7
    assert ink_box(laid_out("L")).bottom == pytest.approx(BASELINE, abs=0.01)


def test_a_stroke_that_the_painter_drops_is_put_back():
    content = torch.zeros(1, 1, 64, 64)
    content[..., 10:16, 8:56] = content[..., 40:42, 8:56] = 1
    painted = torch.zeros_like(content)
    painted[..., 12:14, 10:54] = 1
    mended = with_every_stroke(painted, content)
    assert torch.equal(mended[..., :30, :], painted[..., :30, :])
    assert torch.equal(mended[..., 30:, :], content[..., 30:, :])


def test_every_content_face_has_every_set_and_its_licence():
    wanted = visible_characters(" ".join("".join(characters() for characters in SETS.values())))
    for face in every_face():
        lacking = {character for character in wanted if character not in face}
        assert lacking <= set(SETS["latin"]()) - set(SETS["latin-1"]()), face.name
        assert "Open Font License" in face.notices["licenseDescription"] and face.notices["copyright"]


@pytest.mark.parametrize(("style", "japanese"), [("serif", False), ("kai", True)])
def test_the_nearest_face_has_the_style_and_the_regional_forms(style, japanese):
    face = ContentFace(style, japanese=japanese)
    assert nearest_face({key: slanted(each) for key, each in pictures(face, "直骨海").items()}).name == face.name


def test_the_scripts_of_the_references_say_what_is_drawn():
    assert "é" in usual_characters("abc") and not {"你", "한"} & set(usual_characters("abc"))
    assert set("你们这働あ7。") <= set(usual_characters("湖")) and "한" in usual_characters("가")


def test_with_no_model_a_serif_gets_serifs_and_the_font_its_licence(cli, fonts, tmp_path):
    real, out = fonts / "DejaVuSerif-Bold.ttf", tmp_path / "Mine.ttf"
    subset(real, "BEHT", tmp_path)
    arguments = ["--references", tmp_path / "partial.ttf", "--text", "F你あ한", "--fit-steps", 2, "--out", out]
    result = cli("predict", "font", *arguments)
    assert result.code == 0 and "content face serif" in result.err
    assert_sanitary(out.read_bytes(), tmp_path)
    names = TTFont(out)["name"]
    assert "Open Font License" in names.getDebugName(13) and "Adobe" in names.getDebugName(0)
    drawn = pictures(open_glyphs(out), "F你あ한")
    assert [label(drawn[character] < 128).max() > 0 for character in "F你あ한"] == [True] * 4
    widths = [
        stroke_width(as_ink([pictures(each, "F")["F"]]))
        for each in (open_glyphs(out), open_glyphs(real), ContentFace("serif"))
    ]
    assert abs(widths[0] - widths[1]) < abs(widths[2] - widths[1]) / 2


def test_a_fit_repeats_and_leaves_the_model_and_the_host_alone(default, fonts):
    references = pictures(open_glyphs(fonts / "DejaVuSans-Bold.ttf"), "ab")
    options = {"content": fonts / "DejaVuSans.ttf", "fit_steps": 2}
    state, first = torch.get_rng_state(), default.predict(references, "d", **options)["d"]
    with torch.inference_mode():
        assert np.array_equal(default.predict(references, "d", **options)["d"], first)
    assert not np.array_equal(default.predict(references, "d", **options | {"fit_steps": 0})["d"], first)
    assert torch.equal(torch.get_rng_state(), state)


def test_references_that_no_content_face_has_still_give_their_weight(default, fonts):
    light, bold = (
        TTFont(io.BytesIO(default.font(pictures(open_glyphs(fonts / name), "აბგ"), "l")))["glyf"]["l"]
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
    )
    assert bold.xMax - bold.xMin > 1.2 * (light.xMax - light.xMin)


def test_eval_fits_each_unseen_font(default, prepared, monkeypatch):
    monkeypatch.setattr(
        default,
        "settings",
        default.settings.model_copy(update={"fit": default.settings.fit.model_copy(update={"steps": 0})}),
    )
    samples = Font.test_data(prepared, default)
    scorer = FontScorer(default, samples, in_training=False)
    rows = scorer.measure(torch.utils.data.default_collate([samples.example(index) for index in range(3)]))
    assert list(scorer.fits) == ["DejaVuSans-Oblique"]
    drawn_ink, real_ink = rows["ink"].mean(0).tolist()
    assert drawn_ink == pytest.approx(real_ink, rel=0.3)


def test_what_a_model_cannot_do_is_refused(default, model, fonts):
    with pytest.raises(CalotypeError, match="ONNX"):
        default.graph()
    for refusing, steps in ((default, -1), (model, 5)):
        with pytest.raises(UsageError, match="--fit-steps"):
            refusing.predict(fonts / "DejaVuSans.ttf", "a", fit_steps=steps)


def test_only_pictures_can_be_dropped(cli, tmp_path):
    from font_intuitive import font_files

    result = cli("predict", "font", "--references", font_files["Intuitive"], "--drop", "a", "--out", tmp_path / "a.ttf")
    assert result.code == 2 and "Leave out --drop" in result.err
