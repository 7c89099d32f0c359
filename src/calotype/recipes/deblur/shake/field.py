"""A shake that changes across the frame: kernels at a few places, and blends of them in between."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.pictures import sheet, to_pixels
from calotype.recipes.deblur.shake.kernel_batches import centred, radius
from calotype.recipes.deblur.shake.windows import ZOOM

_DRAWN_SIDE = 160
_NEARNESS = 0.5  # How far a kernel's say reaches, in distances between neighbours.


@dataclass(frozen=True)
class Field:
    level: int
    """The kernels are for the photo shrunk this many times by `ZOOM`."""
    gamma: float
    places: Tensor
    """N x 2: rows and columns, in pixels of the photo itself."""
    spacing: float
    """The usual distance between neighbouring places."""
    kernels: Tensor
    doubts: Tensor
    misfit: float = 0.0
    """The median of the kernels' `Deconvolution.misfits`, once the search has ended."""

    @property
    def scale(self) -> float:
        return float(ZOOM**-self.level)

    def doubt(self) -> float:
        return float(self.doubts.mean())

    def shares(self, places: Tensor) -> Tensor:
        """M x N: how much each kernel counts at `places`. A doubtful one yields to its neighbours."""
        distances = torch.cdist(places, self.places) / (_NEARNESS * self.spacing)
        return (-distances.square() / 2 - self.doubts).softmax(1)

    def at(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Return kernels that shift nothing, and their doubts."""
        shares, kernels = self.shares(places), centred(self.kernels)
        return torch.tensordot(shares, kernels, 1), shares @ self.doubts

    def radius(self) -> float:
        """Half the length of the shake, in pixels of the photo: a median in which the surer kernels count for more."""
        radii, order = torch.tensor([radius(kernel, 0.9) for kernel in self.kernels.split(1)]).sort()
        votes = (-self.doubts).softmax(0).cpu()[order].cumsum(0)
        return float(radii[(votes < 0.5).sum()]) / self.scale

    def drawn(self, height: int, width: int) -> np.ndarray:
        """A grey picture of the kernel, or where it varies of 3 x 3 kernels as they lie in a photo of that size."""
        count = 3 if len(self.kernels) > 1 else 1
        shares = (torch.arange(count) + 0.5) / count
        kernels, _ = self.at(torch.cartesian_prod(shares * height, shares * width).to(self.places))
        shown = (kernels / kernels.amax((2, 3), keepdim=True)).clamp(min=0) ** 0.7
        enlarged = functional.interpolate(shown, scale_factor=math.ceil(_DRAWN_SIDE / kernels.shape[-1]))
        return to_pixels(sheet(*enlarged.split(count)))[..., 0]
