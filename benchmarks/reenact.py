"""The reenact rows: a training step with VGG19 at 128 px, and one frame of many at 256 px."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
from safetensors.torch import save_file

from benchmarks.work import Job, Work, paper_model, predictor, training_job
from calotype.engine.contract.model import Model
from calotype.engine.runtime.device import Runtime
from calotype.recipes.reenact.data import Pair
from calotype.recipes.reenact.prediction import FRAMES_PER_BATCH
from calotype.recipes.reenact.training import Reenact


def _crops(count: int, side: int) -> np.ndarray:
    return np.random.default_rng(count).integers(0, 256, (count, side, side, 3), np.uint8)


def _step(runtime: Runtime) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        # Untrained weights cost the same as trained ones, and need no download.
        backbone = Path(folder, "vgg19.safetensors")
        layers = timm.create_model("vgg19", features_only=True, mlp_ratio=0.001).state_dict()
        save_file(layers, backbone)
        recipe = Reenact(paper_model(Reenact, {"size": 128, "batch_size": 1, "loss.backbone": str(backbone)}, {}))
    return training_job(recipe, runtime, [Pair(*_crops(2, 128))])


def _frames(runtime: Runtime) -> Job:
    model = predictor(Reenact, runtime)
    source, driving = model.encode(_crops(1, 256)), _crops(FRAMES_PER_BATCH, 256)

    def run() -> np.ndarray:
        motion = model.encode(driving).motion
        return model.transfer(source, motion, motion, mode="both")

    return Job(run, FRAMES_PER_BATCH)


def _frames_onnx(session_for: Callable[[Model[Any]], Any]) -> Job:
    """The exported graph also encodes its source and makes the pose-only result in every call."""
    session = session_for(predictor(Reenact, Runtime()))
    inputs = {"source": _crops(1, 256), "driving": _crops(FRAMES_PER_BATCH, 256)}
    return Job(lambda: session.run(["both"], inputs), FRAMES_PER_BATCH)


WORK = [
    Work("step, batch 1, 128 px, VGG19", 43, 4.5, _step),
    Work("one frame of many, mode both, 256 px", 6.1, 6, _frames, _frames_onnx),
]
