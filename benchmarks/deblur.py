"""DeepDeblur and NAFNet at their published sizes, the default model and the `small` preset."""

from functools import partial

import numpy as np
import torch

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
from calotype.recipes.deblur.data import Pair
from calotype.recipes.deblur.example import shaken_photos
from calotype.recipes.deblur.training import Deblur


def _pixels(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)


def _step(preset: str, count: int, side: int, runtime: Runtime) -> Job:
    recipe = Deblur(untrained(Deblur, {"batch_size": count, "size": side}, {}, preset))
    patches = _pixels(count, 2, side, side).astype(np.float32)
    return training_job(recipe, runtime, [Pair(blurred, sharp) for blurred, sharp in patches])


def _image(preset: str, height: int, width: int, runtime: Runtime) -> Job:
    model, image = predictor(Deblur, runtime, preset=preset), _pixels(height, width)
    if preset == "nafnet" and max(height, width) <= model.generator.window:
        model.pool_globally()  # The same result, and the peers' graph is spared what we skip too.
    return Job(lambda: model.predict(image), graph=graph_on(model, image=image[None]))


def _in_spandrel(height: int, width: int, runtime: Runtime) -> Job:
    """It pools over the whole image, which on a large one is less work than local pooling."""
    from spandrel import ModelLoader

    weights = untrained(Deblur, {}, {}, "nafnet").generator.net.state_dict()
    network = ModelLoader(runtime.device).load_from_state_dict(weights).eval()
    image = torch.rand(1, 3, height, width, device=runtime.device)
    return Job(lambda: network(image))


def _nafnet(height: int, width: int) -> Work:
    jobs = partial(_image, "nafnet", height, width), partial(_in_spandrel, height, width)
    return Work(f"NAFNet, one {width} x {height} image", *jobs, is_exported=True)


def _shaken(runtime: Runtime) -> Job:
    model, photo = default_model("deblur", runtime), shaken_photos()["astronaut"][:256, 96:352]
    return Job(lambda: model.predict(photo))


_NAFNET_STEP = partial(_step, "nafnet", 1, 256)

WORK = [
    published("step, two 64 x 64 patches, L1", partial(_step, "paper", 2, 64), 2.3),
    published("one 256 x 256 image", partial(_image, "paper", 256, 256), 6.2, is_exported=True),
    Work("NAFNet step, one 256 x 256 patch", _NAFNET_STEP, _NAFNET_STEP),
    _nafnet(256, 256),
    _nafnet(720, 1280),
    Work("default model, a shaken 256 px photo", _shaken),
    small_step(Deblur),
]
