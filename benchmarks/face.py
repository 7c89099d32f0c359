"""LittleGAN at its published size: one training step, and one face of many."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.work import Job, Work, paper_model, predictor, training_job
from calotype.engine.contract.model import Model
from calotype.engine.runtime.device import Runtime
from calotype.recipes.face.data import Pair
from calotype.recipes.face.settings import PAPER_ATTRIBUTES
from calotype.recipes.face.training import Face

FACTS = {"attributes": list(PAPER_ATTRIBUTES), "attribute_shares": [0.5] * len(PAPER_ATTRIBUTES)}
BATCH = 8
FACES = 60


def step(runtime: Runtime) -> Job:
    random = np.random.default_rng(0)

    def image() -> np.ndarray:
        return random.integers(0, 256, (128, 128, 3), np.uint8)

    def labels() -> np.ndarray:
        return random.integers(0, 2, len(PAPER_ATTRIBUTES)).astype(np.float32)

    recipe = Face(paper_model(Face, {"batch_size": BATCH}, FACTS))
    pairs = [Pair(image(), labels(), image(), labels()) for _ in range(BATCH)]
    # Step 11 is the first in which the adjuster learns, and it updates all three networks whole.
    return training_job(recipe, runtime, pairs, step=11)


def draw(runtime: Runtime) -> Job:
    model = predictor(Face, runtime, FACTS)
    return Job(lambda: list(model.draw(count=FACES)), FACES)


def draw_in_onnx(open_session: Callable[[Model[Any]], Any]) -> Job:
    model = predictor(Face, Runtime(), FACTS)
    session = open_session(model)
    random = np.random.default_rng(0)
    inputs = {
        "noise": random.standard_normal((BATCH, model.settings.network.noise), np.float32),
        "attributes": random.random((BATCH, len(PAPER_ATTRIBUTES)), np.float32),
    }
    return Job(lambda: session.run(None, inputs), BATCH)


WORK = [
    Work("step, batch 8, 128 px, with adjuster", 7.0, 3.0, step),
    Work("one generated face of many", 0.028, 2.5, draw, draw_in_onnx),
]
