"""Glyphs of 128 px: a training step on two, and one of many drawn with default flags."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from benchmarks.work import Job, Work, paper_model, predictor, training_job
from calotype.engine.contract.model import Model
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
    recipe = Font(paper_model(Font, {"batch_size": 2}, {"fonts": list("abcde"), "characters": 7}))
    unmerge_if_plain(recipe, runtime)
    content, target = glyphs(2)
    samples = [Sample(content, glyphs(3), target, np.array(n), np.array(n)) for n in (0, 1)]
    return training_job(recipe, runtime, samples)


def prediction(runtime: Runtime) -> Job:
    model = predictor(Font, runtime)
    unmerge_if_plain(model, runtime)
    content, references = named_glyphs(GLYPHS), named_glyphs(REFERENCES)
    mapping = {name: list(references) for name in content}
    return Job(lambda: list(model.draw(content, references, mapping)), GLYPHS)


def onnx_prediction(open_session: Callable[[Model[Any]], Any]) -> Job:
    session = open_session(predictor(Font, Runtime()))
    mapping = np.tile(np.arange(REFERENCES), (GLYPHS, 1))
    inputs = {"content": glyphs(GLYPHS), "references": glyphs(REFERENCES), "mapping": mapping}
    return Job(lambda: session.run(None, inputs), GLYPHS)


WORK = [
    Work("step, batch 2, 128 px", 13.4, 6.0, step),
    Work("one glyph of many, 128 px", 1.35, 25.0, prediction, onnx_prediction),
]
