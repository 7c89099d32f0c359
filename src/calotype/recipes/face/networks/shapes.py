"""Where a face's features lie: a normal distribution of points, fitted to the training images' meshes."""

import torch
from torch import Tensor, nn

from calotype.media.faces import landmarks
from calotype.nn.precision import at_least_fp32, full_precision

GUIDES = [
    *landmarks.OUTLINE[::2],
    *(point for lid in landmarks.UPPER_LIDS for point in lid[::2]),
    *(point for lid in landmarks.LOWER_LIDS for point in lid[2:-1:2]),
    *landmarks.IRISES,
    *landmarks.BROWS,
    *landmarks.NOSE,
    *landmarks.LIP_OUTLINE,
    *landmarks.UPPER_LIP[::2],
    *landmarks.LOWER_LIP[2:-1:2],
    *landmarks.FOLDS,
]
"""The points of the mesh that are drawn."""
SHAPE_MODES, LOOK_MODES = 24, 32
"""How many of the noise's first numbers decide the shape, and how many after those the colours."""
FACT = "_shapes"


class Shapes(nn.Module):
    """Points are N x guides x 2, across and down in -1..1."""

    rows: Tensor

    def __init__(self, rows: list[list[float]]) -> None:
        """`rows` are the mean points, those without any attribute, and what each attribute and each mode adds."""
        super().__init__()
        self.register_buffer("rows", torch.tensor(rows), persistent=False)

    @property
    def mean(self) -> Tensor:
        return self.rows[0].view(-1, 2)

    def forward(self, noise: Tensor, attributes: Tensor) -> Tensor:
        with full_precision(noise):
            amounts = at_least_fp32(torch.cat([attributes, noise[:, :SHAPE_MODES]], 1))
            return torch.unflatten(self.rows[1] + amounts @ self.rows[2:], 1, (-1, 2))
