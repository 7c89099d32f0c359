"""`freeze`, and `--init` from a parent's model or a plain state dict."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import calotype
from calotype.engine.contract.registry import find_commands, find_recipe
from calotype.engine.storage.load_model import open_model
from calotype.engine.training.state_dicts import fitted
from tests.engine import toys
from tests.engine.updaters import build
from tests.runs import assert_same_run, tensors, toy

ONE_STEP = ("--minutes", 1e-9)
STILL = {"generator__lr": 1e-12, "generator__ema": "null"}


@pytest.mark.parametrize(
    ("freeze", "expected"),
    [
        ("layers.0", {"model.layers.0.weight"}),
        ("model.layers.1, critic.3.b*", {"model.layers.1.0.weight", "model.layers.1.0.bias", "critic.3.bias"}),
        (["*.2.bias"], {"model.layers.2.bias"}),
    ],
)
def test_only_what_freeze_names_stands_still(freeze, expected):
    updater, batches = build(toys.Normed, freeze=freeze, generator__weight_decay=0.1)
    before = {name: each.clone() for name, each in updater.recipe.named_parameters()}
    updater.update(batches(1), 1)
    assert {name for name, each in updater.recipe.named_parameters() if each.equal(before[name])} == expected
    norm = updater.recipe.model.layers[1][0]
    assert norm.num_batches_tracked == norm.weight.requires_grad


@pytest.mark.parametrize(
    ("freeze", "message"),
    [
        ("layer.0", "Names include layers.0"),
        ("[zzz]", "Names include model, layers, critic"),
        ("*", "nothing to train"),
    ],
)
def test_a_freeze_that_cannot_be_meant_is_refused(train, freeze, message):
    result = train("run", freeze=freeze, code=2)
    assert message in result.err and not result.folder.exists()


def test_a_frozen_network_is_saved_resumes_exactly_and_may_be_thawed(train):
    first = train("first", steps=1).folder
    whole = train("whole", "--init", first, freeze="critic", steps=2).folder
    train("run", "--init", first, *ONE_STEP, freeze="critic", steps=2)
    assert_same_run(train("run").folder, whole)
    name = "weights:critic.3.weight"
    assert tensors(whole)[name].equal(tensors(first)[name])
    thawed = train("run", freeze="null", steps=3)
    assert "freeze: ['critic'] -> []" in thawed.err and not tensors(thawed.folder)[name].equal(tensors(first)[name])


def test_a_recipes_own_older_settings_are_left_to_it(tmp_path, caplog):
    class OlderSettings(toys.ToySettings):
        freeze: tuple[str, ...] = ("stem",)
        early_stop: bool = True
        tracker: str = "sort"

    class Older(toys.Staged):
        settings_type = OlderSettings

    run = calotype.train(Older, tmp_path, tmp_path / "run", settings={"validate_every": None, "steps": 2})
    assert (run / "checkpoints/step-2").exists() and "sort" not in caplog.text


def test_a_new_head_starts_afresh_and_a_count_of_batches_may_be_missing(caplog):
    def classifier(classes):
        return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Linear(3, classes))

    weights = classifier(10).state_dict()
    del weights["1.num_batches_tracked"]
    placed = fitted(classifier(2), weights, "net.pth")
    assert placed["0.weight"] is weights["0.weight"] and "2.weight" not in placed and "2.weight" in caplog.text


def test_a_frozen_copy_starts_as_the_model_that_init_names(train):
    first = train("first", recipe="Staged", steps=1).folder
    second = train("second", "--init", first / "model.safetensors", recipe="Taught", steps=1, **STILL).folder
    torch.testing.assert_close(tensors(second)["weights:teacher.layers.0.bias"], tensors(first)["model:layers.0.bias"])


def test_a_subclass_starts_from_its_parents_run_and_may_add_to_the_model(train, tmp_path, caplog):
    class Longer(toys.ToyModel):
        def __init__(self, settings, facts):
            super().__init__(settings, facts)
            self.head = nn.Conv2d(3, 3, 1)

        def forward(self, source):
            return self.head(super().forward(source))

    class Child(toys.Staged):
        model_type, version = Longer, 2

        @classmethod
        def migrate(cls, stored):
            raise AssertionError("Only the child's own files are its to migrate.")

    first = train("first", recipe="Staged", steps=1, network__width=4).folder
    still = {"steps": 1, "generator.lr": 1e-12, "critic.lr": 1e-12}
    child = calotype.train(Child, tmp_path, tmp_path / "child", init=first, settings=still, precision="fp32")
    for name in ("model:layers.2.weight", "weights:critic.3.weight"):
        torch.testing.assert_close(tensors(child)[name], tensors(first)[name])
    assert "such as head.weight. They start afresh" in caplog.text
    assert "is a child model, not a staged one" in train("x", "--init", child, recipe="Staged", code=1).err


def test_a_subclass_of_a_built_in_recipe_keeps_its_flags_and_opens_its_default_model(cli, tmp_path):
    source = tmp_path / "my_deblur.py"
    source.write_text("from calotype.recipes.deblur.training import Deblur\nclass Mine(Deblur): ...\n")
    assert type(find_commands(f"{source}:Mine")) is type(find_commands("deblur"))
    assert open_model("deblur", f"{source}:Mine").recipe is find_recipe(f"{source}:Mine")


@pytest.mark.parametrize("file", ["net.pth", "net.safetensors"])
def test_init_takes_a_plain_state_dict(train, file, tmp_path):
    weights = toys.ToyModel(toys.ToySettings(), {}).layers.state_dict()
    if file == "net.pth":
        torch.save({"epoch": 3, "state_dict": {f"net.{name}": each for name, each in weights.items()}}, tmp_path / file)
    else:
        save_file(weights, tmp_path / file)
    run = train("run", "--init", tmp_path / file, recipe="Staged", steps=1, **STILL).folder
    torch.testing.assert_close(tensors(run)["model:layers.2.weight"], weights["2.weight"])
    assert open_model(run, toy("Staged")).header.origin == f"fine-tuned from {file}"
    wider = train("wider", "--init", tmp_path / file, recipe="Staged", network__width=7, code=1)
    assert "layers.0.weight is [6, 3, 3, 3], not [7, 3, 3, 3]" in wider.err and not wider.folder.exists()


def layers(count):
    return nn.Sequential(*(nn.Linear(2, 2) for _ in range(count)))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (layers(2).state_dict(), "fit both there and back"),
        (layers(1).state_dict(prefix="there.") | layers(2).state_dict(prefix="back."), r"2 missing \(there.1.weight"),
        (layers(3).state_dict(prefix="there."), r"2 unexpected \(there.2.weight"),
        ({"other": torch.ones(1)}, r"1 unexpected \(other"),
        ({name: each * torch.nan for name, each in layers(2).state_dict(prefix="back.").items()}, "NaN"),
    ],
)
def test_a_state_dict_without_one_whole_place_is_refused(weights, message):
    with pytest.raises(calotype.CalotypeError, match=message):
        fitted(nn.ModuleDict({"there": layers(2), "back": layers(2)}), weights, "net.pth")
