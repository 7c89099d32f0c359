"""The command line as a whole: help, wrong calls, and models that must be refused."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
import safetensors.torch
import torch

from calotype.engine.contract.registry import recipe_names
from calotype.engine.storage.model_file import encode_model, read_model
from tests.runs import toy


def test_help_never_imports_torch():
    calls = [[], *([name] for name in ("demo", "train", "convert", "export", "info", "serve"))]
    calls += [[name, recipe] for name in ("predict", "prepare", "eval", "template") for recipe in recipe_names()]
    program = (
        "import sys; from calotype.cli import main\n"
        f"assert not any(main([*words, '--help']) for words in {calls})\n"
        "assert not {'torch', 'numpy'} & sys.modules.keys()"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage: calotype") == len(calls)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "COMMAND"),
        ("trian", "invalid choice"),
        ("train debleur", "Use one of deblur, depth"),
        ("train nowhere.py:Class", "does not exist"),
        ("train deblur", "--data"),
        ("train deblur --preset large", "Use one of paper, small"),
        ("train deblur --device tpu", "Unknown device"),
        ("train deblur --minutes 0", "above 0"),
        ("train deblur --set netwrk.width=3", "Did you mean network.width?"),
        ("prepare --out x deblur", "RECIPE comes first"),
        ("train deblur --init=", "--init is empty"),
        ("train deblur --processes 64 --device cpu --dry-run", "cannot be split"),
        (f"prepare {toy('Staged')} x --out y", "nothing to prepare"),
        ("template depth --out y.pdf", "no pages to fill in"),
        ("template font --out y.png", "ends in .pdf"),
    ],
)
def test_a_wrong_call_exits_with_2(cli, words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(*words.split())
    assert result.code == 2 and message in result.err
    assert not list(tmp_path.iterdir())


def rewritten(change):
    def rewrite(path):
        header, weights = read_model(path)
        change(header, weights)
        path.write_bytes(encode_model(header, weights))

    return rewrite


def flip_last_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (flip_last_bit, "checksum"),
        (lambda path: safetensors.torch.save_file({"a": torch.ones(1)}, path), "calotype convert"),
        (rewritten(lambda header, weights: weights.popitem()), "1 missing"),
        (rewritten(lambda header, weights: next(iter(weights.values())).fill_(torch.nan)), "NaN"),
        (rewritten(lambda header, weights: header.settings["network"].update(width=31)), "of another shape"),
        (rewritten(lambda header, weights: header.settings["network"].update(width=256, blocks=60)), "far larger"),
        (rewritten(lambda header, weights: setattr(header, "recipe", "depth")), "is a depth model"),
        (rewritten(lambda header, weights: setattr(header, "format_version", 2)), "newer calotype"),
        (rewritten(lambda header, weights: setattr(header, "recipe_version", 99)), "newer calotype"),
    ],
)
def test_nothing_predicts_with_a_bad_model(cli, tiny_runs, tmp_path, spoil, message):
    model = shutil.copy(tiny_runs.run("deblur") / "model.safetensors", tmp_path / "model.safetensors")
    spoil(model)
    result = cli("predict", "deblur", *tiny_runs.demo("deblur").predict, "--model", model, "--out", tmp_path / "out")
    assert result.code == 1 and message in result.err and str(model) in result.err
    assert not (tmp_path / "out").exists()


def test_a_model_file_cannot_name_code_to_import(cli, tiny_runs, tmp_path):
    (tmp_path / "planted.py").write_text("raise AssertionError('imported')")
    model = shutil.copy(tiny_runs.run("deblur") / "model.safetensors", tmp_path / "model.safetensors")
    rewritten(lambda header, weights: setattr(header, "recipe", f"{tmp_path}/planted.py:Recipe"))(model)
    assert "not installed" in cli("info", model).err


def test_the_demo_ends_with_a_report_and_commands_that_work(cli, tmp_path):
    result = cli("demo", "--out", tmp_path / "my demo", "--set", "steps=2")
    assert result.code == 0, result.err
    assert f"Open the report: {tmp_path / 'my demo/report.html'}" in result.out and "known" in result.out
    predict, info, _ = (shlex.split(line)[1:] for line in result.out.partition("Next, try:\n")[2].splitlines())
    assert cli(*predict).code == 0
    assert json.loads(cli(*info, "--json").out)["step"] == 2


def test_init_implies_the_preset_that_is_made_for_its_network(cli, tiny_runs):
    command = "train", "deblur", "--init", tiny_runs.run("deblur"), "--device", "cpu", "--dry-run"
    implied, named = cli(*command), cli(*command, "--preset", "small")
    assert "Taking the preset paper" in implied.err and "epochs: 1000" in implied.out
    assert "Taking the preset" not in named.err and "steps: 3500" in named.out
