"""A training step with VGG19 at 128 px, and frames of 256 px."""

import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from benchmarks.work import (
    Job,
    Work,
    default_model,
    predictor,
    published,
    small_step,
    training_job,
    untrained,
)
from calotype.engine.contract.model import Graph
from calotype.engine.runtime.device import Runtime
from calotype.media.faces.boxes import resize
from calotype.media.images import read_rgb
from calotype.media.video import VideoReader
from calotype.nn.pictures import from_signed, signed_from_pixels
from calotype.recipes.reenact.data import Pair
from calotype.recipes.reenact.example import write_example
from calotype.recipes.reenact.networks.base import Generator, Portrait
from calotype.recipes.reenact.training import Reenact


def _crops(count: int, side: int) -> np.ndarray:
    return np.random.default_rng(count).integers(0, 256, (count, side, side, 3), np.uint8)


def _step(runtime: Runtime) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        # Untrained weights cost the same as trained ones, and need no download.
        backbone = Path(folder, "vgg19.safetensors")
        layers = timm.create_model("vgg19", features_only=True, mlp_ratio=0.001).state_dict()
        save_file(layers, backbone)
        recipe = Reenact(untrained(Reenact, {"size": 128, "batch_size": 1, "loss.backbone": str(backbone)}, {}))
    return training_job(recipe, runtime, [Pair(*_crops(2, 128))])


def _frames(runtime: Runtime) -> Job:
    model = predictor(Reenact, runtime)
    source, driving = model.encode(_crops(1, 256)), _crops(model.generator.frames_per_batch(), 256)

    def run() -> np.ndarray:
        motion = model.encode(driving).motion
        return model.transfer(source, motion, motion, mode="both")

    graph = Graph(_Frames(model.generator, source), {"driving": torch.from_numpy(driving)}, ("both",), {}, {})
    return Job(run, len(driving), lambda: graph)


class _Frames(nn.Module):
    """Only the row's work. What `calotype export` writes also encodes its source, and makes a pose-only result."""

    def __init__(self, generator: Generator, source: Portrait) -> None:
        super().__init__()
        self.generator, self.source = generator, source

    def forward(self, driving: Tensor) -> Tensor:
        motion = self.generator.encode(signed_from_pixels(driving))[0].motion
        return from_signed(self.source.with_expression(motion).with_pose(motion).image)


def _animation(runtime: Runtime) -> Job:
    """With finding both faces, cutting out the head and the driver's landmarks, but no decoding or encoding."""
    with tempfile.TemporaryDirectory() as folder:
        example = write_example(Path(folder))
        source = resize(read_rgb(example["source"])[:512], 256, 256)
        frames = np.stack([frame.pixels for frame in VideoReader(example["driving"])])
    model = default_model("reenact", runtime)
    return Job(lambda: model.predict(source, frames), len(frames))


WORK = [
    published("step, batch 1, 128 px, VGG19", _step, 43),
    published("one frame of many, mode both, 256 px", _frames, 6.1, is_exported=True),
    Work("default model, one frame of 50, 256 px", _animation),
    small_step(Reenact),
]
