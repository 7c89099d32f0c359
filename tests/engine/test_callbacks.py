"""Callbacks, early stopping, and what a caller shares with several processes."""

import random
import sys
from types import ModuleType

import pytest
import torch

import calotype
from calotype.engine.storage.run_folder import RunFolder
from tests.engine.toys import Masked, Staged, ToyScorer
from tests.runs import assert_same_run, latest_step, metrics


class Listening(calotype.Callback):
    def __init__(self, stop_at=None):
        self.stop_at, self.heard, self.metrics = stop_at, [], {}

    def on_start(self, run, settings, step):
        self.heard.append(("start", step, settings["network"]["width"]))

    def on_step(self, step, metrics):
        self.metrics[step] = metrics
        random.random(), torch.rand(1)
        return step == self.stop_at

    def on_validation(self, step, metrics):
        self.heard.append(("validation", step, metrics["scores/error"]))

    def on_picture(self, step, name, path):
        self.heard.append((name, step, calotype.read_rgb(path).shape))

    def on_end(self, step, outcome):
        self.heard.append((outcome, step))


class Worsening(ToyScorer):
    """Best at the second validation. The model's buffer counts the steps."""

    def summarise(self, rows):
        return calotype.Scores({"error": (self.model.steps - 4).abs()})


class Peaking(Masked):
    scorer_type = Worsening

    def __init__(self, model):
        super().__init__(model)
        model.register_buffer("steps", torch.zeros(()))

    def step(self, batch, context):
        self.model.steps.fill_(context.step)
        return super().step(batch, context)


class Unscored(Staged):
    scorer_type = None


class UnscoredAlone(Masked):
    scorer_type = None

    def groups(self):
        return {"generator": super().groups()["generator"]}


@pytest.fixture
def fit(tmp_path):
    def run(name, *callbacks, recipe=Staged, **settings):
        options = {"settings": settings, "callbacks": callbacks, "device": "cpu", "precision": "fp32"}
        return calotype.train(recipe, tmp_path, tmp_path / name, **options)

    return run


def test_a_callback_hears_everything_and_its_stop_changes_no_bit(fit):
    first, second = Listening(stop_at=3), Listening()
    assert latest_step(fit("run", first)) == 3
    run = fit("run", second)
    assert_same_run(run, fit("whole"))
    lines = metrics(run)
    errors = [lines[step - 1]["validation"]["scores"]["error"] for step in (4, 8)]
    assert first.heard == [("start", 0, 6), ("stopped", 3)]
    assert second.heard == [
        *[("start", 3, 6), ("validation", 4, errors[0]), ("validation", 8, errors[1])],
        *[("output", 8, (4, 28, 3)), ("finished", 8)],
    ]
    heard = first.metrics | second.metrics
    assert [each["train/generator/l2"] for each in heard.values()] == [line["losses"]["generator/l2"] for line in lines]


def test_a_callbacks_exception_comes_after_the_step_is_saved(fit, tmp_path):
    class Pruning(calotype.Callback):
        def on_validation(self, step, metrics):
            raise LookupError("pruned")

    other = Listening()
    with pytest.raises(LookupError, match="pruned"):
        fit("run", Pruning(), other)
    assert latest_step(tmp_path / "run") == 4 and other.heard[-1] == ("stopped", 4)
    assert_same_run(fit("run"), fit("whole"))


def test_a_callback_hears_of_a_failure_and_a_class_is_no_callback(fit):
    listener = Listening()
    with pytest.raises(calotype.CalotypeError, match="not finite"):
        fit("run", listener, faults={"nan_steps": [1, 2]}, max_skipped_steps=2)
    assert listener.heard[-1] == ("failed", 2)
    with pytest.raises(calotype.UsageError, match="instance"):
        fit("other", Listening)


def test_early_stopping_counts_across_a_resume_and_stays_stopped(fit):
    def run(*callbacks, early_stop=3):
        return fit("run", *callbacks, recipe=Peaking, steps=30, validate_every=2, early_stop=early_stop)

    assert latest_step(run(Listening(stop_at=7))) == 7
    assert latest_step(run()) == 10
    folder = run()
    assert len(metrics(folder)) == 10 and RunFolder(folder).best_validation()["step"] == 4
    assert (folder / "log.txt").read_text().count("Stopped early at step 10") == 2
    assert latest_step(run(early_stop=4)) == 12


@pytest.mark.parametrize(
    ("changes", "said"), [({"validate_every": None}, "needs validations"), ({"recipe": Unscored}, "needs a score")]
)
def test_early_stopping_without_a_score_is_refused_before_anything_is_written(changes, said, fit, tmp_path):
    with pytest.raises(calotype.UsageError, match=said):
        fit("run", early_stop=2, **changes)
    assert not (tmp_path / "run").exists()


def test_without_a_scorer_only_a_lone_groups_loss_chooses_the_best(fit):
    adversaries, alone = fit("adversaries", recipe=Unscored), fit("alone", recipe=UnscoredAlone)
    assert not (adversaries / "best.safetensors").exists()
    assert (adversaries / "log.txt").read_text().count("There is no best.safetensors") == 1
    best = RunFolder(alone).best_validation()
    assert best["merit"] == -best["losses"]["generator"]


NOTEBOOK = """
import threading, typing, torch, calotype
from tests.engine.toys import Staged

class Pair(typing.NamedTuple):
    source: torch.Tensor
    target: torch.Tensor
    index: int

class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 20
    def __getitem__(self, index):
        return Pair(torch.rand(3, 4, 4), torch.rand(3, 4, 4), index)

class Settings(Staged.settings_type):
    workers: int | None = 1

class Mine(Staged):
    settings_type = Settings

class Pruning(calotype.Callback):
    steps, unpicklable = [], threading.Lock()
    def on_step(self, step, metrics):
        self.steps.append(step)
    def on_validation(self, step, metrics):
        raise LookupError("pruned")
"""


def test_a_notebooks_recipe_data_and_callback_work_with_two_processes(tmp_path, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    exec(NOTEBOOK, vars(notebook))
    pruning = notebook.Pruning()
    with pytest.raises(LookupError, match="pruned"):
        calotype.train(notebook.Mine, notebook.Noise(), tmp_path, processes=2, device="cpu", callbacks=[pruning])
    assert pruning.steps == [1, 2, 3, 4] and latest_step(tmp_path) == 4
    said = capfd.readouterr().err
    assert "2 processes" in said and "Traceback" not in said


def test_a_notebooks_recipe_can_be_checked(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    exec(NOTEBOOK, vars(notebook))
    assert calotype.check_recipe(notebook.Mine, notebook.Noise()) is None
