"""One 228 x 304 frame with 500 points: a training step, and a prediction with default flags."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.work import Job, Work, paper_model, predictor, training_job
from calotype.engine.contract.model import Model
from calotype.engine.runtime.device import Runtime
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.data import Item
from calotype.recipes.depth.networks.fitting import BENCHMARK_SHAPE
from calotype.recipes.depth.training import Depth


def frame() -> Item:
    random = np.random.default_rng(0)
    height, width = BENCHMARK_SHAPE
    colour = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    truth = np.tile(np.linspace(1, 5, width, dtype=np.float32), (height, 1))
    return Item(colour, draw_points(truth, 500, random), truth)


def step(runtime: Runtime) -> Job:
    recipe = Depth(paper_model(Depth, {"batch_size": 1}, {}))
    return training_job(recipe, runtime, [frame()])


def prediction(runtime: Runtime) -> Job:
    model = predictor(Depth, runtime)
    colour, sparse, _ = frame()
    return Job(lambda: model.predict(colour, sparse))


def onnx_prediction(open_session: Callable[[Model[Any]], Any]) -> Job:
    session = open_session(predictor(Depth, Runtime()))
    colour, sparse, _ = frame()
    return Job(lambda: session.run(None, {"color": colour[None], "depth": sparse[None]}))


WORK = [
    Work("step, one 228 x 304 frame", 3.3, 2.0, step),
    Work("one 228 x 304 frame", 1.12, 2.5, prediction, onnx_prediction),
]
