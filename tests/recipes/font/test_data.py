import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from calotype.engine.config.resolve import resolve
from calotype.engine.step.evaluation import score
from calotype.errors import CalotypeError
from calotype.recipes.font.data import SPLITS, evenly
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.mapping import choose_by_likeness, map_by_likeness, read_mapping
from calotype.recipes.font.parts import read_decomposition
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.scoring import FontScorer
from calotype.recipes.font.settings import PRESETS, FontSettings
from calotype.recipes.font.style import StyleJudge
from calotype.recipes.font.training import Font
from tests.shared import DATA

TINY = DATA / "font/tiny"
TABLE = "湖:a(氵,胡)\n胡:a(古,月)\n一:c()\n"


def settings(**changes):
    return resolve(FontSettings, PRESETS["tiny"], {"size": 64}, changes)


def manifest(root):
    return json.loads((root / "manifest.json").read_text("utf-8"))


def test_prepared_data(prepared):
    found, mapping = manifest(prepared), read_mapping(prepared / "cr_mapping.json")
    assert found["seen_fonts"] == ["DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono"]
    assert found["unseen_fonts"] == ["DejaVuSans-Oblique", "STIXGeneralBol"]
    assert found["unseen_characters"] == "Ej8"
    references = set((prepared / "references.txt").read_text("utf-8").strip())
    assert len(mapping) == 15 and references <= set(found["seen_characters"])
    assert all(len(set(names) & references - {key}) == 3 for key, names in mapping.items())


def test_glyphs_keep_their_baseline_and_advance(prepared):
    glyphs = open_glyphs(prepared / "glyphs/DejaVuSans").read("Eg./Wi", 64, {})
    bottoms = {key: np.flatnonzero((glyph.pixels < 128).any(1))[-1] + 1 for key, glyph in glyphs.items()}
    assert (bottoms["E"], bottoms["."]) == (52, 52) and bottoms["g"] > 61
    assert glyphs["W"].placement.advance * 128 / 102 == pytest.approx(2025 / 2048, abs=0.006)
    assert glyphs["i"].placement.advance * 128 / 102 == pytest.approx(569 / 2048, abs=0.006)


def test_neither_training_nor_validation_touches_the_test_split(prepared):
    found = Font.training_data(prepared, settings(evaluation={"fonts": 9, "characters": 99}))
    trained = {(font, character) for font, characters in found.train.fonts for character in characters}
    by_split = {name: {pair[1:] for pair in found.validation.pairs if SPLITS[pair[0]] == name} for name in SPLITS}
    assert by_split["sfsu"] <= trained and all(by_split.values())
    for index, unseen in ((0, ("ufsu", "ufuu")), (1, ("sfuu", "ufuu"))):
        assert not {pair[index] for name in unseen for pair in by_split[name]} & {pair[index] for pair in trained}
    fonts, characters = map(set, zip(*trained.union(*by_split.values()), strict=True))
    assert not fonts & set(manifest(prepared)["unseen_fonts"]) and not characters & set("Ej8")


def test_each_split_has_a_picture(tiny_runs):
    names = [path.name for path in (tiny_runs.run("font") / "samples").rglob("*.png")]
    assert all(any(split in name for name in names) for split in SPLITS)


def test_eval_scores_unseen_fonts_and_characters(cli, model_file, model, prepared):
    result = json.loads(cli("eval", "font", "--model", model_file, "--data", prepared, "--json").out)

    def ink(font):
        glyphs = open_glyphs(prepared / "glyphs" / font).read("Ej8", 64, {})
        return 1 - np.stack([glyph.pixels for glyph in glyphs.values()]) / 255

    fonts = manifest(prepared)["unseen_fonts"]
    real = np.stack([ink(font) for font in fonts])
    drawn = 1 - np.array([list(model.predict(prepared / "glyphs" / font, "Ej8").values()) for font in fonts]) / 255
    assert result["count"] == 6 and list(result["splits"]) == list(SPLITS)
    assert result["scores"].keys() == {"l1", "rmse", "ssim"}
    assert result["scores"]["l1"] == pytest.approx(np.abs(drawn - real).mean(), abs=2e-4)
    assert result["baselines"]["blank"]["l1"] == pytest.approx(real.mean())
    assert result["baselines"]["content"]["l1"] == pytest.approx(np.abs(ink("DejaVuSans") - real).mean())
    assert result["baselines"]["wrong_references"]["l1"] != result["scores"]["l1"]
    assert result["ink"][fonts[1]] == pytest.approx({"drawn": drawn[1].mean(), "real": real[1].mean()}, abs=2e-4)


def test_lpips_comes_from_a_file_or_is_left_out(prepared, tmp_path, caplog):
    from torchvision.models import alexnet

    def scores(path):
        model = FontModel(settings(size=32, evaluation={"backbone": str(path)}), {}).eval()
        return score(FontScorer(model, Font.test_data(prepared, model), in_training=False))

    assert "lpips" not in scores(tmp_path / "alexnet.pth").scores and "LPIPS is left out" in caplog.text
    with torch.device("meta"):
        shapes = alexnet().features.state_dict(prefix="features.")
    torch.save({name: 0.05 * torch.randn(each.shape) for name, each in shapes.items()}, tmp_path / "alexnet.pth")
    result = scores(tmp_path / "alexnet.pth")
    assert 0 < result.baselines["content"]["lpips"] < result.baselines["blank"]["lpips"]


def test_eval_adds_style_and_legibility(prepared, model, tmp_path, monkeypatch):
    import timm

    for name, least in (("_FEWEST_FACES", 6), ("_FEWEST_CHARACTERS", 3)):
        monkeypatch.setattr(f"calotype.recipes.font.scoring.{name}", least)
    torch.manual_seed(0)
    torch.save(timm.create_model("resnet10t").state_dict(), tmp_path / "resnet10t.pth")
    scorer = FontScorer(model, Font.test_data(prepared, model), in_training=False)
    scorer.style_backbone = str(tmp_path / "resnet10t.pth")
    result = score(scorer)
    assert {"style", "legibility"} <= result.scores.keys() and result.details["style"]["faces"] == 6
    assert result.baselines["content"]["legibility"] == 1


def test_the_judge_knows_real_faces_and_their_characters(fonts):
    import timm

    torch.manual_seed(0)
    backbone = timm.create_model("resnet10t", features_only=True, out_indices=(1, 2)).eval()
    faces = {}
    for name in ("DejaVuSans-Bold", "DejaVuSans", "STIXGeneralItalic"):
        faces[name] = [
            each.pixels for each in open_glyphs(fonts / f"{name}.ttf").read("BDEGHKNPRSUZ", 128, {}).values()
        ]
    judge = StyleJudge(backbone, faces)
    real = judge.score("DejaVuSans", faces["DejaVuSans"])
    assert real["style"] > 0.8 and real["legibility"] > 0.6
    assert judge.score("DejaVuSans", faces["DejaVuSans-Bold"])["style"] < 0.2
    assert judge.score("DejaVuSans", faces["DejaVuSans"][::-1])["legibility"] < 0.2


def test_damaged_glyphs_and_missing_references_are_reported(data):
    reference = next(each for each in (data / "references.txt").read_text("utf-8") if each.isalpha())
    pictures = open_glyphs(data / "glyphs/DejaVuSerif").pictures
    pictures[reference].write_bytes(b"")
    skipped = Font.training_data(data, settings()).skipped
    assert [path for path, _ in skipped] == [pictures[reference], data / "glyphs/DejaVuSerif"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("manifest.json", {"seen_fonts": ["../../elsewhere"]}, "leads outside"),
        ("manifest.json", {"content": 3}, "wrong at content"),
        ("cr_mapping.json", {"41": ["42"]}, "same number"),
    ],
)
def test_unsound_data_is_refused(data, name, change, message):
    (data / name).write_text(json.dumps(json.loads((data / name).read_text("utf-8")) | change))
    with pytest.raises(CalotypeError, match=message):
        Font.training_data(data, settings())


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(CalotypeError, match="calotype prepare font"):
        Font.training_data(tmp_path, settings())


@pytest.mark.shared
@pytest.mark.parametrize("folder", ["", "built"])
def test_the_originals_database(folder):
    found = Font.training_data(TINY / folder, settings(size=128, validation_share=0))
    assert len(found.train) == 15 and found.facts["content_font"] == "wenkai" and not found.skipped
    sample = found.train.sample(4, np.random.default_rng(0))
    character = sorted("湖村江明林沐")[sample.character]
    references = read_mapping(TINY / "cr_mapping.json")[character]
    paths = [f"content/wenkai/{character}", *(f"train/reggae/{each}" for each in [character, *references])]
    expected = [Image.open(TINY / f"glyphs/{path}.png").resize((128, 128), Image.Resampling.BILINEAR) for path in paths]
    np.testing.assert_equal(np.stack([sample.content, sample.target, *sample.references]), np.stack(expected))
    assert sample.font == 1


@pytest.mark.shared
def test_a_database_without_its_content_font_or_mapping(tmp_path, caplog):
    root = shutil.copytree(TINY / "built", tmp_path / "built", ignore=shutil.ignore_patterns("trainset_*"))
    with pytest.raises(CalotypeError, match=r"data\.content_font=NAME: mplus_black"):
        Font.training_data(root, settings())
    found = Font.training_data(root, settings(data={"content_font": "wenkai"}))
    assert len(found.facts["_mapping"]) == 6 and "by likeness" in caplog.text


@pytest.mark.shared
def test_prepare_from_folders_of_pictures(cli, tmp_path):
    glyphs, out = TINY / "glyphs", tmp_path / "data"
    flags = ["--content", glyphs / "content/wenkai", "--holdout", glyphs / "val", "--unseen", TINY / "val_unis.json"]
    result = cli("prepare", "font", glyphs, *flags, "--out", out)
    assert result.code == 0 and (out / "references.txt").read_text("utf-8").strip() in result.out
    found = manifest(out)
    assert (found["seen_fonts"], found["unseen_fonts"]) == (["wenkai", "mplus_black", "reggae"], ["smiley"])
    assert found["unseen_characters"] == "沐"


def test_prepare_reports_what_it_leaves_out(cli, fonts, tmp_path):
    (source := tmp_path / "fonts").mkdir()
    shutil.copy(fonts / "STIXGeneral.ttf", source / "One.TTF")
    (source / "cut.ttf").write_bytes((fonts / "STIXGeneral.ttf").read_bytes()[:999])
    (tmp_path / "list.txt").write_text("abcdefԱ湖", "utf-8")
    flags = ["--content", fonts / "DejaVuSans.ttf", "--characters", tmp_path / "list.txt"]
    result = cli("prepare", "font", source, *flags, "--out", tmp_path / "data")
    assert result.code == 1 and all(word in result.err for word in ("cut.ttf", "Ա", "湖"))
    assert sorted(open_glyphs(tmp_path / "data/glyphs/One").characters) == list("abcdef")


def test_likeness_finds_lookalikes(fonts):
    content = {key: each.pixels for key, each in open_glyphs(fonts / "DejaVuSans.ttf").read("OQCEFPil", 64, {}).items()}
    assert map_by_likeness(content, "QFO", list("OElC"), 1) == {"Q": ["O"], "F": ["E"], "O": ["C"]}
    chosen = set(choose_by_likeness(content, list(content), 3))
    assert all(chosen & set(family) for family in ("OQC", "EFP", "il"))


def test_the_originals_choice_of_validation_items():
    assert evenly(range(10), 3) == [1, 4, 7] and evenly("ab", 9) == ["a", "b"] and evenly([], 3) == []


@pytest.mark.parametrize("text", ['{"6e56": ["U+6C5F", "660E"]}', '\ufeff{"湖":\r\n["江", 26126]}'])
def test_mappings_however_written(tmp_path, text):
    (tmp_path / "mapping.json").write_text(text, "utf-8")
    assert read_mapping(tmp_path / "mapping.json") == {"湖": ["江", "明"]}


@pytest.mark.parametrize("text", ["[]", '{"湖": []}', '{"湖": ["lake"]}', '{"湖": ["江"], "6E56": ["明"]}', '{"湖": ['])
def test_unsound_mappings_are_refused(tmp_path, text):
    (tmp_path / "mapping.json").write_text(text, "utf-8")
    with pytest.raises(CalotypeError, match=r"mapping\.json"):
        read_mapping(tmp_path / "mapping.json")


@given(st.integers(0, len(TABLE.encode("utf-8"))))
def test_a_cut_off_decomposition_gives_whole_lines_or_is_refused(tmp_path_factory, length):
    (path := tmp_path_factory.getbasetemp() / "parts.txt").write_bytes(TABLE.encode("utf-8")[:length])
    try:
        table = read_decomposition(path)
    except CalotypeError as error:
        assert "parts.txt" in str(error) and length < len(TABLE.encode("utf-8"))
    else:
        assert list(table.items()) == [("湖", ["氵", "胡"]), ("胡", ["古", "月"]), ("一", [])][: len(table)]
