"""Glyphs of 128 px: a training step on two, and one of many drawn with default flags."""

import string
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from torch import nn

from benchmarks.work import (
    Job,
    Work,
    default_model,
    graph_on,
    predictor,
    published,
    small_step,
    training_job,
    untrained,
)
from calotype.engine.runtime.device import Runtime
from calotype.recipes.font.data import Sample
from calotype.recipes.font.networks.layers import Convolution
from calotype.recipes.font.training import Font

# One reference for eight glyphs. A font of 3,000 characters from 100 references has one for thirty.
GLYPHS, REFERENCES = 24, 3


def glyphs(count: int) -> np.ndarray:
    return np.random.default_rng(count).integers(256, size=(count, 128, 128), dtype=np.uint8)


def named_glyphs(count: int) -> dict[str, np.ndarray]:
    return {str(number): glyph for number, glyph in enumerate(glyphs(count))}


def unmerge_if_plain(network: nn.Module, runtime: Runtime) -> None:
    for module in network.modules():
        if isinstance(module, Convolution):
            module.merged = runtime.optimized


def step(runtime: Runtime) -> Job:
    recipe = Font(untrained(Font, {"batch_size": 2}, {"fonts": list("abcde"), "characters": 7}))
    unmerge_if_plain(recipe, runtime)
    content, target = glyphs(2)
    samples = [Sample(content, glyphs(3), target, np.array(n), np.array(n)) for n in (0, 1)]
    return training_job(recipe, runtime, samples)


def prediction(runtime: Runtime) -> Job:
    model = predictor(Font, runtime)
    unmerge_if_plain(model, runtime)
    content, references = named_glyphs(GLYPHS), named_glyphs(REFERENCES)
    mapping = {name: list(references) for name in content}
    numbers = np.tile(np.arange(REFERENCES), (GLYPHS, 1))
    graph = graph_on(model, content=glyphs(GLYPHS), references=glyphs(REFERENCES), mapping=numbers)
    return Job(lambda: list(model.draw(content, references, mapping)), GLYPHS, graph)


def painting(runtime: Runtime) -> Job:
    """Letters of one typeface in the layout of another, without the fitting that comes once before."""
    content, references = letters("DejaVuSans"), letters("DejaVuSerif")
    font = default_model("font", runtime).fitted(content, references, steps=0)
    return Job(lambda: list(font.draw(content)), GLYPHS)


def letters(typeface: str) -> dict[str, np.ndarray]:
    font, drawn = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"{typeface}.ttf"), 100), {}
    for letter in string.ascii_uppercase[:GLYPHS]:
        paper = Image.new("L", (128, 128), "white")
        ImageDraw.Draw(paper).text((64, 64), letter, "black", font, "mm")
        drawn[letter] = np.array(paper)
    return drawn


WORK = [
    published("step, batch 2, 128 px", step, 13.4),
    published("one glyph of 24, 128 px", prediction, 1.35, is_exported=True),
    Work("default model once fitted, one glyph of 24", painting),
    small_step(Font),
]
