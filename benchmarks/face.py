"""LittleGAN at its published size, the default model and the `small` preset."""

import numpy as np
from skimage.data import astronaut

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
from calotype.recipes.face.data import Pair
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.face.settings import PAPER_ATTRIBUTES
from calotype.recipes.face.training import Face

FACTS = {"attributes": list(PAPER_ATTRIBUTES), "attribute_shares": [0.5] * len(PAPER_ATTRIBUTES)}
BATCH = 8


def step(runtime: Runtime) -> Job:
    random = np.random.default_rng(0)

    def image() -> np.ndarray:
        return random.integers(0, 256, (128, 128, 3), np.uint8)

    def labels() -> np.ndarray:
        return random.integers(0, 2, len(PAPER_ATTRIBUTES)).astype(np.float32)

    recipe = Face(untrained(Face, {"batch_size": BATCH}, FACTS))
    pairs = [Pair(image(), labels(), image(), labels()) for _ in range(BATCH)]
    # Step 11 is the first in which the adjuster learns, and it updates all three networks whole.
    return training_job(recipe, runtime, pairs, step=11)


def draw(model: FaceModel) -> Job:
    random = np.random.default_rng(0)
    noise = random.standard_normal((BATCH, model.settings.network.noise), np.float32)
    graph = graph_on(model, noise=noise, attributes=random.random((BATCH, len(model.attributes)), np.float32))
    return Job(lambda: list(model.draw(count=BATCH)), BATCH, graph)


def edit(runtime: Runtime) -> Job:
    model, photo = default_model("face", runtime), astronaut()
    return Job(lambda: model.predict(photo, {"Smiling": 0}))


WORK = [
    published("step, batch 8, 128 px, with adjuster", step, 7.0),
    published("one drawn face of 8", lambda runtime: draw(predictor(Face, runtime, FACTS)), 0.028, is_exported=True),
    Work("default model, one drawn face of 8", lambda runtime: draw(default_model("face", runtime)), is_exported=True),
    Work("default model, editing a 512 px photo", edit),
    small_step(Face),
]
