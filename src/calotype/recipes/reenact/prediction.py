"""Reenactment of square face crops."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from calotype.engine.contract.model import Facts, Graph, Model
from calotype.engine.runtime.device import Runtime
from calotype.errors import CalotypeError, UsageError
from calotype.media.faces.boxes import resize
from calotype.media.images import as_rgb
from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.reenact.modes import check_mode
from calotype.recipes.reenact.networks import KINDS
from calotype.recipes.reenact.networks.base import Generator, Portrait
from calotype.recipes.reenact.settings import ReenactSettings

FRAMES_PER_BATCH = 4

Picture = np.ndarray | Image.Image


class ReenactModel(Model[ReenactSettings]):
    def __init__(self, settings: ReenactSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.generator = KINDS[settings.network.kind](settings.size, settings.network)

    def predict(self, source: Picture, driving: Picture, pose: Picture | None = None, *, mode: str = "both") -> Picture:
        """Give the face crop `source` the expression, the pose or both of `driving`; `pose` may lend its own.

        The drivers are pictures or arrays of frames, N x H x W x 3. The result has the size of `source`.
        `mode` is what is taken from the drivers: "expression", "pose" or "both".
        """
        check_mode(mode, separate_pose=pose is not None)
        picture = as_rgb(source)
        height, width = picture.shape[:2]
        side = self.generator.source_side(max(height, width))
        portrait = self.encode(resize(picture, side, side)[None])
        expressions = self._motions(driving)
        poses = expressions if pose is None else self._motions(pose)
        if 1 not in (len(expressions), len(poses)) and len(expressions) != len(poses):
            raise UsageError(f"`driving` has {len(expressions)} frames, but `pose` has {len(poses)}.")
        expressions, poses = torch.broadcast_tensors(expressions, poses)
        results = []
        for start in range(0, len(poses), FRAMES_PER_BATCH):
            batch = slice(start, start + FRAMES_PER_BATCH)
            faces = self.transfer(portrait, expressions[batch], poses[batch], mode=mode)
            results += [resize(face, width, height) for face in faces]
        if _is_clip(driving) or _is_clip(pose):
            return np.stack(results)
        return Image.fromarray(results[0]) if isinstance(source, Image.Image) else results[0]

    def encode(self, crops: np.ndarray) -> Portrait:
        """Encode uint8 crops, N x side x side x 3."""
        with self.inference():
            images = signed_from_pixels(self.runtime.move(torch.tensor(crops)), self.runtime.dtype)
            return self.generator.encode(images)[0]

    def transfer(self, source: Portrait, expression: Tensor, pose: Tensor, *, mode: str) -> np.ndarray:
        """Return uint8 crops of `source` under a batch of motions."""
        with self.inference():
            source = source if mode == "pose" else source.with_expression(expression)
            source = source if mode == "expression" else source.with_pose(pose)
            return to_pixels(from_signed(source.image))

    def for_prediction(self, runtime: Runtime) -> None:
        if self.facts.get("untrained_decoders"):
            raise CalotypeError(
                "This model is LIA's warm start, whose decoders are untrained. "
                "Train it first: calotype train reenact --init MODEL --data DATA."
            )
        super().for_prediction(runtime)

    def fold(self) -> None:
        self.generator.fold()

    def graph(self) -> Graph:
        from skimage.data import astronaut

        size, photo = self.settings.size, astronaut()
        faces = torch.tensor(np.stack([resize(photo[n : n + 220, 110:330], size, size) for n in range(0, 24, 4)]))
        return Graph(
            _Exported(self.generator),
            inputs={"source": faces[:1], "driving": faces[1:3]},
            outputs=("expression", "pose", "both"),
            free_axes={"driving": {0: "frames"}},
            other_inputs={"source": faces[1:2], "driving": faces[3:]},
        )

    def _motions(self, driver: Picture) -> Tensor:
        size = self.settings.size
        frames = list(np.asarray(driver)) if _is_clip(driver) else [driver]
        if not frames:
            raise UsageError("A driver needs at least one frame.")
        crops = np.stack([resize(as_rgb(frame), size, size) for frame in frames])
        starts = range(0, len(crops), FRAMES_PER_BATCH)
        return torch.cat([self.encode(crops[start : start + FRAMES_PER_BATCH]).motion for start in starts])


def _is_clip(driver: Picture | None) -> bool:
    return isinstance(driver, np.ndarray) and driver.ndim == 4


class _Exported(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, source: Tensor, driving: Tensor) -> tuple[Tensor, ...]:
        (portrait,) = self.generator.encode(signed_from_pixels(source))
        (driver,) = self.generator.encode(signed_from_pixels(driving))
        expression = portrait.with_expression(driver.motion)
        results = expression, portrait.with_pose(driver.motion), expression.with_pose(driver.motion)
        return tuple(from_signed(result.image).permute(0, 2, 3, 1) for result in results)
