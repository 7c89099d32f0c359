"""One 228 x 304 frame with 500 points: training steps and predictions."""

import numpy as np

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
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.data import Item
from calotype.recipes.depth.networks.fitting import BENCHMARK_SHAPE
from calotype.recipes.depth.prediction import DepthModel
from calotype.recipes.depth.training import Depth


def frame() -> Item:
    random = np.random.default_rng(0)
    height, width = BENCHMARK_SHAPE
    colour = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    truth = np.tile(np.linspace(1, 5, width, dtype=np.float32), (height, 1))
    return Item(colour, draw_points(truth, 500, random), truth)


def step(runtime: Runtime) -> Job:
    return training_job(Depth(untrained(Depth, {"batch_size": 1}, {})), runtime, [frame()])


def prediction(model: DepthModel) -> Job:
    """With `raw`, which is what the exported file holds."""
    colour, sparse, _ = frame()
    graph = graph_on(model, color=colour[None], depth=sparse[None])
    return Job(lambda: model.predict(colour, sparse, raw=True), graph=graph)


WORK = [
    published("step, one 228 x 304 frame", step, 3.3),
    published("one 228 x 304 frame", lambda runtime: prediction(predictor(Depth, runtime)), 1.12, is_exported=True),
    Work(
        "default model, the same frame", lambda runtime: prediction(default_model("depth", runtime)), is_exported=True
    ),
    small_step(Depth),
]
