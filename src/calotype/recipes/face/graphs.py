"""What ONNX export holds: the generator, and the editor. Images are RGB from 0 to 1."""

from typing import Any, Protocol

import torch
from torch import Tensor, nn

from calotype.engine.contract.model import Graph
from calotype.nn.pictures import from_signed
from calotype.recipes.face.networks.base import Adjuster
from calotype.recipes.face.networks.morph_adjuster import MorphAdjuster
from calotype.recipes.face.settings import FaceSettings

_BATCH = {0: "batch"}


class Exported(Protocol):
    """What is needed of the model."""

    settings: FaceSettings
    attributes: list[str]
    adjuster: Adjuster[Any] | None

    def sample(self, noise: Tensor, attributes: Tensor) -> Tensor: ...

    def look(self, images: Tensor) -> Any: ...

    def adjust(self, images: Tensor, targets: Tensor, seen: Any) -> Tensor: ...


def drawing_graph(model: Exported) -> Graph:
    def inputs(count: int) -> dict[str, Tensor]:
        random = torch.Generator().manual_seed(count)
        return {
            "noise": torch.randn(count, model.settings.network.noise, generator=random),
            "attributes": torch.rand(count, len(model.attributes), generator=random),
        }

    return Graph(_Drawing(model), inputs(2), ("image",), {"noise": _BATCH, "attributes": _BATCH}, inputs(3))


def editing_graph(model: Exported) -> Graph:
    def inputs(count: int) -> dict[str, Tensor]:
        random, size = torch.Generator().manual_seed(count), model.settings.size
        attributes = torch.rand(count, len(model.attributes), generator=random)
        attributes[0, 0] = torch.nan
        if not isinstance(model.adjuster, MorphAdjuster):
            return {"image": torch.rand(count, 3, size, size, generator=random), "attributes": attributes}
        height, width = 40 * count, 50 * count
        image = nn.functional.interpolate(
            torch.rand(count, 3, 8, 8, generator=random), (height, width), mode="bilinear"
        )
        points = model.adjuster.mean * height / 3 + torch.tensor([width / 2, height / 3, 0])
        return {"image": image, "attributes": attributes, "points": points.repeat(count, 1, 1)}

    free_axes = {"image": _BATCH, "attributes": _BATCH}
    if isinstance(model.adjuster, MorphAdjuster):
        free_axes |= {"image": _BATCH | {2: "height", 3: "width"}, "points": _BATCH}
    return Graph(_Editing(model), inputs(2), ("edited",), free_axes, inputs(3))


class _Drawing(nn.Module):
    def __init__(self, model: Exported) -> None:
        super().__init__()
        self.model = model

    def forward(self, noise: Tensor, attributes: Tensor) -> Tensor:
        return from_signed(self.model.sample(noise, attributes))


class _Editing(nn.Module):
    def __init__(self, model: Exported) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, attributes: Tensor, points: Tensor | None = None) -> Tensor:
        images = 2 * image - 1
        return from_signed(self.model.adjust(images, attributes, self.model.look(images) if points is None else points))
