"""An adjuster that moves and shades a photo's own pixels, at the photo's own size. It has no weights.

What each attribute does to a face is measured on the training images, in `morphs.py`.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.engine.contract.model import Facts
from calotype.media.faces import landmarks
from calotype.media.faces.mesh import face_mesh
from calotype.nn.pictures import from_signed, to_pixels
from calotype.nn.precision import at_least_fp32, full_precision
from calotype.nn.sampling import pixel_grid
from calotype.recipes.face.networks.base import Adjuster, Networks
from calotype.recipes.face.networks.lips import Closing, close_lips
from calotype.recipes.face.networks.settings import NetworkSettings
from calotype.recipes.face.networks.warping import barnes

FACT = "_morphs"

_CELLS = 96
_MOVE_REACHES, _SHADE_REACHES = (0.16, 0.09, 0.06, 0.05), (0.07, 0.04, 0.025)
"""In eye distances."""


class MorphAdjuster(Adjuster[Tensor]):
    """It sees an image's face mesh, in pixels. Shapes lack the irises, face the front and are in eye distances."""

    adds_change = True
    needs_meshes = True

    mean: Tensor
    """Points x 3."""
    triangles: Tensor
    moves: Tensor
    """Attributes x points x 3."""
    shades: Tensor
    """Attributes x spots x RGB: the logarithm of a gain."""
    openings: Tensor
    """1 for each attribute that opens the mouth, and otherwise 0."""
    readers: Tensor
    """Attributes x (points x 3 + 1): from a shape's difference to the mean, how much it has of each attribute."""

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()

    def take(self, facts: Facts) -> None:
        for name, values in facts[FACT].items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def look(self, networks: Networks, images: Tensor) -> Tensor:
        """The points of an image without a face are NaN, and no edit changes it."""
        found = face_mesh().find_in_crops(list(to_pixels(from_signed(images))))
        nothing = np.full(self.mean.shape, np.nan)
        meshes = np.stack([nothing if points is None else points[: len(nothing)] for points in found])
        return torch.from_numpy(meshes).to(self.mean)

    def edit(self, networks: Networks, images: Tensor, seen: Tensor, targets: Tensor, strength: float) -> Tensor:
        images, points = at_least_fp32(images), seen[:, : self.mean.shape[0]]
        with full_precision(images):
            targets = torch.where(points[:, :1, 0].isnan(), torch.nan, targets)
            points = torch.where(points.isnan(), self.mean, points)
            head = Head.fit(self.mean, points)
            present = (head.shapes - self.mean).flatten(1) @ self.readers[:, :-1].T + self.readers[:, -1]
            amounts = strength * torch.where(targets.isnan(), 0, targets - present.clamp(0, 1))
            return self._morphed(images, points[..., :2], head, amounts)

    def _morphed(self, images: Tensor, points: Tensor, head: "Head", amounts: Tensor) -> Tensor:
        # Smooth maps are made on a few cells, in a space where the image runs from -1 to 1 on both axes.
        ones = images[0, 0].new_ones
        halves = torch.stack([ones(images.shape[3]).sum(), ones(images.shape[2]).sum()]) / 2
        moves = torch.einsum("na,apc->npc", amounts, self.moves) @ head.axes[..., :2]
        moved, unit = (points + moves) / halves - 1, head.scale / halves
        flow = barnes(-moves / halves, moved, unit, _MOVE_REACHES, _CELLS)
        shades = torch.einsum("na,asc->nsc", amounts, self.shades)
        shading = barnes(shades, spots(moved, self.triangles), unit, _SHADE_REACHES, _CELLS)
        places = (pixel_grid(_CELLS, _CELLS, images).movedim(0, 2) + flow + 1) * halves
        lips = close_lips(points, head.scale, places, (-amounts @ self.openings[:, None]).clamp(0, 1))

        closing = Closing(*(_enlarged(maps, images) for maps in lips))
        sources = (
            pixel_grid(images.shape[2], images.shape[3], images).movedim(0, 2)
            + _enlarged(flow, images)
            + closing.flow() / halves
        )
        warped = functional.grid_sample(images + 1, sources, "bicubic", "border", align_corners=False)
        gain = _enlarged(shading.exp(), images) * closing.gain()
        gain = gain.permute(0, 3, 1, 2)
        colourful = (10 * (warped.amax(1, keepdim=True) - warped.amin(1, keepdim=True))).clamp(max=1)
        grey_gain = gain.mean(1, keepdim=True)  # A grey photo stays grey.
        return (warped * (grey_gain + colourful * (gain - grey_gain)) - 1).clamp(-1, 1)


class Head(NamedTuple):
    axes: Tensor
    """N x 3 x 3: where the head's own axes point in the image, each an eye distance long."""
    scale: Tensor
    shapes: Tensor
    """The points without the head's turn and size."""

    @classmethod
    def fit(cls, mean: Tensor, points: Tensor) -> Self:
        """As `Placement.fit`, with no operation that ONNX lacks."""
        skull, own = points[:, landmarks.SKULL], mean[landmarks.SKULL]
        centre, own_centre = skull.mean(1, keepdim=True), own.mean(0)
        across, down, _ = ((own - own_centre).T @ (skull - centre)).unbind(1)
        across = functional.normalize(across)
        away = functional.normalize(torch.linalg.cross(across, down))
        turn = torch.stack([across, torch.linalg.cross(away, across), away], 1)
        scale = ((skull - centre).square().sum((1, 2)) / (own - own_centre).square().sum()).sqrt()[:, None, None]
        return cls(turn * scale, scale, (points - centre) @ turn.mT / scale + own_centre)


def spots(points: Tensor, triangles: Tensor) -> Tensor:
    """Where shading is kept: at the mesh's points, and in the middle of its triangles."""
    return torch.cat([points, points[:, triangles].mean(2)], 1)


def _enlarged(maps: Tensor, images: Tensor) -> Tensor:
    return functional.interpolate(maps.permute(0, 3, 1, 2), images.shape[2:], mode="bilinear").permute(0, 2, 3, 1)
