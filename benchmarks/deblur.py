"""DeepDeblur at its published size."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.work import Job, Work, paper_model, predictor, training_job
from calotype.engine.contract.model import Model
from calotype.engine.runtime.device import Runtime
from calotype.recipes.deblur.data import Pair
from calotype.recipes.deblur.training import Deblur


def _pixels(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)


def _step(runtime: Runtime) -> Job:
    recipe = Deblur(paper_model(Deblur, {"batch_size": 2, "size": 64}, {}))
    patches = _pixels(2, 2, 64, 64).astype(np.float32)
    return training_job(recipe, runtime, [Pair(blurred, sharp) for blurred, sharp in patches])


def _image(runtime: Runtime) -> Job:
    model, image = predictor(Deblur, runtime), _pixels(256, 256)
    return Job(lambda: model.predict(image))


def _image_in_onnx(session_for: Callable[[Model[Any]], Any]) -> Job:
    session = session_for(predictor(Deblur, Runtime()))
    inputs = {"image": _pixels(1, 256, 256)}
    return Job(lambda: session.run(None, inputs))


WORK = [
    Work("step, two 64 x 64 patches, L1", original=2.3, target=2.3, build=_step),
    Work("one 256 x 256 image", original=6.2, target=2.3, build=_image, build_onnx=_image_in_onnx),
]
