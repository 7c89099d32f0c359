"""A plug-in's page: laid out by itself, or made from its flags."""

import json
import re
import runpy
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest

import calotype
from calotype.web.runner import JobRunner
from calotype.web.served import Served
from tests.runs import ROOT

_LINKS = ("img src", "alt"), ("a href", "download")


class Flagged(calotype.Commands):
    def add_predict_arguments(self, parser):
        super().add_predict_arguments(parser)
        parser.add_argument("--mask", type=Path)
        parser.add_argument("--line_width", type=int, default=3, help="default: %(default)s")
        parser.add_argument("--paper", choices=["white", "cream"], default="white")
        parser.add_argument("-s", "--smooth", action="store_true")
        parser.add_argument("--log", help="free text, which could name a file")

    def predict(self, model, arguments):
        for name in ("a.png", "b.png"):
            calotype.write_image(arguments.out.with_name(name), np.zeros((2, 2), np.uint8))
        arguments.out.with_name("given.json").write_text(json.dumps(vars(arguments), default=lambda path: path.name))


class Prompted(Flagged):
    def add_predict_arguments(self, parser):
        parser.add_argument("prompt")
        parser.add_argument("--log")


class PromptedOnItsOwnPage(Prompted):
    def build_page(self, page):
        import gradio as gr

        page.button("Draw", gr.Textbox(label="Prompt"), out_suffix="")


class Form:
    """The page's fields by their labels, and its button, without a browser."""

    def __init__(self, model, commands, folder):
        from calotype.web.app import build_blocks

        blocks = build_blocks([Served.loaded(model, "plug-in", commands)], JobRunner(folder))
        self.title, self.action = blocks.title, blocks.fns[0]
        self.values = {field.label: field.value for field in self.action.inputs}

    def press(self, **values):
        request = SimpleNamespace(cookies={}, session_hash="test")
        *_, updates = self.action.fn(request, *(self.values | values).values())
        html = updates[self.action.outputs[-1]]
        pictures, downloads = (re.findall(rf'<{tag}="/gradio_api/file=([^"]*)" {end}', html) for tag, end in _LINKS)
        return {"messages": html, "pictures": list(map(unquote, pictures)), "downloads": list(map(unquote, downloads))}


@pytest.fixture
def photo(tmp_path):
    calotype.write_image(tmp_path / "stored.png", np.full((6, 8, 3), 90, np.uint8))
    return {"path": str(tmp_path / "stored.png"), "orig_name": "cat.png"}


def test_the_examples_slider_reaches_its_flag(photo, tmp_path):
    example = runpy.run_path(ROOT / "examples/sketch/sketch/recipe.py")
    model = example["Pencil"](example["Settings"](), {})
    model.layers[2].bias.data.fill_(5)
    form = Form(model, example["SketchCommands"](), tmp_path)
    assert form.title == "Turn photos into line drawings"
    assert "Fill in “Photo” first" in form.press()["messages"]
    for darkness, level in {0: 255, 1: 0}.items():
        result = Path(form.press(Photo=photo, Darkness=darkness)["pictures"][0])
        assert result.name == "cat-result.png" and (calotype.read_rgb(result) == level).all()


def test_flags_become_fields_and_all_that_is_written_is_offered(toy_model, photo, tmp_path):
    form = Form(toy_model, Flagged(), tmp_path)
    assert list(form.values) == ["Image", "Mask", "Line width", "Paper", "Smooth"]
    shown = form.press(Image=photo, Paper="cream", Smooth=True)
    assert len(shown["pictures"]) == 2
    given = json.loads(Path(shown["downloads"][2]).read_text())
    assert (given["inputs"], given["mask"], given["line_width"]) == (["cat.png"], None, 3)
    assert (given["paper"], given["smooth"]) == ("cream", True)
    assert "invalid int value" in form.press(Image=photo, **{"Line width": "wide"})["messages"]


def test_free_text_needs_a_page_of_its_own_and_never_passes_for_a_flag(toy_model, tmp_path):
    with pytest.raises(calotype.CalotypeError, match="no field for prompt"):
        Form(toy_model, Prompted(), tmp_path)
    shown = Form(toy_model, PromptedOnItsOwnPage(), tmp_path).press(Prompt="--log=x")
    given = json.loads(Path(shown["downloads"][2]).read_text())
    assert (given["prompt"], given["log"], given["out"]) == ("--log=x", None, "result")
