"""What a run leaves in its folder."""

import json
import re
import shlex
import zipfile

import numpy as np
import pytest
from PIL import Image

import calotype
from calotype.engine.reporting.verdict import meaning_of, verdict
from calotype.engine.storage.load_model import open_model
from tests.engine import toys
from tests.runs import ON_CPU, latest_step, metrics, saved_steps, tensors, toy


def test_a_run_folder_holds_all_its_files(train):
    run = train("run", copy_code=True).folder
    assert {path.name for path in run.iterdir()} - {".lock"} == {
        *("config.yaml", "provenance.json", "log.txt", "metrics.jsonl", "tensorboard", "samples", "checkpoints"),
        *("model.safetensors", "best.safetensors", "report.html", "code.zip"),
    }
    provenance = json.loads((run / "provenance.json").read_text())
    assert (provenance["processes"], provenance["preset"], provenance["recipe"]) == (1, "small", "dropping")
    assert {"calotype/engine/training/loop.py", "recipe/toys.py"} <= set(zipfile.ZipFile(run / "code.zip").namelist())
    assert "Found 28 training and 7 validation samples" in (run / "log.txt").read_text()


def test_the_report_stands_alone_and_keeps_names_as_text(train):
    page = (train("<b>&run").folder / "report.html").read_text()
    assert "&lt;b&gt;&amp;run" in page and "<b>" not in page
    assert {source[:14] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/png", "data:image/svg"}
    assert "<th>model<th>copy" in page and "Conv2d 3x3 3→6" in page
    assert "error<small>lower is better" in page and "starting model" not in page
    assert 'alt="learning rate by step"' in page and 'alt="gradient norm by step"' in page


def test_a_fine_tune_is_held_against_the_model_that_it_began_from(train):
    first = train("first", "--steps", 30, generator__ema="null").folder
    began = metrics(first)[-1]["validation"]["scores"]["error"]
    for steps in (2, 4):  # A resumed run remembers it.
        spoilt = train("tuned", "--init", first, "--steps", steps, generator__lr=5, generator__ema="null").folder
        page = (spoilt / "report.html").read_text()
        assert "Training did not help." in page and f"worse than the starting model, which scores {began:.4g}." in page
    assert "<th>starting model" in page and metrics(spoilt)[0]["step"] == 1


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        (
            {0: 30.0, 5: 29.3, 9: 29.0},
            ["did not help", "0.7 dB worse than the starting model", "0.3 dB worse than the best"],
        ),
        ({0: 20.0, 9: 21.5}, ["Training helped", "1.5 dB better than the starting", "0.9 dB worse than the strongest"]),
        ({5: 21.0, 9: 22.0}, ["does not beat its baselines", "strongest baseline, unsharp", "1 dB better than step 5"]),
        ({5: 25.0}, ["gone wrong", "At step 9"]),
        ({9: 25.0}, ["Training helped", "is 25 dB, at step 9", "2.6 dB better than the strongest"]),
    ],
)
def test_the_verdict_compares_what_matters(scores, said):
    chart = {"validation": scores, "input": {9: 22.1}, "unsharp": {9: 22.4}}
    text = " ".join(verdict("aligned_psnr", chart, meaning_of("aligned_psnr", None), 9))
    assert [words for words in said if words not in text] == []


def test_validation_covers_its_whole_split_and_picks_the_best_weights(train):
    run = train("run", validate_every=1, generator__lr=0.5, generator__ema="null").folder
    validations = [line["validation"] for line in metrics(run)]
    assert {each["count"] for each in validations} == {7}
    assert validations[0]["losses"].keys() == metrics(run)[0]["losses"].keys() - {"brightness"}
    best = min(validations, key=lambda each: each["scores"]["error"])
    assert open_model(run / "best.safetensors", toy("Dropping")).header.step == best["step"]


def test_looking_at_the_model_does_not_change_its_training(train):
    watched, plain = train("a", validate_every=1, preview_every=1), train("b", "--no-validate", preview_every="null")
    assert all(tensor.equal(tensors(watched.folder)[name]) for name, tensor in tensors(plain.folder).items())
    assert not (plain.folder / "best.safetensors").exists()
    previews = [path.read_text() for path in (watched.folder / "samples").glob("*.json")]
    assert len(previews) == 8 and len(set(previews)) == 1


def test_the_model_file_holds_the_averaged_weights(train):
    saved, name = tensors(train("run").folder), "layers.2.weight"
    assert saved[f"model:{name}"].equal(saved[f"optimizers:generator/averages/model.{name}"])
    assert not saved[f"model:{name}"].equal(saved[f"weights:model.{name}"])


def test_checkpoints_are_thinned_but_every_nth_is_kept_for_good(train):
    run = train("run", "--steps", 11, "--save-every", 2, keep_last=2, keep_every=3).folder
    assert saved_steps(run) == [3, 6, 9, 10, 11]
    assert saved_steps(train("run", "--steps", 16, keep_every="null").folder) == [3, 6, 9, 14, 16]


def test_checkpoints_are_also_taken_by_time(train):
    assert saved_steps(train("run", save_minutes=1e-9).folder) == [6, 7, 8]


def test_a_length_in_epochs(train):
    assert latest_step(train("run", epochs=2).folder) == 2 * (28 // 8)


def test_fewer_samples_than_a_batch_still_train(train):
    result = train("run", "--batch-size", 64, "--steps", 2)
    assert "A batch of 64 will repeat the 28" in result.err and latest_step(result.folder) == 2


def test_an_unreadable_sample_is_reported_once_and_passed_over(train):
    result = train("run", "--workers", 1, "--no-validate", faults__unreadable=[5], validation_share=0)
    assert result.err.count("square-5.png is cut off") == 1 and latest_step(result.folder) == 8


def test_data_that_cannot_be_read_at_all_stops_the_run(train):
    assert "could not be read" in train("run", "--workers", 1, faults__unreadable=list(range(35)), code=1).err


def test_a_run_without_a_name_gets_one_and_says_how_to_resume(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = [cli("train", toy("Staged"), "--data", ".", "--minutes", 1e-9, *ON_CPU).err for _ in range(2)]
    assert cli(*shlex.split(said[0].partition("To go on: calotype")[2])).code == 0
    assert sorted(latest_step(run) for run in (tmp_path / "runs").glob("staged-20*")) == [1, 8]


def test_python_trains_loads_and_predicts(tmp_path):
    run = calotype.train(toys.Staged, tmp_path, tmp_path / "run", settings={"steps": 2, "generator": {"lr": 0.1}})
    model = calotype.load(run, recipe=toys.Staged)
    assert model.settings.generator.lr == 0.1
    assert model.predict(Image.new("RGB", (7, 5))).shape == (5, 7, 3)


def test_a_recipe_in_a_file_is_scored_described_and_run(train, cli, tmp_path):
    run, recipe = train("run").folder, toy("Dropping")
    scores = json.loads(cli("eval", recipe, "--model", run, "--data", tmp_path, "--json").out)
    assert (scores["count"], scores["scores"]["index"], list(scores["baselines"])) == (35, 17, ["copy"])
    info = json.loads(cli("info", run / "checkpoints/step-8", "--recipe", recipe, "--json").out)
    assert (info["recipe"], info["step"], info["parameters"]) == ("dropping", 8, 162 + 12 + 165)
    assert info["scores"] == metrics(run)[-1]["validation"]["scores"]
    assert re.search(r"layers\.2 +Conv2d +3 x 6 x 3 x 3 +165", cli("info", run, "--recipe", recipe).out)
    Image.new("RGB", (9, 6), "teal").save(tmp_path / "in.png")
    assert cli("predict", recipe, tmp_path / "in.png", "--model", run, "--out", tmp_path / "out.png").code == 0
    expected = calotype.load(run, recipe=recipe).predict(Image.open(tmp_path / "in.png"))
    assert np.array_equal(Image.open(tmp_path / "out.png"), expected)
