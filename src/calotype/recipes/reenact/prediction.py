"""The reenact model: one generator, and how to run it on arrays."""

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
from calotype.recipes.reenact.animation import Animator
from calotype.recipes.reenact.modes import Manner, choose_manner
from calotype.recipes.reenact.networks import KINDS
from calotype.recipes.reenact.networks.base import Generator, Portrait
from calotype.recipes.reenact.settings import ReenactSettings
from calotype.recipes.reenact.shots import Shot, Take

Picture = np.ndarray | Image.Image


class ReenactModel(Model[ReenactSettings]):
    def __init__(self, settings: ReenactSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.generator = KINDS[settings.network.kind](settings.size, settings.network)

    def predict(
        self,
        source: Picture,
        driving: Picture,
        pose: Picture | None = None,
        *,
        mode: str = "both",
        relative: bool = False,
        expression_strength: float = 1.0,
        pose_strength: float = 1.0,
    ) -> Picture:
        """Give the portrait `source` the motion of `driving`. The result has the size and type of `source`.

        Args:
            source: A photo for the default model, which finds its largest face; a face crop for a trained one.
            driving: Such a picture, or an array of frames, N x H x W x 3, which gives N frames.
            pose: A second driver for the pose. `driving` then gives only the expression.
            mode: What is taken from the drivers: "expression", "pose" or "both".
            relative: Whether to add the drivers' movement since their first frames to the source's own.
            expression_strength: How far the expression follows, from 0 through 1 to an exaggerated 2.
            pose_strength: The same for the head.
        """
        manner = choose_manner(
            mode,
            separate_pose=pose is not None,
            relative=relative,
            expression_strength=expression_strength,
            pose_strength=pose_strength,
        )
        given = {"driving": driving} if pose is None else {"driving": driving, "pose": pose}
        shots = {name: _shots(driver) for name, driver in given.items()}
        if relative and not all(map(_is_clip, given.values())):
            raise UsageError("A single picture has no movement. Give frames, or leave `relative` out.")
        counts = [len(own) for own in shots.values()]
        if min(counts) != 1 and min(counts) != max(counts):
            raise UsageError(f"`driving` has {counts[0]} frames, but `pose` has {counts[1]}.")
        drivers = [Take(f"`{name}`", own, still=len(own) == 1) for name, own in shots.items()]
        portrait = Take("`source`", [Shot(as_rgb(source), None)], still=True)
        results = list(self.animator(manner).animate(portrait, *drivers))
        if _is_clip(driving) or _is_clip(pose):
            return np.stack(results)
        return Image.fromarray(results[0]) if isinstance(source, Image.Image) else results[0]

    def animator(self, manner: Manner) -> Animator:
        return Animator(self.generator, self.inference, manner)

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

        if not self.generator.learns:
            raise CalotypeError(
                "This model draws by geometry and has no network of its own, so there is nothing to export. "
                "Only a trained reenact model becomes an ONNX file."
            )
        size, photo = self.settings.size, astronaut()
        faces = torch.tensor(np.stack([resize(photo[n : n + 220, 110:330], size, size) for n in range(0, 24, 4)]))
        return Graph(
            _Exported(self.generator),
            inputs={"source": faces[:1], "driving": faces[1:3]},
            outputs=("expression", "pose", "both"),
            free_axes={"driving": {0: "frames"}},
            other_inputs={"source": faces[1:2], "driving": faces[3:]},
        )


def _shots(driver: Picture) -> list[Shot]:
    frames = list(np.asarray(driver)) if _is_clip(driver) else [driver]
    if not frames:
        raise UsageError("A driver needs at least one frame.")
    return [Shot(as_rgb(frame), None) for frame in frames]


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
