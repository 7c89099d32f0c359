"""The reenact rows: a training step with VGG19 at 128 px, and one frame of many at 256 px.

`python -m benchmarks.reenact PORTRAIT CLIP` times the default model, which has no original to be compared with.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from safetensors.torch import save_file

import calotype
from benchmarks.timing import seconds, yard
from benchmarks.work import Job, Work, paper_model, predictor, training_job
from calotype.engine.contract.model import Model
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.host import tune_process
from calotype.media.faces.boxes import resize
from calotype.media.images import read_rgb
from calotype.media.video import VideoReader
from calotype.recipes.reenact.animation import FRAMES_PER_BATCH
from calotype.recipes.reenact.data import Pair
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


def time_default_model(portrait: Path, clip: Path) -> None:
    """One thread on square pictures of 256 pixels, with the driver's landmarks but without decoding or encoding."""
    tune_process()
    torch.set_num_threads(1)
    model, source = calotype.load("reenact", device="cpu"), resize(read_rgb(portrait), 256, 256)
    frames = np.stack([resize(frame.pixels, 256, 256) for frame in VideoReader(clip)])
    model.predict(source, frames[:FRAMES_PER_BATCH])
    start = seconds(lambda: model.predict(source, frames[:FRAMES_PER_BATCH]), model.runtime)
    whole = seconds(lambda: model.predict(source, frames), model.runtime, repeats=5)
    frame, unit = (whole - start) / (len(frames) - FRAMES_PER_BATCH), yard()
    print(f"The first {FRAMES_PER_BATCH} frames take {start:.2f} s, finding both faces and cutting out the head.")
    print(f"Each further frame takes {1e3 * frame:.1f} ms, or {frame / unit:.4f} yards of {unit:.3f} s.")


if __name__ == "__main__":
    time_default_model(Path(sys.argv[1]), Path(sys.argv[2]))
